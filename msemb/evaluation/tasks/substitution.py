"""Lexical substitution: whether the sense that a context selects is closest to the substitutes that fit there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from msemb.embeddings.measures import MEASURES
from msemb.embeddings.pairs import TargetBatch
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.evaluation.datasets.items import SubstitutionInstance
from msemb.evaluation.metrics import compute_mean
from msemb.evaluation.target_encoders import ENCODER_MEASURE, BenchmarkEncoder
from msemb.evaluation.tasks.base import EncodedTargets, Prediction, Task, get_requested_windows, lookup_word_ids
from msemb.settings.evaluate import EvaluateSettings


@dataclass(kw_only=True)
class RankingPrediction(Prediction):
    """`values` is each instance's GAP."""

    rankings: list[list[str]]
    """Each instance's known candidates, the most similar first."""
    known_words: set[str]
    """The candidates and gold substitutes that the model knows."""


class SubstitutionTask(Task[SubstitutionInstance]):
    """Candidates are ranked by their maximum cosine with the target's sense; `global_sim` ranks global vectors.

    Candidates that any evaluated model lacks are left out. An instance is covered if its target and one of its gold
    substitutes are known.
    """

    metrics = ("gap",)
    measures = ("local_sim", "global_sim", "random_sim")
    baseline = "global_sim"
    supports_encoders = True

    def list_target_words(self) -> list[str]:
        return sorted({word for item in self.items for word in (item.word, *item.gold, *item.candidates)})

    def compute_covered_mask(self, model: SenseVectors, settings: EvaluateSettings) -> Tensor:
        has_known_gold = self._find_known_gold(self._find_known_words(model))
        return has_known_gold & (lookup_word_ids(model, [item.word for item in self.items]) >= 0)

    def predict(self, model: SenseVectors, settings: EvaluateSettings) -> Iterator[Prediction]:
        targets = EncodedTargets(model, [item.word for item in self.items], [item.context for item in self.items])
        measures = [name for name in self.measures if MEASURES[name].is_defined(model)]
        known_words = self._find_known_words(model)
        for variant, requested_window in enumerate(get_requested_windows(settings)):
            window = requested_window or model.rule.width
            batch = targets.build_batch(window)
            for name in measures:
                rankings = self._rank_candidates(model, batch, name)
                gaps = self._compute_gaps(rankings, known_words)
                yield RankingPrediction(name, gaps, variant, window, rankings=rankings, known_words=known_words)

    def predict_with_encoder(self, encoder: BenchmarkEncoder, settings: EvaluateSettings) -> Iterator[Prediction]:
        """Rank each candidate by the cosine between the target and the candidate substituted for it."""
        context_pairs = [
            (item.context, item.context._replace(target=word)) for item in self.items for word in item.candidates
        ]
        all_words = set(self.list_target_words())
        for variant, window in enumerate(encoder.list_windows(settings)):
            cosines = encoder.compute_cosines(context_pairs, window).round(decimals=6)
            rankings = [
                [item.candidates[index] for index in (-item_cosines).argsort(stable=True).tolist()]
                for item, item_cosines in zip(
                    self.items, cosines.split([len(item.candidates) for item in self.items]), strict=True
                )
            ]
            gaps = self._compute_gaps(rankings, all_words)
            yield RankingPrediction(ENCODER_MEASURE, gaps, variant, window, rankings=rankings, known_words=all_words)

    def align_predictions(self, predictions: Sequence[Prediction]) -> Tensor:
        """Rescore on the words that all models know: fewer candidates would give a smaller vocabulary a higher GAP."""
        ranking_predictions = [prediction for prediction in predictions if isinstance(prediction, RankingPrediction)]
        common_words = set(self.list_target_words()).intersection(*(entry.known_words for entry in ranking_predictions))
        for prediction in ranking_predictions:
            if prediction.known_words != common_words:
                prediction.values = self._compute_gaps(prediction.rankings, common_words)
        return self._find_known_gold(common_words)

    def compute_metrics(self, values: Tensor, item_mask: Tensor, weights: Tensor) -> dict[str, Tensor]:
        return {"gap": compute_mean(values[item_mask], weights)}

    def _find_known_words(self, model: SenseVectors) -> set[str]:
        return {word for word in self.list_target_words() if model.find_word_id(word) >= 0}

    def _find_known_gold(self, known_words: set[str]) -> Tensor:
        """Return a bool mask `[items]` of the instances that have a gold substitute in `known_words`."""
        return torch.tensor([not known_words.isdisjoint(item.gold) for item in self.items])

    def _compute_gaps(self, rankings: list[list[str]], known_words: set[str]) -> Tensor:
        gaps = []
        for item, ranking in zip(self.items, rankings, strict=True):
            weights = zip(item.gold, item.gold_weights, strict=True)
            known_weights = {word: weight for word, weight in weights if word in known_words}
            gaps.append(compute_gap([word for word in ranking if word in known_words], known_weights))
        return torch.tensor(gaps, dtype=torch.double)

    def _rank_candidates(self, model: SenseVectors, targets: TargetBatch, measure: str) -> list[list[str]]:
        """Return each instance's known candidates, the most similar first. Ties keep the candidates' order."""
        if measure == "global_sim":
            target_vectors = targets.global_vectors
        else:
            senses = targets.predicted_senses if measure == "local_sim" else targets.sampled_senses
            target_vectors = targets.get_sense_vectors(senses)
        indices_by_candidates: dict[tuple[str, ...], list[int]] = {}
        for index, item in enumerate(self.items):
            indices_by_candidates.setdefault(tuple(item.candidates), []).append(index)
        rankings: list[list[str]] = [[] for _ in self.items]
        for candidates, indices in indices_by_candidates.items():
            known_words = [word for word in candidates if model.find_word_id(word) >= 0]
            batch = TargetBatch(model, lookup_word_ids(model, known_words).to(model.lexicon.device))
            vectors = get_comparable_vectors(batch, measure)
            cosines = torch.einsum("id,csd->ics", target_vectors[indices], vectors).amax(dim=2).round(decimals=6)
            for index, order in zip(indices, (-cosines).argsort(dim=1, stable=True).tolist(), strict=True):
                rankings[index] = [known_words[position] for position in order]
        return rankings


def get_comparable_vectors(batch: TargetBatch, measure: str) -> Tensor:
    """Return unit vectors `[words, senses, dim]`: the global vector for `global_sim`, and otherwise every sense."""
    return batch.global_vectors[:, None] if measure == "global_sim" else batch.get_all_sense_vectors(slice(None))


def compute_gap(ranking: Sequence[str], gold_weights: Mapping[str, int]) -> float:
    """Return the generalized average precision (Kishida 2005) of `ranking`, or 0 if `gold_weights` is empty."""
    ideal_sum = _sum_precisions(sorted(gold_weights.values(), reverse=True))
    return _sum_precisions([gold_weights.get(word, 0) for word in ranking]) / (ideal_sum or 1)


def _sum_precisions(weights: Sequence[int]) -> float:
    """Sum the mean of `weights[:rank]` over the ranks that have a positive weight."""
    return sum(total / rank for rank, total in enumerate(accumulate(weights), 1) if weights[rank - 1])
