"""Occurrence sampling: a bounded sample of each word's positions in a corpus id stream.

In `token_ids`, a negative id ends a line, and an id at or above the vocabulary size is out of vocabulary.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from msemb.contexts.windows import map_token_ids

NO_POSITION = -1
_POSITION_BITS = 38
_RANDOM_SCAN_CHUNK_SIZE = 1 << 20
_HASH_SCAN_CHUNK_SIZE = 1 << 17


@dataclass(frozen=True, eq=False)
class SampledPositions:
    """Sampled corpus positions, grouped by word id and ascending within each word."""

    positions: np.ndarray
    """`[sample_size]`: int32 if the corpus allows, to save memory. The methods return int64."""
    offsets: np.ndarray
    """`[vocab_size + 1]`: word `i` has `positions[offsets[i] : offsets[i + 1]]`."""

    def get_positions(self, word_id: int) -> np.ndarray:
        return self.positions[self.offsets[word_id] : self.offsets[word_id + 1]].astype(np.int64)

    def get_padded_positions(self, word_ids: np.ndarray) -> np.ndarray:
        """Return the positions `[words, max_count]` of `word_ids`, right-padded with `NO_POSITION`."""
        starts = self.offsets[word_ids, None]
        counts = self.offsets[word_ids + 1, None] - starts
        columns = np.arange(counts.max())
        positions = self.positions.take(starts + columns, mode="clip").astype(np.int64)
        positions[columns >= counts] = NO_POSITION
        return positions


def sample_positions(
    token_ids: np.ndarray, keep_probabilities: np.ndarray, rng: np.random.Generator
) -> SampledPositions:
    """Keep each token independently with its word's probability.

    Args:
        token_ids: `[length]`.
        keep_probabilities: `[vocab_size]`.
        rng: Supplies one uniform sample per token.
    """
    get_probabilities = _make_word_lookup(keep_probabilities.astype(np.float32))
    sort_keys = []
    for start, chunk in _iter_chunks(token_ids, _RANDOM_SCAN_CHUNK_SIZE):
        kept_indices = np.flatnonzero(rng.random(len(chunk), np.float32) < get_probabilities(chunk))
        sort_keys.append(chunk[kept_indices].astype(np.int64) << _POSITION_BITS | (start + kept_indices))
    # Packing (word id, position) into one integer allows an in-place sort.
    positions = np.concatenate(sort_keys)
    del sort_keys
    positions.sort()
    offsets = np.searchsorted(positions, np.arange(len(keep_probabilities) + 1) << _POSITION_BITS)
    positions &= (1 << _POSITION_BITS) - 1
    return SampledPositions(positions.astype(np.int32) if len(token_ids) < 2**31 else positions, offsets)


def sample_positions_by_hash(
    token_ids: np.ndarray,
    counts: np.ndarray,
    word_ids: Sequence[int],
    max_count: int,
    *,
    id_map: np.ndarray | None = None,
) -> list[np.ndarray]:
    """Sample positions of several words in one pass, by hashing the positions.

    A word's sample does not depend on the other `word_ids`, and is in pseudorandom order, so any prefix is unbiased.

    Args:
        token_ids: `[length]`.
        counts: `[vocab_size]`, the number of occurrences of each word in `token_ids`.
        word_ids: The words to sample.
        max_count: Maximum number of positions per word.
        id_map: Translates `token_ids` to the ids of `counts` and `word_ids`, as in `map_token_ids`.

    Returns:
        One array of positions for each of `word_ids`.
    """
    requested_ids = np.asarray(word_ids, np.int64)
    requested_mask = np.zeros(len(counts), bool)
    requested_mask[requested_ids] = True
    is_requested = _make_word_lookup(requested_mask)
    # Oversample by five standard deviations, then truncate.
    keep_probabilities = (max_count + 5 * max_count**0.5 + 10) / counts.clip(min=1)
    position_chunks = []
    for start, stream_ids in _iter_chunks(token_ids, _HASH_SCAN_CHUNK_SIZE):
        chunk = map_token_ids(stream_ids, id_map, len(counts))
        indices = np.flatnonzero(chunk == word_ids[0] if len(word_ids) == 1 else is_requested(chunk))
        is_kept = _hash_to_unit_interval(start + indices) < keep_probabilities[chunk[indices]]
        position_chunks.append(start + indices[is_kept])
    positions = np.concatenate(position_chunks)
    sampled_ids = map_token_ids(token_ids[positions], id_map, len(counts))
    order = np.lexsort((_hash_to_unit_interval(positions), sampled_ids))
    positions = positions[order]
    starts, ends = np.searchsorted(sampled_ids[order], [requested_ids, requested_ids + 1])
    return [positions[start:end][:max_count] for start, end in zip(starts, ends, strict=True)]


def _iter_chunks(token_ids: np.ndarray, chunk_size: int) -> Iterator[tuple[int, np.ndarray]]:
    for start in range(0, len(token_ids), chunk_size):
        yield start, token_ids[start : start + chunk_size]


def _make_word_lookup(values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from token ids to `values` `[vocab_size]`; line ends and out-of-vocabulary ids map to zero."""
    padded_values = np.pad(values, 1)
    return lambda token_ids: padded_values.take(token_ids + 1, mode="clip")


def _hash_to_unit_interval(positions: np.ndarray) -> np.ndarray:
    """Map each position to a deterministic pseudorandom number in [0, 1]."""
    hashes = positions.astype(np.uint64) + np.uint64(1)
    for _ in range(2):
        hashes = (hashes ^ (hashes >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return hashes / 2.0**64
