"""Converts MediaWiki markup to plain text with mwparserfromhell.

That parser scans to the end of its input for each construct that is never closed, which takes quadratic time. A page is
therefore parsed in pieces that have a bounded number of constructs.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import mwparserfromhell
from mwparserfromhell import nodes
from mwparserfromhell.definitions import is_parsable, is_visible
from mwparserfromhell.wikicode import Wikicode

from msemb.corpus.records import Record

_MIN_OPENERS_PER_PIECE = 20
_MAX_OPENERS_PER_PIECE = 100
_DELIMITER = re.compile(
    r"(?P<close>\}\}|\]\]|-->|^[ \t]*\|\}(?!\}))|</(?P<end_tag>\w++)\s*+>"
    r"|(?P<open>\{\{|\[\[|<!--|\{\|)|<(?P<start_tag>\w++)[^<>]{0,1000}(?<!/)>|(?P<other>[<[]|^=+|=+(?=[^\n=]*=))|\n",
    re.MULTILINE,
)
_OPENERS = {"}}": "{{", "]]": "[[", "-->": "<!--", "|}": "{|"}
_HIDDEN_TAGS = {"ref", "references", "table", "syntaxhighlight", "source", "chem", "ce", "mapframe", "includeonly"}
_MEDIA_FILE = re.compile(r":.*\.(?:jpe?g|png|gif|svg|tiff?|webp|og[agv]|webm|pdf|djvu|mid|mp3|wav)$", re.IGNORECASE)
_LANGUAGE_PREFIX = re.compile(r"(?:[a-z]{2,3}(?:-[a-z]+)*|simple):")
# Emphasis, behavior switches, and the delimiters of unbalanced constructs.
_RESIDUE = re.compile(r"'{2,}|__[A-Z_]{3,30}__|\{\{+|\}\}+|\[\[+|\]\]+|</?[a-zA-Z]+(?: [^<>=\n]*=[^<>\n]*| ?/)?>")


class Namespaces(NamedTuple):
    """The case-folded link prefixes of a wiki's files and categories."""

    files: frozenset[str]
    categories: frozenset[str]

    @classmethod
    def from_local_names(cls, files: list[str], categories: list[str]) -> "Namespaces":
        """Add the English names, which are valid in every wiki."""
        return cls(
            frozenset(map(str.casefold, ["File", "Image", "Media", *files])),
            frozenset(map(str.casefold, ["Category", *categories])),
        )


def strip_articles(articles: list[Record], namespaces: Namespaces) -> list[Record]:
    """Return `articles` with plain text in place of their markup."""
    return [article._replace(text=strip_markup(str(article.text), namespaces)) for article in articles]


def strip_markup(markup: str, namespaces: Namespaces) -> str:
    """Return the prose of a page, without templates, tables, references, categories or file options."""
    # Unbalanced quotes are common, and would make the parser reject the construct around them.
    pieces = (mwparserfromhell.parse(piece, skip_style_tags=True) for piece in _iter_pieces(markup))
    return _RESIDUE.sub("", "".join(_render_code(piece, namespaces) for piece in pieces))


def _iter_pieces(markup: str) -> Iterator[str]:
    """Split `markup` between its balanced constructs. Omit those that are too large to parse and render as nothing."""
    delimiters = list(_DELIMITER.finditer(markup))
    closer_indices = _match_delimiters(delimiters)
    start = index = opener_count = 0
    while index < len(delimiters):
        delimiter, last_index = delimiters[index], closer_indices.get(index, index)
        if _is_hidden(delimiter) and last_index > index + _MAX_OPENERS_PER_PIECE:
            yield markup[start : delimiter.start()]
            start, index, opener_count = delimiters[last_index].end(), last_index + 1, 0
            continue
        last_index = index if last_index > index + _MAX_OPENERS_PER_PIECE else last_index
        is_line_end = delimiter[0] == "\n"
        if opener_count >= (_MIN_OPENERS_PER_PIECE if is_line_end else _MAX_OPENERS_PER_PIECE):
            yield markup[start : delimiter.start()]
            start, opener_count = delimiter.start(), 0
        opener_count += last_index - index + (not is_line_end)
        index = last_index + 1
    yield markup[start:]


def _match_delimiters(delimiters: list[re.Match[str]]) -> dict[int, int]:
    """Return the index of the closing delimiter for the index of each opening delimiter that has one."""
    stacks: defaultdict[str, list[int]] = defaultdict(list)
    closer_indices = {}
    verbatim_opener = ""
    for index, delimiter in enumerate(delimiters):
        kind = delimiter.lastgroup
        if kind in ("open", "start_tag") and not verbatim_opener:
            opener = delimiter[kind].lower()
            stacks[opener].append(index)
            verbatim_opener = opener if opener == "<!--" or (kind == "start_tag" and not is_parsable(opener)) else ""
        elif kind in ("close", "end_tag"):
            closer = delimiter[kind].strip().lower()
            opener = _OPENERS.get(closer, closer)
            if stacks[opener] and verbatim_opener in ("", opener):
                closer_indices[stacks[opener].pop()], verbatim_opener = index, ""
    return closer_indices


def _is_hidden(delimiter: re.Match[str]) -> bool:
    tag = delimiter["start_tag"]
    return _is_hidden_tag(tag) if tag else delimiter[0] in ("{{", "{|", "<!--")


def _is_hidden_tag(name: str) -> bool:
    return name.lower() in _HIDDEN_TAGS or not is_visible(name)


def _render_code(code: Wikicode | None, namespaces: Namespaces) -> str:
    return "".join(_render_node(node, namespaces) for node in code.nodes) if code is not None else ""


def _render_node(node: nodes.Node, namespaces: Namespaces) -> str:
    if isinstance(node, nodes.Text):
        return str(node.value)
    if isinstance(node, nodes.Wikilink):
        return _render_link(node, namespaces)
    if isinstance(node, nodes.Tag):
        name = str(node.tag).lower()
        if name in ("br", "li", "dd", "dt", "hr"):
            return " " + _render_code(node.contents, namespaces)
        return "" if _is_hidden_tag(name) else _render_code(node.contents, namespaces)
    if isinstance(node, nodes.Heading | nodes.ExternalLink):
        return _render_code(node.title, namespaces).strip()
    return str(node.normalize()) if isinstance(node, nodes.HTMLEntity) else ""


def _render_link(link: nodes.Wikilink, namespaces: Namespaces) -> str:
    title = _render_code(link.title, namespaces).strip()
    prefix = title.partition(":")[0].replace("_", " ").strip().casefold() if ":" in title else ""
    text = _render_code(link.text, namespaces)
    # A dump doesn't list the aliases of a namespace, such as "Bild", but the file's suffix identifies them.
    if prefix in namespaces.files or _MEDIA_FILE.match(title, len(prefix)):
        # The options are localized too, and are either short or assignments.
        caption = text.rpartition("|")[2]
        return f"\n{caption}\n" if len(caption.split()) > 2 and "=" not in caption else ""
    if prefix in namespaces.categories or (not text and _LANGUAGE_PREFIX.match(title)):
        return ""
    return text or title.removeprefix(":")
