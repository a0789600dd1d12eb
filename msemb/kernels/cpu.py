"""The negative-sampling step of models/objectives.py as a Numba kernel, which updates rows in place.

The kernel processes blocks of BLOCK_SIZE consecutive tokens. A block's context span is the block plus `window` tokens
on each side, so `span = BLOCK_SIZE + 2 * window`. Weight matrices are flat, with the block's token as the minor index.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from msemb.kernels.jit import BoolArray, FloatArray, IntArray, jit_inline, jit_kernel
from msemb.kernels.simd import (
    BLOCK_SIZE,
    FLOAT_BYTES,
    UNROLL_FACTOR,
    compute_dot_products,
    gather_into_scratch,
    gather_scatter_into_scratch,
    gather_scatter_rows,
    scatter_rows,
)

LOSS_INTERVAL = 32
"""The loss costs one logarithm per pair, so it is sampled every this many blocks, and until a positive pair occurs."""
PREFETCH_DISTANCE = BLOCK_SIZE
"""Each block prefetches the rows of the tokens this many positions ahead."""
PROBABILITY_BITS = 16
"""The precision of the fixed-point probabilities in `sample_updates`."""


class StepInputs(NamedTuple):
    """A token sequence and its random samples. All arrays are read-only.

    The targets must have at least `window + BLOCK_SIZE + PREFETCH_DISTANCE` tokens of padding on each side.
    """

    token_rows: IntArray
    """int32 [length]: each token's row of the token table, which is that of its word or of its sense."""
    context_rows: IntArray
    """int32 [length]: each token's row of the context table."""
    line_ids: IntArray
    """int32 [length]: tokens with different line ids form no pair."""
    target_mask: BoolArray
    """bool [length]: true for the tokens to train, which are `[target_start, target_stop)`. The rest are context."""
    target_start: int
    target_stop: int
    negative_rows: IntArray
    """int32 [block_count * negative_stride + shared_negative_count] or longer: rows of the output table."""
    window_samples: FloatArray
    """float32 [block_count] or longer, uniform in [0, 1): CBOW samples one window size per block. Unused otherwise."""


class StepTables(NamedTuple):
    """The arrays that the kernel modifies. `width` is a multiple of 16."""

    token_table: FloatArray
    """float32 [token rows, width]: the input vectors for skip-gram, the output vectors for CBOW."""
    context_table: FloatArray
    """float32 [vocab_size, width]: the output vectors for skip-gram, the input vectors for CBOW."""
    scratch: FloatArray
    """float32 [2 * BLOCK_SIZE, width], one per thread: CBOW's context means, followed by their updates."""


class StepConfig(NamedTuple):
    """The parameters that are constant during a run."""

    window_weights: FloatArray
    """float32 [n, span * BLOCK_SIZE], read-only. Skip-gram has one row: the probability that each pair lies within the
    sampled window. CBOW has one per window size from 1: a mask of the pairs in that size's own, shorter span."""
    is_cbow: bool
    negatives_per_pair: int
    """The shared negatives are weighted to count as this many per positive pair."""
    shared_negative_count: int
    """Negatives per block, from `round_up_negative_count`."""
    negative_stride: int
    """Each block advances this far in `negative_rows`, so consecutive blocks reuse the other negatives."""
    error_thresholds: FloatArray
    """The `thresholds` of `sample_updates`, for the positives and then the negatives. 0 keeps every update."""


def round_up_negative_count(min_count: int, positive_count: int) -> int:
    """Return the smallest count of at least `min_count` whose sum with `positive_count` fills whole SIMD tiles."""
    return min_count + -(min_count + positive_count) % BLOCK_SIZE


@jit_inline
def approximate_sigmoid(score: float32) -> float32:
    """Return the sigmoid within 1e-5, with arithmetic only, so that the calling loop vectorizes.

    exp(-score) is the Taylor polynomial of exp(-score / 32), squared five times.
    """
    x = min(max(score, float32(-16)), float32(16)) * float32(-1 / 32)
    power = float32(1) + x * (float32(1) + x * (float32(1 / 2) + x * (float32(1 / 6) + x * float32(1 / 24))))
    for _ in range(5):
        power *= power
    return float32(1) / (float32(1) + power)


@jit_inline
def _fill_pair_weights(
    line_ids: IntArray,
    target_mask: BoolArray,
    window_weights: FloatArray,
    block_start: int,
    window: int,
    out_weights: FloatArray,
    out_sums: FloatArray,
) -> None:
    """Write a block's pair weights to `out_weights` [span * BLOCK_SIZE], and each token's sum to `out_sums`.

    A pair across lines has weight 0, and any other its entry of `window_weights` [span * BLOCK_SIZE].
    Both outputs are float32, and `out_sums` is [BLOCK_SIZE].
    """
    for i in range(BLOCK_SIZE):
        line_id = line_ids[block_start + i] if target_mask[block_start + i] else -1
        weight_sum = float32(0)
        for j in range(BLOCK_SIZE + 2 * window):
            k = uint64(j * BLOCK_SIZE + i)  # An unsigned index needs no wraparound check.
            out_weights[k] = weight = window_weights[k] * float32(line_ids[uint64(block_start - window + j)] == line_id)
            weight_sum += weight
        out_sums[i] = weight_sum


