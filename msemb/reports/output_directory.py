"""The output directory of an evaluation. Only files that msemb wrote, and that are unmodified, are ever replaced."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from msemb.errors import MsembError
from msemb.files import PathName, create_timestamped_directory, expand_home, validate_not_input, write_atomically
from msemb.files.atomic import validate_writable_directory
from msemb.files.checksums import compute_file_sha256

logger = logging.getLogger(__name__)

METADATA_FILE = "evaluation.json"
"""The settings, models and notes of the evaluation. "files" lists its other files, and "sha256" their checksums."""
DEFAULT_PARENT_DIRECTORY = "results"
_ALWAYS_WRITTEN_FILES = frozenset(
    {METADATA_FILE, "results.json", "results.csv", "results.md", "results.tex", "tests.json", "verdict.txt"}
)


def validate_output_directory(out: str | None, overwrite: bool = False, inputs: Iterable[PathName] = ()) -> None:
    """Raise `MsembError` unless an evaluation can write to the directory `out` without replacing a user's file.

    Args:
        out: The directory. It, or its nearest existing ancestor, must be writable.
        overwrite: Whether previous results are replaced, and not archived.
        inputs: The files that the evaluation reads.
    """
    validate_writable_directory(out or DEFAULT_PARENT_DIRECTORY)
    if not out:
        return
    checksums, inputs = _read_previous_checksums(expand_home(out)), list(inputs)
    for path in _find_files(expand_home(out), _ALWAYS_WRITTEN_FILES.union(checksums)):
        validate_not_input(path, inputs)
        if overwrite and path.name not in checksums:
            raise MsembError(
                f"{path} was not written by msemb, so overwrite=true doesn't replace it; choose another out="
            )


def write_output_directory(
    out: str | None, files: Mapping[str, str | bytes | Iterator[str]], metadata: dict[str, Any], overwrite: bool
) -> Path:
    """Write `files` (contents by name) and `metadata` to `out`, or to a new timestamped directory, and return it."""
    directory = expand_home(out) if out else create_timestamped_directory(DEFAULT_PARENT_DIRECTORY, "evaluation")
    _remove_previous_results(directory, {METADATA_FILE, *files}, overwrite)
    metadata = metadata | {"files": [*files]}
    # Written first too, so that the files of an interrupted evaluation are recognized as msemb's.
    _write_file(directory / METADATA_FILE, json.dumps(metadata, indent=1) + "\n")
    for name, content in files.items():
        _write_file(directory / name, content)
    checksums = {name: compute_file_sha256(directory / name) for name in files}
    _write_file(directory / METADATA_FILE, json.dumps(metadata | {"sha256": checksums}, indent=1) + "\n")
    return directory


def _write_file(path: Path, content: str | bytes | Iterator[str]) -> None:
    with write_atomically(path, binary=isinstance(content, bytes), overwrite=True) as file:
        file.writelines([content] if isinstance(content, str | bytes) else content)


def _remove_previous_results(directory: Path, file_names: set[str], overwrite: bool) -> None:
    """Archive `file_names` and the previous evaluation's files. With `overwrite`, its unmodified files are exempt."""
    checksums = _read_previous_checksums(directory)
    paths = _find_files(directory, file_names.union(checksums))
    try:
        replaceable_paths = [path for path in paths if overwrite and _is_unmodified(path, checksums.get(path.name))]
        for path in replaceable_paths:
            if path.name not in file_names:  # The others are replaced in place, which keeps their permissions.
                path.unlink()
        if archived_paths := [path for path in paths if path not in replaceable_paths]:
            archive_directory = create_timestamped_directory(directory, "earlier")
            for path in archived_paths:
                path.rename(archive_directory / path.name)
            names = ", ".join(path.name for path in archived_paths) if overwrite else "the previous results"
            logger.log(logging.WARNING if overwrite else logging.INFO, "Moved %s to %s", names, archive_directory)
    except OSError as error:
        raise MsembError(f"{error.filename} can't be replaced: {error.strerror}") from None


def _read_previous_checksums(directory: Path) -> dict[str, str | None]:
    """Return the SHA-256 of each file of the previous evaluation by name; None if it recorded no checksum."""
    with suppress(OSError, ValueError, LookupError, TypeError):  # The file is missing, or msemb did not write it.
        metadata = json.loads((directory / METADATA_FILE).read_bytes())
        if metadata["files"] and {"settings", "models", "notes"} <= set(metadata):
            own_checksum = {METADATA_FILE: compute_file_sha256(directory / METADATA_FILE)}
            return dict.fromkeys(metadata["files"]) | metadata.get("sha256", {}) | own_checksum  # type: ignore[no-any-return]
    return {}


def _find_files(directory: Path, names: Iterable[str]) -> list[Path]:
    names = set(names)
    return sorted(path for path in directory.glob("*") if path.name in names)


def _is_unmodified(path: Path, checksum: str | None) -> bool:
    return path.is_file() and compute_file_sha256(path) == checksum
