"""Random samples of a word's occurrences in a corpus, with their assigned senses and original text."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor

from msemb.analysis.examples import Example
from msemb.contexts.batch import ContextBatch
from msemb.contexts.sampling import sample_positions_by_hash
from msemb.contexts.stream import make_corpus_text_reader
from msemb.contexts.windows import NO_WORD, extract_stream_windows
from msemb.corpus import Corpus
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.tagging.assignment import build_id_map, choose_senses

_BATCH_SIZE = 4096
"""The maximum number of occurrences in a batch of several words."""
_MIN_EXAMPLE_WIDTH = 12
"""Tokens per side."""
_FULL_CONTEXT_LENGTH = 8
"""An occurrence with fewer context words than this ranks lower as an example."""
_REPEAT_WIDTH = 5
"""Occurrences that have the same words this far to each side are repeated text."""
_CANDIDATES_PER_EXAMPLE = 15
_REPEATED_CONTEXT_WEIGHT = 0.2
# An example's score is its probability, minus its fraction of words in common with an earlier one, minus these.
_ADJACENT_WORD_PENALTY, _PROXIMITY_PENALTY = 0.08, 0.2
_PROXIMITY_DISTANCE = 2000
"""Occurrences fewer tokens apart than this are probably in one document."""


class MappedCorpus:
    """A corpus in terms of a model's vocabulary. It need not be the training corpus."""

    def __init__(self, model: SenseVectors, corpus: Corpus) -> None:
        self.model, self.corpus, self.token_ids = model, corpus, np.asarray(corpus.ids)
        self.id_map = build_id_map(model, corpus)
        self.word_counts = corpus.counts[: len(model.words)]
        """`[vocab_size]`, by the model's word ids."""
        if self.id_map is not None:
            known_mask = self.id_map != NO_WORD
            self.word_counts = np.bincount(self.id_map[known_mask], corpus.counts[known_mask], len(model.words))


class _OccurrenceBatch:
    """The contexts and senses of several words' occurrences. A model call has a high fixed cost, so they share one."""

    def __init__(self, source: MappedCorpus, word_ids: np.ndarray, positions: np.ndarray) -> None:
        self.source, self.positions = source, positions
        model, width = source.model, source.model.rule.width
        self.context_ids, self.max_distances = extract_stream_windows(
            source.token_ids, positions, len(model.words), width, id_map=source.id_map
        )
        text_reader = make_corpus_text_reader(source.corpus, positions, width)
        self._contexts = ContextBatch(torch.from_numpy(self.context_ids), text_reader).to(model.lexicon.device)
        self.senses, self.probabilities = choose_senses(model, word_ids, self._contexts)

    @cached_property
    def context_vectors(self) -> Tensor:
        return self.source.model.rule.encode_contexts(self.source.model.lexicon, self._contexts)


