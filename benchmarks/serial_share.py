"""Measure the share of training's CPU time that holds the GIL or a lock, and project the speed-up of more threads.

    python benchmarks/serial_share.py wiki.txt --models skipgram cbow mssg

A profiling timer interrupts the running thread, and a compiled signal handler records whether it holds the GIL. The
centroids' row locks are left out, because they exclude only a thread on the same row, which then does other work.
The projection is Amdahl's law, so it ignores memory bandwidth and the traffic between caches. Requires Linux.
"""

import ctypes
import signal
import threading
import time
from typing import Any
from unittest.mock import patch

import numba
import numpy as np
from _common import create_argument_parser, print_table
from numba.core.cgutils import voidptr_t
from numba.extending import intrinsic

from msemb.checkpoint import TrainingProgress
from msemb.settings import TrainSettings, resolve_train_settings
from msemb.training.pipeline import run_training

SETTINGS = {"window": 5, "negatives": 5, "threads": 1, "device": "cpu", "progress": False}
SAMPLING_INTERVAL_SECONDS = 0.001
PROJECTED_THREAD_COUNT = 16


class TimedLock:
    """A lock that adds the CPU time for which any instance is held to `TimedLock.seconds`."""

    seconds = 0.0

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        self._lock.acquire()
        self._start_time = time.thread_time()

    def __exit__(self, *_: object) -> None:
        TimedLock.seconds += time.thread_time() - self._start_time
        self._lock.release()


class GilSampler:
    """Counts the profiling timer's interrupts in `counts`: [without the GIL, with the GIL]."""

    def __init__(self) -> None:
        self.counts = np.zeros(2, np.int64)
        function_address = ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p).value
        holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(function_address or 0)
        counts_address = self.counts.ctypes.data

        @numba.cfunc("void(int32)")
        def record_sample(_: int) -> None:
            numba.carray(_convert_to_pointer(counts_address), 2, np.int64)[holds_gil()] += 1

        self._handler = record_sample

    def __enter__(self) -> None:
        ctypes.CDLL(None).signal(signal.SIGPROF, ctypes.c_void_p(self._handler.address))
        signal.setitimer(signal.ITIMER_PROF, SAMPLING_INTERVAL_SECONDS, SAMPLING_INTERVAL_SECONDS)

    def __exit__(self, *_: object) -> None:
        signal.setitimer(signal.ITIMER_PROF, 0)


@intrinsic
def _convert_to_pointer(_: Any, address: Any) -> Any:
    return numba.types.voidptr(address), lambda _, builder, __, arguments: builder.inttoptr(arguments[0], voidptr_t)


def measure_shares(settings: TrainSettings, sampler: GilSampler) -> dict[str, Any]:
    """Train, and return the shares between the first and last chunks; with online senses, those after the warm-up."""
    snapshots: dict[bool, list[tuple[float, ...]]] = {}

    def record_snapshot(_: TrainSettings, progress: TrainingProgress) -> None:
        snapshot = (*sampler.counts.tolist(), TimedLock.seconds, time.process_time())
        snapshots.setdefault(progress.senses_started, []).append(snapshot)

    with sampler, patch("msemb.models.online_senses.Lock", TimedLock):
        run_training(settings, progress_callback=record_snapshot)
    first, *_, last = snapshots[max(snapshots)]
    free_count, gil_count, lock_seconds, cpu_seconds = np.subtract(last, first).tolist()
    gil_share, lock_share = gil_count / (free_count + gil_count), lock_seconds / cpu_seconds
    return {
        "Model": settings.model.name,
        "Samples": round(free_count + gil_count),
        "GIL, %": 100 * gil_share,
        "Lock, %": 100 * lock_share,
        f"Projected speed-up, {PROJECTED_THREAD_COUNT} threads": PROJECTED_THREAD_COUNT
        / (1 + (PROJECTED_THREAD_COUNT - 1) * (gil_share + lock_share)),
    }


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--models", nargs="+", default=["skipgram", "cbow", "mssg"])
    parser.add_argument("--dim", type=int, default=300)
    parser.add_argument("--epochs", type=int, default=1)
    options = parser.parse_args()
    overrides = SETTINGS | {"corpus": options.corpus, "dim": options.dim, "epochs": options.epochs}
    sampler = GilSampler()
    print_table(
        measure_shares(resolve_train_settings(overrides | {"model.name": name}), sampler) for name in options.models
    )


if __name__ == "__main__":
    main()
