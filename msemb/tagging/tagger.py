"""Streaming sense assignment for a sequence of token batches."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from msemb.corpus import LINE_END
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.tagging.assignment import assign_senses
from msemb.tagging.batches import TextBatch


def tag_batches(model: SenseVectors, batches: Iterable[TextBatch]) -> Iterator[TextBatch]:
    """Fill in each batch's senses, and yield it as soon as its right context is available.

    The result does not depend on how the texts are divided into batches.
    """
    model.validate_can_disambiguate()
    width, polysemous_mask = model.rule.width, model.lexicon.is_polysemous.cpu().numpy()
    # `width` ids of left context, followed by the token streams of the pending batches.
    stream = np.full(width, LINE_END)
    pending: deque[tuple[TextBatch, np.ndarray, int]] = deque()
    for batch in chain(batches, [None]):
        if batch is None:
            stream = np.append(stream, LINE_END)
        else:
            token_ids, positions = batch.build_token_stream()
            stream = np.concatenate([stream, token_ids])
            pending.append((batch, width + positions, len(token_ids)))
        while pending and _has_right_context(stream, pending[0][1], width):
            ready, positions, length = pending.popleft()
            assignment = assign_senses(model, stream, positions, text_reader=ready.read_texts)
            ready.senses[ready.known_mask], ready.probabilities[ready.known_mask] = assignment
            is_isolated = (stream[positions - 1] == LINE_END) & (stream[positions + 1] == LINE_END)
            ready.no_context_count = int(polysemous_mask[stream[positions[is_isolated]]].sum())
            stream = stream[length:]
            yield ready


def _has_right_context(stream: np.ndarray, positions: np.ndarray, width: int) -> bool:
    """Return whether `width` ids or a boundary follow the last of `positions`."""
    following_ids = stream[positions.max(initial=-1) + 1 :][:width]
    return len(following_ids) == width or LINE_END in following_ids
