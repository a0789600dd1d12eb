"""The table of records' fields that a cached corpus keeps, for display beside examples.

Each row is a line of JSON, `[text offset, fields]`, and applies to the copied text from that offset to the next row's.
"""

import json
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from mmap import mmap
from typing import IO

MAX_FIELD_COUNT = 32
MAX_VALUE_CHARACTERS = 200
MAX_LIST_LENGTH = 10
"""A longer list, such as token labels or an embedding, does not describe the record as a whole."""

FieldValue = str | int | float | bool
Fields = dict[str, FieldValue]


class MetadataWriter:
    """Writes the table to `file`. Consecutive records with equal fields share a row."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._previous_fields: Fields = {}

    def add_records(self, text_offset: int, records: Iterable[tuple[int, Mapping[str, object]]]) -> None:
        """Add (byte offset from `text_offset`, metadata) pairs, in ascending order of offset."""
        for offset, metadata in records:
            fields = dict(islice(_iter_fields(metadata), MAX_FIELD_COUNT)) if metadata else {}
            if fields != self._previous_fields:
                self.file.write(f"{json.dumps([text_offset + offset, fields])}\n".encode())
                self._previous_fields = fields


def find_fields(data: mmap, table_start: int, text_offset: int) -> Fields:
    """Return the fields at `text_offset`, by binary search in the table `data[table_start:]`."""

    def read_row(byte_index: int) -> tuple[int, Fields]:
        row_start = max(data.rfind(b"\n", table_start, byte_index) + 1, table_start)
        return json.loads(data[row_start : data.find(b"\n", byte_index)])

    row_end = bisect_right(range(len(data)), text_offset, lo=table_start, key=lambda index: read_row(index)[0])
    return read_row(row_end - 1)[1] if row_end > table_start else {}


def _iter_fields(metadata: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, FieldValue]]:
    """Yield the non-empty fields as scalars. Those of a nested object are named `outer.inner`."""
    for key, value in metadata.items():
        name = prefix + _format_text(key)
        if isinstance(value, int | float):
            if value == value:  # NaN is a data frame's missing value.
                yield name, value
        elif isinstance(value, list | tuple):
            if 0 < len(value) <= MAX_LIST_LENGTH and all(isinstance(item, FieldValue) for item in value):
                yield name, _format_text(", ".join(map(str, value)))
        elif isinstance(value, Mapping):
            if not prefix:
                yield from _iter_fields(value, f"{name}.")
        elif value is not None and not isinstance(value, bytes) and (text := _format_text(value)):
            yield name, text


def _format_text(value: object) -> str:
    """Return `value` as one line of at most `MAX_VALUE_CHARACTERS`, without lone surrogates."""
    text = str(value)
    if len(text) > MAX_VALUE_CHARACTERS:
        text = text[: MAX_VALUE_CHARACTERS - 1] + "…"
    return text.strip() if text.isprintable() else " ".join(text.encode(errors="replace").decode().split())
