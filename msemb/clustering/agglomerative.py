"""Context clustering, batched over words: over-cluster with k-means, then merge clusters agglomeratively."""

from copy import copy
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from msemb.contexts.encoders.sif import compute_sif_weights

INITIAL_CLUSTER_COUNT = 16
KMEANS_ITERATIONS = 5
KMEANS_DIM = 64
"""The initial k-means uses only the leading dimensions, which hold most of the variance."""
TARGET_DIRECTION_WEIGHT = 1 / 3
"""The weight of the target word's direction in k-means, relative to all directions together."""
LOG_PRIOR_WEIGHT = 0.025
"""A cluster's score is a cosine plus this weight times the log of its share."""
MIN_CLUSTER_SIZE = 8
MIN_CLUSTER_SHARE = 0.025
MIN_MEAN_SQUARED_NORM = 0.08
"""When clusters are compared, a shared component raises the squared norm of the word's mean context to this.
The contexts of a word like "however" have no common direction, and would otherwise split by topic."""
FREQUENT_WORD_NORM_INCREMENT = 0.2
"""That minimum grows by this times `frequency_weight ** 2`, where `frequency_weight` is 1 minus the word's SIF weight.
The contexts of very frequent words differ in syntax, not in meaning."""
EXCESS_NORM_SLOPE, MAX_EXCESS_NORM_FRACTION = 1.5, 0.6
"""Of any excess over that minimum, a fraction `EXCESS_NORM_SLOPE * frequency_weight` is removed, up to the maximum.
The contexts of a specialized corpus's frequent term have so much in common that its meanings would otherwise merge."""
_UNDERSIZED_MERGE_PRIORITY = 3
"""Exceeds the range of a cosine, so that pairs with an undersized cluster always merge, and merge first."""


class Clusters(NamedTuple):
    """The clusters of a batch of words, padded with empty clusters."""

    centroids: Tensor
    """`[words, clusters, context_dim]`."""
    sizes: Tensor
    """`[words, clusters]`."""

    @property
    def shares(self) -> Tensor:
        """`[words, clusters]`: each cluster's fraction of its word's contexts."""
        return self.sizes / self.sizes.sum(dim=1, keepdim=True).clamp(min=1)

    @property
    def biases(self) -> Tensor:
        """`[words, clusters]`: the log-prior term of the scores; -inf for an empty cluster."""
        return LOG_PRIOR_WEIGHT * self.shares.log()

    @property
    def mean_contexts(self) -> Tensor:
        """`[words, 1, context_dim]`: each word's mean context vector."""
        return self.shares[:, None] @ self.centroids


