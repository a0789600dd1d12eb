"""The checkpoint directory: a manifest, summary.json, that names one tensor file and one word file.

A save writes new data files and then replaces the manifest, so the directory holds a complete checkpoint at all times.
"""

import json
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from msemb.checkpoint.paths import CorpusHints
from msemb.checkpoint.schema import stored_as
from msemb.checkpoint.validation import InvalidContentError, require_keys, translate_load_errors
from msemb.errors import MsembError
from msemb.files.atomic import copy_permissions
from msemb.files.checksums import compute_file_crc32
from msemb.quantization import QuantizedTensor

FORMAT_VERSION = 2
"""Increment it when the previous release can't read what is saved. Every earlier format must remain readable."""
COMPACT_KEY = "compact"
"""True in the summary of a compact checkpoint."""
MANIFEST_FILE = "summary.json"
LOCK_FILE = ".lock"
_DATA_FILE_PATTERNS = ("tensors-{}.msemb.safetensors", "words-{}.msemb.json")
"""Specific enough that removing stale data files can't match a user's file."""
_SAVE_ID_LENGTH = 16
_SCALES_SUFFIX = ".scales"
"""A `QuantizedTensor` is stored as its codes, under its key, and its scales, under its key with this suffix."""
_STAGING_DIRECTORY = ".msemb-saving"
"""Files are written here first, so the partial files of a killed process can be removed safely."""


class StorageIndex(BaseModel, validate_by_name=True):
    """The manifest's description of the data files."""

    tensor_file: str = stored_as("tensor_file")
    word_file: str = stored_as("word_file")
    stored_keys: dict[str, str] = stored_as("stored_as")
    """Tensor key -> key in `tensor_file`. They differ for a tensor that has several keys, since it is stored once."""
    checksums: dict[str, int] = stored_as("crc32")
    corpus_hints: CorpusHints = stored_as("corpus_hints", CorpusHints())

    @property
    def has_portable_data(self) -> bool:
        """False for format 1, which stored absolute paths with its examples, and no `corpus_hints`."""
        return "corpus_hints" in self.model_fields_set


class CheckpointFiles(NamedTuple):
    summary: dict[str, Any]
    words: list[str]
    tensors: dict[str, Tensor]
    storage_index: StorageIndex


def is_checkpoint(directory: Path) -> bool:
    return os.path.isfile(directory / MANIFEST_FILE)  # noqa: PTH113  (Path.is_file raises for a name that is too long)


@contextmanager
def lock_directory(directory: Path, *, overwrite: bool) -> Iterator[None]:
    """Create `directory` if needed and hold its write lock. Unless `overwrite`, it must not contain a checkpoint."""
    from filelock import FileLock, Timeout

    if _has_foreign_manifest(directory):
        raise MsembError(
            f"{directory / MANIFEST_FILE} is not part of an msemb checkpoint, and saving one there would replace it; "
            "choose another out="
        )
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = FileLock(directory / LOCK_FILE, blocking=False)
        lock.acquire()
    except Timeout:
        raise MsembError(f"{directory} is in use by another run; choose another out=") from None
    except OSError as error:
        raise MsembError(f"out={directory} can't be written to: {error.strerror}") from None
    try:
        if is_checkpoint(directory) and not overwrite:
            raise MsembError(
                f"{directory} already holds a checkpoint; resume it with resume=true, replace it with overwrite=true, "
                "or choose another out="
            )
        yield
    finally:
        lock.release()


