"""engine=fused: each thread runs the Numba kernel on one chunk, updating the shared tables without locks (Hogwild)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from msemb.kernels.cpu import (
    PREFETCH_DISTANCE,
    StepConfig,
    StepInputs,
    StepTables,
    round_up_negative_count,
    train_tokens,
)
from msemb.kernels.simd import BLOCK_SIZE
from msemb.models import Network
from msemb.models.objectives import compute_window_weights
from msemb.settings import TrainSettings
from msemb.training.engines.base import Engine
from msemb.training.engines.numba_contexts import FusedContextVectors
from msemb.training.engines.numba_sampler import FusedSampler
from msemb.training.sampling import SampledTokens, Sampler
from msemb.training.schedule import ChunkTask, Schedule

MAX_DIM_FOR_LARGE_NEGATIVE_STRIDE = 128
"""Up to this `dim`, rows are cheap enough to fetch that each skip-gram block uses 8 new negatives instead of 4."""
SKIPGRAM_THRESHOLD_FACTOR, CBOW_THRESHOLD_FACTOR = 1.1, 1.4
"""The error threshold as a multiple of a typical negative's error norm. Twice these values lower analogy accuracy."""
MAX_POSITIVE_THRESHOLD = 0.5
"""The error of an untrained pair of adjacent words, so that a rare word's few pairs are not dropped."""


class FusedEngine(Engine):
    """The CPU engine. `Engine` documents the parameters."""

    contexts_type = FusedContextVectors
    sampler_type = FusedSampler

    def __init__(
        self, network: Network, sampler: Sampler, schedule: Schedule, thread_count: int, *, opens_senses: bool = True
    ) -> None:
        super().__init__(network, sampler, schedule, thread_count, opens_senses=opens_senses)
        self.worker_count = thread_count
        self.padding = self.settings.window + BLOCK_SIZE + PREFETCH_DISTANCE
        self.config = _build_step_config(self.settings, network.objective.predicts_token)
        self._compile_kernels()

    def train_task(self, task: ChunkTask) -> Tensor:
        config, generator = self.config, self.sampler.create_generator(task.seed)
        tokens = self.sampler.sample_tokens(task.chunks, generator, self.padding)
        block_count = len(tokens.word_ids) // BLOCK_SIZE
        negative_count = (block_count + 2) * config.negative_stride + config.shared_negative_count
        negative_ids = self.sampler.sample_negatives(negative_count, generator)
        token_rows, negative_rows = self.assign_rows(task, tokens, negative_ids, generator)
        window_samples = self.sampler.sample_uniform((block_count if config.is_cbow else 0,), generator)
        return self.run_kernel(tokens, token_rows, negative_rows, window_samples, task.first_lr)

    def run_kernel(
        self, tokens: SampledTokens, token_rows: Tensor, negative_rows: Tensor, window_samples: Tensor, lr: float
    ) -> Tensor:
        """Update the tables, and return [sampled loss, weight of its positive pairs]. See `StepInputs` for shapes."""
        target_mask = tokens.target_mask.numpy()
        target_start = int(target_mask.argmax())
        inputs = StepInputs(
            token_rows=token_rows.numpy(),
            context_rows=tokens.word_ids.numpy(),
            line_ids=tokens.line_ids.numpy(),
            target_mask=target_mask,
            target_start=target_start,
            target_stop=target_start + int(np.count_nonzero(target_mask)),
            negative_rows=negative_rows.numpy(),
            window_samples=window_samples.numpy(),
        )
        objective = self.network.objective
        scratch = torch.empty(2 * BLOCK_SIZE, objective.token_table.shape[1])
        tables = StepTables(objective.token_table.numpy(), objective.context_table.numpy(), scratch.numpy())
        return torch.tensor(train_tokens(inputs, tables, self.config, lr), dtype=torch.float64)

    def _compile_kernels(self) -> None:
        """Run each kernel without changing the tables."""
        generator = self.sampler.create_generator(0)
        tokens = self.sampler.sample_tokens([0], generator, self.padding)
        tokens.target_mask.zero_()
        self.run_kernel(tokens, tokens.rows, self.sampler.sample_negatives(0, generator), torch.empty(0), 0.0)
        if self.network.sense_assigner is not None:
            FusedContextVectors.compile_kernels()


def _build_step_config(settings: TrainSettings, is_cbow: bool) -> StepConfig:
    window, negatives = settings.window, settings.negatives
    # Fewer shared negatives, or a smaller stride, lowers analogy accuracy.
    min_negative_count = max(8, negatives) if is_cbow else negatives * (window + 1) // 2
    positive_count = BLOCK_SIZE if is_cbow else BLOCK_SIZE + 2 * window
    negative_count = round_up_negative_count(min_negative_count, positive_count)
    # An unrelated word's predicted probability is about 1 / (1 + negatives).
    positive_weight = 1 if is_cbow else window + 1
    negative_error_norm = BLOCK_SIZE**0.5 * positive_weight * negatives / negative_count / (1 + negatives)
    threshold = negative_error_norm * (CBOW_THRESHOLD_FACTOR if is_cbow else SKIPGRAM_THRESHOLD_FACTOR)
    thresholds = [min(threshold, MAX_POSITIVE_THRESHOLD)] * positive_count + [threshold] * negative_count
    return StepConfig(
        window_weights=_build_window_weights(window, is_cbow).numpy(),
        is_cbow=is_cbow,
        negatives_per_pair=negatives,
        shared_negative_count=negative_count,
        negative_stride=8 if is_cbow or settings.dim <= MAX_DIM_FOR_LARGE_NEGATIVE_STRIDE else 4,
        error_thresholds=np.array(thresholds, np.float32),
    )


def _build_window_weights(window: int, is_cbow: bool) -> Tensor:
    """Return `StepConfig.window_weights`."""
    if not is_cbow:
        return compute_window_weights(window, BLOCK_SIZE).T.flatten()[None]
    masks = [compute_window_weights(size, BLOCK_SIZE).T.flatten().ceil() for size in range(1, window + 1)]
    return pad_sequence(masks, batch_first=True)
