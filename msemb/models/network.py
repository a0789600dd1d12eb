"""The trainable state of a model: its embedding tables, and its online sense assigner if it has one."""

from collections.abc import Mapping
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from msemb.models.base import SenseRule, SenseStage
from msemb.models.lexicon import WORD_WEIGHTS_KEY, Lexicon
from msemb.models.online_senses import OnlineSenseAssigner
from msemb.models.rules import OnlineSenseRule

ROW_ALIGNMENT = 16
"""Rows are padded to a multiple of this many floats, one cache line. The padding and its gradient are always zero."""
UNPAD_BATCH_SIZE = 4096


def get_padded_dim(dim: int) -> int:
    return -(-dim // ROW_ALIGNMENT) * ROW_ALIGNMENT


def count_sense_rows(rule: SenseRule, splittable_count: int) -> int:
    """Return the number of token table rows that `rule` reserves for the senses of `splittable_count` words."""
    return splittable_count * rule.settings.model.senses if rule.sense_stage is SenseStage.ONLINE else 0


def compute_table_bytes(rule: SenseRule, vocab_size: int, splittable_count: int) -> int:
    """Return the size in bytes of a `Network`'s float32 tables.

    Args:
        rule: The model's rule, with its settings.
        vocab_size: The number of words.
        splittable_count: The number of words that may have several senses.
    """
    online_rule = _get_online_rule(rule)
    word_table_count = 3 if online_rule is not None and online_rule.is_two_stage else 2
    row_count = word_table_count * vocab_size + 2 * count_sense_rows(rule, splittable_count)
    return 4 * get_padded_dim(rule.settings.dim) * row_count


class Network(nn.Module):
    """Zero-initialized tables with rows for every sense, never reallocated because CUDA graphs hold their addresses.

    Args:
        rule: The model's rule, with its settings.
        word_counts: [vocab_size], each word's corpus frequency.
        splittable_ids: The ids of the words that may have several senses.
        device: The device of the tables.
        sense_word_ids: The word of each sense row, if the senses are already known.
    """

    def __init__(
        self,
        rule: SenseRule,
        word_counts: Tensor,
        splittable_ids: Tensor,
        device: torch.device,
        sense_word_ids: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.rule, self.vocab_size, self.dim = rule, len(word_counts), rule.settings.dim
        if sense_word_ids is None:
            sense_word_ids = splittable_ids.repeat_interleave(count_sense_rows(rule, 1))
        self.sense_word_ids = sense_word_ids.to(device)
        """The ascending word ids of the token table's rows past `vocab_size`."""
        token_table = _allocate_table(self.vocab_size + len(sense_word_ids), self.dim, device)
        context_table = _allocate_table(self.vocab_size, self.dim, device)
        self.objective = rule.objective(token_table, context_table, rule.settings.negatives)
        self.sense_assigner: OnlineSenseAssigner | None = None
        if (online_rule := _get_online_rule(rule)) is not None:
            self.sense_assigner = OnlineSenseAssigner(
                online_rule, self.objective, splittable_ids.to(device), word_counts.to(device)
            )

    def initialize_tables(self) -> None:
        """Initialize the input vectors to small uniform values, as word2vec does.

        Random output vectors speed up early training, but their noise would remain in a model that keeps them. So with
        online sense assignment they stay zero, as in word2vec.
        """
        inputs = self.objective.input_table[: self.vocab_size]
        generator = torch.Generator(inputs.device).manual_seed(self.rule.settings.seed)
        inputs.uniform_(-1 / self.dim, 1 / self.dim, generator=generator)[:, self.dim :] = 0
        if self.sense_assigner is None:
            bound = min(0.1, (3 / self.dim) ** 0.5)  # an expected squared norm of at most 1
            self.objective.output_table.uniform_(-bound, bound, generator=generator)[:, self.dim :] = 0

    def get_state(self) -> dict[str, Tensor]:
        """Return the tensors that training modifies, without copying them. The keys are stored in checkpoints."""
        state = {
            "objective.token_table": self.objective.token_table,
            "objective.neighbour_table": self.objective.context_table,
        }
        if self.sense_assigner is not None:
            state |= {
                "unit.sums": self.sense_assigner.sums,
                "unit.counts": self.sense_assigner.counts,
                "unit.threshold": self.sense_assigner.threshold,
            }
            if self.sense_assigner.warmup_vectors is not None:
                state["unit.stage_one"] = self.sense_assigner.warmup_vectors
        return state

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        """Copy in place from `state`, which has the keys and shapes of `get_state`, on any device."""
        for key, target in self.get_state().items():
            target.copy_(state[key])

    def is_finite(self) -> bool:
        """Return whether the state is free of NaN and infinity."""
        return all(bool(tensor.sum().isfinite()) for tensor in self.get_state().values())

    def extract_lexicon_in_place(self, senses_started: bool) -> tuple[Lexicon, Tensor]:
        """Convert the tables to a `Lexicon`. Their padding is removed in place, so the network is unusable afterwards.

        Args:
            senses_started: Whether the online senses have been initialized. If not, every word gets one sense.

        Returns:
            The lexicon, with each word's senses sorted by decreasing count, and the output vectors [vocab_size, dim].
        """
        token_table = _unpad_in_place(self.objective.token_table, self.dim)
        context_vectors = _unpad_in_place(self.objective.context_table, self.dim)
        word_vectors = token_table[: self.vocab_size]
        is_cbow = self.objective.predicts_token
        inputs, outputs = (context_vectors, word_vectors) if is_cbow else (word_vectors, context_vectors)
        assigner = self.sense_assigner
        if assigner is None or not senses_started:
            return Lexicon.from_single_sense_vectors(inputs), outputs
        counts, order = assigner.counts.view(-1, assigner.max_senses).sort(dim=1, descending=True, stable=True)
        first_rows = torch.arange(0, len(assigner.counts), assigner.max_senses, device=order.device)
        rows = (order + first_rows[:, None])[counts > 0]
        warmup_vectors = assigner.warmup_vectors
        lexicon = Lexicon(
            word_vectors=word_vectors,
            global_vectors=context_vectors if warmup_vectors is None else _unpad_in_place(warmup_vectors, self.dim),
            stored_sense_counts=torch.zeros_like(assigner.word_slots).index_copy_(
                0, assigner.splittable_ids, (counts > 0).sum(dim=1)
            ),
            sense_vectors=token_table[self.vocab_size + rows],
            centroids=assigner.compute_centroids(rows)[:, : self.dim].contiguous(),
            sense_token_counts=assigner.counts[rows].float(),
            extras={} if assigner.word_weights is None else {WORD_WEIGHTS_KEY: assigner.word_weights},
        )
        return lexicon, outputs


def _get_online_rule(rule: SenseRule) -> OnlineSenseRule | None:
    return cast(OnlineSenseRule, rule) if rule.sense_stage is SenseStage.ONLINE else None


def _allocate_table(row_count: int, dim: int, device: torch.device) -> Tensor:
    if device.type != "cpu":
        return torch.zeros(row_count, get_padded_dim(dim), device=device)
    # NumPy requests huge pages, which speed up random access, but does not align arrays to a cache line.
    size = row_count * get_padded_dim(dim)
    buffer = np.zeros(size + ROW_ALIGNMENT, np.float32)
    offset = -buffer.ctypes.data // buffer.itemsize % ROW_ALIGNMENT
    return torch.from_numpy(buffer[offset : offset + size]).view(row_count, -1)


def _unpad_in_place(table: Tensor, dim: int) -> Tensor:
    """Return `table[:, :dim]`, made contiguous within the table's own storage. A copy would double the peak memory."""
    packed = table.view(-1)[: len(table) * dim].view(-1, dim)
    if dim < table.shape[1]:
        for start in range(0, len(table), UNPAD_BATCH_SIZE):
            packed[start : start + UNPAD_BATCH_SIZE] = table[start : start + UNPAD_BATCH_SIZE, :dim].clone()
    return packed
