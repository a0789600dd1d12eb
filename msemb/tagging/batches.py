"""Batches of tokenized texts, which the tagger fills with senses."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from functools import cached_property
from itertools import islice, pairwise, repeat
from typing import NamedTuple

import numpy as np

from msemb.contexts.batch import TargetText
from msemb.contexts.windows import NO_WORD
from msemb.corpus import LINE_END
from msemb.embeddings.sense_vectors import SenseVectors, TextOrTokens
from msemb.errors import MsembError
from msemb.tagging.token_spans import map_distinct, tokenize_texts

BATCH_CHARACTERS = 1 << 19
CHARACTERS_PER_TOKEN = 6
"""Estimates the size of a list of tokens."""
_MAX_BATCH_TEXTS = 8192


class Token(NamedTuple):
    """The token at `[start:end]` of a text. For an unknown word, the last three fields are None."""

    text: str
    start: int
    end: int
    word: str | None
    """The normalized form in the vocabulary."""
    sense: int | None
    probability: float | None

    def __repr__(self) -> str:
        sense_label = "" if self.sense is None else f"#{self.sense} p={self.probability:.2f}"
        return f"<{self.text}{sense_label} {self.start}:{self.end}>"


class TextBatch:
    """The tokens of consecutive texts. `tag_batches` fills in `senses` and `probabilities`, both `[tokens]`.

    Args:
        model: The model whose tokenizer and vocabulary apply.
        texts: Strings, or lists of tokens.
        ends_context: `[texts]`; False where context windows continue into the next text. Defaults to True.
    """

    def __init__(
        self, model: SenseVectors, texts: Sequence[TextOrTokens], ends_context: Sequence[bool] | None = None
    ) -> None:
        self.model, self.texts = model, texts
        self.ends_context = np.array(ends_context or [True] * len(texts), bool)
        self.spans = tokenize_texts(model, texts)
        self.text_lengths = self.spans.count_tokens()
        self.word_ids = self.spans.form_word_ids[self.spans.form_ids]
        self.known_mask = self.word_ids != NO_WORD
        self.senses = np.zeros(len(self.word_ids), np.int64)
        self.probabilities = np.ones(len(self.word_ids), np.float32)
        self.no_context_count = 0
        """The number of tokens of split words that have no known word in their context."""

    def build_token_stream(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the known word ids with LINE_END after each context, and each known token's position in them."""
        boundary_counts = (self.ends_context.cumsum() - self.ends_context).repeat(self.text_lengths)[self.known_mask]
        positions = np.arange(len(boundary_counts)) + boundary_counts
        token_ids = np.full(len(positions) + self.ends_context.sum(), LINE_END)
        token_ids[positions] = self.word_ids[self.known_mask]
        return token_ids, positions

    def build_token_lists(self) -> list[list[Token]]:
        """Return the tokens of each text."""
        spans, vocabulary = self.spans, self.model.words
        form_words = [None if word_id == NO_WORD else vocabulary[word_id] for word_id in spans.form_word_ids.tolist()]
        texts, words = (np.array(strings, object)[spans.form_ids] for strings in (spans.forms, form_words))
        # Most offsets and probabilities repeat, and sharing their objects saves time and memory.
        starts, ends = (map_distinct(offsets, int) for offsets in spans.compute_local_offsets())
        senses, probabilities = self.senses.astype(object), np.array([1.0], object).repeat(len(texts))
        probabilities[self.probabilities != 1] = self.probabilities[self.probabilities != 1]
        senses[~self.known_mask] = probabilities[~self.known_mask] = None
        columns = (column.tolist() for column in (texts, starts, ends, words, senses, probabilities))
        # Unlike `Token(...)` and `Token._make`, `tuple.__new__` runs no Python code.
        tokens = map(tuple.__new__, repeat(Token), zip(*columns, strict=True))
        with _pause_garbage_collection():
            return [list(islice(tokens, length)) for length in self.text_lengths.tolist()]

    def read_texts(self, rows: Sequence[int]) -> list[TargetText]:
        """A `TextReader` whose rows are the known tokens."""
        return [self._target_texts[row] for row in rows]

    @cached_property
    def _target_texts(self) -> list[TargetText]:
        """The context and the span of each known token. The lines of a context are unwrapped."""
        offsets, lengths = self.spans.text_offsets.tolist(), self.text_lengths.tolist()
        tokens = zip(self.known_mask.tolist(), self.spans.starts.tolist(), self.spans.ends.tolist(), strict=True)
        target_texts = []
        for first, stop in pairwise([0, *(np.flatnonzero(self.ends_context[:-1]) + 1).tolist(), len(lengths)]):
            texts = [self.spans.text[start : end - 1] for start, end in pairwise(offsets[first : stop + 1])]
            context = "".join([*(text.replace("\r", " ").replace("\n", " ") for text in texts[:-1]), *texts[-1:]])
            # The context lacks the LF that `spans.text` has after each text.
            for shift, length in enumerate(lengths[first:stop], offsets[first]):
                target_texts += [
                    TargetText(context, start - shift, end - shift)
                    for is_known, start, end in islice(tokens, length)
                    if is_known
                ]
        return target_texts


def iter_text_batches(
    model: SenseVectors,
    texts: Iterable[TextOrTokens],
    split_text: Callable[[TextOrTokens], Iterable[TextOrTokens]] = lambda text: [text],
) -> Iterator[TextBatch]:
    """Tokenize `texts` lazily, in batches of about `BATCH_CHARACTERS`.

    `split_text` divides a text into segments of one context. Each segment but the last ends a batch.
    """
    # Iterating over a data frame would yield its column names, and over a matrix, one-token lists.
    if not isinstance(texts, Iterable) or isinstance(texts, Mapping) or getattr(texts, "ndim", 1) != 1:
        raise MsembError(f"expected a list or one column of texts, found a {type(texts).__name__}")
    segments: list[TextOrTokens] = []
    character_count = 0
    for text in texts:
        for index, segment in enumerate(split_text(text)):
            if segments and (index or character_count >= BATCH_CHARACTERS or len(segments) == _MAX_BATCH_TEXTS):
                yield TextBatch(model, segments, [True] * (len(segments) - 1) + [index == 0])
                segments, character_count = [], 0
            segments.append(segment)
            if isinstance(segment, str):
                character_count += len(segment)
            elif isinstance(segment, Sized):
                character_count += len(segment) * CHARACTERS_PER_TOKEN
    if segments:
        yield TextBatch(model, segments)


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Every few thousand new tuples trigger a collection, which takes longer than creating them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
