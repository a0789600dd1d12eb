"""The context encoder of the published multi-sense models: the mean of the context words' vectors."""

from dataclasses import dataclass

from torch import Tensor

from msemb.contexts.batch import ContextBatch
from msemb.contexts.vectors import MeanContextVectors


@dataclass(frozen=True, eq=False)
class MeanEncoder:
    """A `ContextEncoder` that averages word vectors."""

    vectors: Tensor
    """`[vocab_size, dim]`."""
    width: int
    word_weights: Tensor | None = None
    """`[vocab_size]`, or None for an unweighted mean."""

    def encode(self, batch: ContextBatch) -> Tensor:
        return MeanContextVectors(self.vectors, batch.word_ids, self.word_weights).vectors
