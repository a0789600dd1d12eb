"""The two sources of new labels for a word's occurrences: clustering at another threshold, and the user's examples."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from msemb.contexts.batch import ContextBatch
from msemb.contexts.encoders.base import ContextSpace
from msemb.editing.label_files import InventorySense, WordLabels
from msemb.editing.occurrences import WordOccurrences
from msemb.editing.seeded_clustering import fit_seeded_classifier
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.models.anchored.calibration import DEFAULT_INVERSE_TEMPERATURE
from msemb.models.anchored.classifier import compute_sense_scores
from msemb.models.anchored.inducer import CLASSIFIER_BIASES_KEY, CLASSIFIER_WEIGHTS_KEY, MIN_CONTEXTS_PER_WORD
from msemb.models.anchored.occurrence_clusterer import OccurrenceClusterer
from msemb.models.lexicon import Lexicon

SEEDED_INVERSE_TEMPERATURE = 12.0
LABEL_WEIGHT, MAX_CORPUS_WEIGHT = 5.0, 1500.0
"""In the classifier's loss: the weight of each labeled context, and the maximum total weight of the corpus contexts."""


class Relabeling(NamedTuple):
    """The fields of `LabeledContexts` that a source of labels determines, and the sense of each column."""

    context_ids: Tensor
    memberships: Tensor
    targets: Tensor
    inventory: list[InventorySense]


def label_by_clustering(
    model: SenseVectors, occurrences: WordOccurrences, space: ContextSpace, threshold: float, max_senses: int
) -> Relabeling:
    """Cluster `occurrences` as sense induction does, but at `threshold`."""
    word_id, contexts = occurrences.word_id, occurrences.contexts[None]
    if contexts.shape[1] < MIN_CONTEXTS_PER_WORD:
        raise MsembError(
            f"threshold={threshold}: clustering needs {MIN_CONTEXTS_PER_WORD} distinct contexts, and "
            f"{model.words[word_id]!r} has {contexts.shape[1]}; give examples of its senses with labels="
        )
    assert model.word_counts is not None
    direction = normalize(model.lexicon.word_vectors[[word_id]] @ space.word_to_context, dim=1)
    frequency = model.word_counts[[word_id]] / model.word_counts.sum()
    starts, uniform_samples = occurrences.document_starts[None], occurrences.draw_uniform_samples()
    clusters = OccurrenceClusterer(contexts, direction, frequency, starts, uniform_samples).find_senses(
        threshold, max_senses
    )
    logits = _estimate_inverse_temperature(model.lexicon) * compute_sense_scores(clusters, contexts)[0].T
    senses, labels = logits.argmax(dim=1).unique(return_inverse=True)
    inventory = [InventorySense(None, None, None)] * len(senses)
    return Relabeling(occurrences.context_ids, one_hot(labels).float(), logits[:, senses].softmax(dim=1), inventory)


def label_by_examples(model: SenseVectors, occurrences: WordOccurrences, labels: WordLabels) -> Relabeling:
    """Assign `occurrences` to the inventory of `labels`. A kept sense that is left with no occurrence is dropped."""
    lexicon, contexts, sense_count = model.lexicon, occurrences.contexts, len(labels.inventory)
    seed_contexts = model.rule.encode_contexts(lexicon, ContextBatch(labels.context_ids))
    seed_labels = one_hot(labels.senses, sense_count).float()
    seed_counts = seed_labels.sum(dim=0)
    seed_memberships, is_kept = seed_labels / seed_counts.clamp(min=1), seed_counts == 0
    seed_means, shares = seed_memberships.T @ seed_contexts, torch.full((sense_count,), 1 / sense_count)
    kept_logits = contexts.new_zeros(len(contexts), int(is_kept.sum()))
    if is_kept.any() and lexicon.is_polysemous[occurrences.word_id]:
        assert lexicon.centroids is not None
        old_senses = torch.tensor([sense.old_sense for sense in labels.inventory if sense.label is None])
        rows = lexicon.sense_offsets[occurrences.word_id] + old_senses
        seed_means[is_kept] = lexicon.centroids[rows]
        shares[is_kept] = lexicon.compute_sense_shares(torch.tensor([occurrences.word_id]))[0, old_senses]
        weights, biases = lexicon.extras[CLASSIFIER_WEIGHTS_KEY][rows], lexicon.extras[CLASSIFIER_BIASES_KEY][rows]
        kept_logits = contexts @ weights.T + biases
    elif len(contexts):
        seed_means[is_kept] = contexts.mean(dim=0)

    smoothed_contexts, capped_mask = occurrences.smooth_contexts()
    centroids, biases = fit_seeded_classifier(
        contexts[capped_mask],
        smoothed_contexts[capped_mask],
        seed_means,
        seed_counts.masked_fill(is_kept, torch.inf),
        shares,
    )
    probabilities = (SEEDED_INVERSE_TEMPERATURE * (contexts @ centroids.T + biases)).softmax(dim=1)
    # Preserve the decision boundaries between kept senses.
    probabilities[:, is_kept] = probabilities[:, is_kept].sum(dim=1, keepdim=True) * kept_logits.softmax(dim=1)
    # Each sense's examples have a total weight of 1, so the label file's class balance does not bias the shares.
    memberships = torch.cat([one_hot(probabilities.argmax(dim=1), sense_count), seed_memberships])
    corpus_weight = min(LABEL_WEIGHT, MAX_CORPUS_WEIGHT / max(len(contexts), 1))
    targets = torch.cat([corpus_weight * probabilities, LABEL_WEIGHT * seed_labels])
    senses = memberships.any(dim=0).nonzero()[:, 0].tolist()
    inventory = [labels.inventory[sense] for sense in senses]
    context_ids = torch.cat([occurrences.context_ids, labels.context_ids])
    return Relabeling(context_ids, memberships[:, senses], targets[:, senses], inventory)


def _estimate_inverse_temperature(lexicon: Lexicon) -> float:
    """Recover the calibrated scale of the scores, which a checkpoint stores only as the norm of its classifiers."""
    if lexicon.sense_token_counts is None or not len(lexicon.sense_token_counts):
        return DEFAULT_INVERSE_TEMPERATURE
    estimate = lexicon.extras[CLASSIFIER_WEIGHTS_KEY].norm(dim=1).median()
    return float(estimate.clamp(DEFAULT_INVERSE_TEMPERATURE / 4, DEFAULT_INVERSE_TEMPERATURE * 4))
