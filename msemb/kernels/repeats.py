"""Numba kernel that masks repeated passages in a corpus id stream."""

import numba
import numpy as np

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_COUNT_BITS = np.uint64(22)
COUNT_MASK = (np.uint64(1) << _COUNT_BITS) - np.uint64(1)
"""The low bits of a cache entry, which count the copies of its n-gram. The rest are its hash's low bits."""
_SLOT_SHIFT = np.uint64(40)


@numba.njit(nogil=True, cache=True)
def mask_repeats(
    token_ids: np.ndarray, ngram_length: int, max_copy_count: int, mask_id: int, cache: np.ndarray
) -> np.ndarray:
    """Return `token_ids` with the excess copies of each n-gram within a line, and of each shorter line, masked.

    Args:
        token_ids: int32 `[length]`. A negative id ends a line.
        ngram_length: The number of tokens in an n-gram.
        max_copy_count: The number of copies that are not masked, at most `COUNT_MASK`.
        mask_id: The negative id that replaces a masked token.
        cache: uint64 `[size]`, a direct-mapped cache of n-gram counts, updated in place. `size` is a power of 2.
    """
    masked_ids, oldest_factor, slot_mask = token_ids.copy(), np.uint64(1), np.uint64(len(cache) - 1)
    for _ in range(ngram_length):
        oldest_factor *= HASH_MULTIPLIER
    rolling_hash, line_length = np.uint64(0), 0
    for index, token_id in enumerate(token_ids):
        if token_id >= 0:
            line_length += 1
            rolling_hash = (rolling_hash + np.uint64(token_id + 1)) * HASH_MULTIPLIER
            if line_length > ngram_length:
                rolling_hash -= np.uint64(token_ids[index - ngram_length] + 1) * HASH_MULTIPLIER * oldest_factor
            start, stop, is_complete = index + 1 - ngram_length, index + 1, line_length >= ngram_length
        else:
            start, stop, is_complete = index - line_length, index, 0 < line_length < ngram_length
        if is_complete:
            slot, tag = (rolling_hash >> _SLOT_SHIFT) & slot_mask, rolling_hash << _COUNT_BITS
            if cache[slot] & ~COUNT_MASK != tag:
                cache[slot] = tag
            if cache[slot] & COUNT_MASK < max_copy_count:
                cache[slot] += np.uint64(1)
            else:
                masked_ids[start:stop] = mask_id
        if token_id < 0:
            rolling_hash, line_length = np.uint64(0), 0
    return masked_ids
