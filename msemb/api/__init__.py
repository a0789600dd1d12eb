"""The Python entry points `msemb.train`, `msemb.evaluate` and `msemb.report`.

Each imports its own dependencies when called: training needs no Matplotlib, and evaluation needs no trainer.
"""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from msemb.api.postprocessing import train_and_postprocess
from msemb.corpus import sources
from msemb.errors import MsembError
from msemb.files import PathName, validate_not_input, write_atomically
from msemb.inference import Model, load
from msemb.settings import ModelSettings, flatten_dict, resolve_train_settings
from msemb.settings.commands import ReportSettings
from msemb.settings.evaluate import resolve_evaluate_settings

logger = logging.getLogger(__name__)

_MODEL_KEYS = ModelSettings.get_specs().keys() - {"name"}


def train(
    corpus: sources.CorpusSource | None = None, model: str | Mapping[str, Any] | None = None, **settings: Any
) -> Model:
    """Train a model. Only the corpus cache is written, unless `out` names a checkpoint directory.

    Args:
        corpus: A file, directory, glob or list of paths, or any iterable of texts or token lists.
            None selects the sample corpus, or the checkpoint's corpus with `resume` or `init`.
        model: A model name, or a mapping such as `{"name": "mssg", "senses": 3}`.
        **settings: The settings of `msemb train`. A model setting can be given as `senses=3` or as
            `**{"model.senses": 3}`. With `benchmarks`, the scores are added to `model.summary`.

    Returns:
        The trained model. Under torchrun, all ranks but 0 get None.
    """
    overrides = {f"model.{key}" if key in _MODEL_KEYS else key: value for key, value in settings.items()}
    if model is not None:
        overrides |= flatten_dict({"model": model if isinstance(model, Mapping) else {"name": model}})
    texts = None
    if isinstance(corpus, str | os.PathLike):
        # Path("sample") is a file, although "sample" is a built-in corpus.
        shadows_builtin = isinstance(corpus, os.PathLike) and sources.is_builtin_corpus(os.fspath(corpus))
        overrides["corpus"] = Path(corpus).absolute() if shadows_builtin else corpus
    elif corpus is not None:
        paths_or_texts = sources.resolve_source(corpus)
        if isinstance(paths_or_texts, list):
            overrides["corpus"] = paths_or_texts
        else:
            texts = paths_or_texts
    return cast(
        Model, train_and_postprocess(resolve_train_settings(overrides, in_memory_corpus=texts is not None), texts)
    )


def evaluate(models: Any = None, **settings: Any) -> list[dict[str, Any]]:
    """Score models on benchmarks. Nothing is written unless `out` is set.

    Args:
        models: A path or glob, `hf:NAME` for a pretrained transformer, a loaded model, an object that implements
            `msemb.evaluation.SenseModel` or `TargetEncoder`, or a list of these. None selects the setting `ckpt`.
        **settings: The settings of `msemb evaluate`.

    Returns:
        The rows of results.json.
    """
    from msemb.evaluation import run_evaluation
    from msemb.reports.output import write_results
    from msemb.reports.output_directory import validate_output_directory

    evaluate_settings = resolve_evaluate_settings(settings)
    if evaluate_settings.out:
        validate_output_directory(
            evaluate_settings.out, evaluate_settings.overwrite, evaluate_settings.benchmarks or ()
        )
    evaluation = run_evaluation(models, evaluate_settings)
    for note in evaluation.notes:
        logger.warning("%s", note)
    if evaluate_settings.out:
        write_results(evaluation)
    return [score.to_dict() for score in evaluation.scores]


def report(model: Model | PathName | None = None, out: PathName = "report.html", **settings: Any) -> None:
    """Write a single-page HTML report on a model.

    Args:
        model: A loaded model, or the path of a checkpoint or vector file. None selects the setting `ckpt`.
        out: The output file.
        **settings: The other settings of `msemb report`.
    """
    report_settings = ReportSettings.from_dict(settings | {"out": out})
    if not isinstance(model, Model):
        model = load(model or report_settings.ckpt, **report_settings.get_load_options())
    elif report_settings.corpus is not None:
        raise MsembError("corpus= doesn't apply to a loaded model; pass it to msemb.load")
    write_report(model, report_settings)


def write_report(model: Model, settings: ReportSettings) -> None:
    """Write the report on `model` to `settings.out`, which is validated first."""
    validate_not_input(settings.out, [*model.list_source_files(), *(settings.benchmarks or ())])
    with write_atomically(settings.out, overwrite=settings.overwrite) as file:
        from msemb.reports.html import render_page

        file.write(render_page(model, settings))
