"""The rules of `tokenizer=words`: the word boundaries of Unicode (UAX #29), tailored as docs/tokenization.md lists.

A word is one or more runs of letters and digits, with a joiner such as the apostrophe of "won't" between each two.
The patterns here and `kernels.word_joining` both take their characters and lists from this module.
"""

import re
from functools import cache
from typing import NamedTuple

import regex

APOSTROPHES = "'\u2018\u2019\uff07"
# The soft hyphen, the word joiner, invisible operators and bidirectional controls, as the body of a character class.
INVISIBLE_CHARACTERS = "\xad\u061c\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u206f"
# Each is a token of its own, with its apostrophe. The kernel needs at most eight lowercase ASCII letters.
ELISIONS = (
    *("c", "d", "j", "l", "m", "n", "s", "t", "qu", "jusqu", "lorsqu", "puisqu", "quoiqu"),
    *("v", "un", "all", "coll", "dall", "dell", "nell", "pell", "sull", "quell", "quest"),
    *("gl", "agl", "dagl", "degl", "negl", "sugl"),
)

# The added characters are Armenian and Hebrew punctuation that UAX #29 classifies as letters.
_RUN_START = r"\p{L}\p{N}\p{WB=Numeric}\u055a-\u055c\u055e\u05f3"
_EXTEND = r"\p{M}\u200c\u200d[\p{WB=Format}--\ufeff]"
_MID_LETTER_OR_NUMBER = r"\p{WB=MidNumLet}'"


class WordClasses(NamedTuple):
    """The character classes of the rules, in `regex.V1` syntax. Most are named after a Word_Break value."""

    run_start: str = f"[{_RUN_START}]"
    run_continue: str = f"[{_RUN_START}{_EXTEND}]"
    extend: str = f"[{_EXTEND}]"
    invisible: str = f"[{INVISIBLE_CHARACTERS}]"
    letter: str = rf"[[\p{{WB=ALetter}}\p{{WB=Hebrew_Letter}}]&&[{_RUN_START}]]"
    hebrew_letter: str = r"\p{WB=Hebrew_Letter}"
    numeric: str = r"\p{WB=Numeric}"
    mid_letter: str = rf"[\p{{WB=MidLetter}}{_MID_LETTER_OR_NUMBER}]"
    mid_number: str = rf"[\p{{WB=MidNum}}{_MID_LETTER_OR_NUMBER}]"
    connector: str = r"\p{Pc}"
    apostrophe: str = f"[{APOSTROPHES}]"


WORD_CLASSES = WordClasses()


@cache
def compile_word_pattern(is_ascii: bool) -> re.Pattern[str]:
    """Return the pattern whose only group is a token. If `is_ascii`, it is a faster one for ASCII text only."""
    if is_ascii:
        return re.compile(_build_word_pattern(WordClasses(*map(_restrict_to_ascii, WORD_CLASSES))))
    return regex.compile(_build_word_pattern(WORD_CLASSES), regex.V1)


def build_separator_pattern() -> str:
    """Return a `regex.V1` pattern for a character after which text can be split without changing its tokens."""
    classes = WORD_CLASSES
    token_parts = (classes.run_continue, classes.apostrophe, classes.connector, _build_joiner_pattern(classes))
    return f"(?!{'|'.join(token_parts)}).(?=(?!{classes.extend}).)"


def _build_word_pattern(classes: WordClasses) -> str:
    run, invisibles = f"{classes.run_start}{classes.run_continue}*+", _repeat_class(classes.invisible)
    final_s = f"{classes.apostrophe}[sS]{invisibles}(?!{classes.run_continue})"
    elisions = "|".join("".join(f"[{letter}{letter.upper()}]{invisibles}" for letter in stem) for stem in ELISIONS)
    hebrew_apostrophe = f"(?:(?<={classes.hebrew_letter}{_repeat_class(classes.extend)})(?!{final_s})')?"
    alternatives = [
        final_s,
        f"(?={run}{classes.apostrophe})(?:{elisions})(?!{final_s}){classes.apostrophe}",
        f"{run}(?:(?!{final_s})(?:{_build_joiner_pattern(classes)}){run})*+"
        + (hebrew_apostrophe if classes.hebrew_letter else ""),
    ]
    # The first alternative and the lookahead only save time: most runs are followed by a space, and end their word.
    return f"({run}(?= |[.,] )|(?={classes.run_start}|{classes.apostrophe})(?:{'|'.join(alternatives)}))"


def _build_joiner_pattern(classes: WordClasses) -> str:
    """Return a pattern for the text that joins two runs: rules WB6 to WB7c and WB11 to WB13b of UAX #29."""
    extends = _repeat_class(classes.extend)
    sides_and_middles = [
        (classes.letter, classes.mid_letter),
        (classes.numeric, classes.mid_number),
        (classes.hebrew_letter, '"'),
    ]
    joiners = [f"{middle}(?<={side}{extends}.){extends}(?={side})" for side, middle in sides_and_middles if side]
    return "|".join([*joiners, f"(?:{classes.connector}{extends})++"])


def _repeat_class(character_class: str) -> str:
    return character_class and f"{character_class}*+"


def _restrict_to_ascii(character_class: str) -> str:
    """Return the ASCII members of `character_class` in the syntax of `re`, or "" if it has none."""
    members = "".join(regex.findall(character_class, "".join(map(chr, range(128))), regex.V1))
    return members and f"[{re.escape(members)}]"
