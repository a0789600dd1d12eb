"""Word-in-Context (WiC): deciding whether a word has the same sense in two sentences."""

from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor

from msemb.embeddings.measures import CONTROL_WINDOW
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.evaluation.datasets.items import WordPair
from msemb.evaluation.metrics import compute_mean
from msemb.evaluation.target_encoders import ENCODER_MEASURE, BenchmarkEncoder
from msemb.evaluation.tasks.base import Prediction, Task, get_requested_windows
from msemb.evaluation.tasks.similarity import encode_pairs, list_context_pairs
from msemb.settings.evaluate import EvaluateSettings


class WordInContextTask(Task[WordPair]):
    """Every item is covered. An unknown word has one sense."""

    measures = ("sense_overlap", "same_sense", "one_sense", "random_sim", "context_sim")
    baseline = "one_sense"
    supports_encoders = True

    @cached_property
    def gold(self) -> Tensor:
        return torch.tensor([bool(pair.gold) for pair in self.items])

    def predict(self, model: SenseVectors, settings: EvaluateSettings) -> Iterator[Prediction]:
        if not model.can_disambiguate:
            return
        target_pair = encode_pairs(model, self.items)
        unknown_mask = ~target_pair[0].known_mask
        for variant, requested_window in enumerate(get_requested_windows(settings)):
            window = requested_window or model.rule.width
            first, second = (targets.build_batch(window) for targets in target_pair)
            # The Bhattacharyya coefficient of the two sense distributions.
            overlap = (first.probabilities * second.probabilities).sqrt().sum(dim=1).cpu().masked_fill(unknown_mask, 1)
            yield Prediction("sense_overlap", self._classify_by_threshold(overlap), variant, window)
            yield Prediction(
                "same_sense", (first.predicted_senses == second.predicted_senses).cpu() | unknown_mask, variant, window
            )
            yield Prediction("one_sense", torch.ones_like(unknown_mask), variant, window)
            yield Prediction(
                "random_sim", (first.sampled_senses == second.sampled_senses).cpu() | unknown_mask, variant, window
            )
            if model.lexicon.has_global_vectors:
                control_window = requested_window or CONTROL_WINDOW
                first, second = (targets.build_batch(control_window) for targets in target_pair)
                cosines = (first.context_vectors * second.context_vectors).sum(dim=1).cpu()
                yield Prediction("context_sim", self._classify_by_threshold(cosines), variant, control_window)

    def predict_with_encoder(self, encoder: BenchmarkEncoder, settings: EvaluateSettings) -> Iterator[Prediction]:
        for variant, window in enumerate(encoder.list_windows(settings)):
            cosines = encoder.compute_cosines(list_context_pairs(self.items), window)
            yield Prediction(ENCODER_MEASURE, self._classify_by_threshold(cosines), variant, window)

    def compute_metrics(self, values: Tensor, item_mask: Tensor, weights: Tensor) -> dict[str, Tensor]:
        return {"accuracy": compute_mean((values == self.gold)[item_mask], weights)}

    def _classify_by_threshold(self, similarities: Tensor) -> Tensor:
        """Binarize `similarities` `[items]` with a threshold fitted outside the test subset."""
        similarities, fit_mask = similarities.round(decimals=6), ~self.subsets["test"]
        return similarities >= fit_threshold(similarities[fit_mask], self.gold[fit_mask])


def fit_threshold(scores: Tensor, labels: Tensor) -> float:
    """Return the value in `scores` that maximizes the accuracy of `scores >= threshold` on the bool `labels`."""
    thresholds, threshold_indices = scores.unique(return_inverse=True)
    gains = torch.zeros_like(thresholds).index_add_(0, threshold_indices, 2 * labels.to(scores) - 1)
    return float(thresholds[gains.flip(0).cumsum(0).flip(0).argmax()])
