"""Utilities for the benchmark scripts: measuring a subprocess, scoring a model and printing a table."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msemb
from msemb.evaluation import Score, select_objective_score
from msemb.reports.tables import Table

ROOT = Path(__file__).parent.parent
TRAIN_SCRIPT = ROOT / "train.py"
GENSIM_PYTHON = os.environ.get("GENSIM_PYTHON")
"""The interpreter of an environment that has gensim."""
GENSIM_HINT = "To compare with gensim, set GENSIM_PYTHON to the interpreter of an environment that has it."
QUALITY_OBJECTIVES = {
    "WS353": "ws353/all/global_sim",
    "SimLex": "simlex999/all/global_sim",
    "MEN": "men/all/global_sim",
    "SCWS": "scws/all/global_sim",
    "Analogy": "google-analogy/all/3cosadd",
}
SENSE_QUALITY_OBJECTIVES = {"avg_sim_c": "scws/all/avg_sim_c", "local_sim": "scws/all/local_sim"}
UNSET_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
"""These would restrict OpenBLAS to the kernels of an older processor."""


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    """The peak resident set size of the command's largest process."""
    output: str
    """Standard output and standard error, interleaved."""


def measure_command(command: Sequence[Any], *, exclude_mapped_files: bool = False, **environment: Any) -> Measurement:
    """Run `command` in a subprocess and measure it. If it fails, print its output and exit.

    Args:
        command: The program and its arguments, converted with `str`.
        exclude_mapped_files: Whether to exclude file-backed pages from the peak memory, which is then sampled from the
            main process every 10 ms. Requires Linux.
        environment: Additional environment variables.
    """
    variables = {name: value for name, value in os.environ.items() if name not in UNSET_VARIABLES}
    variables |= {name: str(value) for name, value in environment.items()}
    launcher = [sys.executable, Path(__file__).with_name("_launcher.py"), json.dumps(exclude_mapped_files)]
    result = subprocess.run([*launcher, *map(str, command)], env=variables, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        sys.exit(result.returncode)
    return Measurement(*json.loads(result.stdout))


def measure_gensim(operation: str, **arguments: Any) -> tuple[dict[str, float], Measurement]:
    """Run an operation of `_gensim_peer.py` with `GENSIM_PYTHON`. Return its result and the process's measurement."""
    script_path = Path(__file__).with_name("_gensim_peer.py")
    measurement = measure_command([GENSIM_PYTHON, script_path, operation, json.dumps(arguments, default=str)])
    return json.loads(measurement.output.splitlines()[-1]), measurement


def create_argument_parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def format_overrides(settings: Mapping[str, Any]) -> list[str]:
    return [f"{key}={value}" for key, value in settings.items()]


def read_summary(checkpoint_directory: Path | str) -> dict[str, Any]:
    return json.loads(Path(checkpoint_directory, "summary.json").read_text("utf-8"))


def get_score_value(rows: Iterable[Mapping[str, Any]], objective: str) -> float:
    """Return the value that `objective` selects from `rows`, a result of `msemb.evaluate`."""
    return select_objective_score([Score.from_dict(row) for row in rows], objective).value


def evaluate_quality(model: msemb.Model, device: str = "cpu") -> dict[str, float]:
    """Return Spearman or accuracy x 100 for the global vectors, and SCWS sense measures if `model` has senses."""
    benchmarks = [objective.split("/")[0] for objective in QUALITY_OBJECTIVES.values()]
    rows = msemb.evaluate(model, benchmarks=benchmarks, bootstrap=0, device=device)
    objectives = QUALITY_OBJECTIVES | (SENSE_QUALITY_OBJECTIVES if model.lexicon.stored_sense_counts.any() else {})
    return {column: 100 * get_score_value(rows, objective) for column, objective in objectives.items()}


def format_table(rows: Iterable[Mapping[str, Any]]) -> str:
    """Return a Markdown table with one column per key. Cells may contain Markdown."""
    records = ({column: _format_value(value) for column, value in row.items()} for row in rows)
    return Table.from_records("", records).to_markdown(escape=False)


def print_table(rows: Iterable[Mapping[str, Any]]) -> None:
    print(format_table(rows), end="", flush=True)


def _format_value(value: Any) -> str:
    return f"{value:,.{2 if abs(value) < 10 else 1}f}" if isinstance(value, float) else str(value)
