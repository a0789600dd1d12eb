"""Local SGD: each rank trains a replica of the tables, and the replicas are synchronized at intervals.

A position is an index into the schedule's sequence of chunks, over all epochs and ranks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from msemb.models.online_senses import OnlineSenseAssigner
from msemb.training.distributed.process_group import ProcessGroup
from msemb.training.engines.base import Engine
from msemb.training.schedule import Schedule

DEFAULT_SYNC_COUNT = 80
"""With `merge_every` unset, the interval at the initial learning rate is the run's length divided by this."""
MAX_INTERVAL_FACTOR = 4
"""Replicas diverge in proportion to the learning rate, so intervals grow as it decays, up to this factor."""
MAX_THREAD_TOKENS_PER_SYNC = 3_000_000
"""Tokens per CPU thread between synchronizations. Signals are handled only then, so this keeps the delay to seconds."""
GPU_THREAD_EQUIVALENT = 50
"""For that limit, a GPU counts as this many CPU threads."""
MIN_OCCURRENCES_PER_SYNC = 16
"""A word's rows are synchronized after this many expected occurrences, times the interval factor."""
SYNC_BATCH_SIZES = {"cpu": 1 << 19, "cuda": 1 << 25}
"""Floats per all-reduce. A CPU batch must fit in the cache."""


@dataclass
class FrequencyBucket:
    """A range of words of similar frequency, whose rows are synchronized together."""

    word_ids: slice
    occurrences_per_chunk: float
    """The expected count of its most frequent word, after subsampling."""
    last_sync_position: int


def _build_frequency_buckets(occurrences_per_chunk: Tensor, position: int) -> list[FrequencyBucket]:
    """Split the vocabulary, which is sorted by decreasing frequency, wherever the frequency halves."""
    bucket_ids = (occurrences_per_chunk[0] / occurrences_per_chunk).log2().floor().cummax(0).values
    stops = bucket_ids.unique_consecutive(return_counts=True)[1].cumsum(0).tolist()
    return [
        FrequencyBucket(slice(start, stop), float(occurrences_per_chunk[start]), position)
        for start, stop in pairwise([0, *stops])
    ]


