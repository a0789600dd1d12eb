"""Sequential permutation tests for a whole vocabulary, with the Benjamini-Hochberg correction.

One word among m needs p < 0.05 / m, so a fixed number of permutations is either too coarse or too slow. A word's test
therefore stops at a fixed number of exceedances (Besag and Clifford 1991). Those that have not stopped continue until
a word without any exceedance has q <= `Q_RESOLUTION`. That takes about m / `Q_RESOLUTION` permutations in total.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from msemb.comparison.units import UnitCounts
from msemb.kernels.permutation import compute_divergence, permute_groups

Q_RESOLUTION = 0.005

_MAX_EXCEEDANCES = 20
_INITIAL_PERMUTATIONS = 100
_MIN_FINAL_PERMUTATIONS = 500
_MAX_BATCH_PERMUTATIONS = 10_000
"""Bounds the duration of a kernel call, during which Ctrl-C has no effect."""
_TIE_TOLERANCE = 1e-10
_NULL_STANDARD_DEVIATIONS = 3
_SHRINKAGE_COUNT = 100
"""The excess of a word with this many occurrences is halved: its senses were induced from few contexts."""


class PermutationTest:
    """One word's test of the null hypothesis that the groups of the units in which it occurs are exchangeable.

    Attributes:
        divergence: The Jensen-Shannon divergence, in bits.
        excess_divergence: Its excess over the upper range of the null distribution, shrunk for a rare word.
    """

    def __init__(self, units: UnitCounts, rng: np.random.Generator) -> None:
        self.divergence = self.excess_divergence = 0.0
        self.permutation_count = self.exceedance_count = 0
        groups = _renumber_groups(units)
        if not groups.any():
            self.permutation_count = self.exceedance_count = _MAX_EXCEEDANCES
            return
        self.divergence = compute_divergence(units.counts, groups, np.empty((groups.max() + 1, units.counts.shape[1])))
        null = self._run_permutations(units, groups, _INITIAL_PERMUTATIONS, _INITIAL_PERMUTATIONS, rng)
        excess = max(self.divergence - null.mean() - _NULL_STANDARD_DEVIATIONS * null.std(), 0.0)
        self.excess_divergence = excess / (1 + _SHRINKAGE_COUNT / units.occurrence_counts.sum())

    @property
    def is_finished(self) -> bool:
        return self.exceedance_count >= _MAX_EXCEEDANCES

    @property
    def p_value(self) -> float:
        return (self.exceedance_count + 1) / (self.permutation_count + 1)

    def add_permutations(self, units: UnitCounts, permutation_count: int, rng: np.random.Generator) -> None:
        """Continue until the test is finished, or has `permutation_count` permutations."""
        groups = _renumber_groups(units)
        while not self.is_finished and self.permutation_count < permutation_count:
            batch_size = min(permutation_count - self.permutation_count, _MAX_BATCH_PERMUTATIONS)
            self._run_permutations(units, groups, batch_size, _MAX_EXCEEDANCES - self.exceedance_count, rng)

    def _run_permutations(
        self, units: UnitCounts, groups: np.ndarray, max_count: int, max_exceedances: int, rng: np.random.Generator
    ) -> np.ndarray:
        divergences, threshold = np.empty(max_count), self.divergence - _TIE_TOLERANCE
        count = permute_groups(
            units.counts, groups, threshold, max_exceedances, int(rng.integers(1 << 63)), divergences
        )
        self.permutation_count += count
        self.exceedance_count += int(np.count_nonzero(divergences[:count] >= threshold))
        return divergences[:count]


def refine_p_values(
    tests: Mapping[int, PermutationTest], read_units: Callable[[int], UnitCounts], rng: np.random.Generator
) -> None:
    """Extend the unfinished `tests`, which are by word id, until their p-values can survive the correction."""
    permutation_count, next_count = 0, _INITIAL_PERMUTATIONS
    while unfinished_ids := [word_id for word_id, test in tests.items() if not test.is_finished]:
        extreme_count = sum(not tests[word_id].exceedance_count for word_id in unfinished_ids)
        required_count = len(tests) / (Q_RESOLUTION * max(extreme_count, 1))
        if permutation_count >= max(required_count, _MIN_FINAL_PERMUTATIONS):
            return
        # The margin allows for the words that have their first exceedance in this round.
        next_count = min(10 * next_count, max(math.ceil(1.2 * required_count), _MIN_FINAL_PERMUTATIONS))
        for word_id in unfinished_ids:
            tests[word_id].add_permutations(read_units(word_id), next_count, rng)
        permutation_count = next_count


def compute_q_values(p_values: np.ndarray) -> np.ndarray:
    """Return the Benjamini-Hochberg adjusted values of `p_values` `[tests]`."""
    # Importing scipy.stats for `false_discovery_control` would add seconds to the command.
    order, q_values = np.argsort(p_values)[::-1], np.empty(len(p_values))
    q_values[order] = np.minimum.accumulate(p_values[order] * len(p_values) / np.arange(len(p_values), 0, -1))
    return q_values


def _renumber_groups(units: UnitCounts) -> np.ndarray:
    """Return the groups of `units`, numbered consecutively from 0."""
    return np.unique(units.groups, return_inverse=True)[1].astype(np.int32)
