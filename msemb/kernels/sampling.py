"""Numba kernels that subsample tokens and draw negative samples. A uint64 `seed` determines each result."""

import numpy as np
from numpy import uint64

from msemb.kernels.jit import FloatArray, IntArray, jit_inline, jit_kernel


@jit_inline
def _advance_generator(state: uint64) -> tuple[uint64, uint64]:
    """Return the next state of Knuth's linear congruential generator, and its 32 high bits as a random integer."""
    state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
    return state, state >> uint64(32)


@jit_kernel
def draw_elements(table: IntArray, seed: uint64, out: IntArray) -> None:
    """Fill `out` with elements of `table`, drawn uniformly with replacement. Both are int32 and one-dimensional."""
    state = seed
    for index in range(len(out)):
        state, sample = _advance_generator(state)
        out[index] = table[(sample * uint64(len(table))) >> uint64(32)]


@jit_kernel
def subsample_tokens(
    token_ids: IntArray, keep_probabilities: FloatArray, seed: uint64, start: int, out: IntArray
) -> np.int64:
    """Keep each token independently with its word's probability, and return the number kept.

    Args:
        token_ids: int32 [length]. A negative id ends a line.
        keep_probabilities: float32 [vocab_size + 2], indexed by id + 1. Ids outside it use the nearer end.
        seed: The initial state of the generator.
        start: The first column of `out` to write.
        out: int32 [3, start + length] or longer. A column receives each kept token's position, word id and line id.
    """
    state, column, line_id = seed, uint64(start), 0
    for position in range(len(token_ids)):
        token_id = token_ids[position]
        line_id += token_id < 0
        state, sample = _advance_generator(state)
        # Every token is written, and a dropped one is overwritten, because a branch would often be mispredicted.
        out[0, column], out[1, column], out[2, column] = position, token_id, line_id
        probability = keep_probabilities[uint64(min(max(token_id + 1, 0), len(keep_probabilities) - 1))]
        column += uint64(np.int64(sample) < probability * 2.0**32)
    return np.int64(column) - start
