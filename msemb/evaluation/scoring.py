"""Computing scores and their bootstrap intervals from predictions."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import batched, chain, product

import numpy as np
import torch
from torch import Tensor

from msemb.evaluation.bootstrap import compute_percentile_interval, iter_resample_weights
from msemb.evaluation.results import BenchmarkPredictions, Score, ScoreKey
from msemb.evaluation.tasks.base import Task

_PREDICTIONS_PER_SCORER = 16
"""Bounds the memory of a scorer. The resamples have a fixed seed, so each scorer gets the same ones."""


@dataclass
class BootstrappedScore:
    """A score with the data that a paired test needs."""

    score: Score
    variant: int
    """See `Prediction.variant`."""
    samples: np.ndarray
    """`[resample_count]`: the value of the score in each resample."""


def score_benchmark(name: str, benchmark: BenchmarkPredictions, resample_count: int) -> Iterator[BootstrappedScore]:
    """Yield every score of one benchmark. Scores on the same subset share their resamples, and so are paired."""
    task = benchmark.task
    # Equal predictions are scored once. They are common: every measure of a single-sense model, and global_sim under
    # every window.
    entries = [
        (model_name, prediction, sha256(prediction.values.contiguous().numpy().data).digest())
        for model_name, predictions in benchmark.predictions.items()
        for prediction in predictions
    ]
    values_by_digest = {digest: prediction.values for _, prediction, digest in entries}
    for subset, subset_mask in task.subsets.items():
        item_mask = subset_mask & benchmark.covered_mask
        covered_count, total_count = int(item_mask.sum()), int(subset_mask.sum())
        is_scorable = covered_count >= task.min_item_count
        estimates = _bootstrap_metrics(task, values_by_digest, item_mask, resample_count) if is_scorable else {}
        for model_name, prediction, digest in entries:
            for metric in task.metrics:
                values = estimates.get((digest, metric), np.array([math.nan]))
                value, samples = float(values[0]) if math.isfinite(values[0]) else None, values[1:]
                interval = None if value is None else compute_percentile_interval(samples, value)
                low, high = interval or (None, None)
                score = Score(
                    model_name=model_name,
                    key=ScoreKey(name, subset, prediction.measure, metric),
                    context_window=prediction.context_window,
                    cosine_range=prediction.cosine_range,
                    as_printed=prediction.as_printed,
                    value=value,
                    low=low,
                    high=high,
                    covered_count=covered_count,
                    total_count=total_count,
                )
                yield BootstrappedScore(score, prediction.variant, samples)


def explain_undefined_scores(scores: Sequence[Score], min_item_count: int) -> Iterator[str]:
    """Yield a note for each reason why some of one benchmark's `scores` have no value."""
    undefined = [score for score in scores if score.value is None]
    undersized_subsets = {score.key.subset: score for score in undefined if score.covered_count < min_item_count}
    if undersized_subsets:
        first, *others = undersized_subsets.values()
        others_suffix = f" (and {len(others)} more subsets)" if others else ""
        hint = ". Is the model in the benchmark's language?" if len(undefined) == len(scores) else ""
        yield (
            f"{first.key.benchmark}, subset {first.key.subset}{others_suffix}: too few known items to score, "
            f"{first.covered_count} of {first.total_count}{hint}"
        )
    constant = [score for score in undefined if score.key.subset not in undersized_subsets]
    for model_name in dict.fromkeys(score.model_name for score in constant):
        metrics = dict.fromkeys(score.key.metric for score in constant if score.model_name == model_name)
        yield (
            f"{model_name}, {constant[0].key.benchmark}: {', '.join(metrics)} can't be computed where the gold "
            "scores or the predictions are constant over the known items"
        )


def _bootstrap_metrics(
    task: Task, values_by_digest: Mapping[bytes, Tensor], item_mask: Tensor, resample_count: int
) -> dict[tuple[bytes, str], np.ndarray]:
    """Return `[1 + resample_count]` for each prediction and metric: the point estimate, then each resample's value."""
    unit_count = task.count_resampling_units(item_mask)
    # Allocated in advance: small results kept between the large temporaries of each batch would fragment the heap.
    estimates = {key: np.empty(1 + resample_count) for key in product(values_by_digest, task.metrics)}
    for digests in batched(values_by_digest, _PREDICTIONS_PER_SCORER):
        scorer, start = task.build_scorer([values_by_digest[digest] for digest in digests], item_mask), 0
        uniform_weights = torch.ones(1, unit_count, dtype=torch.double)
        for weights in chain([uniform_weights], iter_resample_weights(unit_count, resample_count)):
            for digest, results in zip(digests, scorer(weights), strict=True):
                for metric in task.metrics:
                    estimates[digest, metric][start : start + len(weights)] = results[metric].numpy()
            start += len(weights)
    return estimates
