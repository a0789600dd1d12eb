"""Tokenizes contexts in batches, and stores the sense probabilities of their polysemous words."""

from collections.abc import Iterable, Iterator

import numpy as np
from tqdm import tqdm

from msemb.comparison.examples import ExampleSampler
from msemb.comparison.occurrence_store import SEGMENT_LENGTH, Occurrences, OccurrenceStore
from msemb.comparison.reading import GroupedContext
from msemb.corpus.documents import CHUNK_SIZE
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.tagging.assignment import iter_sense_probabilities
from msemb.tagging.batches import TextBatch


def count_occurrences(
    model: SenseVectors, contexts: Iterable[GroupedContext], store: OccurrenceStore, sampler: ExampleSampler
) -> np.ndarray:
    """Add the occurrences in `contexts` to `store` and `sampler`, and their tokens to each group's `token_count`.

    Args:
        model: The model that assigns the senses.
        contexts: The corpus.
        store: Receives the occurrences of polysemous words.
        sampler: Receives the same, to select examples.

    Returns:
        `[vocab_size]`, the count of each word.
    """
    word_counts = np.zeros(len(model.words), np.int64)
    with tqdm(desc="Tagging", unit=" tokens", unit_scale=True, leave=False, delay=1, disable=None) as progress_bar:
        for context_batch in _batch_contexts(contexts):
            batch = TextBatch(model, [context.text for context in context_batch])
            _count_batch(batch, context_batch, store, sampler)
            np.add.at(word_counts, batch.word_ids[batch.known_mask], 1)
            progress_bar.update(len(batch.word_ids))
    store.flush()
    return word_counts


def _count_batch(
    batch: TextBatch, contexts: list[GroupedContext], store: OccurrenceStore, sampler: ExampleSampler
) -> None:
    locations = []
    for context, token_count in zip(contexts, batch.text_lengths.tolist(), strict=True):
        locations.append((context.group.id, context.document_index, context.group.token_count))
        context.group.token_count += token_count
    group_ids, document_indices, group_offsets = np.array(locations, np.int64).T
    known_tokens = np.flatnonzero(batch.known_mask)
    context_indices = np.arange(len(contexts)).repeat(batch.text_lengths)[known_tokens]
    token_indices = known_tokens - (batch.text_lengths.cumsum() - batch.text_lengths)[context_indices]
    token_ids, positions = batch.build_token_stream()
    for indices, tensor in iter_sense_probabilities(batch.model, token_ids, positions, text_reader=batch.read_texts):
        rows, word_ids = context_indices[indices], token_ids[positions[indices]]
        segment_indices = (group_offsets[rows] + token_indices[indices]) // SEGMENT_LENGTH
        columns = (values.astype(np.int32) for values in (group_ids[rows], document_indices[rows], segment_indices))
        probabilities = tensor.float().cpu().contiguous().numpy()
        store.append(word_ids, Occurrences._make([*columns, probabilities]))
        sampler.add_occurrences(word_ids, probabilities, contexts, rows, token_indices[indices])


def _batch_contexts(contexts: Iterable[GroupedContext]) -> Iterator[list[GroupedContext]]:
    batch, length = [], 0
    for context in contexts:
        batch.append(context)
        length += len(context.text) + 1
        if length >= CHUNK_SIZE:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch
