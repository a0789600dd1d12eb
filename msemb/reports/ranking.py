"""Tables that compare several models. Runs that differ only in `seed` form one seed group."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

from msemb.evaluation.measure_info import is_global_vector_measure
from msemb.evaluation.metrics import METRICS
from msemb.evaluation.results import Evaluation, ModelInfo, Score, ScoreKey, Verdict
from msemb.evaluation.score_selection import select_headline_scores, select_objective_score, select_score
from msemb.evaluation.significance import group_models_by_seed
from msemb.evaluation.target_encoders import ENCODER_MEASURE
from msemb.reports.score_tables import format_benchmark, format_measure, format_score_measure
from msemb.reports.tables import FormattedNumber, Record, Table
from msemb.settings import format_setting_value


class SeedGroup(NamedTuple):
    models: list[ModelInfo]
    objective_values: list[float]
    """One per model for which the objective is defined."""


def find_differing_settings(models: Sequence[ModelInfo]) -> list[str]:
    """Return the dotted keys, other than `seed`, whose values differ among the trained models."""
    all_settings = [model.settings for model in models if model.settings]
    keys = dict.fromkeys(key for settings in all_settings for key in settings if key != "seed")
    return [key for key in keys if len({str(settings.get(key)) for settings in all_settings}) > 1]


def rank_seed_groups(evaluation: Evaluation) -> tuple[Score, list[SeedGroup]]:
    """Return the first model's objective score, and the seed groups sorted by mean objective value, best first."""
    objective = select_objective_score(evaluation.scores, evaluation.settings.objective)
    groups = [
        SeedGroup(models, _collect_values(evaluation, models, _select_ranking_key(objective.key, models[0])))
        for models in group_models_by_seed(evaluation.models)
    ]
    sign = -1 if METRICS[objective.key.metric].higher_is_better else 1
    groups.sort(key=lambda group: sign * fmean(group.objective_values) if group.objective_values else float("inf"))
    return objective, groups


def build_ranking_table(evaluation: Evaluation, *, numeric: bool = False) -> Table:
    """Return one row per seed group. With `numeric`, for CSV, means and standard deviations are separate columns."""
    objective, groups = rank_seed_groups(evaluation)
    score_columns: dict[str, ScoreKey] = {}
    ranking_keys = dict.fromkeys(
        [objective.key, *(_select_ranking_key(objective.key, models[0]) for models, values in groups if values)]
    )
    for key in *ranking_keys, *(score.key for score in _select_displayed_scores(evaluation)):
        score_columns.setdefault(_format_column_name(evaluation, key, numeric), key)
    setting_keys, has_multiple_seeds = find_differing_settings(evaluation.models), len(groups) < len(evaluation.models)
    best_model = groups[0].models[0]
    records = []
    for rank, (models, _) in enumerate(groups, 1):
        record: Record = {"rank": rank, "ckpt": _format_group_name(evaluation, models, relative=not numeric)}
        record |= {key: to_setting_cell(models[0].settings.get(key)) for key in setting_keys}
        record["seeds"] = len(models) if has_multiple_seeds else None
        record["against\nthe best"] = _compare_with_best(evaluation, objective.key, models[0], best_model)
        for column, score_key in score_columns.items():
            record |= _build_mean_cells(column, _collect_values(evaluation, models, score_key), numeric)
        shares = [model.largest_share for model in models if model.largest_share is not None]
        records.append(record | _build_mean_cells("largest\nshare", shares, numeric))
    columns = [column for column in records[0] if any(record[column] is not None for record in records)]
    measures = " or ".join(format_score_measure(evaluation, key) for key in ranking_keys)
    title = (
        f"Ranked by {format_benchmark(objective.key.benchmark)} {measures} "
        f"({objective.key.subset}, {objective.key.metric}), on the {objective.covered_count} of "
        f"{objective.total_count} items that all models cover"
        + ("; mean ± standard deviation over seeds" if has_multiple_seeds else "")
    )
    return Table(title, columns, [[record[column] for column in columns] for record in records])


