"""Outlier detection with an ambiguous distractor, whose membership of a group depends on one of its senses."""

from collections.abc import Iterator

import torch
from torch import Tensor

from msemb.embeddings.measures import MEASURES
from msemb.embeddings.pairs import TargetBatch
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.evaluation.datasets.items import OutlierCase
from msemb.evaluation.metrics import compute_mean
from msemb.evaluation.tasks.base import Prediction, Task, lookup_word_ids
from msemb.evaluation.tasks.substitution import get_comparable_vectors
from msemb.settings.evaluate import EvaluateSettings


class OutlierTask(Task[OutlierCase]):
    """A prediction is the fraction of the members that score above the outlier, so a tie counts against the model.

    A case is covered if all of its words are known.
    """

    metrics = ("accuracy", "opp")
    measures = ("max_sim", "global_sim")
    baseline = "global_sim"

    def list_target_words(self) -> list[str]:
        return [word for case in self.items for word in (*case.members, case.gold)]

    def compute_covered_mask(self, model: SenseVectors, settings: EvaluateSettings) -> Tensor:
        return torch.stack([(word_ids >= 0).all() for word_ids in self._lookup_cases(model)])

    def predict(self, model: SenseVectors, settings: EvaluateSettings) -> Iterator[Prediction]:
        batches = [TargetBatch(model, ids.clamp(min=0).to(model.lexicon.device)) for ids in self._lookup_cases(model)]
        for name in (name for name in self.measures if MEASURES[name].is_defined(model)):
            case_scores = (compute_membership_scores(get_comparable_vectors(batch, name)) for batch in batches)
            positions = [(scores[:-1] > scores[-1]).double().mean() for scores in case_scores]
            yield Prediction(name, torch.stack(positions).cpu())

    def compute_metrics(self, values: Tensor, item_mask: Tensor, weights: Tensor) -> dict[str, Tensor]:
        positions = values[item_mask]
        return {"accuracy": compute_mean(positions == 1, weights), "opp": compute_mean(positions, weights)}

    def _lookup_cases(self, model: SenseVectors) -> list[Tensor]:
        """Return the word ids of each case, with the outlier last."""
        return [lookup_word_ids(model, [*case.members, case.gold]) for case in self.items]


def compute_membership_scores(vectors: Tensor) -> Tensor:
    """Return, for each word, the maximum over its senses of the summed cosines with the other words' nearest senses.

    Args:
        vectors: Unit vectors `[words, senses, dim]`, padded with copies of existing senses.
    """
    cosines = torch.einsum("asd,btd->abst", vectors, vectors).amax(dim=3)
    cosines.diagonal().zero_()
    return cosines.sum(dim=1).amax(dim=1).round(decimals=6)
