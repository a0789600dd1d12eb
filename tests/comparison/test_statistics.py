from itertools import combinations

import numpy as np
import pytest
from scipy.stats import binomtest, entropy, false_discovery_control

from msemb.comparison.intervals import ShareEstimator
from msemb.comparison.ranking import WordChange, _get_sort_key
from msemb.comparison.significance import PermutationTest, compute_q_values, refine_p_values
from msemb.comparison.units import UnitCounts


def make_units(counts, groups):
    counts = np.array(counts, float)
    return UnitCounts(counts, counts.sum(axis=1), np.array(groups, np.int32))


def draw_documents(rng, shares):
    """Return documents of 5 occurrences on average, most of which have the same sense."""
    lengths = rng.geometric(0.2, len(shares))
    first_counts = rng.binomial(lengths, rng.beta(0.5 * shares, 0.5 * (1 - shares)))
    return np.column_stack([first_counts, lengths - first_counts])


def run_tests(words, rng):
    tests = {index: PermutationTest(units, rng) for index, units in enumerate(words)}
    refine_p_values(tests, words.__getitem__, rng)
    return np.array([test.p_value for test in tests.values()])


def test_permutation_test_small_sample_matches_exact_enumeration():
    counts = np.array([[3, 0], [2, 1], [4, 1], [1, 1], [0, 2], [2, 3], [1, 0], [1, 4]], float)

    def compute_divergence(first_rows):
        table = np.array([first := counts[list(first_rows)].sum(axis=0), counts.sum(axis=0) - first])
        return entropy(table.sum(axis=0), base=2) - np.average(
            entropy(table, base=2, axis=1), weights=table.sum(axis=1)
        )

    observed = compute_divergence(range(4))
    expected = np.mean([compute_divergence(rows) >= observed - 1e-12 for rows in combinations(range(8), 4)])
    rng = np.random.default_rng(0)
    tests = [PermutationTest(make_units(counts, [0] * 4 + [1] * 4), rng) for _ in range(300)]
    assert tests[0].divergence == pytest.approx(observed)
    assert np.mean([test.exceedance_count / test.permutation_count for test in tests]) == pytest.approx(
        expected, rel=0.1
    )


def test_refine_p_values_one_changed_word_of_many_survives_correction():
    rng, groups = np.random.default_rng(0), np.arange(3).repeat(20)
    shares = [np.where(groups == 2, 0.9, 0.1), *[np.full(60, 0.3)] * 1000]
    p_values = run_tests([make_units(draw_documents(rng, word_shares), groups) for word_shares in shares], rng)
    assert np.flatnonzero(compute_q_values(p_values) < 0.05).tolist() == [0]
    assert 0.03 < np.mean(p_values[1:] <= 0.05) < 0.07


def test_permutation_test_rare_word_has_smaller_excess_than_frequent_word():
    rng = np.random.default_rng(0)
    rare = PermutationTest(make_units([[1, 0], [1, 0], [0, 1], [0, 1]], [0, 0, 1, 1]), rng)
    groups = np.arange(2).repeat(300)
    frequent = PermutationTest(make_units(draw_documents(rng, np.where(groups, 0.3, 0.6)), groups), rng)
    assert rare.divergence > frequent.divergence > frequent.excess_divergence > rare.excess_divergence


def test_get_sort_key_numerals_rank_last():
    words = ["1990", "3.5", "21st", "1990s", "g20", "s", "气候"]
    changes = [WordChange(word, q_value=0.01, adjusted_distance=1 - index / 10) for index, word in enumerate(words)]
    assert [change.word for change in sorted(changes, key=_get_sort_key)] == words[4:] + words[:4]


@pytest.mark.parametrize("first_count", [0, 4, 20])
def test_estimate_shares_single_occurrences_match_clopper_pearson(first_count):
    units = make_units([[1, 0]] * first_count + [[0, 1]] * (20 - first_count), [0] * 20)
    result = ShareEstimator(20, seed=0).estimate_shares(units)
    assert (result.low[0, 0], result.high[0, 0]) == pytest.approx(binomtest(first_count, 20).proportion_ci(), abs=0.025)


@pytest.mark.parametrize(("document_count", "share"), [(4, 0.3), (30, 0.05), (300, 0.4)])
def test_estimate_shares_dependent_occurrences_cover_true_share(document_count, share):
    counts = draw_documents(np.random.default_rng(0), np.full(400 * document_count, share))
    result = ShareEstimator(document_count, 0).estimate_shares(
        make_units(counts, np.arange(400).repeat(document_count))
    )
    assert np.mean((result.low[:, 0] <= share) & (share <= result.high[:, 0])) >= 0.92


def test_compute_q_values_matches_scipy():
    p_values = np.random.default_rng(0).random(200).round(2) ** 3
    assert compute_q_values(p_values) == pytest.approx(false_discovery_control(p_values))


def test_permutation_test_unsorted_groups_gives_divergence():
    units = make_units([[0, 1], [1, 0], [0, 1], [1, 0]], [1, 0, 1, 0])
    assert PermutationTest(units, np.random.default_rng(0)).divergence == pytest.approx(1)
