"""The metric registry, and metrics of weighted items.

Each function maps `weights` `[resamples, items]` to values `[resamples]`, with NaN where the metric is undefined.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Metric:
    higher_is_better: bool


METRICS = {
    **dict.fromkeys(("spearman", "pearson", "accuracy", "span_f1", "gap", "opp"), Metric(higher_is_better=True)),
    **dict.fromkeys(("geometric_mean", "ari", "v_measure", "paired_f"), Metric(higher_is_better=True)),
    **dict.fromkeys(("mse", "mse_normalized", "largest_share"), Metric(higher_is_better=False)),
}
"""Every metric that a task reports, by its name in results.json."""


def compute_mean(values: Tensor, weights: Tensor) -> Tensor:
    return weights @ values.to(weights) / weights.sum(dim=1)


class SimilarityScorer:
    """The similarity metrics of several predictions. Items are sorted once, so a resample takes linear time."""

    def __init__(self, predictions: Sequence[Tensor], gold: Tensor) -> None:
        """Prepare `predictions`, each `[items]`, and `gold` `[items]`, all float64."""
        self._gold_ranker, self._rankers = _Ranker(gold), [_Ranker(values) for values in predictions]
        y = _standardize_values(gold)
        self._gold_terms = torch.stack([y, y * y])
        self._terms = []
        for values in predictions:
            # mse_normalized scales by the range of all items, not by that of each resample.
            x, errors = _standardize_values(values), (values - gold, _scale_min_max(values) - _scale_min_max(gold))
            self._terms.append(torch.stack([x, x * x, x * y, *map(torch.square, errors)]))

    def __call__(self, weights: Tensor) -> list[dict[str, Tensor]]:
        """Return the metrics of each prediction. Spearman's is exact for each resample, with mean ranks for ties."""
        gold_ranks, gold_sum_of_squares = self._gold_ranker.compute_centered_ranks(weights)
        weighted_gold_ranks = gold_ranks.mul_(weights)
        fractions = (weights.double() / weights.sum(dim=1, keepdim=True)).T
        mean_y, mean_yy = self._gold_terms @ fractions
        results = []
        for ranker, terms in zip(self._rankers, self._terms, strict=True):
            ranks, sum_of_squares = ranker.compute_centered_ranks(weights)
            rank_covariance = ranks.mul_(weighted_gold_ranks).sum(dim=1)
            mean_x, mean_xx, mean_xy, mse, normalized_mse = terms @ fractions
            variances = torch.stack([mean_xx - mean_x * mean_x, mean_yy - mean_y * mean_y])
            results.append(
                {
                    "spearman": _normalize_covariance(rank_covariance, sum_of_squares, gold_sum_of_squares),
                    "pearson": _normalize_covariance(mean_xy - mean_x * mean_y, *variances.where(variances > 1e-9, 0)),
                    "mse": mse,
                    "mse_normalized": normalized_mse,
                }
            )
        return results


def compute_f1(span_counts: Tensor, weights: Tensor) -> Tensor:
    """Return the micro-averaged F1 of `span_counts` `[items, 3]`: the correct, predicted and gold spans."""
    correct, predicted, gold = (weights @ span_counts.to(weights)).unbind(dim=1)
    return 2 * correct / (predicted + gold)


def _normalize_covariance(covariance: Tensor, x_variance: Tensor, y_variance: Tensor) -> Tensor:
    denominator = x_variance.sqrt() * y_variance.sqrt()
    return torch.where(denominator > 0, covariance / denominator, torch.nan).clamp(-1, 1)


def _standardize_values(values: Tensor) -> Tensor:
    return (values - values.mean()) / values.std()


def _scale_min_max(values: Tensor) -> Tensor:
    return (values - values.min()) / (values.max() - values.min())


class _Ranker:
    """Ranks fixed values `[items]` under any weights."""

    def __init__(self, values: Tensor) -> None:
        unique_values, self._tie_groups = values.unique(return_inverse=True)
        self._group_count = len(unique_values)

    def compute_centered_ranks(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Return each item's rank minus the mean rank `[resamples, items]`, and their weighted sum of squares."""
        tie_groups = self._tie_groups.expand_as(weights)
        group_weights = weights.new_zeros(len(weights), self._group_count).scatter_add_(1, tie_groups, weights)
        ranks = group_weights.cumsum(dim=1)
        ranks.sub_(ranks[:, -1:] / 2).sub_(group_weights, alpha=0.5)
        return ranks.gather(1, tie_groups), group_weights.mul_(ranks).mul_(ranks).sum(dim=1)
