"""Finds the URLs, e-mail addresses and numbers of a text, which a `#sense` suffix would corrupt."""

import re
from typing import NamedTuple

import numpy as np
import regex

from msemb.corpus.chunking import URL_DELIMITERS

_DIGIT_SEPARATORS = "-.,:/'\u2019\xa0\u2009\u202f\u2044\u066b\u066c"
_URL_TAIL = f"[^{URL_DELIMITERS}]*+"
# An unbounded repeat of the labels would take quadratic time in `regex`.
_HOST = r"(?:[\w-]++\.){1,16}(?:[a-z]{2,}|COM|EDU|GOV|NET|ORG)|\d{1,3}(?:\.\d{1,3}){3}(?=[:/])|localhost(?=:\d)"
# Each lookbehind prevents a retry from within a failed match, which would take quadratic time.
_PROTECTED_PATTERN = regex.compile(
    rf"""
    (?<![A-Za-z0-9]) (?i: [a-z0-9]++:// | www\.\w | mailto:\w ) {_URL_TAIL}
    | (?<![\w.+%'-]) [\w.+%'-]++ @ \w [\w.-]*+
    | (?<![\w-]\.?) (?:{_HOST}) (?!\w) (?::\d++)? (?:[/?\#]{_URL_TAIL})?
    | (?P<number> \d++ (?: (?:[{_DIGIT_SEPARATORS}] | [eE][-+]) \d++ )++ ) | \d++ (*SKIP)(*FAIL)
    """,
    regex.VERBOSE,
)
# Every match above contains a match of this much faster pattern, which starts with a character class.
_CANDIDATE_PATTERN = re.compile(
    rf"[{_DIGIT_SEPARATORS}@+](?! )(?:(?<=\d.)\d|(?<=[\w-]\.)\w|(?<=:)[/\d]|(?<=@)\w|(?<=\d[eE].)\d|(?<=[oO]:)\S)"
)
_FIELD_END = re.compile(r"[^ \t\r\n]*")
_FIELD_START = regex.compile(r"[^ \t\r\n]*", regex.REVERSE)


class ProtectedSpans(NamedTuple):
    """Sorted, disjoint spans of a text. Each field is `[spans]`."""

    starts: np.ndarray
    ends: np.ndarray
    is_number: np.ndarray

    def get_token_mask(self, token_starts: np.ndarray, token_ends: np.ndarray) -> np.ndarray:
        """Return `[tokens]`: whether each token overlaps a span, unless it is the only token of a number."""
        # Both searches go from the few spans to the many tokens.
        first_tokens = np.searchsorted(token_ends, self.starts, "right")
        stop_tokens = np.searchsorted(token_starts, self.ends)
        is_whole_number = self.is_number & (stop_tokens - first_tokens == 1)
        depth_changes = np.zeros(len(token_starts) + 1, np.int32)
        np.add.at(depth_changes, first_tokens[~is_whole_number], 1)
        np.add.at(depth_changes, stop_tokens[~is_whole_number], -1)
        return depth_changes.cumsum()[:-1] > 0


def find_protected_spans(text: str) -> ProtectedSpans:
    """Return the character spans of the URLs, e-mail addresses and numbers with inner punctuation in `text`."""
    spans, field_end = [], 0
    while candidate := _CANDIDATE_PATTERN.search(text, field_end):
        # No span contains a space, so only the whitespace-delimited field of the candidate is searched.
        field_start = _FIELD_START.match(text, field_end, candidate.start()).start()  # type: ignore[union-attr]
        field_end = _FIELD_END.match(text, candidate.start()).end()  # type: ignore[union-attr]
        for match in _PROTECTED_PATTERN.finditer(text, field_start, field_end):
            spans.append((*match.span(), match.lastgroup == "number"))
    starts, ends, is_number = np.array(spans, np.int64).reshape(-1, 3).T
    return ProtectedSpans(starts, ends, is_number.astype(bool))
