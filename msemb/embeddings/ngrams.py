"""Character n-gram features of words, and an inverted index over them."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

MIN_NGRAM_LENGTH = 3
MAX_NGRAM_LENGTH = 7
"""Lengths count a boundary marker at each end of the word."""
MAX_WORD_LENGTH = 64
"""Later characters are ignored, which bounds the cost of a word."""
INITIAL_NGRAM_WEIGHT = 1.5
FINAL_NGRAM_WEIGHT = 0.6
"""An n-gram at the end of a word is often an inflection, which says little about the meaning."""
_FIRST_CJK_CODE_POINT = 0x2E80
_BOUNDARY = "\0"
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def hash_ngrams(words: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the word index, 64-bit hash and weight, each `[n-grams]`, of the n-grams of the lowercased `words`.

    The weight favors long and initial n-grams. A CJK character carries about as much as a morpheme, so n-grams that
    start with one may have any length.
    """
    padded_words = [f"{_BOUNDARY}{word[:MAX_WORD_LENGTH].lower()}{_BOUNDARY}" for word in words]
    code_points = np.frombuffer("".join(padded_words).encode("utf-32-le", "surrogatepass"), np.uint32)
    word_lengths = np.fromiter(map(len, padded_words), np.int64, len(words))
    word_indices = np.arange(len(words), dtype=np.int32).repeat(word_lengths)
    remaining_lengths = word_lengths.cumsum()[word_indices] - np.arange(len(code_points))
    is_cjk = code_points >= _FIRST_CJK_CODE_POINT
    start_weights = np.where(code_points == ord(_BOUNDARY), np.float32(INITIAL_NGRAM_WEIGHT), 1)
    hashes, parts = np.ones(len(code_points), np.uint64), []
    for length in range(1, MAX_NGRAM_LENGTH + 1):
        hashes = hashes * _HASH_MULTIPLIER + np.roll(code_points, 1 - length)
        mask = (remaining_lengths >= length) & (is_cjk | (length >= MIN_NGRAM_LENGTH))
        weights = length**0.5 * start_weights[mask]
        weights[remaining_lengths[mask] == length] *= FINAL_NGRAM_WEIGHT
        parts.append((word_indices[mask], hashes[mask], weights))
    indices, hashes, weights = map(np.concatenate, zip(*parts, strict=True))
    return indices, hashes, weights


class NgramIndex:
    """A vocabulary as sparse unit vectors of weighted n-grams, so that a dot product compares two spellings."""

    def __init__(self, words: Sequence[str]) -> None:
        word_indices, hashes, weights = hash_ngrams(words)
        self._hashes, columns, self._frequencies = np.unique(hashes, return_inverse=True, return_counts=True)
        self._vocab_size = len(words)
        weights = self._scale_weights(word_indices, weights, self._frequencies[columns])
        self._features = csr_array((weights, (word_indices, columns)), shape=(len(words), len(self._hashes)))
        self._postings = self._features.T.tocsr()

    def compute_similarities(self, words: Sequence[str]) -> csr_array:
        """Return the dot products `[words, vocab_size]`. They are 0 for words with no n-gram in common."""
        word_indices, hashes, weights = hash_ngrams(words)
        columns = np.searchsorted(self._hashes, hashes).clip(max=len(self._hashes) - 1)
        is_known = self._hashes[columns] == hashes
        weights = self._scale_weights(word_indices, weights, np.where(is_known, self._frequencies[columns], 1))
        coordinates = word_indices[is_known], columns[is_known]
        return csr_array((weights[is_known], coordinates), shape=(len(words), len(self._hashes))) @ self._postings

    def compute_gram_matrix(self, word_ids: np.ndarray) -> np.ndarray:
        """Return the dot products `[n, n]` among `word_ids` `[n]`."""
        rows = self._features[word_ids]
        # A sparse product would take time in proportion to the number of n-grams in the whole vocabulary.
        used_columns, columns = np.unique(rows.indices, return_inverse=True)
        dense_rows = csr_array((rows.data, columns, rows.indptr), shape=(len(word_ids), len(used_columns))).toarray()
        return dense_rows @ dense_rows.T

    def _scale_weights(self, word_indices: np.ndarray, weights: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
        """Return `weights` `[n-grams]` times their inverse frequency weights, with unit norm in each word."""
        weights = weights * np.log1p(self._vocab_size / frequencies)
        return (weights / np.sqrt(np.bincount(word_indices, weights**2))[word_indices]).astype(np.float32)
