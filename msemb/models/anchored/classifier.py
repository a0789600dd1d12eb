"""The anchored model's sense classifier: a context's cosine with each centroid, plus a bias toward frequent senses."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from msemb.clustering.agglomerative import Clusters

SENSE_PRIOR_WEIGHT = 0.04
"""The weight of a sense's log share. It exceeds that of k-means, so that a vague context gets the main sense."""


def build_classifier(clusters: Clusters) -> tuple[Tensor, Tensor]:
    """Return the weights `[words, clusters, context_dim]` and the biases `[words, clusters]`, -inf if empty."""
    return normalize(clusters.centroids, dim=2), SENSE_PRIOR_WEIGHT * clusters.shares.log()


def compute_sense_scores(clusters: Clusters, contexts: Tensor) -> Tensor:
    """Return the scores `[words, clusters, n]` of `contexts` `[words, n, context_dim]`, before the temperature."""
    weights, biases = build_classifier(clusters)
    return torch.baddbmm(biases[..., None], weights, contexts.mT)
