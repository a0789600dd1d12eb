"""Smooth inverse frequency (SIF) weighting (Arora et al., 2017), combined with distance weighting."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from msemb.contexts.batch import ContextBatch
from msemb.contexts.vectors import sum_context_vectors
from msemb.contexts.windows import NO_WORD

SIF_SMOOTHING = 1e-3
"""The relative frequency at which a word's weight is 0.5."""


@dataclass(frozen=True, eq=False)
class SIFEncoder:
    """A `ContextEncoder` that sums centered word vectors with SIF and distance weights, giving float64 unit vectors."""

    vectors: Tensor
    """`[vocab_size, dim]`."""
    width: int
    word_weights: Tensor
    """`[vocab_size]`."""
    mean_vector: Tensor
    """`[dim]`: the expected vector of a context word under `word_weights`."""

    @classmethod
    def from_frequencies(cls, vectors: Tensor, frequencies: Tensor, width: int) -> Self:
        """Build an encoder from word `vectors` `[vocab_size, dim]` and relative `frequencies` `[vocab_size]`."""
        weights = compute_sif_weights(frequencies)
        return cls(vectors, width, weights, (frequencies * weights) @ vectors / (frequencies @ weights))

    @classmethod
    def from_ranks(cls, vectors: Tensor, width: int) -> Self:
        """Build an encoder for `vectors` sorted by descending frequency, estimating frequencies by Zipf's law."""
        ranks = torch.arange(1, len(vectors) + 1, device=vectors.device)
        return cls.from_frequencies(vectors, 1 / (ranks * math.log(2 * len(vectors))), width)

    def encode(self, batch: ContextBatch) -> Tensor:
        weights = compute_distance_weights(batch.word_ids) * self.word_weights[batch.word_ids]
        sums = sum_context_vectors(self.vectors, batch.word_ids, weights)
        return normalize((sums - weights.sum(dim=1, keepdim=True) * self.mean_vector).double(), dim=1)


def compute_sif_weights(frequencies: Tensor) -> Tensor:
    """Map relative word frequencies to weights: near 1 for most words, and near 0 for function words."""
    return SIF_SMOOTHING / (SIF_SMOOTHING + frequencies)


def compute_distance_weights(context_ids: Tensor) -> Tensor:
    """Return `1 / sqrt(distance to the target)` for each of `context_ids` `[n, 2 * width]`; 0 at `NO_WORD`."""
    return (context_ids != NO_WORD) * _get_column_weights(context_ids.shape[1] // 2, context_ids.device)


@cache
def _get_column_weights(width: int, device: torch.device) -> Tensor:
    right_weights = torch.arange(1.0, width + 1, device=device).rsqrt()
    return torch.cat([right_weights.flip(0), right_weights])
