"""Word similarity, with and without contexts."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Self, cast

import torch
from torch import Tensor

from msemb.embeddings.measures import MEASURES
from msemb.embeddings.pairs import COSINE_RANGES, Pairs
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.embeddings.targets import Context
from msemb.evaluation.datasets.items import WordPair
from msemb.evaluation.metrics import SimilarityScorer
from msemb.evaluation.target_encoders import ENCODER_MEASURE, BenchmarkEncoder
from msemb.evaluation.tasks.base import (
    EncodedTargets,
    Prediction,
    Scorer,
    Task,
    get_requested_windows,
    iter_item_slices,
    lookup_word_ids,
)
from msemb.settings.evaluate import EvaluateSettings

CONTEXT_WEIGHT_GRID = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0, 1.5)


class SimilarityTask(Task[WordPair]):
    """Rated word pairs. `scale` is the lowest and highest possible rating, which `gold` maps to [0, 1].

    Without a scale, `gold` is min-max scaled, and the metrics and measures that compare it with a cosine are omitted.
    """

    metrics: tuple[str, ...] = ("spearman", "pearson", "mse", "mse_normalized")
    baseline = "global_sim"
    min_item_count = 3
    exclusion_note = "Pairs with an unknown word are left out"

    def __init__(
        self,
        items: Sequence[WordPair],
        subsets: Mapping[str, Sequence[bool]] | None = None,
        *,
        scale: Sequence[float] | None,
    ) -> None:
        super().__init__(items, subsets)
        ratings = torch.tensor([pair.gold for pair in items], dtype=torch.double)
        low, high = scale or ratings.aminmax()
        self.scale, self.gold = scale, (ratings - low) / (high - low)
        self.has_contexts = self.supports_encoders = items[0].context1 is not None
        self.metrics = tuple(metric for metric in self.metrics if scale or metric != "mse")
        self.measures = [
            name
            for name, measure in MEASURES.items()
            if (self.has_contexts or not measure.needs_contexts) and (scale or not measure.needs_gold)
        ]

    def list_target_words(self) -> list[str]:
        return [word for pair in self.items for word in (pair.word1, pair.word2)]

    def compute_covered_mask(self, model: SenseVectors, settings: EvaluateSettings) -> Tensor:
        word_ids = lookup_word_ids(model, self.list_target_words())
        return (word_ids.view(-1, 2) >= 0).all(dim=1)

    def predict(self, model: SenseVectors, settings: EvaluateSettings) -> Iterator[Prediction]:
        batches = [list(self._predict_batch(model, settings, batch)) for batch in iter_item_slices(len(self.items))]
        for parts in zip(*batches, strict=True):
            values = torch.cat([part.values for part in parts])
            if values.ndim == 2:
                values = self._select_best_column(values, self.compute_covered_mask(model, settings))
            yield replace(parts[0], values=values)

    def predict_with_encoder(self, encoder: BenchmarkEncoder, settings: EvaluateSettings) -> Iterator[Prediction]:
        cosine_ranges = _get_cosine_ranges(settings)
        for window_index, window in enumerate(encoder.list_windows(settings)):
            cosines = encoder.compute_cosines(list_context_pairs(self.items), window)
            for variant, cosine_range in enumerate(cosine_ranges, window_index * len(cosine_ranges)):
                values = COSINE_RANGES[cosine_range](cosines).round(decimals=6)
                yield Prediction(ENCODER_MEASURE, values, variant, window, cosine_range, settings.as_printed)

    def build_scorer(self, predictions: Sequence[Tensor], item_mask: Tensor) -> Scorer:
        return SimilarityScorer([values[item_mask] for values in predictions], self.gold[item_mask])

    def _predict_batch(self, model: SenseVectors, settings: EvaluateSettings, batch: slice) -> Iterator[Prediction]:
        """Predict the items of `batch`. A measure that is tuned on "dev" has a column for each context weight."""
        first, second = encode_pairs(model, self.items[batch], seed=batch.start)
        gold = self.gold[batch].to(model.lexicon.device)
        cosine_ranges = _get_cosine_ranges(settings)
        measures = {name: MEASURES[name] for name in self.measures if MEASURES[name].is_defined(model)}
        requested_windows = get_requested_windows(settings) if self.has_contexts else [None]
        for window_index, requested_window in enumerate(requested_windows):
            windows = {
                name: requested_window or measure.window or model.rule.width for name, measure in measures.items()
            }
            # Measures with the same window share their targets, and so the cached properties of those.
            targets = {
                window: (first.build_batch(window), second.build_batch(window)) for window in {*windows.values()}
            }
            for variant, cosine_range in enumerate(cosine_ranges, window_index * len(cosine_ranges)):
                pairs_by_window = {
                    window: Pairs(*targets[window], gold, cosine_range, settings.as_printed) for window in targets
                }
                for name, measure in measures.items():
                    pairs = pairs_by_window[windows[name]]
                    if measure.uses_context_weight and "dev" in self.subsets:
                        weights = *CONTEXT_WEIGHT_GRID, pairs.context_weight
                        values = torch.stack([measure(replace(pairs, context_weight=weight)) for weight in weights], 1)
                    else:
                        values = measure(pairs)
                    window = windows[name] if self.has_contexts else None
                    yield Prediction(name, values.cpu(), variant, window, cosine_range, settings.as_printed)

    def _select_best_column(self, candidates: Tensor, covered_mask: Tensor) -> Tensor:
        """Return the column of `candidates` `[items, weights]` with the best Spearman correlation on "dev".

        The last column has the default weight, for a "dev" subset that is too small to tune on.
        """
        dev_mask = self.subsets["dev"] & covered_mask
        if dev_mask.sum() < self.min_item_count:
            return candidates[:, -1].clone()
        scorer = self.build_scorer(candidates.unbind(dim=1), dev_mask)
        results = scorer(torch.ones(1, int(dev_mask.sum()), dtype=torch.double))
        return candidates[:, torch.cat([result["spearman"] for result in results]).nan_to_num(-1).argmax()].clone()


class MultilingualSimilarityTask(SimilarityTask):
    """One subset per language. The headline is the language of which the models know the most pairs."""

    displays_all_subsets = True

    def select_headline_subset(self, covered_mask: Tensor) -> Self:
        language = max(self.subsets, key=lambda name: int((self.subsets[name] & covered_mask).sum()))
        task = copy(self)
        task.subsets = {language: self.subsets[language]} | self.subsets
        return task


def _get_cosine_ranges(settings: EvaluateSettings) -> list[str]:
    return list(dict.fromkeys(settings.cosine_range or ["raw"]))


def list_context_pairs(pairs: Sequence[WordPair]) -> list[tuple[Context, Context]]:
    """Return the two contexts of each of `pairs`, which must have them."""
    return [(cast(Context, pair.context1), cast(Context, pair.context2)) for pair in pairs]


def encode_pairs(
    model: SenseVectors, pairs: Sequence[WordPair], seed: int = 0
) -> tuple[EncodedTargets, EncodedTargets]:
    """Encode the first and the second words of `pairs`, with different seeds for their random senses."""
    words1, words2, _, contexts1, contexts2 = zip(*pairs, strict=True)
    return EncodedTargets(model, words1, contexts1, seed), EncodedTargets(model, words2, contexts2, seed + 1)
