"""Finds the header of a corpus's CSV or TSV file, which determines its delimiter, and streams the rows below it."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from msemb.errors import MsembError
from msemb.files.delimited import (
    HEADER_SEARCH_ROWS,
    NO_DELIMITER,
    DelimitedRow,
    create_reader,
    format_field_names,
    iter_rows,
)

_HEADER_DELIMITERS = (NO_DELIMITER, ",", "\t", ";", "|")


class TableBody(NamedTuple):
    """A table whose rows are parsed lazily."""

    column_names: list[str]
    """As in the header, without surrounding whitespace."""
    text_index: int
    rows: Iterator[tuple[int, list[str]]]
    """(line number, cells) for each non-empty row. Trailing cells may be missing, but not the text."""


def read_table_body(lines: Iterable[str], name: str, column_name: str) -> TableBody:
    """Find the header of a table that has a column of text.

    Args:
        lines: The lines of the file, with their terminators. The header may follow a title.
        name: The name of the file, for error messages.
        column_name: The header of that column, in any letter case: the value of the `text_field` setting.
    """
    lines = iter(lines)
    first_lines = list(islice(lines, HEADER_SEARCH_ROWS))
    if not any(line.strip() for line in first_lines):
        return TableBody([column_name], 0, iter([]))
    header, delimiter = _find_header(first_lines, name, column_name)
    text_index = list(map(_normalize_column_name, header.cells)).index(_normalize_column_name(column_name))
    column_count = len(header.cells)

    def iter_valid_rows() -> Iterator[tuple[int, list[str]]]:
        for line_number, cells in iter_rows(chain(first_lines[header.line_number :], lines), name, delimiter, header):
            if any(map(str.strip, cells)):
                if len(cells) <= text_index or any(map(str.strip, cells[column_count:])):
                    raise MsembError(
                        f"{name}, line {line_number}: expected {column_count} cells, as in the header, found "
                        f"{len(cells)}. Text that contains {delimiter!r} or a line break must be in double quotes"
                    )
                yield line_number, cells

    return TableBody([cell.strip() for cell in header.cells], text_index, iter_valid_rows())


def _find_header(lines: list[str], name: str, column_name: str) -> tuple[DelimitedRow, str]:
    """Return the first row that has a column `column_name`, and its delimiter."""
    expected = _normalize_column_name(column_name)
    suggested_names: list[str] = []
    previous_shapes: set[tuple[str, int]] = set()
    for line_number, line in enumerate(lines, 1):
        for delimiter in _HEADER_DELIMITERS:
            cells = next(create_reader([line], delimiter=delimiter))
            names = list(map(_normalize_column_name, cells))
            if names.count(expected) > 1:
                raise MsembError(f'{name}, line {line_number}: two columns are named "{column_name}"; rename one')
            # A title has fewer cells than the header. Below a row of equal width, the match is a data value.
            width = sum(map(bool, names))
            if expected in names and (width == 1 or (delimiter, width) not in previous_shapes):
                return DelimitedRow(line_number, cells), delimiter
            if not suggested_names or (line_number == 1 and len(cells) > len(suggested_names)):
                suggested_names = cells
            if not line.startswith("#"):
                previous_shapes.add((delimiter, width))
    raise MsembError(
        f'{name}: no column is named "{column_name}"; set text_field= to one of {format_field_names(suggested_names)}. '
        "To read the file as plain text, give it the suffix .txt and leave text_field unset"
    )


def _normalize_column_name(cell: str) -> str:
    return cell.strip().casefold()
