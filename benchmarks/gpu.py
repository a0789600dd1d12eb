"""Run the GPU tests, then train with each GPU engine beside engine=fused, and print speed and quality.

    python benchmarks/gpu.py wiki16.txt
    python benchmarks/gpu.py wiki16.txt --device cpu --epochs 3 --dim 50 --models mssg   # engine=torch, on a CPU

Each GPU run follows an untimed one-epoch run, which loads CUDA's libraries. The default model trains at its default
settings on the corpus repeated four times. It needs no network if $MSEMB_DATA names a directory of benchmarks.
"""

import argparse
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

import torch
from _common import ROOT, create_argument_parser, evaluate_quality, print_table

import msemb
from msemb.devices import count_usable_cores
from msemb.files import find_files, open_text

GPU_TEST_PATHS = [
    "tests/training/test_triton_engine.py",
    "tests/training/test_engines.py",
    "tests/contexts/test_device_stream.py",
    "tests/evaluation/test_gpu.py",
    "tests/models/test_anchored.py",
]
DEFAULT_MODEL_REPEAT_COUNT = 4


def measure_training(corpus: Any, name: str, seed: int, **settings: Any) -> tuple[msemb.Model, dict[str, float]]:
    """Return the trained model, and its row of speeds and scores."""
    if settings["device"] != "cpu":
        msemb.train(corpus, name, progress=False, **settings | {"epochs": 1})
    start = time.perf_counter()
    model = msemb.train(corpus, name, seed=seed, progress=False, **settings)
    speeds = {
        "M words/s": model.summary["words_per_second"] / 1e6,
        "Training, s": model.summary["train_seconds"],
        "Call, s": time.perf_counter() - start,
    }
    return model, speeds | evaluate_quality(model, settings["device"])


def write_repeated_corpus(corpus: str, path: Path) -> Path:
    with path.open("w", encoding="utf-8") as output:
        for source in find_files(corpus) * DEFAULT_MODEL_REPEAT_COUNT:
            with open_text(source) as file:
                shutil.copyfileobj(file, output)
    return path


def compare_engines(name: str, options: argparse.Namespace) -> msemb.Model:
    """Print one row per engine for the model `name`, and return the last trained model."""
    rows, corpus, settings = [], options.corpus, {"dim": options.dim, "epochs": options.epochs}
    with TemporaryDirectory() as directory:
        if name == "anchored":
            corpus = write_repeated_corpus(corpus, Path(directory, "repeated.txt"))
            settings = {"min_count": 5 * DEFAULT_MODEL_REPEAT_COUNT}
        for engine in options.engines:
            device, runs = "cpu" if engine == "fused" else options.device, []
            for seed in options.seeds:
                model, row = measure_training(corpus, name, seed, engine=engine, device=device, **settings)
                runs.append(row)
            means = {column: mean(run[column] for run in runs) for column in runs[0]}
            rows.append({"Model": name, "Engine": f"{engine}, {device}"} | means)
    print()
    print_table(rows)
    return model


def compare_evaluation_devices(model: msemb.Model, gpu: str) -> None:
    cpu_rows, gpu_rows = (msemb.evaluate(model, bootstrap=0, device=device) for device in ("cpu", gpu))
    pairs = zip(cpu_rows, gpu_rows, strict=True)
    differences = [abs(first["value"] - second["value"]) for first, second in pairs if first["value"] is not None]
    print(f"\nEvaluated on the GPU, {len(differences)} scores are within {max(differences):.6f} of the CPU's.")


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("corpus", help="plain text")
    parser.add_argument("--models", nargs="+", default=["skipgram", "cbow", "mssg", "anchored"])
    parser.add_argument("--engines", nargs="+", help="default: fused, torch and, on a GPU, triton")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--dim", type=int, default=128)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--skip-tests", action="store_true")
    options = parser.parse_args()
    is_gpu = options.device != "cpu"
    if is_gpu and not torch.cuda.is_available():
        parser.error(f"--device={options.device}: PyTorch sees no GPU")
    options.engines = options.engines or ["fused", "torch", *["triton"] * is_gpu]
    test_status = 0
    if is_gpu and not options.skip_tests:
        test_status = subprocess.call([sys.executable, "-m", "pytest", "-q", *GPU_TEST_PATHS], cwd=ROOT)
    hardware = f"{torch.cuda.get_device_name(options.device)}, " if is_gpu else ""
    print(f"{hardware}{count_usable_cores()} CPU cores, PyTorch {torch.__version__}")
    for name in options.models:
        model = compare_engines(name, options)
    if is_gpu:
        compare_evaluation_devices(model, options.device)
    sys.exit("The GPU tests failed." if test_status else 0)


if __name__ == "__main__":
    main()
