"""Finds the tokens of a block as byte ranges, with a Numba kernel. The tokens are the same as `Tokenizer`'s."""

import sys
from functools import cache
from typing import NamedTuple

import numpy as np
import regex

from msemb.corpus.chunking import get_character_classes
from msemb.corpus.tokenizer import Tokenizer
from msemb.corpus.word_rules import ELISIONS, WORD_CLASSES
from msemb.kernels import tokenization as kernels
from msemb.kernels.word_joining import join_runs

_LF, _CR = 10, 13
_PACKED_ELISIONS = np.array([int.from_bytes(stem.encode()) for stem in ELISIONS], np.int64)


class TokenRanges(NamedTuple):
    """Token i is the UTF-8 bytes `text[starts[i]:ends[i]]`. `text` ends with `PADDING_BYTES` extra bytes."""

    text: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def from_lines(cls, lines: str) -> "TokenRanges":
        """Make one token of each LF-terminated line."""
        text = pad_bytes(lines.encode("utf-8", "replace"))
        ends = np.flatnonzero(text == _LF)
        return cls(text, np.append(0, ends + 1)[:-1], ends)


def scan_words(text: str, encoded: bytes, tokenizer: Tokenizer) -> tuple[TokenRanges, np.ndarray, np.ndarray]:
    """Return the tokens of a block, not necessarily normalized, and their starts and ends `[tokens]` in `encoded`.

    Args:
        text: The block.
        encoded: `text` as UTF-8.
        tokenizer: The tokenization rules. A user's pattern is matched in Python, not by the kernel. Phrases are not
            joined.
    """
    padded = pad_bytes(encoded)
    character_classes = get_character_classes(tokenizer)
    if character_classes is None:
        spans = tokenizer.without_phrases().spans(text)
        character_offsets = np.flatnonzero(~is_continuation_byte(padded))
        tokens = TokenRanges.from_lines("".join(f"{token}\n" for _, _, token in spans))
        character_spans = np.array([span[:2] for span in spans], np.int64).reshape(-1, 2)
        starts, ends = character_offsets[character_spans.T.copy()]
        return tokens, starts, ends
    boundaries = np.empty(len(encoded) + 2, np.int64)
    flags = _build_character_flags(WORD_CLASSES if tokenizer.keeps_contractions else character_classes)
    boundary_count = kernels.find_token_boundaries(padded[: len(encoded)], flags, boundaries)
    if tokenizer.keeps_contractions:
        boundary_count = join_runs(padded, flags, _PACKED_ELISIONS, boundaries[:boundary_count])
    starts, ends = boundaries[0:boundary_count:2].copy(), boundaries[1:boundary_count:2].copy()
    return TokenRanges(padded, starts, ends), starts, ends


def is_continuation_byte(text: np.ndarray) -> np.ndarray:
    """Return the mask of the bytes of `text`, which is UTF-8 as uint8 `[bytes]`, that don't start a character."""
    return text & 0xC0 == 0x80


def find_line_ends(encoded: bytes) -> np.ndarray:
    """Return the offset of the last byte of each line terminator: an LF, or a CR that no LF follows."""
    data = np.frombuffer(encoded, np.uint8)
    line_end_mask = data == _LF
    if b"\r" in encoded:
        line_end_mask |= (data == _CR) & ~np.append(line_end_mask[1:], False)
    return np.flatnonzero(line_end_mask)


def pad_bytes(encoded: bytes) -> np.ndarray:
    return np.frombuffer(bytearray().join((encoded, bytes(kernels.PADDING_BYTES))), np.uint8)


@cache
def _build_character_flags(character_classes: tuple[str, ...]) -> np.ndarray:
    """Return uint16 `[code points]`: the kernels' lookup table, in which bit i is set for `character_classes[i]`."""
    all_characters = np.arange(sys.maxunicode + 1, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    flags = np.zeros(len(all_characters), np.uint16)
    for bit, character_class in enumerate(character_classes):
        for match in regex.finditer(f"{character_class}+", all_characters, regex.V1):
            flags[match.start() : match.end()] |= 1 << bit
    return flags
