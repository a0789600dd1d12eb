"""Numba kernel that extracts context windows from a corpus id stream."""

import numba
import numpy as np


@numba.njit(nogil=True, cache=True)
def fill_windows(token_ids: np.ndarray, vocab_size: int, positions: np.ndarray, context_ids: np.ndarray) -> None:
    """Scan outward from each position to the ends of its line, skipping out-of-vocabulary tokens.

    Args:
        token_ids: int32 `[length]`. A negative id ends a line.
        vocab_size: Ids at or above this are out of vocabulary.
        positions: int64 `[n]`, indices into `token_ids`. Rows with a negative position are skipped.
        context_ids: int32 `[n, 2 * width]`, written in place. Columns without a word keep their value.
    """
    width = context_ids.shape[1] // 2
    for row, position in enumerate(positions):
        if position < 0:
            continue
        for step in (-1, 1):
            column, end_column = (width, 2 * width) if step > 0 else (width - 1, -1)
            for index in range(position + step, len(token_ids) if step > 0 else -1, step):
                word_id = token_ids[np.uint64(index)]  # Unsigned indices skip Numba's wraparound check.
                if word_id < 0 or column == end_column:
                    break
                if word_id < vocab_size:
                    context_ids[np.uint64(row), np.uint64(column)] = word_id
                    column += step
