"""Train msemb and gensim with the same settings, and print speed, peak memory and quality.

    export GENSIM_PYTHON=gensim-env/bin/python
    python benchmarks/training_speed.py wiki.txt
    python benchmarks/training_speed.py wiki.txt --cases skipgram:300 mssg:300 --seeds 1 2 3

Each run is a complete command in a new process. msemb starts from plain text and an empty corpus cache, with its
kernels compiled. gensim runs in its fastest mode, corpus_file, on pretokenized text; that tokenization is not timed.
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

from _common import (
    GENSIM_HINT,
    GENSIM_PYTHON,
    TRAIN_SCRIPT,
    Measurement,
    create_argument_parser,
    evaluate_quality,
    format_overrides,
    measure_command,
    measure_gensim,
    print_table,
    read_summary,
)

import msemb
from msemb.corpus import Tokenizer
from msemb.files import open_text


def run_msemb(settings: dict[str, Any], directory: Path) -> dict[str, float]:
    checkpoint_directory = directory / "checkpoint"
    command = [sys.executable, TRAIN_SCRIPT, *format_overrides(settings), f"out={checkpoint_directory}", "device=cpu"]
    measurement = measure_command(command, MSEMB_CACHE=directory / "cache")
    return build_metrics(read_summary(checkpoint_directory)["words_per_second"], measurement, checkpoint_directory)


def run_gensim(settings: dict[str, Any], directory: Path) -> dict[str, float]:
    tokens_path, vectors_path, tokenizer = directory / "tokens.txt", directory / "vectors.bin", Tokenizer()
    with open_text(settings["corpus"], "utf-8") as input_file, tokens_path.open("w", encoding="utf-8") as output_file:
        output_file.writelines(" ".join(tokenizer.tokenize(line)) + "\n" for line in input_file)
    result, measurement = measure_gensim(
        "training", settings=settings, corpus_path=tokens_path, output_path=vectors_path
    )
    return build_metrics(result["words_per_second"], measurement, vectors_path)


def build_metrics(words_per_second: float, measurement: Measurement, model_path: Path) -> dict[str, float]:
    return {
        "M words/s": words_per_second / 1e6,
        "Command, s": measurement.seconds,
        "Peak MB": measurement.peak_megabytes,
    } | evaluate_quality(msemb.load(model_path))


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--cases", nargs="+", default=["skipgram:300", "mssg:300", "skipgram:50", "cbow:300"])
    parser.add_argument("--trainers", nargs="+", default=["gensim", "msemb"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=3)
    options = parser.parse_args()
    if "gensim" in options.trainers and not GENSIM_PYTHON:
        parser.error(f"{GENSIM_HINT} Otherwise, pass --trainers msemb.")
    base_settings = {"window": 5, "negatives": 5, "sample": 1e-4, "lr": 0.05}
    base_settings |= {"corpus": options.corpus, "threads": options.threads, "epochs": options.epochs}

    with tempfile.TemporaryDirectory() as directory:  # compiles the kernels
        measure_command([sys.executable, TRAIN_SCRIPT, "model=skipgram", "epochs=1", f"out={directory}", "device=cpu"])
    rows: dict[tuple[str, str, str], dict[str, Any]] = {}
    for msemb_model, dim in (case.split(":") for case in options.cases):
        gensim_model = "cbow" if msemb_model.endswith("cbow") else "skipgram"
        for trainer, model, run_trainer in (("gensim", gensim_model, run_gensim), ("msemb", msemb_model, run_msemb)):
            if trainer not in options.trainers or (trainer, model, dim) in rows:
                continue
            runs = []
            for seed in options.seeds:
                settings = base_settings | {"model": model, "dim": int(dim), "seed": seed}
                with tempfile.TemporaryDirectory() as directory:
                    runs.append(run_trainer(settings, Path(directory)))
                print(trainer, model, dim, seed, json.dumps(runs[-1]), file=sys.stderr, flush=True)
            row = rows[trainer, model, dim] = {"Trainer": f"{trainer} {model}", "dim": dim}
            row |= {key: mean(run[key] for run in runs) for key in runs[0]}
            if baseline := rows.get(("gensim", gensim_model, dim)):
                row["x gensim, training"] = row["M words/s"] / baseline["M words/s"]
                row["x gensim, command"] = baseline["Command, s"] / row["Command, s"]
    print_table(rows.values())
    print(f"\nImporting torch takes {measure_command([sys.executable, '-c', 'import torch']).peak_megabytes:.0f} MB.")


if __name__ == "__main__":
    main()
