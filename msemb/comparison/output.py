"""Writes a comparison's tables and figures to a directory."""

import csv
import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msemb.comparison.ranking import WordChange
from msemb.errors import MsembError
from msemb.files import PathName, expand_home, validate_not_input, write_atomically
from msemb.files.atomic import validate_writable_directory
from msemb.files.delimited import escape_cell
from msemb.files.streams import escape_surrogates

if TYPE_CHECKING:
    from msemb.comparison.results import Comparison

TABLE_COLUMNS = {
    "changes.csv": WordChange._fields,
    "shares.csv": ("word", "sense", "name", "group", "occurrence_count", "share", "low", "high"),
    "groups.csv": ("group", "document_count", "token_count"),
    "examples.csv": ("word", "context", "sense", "name", "group", "probability", "file", "line", "fields"),
}
_FIGURE_FORMATS = ("png", "pdf")
_MAX_STEM_LENGTH = 50


def validate_output_files(out: PathName, words: Sequence[str], overwrite: bool, inputs: Sequence[Path]) -> None:
    """Raise `MsembError` unless the tables, and the figures of `words`, can be written to the directory `out`."""
    validate_writable_directory(out)
    directory = expand_home(out)
    table_names = [name for name in TABLE_COLUMNS if words or name != "examples.csv"]
    for name in [*table_names, *(name for word in words for name in _get_figure_names(word))]:
        validate_not_input(directory / name, inputs)
        if os.path.lexists(directory / name) and not overwrite:
            raise MsembError(f"{directory / name} already exists; choose another out=, or set overwrite=true")


def write_comparison(comparison: "Comparison", out: PathName, overwrite: bool) -> list[Path]:
    """Write the files to the directory `out`, and return their paths."""
    validate_output_files(out, comparison.requested_words, overwrite, comparison.input_files)
    tables = {"changes.csv": comparison.changes, "shares.csv": comparison.iter_share_rows()}
    tables["groups.csv"] = comparison.groups
    if comparison.requested_words:
        tables["examples.csv"] = comparison.examples
    paths = []
    for name, rows in tables.items():
        paths.append(expand_home(out) / name)
        _write_table(paths[-1], TABLE_COLUMNS[name], rows, overwrite)
    for word in comparison.requested_words:
        from msemb.plotting import FILE_DPI, render_figure

        figure = comparison.plot(word)
        for name, file_format in zip(_get_figure_names(word), _FIGURE_FORMATS, strict=True):
            paths.append(expand_home(out) / name)
            with write_atomically(paths[-1], binary=True, overwrite=overwrite) as file:
                file.write(render_figure(figure, file_format, FILE_DPI))
    return paths


def _get_figure_names(word: str) -> list[str]:
    """Return file names that differ between words, even on a case-insensitive file system."""
    stem = re.sub(r"[^\w-]", "_", word)[:_MAX_STEM_LENGTH]
    if stem.lower() != word:
        stem += f"-{hashlib.sha256(word.encode()).hexdigest()[:6]}"
    return [f"{stem}.{file_format}" for file_format in _FIGURE_FORMATS]


def _write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]], overwrite: bool) -> None:
    with write_atomically(path, overwrite=overwrite) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(map(_format_cell, row.values()) for row in rows)


def _format_cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.8g}"
    return _escape_text(value) if isinstance(value, str) else value


@lru_cache(maxsize=4096)
def _escape_text(text: str) -> str:
    # The evaluator and `msemb edit` strip a space, so examples.csv remains valid input for them.
    return escape_cell(escape_surrogates(text), " ")
