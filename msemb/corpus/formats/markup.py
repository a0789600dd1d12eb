"""HTML, XML and WikiExtractor's output."""

import html
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from itertools import chain

from msemb.corpus.records import Record
from msemb.errors import MsembError
from msemb.files.streams import TextStream, build_record_size_error, strip_byte_order_mark

HTML_SIGNATURE = re.compile(
    # After an XML declaration, only `html` is evidence: JATS, for example, has the root element `article`.
    r"(<\?xml[^>]*>\s*)?(?><!--.*?-->\s*)*"
    r"(?:<!doctype\s+html|<(?(1)html|(?:html|head|body|p|div|h1|article))(?:\s[^<>]*)?>.*</\w+>)",
    re.IGNORECASE | re.DOTALL,
)
XML_SIGNATURE = re.compile(r"<\?xml\s+version|<TEI[\s>]|<DOC(?: [^<>]*)?>\s*<[A-Z]+>")
WIKIEXTRACTOR_SIGNATURE = re.compile(r'<doc id="[^"\n]*"(?: \w+=".*")?>[ \t]*\n')

_ATTRIBUTE = re.compile(r"""(?<![\w:.-])([\w:.-]++)=(?:"([^"]*)"|'([^']*)')""")
_WIKIEXTRACTOR_RESIDUE = re.compile(
    r"</?(?:a|b|i|u|br|ref|onlyinclude|nowiki|templatestyles|h[1-6]|li|ul|ol|d[dlt])(?:\s[^<>]*|/)?>|__[A-Z_]{3,30}__"
)
_HIDDEN_ELEMENTS = {"script", "style", "template", "noscript", "svg", "math", "rt", "teiheader", "docno"}
# Fallback content and form fields. The HTML parser passes the tags inside them as text.
_HTML_HIDDEN_ELEMENTS = _HIDDEN_ELEMENTS | {"iframe", "noembed", "noframes", "textarea"}
_INLINE_ELEMENTS = {
    *("a", "abbr", "b", "bdi", "big", "cite", "code", "del", "dfn", "em", "font", "hi", "i", "ins", "kbd", "mark", "q"),
    *("ruby", "s", "small", "span", "strong", "tt", "u", "var", "wbr"),
}
_BLOCK_ELEMENTS = {
    *("address", "article", "aside", "blockquote", "body", "br", "caption", "dd", "div", "dt", "figcaption", "footer"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "main", "nav", "option", "p", "pre", "section", "td"),
    *("th", "title", "tr"),
}
_XML_BLOCK_ELEMENTS = _BLOCK_ELEMENTS | {"ab", "doc", "head", "item", "l", "note", "s", "seg", "sentence", "text", "u"}


def parse_attributes(tag: str) -> dict[str, str]:
    """Return the quoted attributes of a start tag."""
    return {key: html.unescape(double or single) for key, double, single in _ATTRIBUTE.findall(tag)}


def clean_wikiextractor_text(text: str, title: str) -> str:
    """Remove the title line, the escaping, and the links and tags that WikiExtractor's options keep."""
    first_line, separator, body = text.partition("\n")
    return _WIKIEXTRACTOR_RESIDUE.sub("", html.unescape(body.lstrip() if separator and first_line == title else text))


def parse_wikiextractor(stream: TextStream, text_field: str) -> Iterator[Record]:
    """Yield the text of each `<doc>`, with its attributes as metadata."""
    attributes: dict[str, str] = {}
    lines: list[str] = []
    start_line = length = 0
    for line_number, line in enumerate(chain(stream.iter_lines(), ["</doc>"]), 1):
        line = strip_byte_order_mark(line).strip()
        if line == "</doc>" or (line.startswith("<doc ") and line.endswith(">")):
            if any(lines):
                text = clean_wikiextractor_text("\n".join([*lines, ""]), attributes.get("title", ""))
                yield Record(start_line, text.strip(), metadata=attributes)
            attributes, lines, start_line, length = parse_attributes(line), [], line_number, 0
        else:
            lines.append(line)
            if (length := length + len(line) + 1) > stream.max_line_length:
                raise build_record_size_error(stream.name, start_line, stream.max_line_length)


