"""Extracts the context window of a token from the original text."""

import re
from typing import NamedTuple

_TABS_AND_NEWLINES = re.compile(r"[\t\r\n]+")
_REST_OF_LINE = re.compile(r"[^\r\n]{0,80}")


class Passage(NamedTuple):
    """A token in context. `left + word + right` is contiguous text, with tabs and line breaks replaced by spaces."""

    file: str
    line: int
    left: str
    word: str
    right: str


def extract_window(pieces: list[str], window: range, target_index: int) -> tuple[list[str], tuple[str, str, str]]:
    """Return the tokens with indices in `window`, and their text as (left, target, right).

    `pieces` is a text as `Tokenizer.split` returns it, so token i is `pieces[2 * i + 1]`.
    Punctuation is kept back to the start of the text and up to the end of the line, unless another token intervenes.
    If the text has too few tokens, the results are empty.
    """
    if len(pieces) <= 2 * window.stop:
        return [], ("", "", "")
    prefix = pieces[0][-80:].lstrip() if window.start == 0 else ""
    separator = pieces[2 * window.stop]
    ends_line = len(pieces) == 2 * window.stop + 1 or "\n" in separator or "\r" in separator
    suffix = _REST_OF_LINE.findall(separator)[0].rstrip() if ends_line else ""
    left = prefix + "".join(pieces[2 * window.start + 1 : 2 * target_index + 1])
    right = "".join(pieces[2 * target_index + 2 : 2 * window.stop]) + suffix
    tokens = pieces[2 * window.start + 1 : 2 * window.stop : 2]
    left, target, right = (_TABS_AND_NEWLINES.sub(" ", text) for text in (left, pieces[2 * target_index + 1], right))
    return tokens, (left, target, right)
