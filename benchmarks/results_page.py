"""Build the tables of the docs from the run results that results.py caches. Unfinished runs are omitted."""

import re
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from _common import format_overrides, format_table, get_score_value

RunResult = dict[str, Any]
"""The JSON content of one cached run."""
TableRows = Iterator[dict[str, Any]]

SEEDS = (1, 2, 3)
SINGLE_SENSE_MODELS = ("skipgram", "cbow")
BASELINES = (*SINGLE_SENSE_MODELS, "mssg", "np_mssg", "ms_cbow", "huang", "em", "crp")
TUNING_GRID = {
    model: [{}, {"window": 3, "negatives": 10}] + ([] if model in SINGLE_SENSE_MODELS else [{"senses": 2}])
    for model in BASELINES
}
PROBE_TITLES = {"trec": "TREC", "sst2": "SST-2", "wnut17": "WNUT-17", "wikigold": "WikiGold"}
RUN_TITLES = (
    {"anchored": "`anchored`"}
    | {model: f"`{model}`" for model in BASELINES}
    | {"skipgram": "`skipgram`, defaults", "skipgram-tuned": "`skipgram`, tuned", "skipgram-wide": "`skipgram`, wide"}
    | {"anchored-random": "`anchored`, random senses", "mssg-random": "`mssg`, random senses"}
)
SCWS_COLUMNS = {
    f"`{measure}`{suffix}": f"scws/{subset}/{measure}"
    for suffix, subset, measures in [
        ("", "all", ("global_sim", "local_sim", "avg_sim_c", "random_sim", "context_sim")),
        (", test", "test", ("global_sim", "local_sim")),
    ]
    for measure in measures
}
SENSE_COLUMNS = {
    **{f"WiC `{measure}`": f"wic/test/{measure}" for measure in ("sense_overlap", "same_sense", "context_sim")},
    "SemEval ARI": "semeval2010-task14/all/induced/ari",
    "V-measure": "semeval2010-task14/all/induced/v_measure",
    "Paired F": "semeval2010-task14/all/induced/paired_f",
}
WORD_COLUMNS = {
    "WS353": "ws353/all/global_sim",
    "SimLex": "simlex999/all/global_sim",
    "MEN": "men/all/global_sim",
    "Analogies": "google-analogy/all/3cosadd",
}


def compute_tuning_score(run: RunResult) -> float:
    """Return the mean of two SCWS dev scores. `local_sim` alone would reward collapsed senses."""
    return mean(get_score_value(run["rows"], f"scws/dev/{measure}") for measure in ("local_sim", "avg_sim_c"))


def write_tables(page_path: Path, runs: dict[str, RunResult]) -> None:
    """Replace the text between each <!-- NAME --> and <!-- end --> in the page with the table of that name."""
    tables = {
        "scws": iter_score_rows(runs, SCWS_COLUMNS),
        "gains": iter_paired_test_rows(runs),
        "senses": iter_score_rows(runs, SENSE_COLUMNS, requires_senses=True),
        "pseudowords": iter_pseudoword_rows(runs),
        "probes": iter_probe_rows(runs),
        "words": iter_score_rows(runs, WORD_COLUMNS),
        "size": iter_size_rows(runs),
        "time": iter_time_rows(runs),
        "sweep": iter_sweep_rows(runs),
    }

    def render_section(match: re.Match[str]) -> str:
        return f"<!-- {match[1]} -->\n{format_table(tables[match[1]])}<!-- end -->"

    page = re.sub(r"<!-- (\w+) -->.*?<!-- end -->", render_section, page_path.read_text("utf-8"), flags=re.DOTALL)
    page_path.write_text(page, "utf-8")


def group_runs_by_model(
    runs: dict[str, RunResult], requires_senses: bool = False
) -> Iterator[tuple[str, list[RunResult]]]:
    """Yield each model's title and its runs, one per seed."""
    for name, title in RUN_TITLES.items():
        if name in runs and (runs[name]["listed_senses"] or not requires_senses):
            yield title, [run for run_name, run in sorted(runs.items()) if run_name.partition("-seed")[0] == name]


