"""Load overlapping chunks of the corpus onto the training device."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from msemb.contexts.device_stream import has_free_gpu_memory
from msemb.corpus import LINE_END
from msemb.training.temporary_files import release_mapped_pages

PADDING_LINE_ID = -2
RESERVED_BYTES_PER_TOKEN = 8
"""Twice the size of a resident token, which leaves more memory for training's temporary tensors."""
UPLOAD_CHUNK_COUNT = 16


@dataclass
class CorpusChunks:
    """Chunks of equal length, with their overlaps, concatenated. Each starts with a line boundary."""

    token_ids: Tensor
    starts: np.ndarray
    """[chunks]: the corpus position of each chunk's first id."""

    @cached_property
    def line_ids(self) -> Tensor:
        """int32 [ids]: equal for the tokens of one line, and `PADDING_LINE_ID` for the first line boundary."""
        line_ids = (self.token_ids < 0).cumsum(0, dtype=torch.int32)
        line_ids[:1] = PADDING_LINE_ID
        return line_ids

    def find_positions(self, indices: Tensor) -> np.ndarray:
        """Return the corpus positions of `indices` into `token_ids`."""
        chunk_indices, offsets = np.divmod(indices.cpu().numpy(), len(self.token_ids) // len(self.starts))
        return self.starts[chunk_indices] + offsets


class ChunkLoader:
    """Reads chunks of `length` ids from `token_ids`, each with `overlap` more ids on both sides."""

    def __init__(self, token_ids: np.ndarray, length: int, overlap: int, device: torch.device) -> None:
        self._token_ids, self._device = token_ids, device
        self.length, self.overlap, self.padded_length = length, overlap, length + 2 * overlap

    def load_chunks(self, chunks: Sequence[int]) -> CorpusChunks:
        if self._resident_chunks is None:
            token_ids = self._stream_chunks(chunks)
        else:
            indices = torch.tensor(chunks, pin_memory=True).to(self._device, non_blocking=True)
            token_ids = self._resident_chunks.index_select(0, indices)
        return CorpusChunks(token_ids.flatten(), np.array(chunks) * self.length - self.overlap)

    @cached_property
    def _resident_chunks(self) -> Tensor | None:
        """Every chunk, uploaded once, since the host reads chunks more slowly than a GPU trains on them."""
        chunk_count = -(-len(self._token_ids) // self.length)
        if not has_free_gpu_memory(self._device, RESERVED_BYTES_PER_TOKEN * chunk_count * self.padded_length):
            return None
        resident = torch.empty(chunk_count, self.padded_length, dtype=torch.int32, device=self._device)
        for start in range(0, chunk_count, UPLOAD_CHUNK_COUNT):
            stop = min(start + UPLOAD_CHUNK_COUNT, chunk_count)
            resident[start:stop] = self._stream_chunks(range(start, stop))
        return resident

    def _stream_chunks(self, chunks: Sequence[int]) -> Tensor:
        is_cuda = self._device.type == "cuda"
        buffer = torch.empty(len(chunks), self.padded_length, dtype=torch.int32, pin_memory=is_cuda)
        for row, chunk in zip(buffer.numpy(), chunks, strict=True):
            start = chunk * self.length - self.overlap
            offset = max(1, -start)
            chunk_ids = self._token_ids[start + offset : start + self.padded_length]
            row[:offset] = row[offset + len(chunk_ids) :] = LINE_END
            row[offset : offset + len(chunk_ids)] = chunk_ids
            release_mapped_pages(self._token_ids, start + offset, len(chunk_ids))
        return buffer.to(self._device, non_blocking=True)
