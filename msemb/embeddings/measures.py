"""Word similarity measures. Each is one batched function of `Pairs`, registered with `@measure`."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import torch
from torch import Tensor
from torch.nn.functional import normalize

from msemb.contexts.batch import ContextBatch
from msemb.embeddings.pairs import COSINE_RANGES, FixedSenseBatch, Pairs, TargetBatch
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError

CONTROL_WINDOW = 20

MeasureFunction = Callable[[Pairs], Tensor]


class MeasureRole(StrEnum):
    """How the evaluator compares a measure with the others."""

    SENSES = "senses"
    BASELINE = "baseline"
    CONTROL = "control"
    UPPER_BOUND = "upper bound"


@dataclass(frozen=True)
class MeasureInfo:
    """What the evaluator and the reports need to know about a measure of any task."""

    name: str
    """The key in results.json."""
    role: MeasureRole = MeasureRole.SENSES
    label: str | None = None
    """How a verdict refers to this measure when others are tested against it."""
    headline_rank: int | None = None
    """A benchmark's headline measure is the one with the lowest rank."""
    uses_senses: bool = True


@dataclass(frozen=True, kw_only=True)
class Measure(MeasureInfo):
    """A registered similarity measure. See `measure` for the fields."""

    function: MeasureFunction
    needs_contexts: bool
    needs_global_vectors: bool
    needs_gold: bool
    uses_context_weight: bool
    window: int | None

    def __call__(self, pairs: Pairs) -> Tensor:
        """Return the similarities `[pairs]`, rounded so that identical vectors tie."""
        return self.function(pairs).round(decimals=6)

    def is_defined(self, model: SenseVectors) -> bool:
        if self.needs_global_vectors:
            return model.lexicon.has_global_vectors
        return not self.needs_contexts or model.can_disambiguate


MEASURES: dict[str, Measure] = {}


def measure(
    name: str | None = None,
    role: MeasureRole = MeasureRole.SENSES,
    *,
    label: str | None = None,
    headline_rank: int | None = None,
    uses_senses: bool = True,
    needs_contexts: bool = False,
    needs_global_vectors: bool = False,
    needs_gold: bool = False,
    uses_context_weight: bool = False,
    window: int | None = None,
) -> Callable[[MeasureFunction], MeasureFunction]:
    """Register the decorated function for the evaluator and `Model.similarity`, and return it unchanged.

    Args:
        name: The key in result files. Defaults to the function's name.
        role: How the evaluator compares it with other measures.
        label: How a verdict refers to it when others are tested against it.
        headline_rank: Its priority as a benchmark's headline measure; the lowest wins.
        uses_senses: Whether it reads sense vectors. If so, reports hide it for single-sense models.
        needs_contexts: Whether each word must have a context.
        needs_global_vectors: Whether the model must have global vectors.
        needs_gold: Whether it reads `pairs.gold`.
        uses_context_weight: Whether it reads `pairs.context_weight`, which is tuned on a benchmark's dev subset.
        window: Context words on each side. Defaults to the model's width.
    """

    def register_measure(function: MeasureFunction) -> MeasureFunction:
        key = name or function.__name__
        MEASURES[key] = Measure(
            key,
            role,
            label,
            headline_rank,
            uses_senses,
            function=function,
            needs_contexts=needs_contexts,
            needs_global_vectors=needs_global_vectors,
            needs_gold=needs_gold,
            uses_context_weight=uses_context_weight,
            window=window,
        )
        return function

    return register_measure


