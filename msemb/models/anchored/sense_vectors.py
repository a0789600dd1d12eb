"""The anchored model's sense vectors: an estimate from the clusters, then a blend of that with the trained rows."""

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize

from msemb.clustering.agglomerative import Clusters
from msemb.models.anchored.global_vectors import center_vectors
from msemb.models.anchored.word_forms import (
    add_weighted_rows,
    compute_row_products,
    find_form_pairs,
    limit_by_frequency,
)
from msemb.models.lexicon import Lexicon

SIMILAR_COSINE, DISTINCT_COSINE = 0.45, 0.03
"""A sense's distinctness rises from 0 to 1 as its centroid's cosine with the main sense's falls in this range."""
HALF_EVIDENCE_COUNT = 4
"""The distinctness and the offset of a sense with `n` contexts are scaled by `n / (n + HALF_EVIDENCE_COUNT)`."""
OFFSET_SCALE = 0.6
MEAN_CONTEXT_DISCOUNT = 0.4
"""The fraction of the word's mean context that is subtracted from an offset, since the global vector reflects it."""
MIN_GLOBAL_WEIGHT = 0.3
"""In the estimate, the global vector's weight falls from 1 to this as distinctness rises."""
MIN_TRAINED_WEIGHT, MAX_TRAINED_WEIGHT = 0.42, 0.6
"""In the blend, the trained row's weight rises in this range with distinctness."""
MIN_POOLING_COSINE = 0.3


def compute_distinctness(centroids: Tensor, main_centroids: Tensor, counts: Tensor) -> Tensor:
    """Return, in [0, 1), how far each sense with `counts` contexts may move from its word's global vector.

    Centroids tell a different meaning from a different topic. Trained rows do not: they diverge with their count.
    """
    cosines = cosine_similarity(centroids, main_centroids, dim=-1)
    return ((SIMILAR_COSINE - cosines) / (SIMILAR_COSINE - DISTINCT_COSINE)).clamp(0, 1) * _compute_evidence(counts)


def _compute_evidence(counts: Tensor) -> Tensor:
    return counts / (counts + HALF_EVIDENCE_COUNT)


def estimate_sense_vectors(global_vectors: Tensor, clusters: Clusters, context_to_word: Tensor) -> Tensor:
    """Return unit sense vectors `[words, clusters, dim]`: each global vector, offset toward each of its centroids.

    Args:
        global_vectors: `[words, dim]`.
        clusters: The words' context clusters, the main sense first.
        context_to_word: `[context_dim, dim]`, the map from the context space to the word vector space.
    """
    directions = (clusters.centroids - MEAN_CONTEXT_DISCOUNT * clusters.mean_contexts) @ context_to_word
    offsets = directions * (OFFSET_SCALE * _compute_evidence(clusters.sizes)[..., None])
    distinctness = compute_distinctness(clusters.centroids, clusters.centroids[:, :1], clusters.sizes)
    global_weights = 1 - (1 - MIN_GLOBAL_WEIGHT) * distinctness
    return normalize(global_weights[..., None] * global_vectors[:, None] + offsets, dim=2)


def blend_sense_vectors(lexicon: Lexicon, trained_rows: Tensor, words: list[str], kept_counts: Tensor) -> Tensor:
    """Return unit vectors `[stored senses, dim]`: the trained rows, pooled over forms and blended with the estimates.

    The estimate includes the global vector, which is learned from all of a word's tokens. So it is the better guess
    for a sense that is close to the word's main sense, and the trained row for a distinct one.

    Args:
        lexicon: The induced senses, with their estimated vectors.
        trained_rows: `[vocab_size + stored senses, dim]`, overwritten.
        words: The vocabulary.
        kept_counts: `[vocab_size]`, each word's expected training tokens per epoch.
    """
    vocab_size, word_ids = len(words), torch.repeat_interleave(lexicon.stored_sense_counts)
    assert lexicon.centroids is not None and lexicon.sense_token_counts is not None
    word_totals = kept_counts.new_zeros(vocab_size).index_add_(0, word_ids, lexicon.sense_token_counts)
    sense_counts = kept_counts[word_ids] * lexicon.sense_token_counts / word_totals[word_ids]
    rows = center_vectors(trained_rows, trained_rows[:vocab_size], out=trained_rows)
    main_centroids = lexicon.centroids[lexicon.sense_offsets[word_ids]]
    distinctness = compute_distinctness(lexicon.centroids, main_centroids, sense_counts)
    weights = MIN_TRAINED_WEIGHT + (MAX_TRAINED_WEIGHT - MIN_TRAINED_WEIGHT) * distinctness
    pooled = _pool_forms_by_sense(lexicon, rows, words, torch.cat([kept_counts, sense_counts]))
    return normalize(pooled.lerp_(lexicon.sense_vectors, 1 - weights[:, None]), dim=1, out=pooled)


def _pool_forms_by_sense(lexicon: Lexicon, rows: Tensor, words: list[str], row_counts: Tensor) -> Tensor:
    """Return the unit sense rows, each pooled with the nearest sense of each other form of its word."""
    vocab_size = len(words)
    pairs = find_form_pairs(words, row_counts[:vocab_size], lexicon.word_vectors)
    # One entry for each sense of each pair's target.
    repeats = lexicon.stored_sense_counts[pairs.target_ids]
    pair_indices = torch.repeat_interleave(repeats)
    senses = torch.arange(len(pair_indices), device=rows.device) - (repeats.cumsum(0) - repeats)[pair_indices]
    target_rows = vocab_size + lexicon.sense_offsets[pairs.target_ids[pair_indices]] + senses
    source_ids = pairs.source_ids[pair_indices]
    candidate_rows, candidate_mask = lexicon.get_sense_rows(source_ids)
    candidate_rows = torch.where(
        lexicon.is_polysemous[source_ids, None], vocab_size + candidate_rows, source_ids[:, None]
    )
    cosines = rows.new_full(candidate_rows.shape, -1.0)
    cosines[candidate_mask] = compute_row_products(
        rows, target_rows[:, None].expand_as(candidate_rows)[candidate_mask], candidate_rows[candidate_mask]
    )
    best_cosines, nearest = cosines.max(dim=1)
    source_rows = candidate_rows.gather(1, nearest[:, None])[:, 0]
    weights = pairs.weights[pair_indices] * (best_cosines > MIN_POOLING_COSINE)
    weights = limit_by_frequency(weights, row_counts[target_rows], row_counts[source_rows])
    pooled = add_weighted_rows(rows[vocab_size:].clone(), target_rows - vocab_size, rows, source_rows, weights)
    return normalize(pooled, dim=1, out=pooled)
