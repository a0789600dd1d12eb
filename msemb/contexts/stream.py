"""Bulk access to the occurrences in a corpus: sampled positions in, context batches out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from msemb.contexts.batch import ContextBatch, TargetText, TextReader
from msemb.contexts.sampling import NO_POSITION, SampledPositions, sample_positions
from msemb.contexts.windows import extract_stream_windows_compiled

if TYPE_CHECKING:
    from msemb.corpus import Corpus


@dataclass(eq=False)
class TokenStream:
    """A corpus id stream. Its methods are thread-safe. `read_contexts` imports Numba."""

    token_ids: np.ndarray
    """int32 `[length]`. A negative id ends a line, and an id at or above `vocab_size` is out of vocabulary."""
    vocab_size: int
    corpus: "Corpus | None" = None
    """The source of raw text. It shares positions with `token_ids`, but may number the words differently."""
    device: torch.device | str = "cpu"
    """The device of the returned tensors."""

    def sample_positions(self, keep_probabilities: np.ndarray, rng: np.random.Generator) -> SampledPositions:
        """Keep each token independently with its word's entry of `keep_probabilities` `[vocab_size]`."""
        return sample_positions(self.token_ids, keep_probabilities, rng)

    def read_word_ids(self, positions: np.ndarray) -> Tensor:
        """Return the int64 word ids `[n]` at `positions` `[n]`."""
        return torch.from_numpy(self.token_ids[positions]).long().to(self.device)

    def read_contexts(self, positions: np.ndarray, width: int) -> ContextBatch:
        """Return the contexts of `positions` `[n]`, with `width` words per side. `NO_POSITION` gives an empty one."""
        positions = np.asarray(positions, np.int64)
        text_reader = None if self.corpus is None else make_corpus_text_reader(self.corpus, positions, width)
        return ContextBatch(self._extract_windows(positions, width), text_reader)

    def _extract_windows(self, positions: np.ndarray, width: int) -> Tensor:
        context_ids = extract_stream_windows_compiled(self.token_ids, positions, self.vocab_size, width)
        return torch.from_numpy(context_ids).to(self.device)


def make_corpus_text_reader(corpus: "Corpus", positions: np.ndarray, width: int) -> TextReader:
    """Return a reader of the original text around `positions` `[n]` of `corpus`, up to `width` tokens per side."""

    def read_texts(rows: Sequence[int]) -> list[TargetText]:
        row_positions = positions[np.asarray(rows, np.int64)]
        token_indices = np.flatnonzero(row_positions != NO_POSITION)
        texts = [TargetText("", 0, 0)] * len(rows)
        for index, passage in zip(token_indices, corpus.passages(row_positions[token_indices], width), strict=True):
            start = len(passage.left)
            texts[index] = TargetText(passage.left + passage.word + passage.right, start, start + len(passage.word))
        return texts

    return read_texts