def write_checkpoint_files(
    directory: Path,
    summary: Mapping[str, Any],
    words: Sequence[str],
    tensors: Mapping[str, Tensor],
    corpus_hints: CorpusHints | None = None,
) -> StorageIndex:
    """Atomically write or replace the checkpoint in `directory`, whose lock the caller holds.

    A tensor that appears under several keys is stored once, under the first.
    """
    save_id = secrets.token_hex(_SAVE_ID_LENGTH // 2)
    tensor_file, word_file = (pattern.format(save_id) for pattern in _DATA_FILE_PATTERNS)
    first_key_by_id = {id(tensor): key for key, tensor in reversed(list(tensors.items()))}
    stored_tensors = _unpack_tensors({key: tensors[key] for key in first_key_by_id.values()})
    stored_keys = {key: first_key_by_id[id(tensor)] for key, tensor in tensors.items()}
    word_bytes = json.dumps(list(words), ensure_ascii=False, indent=0).encode()
    with _stage_files(directory, word_file, tensor_file) as staging:
        (staging / word_file).write_bytes(word_bytes)
        save_file(stored_tensors, staging / tensor_file)
        copy_permissions(staging / word_file, staging / tensor_file)  # safetensors ignores the umask.
        tensor_source = staging / tensor_file if summary.get(COMPACT_KEY) else stored_tensors
        index = StorageIndex(
            tensor_file=tensor_file,
            word_file=word_file,
            stored_keys=stored_keys,
            checksums=_compute_checksums(word_bytes, tensor_source, stored_keys),
            corpus_hints=corpus_hints or CorpusHints(),
        )
        _write_manifest(staging, summary, index)
    _remove_data_files(directory, keep=(tensor_file, word_file))
    return index


def replace_manifest(directory: Path, summary: Mapping[str, Any], index: StorageIndex) -> None:
    """Atomically replace only the manifest. The caller holds the lock, and the files of `index` exist."""
    with _stage_files(directory) as staging:
        _write_manifest(staging, summary, index)


def has_data_files(directory: Path, index: StorageIndex) -> bool:
    return all(_get_data_path(directory, name).is_file() for name in (index.tensor_file, index.word_file))


def list_checkpoint_files(directory: Path, index: StorageIndex) -> list[Path]:
    return [_get_data_path(directory, name) for name in (MANIFEST_FILE, index.tensor_file, index.word_file)]


def find_checkpoint_files(directory: Path) -> list[Path]:
    """Return the manifest and the data files in `directory`, by their names."""
    return [directory / MANIFEST_FILE, *_find_data_files(directory)]


def remove_checkpoint(directory: Path) -> None:
    """Delete the checkpoint in `directory`, and the directory too if it is then empty."""
    with lock_directory(directory, overwrite=True):
        (directory / MANIFEST_FILE).unlink(missing_ok=True)
        _remove_data_files(directory)
    with suppress(OSError):
        (directory / LOCK_FILE).unlink(missing_ok=True)
        directory.rmdir()


def read_checkpoint_files(directory: Path) -> CheckpointFiles:
    """Read the files in `directory` and verify their checksums. The summary is not validated."""
    if not is_checkpoint(directory):
        raise MsembError(f"{directory} is not a checkpoint: it has no {MANIFEST_FILE}")
    with translate_load_errors(directory):
        manifest_bytes = (directory / MANIFEST_FILE).read_bytes()
        manifest = _parse_json(manifest_bytes, MANIFEST_FILE)
        if (version := _get_format_version(manifest)) > FORMAT_VERSION:
            raise MsembError(
                f"{directory} has the newer checkpoint format {version}, and this msemb reads up to {FORMAT_VERSION}; "
                "upgrade msemb"
            )
        require_keys(manifest, ["storage"])
        index = StorageIndex.model_validate(manifest["storage"], by_name=False)
        summary = {key: value for key, value in manifest.items() if key not in ("format_version", "storage")}
        try:
            words, tensors = _read_data_files(directory, index, is_compact=bool(summary.get(COMPACT_KEY)))
            return CheckpointFiles(summary, words, tensors, index)
        except (OSError, InvalidContentError):
            if (directory / MANIFEST_FILE).read_bytes() == manifest_bytes:
                raise
    return read_checkpoint_files(directory)  # A concurrent save removed the files that the old manifest named.


@contextmanager
def _stage_files(directory: Path, *data_files: str) -> Iterator[Path]:
    """Yield a staging directory in which to write `data_files` and the manifest, then move them into `directory`."""
    staging = directory / _STAGING_DIRECTORY
    try:
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(mode=0o700)
        yield staging
        for name in (*data_files, MANIFEST_FILE):  # Replacing the manifest commits the save.
            with (staging / name).open("r+b") as file:
                os.fsync(file.fileno())
            copy_permissions(directory / MANIFEST_FILE, staging / name)  # A private checkpoint stays private.
            (staging / name).replace(directory / name)
    except (OSError, SafetensorError) as error:
        for name in data_files:
            (directory / name).unlink(missing_ok=True)
        raise MsembError(f"could not save to {directory} ({error}); any previous checkpoint is intact") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    # The new manifest must be durable before the old data files are removed. Windows can't open a directory.
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _write_manifest(directory: Path, summary: Mapping[str, Any], index: StorageIndex) -> None:
    manifest = {"format_version": FORMAT_VERSION, **summary, "storage": index.model_dump(by_alias=True)}
    (directory / MANIFEST_FILE).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def _remove_data_files(directory: Path, keep: Sequence[str] = ()) -> None:
    for path in _find_data_files(directory):
        if path.name not in keep:
            with suppress(OSError):  # Windows can't delete an open file; the next save retries.
                path.unlink()


def _find_data_files(directory: Path) -> list[Path]:
    save_id_pattern = "[0-9a-f]" * _SAVE_ID_LENGTH
    return [path for pattern in _DATA_FILE_PATTERNS for path in directory.glob(pattern.format(save_id_pattern))]


def _has_foreign_manifest(directory: Path) -> bool:
    """Return whether another program wrote the summary.json in `directory`. A corrupt checkpoint's is not foreign."""
    if not is_checkpoint(directory):
        return False
    try:
        manifest = _parse_json((directory / MANIFEST_FILE).read_bytes(), MANIFEST_FILE)
    except (OSError, InvalidContentError):
        return not _find_data_files(directory)
    return not (isinstance(manifest, dict) and {"format_version", "storage", "settings"} <= manifest.keys())


def _get_data_path(directory: Path, name: str) -> Path:
    """Use only the last component of `name`, so that a manifest can't point outside `directory`."""
    return directory / Path(name).name


def _read_data_files(directory: Path, index: StorageIndex, is_compact: bool) -> tuple[list[str], dict[str, Tensor]]:
    word_path, tensor_path = _get_data_path(directory, index.word_file), _get_data_path(directory, index.tensor_file)
    try:
        word_bytes, stored_tensors = word_path.read_bytes(), load_file(tensor_path)
    except (SafetensorError, RuntimeError, ValueError) as error:  # also torch's mmap errors, and a NUL in a file name
        raise InvalidContentError(str(error)) from error
    tensor_source = tensor_path if is_compact else stored_tensors
    for key, checksum in _compute_checksums(word_bytes, tensor_source, index.stored_keys).items():
        if checksum != index.checksums.get(key):
            raise InvalidContentError(f"checksum mismatch for {key!r}")
    require_keys(stored_tensors, index.stored_keys.values())
    words = _parse_json(word_bytes, word_path.name)
    if not isinstance(words, list):
        raise InvalidContentError(f"{word_path.name}: expected a JSON array of words")
    tensors = {key: _pack_tensor(key, stored_tensors) for key in index.stored_keys.values()}
    return words, {key: tensors[stored_key] for key, stored_key in index.stored_keys.items()}


def _unpack_tensors(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return contiguous CPU tensors, with two for each `QuantizedTensor`."""
    parts: dict[str, Tensor] = {}
    for key, tensor in tensors.items():
        if isinstance(tensor, QuantizedTensor):
            parts |= {key: tensor.codes, key + _SCALES_SUFFIX: tensor.scales}
        else:
            parts[key] = tensor
    return {key: tensor.detach().cpu().contiguous() for key, tensor in parts.items()}


def _pack_tensor(key: str, stored_tensors: Mapping[str, Tensor]) -> Tensor:
    tensor, scales = stored_tensors[key], stored_tensors.get(key + _SCALES_SUFFIX)
    return QuantizedTensor(tensor, scales) if tensor.dtype == torch.int8 and scales is not None else tensor


def _get_format_version(manifest: object) -> int:
    if not isinstance(manifest, dict):
        raise InvalidContentError(f"{MANIFEST_FILE}: expected a JSON object")
    require_keys(manifest, ["format_version"])
    if not isinstance(version := manifest["format_version"], int):
        raise InvalidContentError(f"invalid format_version: expected an integer, found {version!r}")
    return version


def _parse_json(content: bytes, file_name: str) -> Any:
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InvalidContentError(f"{file_name}: {error}") from error


def _compute_checksums(
    word_bytes: bytes, tensor_source: dict[str, Tensor] | Path, stored_keys: dict[str, str]
) -> dict[str, int]:
    """Return the checksum of each tensor, or of their file. Reading the file leaves its mapped pages non-resident."""
    key_bytes = json.dumps(stored_keys, sort_keys=True).encode()
    if isinstance(tensor_source, Path):
        checksums = {"tensors": compute_file_crc32(tensor_source)}
    else:
        checksums = {key: _compute_crc32(tensor) for key, tensor in tensor_source.items()}
    return checksums | {"words": zlib.crc32(word_bytes), "stored_as": zlib.crc32(key_bytes)}


def _compute_crc32(tensor: Tensor) -> int:
    return zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data) if tensor.numel() else 0
