"""Measure the speed and peak memory of reading a corpus.

    python benchmarks/reading.py wiki.txt                  # uncached and cached reads, and passages
    python benchmarks/reading.py wiki.txt --long-line 1000 # 1,000 MB of it as one line, and wrapped

Each read runs in a new process with an empty cache.
"""

# _common is not imported: it loads PyTorch, which would dominate the peak memory of a read.
import argparse
import multiprocessing
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, pairwise
from pathlib import Path
from statistics import median

from _launcher import get_peak_megabytes

from msemb.corpus import Tokenizer, read_corpus
from msemb.files import find_files, open_text

PASSAGE_COUNT = 3000


def measure_read(source: str | list[str], tokenizer: Tokenizer) -> dict[str, float]:
    """Return the seconds of each step, the token count, and the peak memory of the uncached read."""
    with tempfile.TemporaryDirectory() as cache_directory:
        os.environ["MSEMB_CACHE"] = cache_directory
        timestamps = [time.perf_counter()]
        read_corpus([["load", "the", "kernels"], "and their tables"], tokenizer)
        timestamps.append(time.perf_counter())
        read_corpus(source, tokenizer)
        timestamps.append(time.perf_counter())
        peak_megabytes = get_peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))
        corpus = read_corpus(source, tokenizer)
        corpus.vocabulary(min_count=5)
        timestamps.append(time.perf_counter())
        corpus.occurrences(len(corpus.counts) // 100)
        timestamps.append(time.perf_counter())
        positions = range(0, len(corpus.ids), max(len(corpus.ids) // PASSAGE_COUNT, 1))
        corpus.passages(position for position in positions if corpus.ids[position] >= 0)
        timestamps.append(time.perf_counter())
    steps = ("startup", "read", "cached", "occurrences", "passages")
    seconds = {step: stop - start for step, (start, stop) in zip(steps, pairwise(timestamps), strict=True)}
    return seconds | {"token_count": corpus.token_count, "peak_megabytes": peak_megabytes}


def print_medians(label: str, source: str | list[str], tokenizer: Tokenizer, repeat_count: int) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = [pool.submit(measure_read, source, tokenizer).result() for _ in range(repeat_count)]
    medians = {name: median(run[name] for run in runs) for name in runs[0]}
    million_tokens, read_seconds, startup_seconds = medians["token_count"] / 1e6, medians["read"], medians["startup"]
    print(
        f"{label}: {million_tokens:.1f} M tokens in {read_seconds:.2f} s, "
        f"{million_tokens / read_seconds:.1f} M tokens/s "
        f"({million_tokens / (read_seconds + startup_seconds):.1f} with {startup_seconds:.2f} s of startup), "
        f"peak {medians['peak_megabytes']:.0f} MB\n"
        f"  from the cache {medians['cached']:.3f} s, one word's occurrences {medians['occurrences']:.3f} s, "
        f"{PASSAGE_COUNT:,} passages {medians['passages']:.2f} s"
    )


def write_repeated_text(sources: list[str], output_path: Path, megabytes: int, line_separator: str) -> None:
    """Repeat the text of `sources` until it reaches `megabytes`, replacing each newline with `line_separator`."""
    with output_path.open("w", encoding="utf-8") as output_file:
        for path in cycle(find_files(sources)):
            with open_text(path) as input_file:
                while chunk := input_file.read(1 << 20):
                    output_file.write(chunk.replace("\n", line_separator))
                    if output_file.tell() >= megabytes * 1e6:
                        return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", nargs="+", help="files, directories or globs, or `sample`")
    parser.add_argument("--tokenizer", default="words")
    parser.add_argument("--token-pattern")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--long-line", type=int, metavar="MB", help="compare one line of this size with wrapped text")
    options = parser.parse_args()
    tokenizer = Tokenizer(options.tokenizer, pattern=options.token_pattern)
    if options.long_line is None:
        source = options.corpus if len(options.corpus) > 1 else options.corpus[0]
        print_medians(" ".join(options.corpus), source, tokenizer, options.repeats)
        return
    for label, line_separator in (("wrapped", "\n"), ("one line", " ")):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "text.txt"
            write_repeated_text(options.corpus, path, options.long_line, line_separator)
            print_medians(label, str(path), tokenizer, options.repeats)


if __name__ == "__main__":
    main()
