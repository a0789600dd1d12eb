"""Keeps a run's large intermediate arrays in unlinked files in the cache directory, to limit its memory."""

import mmap
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from io import BufferedRandom
from typing import Self

import numpy as np
import torch
from torch import Tensor

from msemb.errors import MsembError
from msemb.files import get_cache_directory

HUGE_PAGE_BYTES = 1 << 21
_WRITE_CHUNK_SIZE = 1 << 20


def rewrite_token_ids(
    token_ids: np.ndarray, rewrite_chunk: Callable[[np.ndarray], np.ndarray], purpose: str
) -> np.ndarray:
    """Apply `rewrite_chunk` to consecutive chunks, and return the int32 result, memory-mapped.

    `purpose` names the operation in the error message for a full or unwritable cache directory.
    """
    with _translate_write_errors(purpose, token_ids.nbytes), tempfile.TemporaryFile(dir=get_cache_directory()) as file:
        for start in range(0, len(token_ids), _WRITE_CHUNK_SIZE):
            file.write(rewrite_chunk(token_ids[start : start + _WRITE_CHUNK_SIZE]).data)
            release_mapped_pages(token_ids, start, _WRITE_CHUNK_SIZE)
        file.flush()
        return np.asarray(np.memmap(file, np.int32, mode="r"))


def release_mapped_pages(token_ids: np.ndarray, start: int = 0, length: int | None = None) -> None:
    """Unmap the pages of `token_ids[start:][:length]`, which would count toward a job's resident memory."""
    source, length = token_ids.base, len(token_ids) if length is None else length
    while isinstance(source, np.ndarray):
        source = source.base
    if length and isinstance(source, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        first_byte = start * token_ids.itemsize // HUGE_PAGE_BYTES * HUGE_PAGE_BYTES
        source.madvise(mmap.MADV_DONTNEED, first_byte, length * token_ids.itemsize + 2 * HUGE_PAGE_BYTES)


class OffloadedTensors(Mapping[str, Tensor]):
    """Tensors that are appended to `file`. Each lookup reads a new copy, and is not thread-safe."""

    def __init__(self, file: BufferedRandom, tensors: Mapping[str, Tensor]) -> None:
        self._file, self._layouts = file, {}
        for key, tensor in tensors.items():
            array = tensor.contiguous().numpy()
            self._layouts[key] = file.seek(0, os.SEEK_END), array.dtype, array.shape
            file.write(array.data)
        file.flush()

    def __getitem__(self, key: str) -> Tensor:
        offset, dtype, shape = self._layouts[key]
        array = np.empty(shape, dtype)
        self._file.seek(offset)
        self._file.readinto(array.data)
        return torch.from_numpy(array)

    def __iter__(self) -> Iterator[str]:
        return iter(self._layouts)

    def __len__(self) -> int:
        return len(self._layouts)


class TensorOffloader:
    """Moves tensors that are rarely read out of host memory, for the duration of its context."""

    def __init__(self) -> None:
        self._file: BufferedRandom | None = None
        self._byte_count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file is not None:
            with suppress(OSError):  # Closing retries a write whose failure was already reported.
                self._file.close()

    def offload(self, tensors: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
        """Return an equal mapping that holds no host memory. Tensors on a GPU stay there."""
        if any(tensor.is_cuda for tensor in tensors.values()):
            return tensors
        self._byte_count += sum(tensor.nbytes for tensor in tensors.values())
        with _translate_write_errors("learning senses", self._byte_count):
            self._file = self._file or tempfile.TemporaryFile(dir=get_cache_directory())  # noqa: SIM115
            return OffloadedTensors(self._file, tensors)


@contextmanager
def _translate_write_errors(purpose: str, byte_count: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MsembError(
            f"{purpose} needs {byte_count / 1e6:,.0f} MB in {get_cache_directory()}: {error.strerror}. "
            "Set $MSEMB_CACHE to another directory"
        ) from None
