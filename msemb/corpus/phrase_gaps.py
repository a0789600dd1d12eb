"""Encodes the gaps between the scanned tokens of a block."""

import numpy as np

from msemb.corpus.phrases import MAX_GAP_LENGTH, PLAIN_GAP, encode_gap
from msemb.corpus.scanner import TokenRanges, pad_bytes
from msemb.corpus.word_table import WordTable

_SPACE = ord(" ")
_MAX_GAP_BYTES = 4 * MAX_GAP_LENGTH + 1  # Any longer gap has over MAX_GAP_LENGTH characters.


class GapEncoder:
    """Encodes the gaps of consecutive blocks of one text."""

    def __init__(self) -> None:
        self._pending_gap = b""  # The text after the last token so far.

    def encode_block(self, encoded: bytes, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return uint8 `[tokens]`: the code of the gap before each token `encoded[starts[i]:ends[i]]`."""
        codes = np.full(len(starts), PLAIN_GAP, np.uint8)
        if not len(starts):
            self._pending_gap = (self._pending_gap + encoded[:_MAX_GAP_BYTES])[:_MAX_GAP_BYTES]
            return codes
        codes[0] = encode_gap((self._pending_gap + encoded[: starts[0]])[:_MAX_GAP_BYTES].decode(errors="replace"))
        self._pending_gap = encoded[ends[-1] :][:_MAX_GAP_BYTES]
        text, gap_starts, gap_ends = pad_bytes(encoded), ends[:-1], starts[1:]
        # Most gaps are empty or a single space. Each distinct one of the others is decoded once.
        indices = np.flatnonzero(gap_ends - gap_starts > (text[gap_starts] == _SPACE))
        table = WordTable()
        gap_ids = table.add_tokens(TokenRanges(text, gap_starts[indices], gap_ends[indices]))
        codes[indices + 1] = np.array(list(map(encode_gap, table.decode_words())), np.uint8)[gap_ids]
        return codes
