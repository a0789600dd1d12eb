"""`msemb train` and train.py."""

import math
import os
import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msemb.cli.runtime import enter_command, freeze_new_objects
from msemb.cli.sweep import list_job_directories
from msemb.cli.train_summary import format_summary_lines
from msemb.errors import MsembError
from msemb.files import STDIN, expand_home
from msemb.settings import TrainSettings, list_model_names, resolve_train_settings
from msemb.settings.resolution import validate_model_name

if TYPE_CHECKING:
    from msemb.cli.hydra_app import Job
    from msemb.cli.hydra_arguments import HydraArguments

_DEFAULT_PARENT = "checkpoints"


def main(argv: Sequence[str]) -> None:
    notes = (
        f"\nmodel=NAME is one of {', '.join(list_model_names())}.\n"
        "The presets of a model and of corpus=sample (see configs/) replace some defaults; arguments override both.\n"
        "With -m, comma-separated values define a sweep: msemb train -m model=mssg,np_mssg window=2,5\n"
    )
    with enter_command("train", TrainSettings, argv, notes):
        from omegaconf import OmegaConf

        from msemb.cli.hydra_app import launch_jobs, register_settings
        from msemb.cli.hydra_arguments import HydraArguments

        # model.name= is a synonym for the config group model=.
        arguments = HydraArguments.parse(TrainSettings, [re.sub(r"^model\.name=", "model=", item) for item in argv])
        if (names := arguments.raw_values.get("model")) and "(" not in names:
            for name in names.split(","):
                validate_model_name(name)
        if arguments.is_sweep:
            _validate_sweep(arguments)
        register_settings("train", TrainSettings, resolve_train_settings)
        OmegaConf.register_resolver("objective_direction", get_objective_direction, replace=True)
        if sweep_directory := launch_jobs("train", arguments, _run_job, _DEFAULT_PARENT):
            print(f"\nSweep: {sweep_directory}\n{_format_next_command(sweep_directory)}")


def get_objective_direction(objective: str | None, benchmarks: Sequence[str] | None) -> str:
    """Return Optuna's `direction` for `benchmark[/subset[/measure[/metric]]]`. Headline metrics are maximized."""
    from msemb.evaluation.metrics import METRICS

    if not (objective or benchmarks):  # OmegaConf would wrap an MsembError in a traceback.
        sys.exit("error: the Optuna sweeper needs a score to optimize; set objective= or benchmarks=")
    *prefix, last_part = (objective or "").rstrip("/").split("/")
    is_minimized = len(prefix) >= 3 and last_part in METRICS and not METRICS[last_part].higher_is_better
    return "minimize" if is_minimized else "maximize"


def _validate_sweep(arguments: "HydraArguments") -> None:
    if os.environ.get("WORLD_SIZE", "1") != "1":
        raise MsembError(
            "-m is not supported under torchrun, whose processes train one model; "
            "use a Hydra launcher to distribute a sweep"
        )
    out = arguments.get_sweep_directory()
    resume, overwrite = arguments.is_true("resume"), arguments.is_true("overwrite")
    has_custom_layout = arguments.get_hydra_override("hydra.sweep.subdir") is not None or "${" in (
        arguments.get_hydra_override("hydra.sweep.dir") or ""
    )
    # With a custom layout, only a job knows its directory, and it refuses to replace a checkpoint there.
    sweep_exists = bool(out and not has_custom_layout and list_job_directories(expand_home(out)))
    if resume and not (sweep_exists or (has_custom_layout and out and expand_home(out).is_dir())):
        raise MsembError("resume=true requires out=, the directory of the sweep to resume")
    if sweep_exists and not (resume or overwrite):
        raise MsembError(
            f"out={out} already contains a sweep; resume it with resume=true, replace it with overwrite=true, "
            "or choose another out="
        )
    if arguments.raw_values.get("corpus") == STDIN:
        raise MsembError("corpus=-: a pipe can be read only once, so a sweep requires the corpus in a file")


def _run_job(job: "Job") -> float | None:
    """Train one model, and return the objective's value for a sweeper, if there is an objective."""
    # In a later job of a sweep, freezing would retain the garbage of the earlier ones.
    with nullcontext() if "torch" in sys.modules else freeze_new_objects():
        from msemb.api.postprocessing import train_and_postprocess

    in_sweep = job.concurrent_job_count is not None
    settings = resolve_train_settings(job.overrides | _get_sweep_overrides(job))
    try:
        model = train_and_postprocess(settings, default_parent=Path(_DEFAULT_PARENT))
    except KeyboardInterrupt as interrupt:
        if in_sweep:
            out = shlex.quote(str(job.sweep_directory))
            interrupt.args = (f"Interrupted. To resume, repeat the sweep's command with resume=true out={out}",)
        raise
    if model is None:  # Under torchrun, only rank 0 gets the model.
        return None
    assert model.checkpoint is not None
    summary = model.checkpoint.summary
    print("\n".join([*format_summary_lines(summary), f"Checkpoint: {model.name}"]), flush=True)
    if not in_sweep:
        print(_format_next_command(model.name))
        if summary.split_word_count:
            print(f"  or: msemb senses ckpt={shlex.quote(model.name)}")
    if summary.objective_score is None:
        return None
    return math.nan if (value := summary.objective_score["value"]) is None else value


def _get_sweep_overrides(job: "Job") -> dict[str, Any]:
    """Return the additional overrides for a job of a sweep."""
    from msemb.checkpoint.storage import MANIFEST_FILE, is_checkpoint
    from msemb.devices import count_usable_cores

    if job.concurrent_job_count is None:
        return {}
    overrides: dict[str, Any] = {}
    directory = Path(job.overrides["out"])
    if not is_checkpoint(directory):  # A resumed sweep may have jobs that never started.
        overrides["resume"] = False
    elif (directory / MANIFEST_FILE).stat().st_mtime_ns > job.first_start_time_ns:  # The job was requeued.
        overrides["resume"] = True
    if job.concurrent_job_count > 1:
        overrides["threads"] = job.overrides.get("threads") or max(1, count_usable_cores() // job.concurrent_job_count)
        overrides["progress"] = job.overrides.get("progress", False)
    return overrides


def _format_next_command(checkpoint_directory: Path | str) -> str:
    command = "python evaluate.py" if Path(sys.argv[0]).name == "train.py" else "msemb evaluate"
    return f"Next: {command} ckpt={shlex.quote(str(checkpoint_directory))}"
