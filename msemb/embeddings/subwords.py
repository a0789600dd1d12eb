"""Vectors for unseen and rare words, by ridge regression from character n-grams to the trained vectors.

Each query solves its own regression, on the words whose spelling is most similar. Nothing is fitted in advance or
stored, so it works for every checkpoint and vector file. The constants were tuned on held-out and rare words.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import batched
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from msemb.contexts.windows import NO_WORD
from msemb.models import Lexicon

if TYPE_CHECKING:
    from msemb.embeddings.ngrams import NgramIndex

MAX_INDEXED_WORDS = 500_000
"""The regression uses this many of the most frequent words, which bounds the memory of the index."""
SUPPORT_SIZE = 48
"""The number of similarly spelled words in one regression."""
RELIABLE_COUNT = 20
"""A word's ridge penalty is `1 + RELIABLE_COUNT / count`, since a rare word's vector is noisier."""
STEM_WEIGHT = 0.55
"""The additional coefficient of a frequent word that spans the whole query, and has a cosine of 1 with its estimate."""
AGREEMENT_SLOPE = 1.5
NEUTRAL_COSINE = 0.4
"""For a known query, a coefficient is scaled by `1 + AGREEMENT_SLOPE * (cosine - NEUTRAL_COSINE)`."""
WHITENING_EXPONENT = 0.22
"""An average of vectors overstates the top principal components. 0.5 would whiten fully."""
UNSEEN_OFFSET_SCALE = 1.0
KNOWN_OFFSET_SCALE = 1.4
"""An inferred vector's distance from the intercept, relative to the vocabulary's root mean square distance.

The regression shrinks toward the mean, which would make all inferred vectors similar to each other.
"""
MAX_SMOOTHED_COUNT = 3000
SMOOTHING_WEIGHT = 0.5
"""A known word adds its prediction with the weight `SMOOTHING_WEIGHT * log(MAX_SMOOTHED_COUNT / count)`."""
_VARIANCE_PRIOR = 0.05
_STATISTICS_SAMPLE_SIZE = 10_000
_QUERY_BATCH_SIZE = 64


class _Support(NamedTuple):
    """The words of one regression. Each field is `[support size]`."""

    word_ids: np.ndarray
    coefficients: np.ndarray
    stem_weights: np.ndarray


class _VectorStatistics(NamedTuple):
    """The distribution of a vocabulary's unit vectors."""

    mean: Tensor
    """`[dim]`."""
    intercept: Tensor
    """`[dim]`: as long as `mean`, but with nearly the same cosine with every word. `mean` is closer to rare words."""
    whitening_matrix: Tensor
    """`[dim, dim]`."""

    @classmethod
    def from_vectors(cls, vectors: Tensor) -> Self:
        unit_vectors = normalize(vectors.cpu(), dim=1)
        mean = unit_vectors.mean(dim=0)
        offsets = unit_vectors - mean
        variances, axes = torch.linalg.eigh(offsets.T @ offsets)
        variances = variances / variances.mean().clamp(min=1e-12) + _VARIANCE_PRIOR
        intercept = mean.norm() * normalize(axes @ (mean @ axes / variances), dim=0)
        whitening_matrix = (axes * variances**-WHITENING_EXPONENT) @ axes.T
        return cls(*(tensor.to(vectors.device) for tensor in (mean, intercept, whitening_matrix)))

    def compute_direction(self, offset: Tensor, scale: float) -> Tensor:
        """Return the unit vector `[dim]` for an estimated `offset` `[dim]` from the mean."""
        distance = scale * (1 - self.mean @ self.mean).clamp(min=0).sqrt()
        return normalize(self.intercept + distance * normalize(offset @ self.whitening_matrix, dim=0), dim=0)


