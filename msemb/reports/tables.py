"""Render a table as plain text, CSV, Markdown or LaTeX. Cell text is escaped for the output format."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

from msemb.files.delimited import escape_formula

MISSING_VALUE = "-"
_LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "′": "$'$"},
    # At the start of a row, LaTeX would parse these two as options of the preceding "\\".
    **{"[": "{[}", "*": "{*}"},
}

Record = dict[str, Any]
"""The cells of one table row, by column name."""


class FormattedNumber(str):
    """A number that is already formatted, optionally with its interval. CSV output does not escape its minus sign."""


@dataclass
class Table:
    title: str
    """Empty for a table without a title line."""
    columns: Sequence[str]
    """A name may contain one newline. Plain text keeps it; the other formats replace it with a space."""
    rows: Sequence[Sequence[Any]]

    @classmethod
    def from_records(cls, title: str, records: Iterable[Mapping[str, Any]]) -> Self:
        """Build a table with one row per record, and one column per key in order of first appearance."""
        records = list(records)
        columns = list(dict.fromkeys(key for record in records for key in record))
        return cls(title, columns, [[record.get(column) for column in columns] for record in records])

    def format_cells(self) -> list[list[str]]:
        """Return the header and the rows as single-line display strings."""
        return [[_collapse_whitespace(format_cell(value)) for value in row] for row in (self.columns, *self.rows)]

    def to_text(self) -> str:
        header_lines = [map(_collapse_whitespace, name.split("\n", 1)) for name in self.columns]
        cells = [*zip_longest(*header_lines, fillvalue=""), *self.format_cells()[1:]]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        return "\n".join([self.title, *lines] if self.title else lines) + "\n"

    def to_csv(self) -> str:
        """Return CSV with full-precision numbers, and a byte-order mark so that spreadsheets detect UTF-8."""
        return "\ufeff" + format_csv_rows([list(map(_collapse_whitespace, self.columns)), *self.rows])

    def to_markdown(self, *, escape: bool = True) -> str:
        """Return a pipe table. Pass `escape=False` only if the title and cells are trusted Markdown."""
        to_markup = _escape_markdown if escape else str
        header, *rows = (f"| {' | '.join(map(to_markup, row))} |" for row in self.format_cells())
        title_lines = [to_markup(self.title), ""] if self.title else []
        return "\n".join([*title_lines, header, "|" + "---|" * len(self.columns), *rows]) + "\n"

    def to_latex(self) -> str:
        """Return a `tabular` environment for the booktabs package, with the title as a comment."""
        header, *rows = (" & ".join(map(_escape_latex, row)) + r" \\" for row in self.format_cells())
        preamble = [f"% {_collapse_whitespace(self.title)}", rf"\begin{{tabular}}{{{'l' * len(self.columns)}}}"]
        return "\n".join([*preamble, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]) + "\n"


def format_csv_rows(rows: Iterable[Sequence[Any]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_escape_csv_cell, row) for row in rows)
    return buffer.getvalue()


def format_cell(value: Any) -> str:
    if value is None:
        return MISSING_VALUE
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or abs(value) >= 0.0005 else f"{value:.0e}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def _escape_csv_cell(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, FormattedNumber):
        return escape_formula(value, "'")
    return format_cell(value) if isinstance(value, bool) else value


def _escape_markdown(text: str) -> str:
    # An underscore inside a word has no meaning in Markdown, so it stays unescaped.
    escaped = re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _escape_latex(text: str) -> str:
    escaped = "".join(_LATEX_ESCAPES.get(character, character) for character in text)
    return re.sub("-(?=-)", "-{}", escaped)  # LaTeX would typeset two hyphens as an en dash.
