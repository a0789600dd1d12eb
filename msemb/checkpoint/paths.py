"""Keeps absolute paths out of a checkpoint, and restores those that this machine knows when it is read."""

import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from msemb.corpus import locations
from msemb.files import to_portable_paths, to_portable_values
from msemb.files.path_records import read_path_record, write_path_record
from msemb.files.portable import normalize_path, to_portable_path
from msemb.settings import TrainSettings
from msemb.settings.schema import unflatten_dict

_RESTORED_KEYS = ("init", "data_dir", "benchmarks", "phrases", "model.words", "model.encoder")
PATH_KEYS = ("corpus", "out", *_RESTORED_KEYS)
"""The training settings whose values may be paths."""


class CorpusHints(BaseModel):
    """Where to look for the corpus. No field names a directory outside the project."""

    from_checkpoint: list[str] = []
    from_working_directory: list[str] = []
    record_id: str = ""
    """The id of the private record that has the absolute paths."""


def serialize_settings(settings: TrainSettings) -> dict[str, Any]:
    return unflatten_dict(to_portable_values(settings.to_flat_dict(), PATH_KEYS))


def serialize_score(row: dict[str, Any]) -> dict[str, Any]:
    return to_portable_values(row, ("ckpt", "benchmark"))


def is_same_setting(key: str, requested: Any, saved: Any) -> bool:
    """Return whether `requested` repeats the `saved` value of a setting, which may be a path without directories."""
    if requested == saved or not (key in PATH_KEYS and isinstance(requested, str) and isinstance(saved, str)):
        return bool(requested == saved)
    saved_parts = Path(to_portable_path(saved)).parts
    return normalize_path(requested).parts[-len(saved_parts) :] == saved_parts


def create_hints(settings: TrainSettings, origin: locations.Origin, directory: Path) -> CorpusHints:
    """Return the hints for a checkpoint in `directory`, after recording the absolute paths privately."""
    hints, values = CorpusHints(), settings.to_flat_dict()
    if paths := locations.find_corpus_files(origin):
        hints.from_checkpoint, hints.from_working_directory = locations.compute_root_hints(origin, paths, directory)
    paths_by_setting = {}
    for key in _RESTORED_KEYS:
        items = _to_list(values.get(key))
        for item, name in zip(items, to_portable_paths(items), strict=True):
            if name != item:
                paths_by_setting[f"{key}={name}"] = str(normalize_path(item))
    if paths or paths_by_setting:
        hints.record_id = write_path_record({"corpus": list(map(str, paths)), "settings": paths_by_setting})
    return hints


def restore_paths(
    settings: TrainSettings, origin: locations.Origin, hints: CorpusHints, directory: Path
) -> tuple[TrainSettings, locations.Origin]:
    """Return the stored `settings` and `origin` of the checkpoint in `directory`, with this machine's paths."""
    record, values = read_path_record(hints.record_id), settings.to_flat_dict()
    existing_paths = {key: path for key, path in record.get("settings", {}).items() if os.path.exists(path)}  # noqa: PTH110
    for key in _RESTORED_KEYS:
        items = _to_list(values.get(key))
        if (paths := [existing_paths.get(f"{key}={item}", item) for item in items]) != items:
            settings = settings.replace(**{key: paths if isinstance(values[key], list) else paths[0]})
    origin = locations.convert_absolute_origin(origin, is_tree=isinstance(settings.corpus, str))
    if isinstance(sources := origin.get("sources"), list):
        roots = locations.build_search_roots(hints.from_checkpoint, directory)
        roots += locations.build_search_roots(hints.from_working_directory, Path.cwd())
        local = {"paths": record["corpus"]} if len(record.get("corpus", ())) == len(sources) else {}
        origin = origin | {locations.LOCAL_KEY: local | origin.get(locations.LOCAL_KEY, {}) | {"roots": roots}}
    return settings, origin


def _to_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []
