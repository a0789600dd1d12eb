"""Bootstrap resampling, percentile intervals, paired tests and the Holm correction.

A resample is a row of weights: the number of times that each item was drawn. Every metric takes a batch of such rows,
so a thousand resamples cost a few tensor operations, and two systems scored with the same rows are paired.
"""

import math
from collections.abc import Iterator, Sequence
from statistics import NormalDist, variance

import numpy as np
import torch
from torch import Tensor

SIGNIFICANCE_LEVEL = 0.05
MAX_WEIGHTS_PER_BATCH = 1 << 18
"""A batch fits in the CPU cache, and memory use is independent of the number of resamples."""


def iter_resample_weights(unit_count: int, resample_count: int) -> Iterator[Tensor]:
    """Yield the float32 weights `[resample_count, unit_count]` in batches of rows. The seed is fixed."""
    rng, batch_size = np.random.default_rng(0), max(1, MAX_WEIGHTS_PER_BATCH // unit_count)
    for start in range(0, resample_count, batch_size):
        row_count = min(batch_size, resample_count - start)
        indices = rng.integers(unit_count, size=(row_count, unit_count)) + unit_count * np.arange(row_count)[:, None]
        counts = np.bincount(indices.ravel(), minlength=row_count * unit_count)
        yield torch.from_numpy(counts.reshape(row_count, unit_count)).float()


def compute_percentile_interval(samples: np.ndarray, value: float) -> tuple[float, float] | None:
    """Return the 95% interval of `samples`, widened to contain `value`, or None unless most samples are finite."""
    finite_samples = samples[np.isfinite(samples)]
    if 2 * len(finite_samples) <= len(samples):
        return None
    low, high = np.quantile(finite_samples, [SIGNIFICANCE_LEVEL / 2, 1 - SIGNIFICANCE_LEVEL / 2])
    return min(float(low), value), max(float(high), value)


def run_paired_test(
    difference: float, samples: np.ndarray, seed_values: Sequence[Sequence[float]] = ()
) -> tuple[float, float, float]:
    """Return the bounds of the 95% interval of `difference`, and its two-sided p-value.

    The p-value comes from the bootstrap standard error. An empirical p-value is at least 1 / len(samples), which is
    too coarse to pass the Holm correction.

    Args:
        difference: The observed difference between the two systems.
        samples: The difference in each resample.
        seed_values: For each system, the per-seed scores that are averaged. The variance between runs is added to
            that of `samples`, as in Welch's t-test.
    """
    finite_samples = samples[np.isfinite(samples)]
    if len(finite_samples) < 2:  # The variance is unknown, which is no evidence of a difference.
        return difference, difference, 1.0
    # For each system with several runs: the variance of its mean, and the degrees of freedom.
    seed_terms = [(variance(values) / len(values), len(values) - 1) for values in seed_values if len(values) > 1]
    bootstrap_variance = float(finite_samples.var())
    standard_error = math.sqrt(bootstrap_variance + sum(seed_variance for seed_variance, _ in seed_terms))
    if standard_error < 1e-9:
        return difference, difference, float(abs(difference) < 1e-9)
    statistic, quantile = abs(difference) / standard_error, 1 - SIGNIFICANCE_LEVEL / 2
    if seed_terms:
        from scipy.stats import t  # Slow to import.

        # The Welch-Satterthwaite equation.
        denominator = sum((seed_variance / standard_error**2) ** 2 / degrees for seed_variance, degrees in seed_terms)
        degrees_of_freedom = 1 / max(denominator, 1e-9)
        critical_value, tail_probability = t.ppf(quantile, degrees_of_freedom), t.sf(statistic, degrees_of_freedom)
    else:
        critical_value, tail_probability = NormalDist().inv_cdf(quantile), math.erfc(statistic / math.sqrt(2)) / 2
    margin = float(critical_value) * standard_error
    return difference - margin, difference + margin, 2 * float(tail_probability)


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Return the Holm-adjusted `p_values`, which control the family-wise error rate."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()
