"""Time the use of a trained model: queries, tagging, loading vector files, and the report.

python benchmarks/usage_speed.py CHECKPOINT TEXT [PART ...]

The parts are queries, tagging, loading and report; all of them run by default. The vocabulary must contain "bank".
The report requires $MSEMB_DATA or network access. Its rendering is timed if `chromium` is on PATH. Loading is
compared with gensim's if $GENSIM_PYTHON names an interpreter that has it.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

from _common import GENSIM_HINT, GENSIM_PYTHON, Measurement, measure_command, measure_gensim

import msemb

SENTENCE = "we sat on the bank of the river all afternoon, and watched the boats go past on their way to the sea"
OUTPUT_SUFFIXES = ("txt", "jsonl", "csv")
LOADING_VOCAB_SIZES = (1000, 50_000)
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


def measure_subcommand(name: str, model: msemb.Model, *overrides: str) -> Measurement:
    return measure_command([sys.executable, "-m", "msemb", name, f"ckpt={model.name}", *overrides])


def measure_median_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    return statistics.median(timeit.repeat(function, "import gc; gc.enable()", number=1, repeat=repeat_count))


def time_queries(model: msemb.Model, text_path: Path, directory: Path) -> None:
    command_seconds = statistics.median(measure_subcommand("senses", model, "word=bank").seconds for _ in range(3))
    print(f"msemb senses word=bank: {command_seconds:.2f} s")
    queries = {
        "senses": (lambda: model.senses("bank"), 3),
        "neighbors of a word": (lambda: model.neighbors("bank"), 30),
        "neighbors of a sense": (lambda: model.neighbors("bank", 0), 30),
        "disambiguate": (lambda: model.disambiguate("bank", SENTENCE), 500),
    }
    for name, (query, repeat_count) in queries.items():
        print(f"{name}: {1e3 * measure_median_seconds(query, repeat_count):.2f} ms")


def time_tagging(model: msemb.Model, text_path: Path, directory: Path) -> None:
    with text_path.open(encoding="utf-8") as file:
        lines = file.readlines()
    sample_lines, sample_path = lines[: len(lines) // 10], directory / "sample.txt"
    sample_path.write_text("".join(sample_lines), encoding="utf-8")
    line_lengths = [len(model.tokenizer.tokenize(line)) for line in lines]
    total_count, sample_count = sum(line_lengths), sum(line_lengths[: len(sample_lines)])
    for (input_path, word_count), suffix in product(
        [(sample_path, sample_count), (text_path, total_count)], OUTPUT_SUFFIXES
    ):
        output_path = directory / f"tagged.{suffix}"
        measurement = measure_subcommand("tag", model, f"input={input_path}", f"out={output_path}")
        output_path.unlink()
        print(
            f"msemb tag, {word_count:,} words to .{suffix}: {measurement.seconds:.1f} s, "
            f"{word_count / measurement.seconds:,.0f} words/s, {measurement.peak_megabytes:,.0f} MB"
        )
    for method in model.tag, model.embed:
        # Each call is reported, because one of them may load the compiled tokenizer.
        run_seconds = [measure_median_seconds(partial(method, sample_lines)) for _ in range(3)]
        rates = ", ".join(f"{sample_count / seconds:,.0f}" for seconds in run_seconds)
        milliseconds = 1e3 * measure_median_seconds(partial(method, SENTENCE), 500)
        print(f"model.{method.__name__}, {sample_count:,} words, in three calls: {rates} words/s")
        print(f"model.{method.__name__}, one sentence: {milliseconds:.2f} ms")


def time_loading(model: msemb.Model, text_path: Path, directory: Path) -> None:
    path = directory / "vectors.txt"
    for words in (model.words[:vocab_size] for vocab_size in LOADING_VOCAB_SIZES):
        vectors = model.lexicon.global_vectors[: len(words)].numpy()
        lines = (f"{word} {' '.join(map(str, vector))}\n" for word, vector in zip(words, vectors, strict=True))
        path.write_text(f"{len(words)} {model.dim}\n{''.join(lines)}", encoding="utf-8")
        repeat_count = 5 if len(words) < 10_000 else 1
        seconds = measure_median_seconds(lambda: msemb.load(path), repeat_count)
        print(f"word2vec text, {len(words):,} words: {seconds:.3f} s")
        if GENSIM_PYTHON:
            result, _ = measure_gensim("loading", vectors_path=path, repeat_count=repeat_count)
            print(f"gensim: {result['seconds']:.3f} s, {result['seconds'] / seconds:.1f} times as long")
    if not GENSIM_PYTHON:
        print(GENSIM_HINT)


def time_report(model: msemb.Model, text_path: Path, directory: Path) -> None:
    page_path = directory / "report.html"
    seconds = measure_subcommand("report", model, f"out={page_path}").seconds
    print(f"msemb report: {seconds:.1f} s, {page_path.stat().st_size / 1e6:.1f} MB")
    if chromium := shutil.which("chromium"):
        flags = [*CHROMIUM_FLAGS.split(), f"--user-data-dir={directory / 'profile'}"]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        command = [chromium, *flags, f"--screenshot={directory / 'page.png'}", page_path.as_uri()]
        seconds = measure_median_seconds(lambda: subprocess.run(command, capture_output=True, check=True), 3)
        print(f"Chromium, from launch to a screenshot of the page: {seconds:.2f} s")


PARTS = {"queries": time_queries, "tagging": time_tagging, "loading": time_loading, "report": time_report}


def main() -> None:
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(PARTS):
        sys.exit(__doc__)
    model = msemb.load(sys.argv[1])
    with tempfile.TemporaryDirectory() as directory:
        for part_name in sys.argv[3:] or PARTS:
            PARTS[part_name](model, Path(sys.argv[2]), Path(directory))


if __name__ == "__main__":
    main()