class ContextClusterer:
    """Clusters the contexts of a batch of words.

    Args:
        contexts: `[words, n, context_dim]`, unit vectors; zero for padding and for empty contexts.
        target_directions: `[words, context_dim]`, each word's unit vector in the context space.
        frequencies: `[words]`, each word's relative frequency in the corpus.
    """

    initial_cluster_count, min_cluster_size = INITIAL_CLUSTER_COUNT, MIN_CLUSTER_SIZE
    noise_variance = 1.0

    def __init__(self, contexts: Tensor, target_directions: Tensor, frequencies: Tensor) -> None:
        self.contexts, self.valid_mask = contexts, contexts.norm(dim=2) > 0
        frequency_weights = 1 - compute_sif_weights(frequencies)[:, None, None]
        context_counts = self.valid_mask.sum(dim=1).clamp(min=1)[:, None, None]
        squared_norms = (contexts.sum(dim=1, keepdim=True) / context_counts).square().sum(dim=2, keepdim=True)
        differences = MIN_MEAN_SQUARED_NORM + FREQUENT_WORD_NORM_INCREMENT * frequency_weights.square() - squared_norms
        removed_fractions = (EXCESS_NORM_SLOPE * frequency_weights).clamp(max=MAX_EXCESS_NORM_FRACTION)
        self._shared_components = torch.where(differences > 0, differences, differences * removed_fractions)
        projections = target_directions[:, None] @ contexts.mT
        mean_squares = projections.square().sum(dim=2, keepdim=True) / context_counts
        scales = (TARGET_DIRECTION_WEIGHT / mean_squares.clamp(min=1e-9)).sqrt()
        self._scaled_directions = target_directions[:, None] * scales

    def find_clusters(self, threshold: float, max_clusters: int, smoothed_contexts: Tensor | None = None) -> Clusters:
        """Return at most `max_clusters` clusters per word, largest first, merging at a cosine of `threshold`.

        If `smoothed_contexts` are given, they decide which cluster each context joins. The centroids, and so the
        merges, always come from the original contexts, which are what inference sees.
        """
        max_supported_count = self.valid_mask.shape[1] // self.min_cluster_size
        cluster_count = max(2, min(max(self.initial_cluster_count, max_clusters), max_supported_count))
        smoothed_contexts = self.contexts if smoothed_contexts is None else smoothed_contexts
        truncated = copy(self)
        truncated.contexts = smoothed_contexts[..., :KMEANS_DIM].contiguous()
        truncated._scaled_directions = self._scaled_directions[..., :KMEANS_DIM]
        clusters = truncated._initialize_clusters(cluster_count)
        for _ in range(KMEANS_ITERATIONS - 1):
            clusters = truncated._run_kmeans_step(clusters)
        clusters = self.build_clusters(truncated.assign_labels(clusters), cluster_count)
        merge_options = (threshold, max_clusters, self._shared_components, self.min_cluster_size, self.noise_variance)
        clusters = merge_clusters(clusters, *merge_options)
        # Merging moves the centroids, so reassign the contexts, and merge any clusters that become small or similar.
        clusters = self.build_clusters(self.assign_labels(clusters, smoothed_contexts), clusters.sizes.shape[1])
        return merge_clusters(clusters, *merge_options)

    def compute_classifier_weights(self, clusters: Clusters) -> Tensor:
        """Return weights `[words, clusters, context_dim]`, such that a score is `weights @ context + bias`.

        This is spherical k-means in a space stretched along the target word's direction, which separates contexts
        that are typical of the word from those that only share their topic.
        """
        centroids, directions = clusters.centroids, self._scaled_directions
        stretched = centroids + centroids @ directions.mT * directions
        return stretched * (stretched * centroids).sum(dim=2, keepdim=True).clamp(min=1e-12).rsqrt()

    def compute_scores(self, clusters: Clusters, contexts: Tensor) -> Tensor:
        """Return the scores `[words, clusters, n]` of `contexts` `[words, n, context_dim]`; -inf for empty clusters."""
        return torch.baddbmm(clusters.biases[..., None], self.compute_classifier_weights(clusters), contexts.mT)

    def assign_labels(self, clusters: Clusters, contexts: Tensor | None = None) -> Tensor:
        """Return the highest-scoring cluster `[words, n]` of each of `contexts`, by default the clustered ones."""
        return self.compute_scores(clusters, self.contexts if contexts is None else contexts).max(dim=1).indices

    def build_clusters(self, labels: Tensor, cluster_count: int) -> Clusters:
        """Compute the centroids and sizes for `labels` `[words, n]`. Padding is zero, so it adds to no sum."""
        sizes = self.contexts.new_zeros(len(labels), cluster_count).scatter_add_(1, labels, self.valid_mask.float())
        flat_labels = (labels + cluster_count * torch.arange(len(labels), device=labels.device)[:, None]).flatten()
        sorted_labels, order = flat_labels.sort(stable=True)
        offsets = torch.searchsorted(sorted_labels, torch.arange(sizes.numel(), device=labels.device))
        sums = embedding_bag(order, self.contexts.flatten(0, 1), offsets, mode="sum").unflatten(0, sizes.shape)
        return Clusters(sums / sizes.clamp(min=1)[..., None], sizes)

    def _run_kmeans_step(self, clusters: Clusters) -> Clusters:
        return self.build_clusters(self.assign_labels(clusters), clusters.sizes.shape[1])

    def _initialize_clusters(self, cluster_count: int) -> Clusters:
        """Initialize each centroid as the mean of two contexts, evenly spaced over the word's occurrences."""
        valid_counts = self.valid_mask.cumsum(dim=1)
        device = valid_counts.device
        ranks = 1 + torch.arange(2 * cluster_count, device=device) * valid_counts[:, -1:] // (2 * cluster_count)
        indices = torch.searchsorted(valid_counts, ranks).clamp(max=valid_counts.shape[1] - 1)
        selected_contexts = self.contexts[torch.arange(len(indices), device=device)[:, None], indices]
        centroids = selected_contexts.unflatten(1, (2, -1)).mean(1)
        return Clusters(centroids, centroids.new_ones(centroids.shape[:2]))


