"""Train and score every model and control, and write the tables of docs/results.md and docs/performance.md.

    python benchmarks/results.py wiki66/ wiki16.txt
    python benchmarks/results.py wiki66/ wiki16.txt --only 'mssg*' 'em'

Each finished run is cached as a JSON file in --directory, so the script can be restarted, and instances with different
--only patterns can run in parallel. Runs use one thread, and are timed in CPU seconds.
"""

import json
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import torch
from _common import ROOT, create_argument_parser
from results_page import BASELINES, PROBE_TITLES, SEEDS, TUNING_GRID, RunResult, compute_tuning_score, write_tables

import msemb
from msemb.corpus import Tokenizer, read_corpus
from msemb.evaluation import run_evaluation
from msemb.settings.evaluate import resolve_evaluate_settings

BENCHMARKS = ["scws", "wic", "semeval2010-task14", "ws353", "simlex999", "men", "google-analogy"]
PAGE_PATHS = [ROOT / "docs" / name for name in ("results.md", "performance.md")]
BASE_SETTINGS = {"threads": 1, "device": "cpu", "progress": False}
SMALL_SETTINGS = {"dim": 100, "epochs": 3}


@dataclass
class Experiment:
    """The runs behind the page. A run that depends on another starts it, unless its result is cached."""

    corpus: str
    small_corpus: str
    cache_directory: Path
    pseudoword_count: int

    def build_plan(self) -> dict[str, Callable[[], RunResult]]:
        """Return every run by name, in order of priority."""
        run_full, run_tuned = self._run_full, self._run_tuned
        run_small = partial(self._run_with_pseudowords, corpus=self.small_corpus, **SMALL_SETTINGS)
        anchored_checkpoint = self.cache_directory / "anchored-checkpoint"
        plan = {
            "anchored": partial(run_full, "anchored", bootstrap=1000, checkpoint_directory=anchored_checkpoint),
            "anchored-random": partial(self._run_random_anchored, anchored_checkpoint),
            "anchored-pseudowords": partial(self._run_with_pseudowords, "anchored", self.corpus),
            "skipgram": partial(run_full, "skipgram"),
            "mssg": partial(run_tuned, "mssg"),
            "skipgram-tuned": partial(run_tuned, "skipgram"),
            "skipgram-wide": self._run_wide_skipgram,
        }
        plan |= {model: partial(run_tuned, model) for model in BASELINES if model not in plan}
        plan["mssg-random"] = partial(run_tuned, "mssg", random_senses=True)
        plan["anchored-small"] = partial(run_small, "anchored")
        for seed in SEEDS[1:]:
            for model, run_model in ("anchored", run_full), ("skipgram", run_full), ("mssg", run_tuned):
                plan[f"{model}-seed{seed}"] = partial(run_model, model, seed=seed)
        for model, candidates in TUNING_GRID.items():
            for index, settings in enumerate(candidates):
                plan[f"{model}-sweep{index}"] = partial(run_small, model, **settings)
        return plan

    def load_or_run(self, name: str) -> RunResult:
        path = self.cache_directory / f"{name}.json"
        if not path.exists():
            temporary_path = path.with_suffix(f".{os.getpid()}")
            temporary_path.write_text(json.dumps(self.build_plan()[name]()), "utf-8")
            temporary_path.replace(path)
            print(f"Finished {name}", flush=True)
        return json.loads(path.read_text("utf-8"))

    def _run_full(
        self, model_name: str, bootstrap: int = 0, checkpoint_directory: Path | None = None, **settings: Any
    ) -> RunResult:
        model, cpu_seconds = train_model(self.corpus, model_name, **settings)
        if checkpoint_directory:
            model.save(checkpoint_directory, overwrite=True)
        probes = [] if "seed" in settings else list(PROBE_TITLES)
        return evaluate_model(model, BENCHMARKS + probes, bootstrap) | {"cpu_seconds": cpu_seconds}

    def _run_tuned(self, model_name: str, **settings: Any) -> RunResult:
        candidates = TUNING_GRID[model_name]
        sweep_runs = [self.load_or_run(f"{model_name}-sweep{index}") for index in range(len(candidates))]
        scores = list(map(compute_tuning_score, sweep_runs))
        return self._run_full(model_name, **candidates[scores.index(max(scores))], **settings)

    def _run_with_pseudowords(self, model_name: str, corpus: str, **settings: Any) -> RunResult:
        """Score pseudowords and the SCWS dev subset, so that each tuning run also serves as a pseudoword run."""
        model, _ = train_model(corpus, model_name, pseudowords=self.pseudoword_count, **settings)
        result = evaluate_model(model, ["scws"])
        return result | {"rows": [row for row in result["rows"] if row["subset"] == "dev"]}

    def _run_random_anchored(self, checkpoint_directory: Path) -> RunResult:
        """Run the random-sense control on the vectors of the `anchored` run, then delete that run's checkpoint."""
        self.load_or_run("anchored")
        init = checkpoint_directory if checkpoint_directory.exists() else None
        result = self._run_full("anchored", init=init, random_senses=True)
        shutil.rmtree(checkpoint_directory, ignore_errors=True)
        return result | {"cpu_seconds": None}

    def _run_wide_skipgram(self) -> RunResult:
        """Run skip-gram with as many parameters in its word vectors as `anchored` has in its word and sense vectors."""
        anchored = self.load_or_run("anchored")
        summary = anchored["summary"]
        dim = summary["settings"]["dim"] * (1 + anchored["listed_senses"] / summary["vocabulary"])
        return self._run_tuned("skipgram", dim=round(dim))


