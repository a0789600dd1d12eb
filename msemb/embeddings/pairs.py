"""Batches of target words and of word pairs: the inputs of the similarity measures."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from msemb.contexts.batch import ContextBatch
from msemb.contexts.encoders import SIFEncoder
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.models.rules import draw

COSINE_RANGES: dict[str, Callable[[Tensor], Tensor]] = {
    "raw": lambda cosine: cosine,
    "shift": lambda cosine: (cosine + 1) / 2,
    "mirror": torch.abs,
}
DEFAULT_CONTEXT_WEIGHT = 0.5
"""Weight of the context vector in `context_sim`, for benchmarks with no dev subset to tune it on."""
_PAIR_BATCH_SIZE = 128


@dataclass(eq=False)
class TargetBatch:
    """One word of each pair, with its context. Values that several measures use are cached."""

    model: SenseVectors
    word_ids: Tensor
    """Word ids `[pairs]`."""
    contexts: ContextBatch | None = None
    seed: int = 0
    """Seed of the randomly sampled senses."""

    @cached_property
    def sense_mask(self) -> Tensor:
        """Mask `[pairs, senses]` of the senses that exist."""
        return self.model.lexicon.get_sense_rows(self.word_ids)[1]

    @cached_property
    def global_vectors(self) -> Tensor:
        """Normalized global vectors `[pairs, dim]`."""
        return normalize(self.model.lexicon.require_global_vectors()[self.word_ids].double(), dim=1)

    @cached_property
    def probabilities(self) -> Tensor:
        """Sense probabilities `[pairs, senses]`, given the contexts."""
        assert self.contexts is not None
        return self.model.compute_probabilities(self.word_ids, self.contexts).double()

    @cached_property
    def predicted_senses(self) -> Tensor:
        """The most probable senses `[pairs]`."""
        return self.probabilities.argmax(dim=1)

    @cached_property
    def sampled_senses(self) -> Tensor:
        """Senses `[pairs]` sampled in proportion to their shares. The CPU generator makes them device-independent."""
        uniform_samples = torch.rand(len(self.word_ids), generator=torch.Generator().manual_seed(self.seed))
        return draw(self.model.lexicon.compute_sense_shares(self.word_ids), uniform_samples.to(self.word_ids.device))

    @cached_property
    def context_vectors(self) -> Tensor:
        """Normalized SIF context vectors `[pairs, dim]`.

        Frequencies are estimated from rank by Zipf's law, so that imported vectors get the same control.
        """
        assert self.contexts is not None
        width = self.contexts.word_ids.shape[1] // 2
        return SIFEncoder.from_ranks(self.model.lexicon.require_global_vectors(), width).encode(self.contexts)

    def get_all_sense_vectors(self, pair_slice: slice) -> Tensor:
        """Return normalized vectors `[sliced pairs, senses, dim]`, padded with each word's first sense."""
        senses = torch.arange(self.sense_mask.shape[1], device=self.word_ids.device) * self.sense_mask[pair_slice]
        return normalize(self.model.lexicon.get_sense_vectors(self.word_ids[pair_slice, None], senses).double(), dim=2)

    def get_sense_vectors(self, senses: Tensor) -> Tensor:
        """Return the normalized vectors `[pairs, dim]` of `senses` `[pairs]`."""
        return normalize(self.model.lexicon.get_sense_vectors(self.word_ids, senses).double(), dim=1)


@dataclass(eq=False, kw_only=True)
class FixedSenseBatch(TargetBatch):
    """Targets with a given sense, such as `bank#1`. To every measure, it is the word's only vector."""

    sense: int

    @cached_property
    def sense_mask(self) -> Tensor:
        return torch.ones_like(self.word_ids, dtype=torch.bool)[:, None]

    @cached_property
    def global_vectors(self) -> Tensor:
        return super().get_sense_vectors(torch.full_like(self.word_ids, self.sense))

    @cached_property
    def probabilities(self) -> Tensor:
        return self.sense_mask.double()

    def get_all_sense_vectors(self, pair_slice: slice) -> Tensor:
        return self.global_vectors[pair_slice, None]

    def get_sense_vectors(self, senses: Tensor) -> Tensor:
        return self.global_vectors


@dataclass(eq=False)
class Pairs:
    """A batch of word pairs, and the options that measures take."""

    first: TargetBatch
    second: TargetBatch
    gold: Tensor | None = None
    """Gold scores `[pairs]`, scaled to [0, 1]."""
    cosine_range: str = "raw"
    as_printed: bool = False
    context_weight: float = DEFAULT_CONTEXT_WEIGHT

    @cached_property
    def cosines(self) -> Tensor:
        """Cosines `[pairs, senses, senses]` of all sense pairs. Missing senses are padded with the first sense."""
        starts = range(0, len(self.first.word_ids) or 1, _PAIR_BATCH_SIZE)
        batches = [
            self.first.get_all_sense_vectors(pair_slice) @ self.second.get_all_sense_vectors(pair_slice).mT
            for pair_slice in (slice(start, start + _PAIR_BATCH_SIZE) for start in starts)
        ]
        return COSINE_RANGES[self.cosine_range](torch.cat(batches))

    def compute_cosine(self, get_vectors: Callable[[TargetBatch], Tensor]) -> Tensor:
        """Return the cosines `[pairs]` of the unit vectors `[pairs, dim]` that `get_vectors` gives for each side."""
        return COSINE_RANGES[self.cosine_range]((get_vectors(self.first) * get_vectors(self.second)).sum(dim=1))

    def compute_weighted_cosine(self, get_weights: Callable[[TargetBatch], Tensor]) -> Tensor:
        """Sum `cosines` to `[pairs]`, with the weights `[pairs, senses]` that `get_weights` gives for each side."""
        return (get_weights(self.first)[:, :, None] * self.cosines * get_weights(self.second)[:, None]).sum(dim=(1, 2))

    def apply_printed_factor(self, scores: Tensor) -> Tensor:
        """If `as_printed` is set, divide `scores` by the two words' sense counts, as the paper's formulas do."""
        if not self.as_printed:
            return scores
        return scores / (self.first.sense_mask.sum(dim=1) * self.second.sense_mask.sum(dim=1))
