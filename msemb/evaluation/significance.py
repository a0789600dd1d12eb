"""Paired significance tests: sense measures against the baseline and the controls, and models against each other."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from statistics import fmean

import numpy as np

from msemb.embeddings.measures import MeasureRole
from msemb.evaluation.bootstrap import apply_holm_correction, run_paired_test
from msemb.evaluation.measure_info import get_measure_role, select_headline_measure
from msemb.evaluation.results import ModelInfo, PairedTest
from msemb.evaluation.scoring import BootstrappedScore
from msemb.evaluation.target_encoders import ENCODER_MEASURE
from msemb.evaluation.tasks.base import Task

MIN_ITEMS_FOR_TEST = 20
"""With fewer items, all resamples may agree by chance, which underestimates the standard error."""


def group_models_by_seed(models: Sequence[ModelInfo]) -> list[list[ModelInfo]]:
    """Group the `models` that differ only in `seed`. An imported model or a duplicate run forms its own group."""
    groups: dict[str, list[ModelInfo]] = {}
    for model in models:
        identity = [model.settings | {"seed": None}, model.labels, model.token_count]
        group_key = json.dumps(identity, sort_keys=True, default=str)
        is_duplicate = any(other.settings == model.settings for other in groups.get(group_key, []))
        groups.setdefault(group_key if model.settings and not is_duplicate else model.name, []).append(model)
    return list(groups.values())


def compare_measures(
    task: Task, estimates: Sequence[BootstrappedScore], models: Sequence[ModelInfo]
) -> Iterator[PairedTest]:
    """Test each measure against the task's baseline, and the headline measure against the controls.

    A Holm family is one multi-sense model's tests on one subset, under one window and cosine range.
    """
    multi_sense_names = {model.name for model in models if model.polysemous_word_count}
    families: dict[tuple[str, int, str], dict[str, BootstrappedScore]] = defaultdict(dict)
    for estimate in _filter_testable(estimates, task.sense_test_metric):
        score = estimate.score
        families[score.model_name, estimate.variant, score.key.subset][score.key.measure] = estimate
    for (model_name, _, _), by_measure in families.items():
        if model_name in multi_sense_names and task.baseline in by_measure:
            headline = select_headline_measure(list(by_measure))
            pairs = [(name, task.baseline) for name in by_measure if name != task.baseline]
            if headline != task.baseline:
                pairs += [(headline, name) for name in by_measure if get_measure_role(name) == MeasureRole.CONTROL]
            yield from _adjust_p_values(
                [_compare_means([by_measure[first]], [by_measure[second]]) for first, second in pairs]
            )


def compare_models(
    task: Task, estimates: Sequence[BootstrappedScore], models: Sequence[ModelInfo], subset: str
) -> list[PairedTest]:
    """Test every pair of seed groups on each measure of `subset`. The tests form one Holm family.

    `encoder_sim`, the only measure of a target encoder, is also tested against each measure of the other models.
    """
    by_model_and_measure = {
        (estimate.score.model_name, estimate.score.key.measure): estimate
        for estimate in _filter_testable(estimates, task.metrics[0])
        if estimate.variant == 0 and estimate.score.key.subset == subset
    }
    seed_groups, tests = group_models_by_seed(models), []
    encoders = [[estimate] for (_, measure), estimate in by_model_and_measure.items() if measure == ENCODER_MEASURE]
    for measure in dict.fromkeys(measure for _, measure in by_model_and_measure):
        # one_sense is the same for every model.
        if get_measure_role(measure) == MeasureRole.CONTROL or measure == "one_sense":
            continue
        complete_groups = [
            [by_model_and_measure[model.name, measure] for model in group]
            for group in seed_groups
            if all((model.name, measure) in by_model_and_measure for model in group)
        ]
        tests += [_compare_means(first, second) for first, second in combinations(complete_groups, 2)]
        if measure != ENCODER_MEASURE:
            tests += [_compare_means(group, encoder) for group, encoder in product(complete_groups, encoders)]
    return _adjust_p_values(tests)


def _filter_testable(estimates: Sequence[BootstrappedScore], metric: str) -> Iterator[BootstrappedScore]:
    for estimate in estimates:
        score = estimate.score
        if (
            score.low is not None
            and score.covered_count >= MIN_ITEMS_FOR_TEST
            and score.key.metric == metric
            and get_measure_role(score.key.measure) != MeasureRole.UPPER_BOUND
        ):
            yield estimate


def _compare_means(first: Sequence[BootstrappedScore], second: Sequence[BootstrappedScore]) -> PairedTest:
    """Test the difference between two means over seeds, as a family of one test."""
    sides = first, second
    values = [[estimate.score.value for estimate in side if estimate.score.value is not None] for side in sides]
    samples = [np.mean([estimate.samples for estimate in side], axis=0) for side in sides]
    difference = fmean(values[0]) - fmean(values[1])
    low, high, p_value = run_paired_test(difference, samples[0] - samples[1], values)
    score, other_score = first[0].score, second[0].score
    return PairedTest(
        model_name=score.model_name,
        key=score.key,
        context_window=score.context_window,
        cosine_range=score.cosine_range,
        other_model_name=other_score.model_name,
        other_measure=other_score.key.measure,
        covered_count=score.covered_count,
        difference=difference,
        low=low,
        high=high,
        p_value=p_value,
        adjusted_p_value=p_value,
    )


def _adjust_p_values(family: Sequence[PairedTest]) -> list[PairedTest]:
    p_values = apply_holm_correction([test.p_value for test in family])
    return [replace(test, adjusted_p_value=p_value) for test, p_value in zip(family, p_values, strict=True)]
