"""The text summary of a comparison, for a terminal."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msemb.comparison.ranking import SIGNIFICANCE_LEVEL

if TYPE_CHECKING:
    from msemb.comparison.results import Comparison

_MAX_PRINTED_GROUPS = 30
_MAX_CELL_LENGTH = 40
_UNPRINTABLE_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def format_summary(comparison: "Comparison") -> str:
    """Return the groups, the notes, the most changed words, and the shares of the chosen words."""
    groups = [group for group in comparison.sorted_groups if group.is_compared]
    is_ordered = groups[0].position is not None or comparison.group_name == "source"
    order = f"from {groups[0].label} to {groups[-1].label}" if is_ordered else "in alphabetical order"
    heading = (
        f"{len(groups)} groups by {comparison.group_name}, {order}: "
        f"{sum(group.document_count for group in groups):,} documents, "
        f"{sum(group.token_count for group in groups):,} tokens."
    )
    sections = [[heading, *comparison.notes], _format_ranking(comparison)]
    sections += [_format_shares(comparison, word) for word in comparison.requested_words]
    return _UNPRINTABLE_CHARACTER.sub(" ", "\n\n".join(map("\n".join, sections)))


def _format_ranking(comparison: "Comparison") -> list[str]:
    """List only significant changes: a reader would take any listed word for a finding."""
    changes = [change for change in comparison.word_changes if change.q_value < SIGNIFICANCE_LEVEL]
    lines = [
        f"{len(changes):,} of the {len(comparison.word_shares):,} words with several senses differ between the "
        f"groups (q < {SIGNIFICANCE_LEVEL}, permuting {comparison.resampling_unit}s)."
    ]
    changes = changes[: comparison.settings.top]
    rows = [
        [change.word, f"{change.js_distance:.2f}", f"{change.q_value:.2g}", f"{change.occurrence_count:,}"]
        + [
            "" if sense is None else f"#{sense} {glosses[sense]}"
            for sense in (change.rising_sense, change.falling_sense)
        ]
        for change, glosses in zip(changes, comparison.describe_senses(change.word for change in changes), strict=True)
    ]
    header = ["word", "distance", "q", "uses", "rising sense", "falling sense"]
    return [*lines, "", *_align_columns([header, *rows], "<>>><<")] if rows else lines


def _format_shares(comparison: "Comparison", word: str) -> list[str]:
    rank, change = next((rank, change) for rank, change in enumerate(comparison.word_changes, 1) if change.word == word)
    (glosses,) = comparison.describe_senses([word])
    lines = [f"{word}: rank {rank:,}, distance {change.js_distance:.2f}, q = {change.q_value:.2g}"]
    lines += [f"  #{sense} {gloss}" for sense, gloss in enumerate(glosses)]
    rows = [
        [comparison.sorted_groups[group].label, f"{occurrence_count:,}"]
        + [f"{share:.0%} {f'({low:.0%}-{high:.0%})':>10}" for share, low, high in zip(*columns, strict=True)]
        for group, occurrence_count, *columns in zip(*comparison.word_shares[word], strict=True)
    ]
    if (omitted_count := len(rows) - _MAX_PRINTED_GROUPS) > 0:
        middle = _MAX_PRINTED_GROUPS // 2
        rows[middle : middle + omitted_count] = [[f"… {omitted_count} more", *[""] * (len(glosses) + 1)]]
    header = [comparison.group_name, "uses", *(f"#{sense} (95% CI)" for sense in range(len(glosses)))]
    return [*lines, "", *_align_columns([header, *rows], "<" + ">" * (len(glosses) + 1))]


def _align_columns(rows: Sequence[Sequence[str]], alignments: str) -> Iterator[str]:
    """Yield a line for each row. `alignments` has a format specifier, `<` or `>`, for each column."""
    widths = [min(max(map(len, column)), _MAX_CELL_LENGTH) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell if len(cell) <= _MAX_CELL_LENGTH else cell[: _MAX_CELL_LENGTH - 1] + "…" for cell in row)
        yield "  ".join(map("{:{}{}}".format, cells, alignments, widths)).rstrip()
