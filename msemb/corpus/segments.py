"""Converts files and iterables to segments of plain text, in which a blank line ends a document."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from msemb.corpus.documents import CHUNK_SIZE, ITERABLE_SOURCE_NAME, CorpusFile, convert_item
from msemb.corpus.records import Record
from msemb.corpus.wrapping import WRAP_SAMPLE_LENGTH, LineRule, resolve_unit, unwrap_text
from msemb.errors import MsembError
from msemb.files.streams import strip_byte_order_mark

_BLANK_LINES = re.compile(r"\n\s*\n")
_MAX_SEGMENT_RECORDS = 2048  # Bounds the memory of their metadata, which may be much larger than their text.

_FormattedItem = tuple[int, str, bool, Mapping[str, object]]
"""The line number, the text as complete lines, whether it is pretokenized, and the record's metadata."""


class TextSegment(NamedTuple):
    """Contiguous text with one tokenization mode."""

    chunks: Iterable[str]
    """The text, split at arbitrary offsets."""
    line_rule: LineRule
    line_numbers: np.ndarray | None = None
    """The source line of each line of the text, or None if they are the same."""
    is_pretokenized: bool = False
    """Whether each line is a tab-separated list of tokens."""
    metadata: Sequence[tuple[int, Mapping[str, object]]] = ((0, {}),)
    """The byte offset of each record in the text, and its metadata."""


def iter_file_segments(file: CorpusFile, unit: str) -> Iterable[TextSegment]:
    """Convert a file. With `unit` "auto", hard wrapping is detected per plain text file and per text field."""
    if file.format is None:
        return [TextSegment(file.stream.chunks, resolve_unit(unit, file.prefix))]
    record_unit = "line" if unit == "auto" and not file.format.has_fields else unit

    def iter_documents() -> Iterator[_FormattedItem]:
        for record in file.records:
            if record.raw != "":  # A blank line of JSON Lines is not a document.
                text = _format_record(record, record_unit, file.name, "line")
                separator = "" if record.continues_document else "\n"
                yield record.line_number, separator + text, not isinstance(record.text, str), record.metadata

    return _group_into_segments(iter_documents(), resolve_unit(unit, ""))


def iter_item_segments(items: Iterable[Any], unit: str, text_field: str | None) -> Iterator[TextSegment]:
    """Convert an iterable. A token list or a one-line string is a line; any other string or a mapping is a document."""
    prefix, items = peek_file_lines(items)
    lines = (_format_item(item, number, unit, text_field) for number, item in enumerate(items, 1))
    return _group_into_segments(lines, resolve_unit(unit, prefix))


def peek_file_lines(items: Iterable[Any]) -> tuple[str, Iterator[Any]]:
    """Return the start of the text if `items` are the lines of a file, or else ""; and an iterator of all `items`.

    The lines of a file keep their terminators, except perhaps the last line.
    """
    items = iter(items)
    lines: list[str] = []
    length = 0
    for item in items:
        if not isinstance(item, str) or "\n" in item[:-1] or (lines and not lines[-1].endswith("\n")):
            return "", chain(lines, [item], items)
        lines.append(item)
        if (length := length + len(item)) >= WRAP_SAMPLE_LENGTH:
            break
    prefix = "".join(lines)
    return prefix if "\n" in prefix else "", chain(lines, items)


def _format_item(item: Any, number: int, unit: str, text_field: str | None) -> _FormattedItem:
    if isinstance(item, str):
        text = strip_byte_order_mark(item).removesuffix("\n").removesuffix("\r")
        if "\n" not in text and "\r" not in text:
            return number, text + "\n", False, {}
    record = convert_item(item, number, text_field)
    text = _format_record(record, unit, ITERABLE_SOURCE_NAME, "item")
    is_document = isinstance(item, str | Mapping | Record)
    return number, f"\n{text}\n" if is_document else text, not isinstance(record.text, str), record.metadata


def _format_record(record: Record, unit: str, name: str, location_noun: str) -> str:
    """Return the text of `record` as LF-terminated lines."""
    if isinstance(record.text, str):
        text = record.text.replace("\r\n", "\n").replace("\r", "\n").strip("\n")
        if "\n" in text and unit != "paragraph":
            text = _BLANK_LINES.sub("\n", unwrap_text(text) if unit == "auto" else text)
        return text.strip() + "\n"
    tokens = list(filter(str.strip, record.text))  # Some tokenizers emit whitespace as tokens.
    line = "\t".join(tokens)
    if "\n" in line or "\r" in line or line.count("\t") > max(len(tokens) - 1, 0):
        token = next(token for token in tokens if set(token) & set("\t\r\n"))
        raise MsembError(
            f"{name}, {location_noun} {record.line_number}: a token can't contain a tab or a line break, "
            f"found {token[:60]!r}"
        )
    return line + "\n"


def _group_into_segments(items: Iterable[_FormattedItem], line_rule: LineRule) -> Iterator[TextSegment]:
    """Concatenate `items` into segments of about `CHUNK_SIZE` characters."""
    for is_pretokenized, group in groupby(items, key=itemgetter(2)):
        batch, length = [], 0
        for item in group:
            batch.append(item)
            length += len(item[1])
            if length >= CHUNK_SIZE or len(batch) >= _MAX_SEGMENT_RECORDS:
                yield _build_segment(batch, is_pretokenized, line_rule)
                batch, length = [], 0
        if batch:
            yield _build_segment(batch, is_pretokenized, line_rule)


def _build_segment(items: list[_FormattedItem], is_pretokenized: bool, line_rule: LineRule) -> TextSegment:
    line_numbers, texts, _, metadata = zip(*items, strict=True)
    joined = "".join(texts)
    chunks = (joined[start : start + CHUNK_SIZE] for start in range(0, len(joined), CHUNK_SIZE))
    line_counts = [text.count("\n") for text in texts]
    segment = TextSegment(chunks, line_rule, np.repeat(line_numbers, line_counts), is_pretokenized)
    if not any(metadata):
        return segment
    offsets = accumulate((len(text.encode("utf-8", "replace")) for text in texts[:-1]), initial=0)
    return segment._replace(metadata=list(zip(offsets, metadata, strict=True)))
