"""Time training while varying one factor at a time: model, dim, window, threads and line length.

    python benchmarks/training_grid.py wiki.txt

Each row times a complete train.py command, with the corpus cached and the kernels compiled.
"""

import sys
import tempfile
from itertools import batched
from pathlib import Path
from typing import Any

from _common import TRAIN_SCRIPT, create_argument_parser, format_overrides, measure_command, print_table, read_summary

from msemb.files import open_text
from msemb.settings import list_model_names

BASE_SETTINGS = {
    "model": "skipgram",
    "dim": 300,
    "window": 5,
    "negatives": 5,
    "epochs": 3,
    "threads": 2,
    "device": "cpu",
}
WARMUP_SETTINGS = BASE_SETTINGS | {"dim": 16, "epochs": 1}
"""For untimed runs that fill the corpus and kernel caches."""
VARIATIONS = [
    *(
        {"model": name}
        for name in sorted(set(list_model_names()) - {"contextual"}, key=lambda name: (name != "skipgram", name))
    ),
    *({"dim": dim} for dim in (50, 77, 128)),
    *({"window": window} for window in (2, 10)),
    {"threads": 1},
]
LINE_LENGTHS = (5, 5000)


def measure_training(settings: dict[str, Any]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as directory:
        measurement = measure_command([sys.executable, TRAIN_SCRIPT, *format_overrides(settings), f"out={directory}"])
        return {
            "M words/s": read_summary(directory)["words_per_second"] / 1e6,
            "Command, s": measurement.seconds,
            "Peak MB": round(measurement.peak_megabytes),
        }


def rewrap_text(source: str, words_per_line: int, output_path: Path) -> None:
    with open_text(source, "utf-8") as input_file, output_path.open("w", encoding="utf-8") as output_file:
        words = (word for line in input_file for word in line.split())
        output_file.writelines(" ".join(line) + "\n" for line in batched(words, words_per_line))


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("corpus")
    corpus = parser.parse_args().corpus
    for overrides in ({"model": "mssg"}, {"model": "anchored"}, {"corpus": corpus}):
        measure_training(WARMUP_SETTINGS | overrides)
    rows = []
    for variation in VARIATIONS:
        label = f"`{format_overrides(variation)[0]}`"
        rows.append({"Change": label} | measure_training(BASE_SETTINGS | variation | {"corpus": corpus}))
    for line_length in LINE_LENGTHS:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "wrapped.txt")
            rewrap_text(corpus, line_length, path)
            measure_training(WARMUP_SETTINGS | {"corpus": path})
            label = f"Lines of {line_length:,} words"
            rows.append({"Change": label} | measure_training(BASE_SETTINGS | {"corpus": path}))
    print_table(rows)


if __name__ == "__main__":
    main()
