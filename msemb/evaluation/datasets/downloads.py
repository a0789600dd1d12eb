"""Locating the files of built-in benchmarks: in the data directory, the cache, online, or gensim's test data."""

import logging
import os
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from msemb.errors import MsembError
from msemb.files import expand_home, get_cache_directory
from msemb.files.checksums import compute_file_sha256
from msemb.files.download import ConnectionLostError, DownloadError, HostUnreachableError, download_file

if TYPE_CHECKING:
    from msemb.evaluation.registry import Benchmark

logger = logging.getLogger(__name__)

MAX_CONSECUTIVE_CONNECTION_FAILURES = 3
"""After this many consecutive files fail with `ConnectionLostError`, their host is not contacted again."""
GENSIM_FALLBACK_FILES = {
    "ws353/combined.tab": "wordsim353.tsv",
    "simlex999/SimLex-999.txt": "simlex999.txt",
    "google-analogy/questions-words.txt": "questions-words.txt",
}


class BenchmarkUnavailableError(MsembError):
    """A benchmark file is missing and cannot be downloaded."""


class BenchmarkFile(NamedTuple):
    relative_path: str
    """The path under the data directory or the cache."""
    url: str
    sha256: str


def list_benchmark_files(name: str, benchmark: "Benchmark") -> list[BenchmarkFile]:
    return [
        BenchmarkFile(benchmark.get_local_path(name, file), f"{benchmark.base_url}/{file}", sha256)
        for file, sha256 in benchmark.files.items()
    ]


def get_data_directory(data_dir: str | None) -> Path | None:
    """Return `data_dir`, or else `$MSEMB_DATA`, or None if neither is set."""
    directory = data_dir or os.environ.get("MSEMB_DATA")
    return expand_home(directory) if directory else None


def get_benchmark_cache_directory() -> Path:
    return get_cache_directory() / "benchmarks"


def compute_sha256(path: Path) -> str | None:
    """Return the checksum of `path`, or None if it can't be read."""
    try:
        return compute_file_sha256(path)
    except OSError:
        return None


class BenchmarkDownloader:
    """Downloads files into a directory, and stops contacting a host that is unreachable."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._failure_counts: dict[str, int] = defaultdict(int)
        self._errors_by_host: dict[str, DownloadError] = {}

    def fetch_file(self, file: BenchmarkFile) -> Path:
        """Return the path of a verified copy of `file`, or raise `DownloadError`."""
        path, host = self._directory / file.relative_path, urlsplit(file.url).netloc
        if compute_sha256(path) == file.sha256:
            return path
        if host in self._errors_by_host:
            raise self._errors_by_host[host]
        try:
            download_file(file.url, path, file.sha256)
        except DownloadError as error:
            failure_count = self._failure_counts[host] + 1 if isinstance(error, ConnectionLostError) else 0
            self._failure_counts[host] = failure_count
            if isinstance(error, HostUnreachableError) or failure_count >= MAX_CONSECUTIVE_CONNECTION_FAILURES:
                self._errors_by_host[host] = error
            raise
        self._failure_counts[host] = 0
        logger.info("Downloaded %s", file.relative_path)
        return path


class BenchmarkFileResolver:
    """Resolves the benchmark files of one evaluation. It downloads nothing if `data_dir` or `MSEMB_DATA` is set."""

    def __init__(self, data_dir: str | None) -> None:
        self._data_directory = get_data_directory(data_dir)
        self._setting_name = "data_dir" if data_dir else "MSEMB_DATA"
        self._downloader = BenchmarkDownloader(get_benchmark_cache_directory())
        if self._data_directory and not self._data_directory.is_dir():
            raise MsembError(f"{self._setting_name}={self._data_directory}: no such directory")

    def resolve_file(self, relative_path: str, url: str, sha256: str) -> Path:
        """Return a local copy of the `BenchmarkFile` with these fields.

        Raises:
            BenchmarkUnavailableError: If there is no copy. Results quote the message, so it has no absolute path.
        """
        if self._data_directory is not None:
            if (path := self._data_directory / relative_path).is_file():
                return path
            reason = f"{relative_path} is missing from {self._setting_name}"
        else:
            try:
                return self._downloader.fetch_file(BenchmarkFile(relative_path, url, sha256))
            except HostUnreachableError as error:
                reason = f"{error}. Run `msemb download` on a connected machine, and set data_dir= to its output"
            except DownloadError as error:
                reason = str(error)
        fallback_name = GENSIM_FALLBACK_FILES.get(relative_path)
        if fallback_name and (fallback_path := _find_gensim_data_file(fallback_name)):
            return fallback_path
        raise BenchmarkUnavailableError(reason)


def _find_gensim_data_file(name: str) -> Path | None:
    """Return the file `name` of gensim's test data, if it is installed. Importing gensim would take a second."""
    spec = find_spec("gensim")
    if spec is None or spec.origin is None:
        return None
    path = Path(spec.origin).parent / "test" / "test_data" / name
    return path if path.is_file() else None
