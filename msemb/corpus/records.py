"""The record: what every file format other than plain text is parsed into."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from msemb.errors import MsembError
from msemb.files.delimited import format_field_names

DEFAULT_TEXT_FIELD = "text"


class Record(NamedTuple):
    """A JSON object, a table row, an article, or one sentence or block of a document."""

    line_number: int
    """The 1-based line on which the record starts; for Parquet, its row number."""
    text: str | list[str]
    """Text without markup, or a list of tokens."""
    raw: str | None = None
    """For a JSON Lines object, the line itself without surrounding whitespace. It is empty for a blank line."""
    metadata: Mapping[str, object] = MappingProxyType({})
    """The other fields or columns, or the attributes of the document. Records may share one mapping."""
    text_column: tuple[int, str] | None = None
    """For a table row, the index and the name of the column that holds the text."""
    continues_document: bool = False
    """Whether the record belongs to the same document as the previous one."""


def build_field_record(
    line_number: int, fields: dict[str, object], text_field: str, location: str, raw: str | None = None
) -> Record:
    """Remove `text_field` from `fields`, and return a record with the rest. An error message starts with `location`."""
    if text_field not in fields:
        raise MsembError(f'{location}: no field "{text_field}"; set text_field= to one of {format_field_names(fields)}')
    return Record(line_number, validate_text(fields.pop(text_field), text_field, location), raw, fields)


def validate_text(value: object, text_field: str, location: str) -> str | list[str]:
    """Return the value of a text field if it is a string or a list of strings, or "" if it is null."""
    if isinstance(value, str) or (isinstance(value, list) and set(map(type, value)) <= {str}):
        return value
    if value is not None:
        raise MsembError(
            f'{location}: expected text or a list of tokens in the field "{text_field}", found {str(value)[:40]}'
        )
    return ""
