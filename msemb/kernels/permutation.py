"""The permutation test of the Jensen-Shannon divergence between groups."""

import numpy as np
from numba import njit


@njit(nogil=True, cache=True, error_model="numpy")
def compute_divergence(counts: np.ndarray, groups: np.ndarray, table: np.ndarray) -> float:
    """Return the weighted Jensen-Shannon divergence of the groups' sense distributions, in bits.

    Args:
        counts: float64 `[units, senses]`, each unit's summed sense probabilities.
        groups: int32 `[units]`, each unit's row of `table`.
        table: float64 `[groups, senses]`, overwritten with the sums by group.
    """
    table[:] = 0.0
    for unit in range(len(groups)):
        row = np.uint32(groups[unit])  # An unsigned index needs no wraparound check.
        for sense in range(counts.shape[1]):
            table[row, sense] += counts[unit, sense]
    total, information = table.sum(), 0.0
    for group in range(len(table)):
        for count in table[group]:
            information += _multiply_by_log(count)
        information -= _multiply_by_log(table[group].sum())
    for sense in range(table.shape[1]):
        information -= _multiply_by_log(table[:, sense].sum())
    return max(0.0, (information + _multiply_by_log(total)) / total)


@njit(nogil=True, cache=True, error_model="numpy")
def permute_groups(
    counts: np.ndarray, groups: np.ndarray, threshold: float, max_exceedances: int, seed: int, divergences: np.ndarray
) -> int:
    """Fill `divergences` with those of random permutations of `groups`, and return the number filled.

    Args:
        counts: As for `compute_divergence`.
        groups: int32 `[units]`, from 0. Shuffled in place.
        threshold: A divergence of at least this value is an exceedance.
        max_exceedances: The number of exceedances after which to stop.
        seed: The initial state of the generator.
        divergences: float64 `[max permutations]`, overwritten.
    """
    table = np.empty((groups.max() + 1, counts.shape[1]))
    state, exceedance_count = np.uint64(seed), 0
    for permutation in range(len(divergences)):
        for unit in range(len(groups) - 1, 0, -1):
            # Knuth's 64-bit linear congruential generator, of which only the high bits are used.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = ((state >> np.uint64(32)) * np.uint64(unit + 1)) >> np.uint64(32)
            groups[unit], groups[other] = groups[other], groups[unit]
        divergences[permutation] = compute_divergence(counts, groups, table)
        exceedance_count += divergences[permutation] >= threshold
        if exceedance_count >= max_exceedances:
            return permutation + 1
    return len(divergences)


@njit(inline="always")
def _multiply_by_log(value: float) -> float:
    return value * np.log2(value) if value > 0.0 else 0.0
