"""Linguists' sentence formats: CoNLL-U, vertical files and numbered sentences.

Word forms are joined by spaces, and then tokenized like any text, so that a model suits the text that it tags later.
"""

import html
import re
from collections.abc import Iterator
from itertools import chain

from msemb.corpus.formats.markup import parse_attributes
from msemb.corpus.records import Record
from msemb.errors import MsembError
from msemb.files.streams import TextStream, strip_byte_order_mark

CONLLU_SIGNATURE = re.compile(
    r"(?:#.*\n|\n)*+1(?:-\d+)?(?:\t[^\t\n]+){5}\t(?:\d+|_)(?:\t[^\t\n]+){3}\s*?$", re.MULTILINE
)

_CONLLU_ID = re.compile(r"(\d{1,9})(?:-(\d{1,9})|(\.\d+))?")
_STRUCTURE_TAG = re.compile(r"<(/?)([^\W\d][\w:.-]*+)([^<>]*+)>|<[?!].*>")
_TAGGED_TOKEN = re.compile(r"[^\t ]+(?: [^\t ]+)?(?:\t[^\t]*)+")
_POS_COLUMN = re.compile(r"\t[A-Z][A-Z$:.+|\d-]+[a-z:]*(?:\t|$)")
_DOCUMENT_ELEMENTS = ("doc", "text", "file", "article")
_UNIT_ELEMENTS = ("s", "sentence", "p", "paragraph", "head", "u", "l", *_DOCUMENT_ELEMENTS)
_MAX_SENTENCE_WORDS = 10_000
_SENTENCE_NUMBER = re.compile(r"\ufeff?(\d+)\t")


def parse_conllu(stream: TextStream, text_field: str) -> Iterator[Record]:
    """Yield the surface forms of each sentence, with its `# key = value` comments and its document's as metadata."""
    forms: list[str] = []
    comments: dict[str, object] = {}
    document_comments: dict[str, object] = {}
    start_line = covered_id = 0
    continues_document = False
    for line_number, line in enumerate(chain(stream.iter_lines(), [""]), 1):
        line = strip_byte_order_mark(line).strip()
        if line.startswith("#"):
            key, _, value = map(str.strip, line[1:].partition("="))
            if key.startswith("newdoc"):
                document_comments, continues_document = {}, False
            if value and key != "text":
                (document_comments if key.startswith(("newdoc", "meta::")) else comments)[key] = value
        elif line:
            columns = line.split("\t", 2)
            if len(columns) < 3 or not (word_id := _CONLLU_ID.fullmatch(columns[0])):
                raise MsembError(
                    f"{stream.name}, line {line_number}: expected tab-separated CoNLL-U columns, found {line[:40]!r}"
                )
            # A range such as 1-2 has the surface form of the words after it. An empty node such as 8.1 has none.
            if not word_id[3] and int(word_id[1]) > covered_id:
                start_line = start_line if forms else line_number
                forms.append(columns[1])
                covered_id = int(word_id[2] or 0)
        elif forms:
            yield Record(start_line, " ".join(forms), None, document_comments | comments, None, continues_document)
            forms, comments, covered_id, continues_document = [], {}, 0, True


def is_vertical(prefix: str) -> bool:
    """Return whether `prefix` has one token per line, inside structure tags or with a part-of-speech column."""
    lines = [line.strip() for line in prefix.split("\n")[:-1] if line.strip()]
    tokens = [line for line in lines if not _STRUCTURE_TAG.fullmatch(line)]
    if len(tokens) < 2:
        return False
    if _STRUCTURE_TAG.fullmatch(lines[0]):
        tagged_count = sum(bool(_TAGGED_TOKEN.fullmatch(line)) for line in tokens)
        bare_count = sum(len(line.split()) == 1 and not (len(line) > 1 and "<" in line) for line in tokens)
        has_sentence_tags = any(line.startswith(("<s>", "<s ")) for line in lines)
        return tagged_count + bare_count * has_sentence_tags >= 0.9 * len(tokens)
    is_tagged = all(_TAGGED_TOKEN.fullmatch(line) and " " not in line for line in tokens)
    return (
        is_tagged
        and len({line.count("\t") for line in tokens}) == 1
        and sum(bool(_POS_COLUMN.search(line)) for line in tokens) >= max(0.7 * len(tokens), 4)
    )


def parse_vertical(stream: TextStream, text_field: str) -> Iterator[Record]:
    """Yield the first column of each sentence, with the attributes of the enclosing elements as metadata."""
    forms: list[str] = []
    attributes: dict[str, dict[str, str]] = {}
    start_line, continues_document, has_boundaries = 0, False, False
    for line_number, line in enumerate(chain(stream.iter_lines(), [""]), 1):
        line = strip_byte_order_mark(line).strip()
        tag = _STRUCTURE_TAG.fullmatch(line) if line.startswith("<") else None
        if line and not tag:
            start_line = start_line if forms else line_number
            forms.append(line.partition("\t")[0])
            # Plain tagger output marks the end of a sentence only by its punctuation.
            is_boundary = (not has_boundaries and forms[-1] in (".", "!", "?")) or len(forms) >= _MAX_SENTENCE_WORDS
        else:
            is_boundary = not tag or tag[2] in _UNIT_ELEMENTS
            has_boundaries |= not tag or tag[2] in ("s", "sentence")
        if is_boundary and forms:
            # An outer element's attribute, such as the document's id, takes precedence.
            metadata = {key: value for outer in reversed(attributes.values()) for key, value in outer.items()}
            yield Record(start_line, html.unescape(" ".join(forms)), None, metadata, None, continues_document)
            forms, continues_document = [], True
        if tag and tag[2]:
            attributes.pop(tag[2], None)
            if not tag[1] and tag[2] in _UNIT_ELEMENTS:
                attributes[tag[2]] = parse_attributes(tag[3])
            continues_document &= tag[2] not in _DOCUMENT_ELEMENTS


def is_numbered(prefix: str) -> bool:
    """Return whether nearly every line of `prefix` is a number, a tab and a sentence, as in the Leipzig corpora."""
    lines = [line for line in prefix.split("\n") if line.strip()]
    numbered_count = sum(bool(_SENTENCE_NUMBER.match(line)) and line.count("\t") == 1 for line in lines)
    return len(lines) > 1 and numbered_count >= 0.9 * len(lines)


def parse_numbered_sentences(stream: TextStream, text_field: str) -> Iterator[Record]:
    """Yield each line without its number, which becomes the field `id`."""
    continues_document = False
    for line_number, line in enumerate(stream.iter_lines(), 1):
        number = _SENTENCE_NUMBER.match(line)
        if text := line[number.end() if number else 0 :].strip():
            yield Record(line_number, text, None, {"id": number[1] if number else None}, None, continues_document)
        continues_document = not line.isspace()
