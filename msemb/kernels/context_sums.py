"""Numba kernels over context vectors, each a weighted sum of word vectors that is computed when needed and not stored.

The kernels share these parameters. `width` is a multiple of 16, and indices are not checked.

    word_table: float32 [vocab_size, width], read-only.
    context_ids: int32 [tokens, 2 * window], read-only: rows of `word_table`. A negative id must have weight 0.
    weights: float32 [tokens, 2 * window], read-only.
"""

import numpy as np

from msemb.kernels.jit import FloatArray, IntArray, jit_inline, jit_kernel
from msemb.kernels.locks import release_lock, try_acquire_lock
from msemb.kernels.simd import BLOCK_SIZE, FLOAT_BYTES, compute_dot_products, gather_into_row

PREFETCH_DISTANCE = 2
"""Each token prefetches the rows of the token this many positions ahead."""
PREFETCH_CONTEXT_COUNT = 2
"""Tokens are in text order, so all but this many of a token's rightmost context words are already in the cache."""


@jit_inline
def _get_row_address(table: FloatArray, row: int) -> np.int64:
    return np.int64(table.ctypes.data) + FLOAT_BYTES * table.shape[1] * max(row, 0)


@jit_inline
def _add_context(
    word_table: FloatArray,
    context_ids: IntArray,
    weights: FloatArray,
    table: FloatArray,
    rows: IntArray,
    token_index: int,
    addresses: IntArray,
) -> None:
    """Add one token's context vector to the row at `addresses[0]`, and prefetch a later token's `rows` of `table`.

    `addresses` is int64 [1 + 2 * window + PREFETCH_CONTEXT_COUNT + rows.shape[1]]. All but the first are overwritten.
    """
    context_size, prefetch_index = context_ids.shape[1], min(token_index + PREFETCH_DISTANCE, len(rows) - 1)
    prefetch_start = 1 + context_size
    for j in range(context_size):
        addresses[1 + j] = _get_row_address(word_table, context_ids[token_index, j])
    for j in range(PREFETCH_CONTEXT_COUNT):
        addresses[prefetch_start + j] = _get_row_address(word_table, context_ids[prefetch_index, context_size - 1 - j])
    for k in range(rows.shape[1]):
        addresses[prefetch_start + PREFETCH_CONTEXT_COUNT + k] = _get_row_address(table, rows[prefetch_index, k])
    gather_into_row(
        addresses,
        addresses,
        addresses[1:],
        context_size,
        weights[token_index],
        word_table.shape[1],
        addresses[prefetch_start:],
        PREFETCH_CONTEXT_COUNT + rows.shape[1],
    )


@jit_kernel
def accumulate_contexts(
    word_table: FloatArray,
    context_ids: IntArray,
    weights: FloatArray,
    table: FloatArray,
    rows: IntArray,
    token_indices: IntArray,
    locks: IntArray,
) -> None:
    """Add the context vector of each of `token_indices` to its row of `table`, while holding that row's lock.

    A token whose row another thread has locked is retried after the other tokens, so a thread rarely waits.

    Args:
        table: float32 [table rows, width], updated in place.
        rows: int64 [tokens, 1], read-only: rows of `table`.
        token_indices: int64 [n], overwritten.
        locks: int32 [a power of 2], shared by all threads. A row's index modulo its length selects the lock.
    """
    addresses = np.empty(2 + context_ids.shape[1] + PREFETCH_CONTEXT_COUNT, np.int64)
    pending_count = len(token_indices)
    while pending_count:
        retry_count = 0
        for i in range(pending_count):
            token_index = token_indices[i]
            lock_index = rows[token_index, 0] & (len(locks) - 1)
            if try_acquire_lock(locks, lock_index):
                addresses[0] = _get_row_address(table, rows[token_index, 0])
                _add_context(word_table, context_ids, weights, table, rows, token_index, addresses)
                release_lock(locks, lock_index)
            else:
                token_indices[retry_count] = token_index
                retry_count += 1
        pending_count = retry_count


@jit_kernel
def score_contexts(
    word_table: FloatArray,
    context_ids: IntArray,
    weights: FloatArray,
    table: FloatArray,
    rows: IntArray,
    normalize: bool,
    scratch: FloatArray,
    out: FloatArray,
) -> None:
    """Compute the dot product of each token's context vector with each of its rows of `table`.

    Args:
        table: float32 [table rows, width], read-only.
        rows: int64 [tokens, senses], read-only: rows of `table`.
        normalize: Whether to divide by the norms, which gives cosines.
        scratch: float32 [width], overwritten with each context vector in turn.
        out: float32 [tokens, senses], overwritten.
    """
    sense_count = rows.shape[1]
    addresses = np.empty(1 + context_ids.shape[1] + PREFETCH_CONTEXT_COUNT + sense_count, np.int64)
    block_addresses, gram = np.empty(BLOCK_SIZE, np.int64), np.empty(BLOCK_SIZE * BLOCK_SIZE, np.float32)
    addresses[0] = block_addresses[0] = np.int64(scratch.ctypes.data)
    for token_index in range(len(rows)):
        for column in range(len(scratch)):
            scratch[column] = 0
        _add_context(word_table, context_ids, weights, table, rows, token_index, addresses)
        # The Gram matrix of the context vector and BLOCK_SIZE - 1 rows holds both the products and the squared norms.
        for start in range(0, sense_count, BLOCK_SIZE - 1):
            for i in range(1, BLOCK_SIZE):
                block_addresses[i] = _get_row_address(table, rows[token_index, min(start + i, sense_count) - 1])
            compute_dot_products(block_addresses, block_addresses, BLOCK_SIZE, len(scratch), gram)
            for i in range(1, min(BLOCK_SIZE, 1 + sense_count - start)):
                norm_product = np.sqrt(gram[0]) * np.sqrt(gram[i * BLOCK_SIZE + i]) if normalize else np.float32(1)
                out[token_index, start + i - 1] = gram[i] / max(norm_product, np.float32(1e-20))
