"""Determines what a run starts from: scratch, its own checkpoint (`resume=`), or another run's vectors (`init=`)."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from msemb.checkpoint import Checkpoint, Stage, TrainingProgress, read_checkpoint, schema, storage
from msemb.checkpoint.paths import is_same_setting
from msemb.corpus import Corpus, Tokenizer, read_corpus, reopen_corpus
from msemb.errors import MsembError
from msemb.files import expand_home
from msemb.models import SenseStage, make_rule
from msemb.models.contextual import ContextualRule
from msemb.models.contextual.default_encoder import choose_encoder
from msemb.settings import RESUMABLE_KEYS, TrainSettings
from msemb.training.sense_refinement import pin_encoder_revision, select_reusable_senses

logger = logging.getLogger(__name__)

_RUNTIME_KEYS = RESUMABLE_KEYS - {"corpus"}
"""Settings that say how to run, and not what to train. `corpus` is resumable only because its files may move."""


class InitialState(NamedTuple):
    settings: TrainSettings
    """The requested settings, merged with those of `checkpoint`."""
    checkpoint: Checkpoint | None
    """Its `stage` is the one in which the run starts."""
    progress: TrainingProgress


def load_initial_state(requested: TrainSettings, *, has_texts: bool) -> InitialState:
    """Read the checkpoint that `resume` or `init` names, if any, and merge its settings with `requested`.

    Args:
        requested: The resolved settings. Their explicit keys must not conflict with the checkpoint's settings.
        has_texts: Whether the corpus is given as a Python iterable.
    """
    if requested.resume:
        if requested.out is None:
            raise MsembError("resume=true needs out=, the directory of the run to resume")
        directory = expand_home(requested.out)
        if storage.is_checkpoint(directory):
            checkpoint = read_checkpoint(directory)
            progress = checkpoint.summary.progress or TrainingProgress.create_initial()
            return InitialState(_merge_settings(checkpoint, requested.get_overrides(), {}), checkpoint, progress)
        # A run that was killed before its first save leaves a lock file, but no settings: the caller must repeat them.
        repeats_settings = has_texts or requested.explicit_keys - _RUNTIME_KEYS
        if not ((directory / storage.LOCK_FILE).exists() and repeats_settings):
            raise MsembError(f"resume=true: {requested.out} holds no checkpoint; start the run without resume=true")
        logger.info("%s has no checkpoint yet, so the run starts from the beginning.", directory)
        requested = requested.replace(resume=False)
    if requested.init is None:
        return InitialState(requested, None, TrainingProgress.create_initial())
    return _load_pretrained_vectors(requested, expand_home(requested.init))


def load_training_corpus(
    settings: TrainSettings, texts: Iterable[Any] | None, checkpoint: Checkpoint | None, *, is_explicit: bool
) -> Corpus:
    """Read the corpus, and check that it is the one that `checkpoint` was trained on.

    Args:
        settings: The merged settings.
        texts: Texts or token lists to read in place of `settings.corpus`.
        checkpoint: The checkpoint that the run starts from.
        is_explicit: Whether the user gave `texts` or set `corpus`. If not, the checkpoint's corpus is reopened.
    """
    if checkpoint is not None and not is_explicit:
        return reopen_corpus(checkpoint.summary.corpus_origin, check_files=True)
    if checkpoint is None:
        tokenizer = Tokenizer(settings.tokenizer, settings.lowercase, settings.token_pattern, settings.dotless_i)
    else:  # Its `tokenizer` setting may name rules that have changed since it was written.
        tokenizer = checkpoint.summary.tokenizer
    corpus = read_corpus(
        settings.corpus if texts is None else texts,
        tokenizer,
        encoding=settings.encoding,
        unit=settings.unit,
        text_field=settings.text_field,
        progress=settings.progress,
    )
    if checkpoint is not None and corpus.fingerprint != checkpoint.summary.corpus_origin.get("fingerprint"):
        source = "the given text" if texts is not None else f"corpus={settings.corpus}"
        raise MsembError(f"{source} is not the corpus that {checkpoint.directory} was trained on: its text has changed")
    return corpus


def _load_pretrained_vectors(requested: TrainSettings, directory: Path) -> InitialState:
    """Start at sense induction, with the requested model on the corpus and the vectors of the run in `directory`."""
    if make_rule(requested).sense_stage is not SenseStage.POST_HOC:
        raise MsembError(f"init= is for a model that induces its senses after training, not for {requested.model.name}")
    source = read_checkpoint(directory)
    if schema.INPUT_VECTORS_KEY not in source.tensors:
        raise MsembError(f"init={directory}: expected a finished skipgram or anchored checkpoint")
    replacements = {
        key: value
        for key, value in requested.to_flat_dict().items()
        if key.startswith("model.") or key == "init" or key in _RUNTIME_KEYS
    }
    settings = _merge_settings(source, requested.get_overrides() | {"resume": False}, replacements)
    reused_keys = (*schema.SKIPGRAM_VECTOR_KEYS, schema.PSEUDOWORD_PAIRS_KEY)
    tensors = {key: tensor for key, tensor in source.tensors.items() if key in reused_keys}
    if isinstance(make_rule(settings), ContextualRule):
        settings = pin_encoder_revision(choose_encoder(settings, source.words, source.word_counts))
        tensors |= select_reusable_senses(source, settings)
    checkpoint = replace(source, stage=Stage.INDUCING_SENSES, tensors=tensors)
    return InitialState(settings, checkpoint, TrainingProgress.create_initial(source.summary.epoch_losses))


def _merge_settings(checkpoint: Checkpoint, overrides: dict[str, Any], replacements: dict[str, Any]) -> TrainSettings:
    """Apply `replacements` to the saved settings, and then `overrides`, which may change only `RESUMABLE_KEYS`."""
    values = checkpoint.settings.to_flat_dict() | replacements
    if overrides.keys() & {"benchmarks", "objective"}:  # The saved value of one may not match an override of the other.
        values |= {"benchmarks": None, "objective": None}
    for key, value in overrides.items():
        if key not in RESUMABLE_KEYS and not is_same_setting(key, value, values[key]):
            name = key.removesuffix(".name")
            raise MsembError(f"{name}={value} conflicts with {checkpoint.directory}, which has {name}={values[key]}")
    return TrainSettings.from_dict(values | overrides)
