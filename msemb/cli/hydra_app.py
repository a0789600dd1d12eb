"""Running a command under Hydra, which only collects the user's overrides and launches jobs.

Defaults and presets are applied by `msemb.settings`. In Hydra's config, every setting starts as the placeholder
`${default:KEY}`, so any other value is one that the user set, on the command line or in a config file.
"""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from msemb.cli.hydra_arguments import HydraArguments, quote_string
from msemb.cli.runtime import configure_logging, exit_on_error, suppress_broken_pipe
from msemb.cli.sweep import JobRecord, open_sweep
from msemb.errors import MsembError
from msemb.settings import CONFIG_DIRECTORY, Settings, flatten_dict
from msemb.settings.schema import unflatten_dict
from msemb.settings.train import DEFAULT_MODEL

_PLACEHOLDER_PREFIX = "${default:"


@dataclass(frozen=True)
class Job:
    """One execution of a command, standalone or in a sweep."""

    overrides: dict[str, Any]
    """The values that the user set, by dotted key. In a sweep, `out` is the job's directory."""
    concurrent_job_count: int | None = None
    """The number of jobs that share this machine's cores; None outside a sweep."""
    sweep_directory: Path | None = None
    first_start_time_ns: int = 0
    """In a sweep, when the job first started. Files in `out` that are newer are from before it was requeued."""


def register_settings(
    name: str, settings_class: type[Settings], resolve_settings: Callable[[Mapping[str, Any]], Settings]
) -> None:
    """Register the placeholders of `settings_class` as the config `NAME_settings`, for configs/NAME.yaml to include.

    `resolve_settings` gives a placeholder its value when an interpolation refers to it, as in `negatives=${window}`.
    """

    def get_default(key: str, *, _root_: DictConfig) -> Any:
        literals = {name: value for name, value in _get_raw_overrides(_root_).items() if "${" not in str(value)}
        return resolve_settings(_get_model_override() | literals).to_flat_dict()[key]

    placeholders = {key: f"{_PLACEHOLDER_PREFIX}{key}}}" for key in settings_class.get_specs()}
    ConfigStore.instance().store(f"{name}_settings", unflatten_dict(placeholders), replace=True)
    OmegaConf.register_resolver("default", get_default, replace=True)


def launch_jobs(name: str, arguments: HydraArguments, task: Callable[[Job], Any], default_parent: str) -> Path | None:
    """Call `task` once, or once per job of a sweep, and return the sweep's directory if there is one.

    Args:
        name: The primary config, configs/NAME.yaml.
        arguments: The command line.
        task: The command. Its return value goes to Hydra's sweeper; NaN is returned for a failed job of a sweep.
        default_parent: The directory in which a sweep's directory is created, if `out` is not set.
    """

    def run_single_job(config: DictConfig) -> Any:
        with exit_on_error():  # Hydra would print a traceback.
            return task(Job(_get_overrides(config)))
        return None

    if not arguments.is_sweep:
        _run_hydra(name, run_single_job, [*arguments.overrides, *arguments.options])
        return None

    def run_sweep_job(config: DictConfig) -> Any:
        configure_logging()  # The launcher may have started a new process.
        hydra_config = HydraConfig.get()
        sweep_directory, job_directory = Path(hydra_config.sweep.dir), Path(hydra_config.runtime.output_dir)
        record = JobRecord(number=hydra_config.job.num, sweep_directory=sweep_directory, directory=job_directory)
        with sweep.record_job(record) as start_time_ns, suppress_broken_pipe():
            overrides = _get_overrides(config) | {"out": str(job_directory)}
            return task(Job(overrides, _count_concurrent_jobs(job_count), sweep_directory, start_time_ns))
        return math.nan

    job_count = arguments.count_jobs()
    has_numbered_jobs = arguments.get_hydra_override("hydra.sweep.subdir") is None
    remove_stale_jobs = has_numbered_jobs and arguments.is_true("overwrite") and not arguments.is_true("resume")
    with open_sweep(arguments.get_sweep_directory(), default_parent, remove_stale_jobs) as sweep:
        # A later `hydra.sweep.dir` of the user's takes precedence.
        directory_override = f"hydra.sweep.dir={quote_string(str(sweep.directory))}"
        with _translate_optuna_errors() if arguments.get_hydra_override("hydra/sweeper") == "optuna" else nullcontext():
            _run_hydra(name, run_sweep_job, [directory_override, *arguments.overrides, *arguments.options])
    return sweep.directory


@contextmanager
def _translate_optuna_errors() -> Iterator[None]:
    """Optuna raises `ValueError` for an invalid search space or if no trial completed, so hide its traceback."""
    try:
        with env_override({"HYDRA_FULL_ERROR": "1"}):
            yield
    except (ValueError, HydraException) as error:
        raise MsembError(f"hydra/sweeper=optuna: {error}") from None


def _run_hydra(name: str, task_function: Callable[[DictConfig], Any], argv: Sequence[str]) -> None:
    original_argv, sys.argv = sys.argv, [sys.argv[0], *argv]  # hydra.main reads only sys.argv.
    try:
        hydra.main(str(CONFIG_DIRECTORY), name)(task_function)()
    finally:
        sys.argv = original_argv


def _get_overrides(config: DictConfig) -> dict[str, Any]:
    """Return the values that the user set, by dotted key, with interpolations resolved."""
    overrides = _get_model_override()
    for key in _get_raw_overrides(config):
        value = OmegaConf.select(config, key, throw_on_missing=False)
        overrides[key] = OmegaConf.to_object(value) if OmegaConf.is_config(value) else value
    return overrides


def _get_raw_overrides(config: DictConfig) -> dict[str, Any]:
    values = flatten_dict(OmegaConf.to_container(config, resolve=False))  # type: ignore[arg-type]
    # The root config has Hydra's own settings while Hydra resolves those, as in `hydra.sweep.subdir=${window}`.
    return {
        key: value
        for key, value in values.items()
        if not key.startswith("hydra.") and not str(value).startswith(_PLACEHOLDER_PREFIX)
    }


def _get_model_override() -> dict[str, Any]:
    """Return the choice of the config group `model`, unless it is absent or is the implicit default."""
    hydra_config = HydraConfig.get()
    name = hydra_config.runtime.choices.get("model", DEFAULT_MODEL)
    is_overridden = any(override.startswith("model=") for override in hydra_config.overrides.task)
    return {"model.name": name} if is_overridden or name != DEFAULT_MODEL else {}


def _count_concurrent_jobs(job_count: float) -> int:
    """Return how many of the sweep's `job_count` jobs share this machine's cores.

    Joblib runs `n_jobs` at once, and Submitit's local launcher runs all. Slurm allocates separate cores to each.
    """
    from msemb.devices import count_usable_cores

    launcher, sweeper, core_count = HydraConfig.get().launcher, HydraConfig.get().sweeper, count_usable_cores()
    worker_count = launcher.get("n_jobs") or (core_count if launcher._target_.endswith("LocalLauncher") else 1)
    if worker_count < 0:  # Joblib's convention: -1 means all cores, -2 all but one.
        worker_count += core_count + 1
    batch_size = sweeper.get("n_jobs") or sweeper.get("max_batch_size") or math.inf
    return int(max(1, min(worker_count, batch_size, math.inf if sweeper.get("params") else job_count)))
