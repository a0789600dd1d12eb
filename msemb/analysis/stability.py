"""Split-half stability of the clustering of a word's contexts."""

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from msemb.clustering.metrics import compute_adjusted_rand_index

SPLIT_COUNT = 3
RESTART_COUNT = 4
ITERATION_COUNT = 9
MIN_CONTEXTS_PER_SENSE = 5


def compute_stability(context_vectors: Tensor, sense_count: int) -> float | None:
    """Cluster two random halves of the contexts independently, and return their adjusted Rand index on all contexts.

    The result is the mean over `SPLIT_COUNT` random splits, or None if there are too few contexts.

    Args:
        context_vectors: `[n, dim]`. Zero vectors, which stand for empty contexts, are ignored.
        sense_count: The number of clusters.
    """
    vectors = context_vectors[context_vectors.any(dim=1)].cpu()
    half_size = len(vectors) // 2
    if half_size < MIN_CONTEXTS_PER_SENSE * sense_count:
        return None
    generator = torch.Generator().manual_seed(0)
    halves = torch.cat([torch.randperm(2 * half_size, generator=generator).view(2, -1) for _ in range(SPLIT_COUNT)])
    labelings = _cluster_contexts(vectors, halves, sense_count, generator).unflatten(0, (SPLIT_COUNT, 2))
    return sum(compute_adjusted_rand_index(*pair) for pair in labelings) / SPLIT_COUNT


def _cluster_contexts(vectors: Tensor, halves: Tensor, cluster_count: int, generator: torch.Generator) -> Tensor:
    """Return labels `[halves, n]` for all `vectors`, from the best of several k-means runs on each row of `halves`."""
    centered = normalize(vectors - vectors[halves].mean(dim=1, keepdim=True), dim=2)
    points = centered.take_along_dim(halves[..., None], dim=1)
    # The restarts of a half share its points, so one matrix product scores the centroids of them all.
    shape = len(halves), RESTART_COUNT, cluster_count
    seed_indices = torch.rand(*shape[:2], halves.shape[1], generator=generator).topk(cluster_count).indices
    sums = points.take_along_dim(seed_indices.flatten(1)[..., None], dim=1)
    for _ in range(ITERATION_COUNT):
        labels = (points @ normalize(sums, dim=2).mT).unflatten(2, shape[1:]).max(dim=3).indices
        sums = one_hot(labels, cluster_count).flatten(2).mT.to(points) @ points
    sums = sums.unflatten(1, shape[1:])
    best_sums = sums[torch.arange(len(halves)), sums.norm(dim=3).sum(dim=2).argmax(dim=1)]
    return (centered @ normalize(best_sums, dim=2).mT).argmax(dim=2)
