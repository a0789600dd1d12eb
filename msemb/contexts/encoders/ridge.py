"""The ridge encoder: a ridge regression from a context to the vector of its target word.

The features are a SIF-weighted bag of words over the whole window, and one positional block for each of the nearest
context words, which captures syntax.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize, pad

from msemb.contexts.batch import ContextBatch
from msemb.contexts.encoders.base import ContextSpace
from msemb.contexts.encoders.sif import SIFEncoder, compute_distance_weights
from msemb.contexts.stream import TokenStream
from msemb.contexts.vectors import sum_context_vectors
from msemb.contexts.windows import NO_WORD

STATISTICS_VOCAB_SIZE = 30_000
"""Statistics of the vector space use this many of the most frequent words, whose vectors are well trained."""
BAG_DIM = 300
POSITIONAL_WIDTH = 3
"""Context words per side that have positional features."""
POSITIONAL_VOCAB_SIZE = 20_000
POSITIONAL_DIM = 128
POSITIONAL_WEIGHT = 1.1
CONTEXT_DIM = 128
L2_PENALTY = 300.0
WHITENING_EXPONENT = 0.28
"""Each principal axis is scaled by `variance ** -WHITENING_EXPONENT`: 0 is no whitening, and 0.5 full whitening."""
TRAINING_EXAMPLE_COUNT = 300_000
MAX_TARGET_FREQUENCY = 1e-4
MIN_TARGET_COUNT_CAP = 1000
"""Targets are sampled as if no word had a count above `max(MAX_TARGET_FREQUENCY * tokens, MIN_TARGET_COUNT_CAP)`."""
FIT_BATCH_SIZE = 4096

# Stored in checkpoints.
_BAG_TABLE_KEY = "wide"
_POSITIONAL_TABLE_KEY = "near"


@dataclass(frozen=True, eq=False)
class RidgeEncoder:
    """A `FittableContextEncoder` whose coefficients are folded into lookup tables, so that encoding sums rows.

    The tables are float16, since encoding is bound by memory bandwidth.
    """

    width: ClassVar[int] = 20

    bag_table: Tensor
    """`[vocab_size, context_dim]`: a word's contribution from any position in the window."""
    positional_table: Tensor
    """`[frequent words + 1, 2 * POSITIONAL_WIDTH, context_dim]`: its contribution from each of the nearest positions.
    The last row is for all other words, and for padding."""

    @classmethod
    def fit(cls, stream: TokenStream, vectors: Tensor, counts: Tensor, rng: np.random.Generator) -> ContextSpace:
        word_counts = counts.cpu().numpy()
        capped_counts = np.minimum(word_counts, max(MAX_TARGET_FREQUENCY * word_counts.sum(), MIN_TARGET_COUNT_CAP))
        keep_probabilities = capped_counts * (TRAINING_EXAMPLE_COUNT / capped_counts.sum()) / word_counts
        positions = rng.permutation(stream.sample_positions(keep_probabilities, rng).positions)
        target_ids, contexts = stream.read_word_ids(positions), stream.read_contexts(positions, cls.width)
        with threadpool_limits(torch.get_num_threads(), "blas"):
            return fit_ridge_regression(vectors, counts, target_ids, contexts.word_ids)

    def encode(self, batch: ContextBatch) -> Tensor:
        weights = compute_distance_weights(batch.word_ids)
        contexts = sum_context_vectors(self.bag_table, batch.word_ids, weights.to(self.bag_table)).float()
        contexts /= contexts.norm(dim=1, keepdim=True).clamp(min=1e-9)
        positional_ids = _get_positional_ids(batch.word_ids, len(self.positional_table) - 1)
        rows = positional_ids * (2 * POSITIONAL_WIDTH) + torch.arange(2 * POSITIONAL_WIDTH, device=weights.device)
        contexts += embedding_bag(rows, self.positional_table.flatten(0, 1), mode="sum")
        has_context = weights.sum(dim=1, keepdim=True).sign()
        return contexts.mul_(has_context / contexts.norm(dim=1, keepdim=True).clamp(min=1e-9))

    def state_dict(self) -> dict[str, Tensor]:
        return {_BAG_TABLE_KEY: self.bag_table, _POSITIONAL_TABLE_KEY: self.positional_table}

    @classmethod
    def from_state_dict(cls, state: Mapping[str, Tensor]) -> Self:
        return cls(state[_BAG_TABLE_KEY], state[_POSITIONAL_TABLE_KEY])


