"""The tokenization rules that training, tagging and evaluation share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, Self
from unicodedata import is_normalized, normalize

import regex

from msemb.corpus.normalization import normalize_words
from msemb.corpus.phrases import NO_PHRASES, Phrase, PhraseSet, encode_gap
from msemb.corpus.word_rules import WORD_CLASSES, compile_word_pattern
from msemb.errors import MsembError

_NON_WHITESPACE = r"[^\s\x1c-\x1f\ufeff]"
# For each kind of tokenizer: the character class that starts a run, and the class that continues one. A run is a
# token, except that "words" also joins runs.
# A combining mark belongs to the preceding character, so it never starts a word: a decomposed "≠" stays a symbol.
CHARACTER_CLASSES = {
    "words": (WORD_CLASSES.run_start, WORD_CLASSES.run_continue),
    "whitespace": (_NON_WHITESPACE, _NON_WHITESPACE),
    "words_v1": (r"[\p{L}\p{N}]", r"[\p{L}\p{N}\p{M}]"),
    "whitespace_v1": (_NON_WHITESPACE, _NON_WHITESPACE),
}
PHRASES_KEY = "phrases"
_V1_SUFFIX = "_v1"
_LINE = re.compile(r"[^\r\n]+")


@dataclass(frozen=True)
class Tokenizer:
    """Splits text into normalized tokens.

    Args:
        kind: "words" (Unicode word boundaries) or "whitespace". "words_v1" (runs of letters, digits and combining
            marks) and "whitespace_v1" are version 1 of the rules, which doesn't merge spelling variants.
        lowercase: Whether tokens are lowercased, and whether `pattern` ignores case.
        pattern: A regular expression that overrides how `kind` splits text. Each match within a line is a token.
        dotless_i: Whether "I" is lowercased to a dotless i, as in Turkish and Azerbaijani.
        phrases: The word sequences that are one token. Its span is the whole sequence, and its normalized form is the
            words joined by underscores.
    """

    kind: str = "words"
    lowercase: bool = True
    pattern: str | None = None
    dotless_i: bool = False
    phrases: PhraseSet = NO_PHRASES

    def __post_init__(self) -> None:
        if self.kind not in CHARACTER_CLASSES:
            raise MsembError(f"tokenizer={self.kind} is unknown; choose one of {', '.join(CHARACTER_CLASSES)}")
        if self.dotless_i and self._is_version_1:
            raise MsembError(f"dotless_i=true needs tokenizer=words or whitespace, found tokenizer={self.kind}")
        if self.pattern is not None:
            _compile_user_pattern(self.pattern, self.lowercase)

    @property
    def keeps_contractions(self) -> bool:
        """Whether the rules of `word_rules` apply, under which "won't" is one token."""
        return self.kind == "words" and self.pattern is None

    @property
    def _is_version_1(self) -> bool:
        return self.kind.endswith(_V1_SUFFIX)

    def without_phrases(self) -> Self:
        return replace(self, phrases=NO_PHRASES) if self.phrases else self

    def to_dict(self) -> dict[str, Any]:
        """Serialize to JSON values. The keys are part of the checkpoint format and of the corpus cache key."""
        values: dict[str, Any] = {
            "kind": self.kind.removesuffix(_V1_SUFFIX),
            "lowercase": self.lowercase,
            "pattern": self.pattern,
        }
        if self.phrases:
            values[PHRASES_KEY] = self.phrases.to_list()
        return values if self._is_version_1 else values | {"version": 2, "dotless_i": self.dotless_i}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Deserialize the result of `to_dict`. Raise `MsembError` for any other `values`."""
        match values:
            case {"kind": str(kind), "lowercase": bool(lowercase), "pattern": str() | None as pattern, **others}:
                phrases = PhraseSet.from_list(others.pop(PHRASES_KEY, []))
                if not others:
                    return cls(kind + _V1_SUFFIX, lowercase, pattern, phrases=phrases)
                if others in ({"version": 2, "dotless_i": False}, {"version": 2, "dotless_i": True}):
                    return cls(kind, lowercase, pattern, bool(others["dotless_i"]), phrases)
        raise MsembError(
            "tokenizer: expected kind (str), lowercase (bool), pattern (str or null) and, in version 2, dotless_i "
            f"(bool), found {values!r:.200}"
        )

    @classmethod
    def from_vocabulary(cls, words: Sequence[str]) -> Self:
        """Return a whitespace tokenizer that merges case and spelling variants, unless `words` distinguish them."""
        text = "\n".join(words)
        lowercase = text == text.lower()
        has_variants = normalize_words(text, lowercase=lowercase, dotless_i=False) != normalize("NFC", text)
        return cls("whitespace_v1" if has_variants else "whitespace", lowercase)

    def normalize(self, word: str) -> str:
        """Return the vocabulary form of `word`: NFC, spelling variants merged, lowercased if `lowercase` is set.

        If `word` is the text of a phrase, that is the phrase's token.
        """
        return self._find_phrase_token(word) or self._normalize_characters(word)

    def normalize_all(self, words: list[str]) -> list[str]:
        """Apply `normalize` to each of `words`."""
        normalized = self._normalize_words(words)
        if self.phrases:
            for index in [index for index, word in enumerate(words) if not word.isalpha() or self.pattern]:
                normalized[index] = self._find_phrase_token(words[index]) or normalized[index]
        return normalized

    def tokenize(self, text: str) -> list[str]:
        """Return the normalized tokens of `text`."""
        if self.pattern is not None or self.phrases:
            return [token for _, _, token in self.spans(text)]
        return self._normalize_words(self._get_token_pattern(text).findall(text))

    def split(self, text: str) -> list[str]:
        """Split `text` into [separator, token, separator, …, separator]. Joining the pieces restores `text`."""
        return self.join_phrases(self._split_words(text))

    def spans(self, text: str) -> list[tuple[int, int, str]]:
        """Return (start, end, normalized token) for each token, with character offsets into the original `text`."""
        if self.pattern is not None and not self.phrases:
            return self._find_pattern_spans(text, self.pattern)
        pieces = self.split(text)
        boundaries = list(accumulate(map(len, pieces)))
        return list(zip(boundaries[:-1:2], boundaries[1::2], self.normalize_all(pieces[1::2]), strict=True))

    def join_phrases(self, pieces: list[str]) -> list[str]:
        """Return `pieces`, [separator, word, separator, …, separator], with each phrase as one piece."""
        if not self.phrases:
            return pieces
        joined, copied_count = [], 0
        for start, stop in self.phrases.iter_matches(self._normalize_words(pieces[1::2]), pieces[::2]):
            joined += [*pieces[copied_count : 2 * start + 1], "".join(pieces[2 * start + 1 : 2 * stop])]
            copied_count = 2 * stop
        return joined + pieces[copied_count:]

    def parse_phrase(self, text: str) -> Phrase:
        """Return the words of `text` and the gaps between them, whether or not they are in `phrases`."""
        pieces = self._split_words(text)
        return Phrase(tuple(self._normalize_words(pieces[1::2])), tuple(map(encode_gap, pieces[2:-1:2])))

    def _find_phrase_token(self, text: str) -> str | None:
        if not self.phrases:
            return None
        phrase = self.parse_phrase(text)
        if phrase not in self.phrases:  # The words of a token list may be ones that this tokenizer would split.
            phrase = Phrase.from_words(self._normalize_words(text.split()))
        return phrase.token if phrase in self.phrases else None

    def _normalize_characters(self, text: str) -> str:
        if self._is_version_1:
            text = normalize("NFC", text)
            return normalize("NFC", text.lower()) if self.lowercase else text
        return normalize_words(text, lowercase=self.lowercase, dotless_i=self.dotless_i)

    def _normalize_words(self, words: list[str]) -> list[str]:
        """Apply `_normalize_characters` to each of `words`, in a single call unless a word contains a newline."""
        normalized = self._normalize_characters("\n".join(words)).split("\n")
        return normalized if len(normalized) == len(words) else list(map(self._normalize_characters, words))

    def _split_words(self, text: str) -> list[str]:
        if self.pattern is None:
            return self._get_token_pattern(text).split(text)
        spans = self._find_pattern_spans(text, self.pattern)
        boundaries = [0, *(offset for start, end, _ in spans for offset in (start, end)), len(text)]
        return [text[start:end] for start, end in pairwise(boundaries)]

    def _get_token_pattern(self, text: str) -> re.Pattern[str]:
        return _compile_token_pattern(self.kind, text.isascii())

    def _find_pattern_spans(self, text: str, pattern_text: str) -> list[tuple[int, int, str]]:
        spans, pattern = [], _compile_user_pattern(pattern_text, self.lowercase)
        for line in _LINE.finditer(text):
            composed, offsets = _compose_with_offsets(line[0], line.start())
            matches = [match for match in pattern.finditer(composed) if match[0]]
            tokens = self._normalize_words([match[0] for match in matches])
            spans += [
                (offsets[match.start()], offsets[match.end()], token)
                for match, token in zip(matches, tokens, strict=True)
            ]
        return spans


