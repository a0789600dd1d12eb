"""The base class of tasks, and helpers for encoding their items."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from msemb.embeddings.pairs import TargetBatch
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.embeddings.targets import Context
from msemb.evaluation.metrics import compute_mean
from msemb.evaluation.target_encoders import BenchmarkEncoder
from msemb.settings.evaluate import EvaluateSettings

ITEM_BATCH_SIZE = 10_000
"""Tasks that a user's file can define encode this many items at a time, which bounds their working memory."""

type Scorer = Callable[[Tensor], list[dict[str, Tensor]]]
"""Maps bootstrap weights `[resamples, units]` to each metric `[resamples]` of each of several predictions."""


@dataclass
class Prediction:
    """The output of one measure for every item. It is meaningless for the items that the model does not cover."""

    measure: str
    values: Tensor
    """`[items, ...]`, on the CPU."""
    variant: int = 0
    """The index of the combination of context window and cosine range. Paired tests stay within one variant."""
    context_window: int | None = None
    cosine_range: str | None = None
    as_printed: bool | None = None
    display_values: Sequence[Any] | None = None
    """The human-readable output for each item, if it differs from `values`."""


class Task[Item](ABC):
    """The items of a benchmark, their named subsets, and the methods that predict and score them."""

    metrics: tuple[str, ...] = ("accuracy",)
    """Keys of `METRICS`. The first is the headline metric."""
    measures: Sequence[str]
    """The measures that `predict` yields for a model with global vectors."""
    baseline: ClassVar[str | None] = None
    """The single-sense measure that the others are tested against."""
    min_item_count: ClassVar[int] = 1
    """A subset with fewer covered items is not scored."""
    exclusion_note: ClassVar[str] = "Items with an unknown word are left out"
    """Describes the items that `compute_covered_mask` excludes."""
    supports_encoders = False
    """Whether the items have contexts, and the task implements `predict_with_encoder`."""
    encoder_protocol: ClassVar[str | None] = None
    """How `predict_with_encoder` differs from the protocol of the other models, if it does."""
    displays_all_subsets: ClassVar[bool] = False
    """Whether the terminal summary shows every subset, and not only the headline one."""
    is_testable = True
    """False if the gold labels are a model's predictions, which rules out paired tests."""

    def __init__(self, items: Sequence[Item], subsets: Mapping[str, Sequence[bool]] | None = None) -> None:
        """Store `items` and a mask over them for each subset. The first subset is the headline one (default: "all")."""
        self.items = items
        self.subsets = {name: torch.tensor(mask) for name, mask in (subsets or {"all": [True] * len(items)}).items()}
        self.notes: list[str] = []
        """Caveats for the user that apply to every model."""

    @property
    def sense_test_metric(self) -> str:
        """The metric on which a model's senses are tested against the baseline and the controls."""
        return self.metrics[0]

    @property
    def headline_subset(self) -> str:
        return next(iter(self.subsets))

    @classmethod
    def from_splits(cls, splits: Mapping[str, Sequence[Item]], **kwargs: Any) -> Self:
        """Concatenate `splits` into one task, with a subset for each. `kwargs` go to the constructor."""
        item_splits = [name for name, items in splits.items() for _ in items]
        subsets = {name: [split == name for split in item_splits] for name in splits}
        return cls([item for items in splits.values() for item in items], subsets, **kwargs)

    def prepend_all_subset(self) -> Self:
        """Add the subset "all" as the headline one, and return the task."""
        self.subsets = {"all": torch.ones(len(self.items), dtype=torch.bool)} | self.subsets
        return self

    def select_headline_subset(self, covered_mask: Tensor) -> Self:
        """Return the task, or a copy whose first subset suits the items `covered_mask` `[items]` of the models."""
        return self

    def compute_scorable_mask(self) -> Tensor:
        """Return a bool mask `[items]` of the items that a model with no unknown word can be scored on."""
        return torch.ones(len(self.items), dtype=torch.bool)

    def compute_covered_mask(self, model: SenseVectors, settings: EvaluateSettings) -> Tensor:
        """Return a bool mask `[items]` of the items that `model` can be scored on."""
        return self.compute_scorable_mask()

    def list_target_words(self) -> list[str]:
        """Return the words whose vectors `oov=infer` infers. Empty if the task can't use inferred vectors."""
        return []

    @abstractmethod
    def predict(self, model: SenseVectors, settings: EvaluateSettings) -> Iterator[Prediction]:
        """Yield a prediction for each variant and each measure that is defined for `model`."""

    def predict_with_encoder(self, encoder: BenchmarkEncoder, settings: EvaluateSettings) -> Iterator[Prediction]:
        """Yield the prediction of `encoder_sim` for each variant, if `supports_encoders`."""
        return iter(())

    def align_predictions(self, predictions: Sequence[Prediction]) -> Tensor:
        """Make the `predictions` of all models comparable, in place. Return a mask `[items]` of the items to keep."""
        return self.compute_scorable_mask()

    def iter_notes(self, model: SenseVectors) -> Iterator[str]:
        """Yield caveats for the user about the predictions of `model`."""
        return iter(())

    def count_resampling_units(self, item_mask: Tensor) -> int:
        """Return the number of units that the bootstrap draws from, for the items in `item_mask` `[items]`."""
        return int(item_mask.sum())

    def compute_metrics(self, values: Tensor, item_mask: Tensor, weights: Tensor) -> dict[str, Tensor]:
        """Return each metric `[resamples]`, by name.

        Args:
            values: `Prediction.values`.
            item_mask: Bool `[items]`: the items to score.
            weights: `[resamples, units]`: the number of times that each resampling unit was drawn.
        """
        return {"accuracy": compute_mean(values[item_mask], weights)}

    def build_scorer(self, predictions: Sequence[Tensor], item_mask: Tensor) -> Scorer:
        """Return `compute_metrics` for several `Prediction.values`.

        The scorer is called once per batch of resamples, and a larger task has more batches. A task whose size is
        unbounded overrides this method, to do the work that is independent of the weights only once.
        """
        return lambda weights: [self.compute_metrics(values, item_mask, weights) for values in predictions]


