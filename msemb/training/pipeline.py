"""A run from end to end: read the corpus, train the vectors, induce senses if the model is post-hoc, and save."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch

from msemb.checkpoint import Checkpoint, Stage, storage
from msemb.corpus import Corpus
from msemb.devices import count_usable_cores, resolve_device, use_torch_threads
from msemb.errors import MsembError
from msemb.files import create_timestamped_directory, expand_home, validate_not_input
from msemb.models import SenseStage, make_rule
from msemb.models.contextual import ContextualRule
from msemb.models.contextual.default_encoder import choose_encoder
from msemb.settings import TrainSettings
from msemb.training.checkpointer import Checkpointer, ProgressCallback
from msemb.training.data import TrainingData, prepare_training_data
from msemb.training.distributed.process_group import ProcessGroup
from msemb.training.engines import get_default_device, get_engine_class
from msemb.training.phrases import add_phrases, read_terms
from msemb.training.resources import REDUCE_MODEL_SIZE_HINT, validate_memory_and_disk
from msemb.training.resume import load_initial_state, load_training_corpus
from msemb.training.run import RunContext
from msemb.training.sense_refinement import prepare_encoder
from msemb.training.signals import SignalHandler
from msemb.training.stages import run_stages

logger = logging.getLogger(__name__)

SUBSAMPLE_KEEP_ALL_RATIO = 0.4
"""Subsampling keeps every token of a word if `sample` is at least this fraction of the word's frequency. The default
is raised to do so for a word of average frequency; otherwise it would drop most of a corpus with a small vocabulary."""

POST_TRAINING_KEYS = ("keep_examples", "benchmarks", "data_dir", "objective")
"""The settings of the steps that follow training. They can change even after a run has finished."""


class TrainingResult(NamedTuple):
    checkpoint: Checkpoint
    corpus: Corpus | None
    """The training corpus, without pseudowords merged. None if `resume=true` found the run already finished."""


def run_training(
    settings: TrainSettings,
    texts: Iterable[Any] | None = None,
    default_parent: Path | None = None,
    *,
    progress_callback: ProgressCallback | None = None,
) -> TrainingResult | None:
    """Train a model, or resume its training.

    Args:
        settings: The resolved settings. With `resume` or `init`, their explicit keys are applied to the saved settings.
        texts: Texts or token lists to train on in place of `settings.corpus`.
        default_parent: If `settings.out` is None, the checkpoint goes to a new directory under this one. If both are
            None, nothing is saved.
        progress_callback: Called with the effective settings and the live progress counters between tasks, just before
            each check for a pending signal or a periodic save.

    Returns:
        The finished checkpoint and its corpus; under torchrun, None on every rank but 0.

    Raises:
        Interrupted: SIGINT or SIGTERM arrived. The run was saved first, if it has an output directory.
    """
    explicit_keys = settings.explicit_keys
    has_explicit_corpus = texts is not None or "corpus" in explicit_keys
    settings, saved, progress = load_initial_state(settings, has_texts=texts is not None)
    if texts is not None:
        settings = settings.replace(corpus="(text given in Python)")
    device = resolve_device(get_default_device(settings.engine, settings.device))
    engine_class = get_engine_class(settings.engine, device)
    _validate_settings(settings)
    if settings.init and settings.overwrite and not settings.resume:
        validate_not_input(settings.out, [settings.init])
    thread_count = settings.threads or count_usable_cores()
    with ExitStack() as stack:
        stack.enter_context(use_torch_threads(thread_count))
        process_group = ProcessGroup(device)
        output_directory = None
        if process_group.is_main_process:
            output_directory = stack.enter_context(_lock_output_directory(settings, default_parent))
        if saved is not None and saved.stage is Stage.FINISHED:
            if has_explicit_corpus:
                load_training_corpus(settings, texts, saved, is_explicit=True)  # raises if the corpus differs
            return _reuse_finished_run(saved, settings) if process_group.is_main_process else None

        settings, data = _load_data(settings, texts, saved, device, has_explicit_corpus=has_explicit_corpus)
        if process_group.broadcast_object(data.corpus.fingerprint) != data.corpus.fingerprint:
            raise MsembError(f"corpus={settings.corpus} on rank {process_group.rank} differs from the corpus on rank 0")
        if saved is None and "sample" not in explicit_keys:
            settings = settings.replace(sample=max(settings.sample, SUBSAMPLE_KEEP_ALL_RATIO / len(data.words)))
        rule = make_rule(settings)
        run = RunContext(
            settings, rule, data, device, engine_class, thread_count, process_group, output_directory, progress
        )
        validate_memory_and_disk(run)
        if process_group.is_main_process:
            _log_run_start(run)

        checkpointer = Checkpointer(run, stack.enter_context(SignalHandler()), progress_callback)
        with _translate_out_of_memory(device):
            lexicon, vectors = run_stages(run, checkpointer, saved)
        if not process_group.is_main_process:
            return None
        return TrainingResult(checkpointer.save_finished(lexicon, vectors), data.corpus)


def _load_data(
    settings: TrainSettings,
    texts: Iterable[Any] | None,
    saved: Checkpoint | None,
    device: torch.device,
    *,
    has_explicit_corpus: bool,
) -> tuple[TrainSettings, TrainingData]:
    """Return the settings, with any transformer resolved, and the data. Errors in the small inputs come first."""
    # A checkpoint's tokenizer has its phrases, so the file of terms is not read again.
    terms = read_terms(settings) if saved is None else []
    is_contextual = isinstance(make_rule(settings), ContextualRule)
    if is_contextual:
        settings = prepare_encoder(settings, device)
    corpus = load_training_corpus(settings, texts, saved, is_explicit=has_explicit_corpus)
    if saved is None and settings.phrases is not None:
        corpus = add_phrases(corpus, settings, terms)
    data = prepare_training_data(corpus, settings, {} if saved is None else saved.tensors)
    if is_contextual and settings.model.encoder is None:
        settings = prepare_encoder(choose_encoder(settings, data.words, data.word_counts), device)
    return settings, data


def _validate_settings(settings: TrainSettings) -> None:
    model = settings.model
    has_senses = make_rule(settings).sense_stage is not SenseStage.NONE
    if not has_senses and (model.senses > 1 or model.words or model.random_senses):
        raise MsembError(
            f"model={model.name} has one sense per word: model.senses, model.words and model.random_senses don't apply"
        )
    if settings.keep_examples and settings.pseudowords:
        raise MsembError(
            f"keep_examples=true can't be combined with pseudowords={settings.pseudowords}: "
            "merged words don't occur in the corpus text"
        )


@contextmanager
def _lock_output_directory(settings: TrainSettings, default_parent: Path | None) -> Iterator[Path | None]:
    """Yield the locked output directory, or None. If this run created it and saved nothing, remove it afterwards."""
    if settings.out is not None:
        directory = expand_home(settings.out)
    elif default_parent is not None:
        directory = create_timestamped_directory(default_parent, settings.model.name)
    else:
        yield None
        return
    is_new = settings.out is None or not os.path.lexists(directory)
    try:
        with storage.lock_directory(directory, overwrite=settings.resume or settings.overwrite):
            yield directory
    finally:
        if is_new and not storage.is_checkpoint(directory):
            with suppress(MsembError):  # Another run holds the lock.
                storage.remove_checkpoint(directory)


def _reuse_finished_run(checkpoint: Checkpoint, settings: TrainSettings) -> TrainingResult:
    logger.info("%s is already finished.", checkpoint.directory)
    checkpoint.summary.settings = checkpoint.settings.replace(
        **{key: getattr(settings, key) for key in POST_TRAINING_KEYS}
    )
    return TrainingResult(checkpoint, None)


def _log_run_start(run: RunContext) -> None:
    if run.settings.corpus == "sample":
        logger.info("This is a demo on a small sample. To train on your own text, add corpus=PATH.")
    if run.device.type == "cpu":
        hardware = f"{run.thread_count} CPU thread{'s' * (run.thread_count > 1)}"
    else:
        hardware = f"the GPU {run.device}"
    if run.process_group.world_size > 1:
        hardware += f", in each of {run.process_group.world_size} processes"
    action = "Resuming" if run.settings.resume else "Learning the senses of" if run.settings.init else "Training"
    corpus_size = f"{run.data.token_count:,} tokens, {len(run.data.words):,} words"
    logger.info("%s %s (%s) on %s.", action, run.settings.model.name, corpus_size, hardware)


@contextmanager
def _translate_out_of_memory(device: torch.device) -> Iterator[None]:
    try:
        yield
    except (MemoryError, torch.OutOfMemoryError):
        raise MsembError(
            f"{device} ran out of memory; {REDUCE_MODEL_SIZE_HINT}. With engine=torch, lower batch too"
        ) from None
