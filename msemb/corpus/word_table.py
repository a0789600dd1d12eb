"""Interns and counts words in flat arrays, with much less time and memory than a dict."""

from itertools import pairwise

import numpy as np

from msemb.corpus.scanner import TokenRanges
from msemb.corpus.tokenizer import Tokenizer
from msemb.kernels import tokenization as kernels

_NORMALIZATION_BATCH_SIZE = 1 << 15
_MAX_LOAD_FACTOR = 0.65


class WordTable:
    """A hash table of `size` distinct words, with ids in order of first occurrence."""

    def __init__(self) -> None:
        self._reset_arrays()

    @property
    def text(self) -> np.ndarray:
        """uint8 `[bytes]`: the words as UTF-8, each followed by an LF."""
        return self._word_bytes[: self._offsets[self.size]]

    @property
    def offsets(self) -> np.ndarray:
        """int64 `[size + 1]`: the start of each word in `text`, then the length of `text`."""
        return self._offsets[: self.size + 1]

    @property
    def counts(self) -> np.ndarray:
        """int64 `[size]`: the count of each word."""
        return self._counts[: self.size]

    def decode_words(self) -> list[str]:
        """Return the words in id order."""
        text = self.text.tobytes()
        return [text[start : end - 1].decode(errors="surrogatepass") for start, end in pairwise(self.offsets.tolist())]

    def add_tokens(self, tokens: TokenRanges, counts: np.ndarray | int = 1) -> np.ndarray:
        """Intern `tokens`, add `counts` (a scalar or `[tokens]`) to their counts, and return their ids `[tokens]`."""
        token_count = len(tokens.starts)
        byte_count = int(tokens.ends.sum() - tokens.starts.sum()) + token_count
        self._reserve_capacity(self.size + token_count, len(self.text) + byte_count)
        ids = self._intern_tokens(tokens)
        np.add.at(self._counts, ids, counts)
        return ids

    def normalize_and_sort(self, tokenizer: Tokenizer) -> np.ndarray:
        """Merge words with the same normalized form, sort stably by descending count, and return old id -> new id.

        Normalizing each surface form once is much cheaper than normalizing each token.
        """
        text, offsets, counts = self.text, self.offsets, self.counts
        self._reset_arrays()
        merged_ids = np.empty(len(counts), np.int32)
        for start in range(0, len(counts), _NORMALIZATION_BATCH_SIZE):
            stop = min(start + _NORMALIZATION_BATCH_SIZE, len(counts))
            normalized = tokenizer.normalize(text[offsets[start] : offsets[stop]].tobytes().decode())
            merged_ids[start:stop] = self.add_tokens(TokenRanges.from_lines(normalized), counts[start:stop])

        text, offsets, counts = self._word_bytes, self.offsets, self.counts
        self._reset_arrays()
        order = np.argsort(-counts, kind="stable")
        ranks = np.empty(len(order), np.int32)
        ranks[order] = self.add_tokens(TokenRanges(text, offsets[order], offsets[order + 1] - 1), counts[order])
        return ranks[merged_ids]

    def _reset_arrays(self) -> None:
        self.size = 0
        self._slots = np.zeros((1, 2), np.uint64)
        self._word_bytes = np.zeros(kernels.PADDING_BYTES, np.uint8)
        self._offsets = np.zeros(1, np.int64)
        self._counts = np.zeros(0, np.int64)

    def _intern_tokens(self, tokens: TokenRanges) -> np.ndarray:
        ids = np.empty(len(tokens.starts), np.int64)
        self.size = kernels.intern_tokens(*tokens, ids, self._slots, self._word_bytes, self._offsets, self.size)
        return ids

    def _reserve_capacity(self, word_count: int, byte_count: int) -> None:
        self._word_bytes = _grow_array(self._word_bytes, byte_count + kernels.PADDING_BYTES)
        self._offsets = _grow_array(self._offsets, word_count + 1)
        self._counts = _grow_array(self._counts, word_count)
        if word_count > _MAX_LOAD_FACTOR * len(self._slots):
            self._slots = np.zeros((1 << int(word_count / _MAX_LOAD_FACTOR).bit_length(), 2), np.uint64)
            # Rehash. Reinserted in order, the words keep their ids, and their bytes are copied onto themselves.
            existing_words = TokenRanges(self._word_bytes, self.offsets[:-1], self.offsets[1:] - 1)
            self.size = 0
            self._intern_tokens(existing_words)


def _grow_array(array: np.ndarray, min_length: int) -> np.ndarray:
    if min_length <= len(array):
        return array
    grown = np.zeros(min_length * 3 // 2, array.dtype)
    grown[: len(array)] = array
    return grown
