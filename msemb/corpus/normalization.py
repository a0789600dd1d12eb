"""Maps the spelling variants of a word to one form."""

import re
from unicodedata import normalize

from msemb.corpus.word_rules import APOSTROPHES, INVISIBLE_CHARACTERS

_CHARACTER_VARIANTS = {
    **dict.fromkeys(APOSTROPHES[1:], "'"),
    "\u02bc": "'",  # The modifier letter apostrophe, as in Ukrainian.
    "\u05f3": "'",  # Hebrew geresh.
    "\u05f4": '"',  # Hebrew gershayim.
    "\u013f": "L\xb7",  # Catalan L with a middle dot.
    "\u0140": "l\xb7",
}
_INVISIBLE_SEQUENCE = re.compile(f"[{INVISIBLE_CHARACTERS}][{INVISIBLE_CHARACTERS}]*")
# A non-joiner has no effect at the end of a word, and between Latin letters it only prevents a ligature.
_REDUNDANT_NON_JOINERS = re.compile(r"\u200c(?:(?<=[A-Za-z].)(?=[A-Za-z])|(?<=[^\n\u200c].)\u200c*+$)", re.MULTILINE)
# `str.lower` maps "İ" to "i" and a combining dot.
_DOTTED_I = re.compile("i\u0307+")


def normalize_words(words: str, *, lowercase: bool, dotless_i: bool) -> str:
    """Return `words`, one per line, in NFC and without invisible characters or typographic variants.

    If `lowercase` is set, "İ" becomes "i", and "I" becomes "ı" if `dotless_i` is set too.
    """
    if words.isascii() and not dotless_i:
        return words.lower() if lowercase else words
    words = _INVISIBLE_SEQUENCE.sub(_keep_if_whole_word, words)
    for variant, replacement in _CHARACTER_VARIANTS.items():
        words = words.replace(variant, replacement)
    words = normalize("NFC", words)
    if lowercase:
        words = words.replace("I", "ı") if dotless_i else words
        # Some accents compose only with the lowercase letter, as in "ǰ".
        words = normalize("NFC", _DOTTED_I.sub("i", words.lower()))
    return _REDUNDANT_NON_JOINERS.sub("", words)


def _keep_if_whole_word(match: re.Match[str]) -> str:
    """Return the replacement for `match`, such that no word becomes empty."""
    start, end = match.span()
    neighbors = match.string[max(start - 1, 0) : start] + match.string[end : end + 1]
    return "" if neighbors.strip("\n") else match[0]
