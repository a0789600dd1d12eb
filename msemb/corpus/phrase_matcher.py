"""Matches phrases in arrays of token ids, with the same results as `PhraseSet.iter_matches`."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from msemb.corpus.phrases import Phrase
from msemb.kernels.phrases import match_phrases

_BATCH_SIZE = 1 << 20


class PhraseMatcher:
    """A trie of `phrases` in flat arrays. Its own word ids number the distinct words of the phrases."""

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self.phrases = list(phrases)
        self._word_ids: dict[str, int] = {}
        paths = [
            tuple(
                gap << 32 | self._word_ids.setdefault(word, len(self._word_ids))
                for gap, word in zip((0, *gaps), words, strict=True)
            )
            for words, gaps in self.phrases
        ]
        # In breadth-first order, the children of each node are consecutive and sorted.
        prefixes = sorted({path[:length] for path in paths for length in range(1, len(path) + 1)})
        prefixes.sort(key=len)
        nodes = {prefix: node for node, prefix in enumerate(prefixes)}
        parents = np.array([nodes.get(prefix[:-1], -1) for prefix in prefixes], np.int64)
        self._edge_keys = np.array([prefix[-1] for prefix in prefixes], np.int64)
        self._child_offsets = np.searchsorted(parents, np.arange(len(prefixes) + 1))
        self._root_nodes = np.full(len(self._word_ids), -1, np.int32)
        self._root_nodes[self._edge_keys[parents < 0]] = np.flatnonzero(parents < 0)
        self._phrase_indices = np.full(len(prefixes), -1, np.int32)
        self._phrase_indices[[nodes[path] for path in paths]] = np.arange(len(paths))
        self._max_length = max(map(len, paths), default=0)

    def iter_matches(
        self, words: Sequence[str], ids: np.ndarray, gaps: np.ndarray
    ) -> Iterator[tuple[int, int, np.ndarray]]:
        """Yield (start, stop, matches) for consecutive batches of positions. No phrase spans two batches.

        Args:
            words: The normalized word of each id.
            ids: `[positions]`, with end markers.
            gaps: uint8 `[positions]`, the code of the gap before each position.

        Yields:
            `matches` is int64 `[matches, 3]`: the start and stop within the batch, and an index into `phrases`.
        """
        # The last two entries are those of the end markers, as negative indices.
        id_map = np.array([*(self._word_ids.get(word, -1) for word in words), -1, -1], np.int32)
        trie = self._root_nodes, self._child_offsets, self._edge_keys, self._phrase_indices
        start = 0
        while start < len(ids):
            window = slice(start, start + _BATCH_SIZE + self._max_length)
            size = min(_BATCH_SIZE, len(ids) - start)
            matches = np.empty(((size + 1) // 2, 3), np.int64)
            match_count, size = match_phrases(id_map.take(ids[window]), np.array(gaps[window]), 0, size, *trie, matches)
            yield start, start + size, matches[:match_count]
            start += size

    def count_matches(self, words: Sequence[str], ids: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Return int64 `[phrases]`: how often each phrase is joined. The arguments are those of `iter_matches`."""
        counts = np.zeros(len(self.phrases), np.int64)
        for _, _, matches in self.iter_matches(words, ids, gaps):
            counts += np.bincount(matches[:, 2], minlength=len(counts))
        return counts


def build_continuation_mask(matches: np.ndarray, position_count: int) -> np.ndarray:
    """Return the mask `[position_count]` of the tokens of `matches` `[matches, 3]` other than each one's first."""
    depth_changes = np.zeros(position_count + 1, np.int8)
    depth_changes[matches[:, 0] + 1] = 1
    depth_changes[matches[:, 1]] = -1
    return depth_changes.cumsum(dtype=np.int8)[:-1] > 0
