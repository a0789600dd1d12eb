"""Computes each word's shares and change, and ranks the words."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from msemb.comparison.groups import Group
from msemb.comparison.intervals import MIN_RELIABLE_OCCURRENCES, ShareEstimator, WordShares
from msemb.comparison.occurrence_store import OccurrenceStore
from msemb.comparison.significance import PermutationTest, compute_q_values, refine_p_values
from msemb.comparison.units import UnitCounts, UnitLayout

SIGNIFICANCE_LEVEL = 0.05

_NUMERAL = re.compile(r"[\W\d_]+(st|nd|rd|th|s)?")


class WordChange(NamedTuple):
    """A row of changes.csv. The defaults are those of a word with one sense."""

    word: str
    js_distance: float = 0.0
    p_value: float = 1.0
    q_value: float = 1.0
    occurrence_count: int = 0
    rising_sense: int | None = None
    falling_sense: int | None = None
    adjusted_distance: float = 0.0


def analyze_words(
    words: Sequence[str], store: OccurrenceStore, groups: Sequence[Group], layout: UnitLayout, seed: int
) -> tuple[list[WordChange], dict[str, WordShares]]:
    """Return the changes of the words in `store`, most changed first, and their shares.

    Args:
        words: The vocabulary.
        store: The occurrences.
        groups: The sorted groups.
        layout: The units to resample.
        seed: The random seed.
    """
    compared_count = sum(group.is_compared for group in groups)

    def read_compared_units(word_id: int, units: UnitCounts | None = None) -> UnitCounts:
        units = units or layout.sum_by_unit(store.iter_occurrences(word_id))
        unit_count = np.searchsorted(units.groups, compared_count)
        return UnitCounts._make(values[:unit_count] for values in units)

    estimator, rng = ShareEstimator(int(layout.unit_counts.max()), seed), np.random.default_rng([seed, 1])
    shares, tests = {}, {}
    word_ids = np.flatnonzero(store.word_counts).tolist()
    for word_id in tqdm(word_ids, desc="Testing", unit=" words", leave=False, delay=1, disable=None):
        units = layout.sum_by_unit(store.iter_occurrences(word_id))
        shares[words[word_id]] = estimator.estimate_shares(units)
        tests[word_id] = PermutationTest(read_compared_units(word_id, units), rng)
    refine_p_values(tests, read_compared_units, rng)
    q_values = compute_q_values(np.array([test.p_value for test in tests.values()]))
    changes = [
        WordChange(
            words[word_id],
            math.sqrt(test.divergence),
            test.p_value,
            q_value,
            int(store.word_counts[word_id]),
            *_find_rising_and_falling_senses(shares[words[word_id]], compared_count),
            math.sqrt(test.excess_divergence),
        )
        for (word_id, test), q_value in zip(tests.items(), q_values.tolist(), strict=True)
    ]
    return sorted(changes, key=_get_sort_key), shares


def _find_rising_and_falling_senses(word_shares: WordShares, compared_count: int) -> tuple[int | None, int | None]:
    """Compare the first and the last group that have `MIN_RELIABLE_OCCURRENCES`, or else any occurrence."""
    compared_mask = word_shares.groups < compared_count
    reliable_mask = compared_mask & (word_shares.occurrence_counts >= MIN_RELIABLE_OCCURRENCES)
    shares = word_shares.shares[reliable_mask if reliable_mask.sum() >= 2 else compared_mask]
    if len(shares) < 2 or not (differences := shares[-1] - shares[0]).any():
        return None, None
    return int(differences.argmax()), int(differences.argmin())


def _get_sort_key(change: WordChange) -> tuple[bool, bool, float, float]:
    """Rank numerals last: the contexts of a year or a session's number change with time, but its meaning doesn't."""
    is_numeral = bool(_NUMERAL.fullmatch(change.word))
    return is_numeral, change.q_value >= SIGNIFICANCE_LEVEL, -change.adjusted_distance, change.p_value
