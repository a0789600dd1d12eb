"""The context encoder protocols."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np
from torch import Tensor

from msemb.contexts.batch import ContextBatch
from msemb.contexts.stream import TokenStream


class ContextEncoder(Protocol):
    """Maps contexts to vectors, from their word ids or their raw text."""

    @property
    def width(self) -> int:
        """The default number of context words per side. `encode` accepts any width."""

    def encode(self, batch: ContextBatch) -> Tensor:
        """Return context vectors `[n, context_dim]`; zero for an empty context. Must be thread-safe."""


class ContextSpace[Encoder: ContextEncoder](NamedTuple):
    """A fitted encoder, and the linear maps between its output space and the word vector space."""

    encoder: Encoder
    word_to_context: Tensor
    """`[dim, context_dim]`."""
    context_to_word: Tensor
    """`[context_dim, dim]`, scaled so that a typical context vector keeps unit norm."""


class FittableContextEncoder(ContextEncoder, Protocol):
    """An encoder for sense induction. It is fitted to a corpus, and encodes non-empty contexts as unit vectors."""

    width: ClassVar[int]

    def state_dict(self) -> dict[str, Tensor]:
        """Return the tensors that define the encoder. The keys may be stored in checkpoints."""

    @classmethod
    def from_state_dict(cls, state: Mapping[str, Tensor]) -> Self:
        """Rebuild an encoder from `state_dict()` without copying tensors. Other keys are ignored."""

    @classmethod
    def fit(cls, stream: TokenStream, vectors: Tensor, counts: Tensor, rng: np.random.Generator) -> ContextSpace[Self]:
        """Fit an encoder.

        Args:
            stream: The training corpus.
            vectors: `[vocab_size, dim]`, unit word vectors, most frequent word first.
            counts: `[vocab_size]`, the corpus count of each word.
            rng: The only source of randomness, so that a resumed run fits the same encoder.
        """
