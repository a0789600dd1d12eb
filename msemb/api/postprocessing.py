"""A training run with its optional later steps, which need packages that `msemb.training` can't import."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msemb.analysis.stored_examples import has_examples, pack_examples
from msemb.checkpoint import Checkpoint
from msemb.corpus import Corpus, reopen_corpus
from msemb.devices import count_usable_cores, use_torch_threads
from msemb.errors import MsembError
from msemb.files import expand_home
from msemb.inference import Model
from msemb.models import make_rule
from msemb.settings import TrainSettings
from msemb.settings.evaluate import EvaluateSettings

if TYPE_CHECKING:
    from msemb.evaluation import BenchmarkSuite

logger = logging.getLogger(__name__)


def train_and_postprocess(
    settings: TrainSettings, texts: Iterable[Any] | None = None, default_parent: Path | None = None
) -> Model | None:
    """Train, and then add pseudoword scores, example sentences and benchmark scores to the checkpoint, as requested.

    Args:
        settings: The resolved settings.
        texts: The corpus, if it is an iterable and not `settings.corpus`.
        default_parent: Where to create a checkpoint directory if `settings.out` is unset; None to save nothing.

    Returns:
        The trained model; None on all ranks but 0.
    """
    from msemb import training

    # Loading the benchmarks first reports an invalid name, file or objective before any training.
    suite = _load_benchmark_suite(settings)
    result = training.run_training(settings, texts, default_parent)
    if result is None:
        return None
    checkpoint, model = result.checkpoint, Model.from_checkpoint(result.checkpoint)
    # A finished checkpoint keeps the device and thread count of its training, which may have been on another machine.
    hardware = {key: value for key, value in settings.get_overrides().items() if key in ("device", "threads")}
    final_settings = checkpoint.settings.replace(**hardware)
    try:
        with use_torch_threads(final_settings.threads or count_usable_cores()):
            if checkpoint.summary.pseudoword_scores is None:
                _add_pseudoword_scores(checkpoint, model, result.corpus)
            if final_settings.keep_examples and not has_examples(checkpoint.tensors):
                _add_examples(checkpoint, model)
            # `resume` and `init` take the settings that the user didn't override from the checkpoint.
            if _get_benchmark_settings(final_settings) != _get_benchmark_settings(settings):
                suite = _load_benchmark_suite(final_settings)
            if suite is not None:
                _add_benchmark_scores(checkpoint, model, final_settings, suite)
    except MsembError as error:
        if checkpoint.directory is not None:
            raise MsembError(f"{error}\nThe model is saved in {checkpoint.directory}") from None
        logger.error("%s", error)  # Raising would discard the only copy of the model.
    model.summary = checkpoint.summary.to_dict()
    return model


def _add_pseudoword_scores(checkpoint: Checkpoint, model: Model, corpus: Corpus | None) -> None:
    if (pairs := checkpoint.pseudoword_pairs) is None:
        return
    from msemb.evaluation.pseudowords import score_pseudowords

    if corpus is None:
        corpus = reopen_corpus(checkpoint.summary.corpus_origin)
    scores = score_pseudowords(pairs, corpus, make_rule(checkpoint.settings), model.lexicon)
    checkpoint.summary.pseudoword_scores = scores.to_dict()
    checkpoint.save_summary()


def _add_examples(checkpoint: Checkpoint, model: Model) -> None:
    checkpoint.tensors |= pack_examples(model, model.corpus)
    if checkpoint.directory is not None:
        checkpoint.save(checkpoint.directory, overwrite=True)


def _add_benchmark_scores(
    checkpoint: Checkpoint, model: Model, settings: TrainSettings, suite: "BenchmarkSuite"
) -> None:
    from msemb.evaluation import run_evaluation, select_headline_scores, select_objective_score

    evaluation = run_evaluation(model, _get_benchmark_settings(settings).replace(device=settings.device), suite)
    for note in evaluation.notes:
        logger.warning("%s", note)
    objective_score = select_objective_score(evaluation.scores, settings.objective)
    checkpoint.summary.benchmark_scores = [score.to_dict() for score in select_headline_scores(evaluation.scores)]
    checkpoint.summary.objective_score = objective_score.to_dict()
    checkpoint.save_summary()


def _load_benchmark_suite(settings: TrainSettings) -> "BenchmarkSuite | None":
    benchmark_settings = _get_benchmark_settings(settings)
    if not benchmark_settings.benchmarks:
        return None
    from msemb.evaluation import load_benchmarks

    return load_benchmarks(benchmark_settings)


def _get_benchmark_settings(settings: TrainSettings) -> EvaluateSettings:
    """Return the settings for scoring a trained model. Without `benchmarks`, `objective` names the benchmark."""
    benchmarks = settings.benchmarks
    if settings.objective and not benchmarks:
        from msemb.evaluation.registry import BENCHMARK_GROUPS, BENCHMARKS

        benchmarks = [name := settings.objective.partition("/")[0]]
        if name not in BENCHMARKS and name not in BENCHMARK_GROUPS["sample"] and expand_home(name).exists():
            raise MsembError(
                f"objective={settings.objective} starts with a path; to score your own file, name it in benchmarks=, "
                "and its stem in objective="
            )
    return EvaluateSettings(
        benchmarks=benchmarks,
        objective=settings.objective,
        data_dir=settings.data_dir,
        encoding=settings.encoding,
        bootstrap=0,
    )
