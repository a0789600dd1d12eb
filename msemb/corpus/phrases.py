"""Phrases: sequences of words that are joined into one token, such as "united_nations".

A gap is the text between two consecutive tokens. Each is reduced to a one-byte code, and a phrase matches only where
both its words and its gap codes do.
"""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

from msemb.corpus.word_rules import APOSTROPHES, INVISIBLE_CHARACTERS
from msemb.errors import MsembError

PHRASE_SEPARATOR = "_"
PLAIN_GAP = 0
"""The code of an empty gap, of whitespace with at most one line break, and of a hyphen."""
BREAK_GAP = 255
"""The code of a gap that no phrase spans: a blank line, a very long gap, or the end of a unit."""
MAX_GAP_LENGTH = 256

_PLAIN_GAP_PATTERN = re.compile(r"\s*|[-\u2010\u2011\u2013](?:[ \t]*[\r\n]\s*)?")
_BLANK_LINE = re.compile(r"(?:\r\n?+|\n)\s*[\r\n]")
_INVISIBLE_CHARACTER = re.compile(f"[{INVISIBLE_CHARACTERS}]")
_SERIALIZED_PHRASE = re.compile(r"[^\t]+(?:\t(?:1?[0-9]{1,2}|2[0-4][0-9]|25[0-4])\t[^\t]+)+")


@lru_cache(maxsize=4096)
def encode_gap(gap: str) -> int:
    """Return `PLAIN_GAP`, `BREAK_GAP`, or else a code for the punctuation in `gap`, whatever its spacing."""
    if len(gap) > MAX_GAP_LENGTH or _BLANK_LINE.search(gap):
        return BREAK_GAP
    gap = _INVISIBLE_CHARACTER.sub("", gap)
    if _PLAIN_GAP_PATTERN.fullmatch(gap):
        return PLAIN_GAP
    punctuation = "".join(gap.split())
    if len(punctuation) == 1 and "!" <= punctuation <= "~":
        return ord(punctuation)
    if len(punctuation) == 1 and punctuation in APOSTROPHES:
        return ord("'")
    return 128 + zlib.crc32(punctuation.encode(errors="replace")) % (BREAK_GAP - 128)


class Phrase(NamedTuple):
    """Two or more normalized words, and the code of the gap between each two."""

    words: tuple[str, ...]
    gaps: tuple[int, ...]

    @classmethod
    def from_words(cls, words: Sequence[str]) -> Self:
        return cls(tuple(words), (PLAIN_GAP,) * (len(words) - 1))

    @property
    def token(self) -> str:
        """The phrase as a word of the vocabulary."""
        return PHRASE_SEPARATOR.join(self.words)


class PhraseSet:
    """An immutable set of phrases. Matching proceeds from left to right, and takes the longest phrase."""

    def __init__(self, phrases: Iterable[Phrase] = ()) -> None:
        self._phrases = frozenset(phrases)

    def __iter__(self) -> Iterator[Phrase]:
        return iter(sorted(self._phrases))

    def __len__(self) -> int:
        return len(self._phrases)

    def __contains__(self, phrase: object) -> bool:
        return phrase in self._phrases

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PhraseSet) and self._phrases == other._phrases

    def __hash__(self) -> int:
        return hash(self._phrases)

    def __repr__(self) -> str:
        return f"<PhraseSet: {len(self):,} phrases>"

    def __reduce__(self) -> tuple[type, tuple[list[Phrase]]]:
        return PhraseSet, (list(self),)

    def to_list(self) -> list[str]:
        """Serialize each phrase as its words and gap codes, alternating and tab-separated. This is a stored format."""
        return [
            words[0] + "".join(f"\t{gap}\t{word}" for gap, word in zip(gaps, words[1:], strict=True))
            for words, gaps in self
        ]

    @classmethod
    def from_list(cls, items: object) -> Self:
        """Deserialize the result of `to_list`. Raise `MsembError` for any other `items`."""
        if not isinstance(items, list):
            raise MsembError(f"phrases: expected a list, found {items!r:.60}")
        phrases = []
        for item in items:
            if not (isinstance(item, str) and _SERIALIZED_PHRASE.fullmatch(item)):
                raise MsembError(f"phrases: expected tab-separated words and gap codes, found {item!r:.60}")
            fields = item.split("\t")
            phrases.append(Phrase(tuple(fields[::2]), tuple(map(int, fields[1::2]))))
        return cls(phrases)

    @cached_property
    def non_final_words(self) -> frozenset[str]:
        """The words after which a phrase may continue."""
        return frozenset(word for phrase in self._phrases for word in phrase.words[:-1])

    def iter_matches(self, words: Sequence[str], separators: Sequence[str]) -> Iterator[tuple[int, int]]:
        """Yield the (start, stop) indices of each phrase in the normalized `words`. `separators[i]` precedes word i."""
        roots, edges, final_nodes = self._trie
        stop = 0
        for start in [index for index, word in enumerate(words) if word in roots]:
            if start < stop:
                continue
            node: int | None = roots[words[start]]
            for index in range(start + 1, len(words)):
                if (node := edges.get((node, encode_gap(separators[index]), words[index]))) is None:
                    break
                if node in final_nodes:
                    stop = index + 1
            if stop > start:
                yield start, stop

    @cached_property
    def _trie(self) -> tuple[dict[str, int], dict[tuple[int | None, int, str], int], set[int]]:
        """(the node of each first word, the node of each (parent, gap code, word), the nodes that end a phrase)."""
        roots: dict[str, int] = {}
        edges: dict[tuple[int | None, int, str], int] = {}
        final_nodes = set()
        for words, gaps in self._phrases:
            node = roots.setdefault(words[0], len(roots) + len(edges))
            for gap, word in zip(gaps, words[1:], strict=True):
                node = edges.setdefault((node, gap, word), len(roots) + len(edges))
            final_nodes.add(node)
        return roots, edges, final_nodes


NO_PHRASES = PhraseSet()
