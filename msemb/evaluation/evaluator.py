"""The evaluation pipeline: load the models, collect their predictions, compute scores and run paired tests."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import torch

from msemb.devices import resolve_device
from msemb.embeddings.inferred_vocabulary import extend_vocabulary
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.evaluation.benchmark_loading import BenchmarkSuite, load_benchmarks
from msemb.evaluation.model_loading import is_encoder_source, iter_models, list_model_sources
from msemb.evaluation.results import BenchmarkPredictions, Evaluation, ModelInfo
from msemb.evaluation.score_selection import resolve_objective
from msemb.evaluation.scoring import explain_undefined_scores, score_benchmark
from msemb.evaluation.significance import compare_measures, compare_models
from msemb.evaluation.target_encoders import ENCODER_MEASURE, BenchmarkEncoder
from msemb.evaluation.tasks.base import Prediction, Task
from msemb.files import redact_paths
from msemb.models.contextual import ContextualRule
from msemb.settings import format_setting_value
from msemb.settings.evaluate import EvaluateSettings

logger = logging.getLogger(__name__)


@torch.no_grad()
def run_evaluation(models: Any, settings: EvaluateSettings, suite: BenchmarkSuite | None = None) -> Evaluation:
    """Evaluate `models` without writing any results. Only one model is loaded at a time.

    Args:
        models: A path or glob, `hf:NAME`, a loaded model, a `SenseModel`, a `TargetEncoder`, or a list of these.
            None selects `settings.ckpt`.
        settings: The evaluation settings.
        suite: Benchmarks that are already loaded. None loads `settings.benchmarks`.
    """
    device = resolve_device(settings.device)
    suite = suite or load_benchmarks(settings)
    sources = list_model_sources(settings.ckpt if models is None else models)
    _validate_model_kinds(sources, suite, settings)
    benchmarks = {
        name: BenchmarkPredictions(task, torch.ones(len(task.items), dtype=torch.bool), {})
        for name, task in suite.tasks.items()
    }
    model_infos: dict[str, ModelInfo] = {}
    notes = [
        redact_paths(note, filter(None, [settings.data_dir or os.environ.get("MSEMB_DATA")])) for note in suite.notes
    ]
    model_names_by_note: dict[str, list[str]] = defaultdict(list)
    window_count = len(settings.context_window or ())
    for name, model in iter_models(sources, settings, notes):
        name = f"{name} ({len(model_infos) + 1})" if name in model_infos else name
        model_infos[name] = ModelInfo.from_model(model, name)
        logger.info(
            "Scoring %s%s", model_infos[name].title, f" with {window_count} context windows" * (window_count > 1)
        )
        if isinstance(model, SenseVectors):
            model = model.to(device).with_context_encoder(settings.context_encoder)
            if isinstance(model.rule, ContextualRule):  # Its transformer would otherwise select a GPU.
                model = replace(model, rule=model.rule.to(device))
        for note in _collect_predictions(model, name, benchmarks, settings):
            model_names_by_note[note].append(name)
        del model  # Release it before the next one loads.
    for note, names in model_names_by_note.items():
        notes.append(f"{'Every model' if len(names) == len(model_infos) > 1 else ', '.join(names)}, {note}")
    evaluation = Evaluation(settings, list(model_infos.values()), benchmarks, scores=[], paired_tests=[], notes=notes)
    _add_scores_and_tests(evaluation)
    notes += _iter_benchmark_notes(benchmarks)
    return evaluation


def _validate_model_kinds(sources: list[Any], suite: BenchmarkSuite, settings: EvaluateSettings) -> None:
    """Reject benchmarks, an objective or `layers` that apply to none of `sources`, before any model is scored."""
    encoder_count = sum(map(is_encoder_source, sources))
    objective_key = suite.resolve_objective(settings.objective)
    if settings.layers is not None and not encoder_count:
        raise MsembError(f"layers={format_setting_value(settings.layers)} applies only to ckpt=hf:NAME")
    if objective_key.measure == ENCODER_MEASURE and not encoder_count:
        raise MsembError(f"objective={settings.objective}: only ckpt=hf:NAME has the measure {ENCODER_MEASURE}")
    if sources and encoder_count == len(sources):
        keys = [key for key in suite.list_score_keys() if key.measure == ENCODER_MEASURE]
        if not keys:
            raise MsembError(
                f"benchmarks={format_setting_value(list(suite.tasks))}: {ENCODER_MEASURE} requires target words in "
                "context, as in scws, wic, semeval2007-lexsub and semeval2010-task14"
            )
        resolve_objective(keys, settings.objective)


def _collect_predictions(
    model: SenseVectors | BenchmarkEncoder,
    model_name: str,
    benchmarks: Mapping[str, BenchmarkPredictions],
    settings: EvaluateSettings,
) -> list[str]:
    """Add the predictions of `model` to `benchmarks`, and return notes on them."""
    benchmark_names_by_note: dict[str, list[str]] = defaultdict(list)
    for name, benchmark in benchmarks.items():
        if isinstance(model, BenchmarkEncoder):
            encoder = replace(model, progress_label=f"Encoding {name}")
            benchmark.predictions[model_name], notes = _predict_with_encoder(encoder, benchmark.task, settings)
        else:
            benchmark.predictions[model_name], notes = _predict_with_vectors(model, benchmark, settings)
        for note in notes:
            benchmark_names_by_note[note].append(name)
    return _format_benchmark_notes(benchmark_names_by_note)


def _predict_with_encoder(
    encoder: BenchmarkEncoder, task: Task, settings: EvaluateSettings
) -> tuple[list[Prediction], list[str]]:
    if not task.supports_encoders:
        return [], ["not scored, because the items have no target word in context"]
    note = f"a different protocol: {ENCODER_MEASURE} {task.encoder_protocol}, which a sense model never sees"
    return list(task.predict_with_encoder(encoder, settings)), [note] if task.encoder_protocol else []


def _predict_with_vectors(
    model: SenseVectors, benchmark: BenchmarkPredictions, settings: EvaluateSettings
) -> tuple[list[Prediction], list[str]]:
    """Return the predictions and their notes. Clear the items that `model` lacks in `benchmark.covered_mask`."""
    task, notes = benchmark.task, []
    if settings.oov == "infer":
        model = extend_vocabulary(model, task.list_target_words())
    covered_mask = task.compute_covered_mask(model, settings)
    benchmark.covered_mask &= covered_mask
    if int(covered_mask.sum()) < min(task.min_item_count, len(covered_mask)):
        notes.append(_describe_vocabulary(model))
    predictions = list(task.predict(model, settings))
    notes += task.iter_notes(model)
    predicted_measures = {prediction.measure for prediction in predictions}
    missing_measures = [measure for measure in task.measures if measure not in predicted_measures]
    if missing_measures and not model.lexicon.has_global_vectors:
        notes.append(f"not defined without global vectors: {', '.join(missing_measures)}")
    return predictions, notes


def _format_benchmark_notes(benchmark_names_by_note: Mapping[str, list[str]]) -> list[str]:
    return [f"{', '.join(names)}: {note}" for note, names in benchmark_names_by_note.items()]


def _describe_vocabulary(model: SenseVectors) -> str:
    hint = "; if these are sense keys, set sense_separator=" if model.is_imported else ""
    return f"the model's words look like {', '.join(repr(word[:40]) for word in model.words[:3])}{hint}"


def _add_scores_and_tests(evaluation: Evaluation) -> None:
    for benchmark in evaluation.benchmarks.values():
        benchmark.covered_mask &= benchmark.task.align_predictions(list(chain(*benchmark.predictions.values())))
        benchmark.task = benchmark.task.select_headline_subset(benchmark.covered_mask)
    tasks = {name: benchmark.task for name, benchmark in evaluation.benchmarks.items()}
    objective_key = BenchmarkSuite(tasks, []).resolve_objective(evaluation.settings.objective)
    for name, task in tasks.items():
        estimates = list(score_benchmark(name, evaluation.benchmarks[name], evaluation.settings.bootstrap))
        scores = [estimate.score for estimate in estimates]
        evaluation.scores += scores
        evaluation.notes += explain_undefined_scores(scores, task.min_item_count)
        if not task.is_testable:
            continue
        evaluation.paired_tests += compare_measures(task, estimates, evaluation.models)
        objective_subsets = [objective_key.subset] if objective_key.benchmark == name else []
        for subset in dict.fromkeys([task.headline_subset, *objective_subsets]):
            evaluation.paired_tests += compare_models(task, estimates, evaluation.models, subset)
    model_indices = {model.name: index for index, model in enumerate(evaluation.models)}
    evaluation.scores.sort(key=lambda score: model_indices[score.model_name])


def _iter_benchmark_notes(benchmarks: Mapping[str, BenchmarkPredictions]) -> Iterator[str]:
    """Yield the number of items that each headline subset leaves out, and then the tasks' own notes."""
    counts_by_note: dict[str, list[str]] = defaultdict(list)
    names_by_note: dict[str, list[str]] = defaultdict(list)
    for name, benchmark in benchmarks.items():
        task = benchmark.task
        subset_mask = task.subsets[task.headline_subset]
        if excluded_count := int((subset_mask & ~benchmark.covered_mask).sum()):
            counts_by_note[task.exclusion_note].append(f"{excluded_count:,} of {int(subset_mask.sum()):,} in {name}")
        for note in task.notes:
            names_by_note[note].append(name)
    yield from (f"{note}: {', '.join(counts)}" for note, counts in counts_by_note.items())
    yield from _format_benchmark_notes(names_by_note)
