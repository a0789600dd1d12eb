"""JSON Lines, JSON arrays and indented JSON objects. A record is an object, a string or a list of tokens."""

import json
import re
from collections.abc import Iterator

from msemb.corpus.formats.markup import clean_wikiextractor_text
from msemb.corpus.records import Record, build_field_record, validate_text
from msemb.errors import MsembError
from msemb.files.streams import TextStream, build_record_size_error, strip_byte_order_mark

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_TOKEN_LIST_LINE = rf"\[ *(?:{_STRING}(?: *, *{_STRING})*+)? *\][ \t]*(?:\n|\Z)"
LINES_SIGNATURE = re.compile(rf"\{{[ \t]*{_STRING}\s*:|{_TOKEN_LIST_LINE}\s*{_TOKEN_LIST_LINE}")
_DOCUMENT_SIGNATURE = re.compile(
    rf"""\[\s*\{{\s*(?:{_STRING}\s*:|\}})                           # an array of objects
    | \[\s*\[\s*{_STRING}\s*[],]                                   # of token lists
    | \[\s*{_STRING}\s*,\s*{_STRING}\s*[],] | \[\s*{_STRING}\s*\]\s*\Z  # of strings
    | \{{[ \t]*\n\s*{_STRING}\s*:                                  # an indented object
    """,
    re.VERBOSE,
)
_FILE_NAME = re.compile(r"[\w/-]+(\.\w+)?\.(txt|jsonl?|[ct]sv|xml|html?|gz|bz2|xz|zst|parquet)")
_WHITESPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(strict=False)


def is_json_document(prefix: str) -> bool:
    """Return whether `prefix` starts a JSON array or an indented object, rather than JSON Lines."""
    return bool(_DOCUMENT_SIGNATURE.match(prefix)) and not LINES_SIGNATURE.match(prefix)


def parse_json_lines(stream: TextStream, text_field: str) -> Iterator[Record]:
    """Yield one record per line, blank lines included, so that tagging can preserve line numbers."""
    for line_number, line in enumerate(stream.iter_lines(), 1):
        if not (raw := strip_byte_order_mark(line).strip()):
            yield Record(line_number, "", raw)
            continue
        location = f"{stream.name}, line {line_number}"
        try:
            value = _DECODER.decode(raw)
        except (ValueError, RecursionError) as error:
            reason = _describe_error(error)
            raise MsembError(f"{location}: expected one JSON object on each line (JSON Lines): {reason}") from None
        yield _build_record(line_number, value, text_field, location, raw)


def parse_json_document(stream: TextStream, text_field: str) -> Iterator[Record]:
    """Yield the elements of top-level arrays, and other top-level values, with one in memory at a time."""
    reader = _ValueReader(stream)

    def read_record() -> Record:
        line_number = reader.line_number
        return _build_record(line_number, reader.read_value(), text_field, f"{stream.name}, line {line_number}")

    while reader.peek_character():
        if not reader.skip_character("["):
            yield read_record()
            continue
        while not reader.skip_character("]"):
            yield read_record()
            if not reader.skip_character(",") and reader.peek_character() != "]":
                raise MsembError(f'{stream.name}, line {reader.line_number}: not valid JSON: expected "," or "]"')


def _build_record(line_number: int, value: object, text_field: str, location: str, raw: str | None = None) -> Record:
    if isinstance(value, dict):
        record = build_field_record(line_number, value, text_field, location, raw)
        if isinstance(record.text, str) and "url" in value and "?curid=" in str(value["url"]):  # WikiExtractor --json.
            text = clean_wikiextractor_text(record.text, str(value.get("title")))
            return record if text == record.text else record._replace(text=text, raw=None)
        return record
    if not isinstance(value, str | list | None):
        raise MsembError(f"{location}: expected a JSON object, a string or a list of tokens, found {str(value)[:40]}")
    if line_number <= 2 and isinstance(value, str) and _FILE_NAME.fullmatch(value):  # A manifest.
        raise MsembError(f"{location}: expected texts, found the file name {value!r}")
    return Record(line_number, validate_text(value, text_field, location))


def _describe_error(error: Exception) -> str:
    return getattr(error, "msg", "too large or too deeply nested")


class _ValueReader:
    """Applies `JSONDecoder.raw_decode` to a stream, since `json.load` would keep a whole corpus in memory."""

    def __init__(self, stream: TextStream) -> None:
        self._stream, self._chunks = stream, iter(stream.chunks)
        self._buffer, self._offset = "", 0
        self.line_number = 1

    def peek_character(self) -> str:
        """Skip whitespace, and return the next character; "" at the end."""
        while True:
            self._advance_offset(_WHITESPACE.match(self._buffer, self._offset).end())  # type: ignore[union-attr]
            if self._offset < len(self._buffer) or not self._extend_buffer():
                return self._buffer[self._offset : self._offset + 1]

    def skip_character(self, character: str) -> bool:
        """Consume `character` if it is next, and return whether it was."""
        is_next = self.peek_character() == character
        self._offset += is_next
        return is_next

    def read_value(self) -> object:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._offset)
            except (ValueError, RecursionError) as error:
                error_offset = getattr(error, "pos", self._offset)
                # An incomplete value fails in an open string, or within a literal's length of the buffer's end.
                is_incomplete = "Unterminated" in str(error) or error_offset >= len(self._buffer) - 12
                if not is_incomplete or not self._extend_buffer():
                    self._advance_offset(error_offset)
                    location = f"{self._stream.name}, line {self.line_number}"
                    raise MsembError(f"{location}: not valid JSON: {_describe_error(error)}") from None
            else:
                self._advance_offset(end)
                return value

    def _advance_offset(self, offset: int) -> None:
        self.line_number += self._buffer.count("\n", self._offset, offset)
        self._offset = offset

    def _extend_buffer(self) -> bool:
        """At least double the unread text, so that retrying a long value takes linear time. False at the end."""
        unread_length = len(self._buffer) - self._offset
        if unread_length > self._stream.max_line_length:
            raise build_record_size_error(self._stream.name, self.line_number, self._stream.max_line_length)
        chunks, length = [], 0
        while length <= unread_length and (chunk := next(self._chunks, None)) is not None:
            chunks.append(chunk)
            length += len(chunk)
        if length:
            self._buffer, self._offset = "".join([self._buffer[self._offset :], *chunks]), 0
        return length > 0
