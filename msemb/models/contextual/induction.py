"""Clusters one word's transformer encodings, with the anchored model's clustering and calibration."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad
from torch.nn.utils.rnn import pad_sequence

from msemb.clustering.agglomerative import Clusters, ContextClusterer
from msemb.clustering.metrics import compute_adjusted_rand_index
from msemb.contexts.encoders.transformer import TargetFeatures
from msemb.models.anchored.calibration import DEFAULT_INVERSE_TEMPERATURE, fit_inverse_temperature
from msemb.models.contextual.state import NO_SUBSTITUTE, WordClassifiers
from msemb.settings.train import ModelSettings

MIN_CONTEXTS_PER_WORD = 16
DEFAULT_THRESHOLD = 0.8
"""Pseudowords cannot calibrate it: the transformer sees the target, so it separates their two words trivially."""
PRIOR_SCALE = 0.4
"""The weight of a sense's log share, relative to that in the anchored model."""
RESTART_COUNT = 9
STORED_SUBSTITUTE_COUNT = 10
SHARED_SUBSTITUTE_DISCOUNT = 0.5
"""The fraction of a substitute's largest weight in another sense that is subtracted, so that descriptions differ."""


class _TransformerClusterer(ContextClusterer):
    """A transformer's encodings are less noisy than the ridge encoder's, so smaller clusters are reliable."""

    initial_cluster_count, min_cluster_size = 32, 3
    noise_variance = 0.0
    """A correction for noise would merge the small clusters of a rare word, or of a rare sense."""

    def compute_scores(self, clusters: Clusters, contexts: Tensor) -> Tensor:
        return super().compute_scores(clusters, contexts / PRIOR_SCALE) * PRIOR_SCALE


class InducedSenses(NamedTuple):
    """The senses of one word, largest first."""

    weights: Tensor
    """`[senses, context_dim]`."""
    biases: Tensor
    """`[senses]`."""
    memberships: Tensor
    """`[n, senses]`, one-hot."""

    def build_classifier(self, word_id: int, substitute_ids: Tensor) -> WordClassifiers:
        senses = torch.arange(len(self.biases))
        return WordClassifiers(
            torch.tensor([word_id]), self.weights[None], self.biases[None], senses[None], substitute_ids[None]
        )


def induce_word_senses(vectors: Tensor, settings: ModelSettings, rng: np.random.Generator) -> InducedSenses:
    """Cluster the unit context `vectors` `[n, context_dim]` of one word. Only `random_senses` uses `rng`."""
    threshold = DEFAULT_THRESHOLD if settings.threshold is None else settings.threshold
    # The clusterer expects principal axes. This rotation preserves every cosine.
    axes = torch.linalg.svd(vectors, full_matrices=False).Vh
    contexts = (vectors @ axes.T)[None]
    no_direction = contexts.new_zeros(1, len(axes))
    clusterer = _TransformerClusterer(contexts, no_direction, torch.zeros(1))
    clusters = _find_medoid_clusters(clusterer, threshold, settings.senses)
    labels = clusterer.assign_labels(clusters)[0]
    if settings.random_senses:
        labels = labels[torch.from_numpy(rng.permutation(len(labels)))]
        clusters = clusterer.build_clusters(labels[None], clusters.sizes.shape[1])
    sizes, order = labels.bincount().sort(descending=True, stable=True)
    order = order[sizes > 0]
    inverse_temperature = DEFAULT_INVERSE_TEMPERATURE
    if len(order) > 1:  # The two largest senses take the role of a pseudoword's two words.
        pair = pad_sequence([contexts[0, labels == cluster] for cluster in order[:2]], batch_first=True)
        inverse_temperature = fit_inverse_temperature(pair[None], no_direction.expand(1, 2, -1), threshold, 2)
    return InducedSenses(
        clusterer.compute_classifier_weights(clusters)[0, order] @ axes * inverse_temperature,
        clusters.biases[0, order] * PRIOR_SCALE * inverse_temperature,
        one_hot(labels)[:, order].float(),
    )


def _find_medoid_clusters(clusterer: ContextClusterer, threshold: float, max_clusters: int) -> Clusters:
    """Return the restart that agrees most with the others. One k-means initialization can lose a minor sense."""
    contexts, generator, candidates = clusterer.contexts, torch.Generator().manual_seed(0), []
    for _ in range(RESTART_COUNT):
        shuffled = contexts[:, torch.randperm(contexts.shape[1], generator=generator)]
        restart = _TransformerClusterer(shuffled, torch.zeros_like(contexts[:, 0]), torch.zeros(1))
        candidates.append(restart.find_clusters(threshold, max_clusters))
    labelings = [clusterer.assign_labels(clusters)[0] for clusters in candidates]
    agreements = [sum(compute_adjusted_rand_index(first, second) for second in labelings) for first in labelings]
    return candidates[agreements.index(max(agreements))]


def rank_substitutes(features: TargetFeatures, memberships: Tensor, word_id_by_token: Mapping[int, int]) -> Tensor:
    """Return the vocabulary ids `[senses, STORED_SUBSTITUTE_COUNT]` of each sense's most distinctive substitutes.

    Args:
        features: The word's `n` occurrences.
        memberships: `[n, senses]`.
        word_id_by_token: The vocabulary id of each tokenizer id that has one.
    """
    token_ids = features.substitute_ids.flatten().tolist()
    word_ids = torch.tensor([word_id_by_token.get(token, NO_SUBSTITUTE) for token in token_ids], dtype=torch.long)
    distinct_ids, columns = word_ids.unique(return_inverse=True)
    weights = torch.zeros(len(memberships), len(distinct_ids))
    weights.scatter_add_(1, columns.view_as(features.substitute_ids), features.substitute_weights)
    means = (memberships / memberships.sum(dim=0)).T @ weights * (distinct_ids != NO_SUBSTITUTE)
    other_means = (means * (1 - torch.eye(len(means)))[..., None]).amax(dim=1)
    scores, best = (means - SHARED_SUBSTITUTE_DISCOUNT * other_means).topk(min(STORED_SUBSTITUTE_COUNT, means.shape[1]))
    best_ids = distinct_ids[best].masked_fill(scores <= 0, NO_SUBSTITUTE)
    return pad(best_ids, (0, STORED_SUBSTITUTE_COUNT - best_ids.shape[1]), value=NO_SUBSTITUTE)
