"""Loading the models to evaluate, one at a time."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from msemb.contexts.pretrained import resolve_model
from msemb.embeddings import SenseVectors
from msemb.errors import MsembError
from msemb.evaluation.custom_model import SenseModel, convert_custom_model, get_model_name
from msemb.evaluation.target_encoders import BenchmarkEncoder, TargetEncoder
from msemb.files import expand_glob, expand_home, redact_paths, to_portable_paths
from msemb.inference import find_models, load
from msemb.settings import SWEEP_ERROR_FILE
from msemb.settings.evaluate import PRETRAINED_PREFIX, EvaluateSettings


def list_model_sources(models: Any) -> list[Any]:
    return list(models) if isinstance(models, list | tuple) else [models]


def is_encoder_source(source: Any) -> bool:
    """Return whether `source` is `hf:NAME` or a `TargetEncoder`."""
    return _is_pretrained_name(source) or isinstance(source, TargetEncoder)


def to_portable_names(names: list[str]) -> list[str]:
    """Apply `to_portable_paths` to model names, and to the directory in each `hf:DIRECTORY`."""
    paths = to_portable_paths(name.removeprefix(PRETRAINED_PREFIX) for name in names)
    return [PRETRAINED_PREFIX * _is_pretrained_name(name) + path for name, path in zip(names, paths, strict=True)]


def iter_models(
    models: Any, settings: EvaluateSettings, notes: list[str]
) -> Iterator[tuple[str, SenseVectors | BenchmarkEncoder]]:
    """Yield each of `models` with its portable name, loading it on demand.

    Args:
        models: See `run_evaluation`.
        settings: Provides the options of vector files.
        notes: Receives a message for each path that is skipped because it fails to load.

    Raises:
        MsembError: If no model loads.
    """
    sources = list_model_sources(models)
    if not sources:
        raise MsembError("there is no model to score: the list is empty")
    for source in sources:
        if not (source is None or isinstance(source, str | os.PathLike | SenseVectors | SenseModel | TargetEncoder)):
            raise MsembError(
                f"can't score a {type(source).__name__}: expected a path, a loaded model, or an object with `words` "
                "and `sense_vectors(word)`, or with `embed_targets(texts, spans)`"
            )
    # Resolve every path first, so that a wrong one fails before any model is scored.
    path_lists = [_resolve_source(source, settings) for source in sources]
    all_paths = list(dict.fromkeys(path for paths in path_lists for path in paths or ()))
    object_names = [
        _get_source_name(source) for source, paths in zip(sources, path_lists, strict=True) if paths is None
    ]
    full_names = [*map(str, all_paths), *object_names]
    portable_names = dict(zip(full_names, to_portable_names(full_names), strict=True))
    load_model = partial(
        load,
        encoding=settings.ckpt_encoding or settings.encoding,
        max_words=settings.max_words,
        sense_separator=settings.sense_separator,
    )
    visited_paths: set[Path] = set()
    failures = {}
    for source, paths in zip(sources, path_lists, strict=True):
        if paths is None:
            yield portable_names[_get_source_name(source)], _convert_source(source, settings)
            continue
        notes += _describe_failed_runs(expand_home(source), paths) if source else []
        for path in paths:
            try:
                if path not in visited_paths:
                    yield portable_names[str(path)], load_model(path)
            except MsembError as error:
                failures[path] = str(error)
        visited_paths.update(paths)
    if len(failures) == len(visited_paths) and None not in path_lists:
        raise MsembError("\n".join(failures.values()))
    notes += [redact_paths(f"Skipped: {failure}", [path]) for path, failure in failures.items()]


def _is_pretrained_name(source: Any) -> bool:
    return isinstance(source, str) and source.startswith(PRETRAINED_PREFIX)


def _get_source_name(source: Any) -> str:
    return source if isinstance(source, str) else get_model_name(source)


def _resolve_source(source: Any, settings: EvaluateSettings) -> list[Path] | None:
    """Return the checkpoints and vector files that `source` names, or None if it is another kind of model."""
    if _is_pretrained_name(source):
        resolve_model(source.removeprefix(PRETRAINED_PREFIX)).resolve_layers(settings.layers)
        return None
    return find_models(source) if source is None or isinstance(source, str | os.PathLike) else None


def _convert_source(source: Any, settings: EvaluateSettings) -> SenseVectors | BenchmarkEncoder:
    if isinstance(source, str):
        return BenchmarkEncoder.from_pretrained(source.removeprefix(PRETRAINED_PREFIX), settings)
    if isinstance(source, TargetEncoder):
        return BenchmarkEncoder.from_custom_model(source)
    return source if isinstance(source, SenseVectors) else convert_custom_model(source)


def _describe_failed_runs(pattern: Path, model_paths: list[Path]) -> Iterator[str]:
    """Yield a note for each directory, inside or matching `pattern`, that contains none of `model_paths`."""
    if pattern in model_paths:
        return
    matches = pattern.glob("*") if pattern.is_dir() else expand_glob(pattern)
    for directory in sorted(filter(Path.is_dir, matches)):
        if not directory.name.startswith(".") and not any(path.is_relative_to(directory) for path in model_paths):
            failure_path = directory / SWEEP_ERROR_FILE
            reason = failure_path.read_text("utf-8").strip() if failure_path.is_file() else "it has no checkpoint"
            yield redact_paths(f"Skipped {directory}: {reason}", [directory])
