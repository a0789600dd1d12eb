"""Samples examples of each sense in each group, in one pass over a corpus."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from msemb.analysis.examples import Example
from msemb.comparison.groups import Group
from msemb.comparison.labels import format_value
from msemb.comparison.reading import GroupedContext
from msemb.embeddings.sense_vectors import SenseVectors

_MIN_CLEAR_PROBABILITY = 0.9
_MAX_SIDE_CHARACTERS = 200


class _Candidate(NamedTuple):
    priority: float
    probability: float
    token_index: int
    context: GroupedContext


class ExampleSampler:
    """Keeps a uniform sample of each sense's clear occurrences. If there are too few, the most probable others follow.

    Args:
        model: The model whose tokenizer split the contexts.
        word_ids: The words to sample.
        max_count: The sample size per word, sense and group.
        seed: The random seed.
    """

    def __init__(self, model: SenseVectors, word_ids: Sequence[int], max_count: int, seed: int) -> None:
        self._model, self._max_count, self._rng = model, max_count, np.random.default_rng(seed)
        self._word_mask = np.zeros(len(model.words), bool)
        self._word_mask[list(word_ids)] = max_count > 0
        self._heaps: defaultdict[tuple[int, int, Group], list[_Candidate]] = defaultdict(list)

    def add_occurrences(
        self,
        word_ids: np.ndarray,
        probabilities: np.ndarray,
        contexts: Sequence[GroupedContext],
        context_indices: np.ndarray,
        token_indices: np.ndarray,
    ) -> None:
        """Consider `n` occurrences. Occurrence `i` is token `token_indices[i]` of `contexts[context_indices[i]]`."""
        for index in np.flatnonzero(self._word_mask[word_ids]).tolist():
            sense, context = int(probabilities[index].argmax()), contexts[context_indices[index]]
            probability = float(probabilities[index, sense])
            priority = min(probability, _MIN_CLEAR_PROBABILITY) + 1e-3 * self._rng.random()
            heap = self._heaps[int(word_ids[index]), sense, context.group]
            push = heapq.heappush if len(heap) < self._max_count else heapq.heappushpop
            push(heap, _Candidate(priority, probability, int(token_indices[index]), context))

    def get_examples(self, word_id: int, sense: int, group: Group) -> list[Example]:
        return list(map(self._build_example, sorted(self._heaps.get((word_id, sense, group), ()), reverse=True)))

    def _build_example(self, candidate: _Candidate) -> Example:
        context, index = candidate.context, 2 * candidate.token_index + 1
        segments = self._model.split_text(context.text)
        left, right = "".join(segments[:index]).lstrip(), "".join(segments[index + 1 :]).rstrip()
        line = context.record.line_number
        location = f"{context.file}, line {line}"
        example = Example(context.file, line, left, segments[index], right, candidate.probability, location)
        fields = {str(name): text for name, value in context.record.metadata.items() if (text := format_value(value))}
        return example.truncate_context(_MAX_SIDE_CHARACTERS).with_metadata(fields)
