"""Tables 1 and 2 of the paper that `experiment=paper` reproduces (docs/paper.md)."""

from msemb.evaluation.results import Evaluation
from msemb.evaluation.tasks.similarity import SimilarityTask
from msemb.reports.score_tables import format_benchmark, format_measure
from msemb.reports.tables import Record, Table
from msemb.settings.evaluate import PAPER_WINDOW

PAPER_SUBSET_SUFFIXES = {"all": "", "distinct_words": "\ndistinct"}
"""The subsets that the paper reports, each with the suffix of its column names."""
_METRIC_COLUMNS = {"spearman": "spearman", "pearson": "pearson", "mse": "e", "mse_normalized": "e′"}


def get_similarity_tasks(evaluation: Evaluation, *, prefer_contexts: bool = False) -> dict[str, SimilarityTask]:
    """Return the similarity tasks by benchmark. With `prefer_contexts`, only those with contexts, if there are any."""
    tasks = {
        name: entry.task for name, entry in evaluation.benchmarks.items() if isinstance(entry.task, SimilarityTask)
    }
    contextual_tasks = {name: task for name, task in tasks.items() if task.has_contexts}
    return contextual_tasks if prefer_contexts and contextual_tasks else tasks


def build_dataset_table(evaluation: Evaluation) -> Table:
    """Return Table 1: the size and coverage of each similarity benchmark."""
    records = []
    for name, task in get_similarity_tasks(evaluation).items():
        mask = task.subsets[task.headline_subset]
        pairs = [pair for pair, is_member in zip(task.items, mask.tolist(), strict=True) if is_member]
        covered_count = int((evaluation.benchmarks[name].covered_mask & mask).sum())
        records.append(
            {
                "benchmark": name,
                "pairs": len(pairs),
                "words": len({word.lower() for pair in pairs for word in (pair.word1, pair.word2)}),
                "same-word pairs": sum(pair.word1.lower() == pair.word2.lower() for pair in pairs),
                "contexts": "yes" if task.has_contexts else "no",
                "scale": f"{task.scale[0]:g} to {task.scale[1]:g}" if task.scale else None,
                "pairs covered": covered_count,
                "coverage": covered_count / len(pairs),
            }
        )
    return Table.from_records("Table 1. Data sets and their coverage", records)


def build_measure_table(evaluation: Evaluation) -> Table:
    """Return Table 2: one row per measure and cosine range, for the first context window."""
    benchmarks = get_similarity_tasks(evaluation, prefer_contexts=True)
    records: dict[tuple, Record] = {}
    for score in evaluation.scores:
        key = score.key
        if key.benchmark not in benchmarks:
            continue
        suffix = (PAPER_SUBSET_SUFFIXES | {benchmarks[key.benchmark].headline_subset: ""}).get(key.subset)
        if suffix is None:
            continue
        key_cells: Record = {"ckpt": score.model_name} if len(evaluation.models) > 1 else {}
        if len(benchmarks) > 1:
            key_cells["benchmark"] = key.benchmark
        key_cells |= {"cosine_range": score.cosine_range, "measure": format_measure(key.measure)}
        record = records.setdefault(tuple(key_cells.values()), key_cells)
        record.setdefault("n" + suffix, score.covered_count)
        record.setdefault(_METRIC_COLUMNS[key.metric] + suffix, score.value)
    window = (evaluation.settings.context_window or [PAPER_WINDOW])[0]
    names = ", ".join(map(format_benchmark, benchmarks))
    title = f"Table 2. {names}, window {window}: all pairs, and pairs of distinct words"
    return Table.from_records(title, records.values())
