"""Chunk order and learning rate. A run's position is its count of trained chunks; with the seed, it determines both."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from msemb.models import SenseRule, SenseStage
from msemb.models.rules import OnlineSenseRule

MAX_CHUNK_LENGTH, MIN_CHUNK_LENGTH = 100_000, 500
MIN_CHUNK_COUNT = 64
"""A small corpus gets shorter chunks, so that it is still shuffled and every thread has work."""
MIN_LR_FRACTION = 1e-4


def derive_seed(*keys: int) -> int:
    return int(np.random.SeedSequence(keys).generate_state(1)[0])


@dataclass(frozen=True)
class ChunkTask:
    """The chunks that an engine trains in one call."""

    chunks: list[int]
    seed: int
    first_lr: float
    last_lr: float
    with_senses: bool


class Schedule:
    """Maps positions to tasks, for `rule`'s settings and a corpus of `stream_length` token ids."""

    def __init__(self, rule: SenseRule, stream_length: int) -> None:
        settings = self.settings = rule.settings
        has_senses = rule.sense_stage is SenseStage.ONLINE
        self._is_two_stage = isinstance(rule, OnlineSenseRule) and rule.is_two_stage
        self.chunk_length = min(max(stream_length // MIN_CHUNK_COUNT, MIN_CHUNK_LENGTH), MAX_CHUNK_LENGTH)
        self.chunk_count = -(-stream_length // self.chunk_length)
        """The number of chunks per epoch."""
        self.end_position = self.chunk_count * settings.epochs
        """The position at which training ends."""
        self.warmup_end_position = (
            min(round(settings.model.warmup * self.end_position), self.end_position - 1)
            if has_senses
            else self.end_position
        )
        """The position at which the warm-up ends and online sense assignment starts."""

    def find_next_boundary(self, position: int) -> int:
        """Return the first position after `position` at which an epoch or the warm-up ends."""
        epoch_end = (position // self.chunk_count + 1) * self.chunk_count
        return min(epoch_end, self.warmup_end_position) if position < self.warmup_end_position else epoch_end

    def build_task(self, positions: range) -> ChunkTask:
        """Return the task for `positions`, which must not cross a boundary."""
        epoch = positions.start // self.chunk_count
        order = _shuffle_chunks(self.chunk_count, derive_seed(self.settings.seed, epoch))
        chunks = [int(order[position % self.chunk_count]) for position in positions]
        seed = derive_seed(self.settings.seed, epoch, chunks[0])
        first_lr, last_lr = (self.settings.lr * self.compute_lr_fraction(positions[index]) for index in (0, -1))
        return ChunkTask(chunks, seed, first_lr, last_lr, with_senses=positions.start >= self.warmup_end_position)

    def compute_lr_fraction(self, position: int) -> float:
        """Decay linearly from 1. A two-stage rule keeps its warm-up vectors, so its warm-up has a full decay."""
        has_own_decay = self._is_two_stage and position < self.warmup_end_position
        end_position = self.warmup_end_position if has_own_decay else self.end_position
        return max(1 - position / end_position, MIN_LR_FRACTION)


@lru_cache(maxsize=1)
def _shuffle_chunks(chunk_count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(chunk_count)
