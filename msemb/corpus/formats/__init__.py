"""File formats other than plain text. To add one, write a generator of `Record`s and add a row to `RECORD_FORMATS`."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msemb.corpus.formats import annotated, json_values, markup, mediawiki, subtitles, tables
from msemb.corpus.records import Record
from msemb.files import TABLE_SUFFIXES
from msemb.files.streams import TextStream

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")

_SIGNATURE_LENGTH = 1 << 13


class RecordFormat(NamedTuple):
    """How to parse a file format, and how to recognize it by the start of its text or by its suffix."""

    parse: Callable[[TextStream, str], Iterator[Record]]
    """Takes the stream and the name of the text field."""
    matches: Callable[[str], object] | None = None
    """Takes the start of the text, with LF line terminators. It must be false for all ordinary prose."""
    suffixes: tuple[str, ...] = ()
    has_fields: bool = False
    """Whether `text_field` selects the text, which is then as the user wrote it rather than extracted from markup."""


RECORD_FORMATS = {
    "mediawiki": RecordFormat(mediawiki.parse_mediawiki, mediawiki.SIGNATURE.match),
    "json": RecordFormat(json_values.parse_json_document, json_values.is_json_document, has_fields=True),
    "jsonl": RecordFormat(json_values.parse_json_lines, json_values.LINES_SIGNATURE.match, JSON_SUFFIXES, True),
    "conllu": RecordFormat(annotated.parse_conllu, annotated.CONLLU_SIGNATURE.match, (".conllu",)),
    "vertical": RecordFormat(annotated.parse_vertical, annotated.is_vertical, (".vrt", ".vert")),
    "wikiextractor": RecordFormat(markup.parse_wikiextractor, markup.WIKIEXTRACTOR_SIGNATURE.match),
    "html": RecordFormat(markup.parse_html, markup.HTML_SIGNATURE.match, (".html", ".htm", ".xhtml")),
    "xml": RecordFormat(markup.parse_xml, markup.XML_SIGNATURE.match, (".xml",)),
    "subtitles": RecordFormat(subtitles.parse_subtitles, subtitles.SIGNATURE.match, (".srt", ".vtt")),
    "numbered": RecordFormat(annotated.parse_numbered_sentences, annotated.is_numbered),
    "csv": RecordFormat(tables.parse_csv, None, TABLE_SUFFIXES, True),
}
"""In order of detection."""
PARQUET_FORMAT = RecordFormat(lambda stream, text_field: iter(()), None, (".parquet",), True)
"""The one binary format. `tables.parse_parquet` reads it from bytes, so its `parse` is unused."""


def detect_record_format(suffix: str, prefix: str, text_field: str | None) -> RecordFormat | None:
    """Return the format of a file, or None for plain text.

    Args:
        suffix: Its content suffix, which decides if no format matches `prefix`.
        prefix: The start of its text.
        text_field: The `text_field` setting. If it is set, a file that matches no format is CSV.
    """
    if text_field and suffix in TABLE_SUFFIXES:
        return RECORD_FORMATS["csv"]
    sample = prefix[:_SIGNATURE_LENGTH].replace("\r\n", "\n").replace("\r", "\n").lstrip()
    if suffix in (".jsonl", ".ndjson") and sample.startswith('["'):  # A token list, not an array of texts.
        return RECORD_FORMATS["jsonl"]
    for record_format in RECORD_FORMATS.values():
        if record_format.matches and record_format.matches(sample):
            return record_format
    for record_format in RECORD_FORMATS.values():
        if suffix in record_format.suffixes:
            return record_format
    return RECORD_FORMATS["csv"] if text_field else None
