"""Time `msemb evaluate` commands, and compare the speed of analogy scoring with gensim's.

python benchmarks/evaluation_speed.py CHECKPOINT [PART ...]

The parts are default, analogies, everything and paper; all of them run by default. Requires $MSEMB_DATA or network
access. gensim runs only if $GENSIM_PYTHON names an interpreter that has it.
"""

import sys
import tempfile
import time
from pathlib import Path

from _common import GENSIM_HINT, GENSIM_PYTHON, measure_command, measure_gensim

import msemb
from msemb.settings.evaluate import EvaluateSettings

ANALOGY_VOCAB_SIZE = EvaluateSettings().analogy_words


def time_command(checkpoint: str, *overrides: str) -> None:
    with tempfile.TemporaryDirectory() as output_directory:
        measurement = measure_command(
            [sys.executable, "-m", "msemb", "evaluate", f"ckpt={checkpoint}", f"out={output_directory}", *overrides]
        )
    label = " ".join(["msemb evaluate", *overrides])
    print(f"{label}: {measurement.seconds:.1f} s, {measurement.peak_megabytes:,.0f} MB")


def time_analogies(checkpoint: str) -> None:
    """Time both libraries from reading the questions, with vectors in memory. msemb adds 3CosMul and intervals."""
    model, evaluate = msemb.load(checkpoint), msemb.evaluate  # The lazy import of `evaluate` is not timed.
    start = time.perf_counter()
    row = evaluate(model, benchmarks=["google-analogy"], device="cpu")[0]
    seconds = time.perf_counter() - start
    print(f"{row['n']:,} analogies among {ANALOGY_VOCAB_SIZE:,} words: {seconds:.2f} s, accuracy {row['value']:.5f}")
    if not GENSIM_PYTHON:
        print(GENSIM_HINT)
        return
    with tempfile.TemporaryDirectory() as directory:
        vectors_path = Path(directory, "vectors.bin")
        model.export(vectors_path, vectors="global")
        result, _ = measure_gensim("analogies", vectors_path=vectors_path, vocab_size=ANALOGY_VOCAB_SIZE)
    ratio = result["seconds"] / seconds
    print(f"gensim: {result['seconds']:.2f} s, {ratio:.1f} times as long, accuracy {result['accuracy']:.5f}")


PARTS = {
    "default": time_command,
    "analogies": time_analogies,
    "everything": lambda checkpoint: time_command(checkpoint, "benchmarks=all"),
    "paper": lambda checkpoint: time_command(checkpoint, "experiment=paper"),
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] in ("-h", "--help") or not set(sys.argv[2:]) <= set(PARTS):
        sys.exit(__doc__)
    for part_name in sys.argv[2:] or PARTS:
        PARTS[part_name](sys.argv[1])
