"""`msemb evaluate` and evaluate.py."""

import gc
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msemb.cli.runtime import enter_command
from msemb.errors import MsembError
from msemb.settings.evaluate import EvaluateSettings, resolve_evaluate_settings

if TYPE_CHECKING:
    from msemb.cli.hydra_app import Job

_HELP_NOTES = """
docs/evaluation.md lists the benchmark names, as does the error for an unknown name. A custom benchmark file has the
columns word1, word2, score; or those plus context1, context2; or word, context, sense; or the four words of an
analogy. columns= assigns those roles to other headers.
"""


def main(argv: Sequence[str]) -> None:
    with enter_command("evaluate", EvaluateSettings, argv, _HELP_NOTES):
        from msemb.cli.hydra_app import launch_jobs, register_settings
        from msemb.cli.hydra_arguments import HydraArguments

        register_settings("evaluate", EvaluateSettings, resolve_evaluate_settings)
        launch_jobs("evaluate", HydraArguments.parse(EvaluateSettings, argv), _run_job, "results")


def _run_job(job: "Job") -> None:
    from msemb.evaluation import run_evaluation
    from msemb.reports.output import format_summary, write_results
    from msemb.reports.output_directory import validate_output_directory

    gc.freeze()  # Loading benchmarks triggers many collections, and each would traverse all of torch's objects.
    settings = resolve_evaluate_settings(job.overrides)
    validate_output_directory(settings.out, settings.overwrite, settings.benchmarks or ())
    evaluation = run_evaluation(None, settings)
    if all(score.value is None for score in evaluation.scores):
        raise MsembError("\n".join(["nothing could be scored", *evaluation.notes]))
    output_directory = write_results(evaluation)
    print(f"\n{format_summary(evaluation)}")
    print(f"Results: {output_directory / 'results.json'}, with tables in the same directory")
