"""A temporary file of sense probabilities, written in corpus order and read by word."""

from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

_RUN_LENGTH = 1 << 18
_LOCATION_COLUMN_COUNT = 3


class Occurrences(NamedTuple):
    """`n` occurrences of polysemous words. The first three fields are int32 `[n]`."""

    group_ids: np.ndarray
    document_indices: np.ndarray
    segment_indices: np.ndarray
    """The index of the segment of `SEGMENT_LENGTH` tokens, within the concatenated text of the group."""
    probabilities: np.ndarray
    """float32 `[n, senses]`."""


SEGMENT_LENGTH = 16


class OccurrenceStore:
    """Writes runs of occurrences that are sorted by word. Only one run, and the index of each, is in memory.

    Args:
        file: An empty file, open for reading and writing.
        sense_counts: `[vocab_size]`, each word's number of senses.
    """

    def __init__(self, file: IO[bytes], sense_counts: np.ndarray) -> None:
        self._file = file
        self._word_indices = (sense_counts > 1).cumsum(dtype=np.int32) - 1
        self._row_lengths = _LOCATION_COLUMN_COUNT + sense_counts[sense_counts > 1]
        self._run_offsets: list[np.ndarray] = []
        self._buffer = np.zeros((_RUN_LENGTH, self._row_lengths.max(initial=0)), np.int32)
        self._buffer_words = np.zeros(_RUN_LENGTH, np.int32)
        self._buffer_length = 0
        self.word_counts = np.zeros(len(sense_counts), np.int64)

    def append(self, word_ids: np.ndarray, occurrences: Occurrences) -> None:
        """Add a batch, of fewer than `_RUN_LENGTH` occurrences of `word_ids` `[n]`."""
        if self._buffer_length + len(word_ids) > _RUN_LENGTH:
            self.flush()
        *locations, probabilities = occurrences
        rows = np.column_stack([*locations, probabilities.view(np.int32)])
        start, self._buffer_length = self._buffer_length, self._buffer_length + len(rows)
        self._buffer[start : self._buffer_length, : rows.shape[1]] = rows
        self._buffer_words[start : self._buffer_length] = self._word_indices[word_ids]
        np.add.at(self.word_counts, word_ids, 1)

    def flush(self) -> None:
        """Write the buffered occurrences as a run, without their padding. Call it before the first read."""
        word_indices = self._buffer_words[: self._buffer_length]
        order = word_indices.argsort(kind="stable")
        value_mask = np.arange(self._buffer.shape[1]) < self._row_lengths[word_indices[order], None]
        value_counts = np.bincount(word_indices, minlength=len(self._row_lengths)) * self._row_lengths
        self._run_offsets.append(self._file.tell() + self._buffer.itemsize * np.append(0, value_counts.cumsum()))
        self._file.write(self._buffer[order][value_mask].data)
        self._buffer_length = 0

    def iter_occurrences(self, word_id: int) -> Iterator[Occurrences]:
        """Yield the occurrences of a polysemous word, in chunks of bounded size."""
        index, chunks, byte_count = self._word_indices[word_id], [], 0
        for offsets in self._run_offsets:
            self._file.seek(offsets[index])
            chunks.append(self._file.read(offsets[index + 1] - offsets[index]))
            byte_count += len(chunks[-1])
            if byte_count >= self._buffer_words.nbytes or offsets is self._run_offsets[-1]:
                rows = np.frombuffer(b"".join(chunks), np.int32).reshape(-1, self._row_lengths[index])
                yield Occurrences(rows[:, 0], rows[:, 1], rows[:, 2], rows[:, _LOCATION_COLUMN_COUNT:].view(np.float32))
                chunks, byte_count = [], 0
