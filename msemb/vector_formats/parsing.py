"""Shared by the readers: size limits, line iteration and vector parsing.

`source` is the file name for error messages, and `location` is the file name with a line or word number.
"""

import re
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from typing import TextIO

import numpy as np

from msemb.errors import MsembError

MAX_VECTORS = 50_000_000
MAX_DIM = 16_384
MAX_TOTAL_VALUES = 4_000_000_000
MAX_SENSES = 256
MAX_WORD_LENGTH = 10_000
MAX_LINE_LENGTH = 1 << 20

NumberedLines = Iterator[tuple[int, str]]

# Only spaces and tabs separate fields: a no-break space is part of its word.
FIELD_PATTERN = re.compile(r"[^ \t]+")
NUMBER_PATTERN = re.compile(
    r"[-+]?(?:(?:[0-9]++[.,]?[0-9]*+|\.[0-9]++)(?:e[-+]?[0-9]++)?|nan|inf(?:inity)?)", re.IGNORECASE
)
_PARSE_BATCH_VALUE_COUNT = 1 << 17
_HEADER_PATTERN = re.compile(r"[ \t]*[0-9]{1,40}(?:[ \t]+[0-9]{1,40})+")


def iter_numbered_lines(file: TextIO, source: str) -> NumberedLines:
    """Yield `(line_number, line)` for each non-blank line, without trailing spaces and tabs."""
    for line_number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
        if len(line) > MAX_LINE_LENGTH:
            raise MsembError(
                f"{source}, line {line_number}: expected one vector, but the line exceeds the limit of "
                f"{MAX_LINE_LENGTH:,} characters"
            )
        if line := line.rstrip(" \t\n"):
            yield line_number, line


def parse_header(line: str) -> list[int]:
    """Return the integers of a line that consists of two or more integers, and otherwise an empty list."""
    return list(map(int, line.split())) if _HEADER_PATTERN.fullmatch(line) else []


def validate_shape(location: str, vector_count: int, dim: int) -> None:
    if not (1 <= vector_count <= MAX_VECTORS and 1 <= dim <= MAX_DIM and vector_count * dim <= MAX_TOTAL_VALUES):
        raise MsembError(
            f"{location}: {vector_count:,} vectors of {dim:,} dimensions are outside the limits: 1 to {MAX_VECTORS:,} "
            f"vectors, 1 to {MAX_DIM:,} dimensions, and {MAX_TOTAL_VALUES:,} values in total. "
            "Set max_words= to load fewer vectors"
        )


def validate_word_length(location: str, word: str) -> None:
    if len(word) > MAX_WORD_LENGTH:
        raise MsembError(f"{location}: the word {word[:30]!r}… exceeds the limit of {MAX_WORD_LENGTH:,} characters")


class VectorBuffer:
    """Accumulates vectors with their positions in the file: line numbers, or word numbers in a binary file.

    Nothing is preallocated, so memory use depends on the file's content and not on the size that its header declares.
    """

    def __init__(self, source: str, dim: int, position_unit: str = "line") -> None:
        self.source, self.dim, self.position_unit = source, dim, position_unit
        self._positions = array("q")
        self._float32_bytes = bytearray()
        self._pending_lines: list[str] = []

    def __len__(self) -> int:
        return len(self._positions)

    def format_location(self, position: int) -> str:
        return f"{self.source}, {self.position_unit} {position}"

    def format_row_location(self, row_index: int) -> str:
        return self.format_location(self._positions[row_index])

    def build_truncation_error(self, position: int, word_count: int, declared_count: int) -> MsembError:
        return MsembError(
            f"{self.format_location(position)}: the file ends after {word_count:,} of the {declared_count:,} words "
            "declared in its header. Use a complete copy, or correct the header"
        )

    def build_excess_error(self, position: int, declared_count: int) -> MsembError:
        return MsembError(
            f"{self.format_location(position)}: the file has more than the {declared_count:,} words declared in its "
            "header. Correct the header"
        )

    def append_bytes(self, float32_bytes: bytes, position: int) -> None:
        self._positions.append(position)
        self._float32_bytes += float32_bytes

    def append_text(self, vector_text: str, position: int) -> None:
        self._positions.append(position)
        self._pending_lines.append(vector_text)
        if len(self._pending_lines) * self.dim >= _PARSE_BATCH_VALUE_COUNT or len(vector_text) > 64 * self.dim:
            self.parse_pending_lines()

    def parse_pending_lines(self) -> None:
        """Parse the pending lines in one call. If that fails, parse each separately to locate the error."""
        if not self._pending_lines:
            return
        validate_shape(self.format_row_location(-1), len(self), self.dim)
        batch = _try_parse_matrix(self._pending_lines)
        if batch is None or batch.shape != (len(self._pending_lines), self.dim):
            for row_index, line in enumerate(self._pending_lines, len(self) - len(self._pending_lines)):
                if (row := _try_parse_matrix([line])) is None or row.shape != (1, self.dim):
                    raise MsembError(f"{self.format_row_location(row_index)}: {self._describe_error(line.split())}")
        assert batch is not None
        self._float32_bytes += batch.data
        self._pending_lines.clear()

    def build_matrix(self, get_word: Callable[[int], str]) -> np.ndarray:
        """Return the vectors as float32 `[row_count, dim]`, if all are finite. `get_word` maps a row to its word."""
        self.parse_pending_lines()
        vectors = np.frombuffer(self._float32_bytes, "<f4").reshape(-1, self.dim)
        with np.errstate(invalid="ignore"):
            invalid_rows = np.flatnonzero(~(np.isfinite(vectors.min(axis=1)) & np.isfinite(vectors.max(axis=1))))
        if len(invalid_rows):
            raise MsembError(
                f"{self.format_row_location(invalid_rows[0])}: the vector of {get_word(invalid_rows[0])!r} contains "
                f"NaN or infinity (affected vectors: {len(invalid_rows):,}). Remove those words, or retrain with a "
                "lower learning rate"
            )
        return vectors

    def _describe_error(self, fields: list[str]) -> str:
        if invalid_field := next((field for field in fields[: self.dim] if _try_parse_matrix([field]) is None), None):
            return f"expected a number, such as -0.25, found {invalid_field[:40]!r}"
        return f"expected {self.dim} numbers, found {len(fields)}"


def _try_parse_matrix(lines: list[str]) -> np.ndarray | None:
    if not any(map(str.strip, lines)):
        return None
    try:
        with np.errstate(over="ignore"):
            return np.loadtxt(lines, dtype="<f4", comments=None, ndmin=2)
    except ValueError:
        return None