@dataclass
class ReplicatedTable:
    """Rows that this rank trains, and their snapshot from the last synchronization, which is equal on all ranks."""

    local: Tensor
    snapshot: Tensor

    def update_snapshot(self) -> None:
        self.snapshot.copy_(self.local)

    def sum_deltas(self, process_group: ProcessGroup) -> None:
        """Synchronize all rows by adding every rank's change since the snapshot."""
        for deltas, snapshot in self._iter_delta_batches(slice(None)):
            snapshot += process_group.all_reduce_sum(deltas)

    def merge_deltas(self, process_group: ProcessGroup, rows: slice = slice(None)) -> None:
        """Synchronize `rows` by summing the ranks' deltas if they are orthogonal, and averaging if they are equal.

        A rare word's deltas come from different contexts, so all are needed. For a frequent word, each rank has
        converged to about the same vector, and the sum would overshoot it. The summed delta is therefore scaled by
        min(1, sum of squared norms / squared norm of the sum).
        """
        for deltas, snapshot in self._iter_delta_batches(rows):
            # bfloat16 halves the traffic, and is precise enough for a delta. The last column is the squared norm.
            message = deltas.new_empty(len(deltas), deltas.shape[1] + 1, dtype=torch.bfloat16)
            message[:, :-1], message[:, -1] = deltas, deltas.norm(dim=1).square()
            process_group.all_reduce_sum(message)
            squared_norm_of_sum = deltas.copy_(message[:, :-1]).norm(dim=1, keepdim=True).square()
            snapshot.addcmul_(deltas, (message[:, -1:] / squared_norm_of_sum.clamp(min=1e-30)).clamp(max=1))

    def _iter_delta_batches(self, rows: slice) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield (deltas, snapshot) for batches of `rows`. The caller updates the snapshot in place.

        The deltas overwrite the local rows, which are then reset to the updated snapshot.
        """
        batch_size = max(1, SYNC_BATCH_SIZES[self.local.device.type] // self.local.shape[1])
        batches = zip(self.local[rows].split(batch_size), self.snapshot[rows].split(batch_size), strict=True)
        for local, snapshot in batches:
            yield local.sub_(snapshot), snapshot
            local.copy_(snapshot)


def _replicate_table(table: Tensor) -> ReplicatedTable:
    return ReplicatedTable(table, torch.empty_like(table))


class Replica:
    """Keeps this rank's network synchronized with the others. The constructor broadcasts rank 0's state.

    Args:
        process_group: The ranks of the run.
        engine: This rank's engine, constructed with `opens_senses=False`.
        schedule: The schedule of the run.
        position: The position at which training starts or resumes.
    """

    def __init__(self, process_group: ProcessGroup, engine: Engine, schedule: Schedule, position: int) -> None:
        self._process_group, self._network, self._schedule = process_group, engine.network, schedule
        self._contexts_type = engine.contexts_type
        thread_count = engine.thread_count if process_group.device.type == "cpu" else GPU_THREAD_EQUIVALENT
        # Use rank 0's values, because the machines may have different core counts.
        self._max_chunks_per_sync = process_group.broadcast_object(
            (schedule.settings.merge_every or MAX_THREAD_TOKENS_PER_SYNC * thread_count) / schedule.chunk_length
        )
        self._buckets = process_group.broadcast_object(
            _build_frequency_buckets(engine.sampler.kept_counts / schedule.chunk_count, position)
        )

        objective, assigner = self._network.objective, self._network.sense_assigner
        word_tables = objective.token_table[: self._network.vocab_size], objective.context_table
        self._word_tables = [_replicate_table(table) for table in word_tables]
        self._sense_table = _replicate_table(objective.token_table[self._network.vocab_size :])
        statistics = [] if assigner is None else [assigner.sums, assigner.counts[:, None]]
        self._sense_statistics = [_replicate_table(table) for table in statistics]
        process_group.barrier()
        for tensor in self._network.get_state().values():
            process_group.broadcast_tensor(tensor)
        for table in [*self._word_tables, self._sense_table, *self._sense_statistics]:
            table.update_snapshot()

    def share_initial_senses(self) -> None:
        """Combine the online senses, after each rank has initialized its shard of them and zeroed the rest."""
        self._process_group.barrier()
        for table in [self._sense_table, *self._sense_statistics]:
            self._process_group.all_reduce_sum(table.local)
            table.update_snapshot()
        assert self._network.sense_assigner is not None
        self._process_group.broadcast_tensor(self._network.sense_assigner.threshold)

    def get_next_sync_position(self, position: int) -> int:
        """Return the position of the first synchronization after `position`.

        Early intervals are short, because replicas could then still diverge to different rotations of the space.
        """
        schedule, world_size = self._schedule, self._process_group.world_size
        chunks_per_rank = min(self._max_chunks_per_sync, position // 2 // world_size + 1)
        if not schedule.settings.merge_every:
            initial_chunks_per_rank = schedule.end_position / DEFAULT_SYNC_COUNT / world_size
            chunks_per_rank = min(chunks_per_rank, initial_chunks_per_rank * self._compute_interval_factor(position))
        return position + max(1, round(chunks_per_rank)) * world_size

    def synchronize(self, position: int, include_all_rows: bool) -> None:
        """Combine the ranks' updates, and create the senses that they requested.

        Args:
            position: The position that all ranks have trained up to.
            include_all_rows: Whether to include the rare words that are not yet due.
        """
        min_occurrences = MIN_OCCURRENCES_PER_SYNC * self._compute_interval_factor(position)
        for bucket in self._buckets:
            expected_occurrences = bucket.occurrences_per_chunk * (position - bucket.last_sync_position)
            if include_all_rows or expected_occurrences >= min_occurrences:
                for table in self._word_tables:
                    table.merge_deltas(self._process_group, bucket.word_ids)
                if self._network.sense_assigner is None:
                    self._synchronize_fixed_senses(bucket.word_ids)
                bucket.last_sync_position = position
        if self._network.sense_assigner is not None and position > self._schedule.warmup_end_position:
            self._synchronize_senses(self._network.sense_assigner)

    def _compute_interval_factor(self, position: int) -> float:
        return min(1 / self._schedule.compute_lr_fraction(position), MAX_INTERVAL_FACTOR)

    def _synchronize_fixed_senses(self, word_ids: slice) -> None:
        sense_word_ids = self._network.sense_word_ids
        start, stop = torch.searchsorted(
            sense_word_ids, sense_word_ids.new_tensor([word_ids.start, word_ids.stop])
        ).tolist()
        if start < stop:
            self._sense_table.merge_deltas(self._process_group, slice(start, stop))

    def _synchronize_senses(self, assigner: OnlineSenseAssigner) -> None:
        process_group = self._process_group
        self._sense_table.merge_deltas(process_group)
        for table in self._sense_statistics:
            table.sum_deltas(process_group)
        if assigner.adds_senses:
            # For each slot, the highest rank with a request wins. Adding 1 maps NO_WORD (-1) to 0, so an all-reduce
            # sum gives the winner's context ids.
            priority = 1 + process_group.rank
            winner_mask = process_group.all_reduce_max(assigner.get_pending_request_mask() * priority) == priority
            assigner.new_sense_contexts[:-1] = (
                process_group.all_reduce_sum((assigner.new_sense_contexts[:-1] + 1) * winner_mask[:, None]) - 1
            )
            assigner.create_requested_senses(assigner.get_pending_request_mask().nonzero()[:, 0], self._contexts_type)
            for table in [self._sense_table, *self._sense_statistics]:
                table.update_snapshot()
