"""The directory of a sweep, which has one subdirectory per job, and the outcomes of its jobs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from pydantic import BaseModel

from msemb.errors import MsembError
from msemb.files import create_timestamped_directory, expand_home, redact_paths
from msemb.settings import SWEEP_ERROR_FILE

logger = logging.getLogger(__name__)


class JobRecord(BaseModel, defer_build=True):
    """What a job reports to the parent process. Only the job can resolve the interpolations in its directories."""

    number: int
    sweep_directory: Path
    directory: Path
    error: str | None = None


@dataclass
class Sweep:
    """One invocation of a sweep. It is pickled to the processes that run its jobs.

    `hydra.main` discards job returns, and Hydra's job callbacks run in the launcher's worker processes, so jobs
    report to the parent process through the file system.
    """

    directory: Path
    records_directory: Path
    """Temporary, and uniquely named. It has one `JobRecord` per job that this invocation started."""

    @contextmanager
    def record_job(self, record: JobRecord) -> Iterator[int]:
        """Register a job. Log and record any exception instead of raising it, so that the other jobs still run.

        Yields:
            The time, as an `st_mtime_ns`, at which the job first started. A requeued job keeps its first value.
        """
        # In the job's directory, because a job on a cluster may outlive the parent process and `records_directory`.
        start_marker = record.directory / f"{self.records_directory.name}-{record.number}"
        with suppress(FileExistsError):
            start_marker.touch(exist_ok=False)
        error_file = record.directory / SWEEP_ERROR_FILE
        error_file.unlink(missing_ok=True)
        self._write_record(record)
        try:
            yield start_marker.stat().st_mtime_ns
        except KeyboardInterrupt:
            start_marker.unlink(missing_ok=True)
            raise
        except Exception as error:
            logger.error("error: %s: %s", record.directory, error, exc_info=not isinstance(error, MsembError))
            record.error = str(error) or type(error).__name__
            self._write_record(record)
            error_file.write_text(f"{redact_paths(record.error)}\n", encoding="utf-8")
        start_marker.unlink(missing_ok=True)  # Not reached on SystemExit, with which Submitit requeues a job.

    def read_records(self) -> list[JobRecord]:
        records = (JobRecord.model_validate_json(path.read_bytes()) for path in self.records_directory.iterdir())
        return sorted(records, key=lambda record: record.number)

    def _write_record(self, record: JobRecord) -> None:
        with suppress(FileNotFoundError):  # The parent process has exited.
            (self.records_directory / str(record.number)).write_text(record.model_dump_json(), encoding="utf-8")


def list_job_directories(sweep_directory: Path) -> list[Path]:
    """Return the subdirectories that have the default, numeric names."""
    with suppress(OSError):
        return sorted(path for path in sweep_directory.iterdir() if path.name.isdecimal() and path.is_dir())
    return []


@contextmanager
def open_sweep(out: str, default_parent: str, remove_stale_jobs: bool) -> Iterator[Sweep]:
    """Create the sweep's directory. On exit, raise one `MsembError` that lists all failed jobs, if there are any.

    Args:
        out: The sweep's directory, or an ancestor of it; empty for a new one under `default_parent`. On exit,
            `Sweep.directory` is the directory that the jobs used.
        default_parent: The parent directory of automatically named sweeps.
        remove_stale_jobs: Whether to remove, after a successful sweep, the checkpoints of job directories that this
            invocation didn't use. They are left from a longer sweep, and would be ranked with the new ones.
    """
    directory = expand_home(out) if out else create_timestamped_directory(default_parent, "sweep")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        # Inside the sweep's directory, because the nodes of a cluster may share no other.
        temporary_directory = TemporaryDirectory(prefix=".jobs-", dir=directory.absolute(), ignore_cleanup_errors=True)
    except OSError as error:
        raise MsembError(f"out={out} is not writable: {error.strerror}") from None
    with temporary_directory:
        sweep = Sweep(directory, Path(temporary_directory.name))
        try:
            yield sweep
        except (Exception, SystemExit):  # The sweeper stopped, and the jobs' errors may explain why.
            _raise_job_errors(sweep.read_records())
            raise
        finally:
            if records := sweep.read_records():
                sweep.directory = records[0].sweep_directory
                _redact_hydra_config(sweep.directory)
    _raise_job_errors(records)
    if records and remove_stale_jobs:
        from msemb.checkpoint.storage import remove_checkpoint

        used_directories = {record.directory.resolve() for record in records}
        for job_directory in list_job_directories(sweep.directory):
            if job_directory.resolve() not in used_directories:
                (job_directory / SWEEP_ERROR_FILE).unlink(missing_ok=True)
                remove_checkpoint(job_directory)


def _redact_hydra_config(sweep_directory: Path) -> None:
    """Remove the absolute paths from Hydra's record of the sweep, which users share along with the checkpoints."""
    path = sweep_directory / "multirun.yaml"
    with suppress(OSError):  # Not every sweeper writes it.
        config = yaml.safe_load(path.read_text("utf-8"))
        path.write_text(yaml.safe_dump(_redact_values(config), sort_keys=False, allow_unicode=True), encoding="utf-8")


def _redact_values(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _redact_values(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(_redact_values, node))
    return redact_paths(node, [node] if Path(node).is_absolute() else []) if isinstance(node, str) else node


def _raise_job_errors(records: list[JobRecord]) -> None:
    if failures := [record for record in records if record.error]:
        reasons = "".join(f"\n{record.directory}: {record.error}" for record in failures)
        raise MsembError(f"{len(failures)} of the runs in {records[0].sweep_directory} failed:{reasons}") from None
