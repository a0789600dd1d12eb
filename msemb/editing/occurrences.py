"""Samples a word's distinct contexts from the training corpus."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from msemb.analysis.occurrences import find_distinct_contexts
from msemb.contexts.batch import ContextBatch
from msemb.contexts.documents import DocumentGroups, DocumentIndex
from msemb.contexts.sampling import sample_positions_by_hash
from msemb.contexts.windows import NO_WORD, extract_stream_windows
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.models.anchored.inducer import MAX_CONTEXTS_PER_WORD

OVERSAMPLING_FACTOR = 4
"""Leaves enough distinct contexts of a word that mostly occurs in repeated text."""


class WordOccurrences(NamedTuple):
    """A sample of one word's distinct, non-empty contexts, in corpus order."""

    word_id: int
    context_ids: Tensor
    """`[n, 2 * width]`."""
    contexts: Tensor
    """`[n, context_dim]`, unit vectors."""
    document_starts: Tensor
    """`[n]`."""

    def draw_uniform_samples(self) -> Tensor:
        """Return the reproducible values `[1, n]` that select the contexts under each document's cap."""
        return torch.rand(1, len(self.contexts), generator=torch.Generator().manual_seed(0))

    def smooth_contexts(self) -> tuple[Tensor, Tensor]:
        """Return the contexts smoothed within documents, and a mask `[n]` that caps each document's contribution."""
        count = len(self.contexts)
        if not count:
            return self.contexts, torch.zeros(0, dtype=torch.bool)
        groups = DocumentGroups(self.document_starts[None], torch.ones(1, count, dtype=torch.bool))
        capped_mask = groups.sample_capped_mask(self.draw_uniform_samples())
        return groups.smooth_contexts(self.contexts[None])[0], capped_mask[0]


def iter_word_occurrences(model: SenseVectors, word_ids: Sequence[int]) -> Iterator[WordOccurrences]:
    """Yield the occurrences of each of `word_ids` in the training corpus. Each is independent of the other words."""
    token_ids, vocab_size, width = np.asarray(model.corpus.ids), len(model.words), model.rule.width
    documents = DocumentIndex(token_ids)
    max_count = OVERSAMPLING_FACTOR * MAX_CONTEXTS_PER_WORD
    samples = sample_positions_by_hash(token_ids, model.corpus.counts[:vocab_size], word_ids, max_count)
    for word_id, positions in zip(word_ids, samples, strict=True):
        context_ids = extract_stream_windows(token_ids, positions, vocab_size, width)[0]
        indices = find_distinct_contexts(context_ids)[0]
        indices = indices[context_ids[indices].max(axis=1) != NO_WORD][:MAX_CONTEXTS_PER_WORD]
        indices = indices[positions[indices].argsort()]
        batch = ContextBatch(torch.from_numpy(context_ids[indices]))
        document_starts = torch.from_numpy(documents.find_starts(positions[indices]))
        yield WordOccurrences(
            word_id, batch.word_ids, model.rule.encode_contexts(model.lexicon, batch), document_starts
        )
