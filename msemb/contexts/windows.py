"""Context window extraction from device tensors and from corpus id streams.

Every extractor returns `context_ids` of shape `[n, 2 * width]`: the ids of the in-vocabulary words to the left and then
to the right of each target, in text order, so that the two nearest are in the middle columns. `NO_WORD` is the padding.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

NO_WORD = -1
_IDS_PER_CACHE_LINE = 16
_INITIAL_SCAN_MARGIN = 8
"""Tokens scanned beyond `width` in the first pass, to allow for out-of-vocabulary tokens."""


def extract_windows(word_ids: Tensor, line_ids: Tensor, positions: Tensor, width: int) -> Tensor:
    """Extract context windows `[n, 2 * width]` from tensors on any device.

    Args:
        word_ids: `[length]`, in-vocabulary tokens only.
        line_ids: `[length]`, the line of each token. Windows do not cross lines.
        positions: `[n]`, the indices of the targets.
        width: Context words per side.
    """
    if not len(positions):
        return word_ids.new_empty(0, 2 * width)
    word_windows, line_windows = (
        pad(tensor, (width, width), value=NO_WORD).unfold(0, 2 * width + 1, 1).index_select(0, positions)
        for tensor in (word_ids, line_ids)
    )
    return mask_windows_to_line(word_windows, line_windows)


def mask_windows_to_line(word_windows: Tensor, line_windows: Tensor) -> Tensor:
    """Drop the center of each window `[..., 2 * width + 1]`, and mask the words that are on another line than it."""
    width = word_windows.shape[-1] // 2
    masked = word_windows.masked_fill(line_windows != line_windows[..., width, None], NO_WORD)
    return torch.cat([masked[..., :width], masked[..., width + 1 :]], dim=-1)


def gather_padded_windows(token_ids: np.ndarray, positions: np.ndarray, width: int) -> np.ndarray:
    """Slice context windows `[n, 2 * width]` from a stream that needs no masking.

    Args:
        token_ids: `[length]`, in-vocabulary tokens only, with at least `width` `NO_WORD`s around each line.
        positions: `[n]`, the indices of the targets.
        width: Context words per side.
    """
    sides = np.lib.stride_tricks.sliding_window_view(token_ids, width)
    return sides[np.stack([positions - width, positions + 1], axis=1)].reshape(len(positions), 2 * width)


def map_token_ids(token_ids: np.ndarray, id_map: np.ndarray | None, vocab_size: int) -> np.ndarray:
    """Translate stream ids to another vocabulary. Negative ids are kept, and unknown words become `vocab_size`.

    Args:
        token_ids: Stream ids of any shape.
        id_map: The new id, or `NO_WORD`, for each stream id. Ids past its end are unknown. None is the identity.
        vocab_size: The size of the new vocabulary.
    """
    if id_map is None:
        return token_ids
    word_ids = id_map.take(token_ids, mode="clip")
    unknown_mask = (word_ids == NO_WORD) | (token_ids >= len(id_map))
    return np.where(token_ids < 0, token_ids, np.where(unknown_mask, vocab_size, word_ids))


def extract_stream_windows(
    token_ids: np.ndarray, positions: np.ndarray, vocab_size: int, width: int, *, id_map: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Extract context windows from a corpus id stream with NumPy, for queries, which must not import Numba.

    Args:
        token_ids: `[length]`. A negative id ends a line, and the stream ends with one.
        positions: `[n]`, the indices of the targets.
        vocab_size: Ids at or above this are out of vocabulary, and are skipped.
        width: Context words per side.
        id_map: As in `map_token_ids`. It is applied only to the scanned ids, so the stream is not copied.

    Returns:
        The int64 context ids `[n, 2 * width]`, and the distance in tokens to each farthest context word `[n]`.
    """
    (left_ids, left_distances), (right_ids, right_distances) = (
        _scan_side(token_ids, id_map, positions, step, vocab_size, width, _INITIAL_SCAN_MARGIN) for step in (-1, 1)
    )
    return np.hstack([left_ids[:, ::-1], right_ids]), np.maximum(left_distances, right_distances)


def extract_stream_windows_compiled(
    token_ids: np.ndarray, positions: np.ndarray, vocab_size: int, width: int
) -> np.ndarray:
    """Return the context ids of `extract_stream_windows` as int32, using Numba, for bulk extraction.

    A negative position gives a row of `NO_WORD`.
    """
    from msemb.kernels.windows import fill_windows

    context_ids = np.full((len(positions), 2 * width), NO_WORD, np.int32)
    # Prefetch: independent loads fill the CPU cache much faster than the kernel's dependent loads would.
    token_ids.take(positions[:, None] + np.arange(-width, width + 1, _IDS_PER_CACHE_LINE), mode="clip")
    fill_windows(token_ids, vocab_size, positions, context_ids)
    return context_ids


def _scan_side(
    token_ids: np.ndarray,
    id_map: np.ndarray | None,
    positions: np.ndarray,
    step: int,
    vocab_size: int,
    width: int,
    margin: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the context ids `[n, width]` in direction `step`, nearest first, and the distance to the last `[n]`."""
    distances = np.arange(1, width + margin + 1)
    indices = positions[:, None] + step * distances
    scanned_ids = map_token_ids(token_ids.take(indices, mode="clip"), id_map, vocab_size)
    in_line = np.logical_and.accumulate((scanned_ids >= 0) & (indices >= 0), axis=1)
    selected = in_line & (scanned_ids < vocab_size)
    ranks = selected.cumsum(axis=1)
    selected &= ranks <= width
    context_ids = np.full((len(positions), width), NO_WORD)
    context_ids[selected.nonzero()[0], ranks[selected] - 1] = scanned_ids[selected]
    max_distances = (selected * distances).max(axis=1)
    if (incomplete := in_line[:, -1] & (ranks[:, -1] < width)).any():
        context_ids[incomplete], max_distances[incomplete] = _scan_side(
            token_ids, id_map, positions[incomplete], step, vocab_size, width, 4 * margin
        )
    return context_ids, max_distances
