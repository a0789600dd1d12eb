"""Loading the tasks that `benchmarks=` lists: built-in benchmarks by name, and user files by path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from msemb.errors import MsembError
from msemb.evaluation.datasets.downloads import BenchmarkFileResolver, BenchmarkUnavailableError, list_benchmark_files
from msemb.evaluation.registry import BENCHMARKS, Benchmark, expand_benchmark_groups, suggest_benchmark
from msemb.evaluation.results import ScoreKey
from msemb.evaluation.score_selection import resolve_objective
from msemb.evaluation.smoke_test import SMOKE_TEST_BENCHMARKS, SMOKE_TEST_NOTE
from msemb.evaluation.target_encoders import ENCODER_MEASURE
from msemb.evaluation.tasks.base import Task
from msemb.evaluation.user_benchmarks import load_user_task
from msemb.files import find_files, to_portable_paths
from msemb.settings.evaluate import EvaluateSettings

_TaskSource = Benchmark | Path | Callable[[], Task]


class NoBenchmarksError(MsembError):
    """Only groups of benchmarks were requested, and none of their members is available."""


@dataclass(frozen=True)
class BenchmarkSuite:
    """Loaded benchmarks, which several evaluations can share."""

    tasks: dict[str, Task]
    """By benchmark name."""
    notes: list[str]
    """Messages about the benchmarks that were skipped, and about the smoke test."""

    def resolve_objective(self, objective: str | None) -> ScoreKey:
        """Return the key that `objective` names. Raise `MsembError` if no task produces such a score."""
        return resolve_objective(self.list_score_keys(), objective)

    def list_score_keys(self) -> list[ScoreKey]:
        return [
            ScoreKey(name, subset, measure, metric)
            for name, task in self.tasks.items()
            for subset in task.subsets
            for measure in [*task.measures, *[ENCODER_MEASURE] * task.supports_encoders]
            for metric in task.metrics
        ]


def load_benchmarks(settings: EvaluateSettings) -> BenchmarkSuite:
    """Load `settings.benchmarks`, and validate `settings.objective` against them.

    An unavailable benchmark is skipped if it was requested through a group, and is an error if it was named.
    If the whole default group is unavailable and there is no objective, the smoke test is loaded instead.

    Args:
        settings: Provides `benchmarks`, `data_dir`, `encoding`, `columns`, `scale` and `objective`.

    Raises:
        NoBenchmarksError: If every benchmark was skipped.
        MsembError: If a name, a file or the objective is invalid.
    """
    requested_names = settings.benchmarks or ["default"]
    resolver = BenchmarkFileResolver(settings.data_dir)
    tasks: dict[str, Task] = {}
    skipped_names_by_reason: dict[str, list[str]] = {}
    for name, source in _resolve_sources(requested_names).items():
        if isinstance(source, Path):
            tasks[name] = load_user_task(source, settings)
            continue
        if not isinstance(source, Benchmark):
            tasks[name] = source()
            continue
        try:
            tasks[name] = _load_builtin_task(name, source, resolver)
        except BenchmarkUnavailableError as error:
            if name in requested_names:
                raise MsembError(f"benchmarks={name}: data files are unavailable: {error}") from None
            skipped_names_by_reason.setdefault(str(error), []).append(name)
    notes = [f"Skipped {', '.join(names)}: {reason}" for reason, names in skipped_names_by_reason.items()]
    if not tasks:
        if list(requested_names) != ["default"] or settings.objective:
            raise NoBenchmarksError("no benchmark is available. " + ". ".join(notes))
        tasks = {name: load_task() for name, load_task in SMOKE_TEST_BENCHMARKS.items()}
    if tasks.keys() & SMOKE_TEST_BENCHMARKS.keys():
        notes.append(SMOKE_TEST_NOTE)
    suite = BenchmarkSuite(tasks, notes)
    suite.resolve_objective(settings.objective)
    return suite


def _resolve_sources(requested_names: Sequence[str]) -> dict[str, _TaskSource]:
    """Expand groups and globs. A user file is named by its stem, or by its portable path if the stem is in use."""
    names = expand_benchmark_groups(requested_names)
    builtin_sources = BENCHMARKS | SMOKE_TEST_BENCHMARKS
    user_files = {name: _find_user_files(name) for name in names if name not in builtin_sources}
    paths = list(chain.from_iterable(user_files.values()))
    portable_paths = dict(zip(paths, to_portable_paths(paths), strict=True))
    # A user's sample.tsv must never be reported as the model-labelled smoke test.
    used_names = SMOKE_TEST_BENCHMARKS.keys() | (BENCHMARKS.keys() & names)
    sources: dict[str, _TaskSource] = {}
    for name in names:
        if name in builtin_sources:
            sources[name] = builtin_sources[name]
        for path in user_files.get(name, []):
            if path not in sources.values():
                candidates = (path.stem, portable_paths[path], f"./{portable_paths[path]}")
                unique_name = next((option for option in candidates if option not in used_names), candidates[-1])
                used_names.add(unique_name)
                sources[unique_name] = path
    return sources


def _find_user_files(pattern: str) -> list[Path]:
    try:
        return find_files(pattern)
    except MsembError:
        hint = suggest_benchmark(pattern)
        raise MsembError(f"benchmarks: {pattern} is neither a benchmark's name nor a file; {hint}") from None


def _load_builtin_task(name: str, benchmark: Benchmark, resolver: BenchmarkFileResolver) -> Task:
    return benchmark.load_task(*(resolver.resolve_file(*file) for file in list_benchmark_files(name, benchmark)))