class SubwordRegression:
    """Predicts a word's vector from its spelling.

    Args:
        words: The vocabulary, most frequent first.
        lexicon: The vectors of `words`.
        word_counts: `[vocab_size]`. Without counts, no known word is smoothed.
    """

    def __init__(self, words: list[str], lexicon: Lexicon, word_counts: Tensor | None) -> None:
        self._words, self._lexicon = words[:MAX_INDEXED_WORDS], lexicon
        self._counts = np.full(len(words), np.inf) if word_counts is None else word_counts.cpu().numpy().clip(min=1)
        self._statistics: dict[bool, _VectorStatistics] = {}

    def infer_vectors(self, words: Sequence[str], word_ids: Sequence[int], use_senses: bool = False) -> Tensor:
        """Return the vectors `[n, dim]` of `words`: zeros for an unseen word with no n-gram in the vocabulary.

        Args:
            words: Normalized words.
            word_ids: Their ids, or `NO_WORD`. A known word's vector is smoothed if the word is rare.
            use_senses: Predict sense vectors, which some models keep in another space than the global vectors.
        """
        ids = np.array(word_ids, np.int64)
        vectors = self._get_vectors(ids.clip(min=0), use_senses)
        vectors[torch.from_numpy(ids == NO_WORD)] = 0
        rows = np.flatnonzero((ids == NO_WORD) | (self._counts[ids] < MAX_SMOOTHED_COUNT)).tolist()
        # Not lazy: if calls to NumPy and torch alternated, each one's threads would busy-wait on the other's cores.
        supports = list(self._iter_supports([words[row] for row in rows], ids[rows]))
        for row, support in zip(rows, supports, strict=True):
            if len(support.word_ids):
                vectors[row] = self._predict_vector(support, ids[row], vectors[row], use_senses)
        return vectors

    def _predict_vector(self, support: _Support, word_id: int, trained_vector: Tensor, use_senses: bool) -> Tensor:
        """Return one word's vector `[dim]`. `trained_vector` is ignored if `word_id` is `NO_WORD`."""
        statistics, support_vectors = self._get_statistics(use_senses), self._get_vectors(support.word_ids, use_senses)
        support_offsets = normalize(support_vectors, dim=1) - statistics.mean
        coefficients = torch.from_numpy(support.coefficients).to(support_offsets)
        stem_weights = torch.from_numpy(support.stem_weights).to(support_offsets)

        def compute_cosines(estimate: Tensor) -> Tensor:
            # They reject accidental matches, such as "under" in "blundered".
            return torch.cosine_similarity(support_offsets, estimate[None]).clamp(min=0)

        if word_id == NO_WORD:
            coefficients = coefficients + stem_weights * compute_cosines(coefficients @ support_offsets)
            direction = statistics.compute_direction(coefficients @ support_offsets, UNSEEN_OFFSET_SCALE)
            return support_vectors.norm(dim=1).median() * direction
        weight = SMOOTHING_WEIGHT * math.log(MAX_SMOOTHED_COUNT / self._counts[word_id])
        trained_direction = normalize(trained_vector, dim=0)
        trained_offset = trained_direction - statistics.mean
        cosines = compute_cosines(trained_offset + weight * coefficients @ support_offsets)
        coefficients = coefficients * (1 + AGREEMENT_SLOPE * (cosines - NEUTRAL_COSINE)) + stem_weights * cosines
        offset = trained_offset + weight * coefficients @ support_offsets
        direction = statistics.compute_direction(offset, KNOWN_OFFSET_SCALE)
        return trained_vector.norm() * normalize(trained_direction.lerp(direction, min(weight, 1)), dim=0)

    def _iter_supports(self, words: Sequence[str], word_ids: np.ndarray) -> Iterator[_Support]:
        """Yield, for each word, its regression on the most similarly spelled other words."""
        for batch in batched(range(len(words)), _QUERY_BATCH_SIZE):
            similarities = self._index.compute_similarities([words[index] for index in batch])
            for index, start, stop in zip(batch, similarities.indptr, similarities.indptr[1:], strict=False):
                is_other = similarities.indices[start:stop] != word_ids[index]
                ids, values = similarities.indices[start:stop][is_other], similarities.data[start:stop][is_other]
                if len(ids) > SUPPORT_SIZE:
                    top_indices = np.argpartition(values, -SUPPORT_SIZE)[-SUPPORT_SIZE:]
                    ids, values = ids[top_indices], values[top_indices]
                penalties = 1 + RELIABLE_COUNT / self._counts[ids]
                coefficients = np.linalg.solve(self._index.compute_gram_matrix(ids) + np.diag(penalties), values)
                coverages = np.array([_compute_stem_coverage(self._words[word_id], words[index]) for word_id in ids])
                yield _Support(ids, coefficients, STEM_WEIGHT * coverages / penalties)

    def _get_vectors(self, word_ids: np.ndarray, use_senses: bool) -> Tensor:
        """Return a copy `[n, dim]` of the words' global vectors, or of their largest senses."""
        lexicon = self._lexicon
        ids = torch.from_numpy(word_ids).long().to(lexicon.device)
        if lexicon.global_vectors is None or (use_senses and not lexicon.shares_global_vectors):
            return lexicon.get_sense_vectors(ids, torch.zeros_like(ids))
        return lexicon.global_vectors[ids]

    def _get_statistics(self, use_senses: bool) -> _VectorStatistics:
        if use_senses not in self._statistics:
            sample_ids = np.arange(0, len(self._words), math.ceil(len(self._words) / _STATISTICS_SAMPLE_SIZE))
            self._statistics[use_senses] = _VectorStatistics.from_vectors(self._get_vectors(sample_ids, use_senses))
        return self._statistics[use_senses]

    @cached_property
    def _index(self) -> "NgramIndex":
        from msemb.embeddings.ngrams import NgramIndex  # SciPy is slow to import.

        return NgramIndex(self._words)


def _compute_stem_coverage(stem: str, word: str) -> float:
    """Return the fraction of `word` that is `stem`, whose last letter may be replaced, as in "happiness"; else 0."""
    stem, word = stem.lower(), word.lower()
    return (len(stem) - (stem not in word)) / len(word) if stem[:-1] in word else 0
