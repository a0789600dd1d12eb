"""Sense shares by group, with 95% intervals from a Bayesian bootstrap over documents."""

from typing import NamedTuple

import numpy as np

from msemb.comparison.units import UnitCounts

REPLICATE_COUNT = 999
MIN_RELIABLE_OCCURRENCES = 5
"""With fewer in a group, an interval spans most of the range from 0 to 1."""

_TAIL_LENGTH = 25
"""(REPLICATE_COUNT + 1) * 2.5%."""


class WordShares(NamedTuple):
    """A word's senses in the `n` groups in which it occurs."""

    groups: np.ndarray
    """`[n]`, ascending indices into the sorted groups."""
    occurrence_counts: np.ndarray
    """`[n]`."""
    shares: np.ndarray
    """`[n, senses]`, as are `low` and `high`."""
    low: np.ndarray
    high: np.ndarray


class ShareEstimator:
    """Resamples units with exponential weights, which all words share.

    A plain bootstrap gives an interval of zero width if a group's few documents agree. So each bound also resamples one
    average document that is entirely against it. For documents of one occurrence, that is the Clopper-Pearson interval.

    Args:
        max_unit_count: The number of units of the largest group.
        seed: The random seed.
    """

    def __init__(self, max_unit_count: int, seed: int) -> None:
        weights = np.random.default_rng(seed).standard_exponential((max_unit_count + 1, REPLICATE_COUNT), np.float32)
        self._extra_weights, self._weights = weights[0], weights[1:]

    def estimate_shares(self, units: UnitCounts) -> WordShares:
        groups, starts, unit_counts = np.unique(units.groups, return_index=True, return_counts=True)
        sums, occurrence_counts = (np.add.reduceat(values, starts) for values in units[:2])
        shares = sums / sums.sum(axis=1, keepdims=True)
        counts = units.counts.astype(np.float32)
        # `[groups, senses, replicates]`
        replicates = np.stack([block.T @ self._weights[: len(block)] for block in np.split(counts, starts[1:])])
        extra_counts = (occurrence_counts / unit_counts).astype(np.float32)[:, None, None] * self._extra_weights
        totals = replicates.sum(axis=1, keepdims=True) + extra_counts
        low = np.partition(replicates / totals, _TAIL_LENGTH - 1)[..., _TAIL_LENGTH - 1]
        high = np.partition((replicates + extra_counts) / totals, -_TAIL_LENGTH)[..., -_TAIL_LENGTH]
        return WordShares(groups, occurrence_counts, shares, np.minimum(low, shares), np.clip(high, shares, 1))
