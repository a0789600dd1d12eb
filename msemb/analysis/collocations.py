"""The fixed expressions in which each sense of a word occurs, such as "food security" and "rate of interest"."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import regex

from msemb.analysis.occurrences import MappedCorpus, OccurrenceSample
from msemb.contexts.windows import map_token_ids

MAX_COLLOCATE_DISTANCE = 3
CONNECTOR_RANK = 40
MIN_CONNECTOR_VOCAB_SIZE = 1000
"""In a vocabulary of this size, the `CONNECTOR_RANK` most frequent words join a word to its collocate, as "of" does."""
MIN_COLLOCATION_COUNT = 3
MIN_COLLOCATION_RATE = 0.015
MIN_RATE_TO_FREQUENCY_RATIO = 10
"""The collocate must be this many times as frequent in the expression as in the corpus."""
MAX_EXTENSION_LENGTH = 2
MIN_EXTENSION_RATE = 0.8
_OUTER_PUNCTUATION = regex.compile(r"^[\p{P}\s]+|[\p{P}\s]+$")
_CLAUSE_BOUNDARY = re.compile(r'[.,;:!?()\[\]"“”«»—，。、；：]|--')


class _Collocation(NamedTuple):
    direction: int
    """-1 if the collocate precedes the target, and 1 if it follows."""
    word_ids: tuple[int, ...]
    """Outward from the target: any connectors, then the collocate."""


def find_collocations(sample: OccurrenceSample, sense_count: int, max_count: int) -> Iterator[list[str]]:
    """Yield, for each sense, up to `max_count` expressions that are more frequent in it than in the other senses."""
    source, indices = sample.source, sample.distinct_indices
    context_counts = np.bincount(sample.senses[indices], minlength=sense_count).tolist()
    indices_by_sense = [defaultdict[_Collocation, list[int]](list) for _ in range(sense_count)]
    total_counts = Counter[_Collocation]()
    senses = sample.senses.tolist()
    for index, collocation in _iter_collocations(sample, indices):
        indices_by_sense[senses[index]][collocation].append(index)
        total_counts[collocation] += 1
    for indices_by_collocation, context_count in zip(indices_by_sense, context_counts, strict=True):
        scores = {}
        for collocation, matching_indices in indices_by_collocation.items():
            if (count := len(matching_indices)) < max(MIN_COLLOCATION_COUNT, MIN_COLLOCATION_RATE * context_count):
                continue
            rate, collocate_id = count / context_count, collocation.word_ids[-1]
            ratio = rate * source.corpus.token_count / source.word_counts[collocate_id]
            other_rate = (total_counts[collocation] - count) / max(len(indices) - context_count, 1)
            if (
                ratio >= MIN_RATE_TO_FREQUENCY_RATIO
                and rate > other_rate
                and source.model.words[collocate_id][0].isalpha()  # Not a number, or a clitic such as 's.
            ):
                scores[collocation] = (rate - other_rate) * math.log(ratio)
        texts: list[str] = []
        for collocation in sorted(scores, key=scores.__getitem__, reverse=True):
            if len(texts) >= max_count:
                break
            text = _read_collocation(sample, collocation, indices_by_collocation[collocation])
            if text and not any(f" {other} " in f" {text} " for other in texts):
                texts.append(text)
        yield texts


def _iter_collocations(sample: OccurrenceSample, indices: np.ndarray) -> Iterator[tuple[int, _Collocation]]:
    """Yield (index, candidate) for each side of the occurrences `indices` that has a recurring collocate."""
    non_connector_ids = _get_non_connector_ids(sample.source)
    for direction in (-1, 1):
        offsets = direction * np.arange(1, MAX_COLLOCATE_DISTANCE + 1)
        word_ids = _read_word_ids(sample.source, sample.positions[indices, None] + offsets)
        distances = ((word_ids < 0) | (word_ids >= non_connector_ids.start)).argmax(axis=1)
        collocate_ids = word_ids[np.arange(len(indices)), distances]
        _, inverse, counts = np.unique(collocate_ids, return_inverse=True, return_counts=True)
        is_candidate = (collocate_ids >= non_connector_ids.start) & (collocate_ids < non_connector_ids.stop)
        is_candidate &= counts[inverse] >= MIN_COLLOCATION_COUNT
        columns = (values[is_candidate].tolist() for values in (indices, word_ids, distances))
        for index, row, distance in zip(*columns, strict=True):
            yield index, _Collocation(direction, tuple(row[: distance + 1]))


def _read_collocation(sample: OccurrenceSample, collocation: _Collocation, indices: list[int]) -> str | None:
    """Return the text of `collocation`, from one of its first occurrences `indices` that no punctuation interrupts.

    It is extended by the words that nearly always adjoin it: "bank of the united" gains "states".
    """
    source, positions = sample.source, sample.positions[indices]
    widths = {-1: 0, 1: 0, collocation.direction: len(collocation.word_ids)}
    candidate_widths = [(positions, widths[-1], widths[1])]
    for direction in widths:
        for _ in range(MAX_EXTENSION_LENGTH):
            next_ids = _read_word_ids(source, positions + direction * (widths[direction] + 1))
            ((word_id, count),) = Counter(next_ids.tolist()).most_common(1)
            if count < MIN_EXTENSION_RATE * len(positions) or word_id not in _get_non_connector_ids(source):
                break
            positions = positions[next_ids == word_id]
            widths[direction] += 1
            candidate_widths.append((positions, widths[-1], widths[1]))
    for positions, left_width, right_width in reversed(candidate_widths):
        for position in positions[:MIN_COLLOCATION_COUNT]:
            text = " ".join(_OUTER_PUNCTUATION.sub("", _read_text(source, position, left_width, right_width)).split())
            if text.isprintable() and not _CLAUSE_BOUNDARY.search(text):
                return source.corpus.tokenizer.normalize(text)
    return None


def _read_text(source: MappedCorpus, position: int, left_width: int, right_width: int) -> str:
    """Return the original text of the token at `position` and of its adjacent tokens. One width must be positive."""
    passages = {width: source.corpus.passages([position], width)[0] for width in {left_width, right_width} - {0}}
    left = passages[left_width].left if left_width else ""
    right = passages[right_width].right if right_width else ""
    return left + passages[left_width or right_width].word + right


def _read_word_ids(source: MappedCorpus, positions: np.ndarray) -> np.ndarray:
    # A position before the start wraps around to the end marker that closes the stream.
    return map_token_ids(source.token_ids.take(positions, mode="wrap"), source.id_map, len(source.model.words))


def _get_non_connector_ids(source: MappedCorpus) -> range:
    vocab_size = len(source.model.words)
    return range(CONNECTOR_RANK if vocab_size >= MIN_CONNECTOR_VOCAB_SIZE else 0, vocab_size)
