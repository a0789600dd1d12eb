"""The paper's figures, the sweep plot and the loss curve."""

import math
from collections.abc import Sequence
from itertools import cycle
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from msemb.embeddings.measures import MeasureRole
from msemb.evaluation.measure_info import get_measure_role, is_global_vector_measure, select_headline_measure
from msemb.evaluation.results import Evaluation, ModelInfo
from msemb.plotting import (
    BLUE,
    COLORS,
    FIGURE_WIDTH_INCHES,
    FILE_DPI,
    FONT_SIZE,
    MARKERS,
    TITLE_FONT_SIZE,
    VERMILION,
    escape_mathtext,
    render_figure,
    style_axes,
)
from msemb.reports.paper_tables import PAPER_SUBSET_SUFFIXES, get_similarity_tasks
from msemb.reports.ranking import find_differing_settings, rank_seed_groups, to_setting_cell
from msemb.reports.score_tables import format_benchmark, format_measure
from msemb.reports.tables import format_cell

_MAX_TICK_CHARACTERS = 24


def render_figure_files(evaluation: Evaluation) -> dict[str, bytes]:
    """Return each figure as PNG and PDF, by file name. With several models, file names have the model's number."""
    has_multiple_models = len(evaluation.models) > 1
    figures = {}
    if has_multiple_models and evaluation.scores and (sweep_figure := plot_sweep(evaluation)):
        figures["sweep"] = sweep_figure
    for model_number, model in enumerate(evaluation.models if evaluation.settings.experiment else (), 1):
        for stem, figure in plot_paper_figures(evaluation, model).items():
            figures[f"{stem}-{model_number}" if has_multiple_models else stem] = figure
    return {
        f"{stem}.{file_format}": render_figure(figure, file_format, FILE_DPI)
        for stem, figure in figures.items()
        for file_format in ("png", "pdf")
    }


def plot_paper_figures(evaluation: Evaluation, model: ModelInfo) -> dict[str, Figure]:
    """Return Figure 2 and, with several context windows, Figure 3, for the first covered similarity benchmark."""
    tasks = get_similarity_tasks(evaluation, prefer_contexts=True)
    benchmark = next((name for name in tasks if evaluation.benchmarks[name].covered_mask.any()), None)
    if benchmark is None or not evaluation.benchmarks[benchmark].predictions[model.name]:
        return {}
    figures = {"figure2": _plot_predictions(evaluation, model, benchmark)}
    if tasks[benchmark].has_contexts and len(evaluation.settings.context_window or ()) > 1:
        figures["figure3"] = plot_window_curves(evaluation, model, benchmark)
    return figures


def plot_window_curves(evaluation: Evaluation, model: ModelInfo, benchmark: str) -> Figure:
    """Return the paper's Figure 3: each measure's Spearman correlation against the context window."""
    cosine_range = (evaluation.settings.cosine_range or ["raw"])[0]
    scores = [
        score
        for score in evaluation.scores
        if (score.model_name, score.cosine_range) == (model.name, cosine_range)
        and (score.key.benchmark, score.key.metric) == (benchmark, "spearman")
    ]
    subsets = [subset for subset in PAPER_SUBSET_SUFFIXES if any(score.key.subset == subset for score in scores)]
    measures = list(dict.fromkeys(score.key.measure for score in scores))
    figure, subplots = _create_subplots(len(subsets), 3.4)
    for axes, subset in zip(subplots, subsets, strict=True):
        title = f"{escape_mathtext(format_benchmark(benchmark))}: {subset.replace('_', ' ')}"
        styles = cycle(zip(COLORS, MARKERS, strict=True))
        for measure in measures:
            points = sorted(
                (score.context_window, score.value, score.low, score.high)
                for score in scores
                if (score.key.subset, score.key.measure) == (subset, measure)
            )
            windows, values, low, high = np.array(points, dtype=float).T
            role, label = get_measure_role(measure), format_measure(measure)
            if role is MeasureRole.UPPER_BOUND:  # Plotting it would compress the other curves on the y axis.
                title += f"\n{label}: {values[0]:.2f}"
                continue
            color, marker = next(styles)
            line_style = marker + ("--" if role is MeasureRole.CONTROL else "-")
            axes.plot(windows, values, line_style, color=color, markersize=3.5, linewidth=1, label=label)
            if is_global_vector_measure(measure) or measure == select_headline_measure(measures):
                axes.fill_between(windows, low, high, color=color, alpha=0.1, linewidth=0)
        axes.set_title(title, fontsize=TITLE_FONT_SIZE)
        axes.set_xticks(windows)
        axes.set_xlabel("context window (words on each side)", fontsize=FONT_SIZE)
    label_suffix = " (bands: 95% intervals)" if evaluation.settings.bootstrap else ""
    subplots[0].set_ylabel(f"Spearman correlation{label_suffix}", fontsize=FONT_SIZE)
    _add_legend(figure, subplots[0], "outside lower center", ncols=4)
    return figure


