"""Exact nearest-neighbor search by cosine, among words or among senses.

The search uses NumPy: on AMD processors its BLAS takes less than half the time of torch's. NumPy views are
never stored, because torch may move a tensor's memory (see `pickling`).
"""

import heapq
from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from itertools import batched
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from msemb.models import Lexicon
from msemb.quantization import split_for_scan

CONTRAST_VOCAB_SIZE = 20_000
"""Contrastive neighbors are drawn from this many of the most frequent words."""
CONTRAST_SENSE_WEIGHT = 0.5
"""Weight of the sense's own vector in a contrastive query, which keeps the results related to the sense."""
_QUERY_BATCH_SIZE = 128

Ranking = list[tuple[float, int]]
"""(cosine, row) pairs in descending order of cosine."""


class Neighbor(NamedTuple):
    """A nearest neighbor. `sense` is None for a global vector, and for a single-sense word."""

    word: str
    sense: int | None
    similarity: float

    @property
    def label(self) -> str:
        return self.word if self.sense is None else f"{self.word}#{self.sense}"

    def __repr__(self) -> str:
        return f"{self.label} ({self.similarity:.2f})"


class Query(NamedTuple):
    """A vector `[dim]` to search for, and the ids of the words to leave out of the result."""

    vector: Tensor
    excluded_word_ids: Set[int]
    searches_senses: bool
    """Whether words are ranked by their nearest sense, and not by their global vector."""


class _CosineIndex:
    """A brute-force index of `vectors` `[rows, dim]`. It stores inverse norms, to avoid a normalized copy."""

    def __init__(self, vectors: Tensor, excluded_rows: np.ndarray | None = None) -> None:
        self.vectors = vectors.cpu()
        squared_norms = np.concatenate([np.einsum("ij,ij->i", block, block) for block in self._iter_blocks()])
        self.inverse_norms = 1 / np.sqrt(squared_norms).clip(min=1e-30)
        self.excluded_rows = np.zeros(0, np.int64) if excluded_rows is None else excluded_rows

    def find_nearest(self, queries: Tensor, count: int) -> Iterator[Ranking]:
        """Yield the top `count` rows for each of `queries` `[n, dim]`."""
        count = max(0, min(count, len(self.vectors) - len(self.excluded_rows)))
        for cosines in self._compute_dot_products(normalize(queries, dim=1).cpu().numpy()):
            cosines *= self.inverse_norms
            cosines[self.excluded_rows] = -np.inf
            # The k-th largest cosine of a subsample is a lower bound for the top k; only rows above it need sorting.
            subsample = cosines[:: 16 if len(cosines) > 256 * count else 1]
            rows = np.flatnonzero(cosines >= np.partition(subsample, -count)[-count]) if count else self.excluded_rows
            rows = rows[np.argsort(-cosines[rows], kind="stable")[:count]]
            yield list(zip(cosines[rows].clip(-1, 1).tolist(), rows.tolist(), strict=True))

    def _compute_dot_products(self, queries: np.ndarray) -> np.ndarray:
        """Return `[n, rows]` for `queries` `[n, dim]`."""
        products, start = np.empty((len(queries), len(self.vectors)), queries.dtype), 0
        for block in self._iter_blocks():
            np.matmul(queries, block.T, out=products[:, start : start + len(block)])
            start += len(block)
        return products

    def _iter_blocks(self) -> Iterator[np.ndarray]:
        return (block.numpy() for block in split_for_scan(self.vectors))