@jit_inline
def _fill_negative_weights(weight_sums: FloatArray, scale: float32, positive_count: int, weights: FloatArray) -> None:
    """Set the rows of `weights` [outputs * BLOCK_SIZE] after `positive_count` to `scale * weight_sums`."""
    for i in range(BLOCK_SIZE):
        weight = scale * weight_sums[i]
        for j in range(positive_count, len(weights) // BLOCK_SIZE):
            weights[uint64(j * BLOCK_SIZE + i)] = weight


@jit_inline
def _sum_losses(scores: FloatArray, labels: FloatArray, weights: FloatArray) -> tuple[float, float]:
    """Return the weighted logistic loss of a block's pairs, and the total weight of the positive ones."""
    loss, positive_weight = 0.0, 0.0
    for k in range(len(scores)):
        signed_score = scores[k] * (float32(1) - float32(2) * labels[k])
        loss += weights[k] * (max(signed_score, float32(0)) - np.log(approximate_sigmoid(abs(signed_score))))
        positive_weight += weights[k] * labels[k]
    return loss, positive_weight


@jit_inline
def sample_updates(
    addresses: IntArray, errors: FloatArray, thresholds: FloatArray, lr: float32, remainder: int, scratch: IntArray
) -> tuple[np.int64, int]:
    """Drop output rows with small errors at random, and scale the others so that the update stays unbiased.

    Updates are two thirds of the arithmetic. A row is kept with probability min(1, its error norm / its threshold),
    which adds the least variance for the number of rows kept. The sampling is systematic: a row is kept whenever the
    running sum of the probabilities passes an integer.

    Args:
        addresses: int64 [outputs]. The kept rows are moved to the front.
        errors: float32 [outputs * BLOCK_SIZE], replaced by the update coefficients of the kept rows.
        thresholds: float32 [outputs], the norm above which a row is always kept.
        lr: The learning rate.
        remainder: The fractional part of the running sum, in fixed point.
        scratch: int32 [outputs], overwritten with the probabilities.

    Returns:
        The number of rows kept, padded to a multiple of UNROLL_FACTOR, and the new `remainder`.
    """
    one = 1 << PROBABILITY_BITS
    count = uint64(0)
    for j in range(len(addresses)):
        squared_norm = float32(0)
        for i in range(BLOCK_SIZE):
            squared_norm += errors[j * BLOCK_SIZE + i] ** 2
        # The comparison maps NaN to 1, so that a diverged run stays within the arrays.
        probability = np.sqrt(squared_norm) * float32(one) / thresholds[j] + float32(1)
        probability = probability if probability < float32(one) else float32(one)
        scratch[j], rate = probability, lr * float32(one) / probability
        for i in range(BLOCK_SIZE):
            errors[j * BLOCK_SIZE + i] *= rate
    for j in range(len(addresses)):  # A separate loop, so that the first one vectorizes.
        for i in range(BLOCK_SIZE):
            errors[count * uint64(BLOCK_SIZE) + uint64(i)] = errors[j * BLOCK_SIZE + i]
        addresses[count] = addresses[j]
        remainder += scratch[j]
        count = uint64(remainder >> PROBABILITY_BITS)
    if count % uint64(UNROLL_FACTOR):
        for i in range(BLOCK_SIZE):
            errors[count * uint64(BLOCK_SIZE) + uint64(i)] = 0
        count += uint64(1)
    return np.int64(count), remainder & (one - 1)


@jit_kernel
def train_tokens(inputs: StepInputs, tables: StepTables, config: StepConfig, lr: float) -> tuple[float, float]:
    """Apply one SGD update per block of target tokens. Threads may share the tables without locks (Hogwild).

    Args:
        inputs: The tokens and random samples. Indices are not checked.
        tables: The embedding tables, updated in place, and scratch space.
        config: The objective and its sampling parameters.
        lr: The learning rate.

    Returns:
        The summed loss of a sample of the blocks, and the total weight of the positive pairs in that sample.
    """
    token_rows, context_rows, line_ids, target_mask, target_start, target_stop, negative_rows, window_samples = inputs
    token_table, context_table, scratch = tables
    window_weights, is_cbow, negatives_per_pair, shared_negative_count, negative_stride, error_thresholds = config

    width, max_span = token_table.shape[1], window_weights.shape[1] // BLOCK_SIZE
    max_window, positive_count = (max_span - BLOCK_SIZE) // 2, BLOCK_SIZE if is_cbow else max_span
    output_count, row_bytes = positive_count + shared_negative_count, FLOAT_BYTES * width
    token_base, context_base = np.int64(token_table.ctypes.data), np.int64(context_table.ctypes.data)
    output_base = token_base if is_cbow else context_base

    # These arrays hold the addresses of rows.
    tokens = np.empty(BLOCK_SIZE, np.int64)
    contexts = np.empty(max_span, np.int64)
    outputs = np.empty(output_count, np.int64)  # the positives, then the negatives
    means = np.empty(BLOCK_SIZE, np.int64)
    deltas = np.empty(BLOCK_SIZE, np.int64)
    prefetches = np.empty(2 * BLOCK_SIZE + negative_stride, np.int64)
    for i in range(BLOCK_SIZE):
        means[i] = np.int64(scratch.ctypes.data) + row_bytes * i
        deltas[i] = means[i] + row_bytes * BLOCK_SIZE
    # CBOW divides the prefetches between two passes over rows, so that memory is read for more of the time.
    early_count = len(prefetches) // 2
    late_prefetches = prefetches[early_count:]

    pair_weights = np.empty(max_span * BLOCK_SIZE, float32)
    mean_weights = np.empty(max_span * BLOCK_SIZE, float32)  # pair_weights, normalized per token
    weight_sums = np.empty(BLOCK_SIZE, float32)
    loss_weights = np.empty(output_count * BLOCK_SIZE, float32)
    labels = np.empty(output_count * BLOCK_SIZE, float32)
    scores = np.empty(output_count * BLOCK_SIZE, float32)
    probabilities = np.empty(output_count, np.int32)
    for k in range(output_count * BLOCK_SIZE):
        loss_weights[k], labels[k] = 0, k < positive_count * BLOCK_SIZE
    negative_weight = float32(negatives_per_pair / shared_negative_count)
    loss, positive_weight = 0.0, 0.0
    remainder, previous_is_interior = 1 << (PROBABILITY_BITS - 1), False

    for block_index in range((target_stop - target_start + BLOCK_SIZE - 1) // BLOCK_SIZE):
        start, negative_start = target_start + block_index * BLOCK_SIZE, block_index * negative_stride
        window = max_window - int(window_samples[block_index] * max_window) if is_cbow else max_window
        span = BLOCK_SIZE + 2 * window
        for i in range(BLOCK_SIZE):
            tokens[i] = token_base + row_bytes * token_rows[start + i]
            prefetches[i] = context_base + row_bytes * context_rows[start + PREFETCH_DISTANCE + max_window + i]
            prefetches[BLOCK_SIZE + i] = token_base + row_bytes * token_rows[start + PREFETCH_DISTANCE + i]
        for j in range(negative_stride):
            next_negative_row = negative_rows[uint64(negative_start + shared_negative_count + j)]
            prefetches[2 * BLOCK_SIZE + j] = output_base + row_bytes * next_negative_row
        for j in range(span):
            contexts[j] = context_base + row_bytes * context_rows[uint64(start - window + j)]
        for j in range(positive_count):
            outputs[j] = tokens[j] if is_cbow else contexts[j]
        for j in range(shared_negative_count):
            outputs[uint64(positive_count + j)] = output_base + row_bytes * negative_rows[uint64(negative_start + j)]

        if is_cbow:
            _fill_pair_weights(
                line_ids, target_mask, window_weights[window - 1], start, window, pair_weights, weight_sums
            )
            for i in range(BLOCK_SIZE):
                normalizer = float32(1) / max(weight_sums[i], float32(1))
                for j in range(span):
                    mean_weights[j * BLOCK_SIZE + i] = pair_weights[j * BLOCK_SIZE + i] * normalizer
                weight_sums[i] = loss_weights[i * BLOCK_SIZE + i] = weight_sums[i] > 0
            _fill_negative_weights(weight_sums, negative_weight, positive_count, loss_weights)
            gather_into_scratch(means, means, contexts, span, mean_weights, width, prefetches, early_count)
            compute_dot_products(means, outputs, output_count, width, scores)
        else:
            # An interior block has only target tokens, and its span is within one line. All have the same weights.
            is_interior = (
                line_ids[start - window] == line_ids[start + BLOCK_SIZE + window - 1]
                and target_mask[start]
                and target_mask[start + BLOCK_SIZE - 1]
            )
            if not (is_interior and previous_is_interior):
                _fill_pair_weights(line_ids, target_mask, window_weights[0], start, window, loss_weights, weight_sums)
                _fill_negative_weights(weight_sums, negative_weight, positive_count, loss_weights)
            previous_is_interior = is_interior
            compute_dot_products(tokens, outputs, output_count, width, scores)

        if block_index % LOSS_INTERVAL == 0 or not positive_weight:
            block_loss, block_weight = _sum_losses(scores, labels, loss_weights)
            loss, positive_weight = loss + block_loss, positive_weight + block_weight
        for k in range(output_count * BLOCK_SIZE):  # each score is replaced by its pair's weighted error
            scores[k] = loss_weights[k] * (labels[k] - approximate_sigmoid(scores[k]))
        count, remainder = sample_updates(outputs, scores, error_thresholds, float32(lr), remainder, probabilities)

        if is_cbow:
            gather_scatter_into_scratch(
                means, deltas, outputs, count, scores, width, late_prefetches, len(late_prefetches)
            )
            scatter_rows(deltas, deltas, contexts, span, pair_weights, width, prefetches, 0)
        else:
            gather_scatter_rows(tokens, tokens, outputs, count, scores, width, prefetches, len(prefetches))
    return loss, positive_weight