@cache
def _compile_token_pattern(kind: str, is_ascii: bool) -> re.Pattern[str]:
    """Return the pattern whose only group is a token. On ASCII text, `re` is faster than `regex`."""
    if kind == "words":
        return compile_word_pattern(is_ascii)
    if is_ascii:
        return re.compile("([0-9A-Za-z]+)" if kind == "words_v1" else r"(\S+)")
    start_class, continue_class = CHARACTER_CLASSES[kind]
    return regex.compile(f"({start_class}{continue_class}*)")


@cache
def _compile_user_pattern(pattern: str, ignore_case: bool) -> re.Pattern[str]:
    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except regex.error as error:
        raise MsembError(f"token_pattern={pattern} is not a regular expression: {error}") from None


def _compose_with_offsets(text: str, start: int) -> tuple[str, range | list[int]]:
    """Return `text` in NFC, and a map from each offset in the result (end included) to `start` + offset in `text`."""
    if is_normalized("NFC", text):
        return text, range(start, start + len(text) + 1)
    graphemes, offsets = [], []
    for grapheme in regex.findall(r"\X", text):
        graphemes.append(normalize("NFC", grapheme))
        end = start + len(grapheme)
        offsets += [start, *(max(end - distance, start) for distance in range(len(graphemes[-1]) - 1, 0, -1))]
        start = end
    return "".join(graphemes), [*offsets, start]