def build_seed_table(evaluation: Evaluation) -> Table:
    """Return the mean and standard deviation of every score, for each group of two or more seeds."""
    records = []
    for models in (group for group in group_models_by_seed(evaluation.models) if len(group) > 1):
        group_name, model_names = _format_group_name(evaluation, models), {model.name for model in models}
        values_by_condition = defaultdict(list)
        for score in evaluation.scores:
            if score.model_name in model_names and score.value is not None:
                values_by_condition[score.key, score.context_window, score.cosine_range].append(score.value)
        records += [
            {
                "ckpt": group_name,
                "benchmark": key.benchmark,
                "subset": key.subset,
                "measure": format_measure(key.measure),
                "metric": key.metric,
                "context_window": context_window,
                "cosine_range": cosine_range,
                "seeds": len(values),
                "mean": fmean(values),
                "deviation": _compute_stdev(values),
            }
            for (key, context_window, cosine_range), values in values_by_condition.items()
        ]
    return Table.from_records("Means over seeds", records)


def to_setting_cell(value: Any) -> Any:
    """Return a setting's value as a table cell. A float is formatted here, since a table would round it as a score."""
    if isinstance(value, float):
        return FormattedNumber(format_setting_value(value))
    return format_setting_value(value) if isinstance(value, list) else value


def _format_group_name(evaluation: Evaluation, models: list[ModelInfo], *, relative: bool = True) -> str:
    """Join the titles of `models`. With `relative`, omit the parent directory common to all evaluated models."""
    # Unlike os.path.commonpath, this accepts a mix of absolute paths, relative paths and custom model names.
    paths = [Path(model.name) for model in evaluation.models]
    common_parent = next((parent for parent in paths[0].parents if all(parent in path.parents for path in paths)), "")
    return ", ".join(model.title.removeprefix(f"{common_parent}{os.sep}" if relative else "") for model in models)


def _format_column_name(evaluation: Evaluation, key: ScoreKey, numeric: bool) -> str:
    subset = "" if key.subset == "all" else f" {key.subset}"
    benchmark = key.benchmark if numeric else format_benchmark(key.benchmark)
    return f"{benchmark}{subset}\n{format_score_measure(evaluation, key)}"


def _select_ranking_key(objective_key: ScoreKey, model: ModelInfo) -> ScoreKey:
    """Return the key that ranks `model`. A target encoder has only one measure, which replaces the objective's."""
    return objective_key if model.encoder is None else replace(objective_key, measure=ENCODER_MEASURE)


def _select_displayed_scores(evaluation: Evaluation) -> list[Score]:
    """Return the headline score of each benchmark, followed by those of its global-vector measure and encoders."""
    scores = []
    for headline in select_headline_scores(evaluation.scores):
        benchmark = headline.key.benchmark
        measures = dict.fromkeys(score.key.measure for score in evaluation.scores if score.key.benchmark == benchmark)
        scores.append(headline)
        for measure in *filter(is_global_vector_measure, measures), *measures.keys() & {ENCODER_MEASURE}:
            scores.append(select_score(evaluation.scores, benchmark=benchmark, measure=measure))
    return scores


def _collect_values(evaluation: Evaluation, models: list[ModelInfo], key: ScoreKey) -> list[float]:
    """Return each model's value of `key`, for the first context window and cosine range. Skip undefined values."""
    scores = [score for score in evaluation.scores if score.key == key]
    values = (next((score.value for score in scores if score.model_name == model.name), None) for model in models)
    return [value for value in values if value is not None]


def _build_mean_cells(column: str, values: list[float], numeric: bool) -> Record:
    mean, deviation = fmean(values) if values else None, _compute_stdev(values)
    if numeric:
        return {column: mean, f"{column} deviation": deviation}
    if mean is None:
        return {column: None}
    return {column: FormattedNumber(f"{mean:z.3f}" + ("" if deviation is None else f" ± {deviation:.3f}"))}


def _compute_stdev(values: list[float]) -> float | None:
    return stdev(values) if len(values) > 1 else None


def _compare_with_best(evaluation: Evaluation, key: ScoreKey, model: ModelInfo, best_model: ModelInfo) -> str | None:
    """Return the outcome of the paired test of `model` and `best_model` on `key`, or None if there is no such test."""
    if model.name != best_model.name:
        sides = {(side.name, _select_ranking_key(key, side)) for side in (model, best_model)}
        for test in evaluation.paired_tests:
            other_key = replace(test.key, measure=test.other_measure)
            if {(test.model_name, test.key), (test.other_model_name, other_key)} == sides:
                return "can't be told apart" if test.verdict is Verdict.INCONCLUSIVE else "worse"
    return None
