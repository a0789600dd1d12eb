"""Locating the target word in a context."""

import re
from collections.abc import Callable
from typing import NamedTuple

from msemb.contexts.batch import TargetText
from msemb.corpus import Tokenizer

TARGET_TAG_PATTERN = re.compile(r"</?b>", re.IGNORECASE)
# The Penn Treebank convention, which many benchmarks follow: "do n't", "they 're".
_DETACHED_CLITIC = r" (n['\u2019]t|['\u2019](?:d|ll|m|re|ve))\b"
_DETACHED_CLITIC_PATTERN = re.compile(_DETACHED_CLITIC, re.IGNORECASE)
_SPLIT_CONTRACTION_PATTERN = re.compile(rf"\b(\w++){_DETACHED_CLITIC}", re.IGNORECASE)


class Context(NamedTuple):
    """The text on each side of a target word, and the target's surface form."""

    left: str
    right: str
    target: str = ""


class TargetContext(NamedTuple):
    """The in-vocabulary word ids on each side of a target, and the raw text that they come from."""

    left_ids: list[int]
    right_ids: list[int]
    left_text: str
    target_text: str
    right_text: str

    def to_target_text(self) -> TargetText:
        start = len(self.left_text)
        return TargetText(self.left_text + self.target_text + self.right_text, start, start + len(self.target_text))


def join_contractions(text: str, is_known: Callable[[str], bool]) -> str:
    """Rejoin each split contraction of `text`, such as "do n't", for whose joined form `is_known` is true."""
    if not _DETACHED_CLITIC_PATTERN.search(text):
        return text
    return _SPLIT_CONTRACTION_PATTERN.sub(
        lambda match: word if is_known(word := match[1] + match[2]) else match[0], text
    )


def find_target(word: str, text: str) -> Context | None:
    """Return the text around `<b>…</b>`, or else around the first whole-word, case-insensitive match of `word`.

    Spelling variants match. Part of a token, such as "won" in "won't", matches only if no whole token does.
    Returns None if there is no match, or if the tags are not exactly one opening and one closing tag.
    """
    if tags := [tag.lower() for tag in TARGET_TAG_PATTERN.findall(text)]:
        if tags != ["<b>", "</b>"]:
            return None
        left, target, right = TARGET_TAG_PATTERN.split(text)
        return Context(left, right, target)
    if not word:
        return None
    for tokenizer in (Tokenizer(), Tokenizer(dotless_i=True), Tokenizer("words_v1")):
        if span := _find_word_span(word, text, tokenizer):
            start, end = span
            return Context(text[:start], text[end:], text[start:end])
    return None


def _find_word_span(word: str, text: str, tokenizer: Tokenizer) -> tuple[int, int] | None:
    """Return the first span of `text` that has the tokens and the punctuation of `word`."""
    expected, pieces = tokenizer.split(word), tokenizer.split(text)
    if len(expected) == 1:  # `word` has no letter or digit.
        return (start, start + len(word)) if (start := text.find(word)) >= 0 else None
    prefix, *inner, suffix = tokenizer.normalize_all(expected)
    normalized = tokenizer.normalize_all(pieces)
    for first in range(1, len(pieces) - len(inner), 2):
        stop = first + len(inner)
        if normalized[first:stop] == inner and pieces[first - 1].endswith(prefix) and pieces[stop].startswith(suffix):
            return sum(map(len, pieces[:first])) - len(prefix), sum(map(len, pieces[:stop])) + len(suffix)
    return None
