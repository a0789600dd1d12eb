"""Finding and loading checkpoints and vector files."""

import json
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msemb.checkpoint import load_checkpoint
from msemb.checkpoint.compact import ImportedVectors
from msemb.checkpoint.storage import COMPACT_KEY, MANIFEST_FILE, is_checkpoint
from msemb.errors import MsembError
from msemb.files import PathName, expand_glob
from msemb.inference.model import Model
from msemb.models import InferenceRule
from msemb.vector_formats.dispatch import read_vectors
from msemb.vector_formats.selection import VectorReadOptions, validate_max_words

log = logging.getLogger(__name__)

DEFAULT_CHECKPOINT_DIRECTORY = Path("checkpoints")
_METADATA_SUFFIXES = (".yaml", ".log", ".json", ".html")
"""When a glob matches checkpoints, files with these suffixes are taken as their logs and reports, not as vectors."""


def load(
    path: PathName | None = None,
    encoding: str = "utf-8",
    *,
    max_words: int | None = None,
    sense_separator: str | None = None,
    corpus: PathName | Sequence[PathName] | None = None,
    context_encoder: str = "auto",
) -> Model:
    """Load a model from a checkpoint or a vector file.

    Args:
        path: A full or compact checkpoint, a vector file, or a glob that matches one. Defaults to the newest finished
            checkpoint under `checkpoints/`, whose path is then logged.
        encoding: The text encoding of a vector file.
        max_words: Load only this many words, with their senses, from the start of a vector file.
        sense_separator: The text between word and sense in a vector file's keys, such as `_` for `bank_NOUN`.
        corpus: The current location of a checkpoint's training corpus, from which examples are read.
        context_encoder: What disambiguates the words of `model=contextual`: `transformer`; `ridge`, which is far
            faster and less accurate; or `auto`, the transformer if the `transformers` extra is installed.
    """
    validate_max_words(max_words)
    model_path, *other_paths = find_models(path)
    if other_paths:
        raise MsembError(f"{path} names {1 + len(other_paths)} models; choose one, such as {model_path}")
    if model_path.is_dir():
        model = _load_directory(model_path, corpus)
    else:
        model = _load_vector_file(model_path, corpus, VectorReadOptions(encoding, max_words, sense_separator))
    return model if context_encoder == "auto" else model.with_context_encoder(context_encoder)


def _load_directory(directory: Path, corpus: PathName | Sequence[PathName] | None) -> Model:
    checkpoint = load_checkpoint(directory)
    if isinstance(checkpoint, ImportedVectors):
        if corpus is not None:
            raise MsembError(f"corpus= locates a checkpoint's training corpus, but {directory} has imported vectors")
        words, lexicon, tokenizer = checkpoint
        return Model(words, lexicon, InferenceRule(), tokenizer, str(directory), source_path=directory.absolute())
    if corpus is not None:
        checkpoint.set_corpus(corpus)
    return Model.from_checkpoint(checkpoint)


def _load_vector_file(
    model_path: Path, corpus: PathName | Sequence[PathName] | None, options: VectorReadOptions
) -> Model:
    if corpus is not None:
        raise MsembError(f"corpus= locates a checkpoint's training corpus, but {model_path} is a vector file")
    arrays = read_vectors(model_path, options)
    return replace(Model.from_arrays(**arrays._asdict(), name=str(model_path)), source_path=model_path.absolute())


def find_models(patterns: PathName | Sequence[PathName] | None) -> list[Path]:
    """Return the paths of the checkpoints and vector files that `patterns` match.

    Args:
        patterns: A path, a glob, or a list of them. A directory is searched recursively for checkpoints. None selects
            the newest finished checkpoint under `checkpoints/`, or else the newest unfinished one, and logs its path.
    """
    if patterns is None:
        return [_select_default_checkpoint()]
    if isinstance(patterns, str | os.PathLike):
        patterns = [patterns]
    return list(dict.fromkeys(path for pattern in patterns for path in _expand_pattern(os.fspath(pattern))))


def _select_default_checkpoint() -> Path:
    if not (checkpoints := _find_checkpoints(DEFAULT_CHECKPOINT_DIRECTORY)):
        raise MsembError(
            f"there is no checkpoint under {DEFAULT_CHECKPOINT_DIRECTORY}/; train a model first, or set ckpt="
        )
    # An export must not displace the checkpoint that it was made from.
    checkpoints = [directory for directory in checkpoints if not _has_flag(directory, COMPACT_KEY)] or checkpoints
    checkpoints.sort(key=lambda directory: (directory / MANIFEST_FILE).stat().st_mtime_ns, reverse=True)
    selected = next((directory for directory in checkpoints if _has_flag(directory, "finished")), checkpoints[0])
    description = "the newest checkpoint"
    if selected != checkpoints[0]:
        description = f"the newest finished checkpoint ({checkpoints[0]} is newer, but unfinished or unreadable)"
    # Without a logging configuration, Python prints only warnings.
    log.warning("Using %s, %s.", selected, description)
    return selected


def _has_flag(directory: Path, key: str) -> bool:
    """Return whether `key` is true in the manifest of `directory`."""
    try:
        return json.loads((directory / MANIFEST_FILE).read_bytes())[key] is True
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _expand_pattern(pattern: str) -> list[Path]:
    if not (matches := expand_glob(pattern) if pattern else []):
        raise MsembError(f"{pattern}: no such checkpoint or vector file")
    checkpoints = [directory for match in matches for directory in _find_checkpoints(match)]
    files = [match for match in matches if match.is_file()]
    if manifests := [file for file in files if file.name == MANIFEST_FILE]:
        return [manifest.parent for manifest in manifests]
    if not checkpoints and not files:
        raise MsembError(f"{pattern} is neither a vector file nor a checkpoint (a directory with a {MANIFEST_FILE})")
    return checkpoints + [file for file in files if not checkpoints or file.suffix not in _METADATA_SUFFIXES]


def _find_checkpoints(directory: Path) -> list[Path]:
    if is_checkpoint(directory):
        return [directory]
    return sorted(manifest.parent for manifest in directory.rglob(MANIFEST_FILE))
