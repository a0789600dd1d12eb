"""Agreement between two clusterings of weighted items: adjusted Rand index, V-measure and paired F-score."""

import torch
from torch import Tensor


def compute_cluster_scores(predicted_labels: Tensor, gold_labels: Tensor, weights: Tensor) -> dict[str, Tensor]:
    """Score a clustering against gold classes, once for each row of item weights.

    Args:
        predicted_labels: `[items]`, non-negative integers.
        gold_labels: `[items]`, non-negative integers.
        weights: `[resamples, items]`, the multiplicity of each item in each bootstrap resample.

    Returns:
        float64 `[resamples]` for "ari", "v_measure", "paired_f" and "largest_share", which is the fraction of items in
        the largest predicted cluster. The keys are metric names in results.json.
    """
    shape = int(predicted_labels.max()) + 1, int(gold_labels.max()) + 1
    contingency = weights.new_zeros(len(weights), shape[0] * shape[1], dtype=torch.double)
    contingency = contingency.index_add_(1, predicted_labels * shape[1] + gold_labels, weights.double())
    contingency = contingency.unflatten(1, shape)
    joint_counts, predicted_counts, gold_counts = contingency.flatten(1), contingency.sum(dim=2), contingency.sum(dim=1)
    total = contingency.sum(dim=(1, 2))[:, None]

    # Copies of one item always agree, so they do not count as a pair.
    self_pairs = (weights.double() ** 2).sum(dim=1)
    shared_pairs, predicted_pairs, gold_pairs, total_pairs = (
        (counts**2).sum(dim=1) - self_pairs for counts in (joint_counts, predicted_counts, gold_counts, total)
    )
    expected_pairs = predicted_pairs * gold_pairs / total_pairs.clamp(min=1)
    joint_entropy, predicted_entropy, gold_entropy = (
        torch.special.entr(counts / total).sum(dim=1) for counts in (joint_counts, predicted_counts, gold_counts)
    )
    entropy_sum = predicted_entropy + gold_entropy
    return {
        "ari": _divide_or_one(shared_pairs - expected_pairs, (predicted_pairs + gold_pairs) / 2 - expected_pairs),
        "v_measure": _divide_or_one(2 * (entropy_sum - joint_entropy), entropy_sum),
        "paired_f": _divide_or_one(2 * shared_pairs, predicted_pairs + gold_pairs),
        "largest_share": predicted_counts.amax(dim=1) / total[:, 0],
    }


def compute_adjusted_rand_index(first_labels: Tensor, second_labels: Tensor) -> float:
    """Return the unweighted adjusted Rand index of two labelings `[items]`, without scikit-learn's import time."""
    weights = torch.ones(1, len(first_labels), device=first_labels.device)
    return float(compute_cluster_scores(first_labels, second_labels, weights)["ari"])


def _divide_or_one(numerator: Tensor, denominator: Tensor) -> Tensor:
    """Divide, scoring a degenerate clustering (zero denominator) as perfect, like scikit-learn."""
    return torch.where(denominator.abs() > 1e-9, numerator / denominator, 1.0)
