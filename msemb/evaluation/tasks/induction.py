"""Word sense induction: the agreement between a model's sense assignments and the gold senses."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import torch
from torch import Tensor

from msemb.clustering.metrics import compute_cluster_scores
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.evaluation.datasets.items import SenseInstance
from msemb.evaluation.instance_clustering import cluster_instances
from msemb.evaluation.target_encoders import ENCODER_MEASURE, BenchmarkEncoder
from msemb.evaluation.tasks.base import (
    EncodedTargets,
    Prediction,
    Scorer,
    Task,
    get_requested_windows,
    iter_item_slices,
)
from msemb.settings.evaluate import EvaluateSettings

MIN_WORDS_TO_RESAMPLE = 10
_INSTANCE_WEIGHTED_METRICS = ("v_measure", "paired_f")


class InductionTask(Task[SenseInstance]):
    """Each metric is a mean over the target words. An unknown word has one sense.

    V-measure and paired F weight each word by its instances, as the SemEval-2010 scorer does.
    The bootstrap resamples words, or occurrences if there are fewer than `MIN_WORDS_TO_RESAMPLE` words.
    """

    metrics: tuple[str, ...] = ("ari", "v_measure", "paired_f", "largest_share")
    measures = ("induced", "one_sense", "random_sim")
    baseline = "one_sense"
    min_item_count = 2
    exclusion_note = "Words with only one instance are left out"
    supports_encoders = True
    encoder_protocol = "clusters the benchmark's own instances"

    @cached_property
    def group_ids(self) -> Tensor:
        return _encode_labels([instance.group for instance in self.items])

    @cached_property
    def gold(self) -> Tensor:
        return _encode_labels([instance.gold for instance in self.items])

    def compute_scorable_mask(self) -> Tensor:
        """Exclude the words that occur once: any clustering of them is perfect, and would inflate the mean."""
        return self.group_ids.bincount()[self.group_ids] > 1

    def predict(self, model: SenseVectors, settings: EvaluateSettings) -> Iterator[Prediction]:
        if not model.can_disambiguate:
            return
        windows = [requested_window or model.rule.width for requested_window in get_requested_windows(settings)]
        senses = torch.zeros(len(windows), len(self.measures), len(self.items), dtype=torch.long)
        for item_slice in iter_item_slices(len(self.items)):
            words, contexts, *_ = zip(*self.items[item_slice], strict=True)
            targets = EncodedTargets(model, words, contexts, seed=item_slice.start)
            for variant, window in enumerate(windows):
                batch = targets.build_batch(window)
                assignments = batch.predicted_senses, torch.zeros_like(batch.word_ids), batch.sampled_senses
                senses[variant, :, item_slice] = torch.stack(assignments).cpu() * targets.known_mask
        for variant, window in enumerate(windows):
            for name, values in zip(self.measures, senses[variant], strict=True):
                yield Prediction(name, values, variant, window)

    def predict_with_encoder(self, encoder: BenchmarkEncoder, settings: EvaluateSettings) -> Iterator[Prediction]:
        """Cluster each word's instances. Those of different subsets, such as dev and test, are clustered apart."""
        keys = torch.stack([self.group_ids, *self.subsets.values()], dim=1)
        _, group_ids, instance_counts = keys.unique(dim=0, return_inverse=True, return_counts=True)
        for variant, window in enumerate(encoder.list_windows(settings)):
            vectors = encoder.encode_contexts([instance.context for instance in self.items], window)
            clusters = torch.zeros(len(self.items), dtype=torch.long)
            for indices in group_ids.argsort(stable=True).split(instance_counts.tolist()):
                clusters[indices] = cluster_instances(vectors[indices])
            yield Prediction(ENCODER_MEASURE, clusters, variant, window)

    def iter_notes(self, model: SenseVectors) -> Iterator[str]:
        unknown_words = sorted(word for word in {item.word for item in self.items} if model.find_word_id(word) < 0)
        if unknown_words and model.can_disambiguate:
            examples = ", ".join(unknown_words[:5])
            yield f"unknown words count as having one sense: {examples} ({len(unknown_words)} in all)"

    def count_resampling_units(self, item_mask: Tensor) -> int:
        word_count = len(self.group_ids[item_mask].unique())
        return word_count if word_count >= MIN_WORDS_TO_RESAMPLE else int(item_mask.sum())

    def build_scorer(self, predictions: Sequence[Tensor], item_mask: Tensor) -> Scorer:
        group_ids, gold = self.group_ids[item_mask], self.gold[item_mask]
        instance_counts = group_ids.unique(return_counts=True)[1]
        indices_per_word = group_ids.argsort(stable=True).split(instance_counts.tolist())
        gold_per_word = [gold[indices].unique(return_inverse=True)[1] for indices in indices_per_word]
        covered_predictions = [values[item_mask] for values in predictions]

        def score_words(clusters: Tensor, instance_weights: Tensor) -> dict[str, Tensor]:
            """Return each metric `[resamples, words]`."""
            scores = [
                compute_cluster_scores(clusters[indices], word_gold, instance_weights[:, indices])
                for indices, word_gold in zip(indices_per_word, gold_per_word, strict=True)
            ]
            return {name: torch.stack([word_scores[name] for word_scores in scores], dim=1) for name in scores[0]}

        if len(indices_per_word) < MIN_WORDS_TO_RESAMPLE:
            uniform_weights = torch.ones(1, len(indices_per_word))
            return lambda weights: [
                _average_over_words(score_words(clusters, weights), uniform_weights, instance_counts)
                for clusters in covered_predictions
            ]
        tables = [score_words(clusters, torch.ones(1, len(gold))) for clusters in covered_predictions]
        return lambda weights: [_average_over_words(table, weights, instance_counts) for table in tables]


class SemEvalInductionTask(InductionTask):
    """The headline is that of published results: the geometric mean of V-measure and paired F."""

    metrics = ("geometric_mean", *InductionTask.metrics)

    @property
    def sense_test_metric(self) -> str:
        """One sense has a V-measure of 0, which even random senses beat. ARI is corrected for chance."""
        return "ari"


def _average_over_words(scores: dict[str, Tensor], word_weights: Tensor, instance_counts: Tensor) -> dict[str, Tensor]:
    """Return each metric `[resamples]`. `scores` and `word_weights` broadcast to `[resamples, words]`."""
    means = {}
    for name, values in scores.items():
        weights = word_weights * instance_counts if name in _INSTANCE_WEIGHTED_METRICS else word_weights
        means[name] = (values * weights).sum(dim=1) / weights.sum(dim=1)
    return means | {"geometric_mean": (means["v_measure"] * means["paired_f"]).clamp(min=0).sqrt()}


def _encode_labels(labels: Sequence[str]) -> Tensor:
    """Number `labels` in order of first occurrence. The bootstrap weights of words follow this order."""
    id_by_label: dict[str, int] = {}
    return torch.tensor([id_by_label.setdefault(label, len(id_by_label)) for label in labels])
