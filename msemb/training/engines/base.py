"""The interface between the trainer and an engine."""

from typing import ClassVar

import torch
from torch import Tensor

from msemb.contexts.vectors import MeanContextVectors
from msemb.contexts.windows import extract_windows
from msemb.models import Network
from msemb.training.sampling import SampledTokens, Sampler
from msemb.training.schedule import ChunkTask, Schedule

MIN_STEP_COUNT = 2000
"""Quality drops with fewer sequential updates than this, so a short run uses small batches."""
MIN_BATCH_SIZE, MAX_BATCH_SIZE = 32, 1 << 17


class Engine:
    """Trains on one task at a time: subsample its tokens, assign their senses, update the tables.

    The constructor does all compilation, so that it is not counted as training time.

    Args:
        network: The tables to update in place.
        sampler: The source of subsampled tokens and negative samples.
        schedule: The chunk order and learning-rate schedule.
        thread_count: The number of CPU threads available.
        opens_senses: Whether the engine creates requested senses itself. False in a distributed run, where every
            rank must create the same senses during synchronization.
    """

    contexts_type: ClassVar[type[MeanContextVectors]] = MeanContextVectors
    """The implementation of mean context vectors to assign senses with."""
    sampler_type: ClassVar[type[Sampler]] = Sampler
    """The class of `sampler`."""
    chunks_per_task = 1
    worker_count = 1
    """The maximum number of concurrent `train_task` calls."""

    def __init__(
        self, network: Network, sampler: Sampler, schedule: Schedule, thread_count: int, *, opens_senses: bool = True
    ) -> None:
        self.network, self.sampler, self.settings = network, sampler, schedule.settings
        self.thread_count, self.opens_senses = thread_count, opens_senses

    def train_task(self, task: ChunkTask) -> Tensor:
        """Train on `task`, and return [sampled loss, total weight of its positive pairs] on the device."""
        raise NotImplementedError

    def compute_batch_size(self) -> int:
        """Return how many tokens may be trained concurrently: `batch`, or else a size that suits the run's length."""
        token_count = float(self.sampler.kept_counts.sum()) * self.settings.epochs
        return self.settings.batch or min(max(int(token_count / MIN_STEP_COUNT), MIN_BATCH_SIZE), MAX_BATCH_SIZE)

    def scale_damping_limit(self, limit: float) -> float:
        """Halve `limit` for a rule that assigns by sense vectors: a sense that overshoots gets no more tokens."""
        assigner = self.network.sense_assigner
        return limit / 2 if assigner is not None and assigner.rule.assigns_by_sense_vectors else limit

    def assign_rows(
        self, task: ChunkTask, tokens: SampledTokens, negative_ids: Tensor, generator: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Map `tokens` and `negative_ids` to int32 table rows, and update the sense statistics.

        The sampler's rows are returned unchanged, unless the model assigns senses online and its warm-up has ended.
        """
        assigner = self.network.sense_assigner
        if assigner is None or not task.with_senses:
            return tokens.rows, negative_ids
        rows = tokens.word_ids.clone()
        positions = (tokens.target_mask & assigner.splittable_mask.index_select(0, tokens.word_ids)).nonzero()[:, 0]
        context_ids = extract_windows(tokens.word_ids, tokens.line_ids, positions, assigner.rule.width)
        uniform_samples = self.sampler.sample_uniform(positions.shape, generator)
        word_ids, target_mask = tokens.word_ids[positions].long(), tokens.target_mask[positions]
        rows[positions] = assigner(word_ids, context_ids, target_mask, uniform_samples, self.contexts_type).int()
        if assigner.adds_senses and self.opens_senses:
            assigner.create_requested_senses(assigner.get_pending_request_mask().nonzero()[:, 0], self.contexts_type)
        if self.network.objective.predicts_token:
            negative_ids = assigner.sample_sense_rows(
                negative_ids, self.sampler.sample_uniform(negative_ids.shape, generator)
            ).int()
        return rows, negative_ids
