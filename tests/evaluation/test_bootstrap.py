"""Resampling, intervals and paired tests, compared with SciPy."""

import numpy as np
import pytest
import torch
from scipy import stats

from msemb.evaluation.bootstrap import (
    apply_holm_correction,
    compute_percentile_interval,
    iter_resample_weights,
    run_paired_test,
)
from msemb.evaluation.metrics import compute_mean


def sample_weights(unit_count, resample_count):
    return torch.cat(list(iter_resample_weights(unit_count, resample_count)))


def test_resample_weights_are_uniform_and_deterministic():
    weights = sample_weights(700, 1000)
    assert weights.shape == (1000, 700) and (weights.sum(dim=1) == 700).all()
    assert (weights.mean(dim=0) - 1).abs().max() < 0.15
    assert torch.equal(weights, sample_weights(700, 1000))


def test_percentile_interval_matches_scipy():
    values = np.random.default_rng(0).exponential(size=300)
    samples = compute_mean(torch.from_numpy(values), sample_weights(300, 4000)).numpy()
    expected = stats.bootstrap((values,), np.mean, method="percentile", random_state=1).confidence_interval
    assert compute_percentile_interval(samples, values.mean()) == pytest.approx(expected, abs=0.01)


def test_percentile_interval_mostly_nan_samples_returns_none():
    assert compute_percentile_interval(np.array([1, np.nan, np.nan]), 1) is None


def test_paired_test_approximates_paired_t_test():
    differences = np.random.default_rng(0).normal(0.12, size=400)
    samples = compute_mean(torch.from_numpy(differences), sample_weights(400, 4000)).numpy()
    expected = stats.ttest_1samp(differences, 0)
    actual = run_paired_test(differences.mean(), samples)
    assert actual == pytest.approx((*expected.confidence_interval(), expected.pvalue), abs=0.01)


def test_paired_test_with_only_seed_variance_equals_welch_test():
    seed_values = [0.61, 0.64, 0.62], [0.58, 0.61]
    expected = stats.ttest_ind(*seed_values, equal_var=False)
    actual = run_paired_test(np.mean(seed_values[0]) - np.mean(seed_values[1]), np.zeros(100), seed_values)
    assert actual == pytest.approx((*expected.confidence_interval(), expected.pvalue))


def test_paired_test_identical_systems_gives_p_value_one():
    assert run_paired_test(0.0, np.zeros(100)) == (0, 0, 1)


def test_holm_correction_matches_worked_example():
    assert apply_holm_correction([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert apply_holm_correction([0.6, 0.7]) == [1, 1] and apply_holm_correction([]) == []


def test_paired_test_without_defined_resamples_is_not_significant():
    assert run_paired_test(0.3, np.array([np.nan, np.nan, 0.3]))[2] == 1
