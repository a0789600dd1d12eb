"""`msemb download`."""

import logging
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msemb.cli.runtime import run_command
from msemb.errors import MsembError
from msemb.files import write_atomically
from msemb.settings.download import DownloadSettings

if TYPE_CHECKING:
    from msemb.evaluation.datasets.downloads import BenchmarkFile

logger = logging.getLogger(__name__)


def main(argv: Sequence[str]) -> None:
    run_command("download", DownloadSettings, _download_benchmarks, argv)


def _download_benchmarks(settings: DownloadSettings) -> None:
    from msemb.evaluation.datasets import downloads
    from msemb.evaluation.registry import BENCHMARKS
    from msemb.files.download import DownloadError

    names = _expand_benchmark_names(settings.benchmarks or ["default"])
    data_directory = downloads.get_data_directory(settings.data_dir)
    directory = data_directory or downloads.get_benchmark_cache_directory()
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MsembError(f"{directory}: can't create the directory: {error.strerror}") from None
    downloader = downloads.BenchmarkDownloader(directory)
    failed_paths_by_reason: dict[str, list[str]] = {}
    public_names = [name for name in names if name in BENCHMARKS]  # The smoke test is bundled.
    files = dict.fromkeys(
        file for name in public_names for file in downloads.list_benchmark_files(name, BENCHMARKS[name])
    )
    for file in files:
        if data_directory:
            _back_up_modified_file(data_directory, file)
        try:
            downloader.fetch_file(file)
        except DownloadError as error:
            failed_paths_by_reason.setdefault(str(error), []).append(file.relative_path)
    if failed_paths_by_reason:
        failed_count = sum(map(len, failed_paths_by_reason.values()))
        details = "".join(f"\n  {', '.join(paths)}: {reason}" for reason, paths in failed_paths_by_reason.items())
        raise MsembError(f"{failed_count} of {len(files)} files could not be downloaded to {directory}:{details}")
    print(f"Available offline: {', '.join(names)}.")
    print(f"Use them with: msemb evaluate {shlex.quote(f'data_dir={directory}')}")


def _expand_benchmark_names(requested_names: Sequence[str]) -> list[str]:
    from msemb.evaluation import registry

    names = registry.expand_benchmark_groups(requested_names)
    for name in names:
        if name not in registry.BENCHMARKS and name not in registry.BENCHMARK_GROUPS["sample"]:
            raise MsembError(f"benchmarks: {name} is not a built-in benchmark; {registry.suggest_benchmark(name)}")
    return names


def _back_up_modified_file(data_directory: Path, file: "BenchmarkFile") -> None:
    """Copy a file that the download would replace: in a data directory, it may be the user's own version."""
    from msemb.evaluation.datasets.downloads import compute_sha256

    path = data_directory / file.relative_path
    if (sha256 := compute_sha256(path)) and sha256 != file.sha256:
        backup_path = path.with_name(f"{path.name}.{sha256[:8]}.bak")
        with write_atomically(backup_path, binary=True, overwrite=True) as backup_file:
            backup_file.write(path.read_bytes())
        logger.warning("%s differs from the published file; it is backed up as %s", path, backup_path.name)
