"""The result types of an evaluation. Each `to_dict` pins the keys, and their order, of a JSON file."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Self

from torch import Tensor

from msemb.embeddings.sense_vectors import SenseVectors
from msemb.evaluation.bootstrap import SIGNIFICANCE_LEVEL
from msemb.evaluation.target_encoders import BenchmarkEncoder
from msemb.evaluation.tasks.base import Prediction, Task
from msemb.settings import BOOKKEEPING_KEYS, flatten_dict
from msemb.settings.evaluate import EvaluateSettings


@dataclass(frozen=True)
class ScoreKey:
    """The four parts of an objective, `benchmark/subset/measure/metric`."""

    benchmark: str
    subset: str
    measure: str
    metric: str

    def to_dict(self) -> dict[str, str]:
        return {"benchmark": self.benchmark, "subset": self.subset, "measure": self.measure, "metric": self.metric}


@dataclass(frozen=True)
class Score:
    """One metric of one model, with its 95% bootstrap interval. A field that does not apply is None."""

    model_name: str
    key: ScoreKey
    context_window: int | None
    cosine_range: str | None
    as_printed: bool | None
    value: float | None
    """None if the metric is undefined on the covered items."""
    low: float | None
    high: float | None
    covered_count: int
    """The number of items in the subset that all evaluated models cover."""
    total_count: int

    def to_dict(self) -> dict[str, Any]:
        """Return a row of results.json."""
        return {
            "ckpt": self.model_name,
            **self.key.to_dict(),
            "context_window": self.context_window,
            "cosine_range": self.cosine_range,
            "as_printed": self.as_printed,
            "value": self.value,
            "low": self.low,
            "high": self.high,
            "n": self.covered_count,
            "total": self.total_count,
        }

    @classmethod
    def from_dict(cls, row: Mapping[str, Any]) -> Self:
        """Parse a row of results.json."""
        return cls(
            model_name=row["ckpt"],
            key=ScoreKey(row["benchmark"], row["subset"], row["measure"], row["metric"]),
            context_window=row["context_window"],
            cosine_range=row["cosine_range"],
            as_printed=row["as_printed"],
            value=row["value"],
            low=row["low"],
            high=row["high"],
            covered_count=row["n"],
            total_count=row["total"],
        )


class Verdict(Enum):
    """The outcome of a paired test, for its first side. The values are stored in tests.json."""

    BETTER = "beats"
    WORSE = "loses to"
    INCONCLUSIVE = "can't be told apart from"


@dataclass(frozen=True)
class PairedTest:
    """A two-sided paired test of two measures of one model, or of two models on one measure."""

    model_name: str
    """A group of seeds has the name of its first run."""
    key: ScoreKey
    context_window: int | None
    cosine_range: str | None
    other_model_name: str
    other_measure: str
    covered_count: int
    difference: float
    """The first side minus the other. `low` and `high` bound its 95% interval."""
    low: float
    high: float
    p_value: float
    adjusted_p_value: float
    """`p_value` after the Holm correction within the test's family."""

    @property
    def verdict(self) -> Verdict:
        if self.adjusted_p_value >= SIGNIFICANCE_LEVEL:
            return Verdict.INCONCLUSIVE
        return Verdict.BETTER if self.difference > 0 else Verdict.WORSE

    def to_dict(self) -> dict[str, Any]:
        """Return a row of tests.json."""
        return {
            "ckpt": self.model_name,
            **self.key.to_dict(),
            "context_window": self.context_window,
            "cosine_range": self.cosine_range,
            "other_ckpt": self.other_model_name,
            "other_measure": self.other_measure,
            "n": self.covered_count,
            "difference": self.difference,
            "low": self.low,
            "high": self.high,
            "p": self.p_value,
            "p_holm": self.adjusted_p_value,
            "verdict": self.verdict.value,
        }


@dataclass(frozen=True)
class ModelInfo:
    """The metadata of an evaluated model, kept after its tensors are released."""

    name: str
    settings: dict[str, Any]
    """The training settings that affect the model, by dotted key. Empty for an imported or custom model."""
    token_count: int | None
    """The size of the training corpus. It distinguishes in-memory corpora, whose settings are equal."""
    polysemous_word_count: int
    largest_share: float | None
    """The mean share of the most frequent sense, over the polysemous words."""
    labels: list[str]
    """Caveats on the scores: "unfinished", "diagnostic", "edited"."""
    encoder: dict[str, Any] | None = None
    """`BenchmarkEncoder.metadata`; None for a model that has word vectors."""

    @classmethod
    def from_model(cls, model: SenseVectors | BenchmarkEncoder, name: str) -> Self:
        if isinstance(model, BenchmarkEncoder):
            return cls(name, {}, None, 0, None, [], model.metadata)
        settings, token_count, labels = {}, None, []
        if model.checkpoint is not None:
            summary = model.checkpoint.summary
            stored_summary = summary.to_dict()
            settings, token_count = flatten_dict(stored_summary["settings"]), summary.token_count
            flags = {"unfinished": not summary.is_finished, "diagnostic": summary.is_diagnostic}
            flags["edited"] = "edits" in stored_summary
            labels = [label for label, applies in flags.items() if applies]
        return cls(
            name=name,
            settings={key: value for key, value in settings.items() if key not in BOOKKEEPING_KEYS},
            token_count=token_count,
            polysemous_word_count=int(model.lexicon.is_polysemous.sum()),
            largest_share=model.lexicon.compute_mean_largest_share(),
            labels=labels,
        )

    @property
    def title(self) -> str:
        return f"{self.name} ({', '.join(self.labels)})" if self.labels else self.name

    def to_dict(self) -> dict[str, Any]:
        """Return an entry of "models" in evaluation.json."""
        return {
            "name": self.name,
            "settings": self.settings,
            "tokens": self.token_count,
            "split_words": self.polysemous_word_count,
            "largest_share": self.largest_share,
            "labels": self.labels,
        } | ({} if self.encoder is None else {"encoder": self.encoder})


@dataclass
class BenchmarkPredictions:
    """The predictions of every model on one benchmark."""

    task: Task
    covered_mask: Tensor
    """Bool `[items]`: the items that all models cover."""
    predictions: dict[str, list[Prediction]]
    """By model name."""


@dataclass
class Evaluation:
    """Everything that an evaluation computes."""

    settings: EvaluateSettings
    models: list[ModelInfo]
    benchmarks: dict[str, BenchmarkPredictions]
    scores: list[Score]
    """Ordered by model, benchmark, subset, variant, measure and metric."""
    paired_tests: list[PairedTest]
    notes: list[str]
    """Messages for the user about skipped inputs and undefined scores."""