def plot_sweep(evaluation: Evaluation) -> Figure | None:
    """Plot the objective against each setting that differs: one point per run, and the mean per setting value."""
    objective, groups = rank_seed_groups(evaluation)
    runs = [(models[0].settings, value) for models, values in groups for value in values if models[0].settings]
    keys = [key for key in find_differing_settings(evaluation.models) if not _is_determined_by_model(key, runs)]
    if not keys or not runs:
        return None
    figure, subplots = _create_subplots(len(keys), 2.4)
    for axes, key in zip(subplots, keys, strict=True):
        setting_values = sorted((settings.get(key) for settings, _ in runs), key=_get_sort_key)
        scores_by_label: dict[str, list[float]] = {format_cell(to_setting_cell(value)): [] for value in setting_values}
        for settings, score in runs:
            scores_by_label[format_cell(to_setting_cell(settings.get(key)))].append(score)
        for index, scores in enumerate(scores_by_label.values()):
            axes.scatter([index] * len(scores), scores, s=14, color=BLUE, alpha=0.6, label=None if index else "run")
        line_style = "_-" if all(type(value) in (int, float) for value in setting_values) else "_"
        means = list(map(fmean, scores_by_label.values()))
        axes.plot(means, line_style, color=VERMILION, markersize=14, linewidth=1, label="mean")
        rotate_labels = sum(map(len, scores_by_label)) > _MAX_TICK_CHARACTERS
        axes.set_xticks(
            range(len(scores_by_label)),
            [escape_mathtext(label[-_MAX_TICK_CHARACTERS:]) for label in scores_by_label],
            rotation=30 if rotate_labels else 0,
            ha="right" if rotate_labels else "center",
        )
        axes.set_xlim(-0.5, len(scores_by_label) - 0.5)
        axes.set_xlabel(key, fontsize=TITLE_FONT_SIZE)
    y_label = f"{format_benchmark(objective.key.benchmark)} {objective.key.measure}, {objective.key.metric}"
    figure.supylabel(escape_mathtext(y_label), fontsize=TITLE_FONT_SIZE)
    _add_legend(figure, subplots[0], "outside upper center", ncols=2)
    return figure


def plot_loss_curve(epoch_losses: Sequence[float]) -> Figure:
    figure = Figure(figsize=(4.2, 2.8), layout="constrained")
    axes = figure.subplots()
    marker = "o" if len(epoch_losses) <= 50 else ""
    axes.plot(range(1, len(epoch_losses) + 1), epoch_losses, color=BLUE, marker=marker, markersize=4)
    axes.set_xlabel("epoch", fontsize=TITLE_FONT_SIZE)
    axes.set_ylabel("mean loss", fontsize=TITLE_FONT_SIZE)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    style_axes(axes)
    return figure


def _plot_predictions(evaluation: Evaluation, model: ModelInfo, benchmark: str) -> Figure:
    """Return the paper's Figure 2: each measure's predictions, with the pairs sorted by gold score."""
    entry, task = evaluation.benchmarks[benchmark], get_similarity_tasks(evaluation)[benchmark]
    item_mask = entry.covered_mask & task.subsets[task.headline_subset]
    gold, order = task.gold[item_mask].sort(stable=True)
    predictions = [prediction for prediction in entry.predictions[model.name] if prediction.variant == 0]
    figure, subplots = _create_subplots(len(predictions), 1.75, sharex=True)
    for axes, prediction in zip(subplots, predictions, strict=True):
        values = prediction.values[item_mask][order]
        axes.scatter(range(len(gold)), values, s=3, color=VERMILION, alpha=0.5, linewidths=0, label="prediction")
        axes.plot(gold, color=BLUE, linewidth=1.6, label="gold score, scaled to [0, 1]")
        axes.set_title(format_measure(prediction.measure), fontsize=TITLE_FONT_SIZE)
    x_label = f"{escape_mathtext(format_benchmark(benchmark))}: {len(gold):,} pairs, sorted by gold score"
    figure.supxlabel(x_label, fontsize=TITLE_FONT_SIZE)
    figure.supylabel("similarity", fontsize=TITLE_FONT_SIZE)
    _add_legend(figure, subplots[0], "outside upper center", ncols=2, markerscale=3)
    return figure


def _is_determined_by_model(key: str, runs: list[tuple[dict[str, Any], float]]) -> bool:
    """Return whether the `model.*` setting `key` is a function of `model.name`, whose subplot it would duplicate."""
    pairs = {(settings.get("model.name"), str(settings.get(key))) for settings, _ in runs}
    return key.startswith("model.") and key != "model.name" and len(pairs) == len({name for name, _ in pairs})


def _create_subplots(count: int, row_height_inches: float, **options: Any) -> tuple[Figure, list[Axes]]:
    column_count = 2 if count == 4 else min(count, 3)
    row_count = math.ceil(count / column_count)
    figure = Figure(figsize=(FIGURE_WIDTH_INCHES, row_height_inches * row_count + 0.5), layout="constrained")
    subplots = list(figure.subplots(row_count, column_count, sharey=True, squeeze=False, **options).flat)
    for axes in subplots[count:]:
        axes.remove()
    for axes in subplots[:count]:
        style_axes(axes)
        axes.grid(axis="y", linewidth=0.3, alpha=0.6)
    return figure, subplots[:count]


def _add_legend(figure: Figure, axes: Axes, location: Any, **options: Any) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc=location, fontsize=FONT_SIZE, frameon=False, **options)


def _get_sort_key(value: Any) -> tuple[int, Any]:
    """Sort numbers numerically, followed by all other values as strings."""
    return (0, value) if isinstance(value, int | float) else (1, str(value))
