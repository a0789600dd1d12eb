"""Merges senses of one word. Their counts add up, and the word's other senses keep their vectors."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from msemb.editing.occurrences import WordOccurrences
from msemb.models.anchored.inducer import CLASSIFIER_BIASES_KEY, CLASSIFIER_WEIGHTS_KEY
from msemb.models.anchored.refit import fit_softmax_classifier
from msemb.models.lexicon import Lexicon, WordSenses


def compute_merged_senses(
    lexicon: Lexicon, word_id: int, merged_senses: Sequence[int], occurrences: WordOccurrences | None
) -> tuple[WordSenses, Tensor]:
    """Return the senses of `word_id` with `merged_senses` as one, and each old sense's new id `[old senses]`.

    Args:
        lexicon: An anchored model's lexicon.
        word_id: A split word.
        merged_senses: Two or more distinct sense ids.
        occurrences: The contexts on which the classifier is fitted to the summed probabilities, if there is a corpus.
    """
    assert lexicon.centroids is not None and lexicon.sense_token_counts is not None
    rows = lexicon.get_sense_rows(torch.tensor([word_id]))[0][0]
    counts, centroids, vectors = lexicon.sense_token_counts[rows], lexicon.centroids[rows], lexicon.sense_vectors[rows]
    weights, biases = lexicon.extras[CLASSIFIER_WEIGHTS_KEY][rows], lexicon.extras[CLASSIFIER_BIASES_KEY][rows]
    groups = torch.arange(len(rows)).index_fill_(0, torch.tensor(merged_senses), min(merged_senses))
    membership = one_hot(groups.unique(return_inverse=True)[1]).to(counts)
    membership = membership[:, (counts @ membership).argsort(descending=True, stable=True)]
    new_counts, largest_members = counts @ membership, membership.argmax(dim=0)
    fractions = membership.T * counts / new_counts[:, None]
    new_centroids = fractions @ centroids
    is_merged = membership.sum(dim=0)[:, None] > 1
    new_vectors = torch.where(is_merged, normalize(fractions @ vectors, dim=1), vectors[largest_members])

    # A row of weights is a linear map of its centroid, normalized. Undo that normalization, average, and normalize.
    stretched = fractions @ (weights * (weights * centroids).sum(dim=1, keepdim=True).clamp(min=1e-3))
    new_weights = stretched * (stretched * new_centroids).sum(dim=1, keepdim=True).clamp(min=1e-3).rsqrt()
    new_weights = torch.where(is_merged, new_weights, weights[largest_members])
    classifier = torch.cat([new_weights, biases[largest_members, None]], dim=1)
    if occurrences is not None:
        targets = (occurrences.contexts @ weights.T + biases).softmax(dim=1) @ membership
        classifier = fit_softmax_classifier(occurrences.contexts, targets, classifier)
    extras = {CLASSIFIER_WEIGHTS_KEY: classifier[:, :-1], CLASSIFIER_BIASES_KEY: classifier[:, -1]}
    return WordSenses(new_vectors, new_centroids, new_counts, extras), membership.argmax(dim=1)
