"""A streaming reader for MediaWiki XML dumps."""

import re
from collections.abc import Iterator
from itertools import chain
from xml.parsers import expat

from msemb.corpus.records import Record
from msemb.errors import MsembError
from msemb.files.streams import MAX_RECORD_CHARACTERS, TextStream, build_record_size_error

SIGNATURE = re.compile(r"(<\?xml[^>]*>\s*)?<mediawiki\b")

_MEDIA_NAMESPACE_KEYS = ("-2", "6")
_CATEGORY_NAMESPACE_KEY = "14"
_PAGE_FIELDS = ("title", "ns", "id", "timestamp", "redirect", "text")
_BATCH_CHARACTERS = 1 << 18


def parse_mediawiki(stream: TextStream, text_field: str) -> Iterator[Record]:
    """Yield the plain text of the last revision of each article. Skip redirects and other namespaces."""
    from msemb.corpus.formats.wikitext import Namespaces, strip_articles
    from msemb.corpus.formats.workers import map_in_subprocesses

    parser = _DumpParser(stream)
    # The namespaces precede the pages, so they are complete when the first batch is.
    jobs = (
        (batch, Namespaces.from_local_names(parser.file_namespaces, parser.category_namespaces))
        for batch in parser.iter_batches()
    )
    return chain.from_iterable(map_in_subprocesses(strip_articles, jobs))


class _DumpParser:
    """An expat parser, which unlike ElementTree reports line numbers and keeps no finished pages in memory."""

    def __init__(self, stream: TextStream) -> None:
        self._stream = stream
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start_element
        self._parser.EndElementHandler = self._end_element
        self._parser.CharacterDataHandler = self._append_text
        self._element_chunks: list[str] = []
        self._element_length = self._text_line_number = 0
        self._page_fields: dict[str, str] = {}
        self._namespace_key = ""
        self._batch: list[Record] = []
        self._batch_length = 0
        self.file_namespaces: list[str] = []
        self.category_namespaces: list[str] = []

    def iter_batches(self) -> Iterator[list[Record]]:
        """Yield the articles, with their markup, in batches of about `_BATCH_CHARACTERS`."""
        try:
            for chunk in chain(filter(None, self._stream.chunks), [""]):
                self._parser.Parse(chunk, not chunk)
                if self._batch and (not chunk or self._batch_length >= _BATCH_CHARACTERS):
                    yield self._batch
                    self._batch, self._batch_length = [], 0
        except expat.ExpatError as error:
            location, reason = f"{self._stream.name}, line {error.lineno}", expat.ErrorString(error.code)
            raise MsembError(f"{location}: the dump is truncated or corrupt ({reason})") from None

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        self._element_chunks, self._element_length = [], 0
        if tag == "page":
            self._page_fields = {}
        elif tag == "namespace":
            self._namespace_key = attributes.get("key", "")
        elif tag == "text":
            self._text_line_number = self._parser.CurrentLineNumber

    def _append_text(self, text: str) -> None:
        self._element_chunks.append(text)
        self._element_length += len(text)
        if self._element_length > MAX_RECORD_CHARACTERS:
            raise build_record_size_error(self._stream.name, self._parser.CurrentLineNumber, MAX_RECORD_CHARACTERS)

    def _end_element(self, tag: str) -> None:
        fields, text = self._page_fields, "".join(self._element_chunks)
        if tag == "namespace" and self._namespace_key in _MEDIA_NAMESPACE_KEYS:
            self.file_namespaces.append(text)
        elif tag == "namespace" and self._namespace_key == _CATEGORY_NAMESPACE_KEY:
            self.category_namespaces.append(text)
        elif tag in _PAGE_FIELDS and not (tag == "id" and tag in fields):  # Revisions and users have ids too.
            fields[tag] = text
        elif tag == "page" and fields.pop("ns", "0").strip() == "0" and "redirect" not in fields:
            markup = fields.pop("text", "")
            self._batch.append(Record(self._text_line_number, markup, metadata=fields))
            self._batch_length += len(markup) + 1