def compute_similarities(
    model: SenseVectors,
    measure_name: str,
    first_ids: Tensor,
    second_ids: Tensor,
    first_contexts: ContextBatch | None = None,
    second_contexts: ContextBatch | None = None,
    *,
    cosine_range: str = "raw",
    senses: tuple[int | None, int | None] = (None, None),
) -> Tensor:
    """Return the float64 similarities `[pairs]` of word pairs.

    Args:
        model: The vectors to compare.
        measure_name: A key of `MEASURES`.
        first_ids: Word ids `[pairs]`.
        second_ids: Word ids `[pairs]`.
        first_contexts: The contexts of `first_ids`, if the measure needs them.
        second_contexts: The contexts of `second_ids`.
        cosine_range: A key of `COSINE_RANGES`.
        senses: For each side, a sense id that replaces all of the word's vectors, or None.
    """
    if measure_name not in MEASURES:
        raise MsembError(f"measure={measure_name}: expected one of {', '.join(MEASURES)}")
    if cosine_range not in COSINE_RANGES:
        raise MsembError(f"cosine_range={cosine_range}: expected one of {', '.join(COSINE_RANGES)}")
    selected = MEASURES[measure_name]
    if not selected.is_defined(model):
        raise MsembError(f"measure={measure_name} is not defined for {model.name}, which has no global vectors")
    if selected.needs_contexts and (first_contexts is None or second_contexts is None):
        raise MsembError(f"measure={measure_name} needs a context for each word: pass contexts=(first, second)")
    if selected.needs_gold:
        raise MsembError(f"measure={measure_name} reads the gold score, so it is available only in the evaluator")
    first, second = (
        TargetBatch(model, word_ids, contexts, seed)
        if sense is None
        else FixedSenseBatch(model, word_ids, contexts, seed, sense=sense)
        for seed, (word_ids, contexts, sense) in enumerate(
            [(first_ids, first_contexts, senses[0]), (second_ids, second_contexts, senses[1])]
        )
    )
    return selected(Pairs(first, second, cosine_range=cosine_range))


@measure(
    "global_sim",
    MeasureRole.BASELINE,
    label="the global vector",
    headline_rank=5,
    uses_senses=False,
    needs_global_vectors=True,
)
def global_sim(pairs: Pairs) -> Tensor:
    """Cosine of the global vectors."""
    return pairs.compute_cosine(lambda side: side.global_vectors)


@measure("avg_sim")
def avg_sim(pairs: Pairs) -> Tensor:
    """Mean cosine over all sense pairs."""
    return pairs.compute_weighted_cosine(lambda side: normalize(side.sense_mask.double(), p=1, dim=1))


@measure("max_sim")
def max_sim(pairs: Pairs) -> Tensor:
    """Maximum cosine over all sense pairs."""
    return pairs.cosines.amax(dim=(1, 2))


@measure("avg_sim_c", needs_contexts=True)
def avg_sim_c(pairs: Pairs) -> Tensor:
    """Expected cosine under both words' sense probabilities."""
    return pairs.apply_printed_factor(pairs.compute_weighted_cosine(lambda side: side.probabilities))


@measure("local_sim", headline_rank=0, needs_contexts=True)
def local_sim(pairs: Pairs) -> Tensor:
    """Cosine of the most probable senses."""
    return pairs.compute_cosine(lambda side: side.get_sense_vectors(side.predicted_senses))


@measure("local_sim2", needs_contexts=True, needs_global_vectors=True)
def local_sim2(pairs: Pairs) -> Tensor:
    """`local_sim`, with the global vector wherever the mean centroid is closer to the context than any centroid."""

    def select_vectors(side: TargetBatch) -> Tensor:
        assert side.contexts is not None
        global_mask = side.model.rule.prefers_global_vector(side.model.lexicon, side.word_ids, side.contexts)
        return torch.where(global_mask[:, None], side.global_vectors, side.get_sense_vectors(side.predicted_senses))

    return pairs.compute_cosine(select_vectors)


@measure("fake_sim", MeasureRole.UPPER_BOUND, needs_gold=True)
def fake_sim(pairs: Pairs) -> Tensor:
    """Oracle: the cosine of the sense pair that is closest to the gold score."""
    assert pairs.gold is not None
    cosines = pairs.cosines.flatten(1)
    closest_indices = (cosines - pairs.gold[:, None]).abs().argmin(dim=1, keepdim=True)
    return pairs.apply_printed_factor(cosines.gather(1, closest_indices)[:, 0])


@measure("random_sim", MeasureRole.CONTROL, label="random senses")
def random_sim(pairs: Pairs) -> Tensor:
    """Cosine of senses sampled by their shares, independently of the context."""
    return pairs.compute_cosine(lambda side: side.get_sense_vectors(side.sampled_senses))


@measure(
    "context_sim",
    MeasureRole.CONTROL,
    label="the context without senses",
    uses_senses=False,
    needs_contexts=True,
    needs_global_vectors=True,
    uses_context_weight=True,
    window=CONTROL_WINDOW,
)
def context_sim(pairs: Pairs) -> Tensor:
    """Cosine of each global vector plus its weighted context vector; uses no senses."""
    return pairs.compute_cosine(
        lambda side: normalize(side.global_vectors + pairs.context_weight * side.context_vectors, dim=1)
    )
