"""The post-hoc stage: runs a model's sense inducer on the trained vectors, batch by batch, so that it can resume."""

from collections import deque
from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor

from msemb.checkpoint import Stage, schema
from msemb.checkpoint.validation import InvalidContentError
from msemb.devices import move_tensors, open_worker_pool
from msemb.models import Lexicon
from msemb.models.base import SenseInductionInputs
from msemb.training.checkpointer import Checkpointer
from msemb.training.progress import create_progress_bar
from msemb.training.resources import release_free_memory
from msemb.training.run import RunContext
from msemb.training.temporary_files import TensorOffloader

MAX_CONCURRENT_BATCHES = 8
"""On a CPU. Each batch holds its contexts in memory, so the number in flight must not grow with the core count."""


class SenseInductionRunner:
    stage: ClassVar[Stage] = Stage.INDUCING_SENSES

    def __init__(
        self,
        run: RunContext,
        checkpointer: Checkpointer,
        skipgram_vectors: Mapping[str, Tensor],
        offloader: TensorOffloader,
    ) -> None:
        """`skipgram_vectors` are under `schema.SKIPGRAM_VECTOR_KEYS`. `offloader` stores the fitted batches."""
        self._run, self._checkpointer, self._skipgram_vectors = run, checkpointer, skipgram_vectors
        self._offloader = offloader
        self._fitted_batches: list[Mapping[str, Tensor]] = []

    def state_dict(self) -> dict[str, Tensor]:
        """Return the vectors, the fitted batches, and a single-sense lexicon, so that `msemb.load` can open them."""
        state = dict(self._skipgram_vectors)
        lexicon = Lexicon.from_single_sense_vectors(state[schema.INPUT_VECTORS_KEY])
        state |= schema.add_prefix(schema.LEXICON_PREFIX, lexicon.state_dict())
        for batch_index, batch in enumerate(self._fitted_batches):
            state |= schema.add_prefix(schema.FITTED_BATCH_PREFIX.format(batch_index=batch_index), batch)
        return state

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Restore the `run.progress.fitted_batch_count` fitted batches. Raises `InvalidContentError`."""
        self._fitted_batches = []
        for batch_index in range(self._run.progress.fitted_batch_count):
            prefix = schema.FITTED_BATCH_PREFIX.format(batch_index=batch_index)
            if not (batch := schema.select_by_prefix(prefix, state)):
                raise InvalidContentError(f"missing keys '{prefix}*'")
            self._fitted_batches.append(self._offloader.offload(move_tensors(batch, self._run.device)))

    def induce_senses(self) -> Lexicon:
        """Fit the remaining batches, and return the multi-sense lexicon."""
        run, checkpointer = self._run, self._checkpointer
        with checkpointer.timer.measure_time():
            with checkpointer.allow_immediate_interrupt(self):
                inducer = run.rule.create_inducer(self._build_inputs())
            if not inducer.can_resume(self._fitted_batches):
                self._fitted_batches, run.progress.fitted_batch_count = [], 0
            release_free_memory()
            fitted_count, process_group = len(self._fitted_batches), run.process_group
            pending_groups = [
                range(max(group.start, fitted_count), group.stop)
                for group in inducer.batch_groups
                if group.stop > fitted_count
            ]
            worker_count = min(run.thread_count, MAX_CONCURRENT_BATCHES) if run.device.type == "cpu" else 1
            progress_bar = create_progress_bar(
                run, "Inducing senses", total=inducer.batch_groups[-1].stop, initial=fitted_count, unit="batches"
            )
            with progress_bar, open_worker_pool(worker_count, run.thread_count) as pool:
                # In each round, every rank fits one group, and all ranks receive the results.
                round_count = -(-len(pending_groups) // process_group.world_size)
                futures = deque(
                    pool.submit(inducer.fit_batches, group)
                    for group in pending_groups[process_group.rank :: process_group.world_size]
                )
                for _ in range(round_count):
                    with checkpointer.allow_immediate_interrupt(self):
                        local_batches = futures.popleft().result() if futures else []
                    batches = self._gather_batches(local_batches)
                    self._fitted_batches += map(self._offloader.offload, batches)
                    run.progress.fitted_batch_count += len(batches)
                    progress_bar.update(len(batches))
                    checkpointer.save_or_stop_if_requested(self)
            release_free_memory()
            with checkpointer.allow_immediate_interrupt(self):
                return inducer.build_lexicon(self._fitted_batches)

    def _build_inputs(self) -> SenseInductionInputs:
        data, vectors = self._run.data, self._skipgram_vectors
        return SenseInductionInputs(
            data.token_ids,
            data.words,
            data.word_counts,
            lambda: vectors[schema.INPUT_VECTORS_KEY],
            lambda: vectors[schema.OUTPUT_VECTORS_KEY],
            data.splittable_ids,
            data.corpus,
        )

    def _gather_batches(self, local_batches: list[dict[str, Tensor]]) -> list[dict[str, Tensor]]:
        process_group, cpu = self._run.process_group, torch.device("cpu")
        if process_group.world_size == 1:
            return local_batches
        gathered = process_group.all_gather_object([move_tensors(batch, cpu) for batch in local_batches])
        return [move_tensors(batch, self._run.device) for batches in gathered for batch in batches]