class OccurrenceSample:
    """Occurrences of one word, in random order, so that any prefix is an unbiased sample too."""

    def __init__(self, word_id: int, batch: _OccurrenceBatch, rows: slice) -> None:
        self.source, self.word_id, self._batch, self._rows = batch.source, word_id, batch, rows
        self.positions, self.context_ids = batch.positions[rows], batch.context_ids[rows]
        self.senses, self.probabilities = batch.senses[rows], batch.probabilities[rows]
        self._example_widths = batch.max_distances[rows].clip(min=_MIN_EXAMPLE_WIDTH)
        self.distinct_indices, self._repeat_counts = find_distinct_contexts(self.context_ids)

    @property
    def context_vectors(self) -> Tensor:
        """The context vectors `[occurrences, context_dim]`, from the model's own encoder."""
        return self._batch.context_vectors[self._rows]

    def read_example(self, index: int) -> Example:
        """Return occurrence `index`, with enough text to cover its whole context window."""
        (passage,) = self.source.corpus.passages([self.positions[index]], int(self._example_widths[index]))
        location = f"{self.source.corpus.get_portable_name(passage.file)}, line {passage.line}"
        example = Example(*passage, float(self.probabilities[index]), location)
        return example.with_metadata(self.source.corpus.read_metadata(self.positions[index]))

    def select_examples(self, sense: int, max_count: int) -> list[Example]:
        """Return probable occurrences of `sense` that differ from each other. Short and repeated contexts rank last."""
        indices, width = self.distinct_indices, self.source.model.rule.width
        is_sense = self.senses[indices] == sense
        indices, is_repeated = indices[is_sense], self._repeat_counts[is_sense] > 1
        context_lengths = (self.context_ids[indices] != NO_WORD).sum(axis=1)
        scores = self.probabilities[indices] * np.minimum(context_lengths / min(_FULL_CONTEXT_LENGTH, width), 1)
        scores[is_repeated] *= _REPEATED_CONTEXT_WEIGHT
        order = np.argsort(-scores, kind="stable")[: _CANDIDATES_PER_EXAMPLE * max_count]
        indices = indices[order]
        if max_count > 1:
            indices = self._select_dissimilar_indices(indices, scores[order], max_count)
        return list(map(self.read_example, indices[:max_count]))

    def _select_dissimilar_indices(self, indices: np.ndarray, scores: np.ndarray, max_count: int) -> np.ndarray:
        """Greedily select from `indices` by `scores`, minus the maximum similarity to an earlier selection."""
        context_ids, positions, width = self.context_ids[indices], self.positions[indices], self.source.model.rule.width
        context_lengths = (context_ids != NO_WORD).sum(axis=1).clip(min=1)
        adjacent_ids, similarities, selected = context_ids[:, width - 1 : width + 1], np.zeros(len(indices)), []
        for _ in range(min(max_count, len(indices))):
            best = int((scores - similarities).argmax())
            selected.append(best)
            shared_counts = np.isin(context_ids, context_ids[best][context_ids[best] != NO_WORD]).sum(axis=1)
            similarity = shared_counts / context_lengths
            similarity += _ADJACENT_WORD_PENALTY * (adjacent_ids == adjacent_ids[best]).sum(axis=1)
            similarity += _PROXIMITY_PENALTY * (abs(positions - positions[best]) < _PROXIMITY_DISTANCE)
            similarities = np.maximum(similarities, similarity)
            similarities[best] = np.inf
        return indices[selected]


def find_distinct_contexts(context_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending indices of the rows of `context_ids` `[n, 2 * width]` that repeat no earlier row.

    Only the words nearest to the target are compared. The second array has each returned row's number of occurrences.
    """
    width = context_ids.shape[1] // 2
    nearest_ids = np.ascontiguousarray(context_ids[:, max(width - _REPEAT_WIDTH, 0) : width + _REPEAT_WIDTH])
    keys = nearest_ids.view(f"V{nearest_ids.shape[1] * nearest_ids.itemsize}")
    _, indices, counts = np.unique(keys, return_index=True, return_counts=True)
    return np.sort(indices), counts[np.argsort(indices)]


def sample_occurrences(
    model: SenseVectors, corpus: Corpus, word_ids: Sequence[int], max_count: int
) -> Iterator[OccurrenceSample]:
    """Yield a sample for each word, from one pass over the corpus. A sample does not depend on the other words.

    Args:
        model: The model that assigns the senses.
        corpus: The training corpus or any other.
        word_ids: Ids in the model's vocabulary.
        max_count: The maximum number of occurrences per word.
    """
    source = MappedCorpus(model, corpus)
    samples = sample_positions_by_hash(source.token_ids, source.word_counts, word_ids, max_count, id_map=source.id_map)
    words_per_batch = max(1, _BATCH_SIZE // max_count)
    for start in range(0, len(word_ids), words_per_batch):
        batch_ids, batch_samples = word_ids[start : start + words_per_batch], samples[start : start + words_per_batch]
        sizes = list(map(len, batch_samples))
        batch = _OccurrenceBatch(source, np.repeat(batch_ids, sizes), np.concatenate(batch_samples))
        for word_id, bounds in zip(batch_ids, pairwise([0, *accumulate(sizes)]), strict=True):
            yield OccurrenceSample(word_id, batch, slice(*bounds))