def parse_html(stream: TextStream, text_field: str) -> Iterator[Record]:
    """Yield the visible text of each block element. The file is one document."""
    return _TextExtractor(stream, is_html=True).iter_records()


def parse_xml(stream: TextStream, text_field: str) -> Iterator[Record]:
    """Yield the text of each paragraph or sentence element, as in TEI. The file is one document."""
    return _TextExtractor(stream, is_html=False).iter_records()


class _TextExtractor(HTMLParser):
    """Collects the text between block-level tags. HTML's parser also accepts SGML and malformed XML."""

    def __init__(self, stream: TextStream, is_html: bool) -> None:
        super().__init__()
        self._stream, self._is_html = stream, is_html
        self._block_elements = _BLOCK_ELEMENTS if is_html else _XML_BLOCK_ELEMENTS
        self._hidden_elements = _HTML_HIDDEN_ELEMENTS if is_html else _HIDDEN_ELEMENTS
        if not is_html:  # In XML, `title` and the like may contain elements.
            vars(self).update(CDATA_CONTENT_ELEMENTS=(), RCDATA_CONTENT_ELEMENTS=())
        self._records: list[Record] = []
        self._metadata: dict[str, object] = {}
        self._pieces: list[str] = []
        self._start_line = self._hidden_depth = 0
        self._hidden_element = self._block_element = ""

    def iter_records(self) -> Iterator[Record]:
        buffered_length = 0
        try:
            for chunk in self._stream.chunks:
                self.feed(chunk)
                buffered_length = 0 if self._records else buffered_length + len(chunk)
                if buffered_length > self._stream.max_line_length:
                    raise build_record_size_error(self._stream.name, self.getpos()[0], self._stream.max_line_length)
                yield from self._records
                self._records.clear()
            self.close()
        except ValueError as error:  # A character reference with thousands of digits.
            raise MsembError(f"{self._stream.name}, line {self.getpos()[0]}: invalid markup ({error})") from None
        self._end_block()
        yield from self._records

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        tag = _strip_namespace(tag)
        if tag == self._hidden_element or (tag in self._hidden_elements and not self._hidden_element):
            self._hidden_element = tag
            self._hidden_depth += 1
        self._separate_text(tag, tag)

    def handle_endtag(self, tag: str) -> None:
        tag = _strip_namespace(tag)
        if tag == "ruby" and self._hidden_element == "rt":  # Its end tag is optional.
            self._hidden_element, self._hidden_depth = "", 0
        self._separate_text(tag, "")
        if tag == self._hidden_element:
            self._hidden_depth -= 1
            self._hidden_element = tag if self._hidden_depth else ""

    def handle_data(self, data: str) -> None:
        if not self._hidden_element and (self._pieces or not data.isspace()):
            self._start_line = self._start_line if self._pieces else self.getpos()[0]
            self._pieces.append(data)

    def unknown_decl(self, data: str) -> None:
        if data.startswith("CDATA["):  # Feeds embed HTML in it.
            self.handle_data(html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>", " ", data.removeprefix("CDATA["))))

    def _separate_text(self, tag: str, next_block_element: str) -> None:
        if self._hidden_element:
            return
        if tag in self._block_elements:
            self._end_block()
            self._block_element = next_block_element
        elif tag not in _INLINE_ELEMENTS:
            self.handle_data(" ")

    def _end_block(self) -> None:
        text, self._pieces = "".join(self._pieces), []
        if self._is_html and self._block_element == "title":
            self._metadata = {"title": " ".join(text.split())}
            return
        for paragraph in re.split(r"\n[ \t\r]*\n", text) if self._block_element == "pre" else [text]:
            if words := paragraph.split():
                self._records.append(Record(self._start_line, " ".join(words), None, self._metadata, None, True))


def _strip_namespace(tag: str) -> str:
    return tag.rpartition(":")[2]
