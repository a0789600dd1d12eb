"""Opens the files of a corpus, or of `msemb tag`, as plain text or as records."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from msemb.corpus.formats import PARQUET_FORMAT, RecordFormat, detect_record_format
from msemb.corpus.formats.tables import parse_parquet
from msemb.corpus.records import DEFAULT_TEXT_FIELD, Record, build_field_record
from msemb.corpus.sources import is_stream
from msemb.corpus.wrapping import WRAP_SAMPLE_LENGTH
from msemb.errors import MsembError
from msemb.files.archives import COMPRESSORS, InputFile, get_content_suffix, is_archive, open_input_files
from msemb.files.signatures import PARQUET_SIGNATURE
from msemb.files.streams import MAX_RECORD_CHARACTERS, TextStream, iter_text_chunks, peek_bytes, strip_byte_order_mark

# In bytes or characters. Small enough that the arrays of one block stay in the CPU cache.
CHUNK_SIZE = 1 << 18
ITERABLE_SOURCE_NAME = "the given texts"

# The word lists, co-occurrence tables and database scripts that accompany `*-sentences.txt` in a Leipzig download.
_LEIPZIG_TABLE = re.compile(r"_\d+[KM]-((words|sources|meta|co_[ns]|inv_(w|so)|sim_w_co)\.txt|import\.sql)$")


class CorpusFile(NamedTuple):
    """An open file or archive member. Consume either `records` or, if `format` is None, `stream`."""

    name: str
    format: RecordFormat | None
    records: Iterable[Record]
    stream: TextStream
    prefix: str = ""
    """The start of the text of `stream`."""
    is_verbatim: bool = False
    """Whether this is plain text in an uncompressed UTF-8 file, from which passages can be read by offset."""


@contextmanager
def open_corpus_files(
    path: Path, encoding: str, text_field: str | None, *, is_interactive: bool = False
) -> Iterator[Iterator[CorpusFile]]:
    """Open `path` as an iterator of its one file, or of its members, and detect the format of each.

    Args:
        path: A file, an archive, or "-" for standard input.
        encoding: The text encoding.
        text_field: The field or column that holds the text, or None for `DEFAULT_TEXT_FIELD`.
        is_interactive: Whether to process the lines of a pipe as they arrive, detecting the format from the first.
    """
    is_blocking = not (is_interactive and is_stream(path))
    with open_input_files(path) as files:
        yield (
            _detect_format(file, encoding, text_field, is_blocking)
            for file in files
            if not (is_archive(path) and _LEIPZIG_TABLE.search(file.name))
        )


def iter_source_records(
    source: list[Path] | Iterable[Any], encoding: str = "utf-8", text_field: str | None = None
) -> Iterator[tuple[str, Record]]:
    """Yield (file name, record) for a source as `resolve_source` returns it. Each line of plain text is a record."""
    if not isinstance(source, list):
        for number, item in enumerate(source, 1):
            yield ITERABLE_SOURCE_NAME, convert_item(item, number, text_field)
        return
    for path in source:
        with open_corpus_files(path, encoding, text_field) as files:
            for file in files:
                records = file.records if file.format else _iter_line_records(file.stream)
                yield from ((file.name, record) for record in records if record.raw != "")


def convert_item(item: Any, number: int, text_field: str | None) -> Record:
    """Convert the item `number` of an iterable: a string, a list of tokens, a mapping or a `Record`."""
    if isinstance(item, str):
        return Record(number, strip_byte_order_mark(item))
    if isinstance(item, Record):
        return item
    location = f"{ITERABLE_SOURCE_NAME}, item {number}"
    if isinstance(item, Mapping):
        return build_field_record(number, dict(item), text_field or DEFAULT_TEXT_FIELD, location)
    try:
        return Record(number, list(filter(str.strip, item)))
    except TypeError:
        raise MsembError(f"{location}: expected a text or a list of tokens (str), found {repr(item)[:60]}") from None


def _iter_line_records(stream: TextStream) -> Iterator[Record]:
    continues_document = False
    for line_number, line in enumerate(stream.iter_lines(), 1):
        if text := line.strip():
            yield Record(line_number, text, continues_document=continues_document)
        continues_document = bool(text)


def _detect_format(file: InputFile, encoding: str, text_field: str | None, is_blocking: bool) -> CorpusFile:
    field_name, suffix = text_field or DEFAULT_TEXT_FIELD, get_content_suffix(file.name)
    if suffix in PARQUET_FORMAT.suffixes or peek_bytes(file).startswith(PARQUET_SIGNATURE):
        records = parse_parquet(file, field_name)
        return CorpusFile(file.name, PARQUET_FORMAT, records, TextStream(file.name, [], 0))
    chunks = iter_text_chunks(file, encoding, CHUNK_SIZE, is_blocking=is_blocking)
    first_chunks, length = [], 0
    for chunk in chunks:
        first_chunks.append(chunk)
        length += len(chunk)
        if length >= WRAP_SAMPLE_LENGTH or (not is_blocking and ("\n" in chunk or "\r" in chunk)):
            break
    prefix = "".join(first_chunks)[:WRAP_SAMPLE_LENGTH]
    stream = TextStream(file.name, chain(first_chunks, chunks), MAX_RECORD_CHARACTERS)
    if record_format := detect_record_format(suffix, prefix, text_field):
        return CorpusFile(file.name, record_format, record_format.parse(stream, field_name), stream)
    is_verbatim = encoding == "utf-8" and file.path is not None and file.path.suffix.lower() not in COMPRESSORS
    return CorpusFile(file.name, None, (), stream, prefix, is_verbatim)
