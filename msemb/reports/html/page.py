"""Collect the content of the HTML report, and render its template."""

import base64
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
import torch
from matplotlib.figure import Figure

from msemb import __version__
from msemb.analysis.explanations import explain_no_senses
from msemb.devices import use_torch_threads
from msemb.evaluation import NoBenchmarksError, Verdict, run_evaluation
from msemb.files import redact_paths, to_portable_path
from msemb.inference import Model
from msemb.plotting import render_figure
from msemb.reports.figures import plot_loss_curve, plot_paper_figures, plot_window_curves
from msemb.reports.html.browser import build_browser_data
from msemb.reports.score_tables import build_score_tables
from msemb.reports.verdicts import VerdictLine, build_verdict_lines, format_answer
from msemb.settings import flatten_dict, format_setting_value
from msemb.settings.commands import ReportSettings
from msemb.settings.evaluate import resolve_evaluate_settings

logger = logging.getLogger(__name__)

_IMAGE_DPI = 170
_VERDICT_CSS_CLASSES = {Verdict.BETTER: "better", Verdict.WORSE: "worse", Verdict.INCONCLUSIVE: "inconclusive"}
_FIGURE_CAPTIONS = {
    "figure2": "Predicted similarities, with the pairs sorted by gold score. A perfect measure would follow the line.",
    "figure3": "Each measure's correlation with the gold scores, by context window. Bands are 95% intervals.",
}
_WINDOW_SWEEP_OVERRIDES = {"experiment": "paper", "benchmarks": ["scws"], "cosine_range": ["raw"], "bootstrap": 100}


class _InlineImage(NamedTuple):
    data_url: str
    caption: str


class _EvaluationContent(NamedTuple):
    answer: str
    verdict_lines: list[VerdictLine]
    table_cells: list[list[list[str]]]
    """For each table, the header and then the rows."""
    notes: list[str]
    figures: list[_InlineImage]


@torch.no_grad()
def render_page(model: Model, settings: ReportSettings) -> str:
    """Return the report as one self-contained HTML document.

    Args:
        model: The model to describe.
        settings: The settings of `msemb report`. `ckpt`, `out` and `overwrite` are not used here.
    """
    requested_ids = list(map(model.require_word_id, settings.words or ()))
    evaluation = _build_evaluation_content(model, settings) if settings.scores else None
    with use_torch_threads(1):  # The per-word operations are so small that thread synchronization would dominate.
        browser_data = build_browser_data(model, requested_ids, settings)
    summary = model.checkpoint.summary if model.checkpoint else None
    train_settings = flatten_dict(summary.to_dict()["settings"]) if summary else {}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template("page.html").render(
        name=Path(to_portable_path(model.name)).name or model.name,
        model_type=summary.settings.model.name if summary else "imported vectors",
        version=__version__,
        statistics=_format_statistics(model),
        is_finished=summary is None or summary.is_finished,
        no_senses_reason=explain_no_senses(model),
        browser=browser_data,
        evaluation=evaluation,
        verdict_classes=_VERDICT_CSS_CLASSES,
        settings={key: format_setting_value(value) for key, value in train_settings.items() if value is not None},
        loss_curve=_build_loss_image(summary.epoch_losses) if summary and summary.epoch_losses else None,
    )


def _format_statistics(model: Model) -> dict[str, str]:
    """Return the statistics of the page header, by label."""
    sense_counts = model.lexicon.sense_counts[model.lexicon.is_polysemous]
    statistics = {"corpus tokens": f"{model.checkpoint.summary.token_count:,}"} if model.checkpoint else {}
    statistics |= {
        "words": f"{len(model):,}",
        "dimensions": str(model.dim),
        "polysemous words": f"{len(sense_counts):,}",
    }
    if len(sense_counts):
        statistics["senses per polysemous word"] = f"{sense_counts.float().mean():.1f}"
    if (largest_share := model.lexicon.compute_mean_largest_share()) is not None:
        statistics["mean share of the largest sense"] = f"{largest_share:.0%}"
    return statistics


def _build_evaluation_content(model: Model, settings: ReportSettings) -> _EvaluationContent | None:
    """Evaluate `model`. Return None, with a warning, if no benchmark is available."""
    overrides = {
        "data_dir": settings.data_dir,
        "encoding": settings.encoding,
        "benchmarks": settings.benchmarks,
        "device": settings.device,
        "context_encoder": settings.context_encoder,
    }
    try:
        evaluation = run_evaluation(model, resolve_evaluate_settings(overrides))
    except NoBenchmarksError as error:
        logger.warning("The report has no scores: %s", error)
        return None
    (model_info,) = evaluation.models
    figures = plot_paper_figures(evaluation, model_info)
    scws = evaluation.benchmarks.get("scws")
    if model_info.polysemous_word_count and scws and scws.covered_mask.any():
        # Only this figure needs several context windows, so it has a separate evaluation on SCWS alone.
        window_sweep = run_evaluation(model, resolve_evaluate_settings(overrides | _WINDOW_SWEEP_OVERRIDES))
        figures["figure3"] = plot_window_curves(window_sweep, model_info, "scws")
    typed_paths = [model.name, settings.data_dir or "", *(settings.benchmarks or ())]
    return _EvaluationContent(
        format_answer(evaluation, model_info),
        build_verdict_lines(evaluation, model_info),
        [table.format_cells() for table in build_score_tables(evaluation, model_info)],
        [redact_paths(note, typed_paths) for note in evaluation.notes],
        [_encode_image(figure, _FIGURE_CAPTIONS[stem]) for stem, figure in figures.items()],
    )


def _build_loss_image(epoch_losses: Sequence[float]) -> _InlineImage:
    caption = f"Mean loss per epoch: {epoch_losses[0]:.3f} in the first, {epoch_losses[-1]:.3f} in the last."
    return _encode_image(plot_loss_curve(epoch_losses), caption)


def _encode_image(figure: Figure, caption: str) -> _InlineImage:
    png = render_figure(figure, "png", _IMAGE_DPI)
    return _InlineImage("data:image/png;base64," + base64.b64encode(png).decode(), caption)
