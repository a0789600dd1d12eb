"""Tells function words from content words by their vectors and spelling alone, with no word list of any language."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from msemb.analysis.glosses import has_letter
from msemb.models.anchored.word_forms import find_same_stem_pairs

MIN_CANDIDATES, MAX_CANDIDATES, CANDIDATE_DIVISOR = 1000, 4000, 20
"""Only the most frequent twentieth of the vocabulary, within these bounds, can be function words."""
SEED_COUNT = 50
"""This many of the most frequent words are taken to be function words."""
COMPARISON_VOCAB_SIZE = 10_000
SEED_WEIGHT, FORM_WEIGHT = 1.6, 0.3
THRESHOLD, STEEPNESS = -0.3, 4
"""The midpoint and slope of the weight, in standard deviations of the candidates' scores from their median."""


def compute_content_weights(words: list[str], vectors: Tensor) -> Tensor:
    """Return weights `[vocab_size]` that are near 0 for function words and numbers, and near 1 for content words.

    A content word has close neighbors and inflected forms, and is far from the most frequent words. So are the words
    nearest to it, whose scores are averaged with its own.

    Args:
        words: The vocabulary, most frequent first.
        vectors: `[vocab_size, dim]`.
    """
    weights = torch.tensor(list(map(has_letter, words)), dtype=torch.float32)
    if len(words) > MIN_CANDIDATES:
        candidate_count = min(max(len(words) // CANDIDATE_DIVISOR, MIN_CANDIDATES), MAX_CANDIDATES)
        unit_vectors = normalize(vectors[:COMPARISON_VOCAB_SIZE].cpu(), dim=1) * weights[:COMPARISON_VOCAB_SIZE, None]
        cosines = (unit_vectors[:candidate_count] @ unit_vectors.T).fill_diagonal_(0)
        pairs = find_same_stem_pairs(words[:COMPARISON_VOCAB_SIZE])
        pairs = torch.cat([pairs, pairs.flip(1)])
        word_ids, form_ids = pairs[pairs[:, 0] < candidate_count].T
        form_cosines = torch.zeros(candidate_count).scatter_reduce(0, word_ids, cosines[word_ids, form_ids], "amax")
        scores = cosines.topk(10).values.mean(dim=1) + FORM_WEIGHT * form_cosines
        scores = _standardize_scores(scores - SEED_WEIGHT * cosines[:, :SEED_COUNT].topk(5).values.mean(dim=1))
        neighbor_scores = scores[cosines[:, :candidate_count].topk(8).indices].mean(dim=1)
        scores = _standardize_scores(scores + _standardize_scores(neighbor_scores))
        weights[:candidate_count] *= torch.sigmoid(STEEPNESS * (scores - THRESHOLD))
    return weights.to(vectors.device)


def _standardize_scores(scores: Tensor) -> Tensor:
    return (scores - scores.median()) / scores.std().clamp(min=1e-9)
