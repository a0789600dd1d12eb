"""Detects hard-wrapped text, and decides which line breaks end a context."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import regex

from msemb.files.streams import LINE_TERMINATORS, split_lines

WRAP_SAMPLE_LENGTH = 1 << 16

_RECORD_SAMPLE_LENGTH = 1 << 12
_WRAP_WIDTHS = range(16, 201)
_MAX_CHARACTERS_PER_SENTENCE = 1000
_MIN_UNPUNCTUATED_LINES = 12
_LOG_PREFIX_LENGTH = 40
_TERMINAL = r"\p{Sentence_Terminal}[\p{Pe}\p{Pf}\p{Pi}\"']*"
_FINAL_TERMINAL = regex.compile(_TERMINAL, regex.REVERSE)
_ANY_TERMINAL = regex.compile(rf"{_TERMINAL}(?!\S)")
# Not a capital, a bullet, a timestamp, a list label such as "a)", or a key such as "sshd:".
_CONTINUATION = regex.compile(r"\s*(?!\w[.)]\s|\S+:\s)[\p{Ll}\p{Lo}]")
_POSSIBLE_CONTINUATION = re.compile(r"\n[ \t]*[^\W\dA-Z]")
_DIGIT = re.compile(r"\d")


class LineRule(NamedTuple):
    """Which line breaks of a text end a context. A blank line always does."""

    joins_lines: bool = False
    max_final_length: int = 0
    """For wrapped text without blank lines: a line of at most this length that ends a sentence ends its paragraph."""

    def find_context_ends(self, lines: Sequence[str]) -> list[bool]:
        """Return whether each of `lines`, which have their terminators, ends a context."""
        return [
            line.endswith(LINE_TERMINATORS)
            and (
                not self.joins_lines
                or line.isspace()
                or (len(line.rstrip()) <= self.max_final_length and _ends_sentence(line))
            )
            for line in lines
        ]


def resolve_unit(unit: str, prefix: str) -> LineRule:
    """Return the rule for a text that starts with `prefix`, given the setting `unit`: auto, line or paragraph."""
    if unit != "auto":
        return LineRule(joins_lines=unit == "paragraph")
    lines = [line.rstrip() for line in split_lines(prefix[:WRAP_SAMPLE_LENGTH])]
    width = _detect_wrap_width(lines)
    if width is None:
        return LineRule()
    max_final_length = width * 3 // 4
    # Whether text, rather than a blank line, follows each line that evidently ends a paragraph.
    precedes_text = [
        bool(next_line)
        for line, next_line in pairwise(lines)
        if line
        and _ends_sentence(line)
        and (not next_line or _measure_with_next_word(line, next_line) <= max_final_length)
    ]
    return LineRule(True, max_final_length if 2 * sum(precedes_text) > len(precedes_text) else 0)


def resolve_inference_unit(requested_unit: str | None, training_unit: str) -> str:
    """Return the `unit` for text that a model reads. A model that was trained on lines may be given wrapped text."""
    return requested_unit or ("paragraph" if training_unit == "paragraph" else "auto")


def unwrap_text(text: str) -> str:
    """Replace the line breaks within paragraphs by spaces, if `text`, whose lines end in LF, is hard-wrapped."""
    sample = text[:_RECORD_SAMPLE_LENGTH]
    if not _POSSIBLE_CONTINUATION.search(sample) and not sample.isupper():  # A fast exit for most records.
        return text
    rule = resolve_unit("auto", sample)
    if not rule.joins_lines:
        return text
    lines = split_lines(text)
    ends_context = rule.find_context_ends(lines)
    return "".join(line if ends else line.replace("\n", " ") for line, ends in zip(lines, ends_context, strict=True))


def _detect_wrap_width(lines: list[str]) -> int | None:
    """Return the margin if most `lines` reach a common one in mid-sentence, and continue on the next line."""
    # The last line of a paragraph may have any length.
    breaks = [(line, next_line) for line, next_line in pairwise(lines) if line and next_line]
    open_breaks = [pair for pair in breaks if not _ends_sentence(pair[0])]
    if not open_breaks:
        return None
    width = sorted(len(line) for line, _ in open_breaks)[len(open_breaks) * 9 // 10]
    # The tolerance allows for proportional fonts, as in text from a PDF.
    soft_breaks = [
        pair for pair in open_breaks if len(pair[0]) <= 1.25 * width and _measure_with_next_word(*pair) > 0.85 * width
    ]
    soft_lines = [line for line, _ in soft_breaks]
    soft_length = sum(map(len, soft_lines))
    if (
        width not in _WRAP_WIDTHS
        or len(soft_breaks) < 0.6 * len(open_breaks)
        or soft_length < 0.45 * sum(len(line) for line, _ in breaks)
        or soft_length < 0.2 * sum(map(len, lines))
        or not _is_running_text(soft_breaks)
    ):
        return None
    text = "\n".join(lines)
    if len(_ANY_TERMINAL.findall(text)) * _MAX_CHARACTERS_PER_SENTENCE >= len(text):
        return width
    # Without punctuation, sentences of similar length look wrapped, unless the next word never fits the margin.
    margin = max(map(len, soft_lines))
    full_count = sum(_measure_with_next_word(*pair) >= margin for pair in breaks)
    has_varied_word_counts = len({len(line.split()) for line in soft_lines}) > 2
    is_wrapped = full_count >= max(0.95 * len(breaks), _MIN_UNPUNCTUATED_LINES) and has_varied_word_counts
    return width if is_wrapped else None


def _is_running_text(breaks: list[tuple[str, str]]) -> bool:
    """Return whether the (line, next line) pairs `breaks` are prose, rather than entries of a log, list or table."""
    next_lines = [next_line for _, next_line in breaks]
    if all(map(str.isupper, next_lines)):
        next_lines = [line.lower() for line in next_lines]
    if sum(bool(_CONTINUATION.match(line)) for line in next_lines) < 0.4 * len(breaks):
        return False
    if 2 * sum(" " not in line.strip() or "\t" in line.strip() for line, _ in breaks) > len(breaks):
        return False
    if len(breaks) < 4:
        return not all(_DIGIT.search(line) for pair in breaks for line in pair)
    first_word_count = max(Counter(line.split(maxsplit=1)[0] for line in next_lines).values())
    digit_line_count = sum(bool(_DIGIT.search(line, 0, _LOG_PREFIX_LENGTH)) for line in next_lines)
    return first_word_count <= 0.6 * len(breaks) and digit_line_count <= 0.8 * len(breaks)


def _ends_sentence(line: str) -> bool:
    ending = line.rstrip()[-8:]
    return not ending[-1:].isalpha() and bool(_FINAL_TERMINAL.match(ending))


def _measure_with_next_word(line: str, next_line: str) -> int:
    """Return the length that `line` would have with the first word of `next_line`."""
    return len(line) + 1 + len(next_line.split(maxsplit=1)[0])
