"""An ordered parallel map for pure-Python parsing.

`multiprocessing` is unsuitable in a library: it reruns a script that lacks a `__main__` guard, and refuses to start
from a daemon process. These workers are ordinary subprocesses that exchange pickles through their standard streams.
"""

import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import islice, starmap
from queue import SimpleQueue
from typing import Any

from msemb.errors import MsembError

# Starting the workers takes about as long as this many jobs.
_SERIAL_JOB_COUNT = 4
_MAX_WORKER_COUNT = 32
_WORKER_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve_jobs; serve_jobs()"


def map_in_subprocesses[Result](function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
    """Yield `function(*job)` for each of `jobs`, in order, using every core. At most two jobs per core are pending."""
    jobs = iter(jobs)
    worker_count = _count_workers()
    yield from starmap(function, islice(jobs, _SERIAL_JOB_COUNT if worker_count > 1 else None))
    idle_workers: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def run_job(job: tuple[Any, ...]) -> Result:
        worker: Any = idle_workers.get()
        try:
            pickle.dump((function, job), worker.stdin)
            worker.stdin.flush()
            result: Result = pickle.load(worker.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise MsembError(f"A parser process exited with status {worker.wait()}; it may be out of memory") from None
        finally:
            idle_workers.put(worker)
        return result

    with ThreadPoolExecutor(worker_count) as threads, ExitStack() as stack:
        pending: deque[Future[Result]] = deque()
        for index, job in enumerate(jobs):
            if index < worker_count:
                idle_workers.put(_start_worker(stack))
            pending.append(threads.submit(run_job, job))
            if len(pending) > 2 * worker_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def serve_jobs() -> None:
    """Run jobs from standard input until it is closed, which also happens if the parent is killed."""
    with suppress(EOFError, BrokenPipeError, KeyboardInterrupt, pickle.UnpicklingError):
        while True:
            function, job = pickle.load(sys.stdin.buffer)
            pickle.dump(function(*job), sys.stdout.buffer)
            sys.stdout.buffer.flush()


def _count_workers() -> int:
    from joblib import cpu_count  # Unlike os.process_cpu_count, it respects a container's CPU quota.

    return min(cpu_count(), _MAX_WORKER_COUNT)


def _start_worker(stack: ExitStack) -> "subprocess.Popen[bytes]":
    # In its own session, a worker doesn't receive the terminal's Ctrl-C. The parent stops it.
    command = [sys.executable, "-c", _WORKER_PROGRAM, *map(str, sys.path)]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    stack.callback(_stop_worker, worker)
    return worker


def _stop_worker(worker: "subprocess.Popen[bytes]") -> None:
    worker.kill()
    with suppress(OSError), worker:  # Closes the pipes, which may have unsent data, and waits.
        pass
