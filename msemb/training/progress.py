"""Progress bars, and the timer that measures `train_seconds`."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from msemb.checkpoint import TrainingProgress
from msemb.training.run import RunContext


class TrainingTimer:
    """Adds the time spent inside `measure_time` to `progress.elapsed_seconds`."""

    def __init__(self, progress: TrainingProgress) -> None:
        self._progress = progress
        self._start_time: float | None = None

    @contextmanager
    def measure_time(self) -> Iterator[None]:
        self._start_time = time.monotonic() - self._progress.elapsed_seconds
        yield
        self.update_progress()
        self._start_time = None

    def update_progress(self) -> None:
        """Include the measurement in progress, if there is one."""
        if self._start_time is not None:
            self._progress.elapsed_seconds = time.monotonic() - self._start_time


def create_progress_bar(
    run: RunContext, title: str, *, total: int, initial: int, unit: str, units_per_step: float = 1
) -> tqdm:
    """Return a bar that is updated in steps and shows its rate in `unit`. Only rank 0 displays it."""
    bar = _ScaledProgressBar(
        desc=title,
        total=total,
        initial=initial,
        unit=f" {unit}",
        bar_format="{desc} {percentage:3.0f}%|{bar}| {rate_fmt}{postfix}, {remaining} left",
        disable=not (run.settings.progress and run.process_group.is_main_process),
        mininterval=0.5 if sys.stderr.isatty() else 10,  # A log file keeps every update.
    )
    bar.units_per_step = units_per_step
    return bar


class _ScaledProgressBar(tqdm):
    """Scales the displayed counts and keeps SI prefixes; tqdm's own `unit_scale` does one or the other."""

    units_per_step = 1.0

    @property
    def format_dict(self) -> dict[str, Any]:
        values = super().format_dict
        scaled = {key: values[key] and values[key] * self.units_per_step for key in ("n", "total", "initial", "rate")}
        return values | scaled | {"unit_scale": True}