class EncodedTargets:
    """Target words and their optional contexts, encoded once for one model. An unknown word is replaced by id 0."""

    def __init__(
        self, model: SenseVectors, words: Sequence[str], contexts: Sequence[Context | None] = (), seed: int = 0
    ) -> None:
        word_ids = lookup_word_ids(model, words)
        self.known_mask = word_ids >= 0
        self._model, self._word_ids, self._seed = model, word_ids.clamp(min=0).to(model.lexicon.device), seed
        self._contexts = [
            model.encode_context(context.left, context.right, context.target) for context in filter(None, contexts)
        ]

    def build_batch(self, window: int | None) -> TargetBatch:
        """Return the targets with `window` known words of context on each side."""
        contexts = self._model.build_context_batch(self._contexts, window) if self._contexts else None
        return TargetBatch(self._model, self._word_ids, contexts, self._seed)


def iter_item_slices(item_count: int) -> Iterator[slice]:
    """Yield the slice of each batch of items."""
    return (slice(start, start + ITEM_BATCH_SIZE) for start in range(0, item_count, ITEM_BATCH_SIZE))


def lookup_word_ids(model: SenseVectors, words: Sequence[str]) -> Tensor:
    """Return the ids `[words]` on the CPU, with `NO_WORD` for unknown words."""
    id_by_word = {word: model.find_word_id(word) for word in set(words)}
    return torch.tensor([id_by_word[word] for word in words], dtype=torch.long)


def get_requested_windows(settings: EvaluateSettings) -> list[int | None]:
    """Return the distinct values of `settings.context_window`, or `[None]` for the default window."""
    return [*dict.fromkeys(settings.context_window)] if settings.context_window else [None]
