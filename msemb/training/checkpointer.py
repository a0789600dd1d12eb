"""Saves a run: periodically, on a signal, and when it finishes."""

import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar, Protocol

import torch
from torch import Tensor

from msemb.checkpoint import Checkpoint, Stage, Summary, TrainingProgress, schema
from msemb.devices import move_tensors
from msemb.errors import MsembError
from msemb.models import Lexicon
from msemb.settings import TrainSettings
from msemb.training.progress import TrainingTimer
from msemb.training.run import RunContext
from msemb.training.signals import Interrupted, SignalHandler

type ProgressCallback = Callable[[TrainSettings, TrainingProgress], None]


class ResumableStage(Protocol):
    stage: ClassVar[Stage]

    def state_dict(self) -> dict[str, Tensor]:
        """Return the tensors needed to resume this stage, by stored key."""


def create_divergence_error(settings: TrainSettings) -> MsembError:
    return MsembError(f"training diverged, and its vectors were not saved: lr={settings.lr} is too high; lower it")


class Checkpointer:
    """A stage calls this wherever its `state_dict` and `run.progress` are consistent, so that it can resume there."""

    def __init__(
        self, run: RunContext, signal_handler: SignalHandler, progress_callback: ProgressCallback | None = None
    ) -> None:
        self.timer = TrainingTimer(run.progress)
        self._run, self._signal_handler, self._progress_callback = run, signal_handler, progress_callback
        self._last_save_time = time.monotonic()

    def is_pause_requested(self) -> bool:
        """Return whether this process needs the stage to finish its queued tasks for `save_or_stop_if_requested`."""
        self._report_progress()
        return bool(self._signal_handler.signal_number) or self._is_save_due()

    def save_or_stop_if_requested(self, stage: ResumableStage, *, allow_periodic_save: bool = True) -> None:
        """Save if `save_every` has elapsed. If any process got a signal, save and raise `Interrupted`.

        Every process of the run must call this at the same point.
        """
        self._report_progress()
        process_group = self._run.process_group
        signal_number, is_save_due = process_group.all_reduce_max_ints(
            self._signal_handler.signal_number, allow_periodic_save and self._is_save_due()
        )
        if signal_number or is_save_due:
            self._save_unfinished(stage)
            process_group.barrier()
        if signal_number:
            raise self._create_interruption(signal_number)

    @contextmanager
    def allow_immediate_interrupt(self, stage: ResumableStage) -> Iterator[None]:
        """Let a signal abort long work that a resumed run can redo, then save `stage` and raise `Interrupted`."""
        if self._run.process_group.world_size > 1:  # All processes must stop together, in save_or_stop_if_requested.
            yield
            return
        try:
            with self._signal_handler.raise_on_signal():
                yield
        except Interrupted:
            self.save_or_stop_if_requested(stage)

    def save_finished(self, lexicon: Lexicon, skipgram_vectors: dict[str, Tensor]) -> Checkpoint:
        """Return the final checkpoint, on the CPU, after writing it to the output directory if there is one."""
        run = self._run
        tensors = run.data.get_stored_tensors() | schema.add_prefix(schema.LEXICON_PREFIX, lexicon.state_dict())
        tensors = move_tensors(tensors | skipgram_vectors, torch.device("cpu"))
        # Sum in float32: a finite half-precision table can overflow in its own dtype.
        if not all(tensor.sum(dtype=torch.float32).isfinite() for tensor in tensors.values()):
            raise create_divergence_error(run.settings)
        checkpoint = self._save_checkpoint(Stage.FINISHED, tensors, lexicon)
        # Honor a signal that arrived during the save, so that later work, such as a sweep's next run, doesn't start.
        if self._signal_handler.signal_number:
            raise self._create_interruption(self._signal_handler.signal_number)
        return checkpoint

    def _report_progress(self) -> None:
        if self._progress_callback is not None:
            self._progress_callback(self._run.settings, self._run.progress)

    def _is_save_due(self) -> bool:
        seconds_since_save = time.monotonic() - self._last_save_time
        return self._run.output_directory is not None and seconds_since_save >= self._run.settings.save_every

    def _save_unfinished(self, stage: ResumableStage) -> None:
        data = self._run.data
        if self._run.output_directory is not None:
            tensors = data.get_stored_tensors() | {schema.SPLITTABLE_IDS_KEY: data.splittable_ids} | stage.state_dict()
            self._save_checkpoint(stage.stage, tensors, None)
        self._last_save_time = time.monotonic()

    def _save_checkpoint(self, stage: Stage, tensors: dict[str, Tensor], final_lexicon: Lexicon | None) -> Checkpoint:
        run = self._run
        self.timer.update_progress()
        checkpoint = Checkpoint(
            stage, _build_summary(run, final_lexicon), run.data.words, tensors, run.output_directory
        )
        if run.output_directory is not None:
            checkpoint.write_files(run.output_directory)
        return checkpoint

    def _create_interruption(self, signal_number: int) -> Interrupted:
        if self._run.output_directory is None:
            return Interrupted(signal_number)
        out = shlex.quote(str(self._run.output_directory))
        return Interrupted(signal_number, f"Stopped and saved. To resume, train with resume=true out={out}")


def _build_summary(run: RunContext, final_lexicon: Lexicon | None) -> Summary:
    """Summarize the run, which is unfinished if `final_lexicon` is None."""
    progress, corpus = run.progress, run.data.corpus
    # With init=, the losses are those of the earlier run, and this one reads the corpus once.
    pass_count = max(len(progress.epoch_losses), 1) if run.settings.init is None else 1
    return Summary(
        is_finished=final_lexicon is not None,
        token_count=run.data.token_count,
        vocab_size=len(run.data.words),
        train_seconds=progress.elapsed_seconds,
        words_per_second=run.data.token_count * pass_count / max(progress.elapsed_seconds, 1e-9),
        epoch_losses=progress.epoch_losses,
        split_word_count=0 if final_lexicon is None else int(final_lexicon.is_polysemous.sum()),
        largest_share=None if final_lexicon is None else final_lexicon.compute_mean_largest_share(),
        is_diagnostic=run.settings.pseudowords > 0,
        settings=run.settings,
        tokenizer=corpus.tokenizer,
        corpus_origin=corpus.origin,
        progress=progress if final_lexicon is None else None,
    )