def get_sweep_runs(runs: dict[str, RunResult], model: str) -> list[RunResult]:
    """Return the tuning runs of `model`, or an empty list if any is unfinished."""
    names = [f"{model}-sweep{index}" for index in range(len(TUNING_GRID[model]))]
    return [runs[name] for name in names] if runs.keys() >= set(names) else []


def format_mean_score(seed_runs: list[RunResult], objective: str) -> str:
    values = [100 * get_score_value(run["rows"], objective) for run in seed_runs]
    return f"{mean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")


def iter_score_rows(runs: dict[str, RunResult], objectives: dict[str, str], requires_senses: bool = False) -> TableRows:
    for title, seed_runs in group_runs_by_model(runs, requires_senses):
        cells = {column: format_mean_score(seed_runs, objective) for column, objective in objectives.items()}
        yield {"Model": title} | cells


def iter_paired_test_rows(runs: dict[str, RunResult]) -> TableRows:
    for test in runs.get("anchored", {}).get("tests", []):
        if (test["benchmark"], test["measure"]) == ("scws", "local_sim"):
            yield {
                "Subset": f"`{test['subset']}`",
                "Pairs": test["n"],
                "`local_sim` minus": f"`{test['other_measure']}`",
                "Difference": f"{100 * test['difference']:+.1f}",
                "95% interval": f"{100 * test['low']:+.1f} to {100 * test['high']:+.1f}",
                "p": f"{test['p_holm']:.3f}",
            }


def iter_pseudoword_rows(runs: dict[str, RunResult]) -> TableRows:
    best_runs = [("anchored", runs.get(name)) for name in ("anchored-pseudowords", "anchored-small")]
    for model in BASELINES:
        best_runs.append((model, max(get_sweep_runs(runs, model), key=compute_tuning_score, default=None)))
    for model, run in best_runs:
        if run and model != "cbow":
            cells = {
                f"{row['ratio']}:1": f"{100 * row['accuracy']:.1f} / {100 * row['ari']:.0f}"
                for row in run["summary"]["pseudowords"]["by_ratio"]
            }
            yield {"Model": f"`{model}`", "Tokens": f"{run['summary']['tokens'] / 1e6:.0f}M"} | cells


def iter_probe_rows(runs: dict[str, RunResult]) -> TableRows:
    for title, (run, *_) in group_runs_by_model(runs):
        measures = ["global_vectors", "sense_vectors"] if run["listed_senses"] else ["global_vectors"]
        yield {"Model": title} | {
            column: " → ".join(format_mean_score([run], f"{name}/test/{measure}") for measure in measures)
            for name, column in PROBE_TITLES.items()
        }


def iter_size_rows(runs: dict[str, RunResult]) -> TableRows:
    for title, seed_runs in group_runs_by_model(runs):
        summary = seed_runs[0]["summary"]
        yield {
            "Model": title,
            "Dimensions": summary["settings"]["dim"],
            "Split words": f"{summary['split_words']:,}",
            "Senses": f"{seed_runs[0]['listed_senses']:,}",
            "Largest share": f"{summary['largest_share']:.2f}" if summary["largest_share"] else "",
        }


def iter_time_rows(runs: dict[str, RunResult]) -> TableRows:
    for title, seed_runs in group_runs_by_model(runs):
        if all(cpu_seconds := [run["cpu_seconds"] for run in seed_runs]):
            yield {"Model": title, "CPU seconds": round(mean(cpu_seconds))}


def iter_sweep_rows(runs: dict[str, RunResult]) -> TableRows:
    for model, candidates in TUNING_GRID.items():
        if scores := list(map(compute_tuning_score, get_sweep_runs(runs, model))):
            titles = [
                f"`{' '.join(format_overrides(settings))}`" if settings else "Defaults" for settings in candidates
            ]
            cells = [f"**{100 * score:.1f}**" if score == max(scores) else f"{100 * score:.1f}" for score in scores]
            yield {"Model": f"`{model}`"} | dict(zip(titles, cells, strict=True))
