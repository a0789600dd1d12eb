"""Selects, from the words nearest to a sense, those that tell a reader what it means."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from torch import Tensor

from msemb.embeddings.neighbors import Neighbor
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.models.anchored.word_forms import MAX_SUFFIX_LENGTH, MIN_STEM_LENGTH

EXTRA_CANDIDATE_COUNT = 100
"""How many more neighbors are retrieved than requested, to replace those that are filtered out."""
RARE_COUNT_RATIO = 1 / 200
RARE_COUNT_RANGE = (15, 100)
"""A neighbor is rare below `RARE_COUNT_RATIO` times the described word's count, clipped to this range."""
LONG_STEM_LENGTH = 5
"""Words that share a stem of this length are forms of each other, whatever the length of the suffix."""
_NON_SUFFIX_CHARACTER = re.compile(r"[\d_]")  # 1914 is not a form of 1918, nor security_council of security.


def find_gloss_neighbors(
    model: SenseVectors, word_ids: Tensor, sense_ids: Tensor, count: int
) -> Iterator[list[Neighbor]]:
    """Yield, for each of `sense_ids` `[n]` of `word_ids` `[n]`, the neighbors that `select_gloss_words` keeps."""
    rankings = model.neighbor_search.find_sense_neighbors(word_ids, sense_ids, count + EXTRA_CANDIDATE_COUNT)
    for word_id, neighbors in zip(word_ids.tolist(), rankings, strict=True):
        selected_words = set(select_gloss_words(model, word_id, [neighbor.word for neighbor in neighbors], count))
        yield [neighbor for neighbor in neighbors if neighbor.word in selected_words]


def select_gloss_words(model: SenseVectors, word_id: int, candidates: Sequence[str], count: int) -> list[str]:
    """Return the first `count` of `candidates` that are not forms of `word_id`.

    Rare words, numbers and second forms of a candidate are returned only if there are too few other candidates.
    """
    word = model.words[word_id]
    counts = None if model.word_counts is None else model.word_counts.cpu().numpy()
    min_count = 0 if counts is None else (counts[word_id] * RARE_COUNT_RATIO).clip(*RARE_COUNT_RANGE)
    selected: list[str] = []
    fallbacks = []
    selected_by_stem = defaultdict[str, list[str]](list)
    for candidate in candidates:
        if len(selected) >= count:
            break
        if are_word_forms(word, candidate):
            continue
        same_stem_words = selected_by_stem[candidate[:MIN_STEM_LENGTH].casefold()]
        if (
            (counts is not None and counts[model.word_to_id[candidate]] < min_count)
            or (has_letter(word) and not has_letter(candidate))
            or any(are_word_forms(other, candidate) for other in same_stem_words)
        ):
            fallbacks.append(candidate)
        else:
            selected.append(candidate)
            same_stem_words.append(candidate)
    return [*selected, *fallbacks][:count]


def has_letter(word: str) -> bool:
    return any(map(str.isalpha, word))


def are_word_forms(first: str, second: str) -> bool:
    """Return whether two words differ only in case or by a suffix, as `duty` and `Duties` do."""
    shorter, longer = sorted((first.casefold(), second.casefold()), key=len)
    if shorter[:MIN_STEM_LENGTH] != longer[:MIN_STEM_LENGTH] or not longer.startswith(shorter[:-1]):
        return False
    stem_length = len(shorter) - (not longer.startswith(shorter))  # The last letter may change.
    suffix = longer[stem_length:]
    return not suffix or (
        not _NON_SUFFIX_CHARACTER.search(suffix)
        and (len(suffix) <= MAX_SUFFIX_LENGTH or stem_length >= LONG_STEM_LENGTH)
    )
