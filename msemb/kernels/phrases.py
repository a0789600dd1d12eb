"""Numba kernels that count n-grams and match phrases in a stream of token ids.

`ids` is int32 `[positions]`, negative at end markers. `gaps` is uint8 `[positions]`: the code of the gap before each
position, which is 0 for a plain gap, and 255 at an end marker.
"""

import numpy as np
from numba import njit
from numpy import uint64 as u64

_compile_kernel = njit(cache=True, nogil=True)

# The columns of the n-gram table.
HASH, COUNT, FINAL_COUNT, POSITION, LENGTH = range(5)


@njit(inline="always")
def _extend_hash(hash_value: u64, word_id: int) -> u64:
    hash_value = (hash_value ^ u64(word_id + 1)) * u64(0x9E3779B97F4A7C15)
    return (hash_value ^ (hash_value >> u64(32))) * u64(0xD6E8FEB86659FD93)


@njit(inline="always")
def _get_slot(hash_value: u64, size: int) -> int:
    return np.int64((hash_value >> u64(32)) & u64(size - 1))  # type: ignore[return-value]


@_compile_kernel
def hash_ngrams(ids: np.ndarray, gaps: np.ndarray, start: int, word_count: int, ngrams: np.ndarray) -> int:
    """List the n-grams of two or more ids below `word_count`, with plain gaps, and return their number.

    `ngrams` is int64 `[positions, max_length - 1, 3]`. Its first rows, as `[n-grams, 3]`, are overwritten with the
    (hash, position, length) of the n-grams that start at those positions, from `start`.
    """
    rows, row_count = ngrams.reshape(-1, 3), 0
    for position in range(start, min(start + len(ngrams), len(ids))):
        if 0 <= ids[position] < word_count:
            hash_value = _extend_hash(u64(0), ids[position])
            for last in range(position + 1, position + ngrams.shape[1] + 1):
                if gaps[last] or ids[last] >= word_count:
                    break
                hash_value = _extend_hash(hash_value, ids[last])
                rows[row_count, 0], rows[row_count, 1] = np.int64(hash_value), position
                rows[row_count, 2] = last - position + 1
                row_count += 1
    return row_count


@_compile_kernel
def update_sketch(ngrams: np.ndarray, sketch: np.ndarray) -> None:
    """Count `ngrams` `[n-grams, 3]` by hash, which gives an upper bound on the count of each.

    `sketch` is uint16 `[a power of two]`; its counters are incremented, and saturate.
    """
    for hash_value in ngrams[:, 0]:
        slot = _get_slot(u64(hash_value), len(sketch))
        sketch[slot] += sketch[slot] < 0xFFFF


@_compile_kernel
def count_ngrams(ngrams: np.ndarray, gaps: np.ndarray, sketch: np.ndarray, min_count: int, table: np.ndarray) -> int:
    """Count exactly the `ngrams` whose bound in `sketch` reaches `min_count`, and return the number of new rows.

    `table` is int64 `[a power of two, 5]`, a hash table with linear probing, in which an empty row has a COUNT of 0.
    FINAL_COUNT is the number of occurrences before punctuation or an end marker, and POSITION is the first occurrence.
    The caller must reserve a row for each of `ngrams`.
    """
    new_row_count, pruned_position = 0, -1
    for index in range(len(ngrams)):
        hash_value, position, length = ngrams[index, 0], ngrams[index, 1], ngrams[index, 2]
        if position == pruned_position or sketch[_get_slot(u64(hash_value), len(sketch))] < min_count:
            pruned_position = position  # An n-gram is no more frequent than its prefix.
            continue
        slot = _find_row(table, u64(hash_value))
        if table[slot, COUNT] == 0:
            table[slot, HASH], table[slot, POSITION], table[slot, LENGTH] = hash_value, position, length
            new_row_count += 1
        table[slot, COUNT] += 1
        table[slot, FINAL_COUNT] += gaps[position + length] != 0
    return new_row_count


@njit(inline="always")
def _find_row(table: np.ndarray, hash_value: u64) -> int:
    slot = _get_slot(hash_value, len(table))
    while table[slot, COUNT] and table[slot, HASH] != np.int64(hash_value):
        slot = (slot + 1) & (len(table) - 1)
    return slot


@_compile_kernel
def copy_rows(source: np.ndarray, target: np.ndarray) -> None:
    """Insert the rows of the n-gram table `source` into the larger, empty table `target`."""
    for row in range(len(source)):
        if source[row, COUNT]:
            slot = _find_row(target, u64(source[row, HASH]))
            for column in range(source.shape[1]):
                target[slot, column] = source[row, column]


@_compile_kernel
def match_phrases(
    ids: np.ndarray,
    gaps: np.ndarray,
    start: int,
    stop: int,
    root_nodes: np.ndarray,
    child_offsets: np.ndarray,
    edge_keys: np.ndarray,
    phrase_indices: np.ndarray,
    matches: np.ndarray,
) -> tuple[int, int]:
    """Find the leftmost longest phrases that start in `start:stop`. Return their number, and the next start.

    Args:
        ids: The token ids.
        gaps: The gap codes.
        start: The first position.
        stop: No phrase starts here or later, but one may end later.
        root_nodes: int32 `[words]`, the trie node of each word that starts a phrase, or -1.
        child_offsets: int64 `[nodes + 1]`. The children of node i are the nodes `child_offsets[i:i + 2]`.
        edge_keys: int64 `[nodes]`, `gap code << 32 | word id` of the edge to each node; ascending among siblings.
        phrase_indices: int32 `[nodes]`, the phrase that ends at each node, or -1.
        matches: int64 `[(stop - start + 1) // 2, 3]`, overwritten with rows of (start, stop, phrase index).
    """
    position, match_count = start, 0
    while position < stop:
        node = root_nodes[ids[position]] if ids[position] >= 0 else -1
        last, next_position = position + 1, position + 1
        while node >= 0 and last < len(ids):
            key = np.int64(gaps[last]) << 32 | np.int64(ids[last])
            low, high = child_offsets[node], child_offsets[node + 1]
            node = -1
            while low < high:
                middle = (low + high) >> 1
                if edge_keys[middle] < key:
                    low = middle + 1
                elif edge_keys[middle] > key:
                    high = middle
                else:
                    node = middle
                    break
            last += 1
            if node >= 0 and phrase_indices[node] >= 0:
                matches[match_count, 0], matches[match_count, 1] = position, last
                matches[match_count, 2], next_position = phrase_indices[node], last
        match_count += next_position > position + 1
        position = next_position
    return match_count, position
