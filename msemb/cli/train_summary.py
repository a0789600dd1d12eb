"""The summary that `msemb train` prints for a finished run."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from msemb.checkpoint import Summary


def format_summary_lines(summary: "Summary") -> Iterator[str]:
    settings = summary.settings
    yield (
        f"{'Induced the senses of' if settings.init else 'Trained'} {settings.model.name} "
        f"on {summary.token_count:,} tokens ({summary.vocab_size:,} words) in {summary.train_seconds:.1f} s, "
        f"{summary.words_per_second:,.0f} words per second."
    )
    if summary.split_word_count:
        yield (
            f"{summary.split_word_count:,} words have several senses; "
            f"the mean share of the largest is {summary.largest_share:.2f}."
        )
    if summary.pseudoword_scores is not None:
        from msemb.evaluation.pseudowords import format_pseudoword_rows
        from msemb.reports.tables import Table

        table = Table.from_records("", format_pseudoword_rows(summary.pseudoword_scores))
        yield f"Pseudowords, on held-out occurrences:\n{table.to_text().rstrip()}"
        yield "This is a diagnostic checkpoint: its pseudowords are named first+second."
    if summary.objective_score is not None:
        yield from (f"  {_format_score(row)}" for row in summary.benchmark_scores or ())
        yield f"Objective: {_format_score(summary.objective_score)}"


def _format_score(row: dict[str, Any]) -> str:
    name = "/".join(row[key] for key in ("benchmark", "subset", "measure", "metric"))
    value = "undefined" if row["value"] is None else f"{row['value']:.4f}"
    return f"{name} {value} ({row['n']:,} of {row['total']:,} items)"
