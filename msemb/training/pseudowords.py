"""Builds a corpus with pseudowords: pairs of unrelated words that are merged, and trained as one ambiguous word."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from msemb.corpus import DOCUMENT_END, Corpus
from msemb.errors import MsembError
from msemb.training.temporary_files import rewrite_token_ids

COUNT_RATIOS = (1, 2, 5, 10)
"""Ratios of the counts of a pair's two words, each accurate to a factor of `RATIO_TOLERANCE`."""
RATIO_TOLERANCE = 1.1
PREFERRED_MIN_FREQUENCY = 1e-5
PREFERRED_MIN_COUNT = 50
"""A pair's more frequent word preferably has a count from `max(PREFERRED_MIN_FREQUENCY * tokens, PREFERRED_MIN_COUNT)`
to ten times that."""
MIN_COUNT = 10
STEM_LENGTH = 3
"""Words that share a prefix of this length are not paired."""


@dataclass
class Pseudowords:
    """The merged word pairs, and the mapping from corpus ids to the merged vocabulary."""

    pairs: Tensor
    """`[pairs, 3]`: the corpus ids of the more frequent and the less frequent word, and their count ratio."""
    id_map: np.ndarray
    """`[vocab_size before merging]`: each word's id after merging."""

    @property
    def word_ids(self) -> np.ndarray:
        """`[pairs]`: the pseudowords' ids in the merged vocabulary."""
        return self.id_map[self.pairs[:, 0].numpy()]


def choose_pairs(words: list[str], counts: np.ndarray, pair_count: int, seed: int) -> Tensor:
    """Choose disjoint word pairs, cycling through `COUNT_RATIOS` and skipping ratios that have no candidates left.

    Args:
        words: The vocabulary, most frequent word first.
        counts: `[vocab_size]`.
        pair_count: The `pseudowords` setting.
        seed: The random seed.

    Returns:
        `[pair_count, 3]`, as in `Pseudowords.pairs`.
    """
    rng = np.random.default_rng(seed)
    # Numbers have near-identical contexts, and a word containing "+" could collide with a pseudoword's name.
    is_available = np.array([not any(character.isdigit() or character == "+" for character in word) for word in words])
    is_available &= counts >= MIN_COUNT
    min_count = max(PREFERRED_MIN_FREQUENCY * counts.sum(), PREFERRED_MIN_COUNT)
    shuffled_ids = rng.permutation(np.flatnonzero(is_available))
    range_distances = np.abs(np.log(counts[shuffled_ids] / counts[shuffled_ids].clip(min_count, 10 * min_count)))
    candidate_ids = shuffled_ids[range_distances.argsort(stable=True)].tolist()
    negated_counts = -counts.astype(float)  # Ascending, for searchsorted.

    def iter_pairs(ratio: int) -> Iterator[tuple[int, int, int]]:
        for first_id in (word_id for word_id in candidate_ids if is_available[word_id]):
            target_count, stem = counts[first_id] / ratio, words[first_id][:STEM_LENGTH]
            start, stop = negated_counts.searchsorted(
                [-target_count * RATIO_TOLERANCE, -target_count / RATIO_TOLERANCE]
            )
            partner_ids = rng.permutation(start + np.flatnonzero(is_available[start:stop]))
            second_id = next((word_id for word_id in partner_ids if words[word_id][:STEM_LENGTH] != stem), None)
            if second_id is not None:
                is_available[[first_id, second_id]] = False
                yield min(first_id, second_id), max(first_id, second_id), ratio

    pairs: list[tuple[int, int, int]] = []
    iterators = deque(map(iter_pairs, COUNT_RATIOS))
    while iterators and len(pairs) < pair_count:
        iterator = iterators.popleft()
        if pair := next(iterator, None):
            pairs.append(pair)
            iterators.append(iterator)
    if len(pairs) < pair_count:
        raise MsembError(
            f"pseudowords={pair_count}: the corpus has only {len(pairs):,} suitable pairs of words that occur at least "
            f"{MIN_COUNT} times; lower pseudowords, or use a larger corpus"
        )
    return torch.tensor(pairs)


def merge_vocabulary(words: list[str], counts: np.ndarray, pairs: Tensor) -> tuple[Pseudowords, list[str], np.ndarray]:
    """Merge each of `pairs` into one word, named `frequent+rare`.

    Returns:
        The id mapping, and the merged words and counts, sorted by descending count.
    """
    frequent_ids, rare_ids = pairs[:, :2].T.numpy()
    merged_words, merged_counts = list(words), counts.copy()
    for frequent_id, rare_id in zip(frequent_ids, rare_ids, strict=True):
        merged_words[frequent_id] = f"{words[frequent_id]}+{words[rare_id]}"
    merged_counts[frequent_ids], merged_counts[rare_ids] = counts[frequent_ids] + counts[rare_ids], 0
    order = (-merged_counts).argsort(stable=True)
    id_map, kept_ids = order.argsort(), order[: -len(pairs)]
    id_map[rare_ids] = id_map[frequent_ids]
    return Pseudowords(pairs, id_map), [merged_words[word_id] for word_id in kept_ids], merged_counts[kept_ids]


def merge_ids(corpus: Corpus, pseudowords: Pseudowords) -> np.ndarray:
    """Return the corpus's token ids after merging, memory-mapped from an unlinked temporary file."""
    out_of_vocabulary_id = len(pseudowords.id_map)
    table = np.concatenate([np.arange(DOCUMENT_END, 0), pseudowords.id_map, [out_of_vocabulary_id]]).astype(np.int32)
    return rewrite_token_ids(corpus.ids, lambda ids: table.take(ids - DOCUMENT_END, mode="clip"), "pseudowords")
