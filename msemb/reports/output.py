"""The output of an evaluation: the terminal summary and the result files."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msemb.evaluation.model_loading import to_portable_names
from msemb.evaluation.results import Evaluation
from msemb.files import to_portable_values
from msemb.reports.output_directory import write_output_directory
from msemb.reports.paper_tables import build_dataset_table, build_measure_table, get_similarity_tasks
from msemb.reports.predictions import iter_predictions_csv
from msemb.reports.ranking import build_ranking_table, build_seed_table
from msemb.reports.score_tables import build_score_tables, format_benchmark, format_score_measure
from msemb.reports.tables import Table
from msemb.reports.verdicts import build_verdict_lines, format_encoder_verdicts, format_headline_verdicts

_PATH_KEYS = ("benchmarks", "data_dir", "out")


def format_summary(evaluation: Evaluation) -> str:
    """Return the tables, verdicts and notes of `evaluation` for the terminal."""
    tables = list(map(_label_benchmarks, _build_paper_tables(evaluation).values()))
    if _is_comparison(evaluation):
        tables.append(build_ranking_table(evaluation))
        verdict_text = _join_paragraphs(
            format_headline_verdicts(evaluation), format_encoder_verdicts(evaluation), evaluation.notes
        )
    else:
        tables = tables or build_score_tables(evaluation, evaluation.models[0])
        verdict_text = _format_verdicts(evaluation)
    return "\n".join([*map(Table.to_text, tables), verdict_text])


def write_results(evaluation: Evaluation) -> Path:
    """Write the JSON files, each table as CSV, Markdown and LaTeX, and each figure as PNG and PDF.

    Returns:
        The output directory: `evaluation.settings.out`, or a new timestamped directory.
    """
    settings = evaluation.settings
    files: dict[str, str | bytes | Iterator[str]] = {
        "results.json": _format_json([score.to_dict() for score in evaluation.scores]),
        "tests.json": _format_json([test.to_dict() for test in evaluation.paired_tests]),
        "verdict.txt": _format_verdicts(evaluation),
    }
    for stem, (display_tables, numeric_table) in _build_file_tables(evaluation).items():
        files[f"{stem}.csv"] = numeric_table.to_csv()
        files[f"{stem}.md"] = "\n".join(map(Table.to_markdown, display_tables))
        files[f"{stem}.tex"] = "\n".join(map(Table.to_latex, display_tables))
    if settings.predictions:
        files["predictions.csv"] = iter_predictions_csv(evaluation)
    if _is_comparison(evaluation) or settings.experiment:
        from msemb.reports.figures import render_figure_files  # Matplotlib is slow to import.

        files |= render_figure_files(evaluation)
    metadata = {
        "settings": to_portable_values(settings.to_dict(), _PATH_KEYS) | {"ckpt": _to_portable_ckpt(settings.ckpt)},
        "models": [model.to_dict() for model in evaluation.models],
        "notes": evaluation.notes,
    }
    return write_output_directory(settings.out, files, metadata, settings.overwrite)


def _to_portable_ckpt(ckpt: str | list[str] | None) -> str | list[str] | None:
    return to_portable_names([ckpt])[0] if isinstance(ckpt, str) else ckpt and to_portable_names(ckpt)


def _is_comparison(evaluation: Evaluation) -> bool:
    return len(evaluation.models) > 1 and bool(evaluation.scores)


def _build_file_tables(evaluation: Evaluation) -> dict[str, tuple[list[Table], Table]]:
    """Return, by file stem, the tables for Markdown and LaTeX, and the numeric table for CSV."""
    score_tables = [
        table for model in evaluation.models for table in build_score_tables(evaluation, model, include_all=True)
    ]
    score_records = (
        score.to_dict() | {"label": format_score_measure(evaluation, score.key)} for score in evaluation.scores
    )
    tables = {"results": (score_tables, Table.from_records("Results", score_records))}
    optional_tables = _build_paper_tables(evaluation) | {
        "tests": Table.from_records("Paired tests", (test.to_dict() for test in evaluation.paired_tests)),
        "seeds": build_seed_table(evaluation),
    }
    tables |= {stem: ([_label_benchmarks(table)], table) for stem, table in optional_tables.items() if table.rows}
    if _is_comparison(evaluation):
        tables["ranking"] = [build_ranking_table(evaluation)], build_ranking_table(evaluation, numeric=True)
    return tables


def _label_benchmarks(table: Table) -> Table:
    """Return `table` with the display names in its column "benchmark"."""
    rows = [
        [
            format_benchmark(cell) if column == "benchmark" else cell
            for column, cell in zip(table.columns, row, strict=True)
        ]
        for row in table.rows
    ]
    return Table(table.title, table.columns, rows)


def _build_paper_tables(evaluation: Evaluation) -> dict[str, Table]:
    if evaluation.settings.experiment and get_similarity_tasks(evaluation):
        return {"table1": build_dataset_table(evaluation), "table2": build_measure_table(evaluation)}
    return {}


def _format_json(rows: list[dict[str, Any]]) -> str:
    return json.dumps(rows, indent=1, allow_nan=False) + "\n"


def _format_verdicts(evaluation: Evaluation) -> str:
    paragraphs = (
        [
            f"Do the senses of {model.title} help?",
            *(f"  {line.text}" for line in build_verdict_lines(evaluation, model)),
        ]
        for model in evaluation.models
        if model.encoder is None
    )
    return _join_paragraphs(*paragraphs, format_encoder_verdicts(evaluation), evaluation.notes)


def _join_paragraphs(*paragraphs: list[str]) -> str:
    return "\n".join("".join(f"{line}\n" for line in lines) for lines in paragraphs if lines)
