"""Sense induction for the anchored model: sample, encode and cluster the contexts of a batch of words at a time."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from msemb.clustering.agglomerative import Clusters, ContextClusterer
from msemb.contexts.device_stream import open_token_stream
from msemb.contexts.documents import DocumentIndex
from msemb.contexts.encoders import FittableContextEncoder
from msemb.models.anchored.calibration import (
    DEFAULT_INVERSE_TEMPERATURE,
    DEFAULT_THRESHOLD,
    estimate_threshold,
    fit_inverse_temperature,
)
from msemb.models.anchored.classifier import build_classifier, compute_sense_scores
from msemb.models.anchored.global_vectors import compute_global_vectors
from msemb.models.anchored.occurrence_clusterer import OccurrenceClusterer
from msemb.models.anchored.sense_vectors import estimate_sense_vectors
from msemb.models.base import SenseInductionInputs
from msemb.models.lexicon import EXAMINED_MASK_KEY, Lexicon
from msemb.settings import TrainSettings

MIN_CONTEXTS_PER_WORD = 40
"""A word with a smaller sample is not split."""
MAX_CONTEXTS_PER_WORD = 4000
MAX_TOTAL_CONTEXTS = 20_000_000
CONTEXTS_PER_BATCH = 32_768
BATCHES_PER_GROUP = {"cpu": 1, "cuda": 16}
"""A GPU fits several batches together. The batches are the same on every device, so that a run can resume on any."""
THRESHOLD_SAMPLE_SHAPE, TEMPERATURE_SAMPLE_SHAPE = (1000, 150), (200, 400)
"""The number of words, and of contexts per word, that each calibration uses."""

# Stored in checkpoints: keys of `Lexicon.extras`, and of a fitted batch.
CLASSIFIER_WEIGHTS_KEY = "scorers"
CLASSIFIER_BIASES_KEY = "biases"
THRESHOLD_KEY = "threshold"
# Stored in unfinished checkpoints: the other keys of a fitted batch.
_INVERSE_TEMPERATURE_KEY = "sharpness"
_STORED_SENSE_COUNTS_KEY = "listed"
_SENSE_VECTORS_KEY = "sense_vectors"
_CENTROIDS_KEY = "centres"
_TOKEN_COUNTS_KEY = "counts"
_VERSION_KEY = "version"
_VERSION = 1
"""Increment it when the encoder or the batching changes. A resumed run discards batches of another version."""

# Ids of independent random streams. Clustering batch `i`, which is at least 1, uses `_CALIBRATION_RNG_ID + i`.
_ENCODER_RNG_ID, _OCCURRENCE_RNG_ID, _THRESHOLD_RNG_ID, _CALIBRATION_RNG_ID = range(4)


class _EncodedWords(NamedTuple):
    contexts: Tensor
    """`[words, n, context_dim]`; zero for padding."""
    target_directions: Tensor
    """`[words, context_dim]`: each word's unit vector in the context space."""