def fit_ridge_regression(vectors: Tensor, counts: Tensor, target_ids: Tensor, context_ids: Tensor) -> ContextSpace:
    """Regress target vectors on their contexts, and project the predictions onto their principal axes.

    Args:
        vectors: `[vocab_size, dim]`, most frequent word first.
        counts: `[vocab_size]`.
        target_ids: `[n]`, in random order.
        context_ids: `[n, 2 * width]`.
    """
    bag_inputs, positional_inputs = _build_feature_tables(vectors, counts)

    def compute_features(batch_ids: Tensor) -> Tensor:
        bags = normalize(sum_context_vectors(bag_inputs, batch_ids, compute_distance_weights(batch_ids)), dim=1)
        positional_ids = _get_positional_ids(batch_ids, len(positional_inputs) - 1)
        return torch.cat([bags, positional_inputs[positional_ids].flatten(1)], dim=1)

    bag_dim = bag_inputs.shape[1]
    block_sizes = [bag_dim, *[positional_inputs.shape[1]] * (2 * POSITIONAL_WIDTH)]
    feature_dim = sum(block_sizes)
    # Each row is [features, target vector, 1], so one scatter matrix holds the Gram matrix, cross products and sums.
    row_batches = (
        torch.cat([compute_features(batch_ids), vectors[targets], vectors.new_ones(len(targets), 1)], dim=1)
        for targets, batch_ids in zip(target_ids.split(FIT_BATCH_SIZE), context_ids.split(FIT_BATCH_SIZE), strict=True)
    )
    scatter = sum(map(_compute_scatter, row_batches), vectors.new_zeros(())).to(vectors)
    means = scatter[-1] / len(target_ids)
    scatter -= len(target_ids) * means.outer(means)
    gram, cross_products = scatter[:feature_dim, :feature_dim], scatter[:feature_dim, feature_dim:-1]
    coefficients = torch.linalg.solve(gram + L2_PENALTY * torch.eye(feature_dim, device=gram.device), cross_products)

    prediction_scatter = coefficients.T @ gram @ coefficients
    variances, axes = (tensor.to(vectors) for tensor in _compute_principal_axes(prediction_scatter, CONTEXT_DIM))
    variances = (variances / variances[0].clamp(min=1e-20)).clamp(min=1e-4)
    scales = variances**-WHITENING_EXPONENT
    coefficients = coefficients @ (axes * scales)
    bag_coefficients, *positional_coefficients = coefficients.split(block_sizes)

    # `encode` normalizes the bag term, so the positional term is scaled by the bag term's mean norm.
    sample_bags = compute_features(context_ids[:FIT_BATCH_SIZE])[:, :bag_dim]
    mean_bag_norm = (sample_bags @ bag_coefficients).norm(dim=1).mean().clamp(min=1e-9)
    intercept = means[:feature_dim] @ coefficients / (2 * POSITIONAL_WIDTH)
    positional_table = torch.stack([positional_inputs @ block for block in positional_coefficients], dim=1) - intercept
    positional_table *= POSITIONAL_WEIGHT / mean_bag_norm
    encoder = RidgeEncoder((bag_inputs @ bag_coefficients / mean_bag_norm).half(), positional_table.half())
    norm_correction = ((variances * scales**2).sum() / variances.sum()).sqrt()
    return ContextSpace(encoder, axes * scales, (axes / scales).T * norm_correction)


def _build_feature_tables(vectors: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """Return the centered, PCA-reduced vectors for the bag features (SIF-weighted) and the positional features."""
    frequencies = (counts / counts.sum()).to(vectors)
    frequent_vectors = vectors[:STATISTICS_VOCAB_SIZE]
    scatter = frequent_vectors.T * frequencies[:STATISTICS_VOCAB_SIZE].sqrt() @ frequent_vectors
    reduced = vectors @ _compute_principal_axes(scatter, BAG_DIM)[1].to(vectors)
    positional_inputs = pad((reduced[:POSITIONAL_VOCAB_SIZE] - frequencies @ reduced)[:, :POSITIONAL_DIM], (0, 0, 0, 1))
    sif = SIFEncoder.from_frequencies(reduced, frequencies, RidgeEncoder.width)
    return reduced.sub_(sif.mean_vector).mul_(sif.word_weights[:, None]), positional_inputs


def _compute_scatter(rows: Tensor) -> Tensor:
    """Return `rows.T @ rows`. On a CPU, NumPy exploits the symmetry, and takes a quarter of torch's time."""
    return rows.T @ rows if rows.is_cuda else torch.from_numpy(rows.numpy().T @ rows.numpy())


def _compute_principal_axes(scatter: Tensor, max_count: int) -> tuple[Tensor, Tensor]:
    """Return the largest eigenvalues `[max_count]` of `scatter`, and their eigenvectors `[dim, max_count]`.

    The decomposition runs on the CPU, so that the eigenvectors' signs do not depend on the device.
    """
    eigenvalues, eigenvectors = torch.linalg.eigh(scatter.cpu().double())
    return eigenvalues.flip(0)[:max_count], eigenvectors.flip(1)[:, :max_count]


def _get_positional_ids(context_ids: Tensor, fallback_id: int) -> Tensor:
    """Return the nearest context ids `[n, 2 * POSITIONAL_WIDTH]`, with `fallback_id` for rare words and padding."""
    padding = POSITIONAL_WIDTH - context_ids.shape[1] // 2
    nearest_ids = pad(context_ids, (padding, padding), value=NO_WORD).long()  # Negative padding crops.
    return nearest_ids.clamp(max=fallback_id).masked_fill_(nearest_ids == NO_WORD, fallback_id)
