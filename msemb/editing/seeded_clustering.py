"""Semi-supervised clustering of one word's contexts: soft k-means whose centroids are held near labeled examples.

The constants were tuned on CoarseWSD-20's training files, with five examples per sense.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

ITERATION_COUNT = 8
INVERSE_TEMPERATURE = 60.0
LOG_PRIOR_WEIGHT = 0.05
OUTLIER_MARGIN = 0.1
"""A context that matches the word's mean better than any sense, by this much, belongs to no sense of the inventory."""
SEARCH_PRIOR_COUNT, FINAL_PRIOR_COUNT = 20, 5
"""The corpus's contexts weigh as much in a centroid as this many labeled ones: while iterating, and at the end."""
NOISE_VARIANCE = 0.3
"""Relative to the mean variance per axis. Axes along which the corpus's contexts vary less are shrunk in the seeds."""


def fit_seeded_classifier(
    contexts: Tensor, smoothed_contexts: Tensor, seed_means: Tensor, seed_counts: Tensor, shares: Tensor
) -> tuple[Tensor, Tensor]:
    """Return unit centroids `[senses, context_dim]` and biases `[senses]`. A score is a cosine plus a bias.

    Args:
        contexts: `[n, context_dim]`, the corpus's contexts, as unit vectors.
        smoothed_contexts: The same, smoothed within documents. They decide which sense each context joins.
        seed_means: `[senses, context_dim]`, the mean of each sense's labeled contexts.
        seed_counts: `[senses]`, their number; infinite for a centroid that must not move.
        shares: `[senses]`, the initial shares.
    """
    if not len(contexts):
        return normalize(seed_means, dim=1), LOG_PRIOR_WEIGHT * shares.log()
    mean, seed_counts = contexts.mean(dim=0), seed_counts[:, None]
    denoised_means = mean + (seed_means - mean) @ _compute_denoising_matrix(contexts - mean, seed_counts)
    seed_means = centroids = corpus_means = torch.where(seed_counts.isinf(), seed_means, denoised_means)
    outlier_scores = normalize(mean, dim=0)[None] @ smoothed_contexts.T - OUTLIER_MARGIN
    for _ in range(ITERATION_COUNT):
        biases = LOG_PRIOR_WEIGHT * (shares * len(shares)).log()
        scores = torch.cat([normalize(centroids, dim=1) @ smoothed_contexts.T + biases[:, None], outlier_scores])
        memberships = (INVERSE_TEMPERATURE * scores).softmax(dim=0)[:-1]
        # The seeds' mean counts as one more member, so that a sense that the corpus lacks stays where it is.
        sizes = memberships.sum(dim=1, keepdim=True) + 1
        corpus_means = (memberships @ contexts + seed_means) / sizes
        shares = normalize(sizes[:, 0] + FINAL_PRIOR_COUNT, p=1, dim=0)
        centroids = seed_means.lerp(corpus_means, SEARCH_PRIOR_COUNT / (SEARCH_PRIOR_COUNT + seed_counts))
    centroids = seed_means.lerp(corpus_means, FINAL_PRIOR_COUNT / (FINAL_PRIOR_COUNT + seed_counts))
    return normalize(centroids, dim=1), LOG_PRIOR_WEIGHT * shares.log()


def _compute_denoising_matrix(centered_contexts: Tensor, seed_counts: Tensor) -> Tensor:
    """Return a Wiener filter `[context_dim, context_dim]`; near the identity if too few contexts estimate it."""
    count, dim = centered_contexts.shape
    variances, axes = torch.linalg.eigh(centered_contexts.T @ centered_contexts)
    variances = variances.clamp(min=0) / variances.mean().clamp(min=1e-9) + dim / count
    noise_variance = NOISE_VARIANCE * FINAL_PRIOR_COUNT / seed_counts.min().clamp(min=FINAL_PRIOR_COUNT)
    return axes * (variances / (variances + noise_variance)) @ axes.T
