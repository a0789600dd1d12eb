"""Clustering of one word's benchmark instances, for a model that has no senses of its own."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

MAX_CLUSTER_COUNT = 8
_SILHOUETTE_SAMPLE_SIZE = 2000


def cluster_instances(vectors: Tensor) -> Tensor:
    """Return the k-means labels `[n]` of `vectors` `[n, dim]`, for the cluster count with the best silhouette.

    The silhouette needs no threshold, whose scale would depend on the encoder, and no gold labels.
    """
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances, silhouette_score

    unit_vectors = normalize(vectors, dim=1)
    points = normalize(unit_vectors - unit_vectors.mean(dim=0), dim=1).numpy()
    # The silhouette takes quadratic time.
    sample = np.random.default_rng(0).permutation(len(points))[:_SILHOUETTE_SAMPLE_SIZE]
    distances = pairwise_distances(points[sample])
    distinct_count = len(unit_vectors[sample].round(decimals=5).unique(dim=0))
    best_labels, best_score = np.zeros(len(points), np.int64), 0.0
    for cluster_count in range(2, min(MAX_CLUSTER_COUNT, distinct_count, len(points) - 1) + 1):
        labels = KMeans(cluster_count, n_init=3, random_state=0).fit_predict(points)
        if np.ptp(labels[sample]):
            score = silhouette_score(distances, labels[sample], metric="precomputed")
            if score > best_score:
                best_labels, best_score = labels, score
    return torch.from_numpy(best_labels).long()
