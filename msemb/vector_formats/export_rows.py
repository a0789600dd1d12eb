"""Shared by the writers and adapters: row selection, word validation and number formatting."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import torch
from torch import Tensor

from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.vector_formats.labels import WordSense, format_labels

_ROW_BATCH_SIZE = 4096
_TEXT_DELIMITER = re.compile(r"[\t\r\n\0]")


class ExportRows:
    """The rows of an export: global vectors in vocabulary order, then sense vectors in the same order.

    With `vectors="both"`, a word's only sense is omitted if the lexicon shares it with the global vector.
    """

    def __init__(self, model: SenseVectors, vectors: str) -> None:
        lexicon = self._lexicon = model.lexicon.to(torch.device("cpu"))
        if vectors == "global" and not lexicon.has_global_vectors:
            raise MsembError(f"vectors=global: {model.name} has no global vectors; use vectors=senses")
        self._global_vectors = None if vectors == "senses" else lexicon.global_vectors
        sense_counts = lexicon.sense_counts * (vectors != "global")
        self.word_senses: list[WordSense] = []
        if self._global_vectors is not None:
            self.word_senses += ((word, None) for word in model.words)
            if lexicon.shares_global_vectors:
                sense_counts = sense_counts * (lexicon.stored_sense_counts > 0)
        self._word_ids = torch.repeat_interleave(sense_counts)
        self._sense_ids = torch.arange(len(self._word_ids)) - (sense_counts.cumsum(0) - sense_counts)[self._word_ids]
        sense_words = [model.words[word_id] for word_id in self._word_ids.tolist()]
        validate_words_for_senses(sense_words)
        self.word_senses += zip(sense_words, self._sense_ids.tolist(), strict=True)
        self.labels = format_labels(self.word_senses)
        self.dim = lexicon.word_vectors.shape[1]

    def iter_labeled_vectors(self) -> Iterator[tuple[str, np.ndarray]]:
        return zip(self.labels, (vector for batch in self._iter_batches() for vector in batch.numpy()), strict=True)

    def build_matrix(self) -> Tensor:
        """Return a copy of all vectors, `[row_count, dim]`."""
        return torch.cat(list(self._iter_batches()))

    def _iter_batches(self) -> Iterator[Tensor]:
        if self._global_vectors is not None:
            yield from self._global_vectors.split(_ROW_BATCH_SIZE)
        word_batches, sense_batches = self._word_ids.split(_ROW_BATCH_SIZE), self._sense_ids.split(_ROW_BATCH_SIZE)
        yield from map(self._lexicon.get_sense_vectors, word_batches, sense_batches)


def validate_words_for_text(words: Iterable[str]) -> None:
    """Reject words that contain a tab, a line break or NUL. Only imported vectors can have them."""
    for word in filter(_TEXT_DELIMITER.search, words):
        raise MsembError(f"a text format can't represent the word {word!r}; use format=word2vec_binary")


def validate_words_for_senses(words: list[str]) -> None:
    """Reject the empty word, whose senses can't be read back. Only imported vectors can have it."""
    if "" in words:
        raise MsembError("the empty word '' can't be written with senses; use format=word2vec vectors=global")


def format_vector_line(vector: np.ndarray, separator: str = " ") -> str:
    return _build_line_template(len(vector), separator) % tuple(vector.tolist())


@cache
def _build_line_template(dim: int, separator: str) -> str:
    # Nine significant digits round-trip every float32.
    return separator.join(["%.9g"] * dim) + "\n"
