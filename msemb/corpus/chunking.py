"""Regroups arbitrary chunks of text into blocks that can be tokenized independently."""

from collections.abc import Iterable, Iterator

import regex

from msemb.corpus.layout import TAB_TOKENIZER
from msemb.corpus.tokenizer import CHARACTER_CLASSES, Tokenizer
from msemb.corpus.word_rules import build_separator_pattern
from msemb.errors import MsembError

_MAX_UNSPLIT_LINE_LENGTH = 1 << 18
# The characters that end a URL, as the body of a character class.
URL_DELIMITERS = r'\s<>"“”«»\u3001\u3002\uff08\uff09\uff0c'


def iter_blocks(chunks: Iterable[str], tokenizer: Tokenizer, name: str) -> Iterator[str]:
    """Yield the text of `chunks` in blocks that end at a line end or, in a long line, between two tokens.

    Args:
        chunks: The text, split at arbitrary offsets.
        tokenizer: Determines which characters separate tokens.
        name: The name of the source, for error messages.
    """
    remainder = ""
    for chunk in chunks:
        text = remainder + chunk
        # A final CR may be the first half of a CRLF.
        block_end = text.rfind("\n") + 1
        block_end = text.rfind("\r", block_end, -1) + 1 or block_end
        if not block_end and len(text) > _MAX_UNSPLIT_LINE_LENGTH:
            separator = _find_last_separator(text, tokenizer)
            if separator is None:
                raise MsembError(
                    f"{name}: over {_MAX_UNSPLIT_LINE_LENGTH:,} characters without a separator, starting at "
                    f"{text[:20]!r}, exceed the token length limit. Remove them, or segment the text into words first"
                )
            block_end = separator.end()
        if block_end:
            yield text[:block_end]
        remainder = text[block_end:]
    if remainder:
        yield remainder


def get_character_classes(tokenizer: Tokenizer) -> tuple[str, str] | None:
    """Return the character classes that start and continue a run, or None if `tokenizer` has a user's pattern."""
    if tokenizer is TAB_TOKENIZER:
        return r"[^\t\r\n]", r"[^\t\r\n]"
    return CHARACTER_CLASSES[tokenizer.kind] if tokenizer.pattern is None else None


def _find_last_separator(text: str, tokenizer: Tokenizer) -> "regex.Match[str] | None":
    """Find a character, other than the last, after which `text` can be split: outside any URL or number if possible."""
    character_classes = get_character_classes(tokenizer)
    if tokenizer.keeps_contractions:
        separator = build_separator_pattern()
    else:
        separator = rf"(?!{character_classes[1]}).(?=.)" if character_classes else r"\s(?=.)"
    patterns = (f"(?={separator})[ \t]", f"(?={separator})[{URL_DELIMITERS}]", separator)
    matches = (regex.search(pattern, text, regex.V1 | regex.REVERSE | regex.DOTALL) for pattern in patterns)
    return next(filter(None, matches), None)
