"""Refits some words' senses from labeled occurrences, whether a clustering, a transformer or a user labeled them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from msemb.clustering.agglomerative import Clusters
from msemb.contexts.batch import ContextBatch
from msemb.contexts.encoders.base import ContextSpace
from msemb.models.anchored.calibration import DEFAULT_INVERSE_TEMPERATURE
from msemb.models.anchored.classifier import build_classifier
from msemb.models.anchored.inducer import CLASSIFIER_BIASES_KEY, CLASSIFIER_WEIGHTS_KEY
from msemb.models.anchored.sense_vectors import estimate_sense_vectors
from msemb.models.lexicon import Lexicon, WordSenses

L2_PENALTY = 0.1
"""On the distance of the classifier from the nearest-centroid one, which is all that a few occurrences support."""
CLASSIFIER_ITERATIONS = 100


class LabeledContexts(NamedTuple):
    """Occurrences of one word, with their senses."""

    word_id: int
    context_ids: Tensor
    """`[n, 2 * width]`."""
    memberships: Tensor
    """`[n, senses]`: one-hot labels or probabilities. Every sense has a member."""
    token_count: float
    """The word's count in the corpus."""
    targets: Tensor | None = None
    """`[n, senses]`: the classifier's targets, as in `fit_softmax_classifier`. Defaults to `memberships`."""


def sort_by_share(memberships: Tensor) -> tuple[Tensor, Tensor]:
    """Return `memberships` `[n, senses]` with the largest sense first, and each column's original index."""
    order = memberships.sum(dim=0).argsort(descending=True, stable=True)
    return memberships[:, order], order


def refit_senses(lexicon: Lexicon, words: Sequence[LabeledContexts], space: ContextSpace) -> Lexicon:
    """Return `lexicon` with new classifiers, centroids, shares and estimated sense vectors for `words`."""
    return lexicon.replace_senses({word.word_id: fit_word_senses(lexicon, word, space) for word in words})


def fit_word_senses(lexicon: Lexicon, word: LabeledContexts, space: ContextSpace) -> WordSenses:
    """Return the senses of `word`, in the order of `sort_by_share`."""
    contexts = space.encoder.encode(ContextBatch(word.context_ids))
    memberships, order = sort_by_share(word.memberships)
    sizes = memberships.sum(dim=0)
    clusters = Clusters((memberships.T @ contexts / sizes[:, None])[None], sizes[None])
    weights, biases = build_classifier(clusters)
    initial = DEFAULT_INVERSE_TEMPERATURE * torch.cat([weights[0], biases.T], dim=1)
    targets = memberships if word.targets is None else word.targets[:, order]
    classifier = fit_softmax_classifier(contexts, targets, initial)
    return WordSenses(
        estimate_sense_vectors(lexicon.word_vectors[word.word_id][None], clusters, space.context_to_word)[0],
        clusters.centroids[0],
        clusters.shares[0] * word.token_count,
        {CLASSIFIER_WEIGHTS_KEY: classifier[:, :-1], CLASSIFIER_BIASES_KEY: classifier[:, -1]},
    )


def fit_softmax_classifier(contexts: Tensor, targets: Tensor, initial: Tensor, penalty: float = L2_PENALTY) -> Tensor:
    """Fit a multinomial logistic regression, and return `[senses, context_dim + 1]`: the weights, then the bias.

    Böhning's bound on the Hessian is constant, so it is inverted once, and each accelerated step is two products.

    Args:
        contexts: `[n, context_dim]`; zero for an empty context, which is ignored.
        targets: `[n, senses]`, probabilities times each occurrence's weight.
        initial: The starting point, and the center of the penalty.
        penalty: The weight of half the squared distance from `initial`.
    """
    features, targets = pad(contexts, (0, 1), value=1.0), (targets * contexts.any(dim=1, keepdim=True)).T
    weights = targets.sum(dim=0)
    identity = torch.eye(features.shape[1], device=features.device)
    inverse_bound = torch.linalg.inv((0.5 * (features.T * weights) @ features + penalty * identity).double()).float()
    classifier = lookahead = initial
    for step in range(CLASSIFIER_ITERATIONS):
        errors = (lookahead @ features.T).softmax(dim=0) * weights - targets
        updated = lookahead - (errors @ features + penalty * (lookahead - initial)) @ inverse_bound
        classifier, lookahead = updated, updated + step / (step + 3) * (updated - classifier)
    return classifier
