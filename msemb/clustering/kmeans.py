"""Spherical k-means, batched over words."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def run_spherical_kmeans(points: Tensor, valid_mask: Tensor, cluster_count: int, iterations: int = 8) -> Tensor:
    """Cluster each word's points, and return their labels `[words, n]`.

    Args:
        points: `[words, n, dim]`. The first `cluster_count` initialize the centroids, so points should be in random
            order, valid ones first.
        valid_mask: `[words, n]`, False for padding.
        cluster_count: Clusters per word.
        iterations: The number of centroid updates.
    """
    mask = valid_mask[..., None]
    # Without centering, the centroid nearest to the contexts' strong common direction would take every point.
    points = normalize(points - (points * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True).clamp(min=1), dim=2)
    points = points * mask
    centroids = points[:, :cluster_count]
    for _ in range(iterations):
        labels = (points @ centroids.mT).argmax(dim=2)
        centroids = normalize(build_membership_matrix(labels, valid_mask, cluster_count) @ points, dim=2)
    return (points @ centroids.mT).argmax(dim=2)


def build_membership_matrix(labels: Tensor, valid_mask: Tensor, cluster_count: int) -> Tensor:
    """One-hot encode `labels` `[words, n]` as `[words, cluster_count, n]`, with zeros where `valid_mask` is False."""
    cluster_ids = torch.arange(cluster_count, device=labels.device)
    return ((labels[:, None] == cluster_ids[:, None]) & valid_mask[:, None]).float()
