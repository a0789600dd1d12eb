"""Check that an interrupted run resumes without loss. Requires fork, so it does not run on Windows.

python benchmarks/recovery.py kills 50                   # SIGKILL at random times, resume, compare bitwise
python benchmarks/recovery.py signals corpus=wiki.txt    # seconds from a signal to the exit, throughout one run
"""

import hashlib
import logging
import multiprocessing
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

from _common import TRAIN_SCRIPT, print_table, read_summary

import msemb
from msemb.checkpoint.storage import LOCK_FILE, MANIFEST_FILE
from msemb.settings import list_model_names

SMALL_SETTINGS = {
    "corpus": "sample",
    "dim": 32,
    "epochs": 2,
    "min_count": 20,
    "threads": 1,
    "device": "cpu",
    "progress": False,
}
CHECKPOINT_FILE_COUNT = 3
SIGNAL_DELAY_RANGE_SECONDS = 2, 6


def hash_tensors(model: msemb.Model) -> str:
    tensors = sorted(model.checkpoint.tensors.items())
    return hashlib.sha256(b"".join(tensor.numpy().tobytes() for _, tensor in tensors)).hexdigest()


def check_kills(kill_count: int) -> None:
    rng, counts, names = random.Random(0), Counter(), cycle(sorted(set(list_model_names()) - {"contextual"}))
    msemb.train(model="mssg", **SMALL_SETTINGS)  # caches the corpus and loads the kernels before forking
    expected_hashes, seconds = {}, {}
    for name in sorted(set(list_model_names()) - {"contextual"}):
        start = time.perf_counter()
        expected_hashes[name] = hash_tensors(msemb.train(model=name, **SMALL_SETTINGS))
        seconds[name] = time.perf_counter() - start
    name = next(names)
    while counts["kills"] < kill_count:
        with tempfile.TemporaryDirectory() as directory:
            settings = SMALL_SETTINGS | {"model": name, "out": directory, "save_every": 0.02}
            process = multiprocessing.get_context("fork").Process(target=msemb.train, kwargs=settings)
            process.start()
            process.join(rng.uniform(0, 2 * seconds[name]))  # frequent saves make the run longer
            process.kill()
            process.join()
            if process.exitcode == 0:
                continue
            assert process.exitcode == -signal.SIGKILL
            file_names = {path.name for path in Path(directory).iterdir()}
            has_checkpoint = MANIFEST_FILE in file_names
            counts["kills"] += 1
            counts["during a save"] += len(file_names - {LOCK_FILE}) != (CHECKPOINT_FILE_COUNT if has_checkpoint else 0)
            counts["before the first checkpoint"] += not has_checkpoint
            counts["loaded"] += has_checkpoint and len(msemb.load(directory)) > 0
            resumed_model = msemb.train(**settings | {"save_every": 300}, resume=bool(file_names))
            counts["bitwise equal"] += hash_tensors(resumed_model) == expected_hashes[name]
        name = next(names)
    print_table([counts])
    sys.exit(counts["bitwise equal"] < kill_count)


def time_signals(overrides: list[str]) -> None:
    """Stop and resume one run until it finishes. The delay grows with each attempt, so that the run does finish."""
    rng, rows, is_finished = random.Random(0), [], False
    with tempfile.TemporaryDirectory() as directory:
        while not is_finished:
            command = [sys.executable, TRAIN_SCRIPT, *overrides, f"out={directory}", f"resume={bool(rows)}"]
            stop_signal = (signal.SIGINT, signal.SIGTERM)[len(rows) % 2]
            with subprocess.Popen([*command, "progress=false"], stderr=subprocess.PIPE, text=True) as process:
                if not any(line.startswith(("Training", "Resuming")) for line in process.stderr):
                    sys.exit(f"train.py exited with code {process.wait()} before training started")
                time.sleep(rng.uniform(*SIGNAL_DELAY_RANGE_SECONDS) + 2 * len(rows))
                start = time.perf_counter()
                process.send_signal(stop_signal)
                process.communicate()
                seconds = time.perf_counter() - start
            summary = read_summary(directory)
            is_finished = summary["finished"]
            progress = {key: (summary["progress"] or {}).get(key, "") for key in ("position", "fitted_batches")}
            row = {"signal": stop_signal.name, **progress, "exit code": process.returncode, "seconds to exit": seconds}
            rows.append(row)
            print(row, file=sys.stderr)
    print_table(rows)


if __name__ == "__main__":
    logging.getLogger("msemb").setLevel(logging.ERROR)
    match sys.argv[1:]:
        case ["kills", kill_count]:
            check_kills(int(kill_count))
        case ["signals", *overrides]:
            time_signals(overrides)
        case _:
            sys.exit(__doc__)
