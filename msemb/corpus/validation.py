"""Detects input that would train without errors but produce useless vectors."""

import regex

from msemb.errors import MsembError

_SAMPLE_LENGTH = 1000
_MIN_LETTERS_FOR_EARLY_VALIDATION = 10_000
_LETTERS = regex.compile(r"[\p{L}\p{M}]+")
# Character runs longer than nearly any word of these scripts.
_UNSEGMENTED_RUN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー]{5,}|[\p{Thai}\p{Lao}\p{Khmer}]{20,}")
# Four words, or fewer with a sentence terminal. Multiword tokens such as "New York City" have neither.
_SENTENCE = regex.compile(r"(?:\S+ +){3}\S|\S+ .*\p{Ll}{3}\p{Sentence_Terminal}$|.{5,}[。！？]$")


class SegmentationValidator:
    """Rejects a corpus in which most letters are in long runs of a script that is written without spaces."""

    def __init__(self) -> None:
        self._letter_count = self._unsegmented_count = 0
        self._error_prefix = ""

    def add_block(self, text: str, name: str) -> None:
        """Sample a block of the source `name`, and validate as soon as enough letters have been sampled."""
        # Sample the middle, because a file may start with a notice in another language.
        start = max(len(text) - _SAMPLE_LENGTH, 0) // 2
        sample = text[start : start + _SAMPLE_LENGTH]
        self._letter_count += sum(map(len, _LETTERS.findall(sample)))
        if not sample.isascii() and (runs := _UNSEGMENTED_RUN.findall(sample)):
            self._unsegmented_count += sum(map(len, runs))
            self._error_prefix = f'{name}: the text has no spaces between its words, as in "{runs[0][:20]}"'
        if self._letter_count > _MIN_LETTERS_FOR_EARLY_VALIDATION:
            self.validate_samples()

    def validate_samples(self) -> None:
        """Raise `MsembError` if most of the sampled letters are unsegmented."""
        if 2 * self._unsegmented_count > self._letter_count:
            raise MsembError(
                f"{self._error_prefix}. Segment it first (for example with jieba for Chinese or MeCab for Japanese), "
                "or set token_pattern= to define a token"
            )


def validate_token_lists(block: str, name: str) -> None:
    """Raise `MsembError` if most of the first tab-separated tokens of `block` are whole sentences."""
    tokens = regex.findall(r"[^\t\n]+", block[: 10 * _SAMPLE_LENGTH])
    sentences = list(filter(_SENTENCE.match, tokens))
    if 2 * len(sentences) > len(tokens):
        raise MsembError(
            f"{name}: expected one word per token in each list, found sentences such as {sentences[0][:60]!r}. "
            'Replace each list by one string, "\\n".join(sentences), which msemb tokenizes'
        )


def validate_has_contexts(name: str, token_count: int, unit_count: int, unit: str) -> None:
    """Raise `MsembError` if the corpus `name` is empty, or has about one token per `unit` (line or paragraph)."""
    if not token_count:
        raise MsembError(f"{name}: found no tokens. Check that it contains text, and the tokenizer and token_pattern")
    # Even in a word list, a few entries such as "don't" yield two tokens.
    if token_count == unit_count or (unit_count >= 50 and token_count < 1.2 * unit_count):
        hint = "Set unit=paragraph to join lines up to a blank one"
        if unit == "paragraph":
            hint = "With unit=paragraph, blank lines belong between paragraphs, not between words"
        unit = "line" if unit == "auto" else unit
        raise MsembError(f"{name}: there is one word per {unit}, which yields no training pairs. {hint}")