class NeighborSearch:
    """Nearest-neighbor queries on a lexicon. Each index is built on first use."""

    def __init__(self, words: list[str], lexicon: Lexicon) -> None:
        self.words, self.lexicon = words, lexicon
        self._stored_sense_counts, self._first_rows = (
            lexicon.stored_sense_counts.cpu().numpy().copy(),
            lexicon.sense_offsets.cpu().numpy().copy(),
        )

    def find_neighbors(self, queries: Sequence[Query], count: int) -> list[list[Neighbor]]:
        """Return the `count` nearest words for each query. A batch of queries shares one matrix product."""
        results: list[list[Neighbor]] = [[] for _ in queries]
        for searches_senses, search in ((False, self._search_global_vectors), (True, self._search_senses)):
            indices = [index for index, query in enumerate(queries) if query.searches_senses == searches_senses]
            for index_batch in batched(indices, _QUERY_BATCH_SIZE):
                vectors = torch.stack([queries[index].vector for index in index_batch])
                exclusions = [queries[index].excluded_word_ids for index in index_batch]
                for index, neighbors in zip(index_batch, search(vectors, exclusions, count), strict=True):
                    results[index] = neighbors
        return results

    def find_sense_neighbors(self, word_ids: Tensor, senses: Tensor, count: int) -> Iterator[list[Neighbor]]:
        """Yield, for each of `senses` `[n]` of `word_ids` `[n]`, the `count` nearest words, by their nearest sense."""
        for id_batch, sense_batch in zip(
            word_ids.split(_QUERY_BATCH_SIZE), senses.split(_QUERY_BATCH_SIZE), strict=True
        ):
            vectors = self.lexicon.get_sense_vectors(id_batch, sense_batch)
            yield from self._search_senses(vectors, [{word_id} for word_id in id_batch.tolist()], count)

    def find_contrastive_neighbors(self, word_ids: Tensor, count: int) -> Iterator[list[str]]:
        """Yield, for each sense of `word_ids` `[n]`, the frequent words nearest to its offset from the mean sense.

        This distinguishes senses that are so close to their global vector that they share their nearest neighbors.
        """
        for id_batch in word_ids.split(_QUERY_BATCH_SIZE):
            vectors, sense_mask = self.lexicon.get_all_sense_vectors(id_batch)
            vectors = normalize(vectors, dim=2)
            offsets = normalize(vectors - self.lexicon.compute_sense_shares(id_batch)[:, None] @ vectors, dim=2)
            queries = (offsets + CONTRAST_SENSE_WEIGHT * vectors)[sense_mask]
            query_word_ids = id_batch.repeat_interleave(sense_mask.sum(dim=1)).tolist()
            rankings = self._frequent_word_index.find_nearest(queries, count + 1)
            for word_id, ranking in zip(query_word_ids, rankings, strict=True):
                yield [self.words[row] for _, row in ranking if row != word_id][:count]

    def _search_global_vectors(
        self, vectors: Tensor, exclusions: Sequence[Set[int]], count: int
    ) -> Iterator[list[Neighbor]]:
        rankings = self._global_index.find_nearest(vectors, count + max(map(len, exclusions)))
        for excluded_ids, ranking in zip(exclusions, rankings, strict=True):
            yield [Neighbor(self.words[row], None, cosine) for cosine, row in ranking if row not in excluded_ids][
                :count
            ]

    def _search_senses(self, vectors: Tensor, exclusions: Sequence[Set[int]], count: int) -> Iterator[list[Neighbor]]:
        word_count = count + max(map(len, exclusions), default=0)
        word_rankings = self._unsplit_word_index.find_nearest(vectors, word_count)
        # Enough rows to hold `word_count` words, even if every sense of each word is among them.
        sense_rankings = self._sense_index.find_nearest(vectors, word_count * int(self._stored_sense_counts.max()))
        for excluded_ids, by_word, by_sense in zip(exclusions, word_rankings, sense_rankings, strict=True):
            yield self._merge_rankings(excluded_ids, by_word, by_sense, count)

    def _merge_rankings(
        self, excluded_ids: Set[int], by_word: Ranking, by_sense: Ranking, count: int
    ) -> list[Neighbor]:
        """Merge the rankings of unsplit words and of stored senses, keeping the best entry of each word."""
        sense_word_ids = np.searchsorted(self._first_rows, [row for _, row in by_sense], "right") - 1
        word_entries = ((cosine, word_id, None) for cosine, word_id in by_word)
        sense_entries = (
            (cosine, word_id, row - int(self._first_rows[word_id]) if self._stored_sense_counts[word_id] > 1 else None)
            for (cosine, row), word_id in zip(by_sense, sense_word_ids.tolist(), strict=True)
        )
        neighbors: dict[int, Neighbor] = {}
        for cosine, word_id, sense in heapq.merge(word_entries, sense_entries, key=itemgetter(0), reverse=True):
            if len(neighbors) >= count:
                break
            if word_id not in excluded_ids:
                neighbors.setdefault(word_id, Neighbor(self.words[word_id], sense, cosine))
        return list(neighbors.values())

    @cached_property
    def _global_index(self) -> _CosineIndex:
        return _CosineIndex(self.lexicon.require_global_vectors())

    @cached_property
    def _unsplit_word_index(self) -> _CosineIndex:
        return _CosineIndex(self.lexicon.word_vectors, excluded_rows=np.flatnonzero(self._stored_sense_counts))

    @cached_property
    def _sense_index(self) -> _CosineIndex:
        return _CosineIndex(self.lexicon.sense_vectors)

    @cached_property
    def _frequent_word_index(self) -> _CosineIndex:
        return _CosineIndex(self.lexicon.word_vectors[:CONTRAST_VOCAB_SIZE])
