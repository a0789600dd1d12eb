"""Finds the inflected forms of each word from spelling and vectors alone, with no rules for any language."""

from functools import lru_cache
from itertools import takewhile
from operator import eq
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding

MIN_STEM_LENGTH = 3
MAX_STEM_LENGTH = 32
MAX_SUFFIX_LENGTH = 3
SORTED_SEARCH_WINDOW = 24
"""Only words less than this many positions apart in alphabetical order are compared."""
MIN_COSINE = 0.2
POOLING_WEIGHT = 0.45
HALF_RELIABILITY_COUNT = 50
"""A pair of forms is half an observation of its suffix pair if the rarer form has this count."""
HALF_PRODUCTIVITY_COUNT = 50
"""A suffix pair with this many observations gets half of `POOLING_WEIGHT`, so accidental pairs get almost none."""
PAIR_BATCH_SIZE = 1024


class FormPairs(NamedTuple):
    """Ordered pairs of forms. Each pair is listed in both directions."""

    target_ids: Tensor
    source_ids: Tensor
    weights: Tensor
    """`[pairs]`: the source's weight in the target's vector, if the source is at least as frequent."""
    suffix_ids: Tensor
    """`[pairs]`: equal for pairs with the same two suffixes, such as (walk, walked) and (jump, jumped)."""
    reliabilities: Tensor
    """`[pairs]`, in (0, 1)."""


def find_form_pairs(words: list[str], counts: Tensor, vectors: Tensor) -> FormPairs:
    """Return the same-stem pairs whose unit `vectors` are similar, weighted by how productive their suffixes are."""
    pairs = _find_cached_same_stem_pairs(tuple(words)).to(vectors.device)
    pairs = pairs[compute_row_products(vectors, *pairs.T) > MIN_COSINE]
    suffix_pair_ids: dict[tuple[str, str], int] = {}

    def get_suffix_pair_id(first: str, second: str) -> int:
        stem_length = sum(takewhile(bool, map(eq, first, second)))
        return suffix_pair_ids.setdefault((first[stem_length:], second[stem_length:]), len(suffix_pair_ids))

    suffix_ids = pairs.new_tensor([get_suffix_pair_id(words[first], words[second]) for first, second in pairs.tolist()])
    suffix_ids = torch.cat([suffix_ids, suffix_ids + len(suffix_pair_ids)])
    target_ids, source_ids = torch.cat([pairs, pairs.flip(1)]).T
    rarer_counts = torch.minimum(counts[target_ids], counts[source_ids]).to(vectors)
    reliabilities = rarer_counts / (rarer_counts + HALF_RELIABILITY_COUNT)
    observations = vectors.new_zeros(2 * len(suffix_pair_ids)).index_add_(0, suffix_ids, reliabilities)[suffix_ids]
    weights = POOLING_WEIGHT * observations / (observations + HALF_PRODUCTIVITY_COUNT)
    return FormPairs(target_ids, source_ids, weights, suffix_ids, reliabilities)


def compute_row_products(table: Tensor, first_rows: Tensor, second_rows: Tensor) -> Tensor:
    """Return the dot products `[n]` of pairs of rows, without materializing them all."""
    batches = zip(first_rows.split(PAIR_BATCH_SIZE), second_rows.split(PAIR_BATCH_SIZE), strict=True)
    return torch.cat([embedding(first, table).mul_(embedding(second, table)).sum(dim=1) for first, second in batches])


def add_weighted_rows(
    totals: Tensor, target_rows: Tensor, table: Tensor, source_rows: Tensor, weights: Tensor
) -> Tensor:
    """Add `weights * table[source_rows]` to `totals[target_rows]` in place, in batches, and return `totals`."""
    for targets, sources, batch_weights in zip(
        *(tensor.split(PAIR_BATCH_SIZE) for tensor in (target_rows, source_rows, weights)), strict=True
    ):
        totals.index_add_(0, targets, embedding(sources, table).mul_(batch_weights[:, None]))
    return totals


def limit_by_frequency(weights: Tensor, target_counts: Tensor, source_counts: Tensor) -> Tensor:
    """Reduce `weights` where the source is rarer than the target, since its vector is then the noisier."""
    return weights * (source_counts / target_counts).to(weights).sqrt().clamp(max=1)


@lru_cache(maxsize=1)
def _find_cached_same_stem_pairs(words: tuple[str, ...]) -> Tensor:
    """The global vectors and the sense vectors are pooled over the same vocabulary."""
    return find_same_stem_pairs(list(words))


def find_same_stem_pairs(words: list[str]) -> Tensor:
    """Return the id pairs `[pairs, 2]` of words with a common prefix, which the shorter exceeds by at most one letter.

    Words with digits are excluded: 1914 is not a form of 1918.
    """
    candidate_ids = [word_id for word_id, word in enumerate(words) if not any(map(str.isdigit, word))]
    candidate_ids.sort(key=words.__getitem__)
    sorted_words = [words[word_id] for word_id in candidate_ids]
    sorted_ids, lengths = np.array(candidate_ids, np.int64), np.array([len(word) for word in sorted_words], np.int64)
    code_points = np.array(sorted_words, f"U{MAX_STEM_LENGTH}").view(np.uint32).reshape(-1, MAX_STEM_LENGTH)
    matches_next = (code_points[:-1] == code_points[1:]) & (code_points[1:] > 0)
    adjacent_prefix_lengths = np.logical_and.accumulate(matches_next, axis=1).sum(axis=1)
    stem_lengths, pairs = adjacent_prefix_lengths, []
    for distance in range(1, SORTED_SEARCH_WINDOW):
        suffix_lengths = np.stack([lengths[:-distance], lengths[distance:]]) - stem_lengths
        has_short_suffixes = (suffix_lengths.min(axis=0) <= 1) & (suffix_lengths.max(axis=0) <= MAX_SUFFIX_LENGTH)
        is_pair = (stem_lengths >= MIN_STEM_LENGTH) & has_short_suffixes
        pairs.append(np.stack([sorted_ids[:-distance][is_pair], sorted_ids[distance:][is_pair]], axis=1))
        # In sorted order, the common prefix of two words is the shortest adjacent common prefix between them.
        stem_lengths = np.minimum(stem_lengths[:-1], adjacent_prefix_lengths[distance:])
    return torch.from_numpy(np.concatenate(pairs))
