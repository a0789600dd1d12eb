"""Calibration of the merge threshold and the softmax temperature, on pseudowords: pairs of unrelated words."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from msemb.clustering.agglomerative import ContextClusterer, compute_centroid_cosines
from msemb.clustering.kmeans import build_membership_matrix
from msemb.models.anchored.classifier import compute_sense_scores

DEFAULT_INVERSE_TEMPERATURE = 15.0
INVERSE_TEMPERATURE_PRIOR_WEIGHT = 20.0
"""The penalty, in nats, on the squared log ratio to the default. It matters only if the corpus gives few pairs."""
HELD_OUT_STRIDE = 4
THRESHOLD_QUANTILE = 0.985
DEFAULT_THRESHOLD = 0.57
MIN_THRESHOLD, MAX_THRESHOLD = 0.45, 0.65
"""A tiny or artificial corpus has too few topics for its quantile to be meaningful."""


def estimate_threshold(contexts: Tensor) -> float:
    """Return the merge threshold at which a fraction `THRESHOLD_QUANTILE` of pseudowords is split into its two words.

    That is a quantile of the cosines between the mean contexts of different words.

    Args:
        contexts: `[words, n, context_dim]`, unit vectors; zero for padding.
    """
    counts = (contexts.norm(dim=2) > 0).sum(dim=1).clamp(min=1)
    means = contexts.sum(dim=1) / counts[:, None]
    cosines = compute_centroid_cosines((means @ means.T)[None], counts[None])[0]
    pair_cosines = cosines[torch.ones_like(cosines, dtype=torch.bool).triu(1)]
    return float(pair_cosines.quantile(THRESHOLD_QUANTILE).clamp(MIN_THRESHOLD, MAX_THRESHOLD))


def fit_inverse_temperature(contexts: Tensor, target_directions: Tensor, threshold: float, max_senses: int) -> float:
    """Grid-search the inverse temperature at which senses best predict the original word of held-out contexts.

    Args:
        contexts: `[pairs, 2, n, context_dim]`, unit vectors; zero for padding.
        target_directions: `[pairs, 2, context_dim]`, each word's unit vector in the context space.
        threshold: The cosine at which clusters are merged.
        max_senses: Maximum clusters per pair.
    """
    held_out_mask = torch.arange(contexts.shape[2], device=contexts.device) % HELD_OUT_STRIDE == 0
    training_contexts = contexts[:, :, ~held_out_mask].flatten(1, 2)
    held_out_contexts = contexts[:, :, held_out_mask].flatten(1, 2)
    pair_directions = normalize(target_directions.sum(dim=1), dim=1)
    clusterer = ContextClusterer(training_contexts, pair_directions, pair_directions.new_zeros(len(pair_directions)))
    clusters = clusterer.find_clusters(threshold, max_senses)
    membership = build_membership_matrix(
        clusterer.assign_labels(clusters), clusterer.valid_mask, clusters.sizes.shape[1]
    )
    majority_words = membership.unflatten(2, (2, -1)).sum(dim=3).argmax(dim=2)
    true_words = torch.arange(2, device=contexts.device).repeat_interleave(held_out_contexts.shape[1] // 2)
    is_correct, valid_mask = majority_words[..., None] == true_words, held_out_contexts.norm(dim=2) > 0
    scores = compute_sense_scores(clusters, held_out_contexts)

    def compute_loss(inverse_temperature: float) -> float:
        likelihoods = ((scores * inverse_temperature).softmax(dim=1) * is_correct).sum(dim=1)[valid_mask]
        # The floor makes the loss constant for an unsplit pair, where one word always has likelihood 0.
        log_likelihood = float(likelihoods.nan_to_num().clamp(min=1e-3).log().sum())
        log_ratio = math.log(inverse_temperature / DEFAULT_INVERSE_TEMPERATURE)
        return INVERSE_TEMPERATURE_PRIOR_WEIGHT * log_ratio**2 - log_likelihood

    return min((DEFAULT_INVERSE_TEMPERATURE * 1.1**step for step in range(-15, 16)), key=compute_loss)