def compute_centroid_cosines(gram: Tensor, sizes: Tensor, noise_variance: float = 1.0) -> Tensor:
    """Return the cosines `[words, k, k]` of means of `sizes` `[words, k]` unit vectors, from their Gram matrix."""
    # Sampling noise adds about noise_variance / n to the squared norm of a mean of n unit vectors.
    norms = (gram.diagonal(dim1=1, dim2=2) - noise_variance / sizes.clamp(min=1)).clamp(min=1e-3).sqrt()
    return (gram / (norms[:, :, None] * norms[:, None])).clamp(-1, 1)


def merge_clusters(
    clusters: Clusters,
    threshold: float,
    max_clusters: int,
    shared_component: Tensor | float,
    min_size: int = MIN_CLUSTER_SIZE,
    noise_variance: float = 1.0,
) -> Clusters:
    """Repeatedly merge each word's most similar pair of clusters, and return the result, largest first.

    Args:
        clusters: The initial clusters. Undersized ones are always merged.
        threshold: Pairs whose cosine reaches this are merged.
        max_clusters: Merging continues below `threshold` while a word has more clusters than this.
        shared_component: `[words, 1, 1]` or a scalar, added to every dot product of two centroids.
        min_size: A cluster with fewer contexts is undersized.
        noise_variance: The squared distance of a context from its sense's mean. Cosines are corrected for it.
    """
    cluster_count = clusters.sizes.shape[1]
    min_sizes = (MIN_CLUSTER_SHARE * clusters.sizes.sum(dim=1, keepdim=True)).clamp(min=min_size)
    identity = torch.eye(cluster_count, device=clusters.sizes.device)
    initial_gram = clusters.centroids @ clusters.centroids.mT
    # composition[w, i, j] is the number of contexts in cluster i that came from initial cluster j.
    composition = torch.diag_embed(clusters.sizes)
    for _ in range(cluster_count - 1):
        sizes = composition.sum(dim=2)
        weights = composition / sizes.clamp(min=1)[..., None]
        cosines = compute_centroid_cosines(
            weights @ initial_gram @ weights.mT + shared_component, sizes, noise_variance
        )
        undersized = sizes < min_sizes
        merge_priority = cosines + _UNDERSIZED_MERGE_PRIORITY * (undersized[:, :, None] | undersized[:, None])
        merge_priority.masked_fill_((sizes[:, :, None] * sizes[:, None] * (1 - identity)) == 0, -torch.inf)
        best_priority, pair_index = merge_priority.flatten(1).max(dim=1)
        merge_mask = (best_priority >= threshold) | ((sizes > 0).sum(dim=1) > max_clusters)
        if not merge_mask.any():
            break
        destination, source = identity[pair_index // cluster_count], identity[pair_index % cluster_count]
        row_signs = (destination - source) * merge_mask[:, None]
        composition = composition + row_signs[..., None] * (source[:, None] @ composition)
    sizes, order = composition.sum(dim=2).sort(dim=1, descending=True, stable=True)
    sizes, order = sizes[:, :max_clusters], order[:, :max_clusters]
    sums = composition.take_along_dim(order[..., None], dim=1) @ clusters.centroids
    return Clusters(sums / sizes.clamp(min=1)[..., None], sizes)
