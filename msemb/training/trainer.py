"""The training loop: it submits tasks to an engine, and pauses between them to save, synchronize or stop."""

import logging
import math
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ClassVar

import torch
from torch import Tensor
from tqdm import tqdm

from msemb.checkpoint import Stage, schema
from msemb.checkpoint.checkpoint import restore_network
from msemb.devices import open_worker_pool, use_torch_threads
from msemb.errors import MsembError
from msemb.models import Lexicon, Network
from msemb.training.checkpointer import Checkpointer, create_divergence_error
from msemb.training.distributed.replica_sync import Replica
from msemb.training.engines import Engine
from msemb.training.progress import create_progress_bar
from msemb.training.run import RunContext
from msemb.training.sampling import TokenLabeler
from msemb.training.schedule import Schedule
from msemb.training.sense_init import initialize_senses

logger = logging.getLogger(__name__)

LOSS_READ_INTERVAL_SECONDS = 1.0
"""Reading the loss forces a device-to-host synchronization."""
DIVERGENCE_LOSS_FACTOR = 4
"""A loss this many times that of untrained vectors doesn't recover."""
MAX_EPOCH_LOG_LINES = 10


class Trainer:
    """Trains the vectors. Call `initialize_weights` or `load_state_dict`, then `train`, then `extract_results`."""

    stage: ClassVar[Stage] = Stage.TRAINING_VECTORS
    title: ClassVar[str] = "Training"

    # Created by `train`, because an engine and a replica capture the initial weights.
    _engine: Engine
    _replica: Replica | None
    _progress_bar: tqdm

    def __init__(
        self,
        run: RunContext,
        checkpointer: Checkpointer,
        network: Network | None = None,
        labeler: TokenLabeler | None = None,
    ) -> None:
        self._run, self._checkpointer, self._progress, data = run, checkpointer, run.progress, run.data
        self._network = network or Network(run.rule, data.word_counts, data.splittable_ids, run.device)
        self._schedule = Schedule(run.rule, len(data.token_ids))
        self._sampler = run.engine_class.sampler_type(
            data.token_ids, data.word_counts, run.settings, self._schedule.chunk_length, run.device, labeler
        )
        # With zero logits, the positive and each negative cost log 2.
        self._untrained_loss = (1 + run.settings.negatives) * math.log(2)
        # [loss sum, weight sum] since the last read.
        self._pending_loss = torch.zeros(2, dtype=torch.float64, device=run.device)
        self._last_loss_read_time = time.monotonic()

    def initialize_weights(self) -> None:
        self._network.initialize_tables()

    def state_dict(self) -> dict[str, Tensor]:
        """Return the live weights by stored key. Raises `MsembError` if any is not finite, so that it isn't saved."""
        self._require_finite_weights()
        return schema.add_prefix(schema.NETWORK_PREFIX, self._network.get_state())

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Copy the weights from `state`, and keep no reference to it. Raises `InvalidContentError`."""
        restore_network(self._network, state)

    def train(self) -> None:
        """Train from `run.progress.position` to the end of the schedule."""
        run, schedule, progress, checkpointer = self._run, self._schedule, self._progress, self._checkpointer
        with checkpointer.allow_immediate_interrupt(self):
            self._create_engine()  # compiles kernels
        self._progress_bar = create_progress_bar(
            run,
            self.title,
            total=schedule.end_position,
            initial=progress.position,
            unit="words",
            units_per_step=run.data.token_count / schedule.chunk_count,
        )
        with (
            checkpointer.timer.measure_time(),
            self._progress_bar,
            open_worker_pool(self._engine.worker_count, self._engine.thread_count) as pool,
        ):
            while progress.position < schedule.end_position:
                if progress.position == schedule.warmup_end_position and not progress.senses_started:
                    self._initialize_senses()
                boundary = schedule.find_next_boundary(progress.position)
                if self._replica is None:
                    self._train_single_process(pool, boundary)
                else:
                    self._train_distributed(pool, self._replica, boundary)
                if progress.position % schedule.chunk_count == 0:
                    self._finish_epoch()
                checkpointer.save_or_stop_if_requested(
                    self, allow_periodic_save=progress.position < schedule.end_position
                )
            self._require_finite_weights()

    def extract_results(self) -> tuple[Lexicon, dict[str, Tensor]]:
        """Return the lexicon and, for single-sense skip-gram only, its two tables under their stored keys.

        The results reuse the network's memory, so the trainer can't be used afterwards.
        """
        lexicon, output_vectors = self._network.extract_lexicon_in_place(self._progress.senses_started)
        if self._network.sense_assigner is not None or self._network.objective.predicts_token:
            return lexicon, {}
        return lexicon, {schema.INPUT_VECTORS_KEY: lexicon.word_vectors, schema.OUTPUT_VECTORS_KEY: output_vectors}

    def _create_engine(self) -> None:
        run, is_distributed = self._run, self._run.process_group.world_size > 1
        # Distributed processes must create the same senses, so they do it when they synchronize.
        self._engine = run.engine_class(
            self._network, self._sampler, self._schedule, run.thread_count, opens_senses=not is_distributed
        )
        self._replica = (
            Replica(run.process_group, self._engine, self._schedule, run.progress.position) if is_distributed else None
        )

    def _train_single_process(self, pool: ThreadPoolExecutor, boundary: int) -> None:
        """Train up to the position `boundary`, or until a save or a stop is requested."""
        progress, chunks_per_task = self._progress, self._engine.chunks_per_task

        def iter_task_positions() -> Iterator[range]:
            for start in range(progress.position, boundary, chunks_per_task):
                progress.position = min(start + chunks_per_task, boundary)
                yield range(start, progress.position)
                if self._checkpointer.is_pause_requested():
                    return

        self._run_tasks(pool, iter_task_positions())

    def _train_distributed(self, pool: ThreadPoolExecutor, replica: Replica, boundary: int) -> None:
        """Train this rank's shard in synchronized rounds, up to `boundary` or until any rank requests a pause."""
        process_group, progress, chunks_per_task = self._run.process_group, self._progress, self._engine.chunks_per_task
        is_last_round = False
        while not is_last_round:
            positions = range(progress.position, min(replica.get_next_sync_position(progress.position), boundary))
            shard = positions[process_group.rank :: process_group.world_size]
            task_starts = range(0, len(shard), chunks_per_task)
            self._run_tasks(pool, (shard[start : start + chunks_per_task] for start in task_starts))
            is_pause_requested = self._checkpointer.is_pause_requested()
            is_last_round = any(process_group.all_reduce_max_ints(is_pause_requested, positions.stop == boundary))
            with use_torch_threads(self._run.thread_count):
                replica.synchronize(positions.stop, include_all_rows=is_last_round)
            self._progress_bar.update(len(positions) - len(shard))
            progress.position = positions.stop
            process_group.all_reduce_sum(self._pending_loss)
            self._collect_and_check_loss()

    def _run_tasks(self, pool: ThreadPoolExecutor, task_positions: Iterable[range]) -> None:
        """Train each range of schedule positions as one task, and wait for all of them."""
        pending_tasks: deque[tuple[Future[Tensor], int]] = deque()

        def collect_oldest_task() -> None:
            future, chunk_count = pending_tasks.popleft()
            self._pending_loss += future.result()
            self._progress_bar.update(chunk_count)
            if self._replica is None and time.monotonic() - self._last_loss_read_time > LOSS_READ_INTERVAL_SECONDS:
                self._collect_and_check_loss()

        for positions in task_positions:
            task = self._schedule.build_task(positions)
            pending_tasks.append((pool.submit(self._engine.train_task, task), len(positions)))
            # Queue enough tasks that a worker which finishes early doesn't idle.
            if len(pending_tasks) >= 2 * self._engine.worker_count - 1:
                collect_oldest_task()
        while pending_tasks:
            collect_oldest_task()
        if self._replica is None:  # A save may follow.
            self._collect_and_check_loss()

    def _collect_and_check_loss(self) -> None:
        """Move the pending loss from the device into the progress counters, and check it for divergence."""
        loss_sum, weight_sum = self._pending_loss.tolist()
        self._pending_loss.zero_()
        self._last_loss_read_time = time.monotonic()
        if not loss_sum <= DIVERGENCE_LOSS_FACTOR * self._untrained_loss * weight_sum:  # also true for NaN
            raise create_divergence_error(self._run.settings)
        self._progress.epoch_loss_sum += loss_sum
        self._progress.epoch_weight_sum += weight_sum
        if weight_sum:
            self._progress.has_trained_pairs = True
            self._progress_bar.set_postfix_str(f"loss {loss_sum / weight_sum:.3f}", refresh=False)

    def _finish_epoch(self) -> None:
        self._collect_and_check_loss()
        progress, settings = self._progress, self._run.settings
        if progress.epoch_weight_sum:
            mean_loss = progress.epoch_loss_sum / progress.epoch_weight_sum
        else:  # Subsampling can leave an epoch of a tiny corpus with no pairs; the loss is then unchanged.
            mean_loss = progress.epoch_losses[-1] if progress.epoch_losses else self._untrained_loss
        progress.epoch_losses.append(mean_loss)
        progress.epoch_loss_sum = progress.epoch_weight_sum = 0.0
        epoch = len(progress.epoch_losses)
        if self._run.process_group.is_main_process and epoch % math.ceil(settings.epochs / MAX_EPOCH_LOG_LINES) == 0:
            with tqdm.external_write_mode():
                logger.info("%s, epoch %d of %d: mean loss %.4f", self.title, epoch, settings.epochs, mean_loss)
        if epoch == settings.epochs and not progress.has_trained_pairs and self.stage is Stage.TRAINING_VECTORS:
            raise MsembError(
                f"nothing was trained: min_count={settings.min_count} and sample={settings.sample} "
                "left no two words within one window; lower min_count, or set sample=0"
            )

    def _initialize_senses(self) -> None:
        assert self._network.sense_assigner is not None
        with use_torch_threads(self._run.thread_count), self._checkpointer.allow_immediate_interrupt(self):
            shard = slice(self._run.process_group.rank, None, self._run.process_group.world_size)
            initialize_senses(self._network.sense_assigner, self._sampler, self._schedule, shard)
        if self._replica is not None:
            self._replica.share_initial_senses()
        self._progress.senses_started = True

    def _require_finite_weights(self) -> None:
        if not self._network.is_finite():
            raise create_divergence_error(self._run.settings)
