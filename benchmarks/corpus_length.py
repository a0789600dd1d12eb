"""Check that training time grows with corpus length, and that memory does not.

    python benchmarks/corpus_length.py wiki66/ model=skipgram dim=16 epochs=1

Runs train.py twice with an empty cache: on the corpus, and on ten copies of it with ten times the min_count. Peak
memory is sampled every 10 ms, and excludes file-backed pages such as the memory-mapped token ids. Requires Linux, and
disk space for those ids.
"""

import sys
import tempfile
from pathlib import Path

from _common import TRAIN_SCRIPT, format_overrides, measure_command, print_table, read_summary

from msemb.files import find_files
from msemb.settings import TrainSettings


def measure_training(corpus: str, copy_count: int, overrides: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as directory:
        corpus_directory, output_directory = Path(directory, "corpus"), Path(directory, "run")
        corpus_directory.mkdir()
        for index, path in enumerate(find_files(corpus) * copy_count):
            (corpus_directory / f"{index:06}-{path.name}").symlink_to(path.absolute())
        min_count = copy_count * TrainSettings().min_count
        settings = {"corpus": corpus_directory, "out": output_directory, "min_count": min_count, "progress": "false"}
        command = [sys.executable, TRAIN_SCRIPT, *format_overrides(settings), *overrides]
        measurement = measure_command(command, exclude_mapped_files=True, MSEMB_CACHE=directory)
        summary = read_summary(output_directory)
    return {
        "tokens": summary["tokens"],
        "words": summary["vocabulary"],
        "CPU seconds": measurement.cpu_seconds,
        "peak MB": measurement.peak_megabytes,
    }


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] in ("-h", "--help"):
        sys.exit(__doc__)
    print_table(measure_training(sys.argv[1], copy_count, sys.argv[2:]) for copy_count in (1, 10))