def train_model(corpus: str, model_name: str, **settings: Any) -> tuple[msemb.Model, float]:
    """Return the trained model and its CPU seconds, which exclude caching the corpus and compiling the kernels."""
    read_corpus(corpus, Tokenizer(), progress=False)
    msemb.train([list("abcdefgh")] * 100, model_name, **BASE_SETTINGS)
    start = time.process_time()
    model = msemb.train(corpus, model_name, **BASE_SETTINGS, **settings)
    return model, time.process_time() - start


def evaluate_model(model: msemb.Model, benchmarks: list[str], bootstrap: int = 0) -> RunResult:
    torch.set_num_threads(1)
    evaluation = run_evaluation(model, resolve_evaluate_settings({"benchmarks": benchmarks, "bootstrap": bootstrap}))
    return {
        "summary": model.summary,
        "listed_senses": int(model.lexicon.stored_sense_counts.sum()),
        "rows": [score.to_dict() for score in evaluation.scores],
        "tests": [test.to_dict() for test in evaluation.paired_tests],
    }


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("corpus")
    parser.add_argument("small_corpus", help="the corpus for the baselines' tuning sweep and pseudowords")
    parser.add_argument("--directory", type=Path, default=ROOT / "results" / "page", help="the cache of run results")
    parser.add_argument("--pages", type=Path, nargs="*", default=PAGE_PATHS)
    parser.add_argument(
        "--only", nargs="*", default=["*"], help="glob patterns of runs, in order; with none, only write the pages"
    )
    parser.add_argument("--pseudowords", type=int, default=200)
    options = parser.parse_args()
    experiment = Experiment(options.corpus, options.small_corpus, options.directory, options.pseudowords)
    options.directory.mkdir(parents=True, exist_ok=True)
    corpora, corpora_path = f"{options.corpus}\n{options.small_corpus}\n", options.directory / "corpora.txt"
    if corpora_path.exists() and corpora_path.read_text("utf-8") != corpora:
        parser.error(f"--directory={options.directory} has results for other corpora, listed in {corpora_path}")
    corpora_path.write_text(corpora, "utf-8")
    for name in [name for pattern in options.only for name in experiment.build_plan() if fnmatch(name, pattern)]:
        experiment.load_or_run(name)
    results = {path.stem: experiment.load_or_run(path.stem) for path in options.directory.glob("*.json")}
    for page_path in options.pages:
        write_tables(page_path, results)


if __name__ == "__main__":
    main()