class AnchoredSenseInducer:
    """A `SenseInducer` in which batch 0 calibrates the temperature, and each other batch clusters some words.

    The state that batches share (global vectors, encoder and occurrence sample) is recomputed on resume.
    """

    def __init__(
        self, inputs: SenseInductionInputs, settings: TrainSettings, encoder_type: type[FittableContextEncoder]
    ) -> None:
        self._settings = settings
        self._vectors = compute_global_vectors(
            inputs.load_input_vectors(), inputs.load_output_vectors(), inputs.words, inputs.counts
        )
        self._counts, self._device = inputs.counts.cpu().numpy(), self._vectors.device
        self._stream = open_token_stream(np.asarray(inputs.token_ids), len(inputs.words), inputs.corpus, self._device)
        splittable_ids = inputs.splittable_ids.cpu().numpy()
        self._sample_sizes = np.zeros(len(self._counts))
        self._sample_sizes[splittable_ids] = compute_sample_sizes(self._counts[splittable_ids])
        self._word_batches = _group_words(self._sample_sizes)
        batch_count, group_size = 1 + len(self._word_batches), BATCHES_PER_GROUP[self._device.type]
        boundaries = [0, *range(1, batch_count, group_size), batch_count]
        self.batch_groups = [range(start, stop) for start, stop in pairwise(boundaries)]
        self._space = encoder_type.fit(self._stream, self._vectors, inputs.counts, self._make_rng(_ENCODER_RNG_ID))
        keep_probabilities = self._sample_sizes / self._counts
        self._sample = self._stream.sample_positions(keep_probabilities, self._make_rng(_OCCURRENCE_RNG_ID))
        self._documents = DocumentIndex(self._stream.token_ids)
        self._threshold = self._estimate_threshold() if settings.model.threshold is None else settings.model.threshold

    def fit_batches(self, batch_indices: range) -> list[dict[str, Tensor]]:
        return [self._fit_calibration_batch()] if batch_indices.start == 0 else self._fit_word_batches(batch_indices)

    def _fit_calibration_batch(self) -> dict[str, Tensor]:
        return {
            _INVERSE_TEMPERATURE_KEY: torch.tensor([self._calibrate_temperature()]),
            THRESHOLD_KEY: torch.tensor([self._threshold]),
            _VERSION_KEY: torch.tensor([_VERSION]),
        }

    def _fit_word_batches(self, batch_indices: range) -> list[dict[str, Tensor]]:
        word_batches = [self._word_batches[index - 1] for index in batch_indices]
        word_ids, rng = np.concatenate(word_batches), self._make_rng(_CALIBRATION_RNG_ID + batch_indices.start)
        counts = torch.from_numpy(self._counts[word_ids]).to(self._vectors)
        positions = self._sample.get_padded_positions(word_ids)
        contexts, target_directions = self._encode_words(positions, word_ids)
        clusterer = OccurrenceClusterer(
            contexts,
            target_directions,
            counts / self._counts.sum(),
            torch.from_numpy(self._documents.find_starts(positions)).to(self._device),
            torch.from_numpy(rng.random(positions.shape, np.float32)).to(self._device),
        )
        clusters = clusterer.find_senses(self._threshold, self._settings.model.senses)
        labels = compute_sense_scores(clusters, contexts).max(dim=1).indices
        clusters, shares = _sort_by_share(clusters, labels, clusterer.nonempty_mask)
        if self._settings.model.random_senses:
            clusters = _assign_random_clusters(clusterer, clusters, rng)
        is_stored = (clusters.sizes > 0) & (clusters.sizes.count_nonzero(dim=1) > 1)[:, None]
        vectors = self._vectors[torch.from_numpy(word_ids).to(self._device)]
        weights, biases = build_classifier(clusters)
        sense_tensors = {
            _SENSE_VECTORS_KEY: estimate_sense_vectors(vectors, clusters, self._space.context_to_word)[is_stored],
            _CENTROIDS_KEY: clusters.centroids[is_stored],
            CLASSIFIER_WEIGHTS_KEY: weights[is_stored],
            CLASSIFIER_BIASES_KEY: biases[is_stored],
            _TOKEN_COUNTS_KEY: (shares * counts[:, None])[is_stored],
        }
        stored_sense_counts = is_stored.sum(dim=1).split([len(batch) for batch in word_batches])
        row_counts = torch.stack([batch.sum() for batch in stored_sense_counts]).tolist()
        # Cloned, because safetensors refuses views that share storage.
        columns = {_STORED_SENSE_COUNTS_KEY: stored_sense_counts} | {
            key: tensor.split(row_counts) for key, tensor in sense_tensors.items()
        }
        return [{key: parts[index].clone() for key, parts in columns.items()} for index in range(len(word_batches))]

    def can_resume(self, fitted_batches: Sequence[Mapping[str, Tensor]]) -> bool:
        return all(calibration.get(_VERSION_KEY) == _VERSION for calibration in fitted_batches[:1])

    def build_lexicon(self, fitted_batches: Sequence[Mapping[str, Tensor]]) -> Lexicon:
        calibration, *word_batches = fitted_batches

        def concatenate_batches(key: str, *row_shape: int) -> Tensor:
            empty = self._vectors.new_zeros(0, *row_shape)
            return torch.cat([empty, *(batch[key].to(self._vectors) for batch in word_batches)])

        examined_mask = torch.from_numpy(self._sample_sizes > 0).to(self._device)
        stored_sense_counts = torch.zeros_like(examined_mask, dtype=torch.long)
        stored_sense_counts.masked_scatter_(examined_mask, concatenate_batches(_STORED_SENSE_COUNTS_KEY).long())
        context_dim, dim = self._space.context_to_word.shape
        inverse_temperature = calibration[_INVERSE_TEMPERATURE_KEY].item()
        extras = self._space.encoder.state_dict() | {
            CLASSIFIER_WEIGHTS_KEY: concatenate_batches(CLASSIFIER_WEIGHTS_KEY, context_dim).mul_(inverse_temperature),
            CLASSIFIER_BIASES_KEY: concatenate_batches(CLASSIFIER_BIASES_KEY) * inverse_temperature,
            EXAMINED_MASK_KEY: examined_mask,
            THRESHOLD_KEY: calibration[THRESHOLD_KEY].to(self._device),
        }
        return Lexicon(
            self._vectors,
            self._vectors,
            stored_sense_counts,
            concatenate_batches(_SENSE_VECTORS_KEY, dim),
            concatenate_batches(_CENTROIDS_KEY, context_dim),
            concatenate_batches(_TOKEN_COUNTS_KEY),
            extras,
        )

    def _estimate_threshold(self) -> float:
        encoded = self._encode_random_words(*THRESHOLD_SAMPLE_SHAPE, self._make_rng(_THRESHOLD_RNG_ID))
        return DEFAULT_THRESHOLD if encoded is None else estimate_threshold(encoded.contexts)

    def _calibrate_temperature(self) -> float:
        encoded = self._encode_random_words(*TEMPERATURE_SAMPLE_SHAPE, self._make_rng(_CALIBRATION_RNG_ID))
        if encoded is None:
            return DEFAULT_INVERSE_TEMPERATURE
        contexts, target_directions = (tensor.unflatten(0, (-1, 2)) for tensor in encoded)
        return fit_inverse_temperature(contexts, target_directions, self._threshold, self._settings.model.senses)

    def _encode_random_words(
        self, word_count: int, context_count: int, rng: np.random.Generator
    ) -> _EncodedWords | None:
        """Encode an even number of words, splittable or not, sampled by capped count. None if there is no pair."""
        candidate_ids = np.flatnonzero(self._counts >= MIN_CONTEXTS_PER_WORD)
        if len(candidate_ids) < 2:
            return None
        weights = np.minimum(self._counts[candidate_ids], MAX_CONTEXTS_PER_WORD)
        word_count = min(word_count, len(candidate_ids) // 2 * 2)
        word_ids = np.sort(rng.choice(candidate_ids, word_count, replace=False, p=weights / weights.sum()))
        keep_probabilities = np.zeros(len(self._counts))
        keep_probabilities[word_ids] = context_count / self._counts[word_ids]
        sample = self._stream.sample_positions(keep_probabilities, rng)
        return self._encode_words(sample.get_padded_positions(word_ids), word_ids)

    def _encode_words(self, positions: np.ndarray, word_ids: np.ndarray) -> _EncodedWords:
        encoder = self._space.encoder
        contexts = encoder.encode(self._stream.read_contexts(positions.ravel(), encoder.width))
        target_directions = normalize(self._vectors[torch.from_numpy(word_ids)] @ self._space.word_to_context, dim=1)
        return _EncodedWords(contexts.unflatten(0, positions.shape), target_directions)

    def _make_rng(self, rng_id: int) -> np.random.Generator:
        return np.random.default_rng([self._settings.seed, rng_id])


def compute_sample_sizes(counts: np.ndarray) -> np.ndarray:
    """Return the expected number of occurrences to sample for words with these `counts`; 0 for words too rare to split.

    If the total would exceed `MAX_TOTAL_CONTEXTS`, sample sizes are limited in proportion to `sqrt(counts)`.
    """
    limits = np.sqrt(counts * float(MAX_CONTEXTS_PER_WORD))
    while True:
        sample_sizes = np.minimum(counts, limits).clip(max=MAX_CONTEXTS_PER_WORD)
        sample_sizes[sample_sizes < MIN_CONTEXTS_PER_WORD] = 0
        if sample_sizes.sum() <= MAX_TOTAL_CONTEXTS:
            return sample_sizes
        limits *= 0.95


def _group_words(sample_sizes: np.ndarray) -> list[np.ndarray]:
    """Split the ids of the sampled words into consecutive batches of about `CONTEXTS_PER_BATCH` contexts."""
    word_ids = np.flatnonzero(sample_sizes)
    batch_indices = sample_sizes[word_ids].cumsum() // CONTEXTS_PER_BATCH
    return np.split(word_ids, 1 + np.flatnonzero(np.diff(batch_indices))) if len(word_ids) else []


def _sort_by_share(clusters: Clusters, labels: Tensor, valid_mask: Tensor) -> tuple[Clusters, Tensor]:
    """Return `clusters` and their shares `[words, clusters]` of `labels` `[words, n]`, largest share first."""
    sizes = torch.zeros_like(clusters.sizes).scatter_add_(1, labels, valid_mask.float())
    sizes, order = sizes.maximum(clusters.sizes.sign()).sort(dim=1, descending=True, stable=True)
    clusters = Clusters(clusters.centroids.take_along_dim(order[..., None], dim=1), clusters.sizes.gather(1, order))
    return clusters, sizes / sizes.sum(dim=1, keepdim=True).clamp(min=1)


def _assign_random_clusters(clusterer: ContextClusterer, clusters: Clusters, rng: np.random.Generator) -> Clusters:
    """Return the `model.random_senses` control: clusters of the same sizes, with contexts assigned at random."""
    valid_mask, cluster_count = clusterer.valid_mask, clusters.sizes.shape[1]
    sort_keys = torch.from_numpy(rng.random(valid_mask.shape)).to(valid_mask.device)
    ranks = (sort_keys + ~valid_mask).argsort(dim=1).argsort(dim=1)
    labels = torch.searchsorted(clusters.sizes.long().cumsum(dim=1), ranks * valid_mask, right=True)
    return clusterer.build_clusters(labels.clamp(max=cluster_count - 1), cluster_count)
