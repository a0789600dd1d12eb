"""Print the table of sense quality in docs/results.md: one column per group of checkpoints, with mean and deviation.

    python benchmarks/sense_quality.py 'anchored=runs/seed*' control=runs/random --probes benchmarks/probes

benchmarks/probes holds model-labelled probes that no setting was tuned on; sense_probes.py describes the format.
"""

from collections import defaultdict
from pathlib import Path
from statistics import mean, stdev

from _common import create_argument_parser, get_score_value, print_table
from sense_probes import score_probes

import msemb
from msemb.inference import find_models

OBJECTIVES = {
    "Lexical substitution, GAP": "semeval2007-lexsub/all/local_sim/gap",
    "The same with global vectors": "semeval2007-lexsub/all/global_sim/gap",
    "Outlier accuracy": "outliers-25-7-1-8/all/max_sim/accuracy",
    "Outlier accuracy with global vectors": "outliers-25-7-1-8/all/global_sim/accuracy",
    "CoarseWSD-20 `test`, ARI": "coarsewsd20/test/induced/ari",
    "WSIatScale, ARI": "wsiatscale-annotated/all/induced/ari",
    "SemEval-2010, ARI": "semeval2010-task14/all/induced/ari",
    "SemEval-2010, geometric mean": "semeval2010-task14/all/induced/geometric_mean",
    **{f"WiC `{measure}`": f"wic/test/{measure}" for measure in ("sense_overlap", "context_sim")},
    **{
        f"SCWS `test`, `{measure}`": f"scws/test/{measure}"
        for measure in ("avg_sim_c", "local_sim", "global_sim", "context_sim")
    },
    **{f"SCWS `all`, `{measure}`": f"scws/all/{measure}" for measure in ("avg_sim_c", "local_sim", "global_sim")},
    "SimLex-999, global vectors": "simlex999/all/global_sim",
    "MEN, global vectors": "men/all/global_sim",
    "Analogies, global vectors": "google-analogy/all/3cosadd",
}


def score_checkpoint(path: Path, probe_directories: list[Path]) -> dict[str, float]:
    model = msemb.load(path)
    benchmarks = list(dict.fromkeys(objective.split("/")[0] for objective in OBJECTIVES.values()))
    rows = msemb.evaluate(model, benchmarks=benchmarks, bootstrap=0)
    scores = {title: 100 * get_score_value(rows, objective) for title, objective in OBJECTIVES.items()}
    for directory in probe_directories:
        probes = score_probes(model, directory)
        scores[f"{directory.name}: passed, of {len(probes.margins)}"] = probes.passed_count
        scores[f"{directory.name}: false splits, of {len(probes.second_shares)}"] = len(probes.false_splits)
    return scores | {"Largest share": 100 * model.summary["largest_share"]}


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("groups", nargs="+", metavar="TITLE=GLOB")
    parser.add_argument("--probes", nargs="*", type=Path, default=[])
    options = parser.parse_args()
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for title, pattern in (group.split("=", 1) for group in options.groups):
        runs = [score_checkpoint(path, options.probes) for path in find_models(pattern)]
        for measure in runs[0]:
            values = [run[measure] for run in runs]
            cells[measure][title] = f"{mean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")
    print_table({"Measure": measure} | row for measure, row in cells.items())


if __name__ == "__main__":
    main()
