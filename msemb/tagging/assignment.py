"""Sense assignment for a stream of token ids, from any corpus."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from msemb.contexts.batch import ContextBatch, TextReader
from msemb.contexts.windows import NO_WORD, extract_stream_windows, gather_padded_windows, map_token_ids
from msemb.corpus import Corpus
from msemb.embeddings.sense_vectors import SenseVectors

_TOKEN_BATCH_SIZE = 8192
_MALLOC_THRESHOLD_BYTES = 30 << 20  # glibc adapts to blocks of up to 32 MiB.


class SenseAssignment(NamedTuple):
    """The most probable sense of each token, and its probability: 0 and 1.0 for unknown and single-sense words."""

    senses: NDArray[np.int64]
    probabilities: NDArray[np.float32]


def build_id_map(model: SenseVectors, corpus: Corpus) -> NDArray[np.int64] | None:
    """Return the model's id, or NO_WORD, for each word of `corpus`; or None if the two number their words alike."""
    summary = model.checkpoint.summary if model.checkpoint else None
    if summary and not summary.is_diagnostic and summary.corpus_origin["fingerprint"] == corpus.fingerprint:
        return None
    return np.array(model.convert_tokens_to_ids(model.tokenizer.normalize_all(corpus.vocabulary(1)[0])), np.int64)


def assign_senses(
    model: SenseVectors,
    token_ids: np.ndarray,
    positions: np.ndarray | None = None,
    *,
    id_map: np.ndarray | None = None,
    width: int | None = None,
    text_reader: TextReader | None = None,
) -> SenseAssignment:
    """Assign a sense to tokens of a stream. Memory grows with the number of `positions`.

    Args:
        model: The model whose senses are assigned.
        token_ids: `[length]`. A negative id is a boundary that no context crosses. Out-of-vocabulary ids are skipped.
        positions: `[n]`, the indices of the tokens to assign. Defaults to the whole stream.
        id_map: The model's id, or NO_WORD, for each stream id; see `build_id_map`. Ids past its end are out of
            vocabulary. None if the stream has the model's ids.
        width: Context words per side. Defaults to the model's width.
        text_reader: Maps indices into `positions` to raw texts, for encoders that read them. Without it, the
            contextual model uses its ridge encoder.
    """
    token_count = len(token_ids if positions is None else positions)
    assignment = SenseAssignment(np.zeros(token_count, np.int64), np.ones(token_count, np.float32))
    for indices, probabilities in iter_sense_probabilities(
        model, token_ids, positions, id_map=id_map, width=width, text_reader=text_reader
    ):
        assignment.senses[indices], assignment.probabilities[indices] = _select_most_probable(probabilities)
    return assignment


def iter_sense_probabilities(
    model: SenseVectors,
    token_ids: np.ndarray,
    positions: np.ndarray | None = None,
    *,
    id_map: np.ndarray | None = None,
    width: int | None = None,
    text_reader: TextReader | None = None,
) -> Iterator[tuple[NDArray[np.int64], Tensor]]:
    """Yield (indices into `positions` `[n]`, probabilities `[n, senses]`) for the tokens of polysemous words.

    Batches are in stream order. The arguments are those of `assign_senses`.
    """
    lexicon, vocab_size = model.lexicon, len(model.words)
    positions = np.arange(len(token_ids)) if positions is None else positions
    word_ids = map_token_ids(token_ids[positions], id_map, vocab_size).astype(np.int64, copy=False)
    polysemous_mask = lexicon.is_polysemous.cpu().numpy().take(word_ids, mode="clip")
    polysemous_indices = np.flatnonzero(polysemous_mask & (word_ids >= 0) & (word_ids < vocab_size))
    if not len(polysemous_indices):
        return
    _raise_malloc_thresholds()
    extract_windows = _make_window_extractor(token_ids, len(positions), id_map, vocab_size, width or model.rule.width)
    for start in range(0, len(polysemous_indices), _TOKEN_BATCH_SIZE):
        indices = polysemous_indices[start : start + _TOKEN_BATCH_SIZE]
        contexts = ContextBatch(
            torch.from_numpy(extract_windows(positions[indices])), _select_rows(text_reader, indices)
        )
        yield indices, _compute_probabilities(model, word_ids[indices], contexts)


def choose_senses(model: SenseVectors, word_ids: np.ndarray, contexts: ContextBatch) -> SenseAssignment:
    """Assign senses to `word_ids` `[n]` whose `contexts` are already extracted."""
    return _select_most_probable(_compute_probabilities(model, word_ids, contexts))


@cache
def _raise_malloc_thresholds() -> None:
    """Allocate and free one large block, without touching it.

    glibc keeps free memory up to twice the largest block freed so far. With less, it returns each batch's temporary
    tensors to the system, and the page faults of the next batch take a third of its time.
    """
    np.empty(_MALLOC_THRESHOLD_BYTES, np.uint8)


def _compute_probabilities(model: SenseVectors, word_ids: np.ndarray, contexts: ContextBatch) -> Tensor:
    device = model.lexicon.device
    return model.compute_probabilities(torch.from_numpy(word_ids).to(device), contexts.to(device))


def _select_most_probable(all_probabilities: Tensor) -> SenseAssignment:
    probabilities, senses = all_probabilities.max(dim=1)
    return SenseAssignment(senses.cpu().numpy(), probabilities.cpu().numpy())


def _make_window_extractor(
    token_ids: np.ndarray, position_count: int, id_map: np.ndarray | None, vocab_size: int, width: int
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from positions `[n]` to context ids `[n, 2 * width]`.

    Sparse positions are scanned in place, which needs a final boundary. Otherwise it is faster to copy the stream
    once, without unknown words and with `width` padding at each boundary, and slice the windows out of the copy.
    """
    if position_count * width < len(token_ids) and token_ids[-1] < 0:
        return lambda positions: extract_stream_windows(token_ids, positions, vocab_size, width, id_map=id_map)[0]
    word_ids = map_token_ids(token_ids, id_map, vocab_size)
    known_mask = (word_ids >= 0) & (word_ids < vocab_size)
    padded_positions = width - 1 + np.where(word_ids < 0, width, known_mask).cumsum()
    padded_ids = np.full(padded_positions[-1] + 1 + width, NO_WORD, np.int32)
    padded_ids[padded_positions[known_mask]] = word_ids[known_mask]
    return lambda positions: gather_padded_windows(padded_ids, padded_positions[positions], width)


def _select_rows(text_reader: TextReader | None, indices: np.ndarray) -> TextReader | None:
    """Return a reader whose row `i` is row `indices[i]` of `text_reader`."""
    return None if text_reader is None else lambda rows: text_reader(indices[list(rows)].tolist())
