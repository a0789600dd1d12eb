"""Splits CSV and TSV rows into cells, parses numeric cells, and escapes cells for spreadsheets."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import module_from_spec
from itertools import chain, islice
from typing import Any, NamedTuple
from unicodedata import normalize

from msemb.errors import MsembError
from msemb.files.streams import MAX_RECORD_CHARACTERS

TABLE_SUFFIXES = (".csv", ".tsv")
HEADER_SEARCH_ROWS = 20

NO_DELIMITER = "\ud800"
"""For single-column files, whose commas need no quoting. Decoded text never contains this lone surrogate."""
# A spreadsheet may drop leading whitespace and quotes on import.
_FORMULA_START = re.compile(r'[\s"]*+[-=+@]')
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]{1,2})?")
_TEXT_AFTER_CLOSING_QUOTE = re.compile(r'(?:^|\t)"(?:[^"]|"")*+"[^\t\r\n]')


def _load_private_csv_module() -> Any:
    """Create a separate instance of the C module behind `csv`, with a larger field size limit.

    The limit is state of the module instance. Raising it on the shared instance, even temporarily, would affect every
    other user of `csv` in the process.
    """
    spec: Any = import_module("_csv").__spec__
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_RECORD_CHARACTERS)
    return module


_csv = _load_private_csv_module()
CsvError = _csv.Error
create_reader = partial(_csv.reader, skipinitialspace=True)


class DelimitedRow(NamedTuple):
    """The cells of a row, and the 1-based number of the line on which it starts."""

    line_number: int
    cells: list[str]


def parse_number(cell: str) -> float | None:
    """Parse a finite number with a decimal point or a decimal comma. Return None if `cell` is not one."""
    cell = normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    return float(cell.replace(",", ".")) if len(cell) < 100 and _NUMBER.fullmatch(cell) else None


def escape_formula(cell: str, prefix: str) -> str:
    """Prepend `prefix` to `cell` if a spreadsheet would evaluate it as a formula."""
    return prefix + cell if _FORMULA_START.match(cell) else cell


def escape_cell(cell: str, prefix: str = "'") -> str:
    """Apply `escape_formula`, unless `cell` is a signed number, or a lone sign that marks a missing value."""
    escaped = escape_formula(cell, prefix)
    return cell if escaped is cell or cell in ("-", "+") or parse_number(cell) is not None else escaped


def format_field_names(names: Iterable[object]) -> str:
    """Format the first few column or field names for an error message."""
    return ", ".join(f'"{str(name).strip()[:30]}"' for name in islice(names, 12)) or "its fields (it has none)"


def iter_rows(
    lines: Iterable[str], name: str, delimiter: str, header: DelimitedRow | None = None
) -> Iterator[tuple[int, list[str]]]:
    """Yield (line number, cells) for each row of `lines`, which follow `header` if there is one."""
    row_lines: list[str] = []

    def track_lines() -> Iterator[str]:
        for line in lines:
            row_lines.append(line)
            yield line

    tracked_lines = track_lines()
    reader = create_reader(tracked_lines, delimiter=delimiter, strict=True)
    line_number = header.line_number + 1 if header else 1
    while True:
        try:
            cells = next(reader)
        except StopIteration:
            return
        except CsvError:
            if header and _is_unquoted_line(row_lines[0], delimiter, len(header.cells)):
                cells = row_lines[0].rstrip("\r\n").split(delimiter)
            else:
                location = f"{name}, line {line_number}"
                cells = _parse_padded_row(chain(row_lines.copy(), tracked_lines), delimiter, location)
        yield line_number, cells
        line_number += len(row_lines)
        row_lines.clear()


def _parse_padded_row(lines: Iterable[str], delimiter: str, location: str) -> list[str]:
    """Parse one row, allowing spaces after a closing quote, which a strict `csv.reader` rejects."""
    padded_quote = re.compile(rf'" +(?=[{re.escape(delimiter)}\r\n]|$)')
    try:
        return next(create_reader((padded_quote.sub('"', line) for line in lines), delimiter=delimiter, strict=True))
    except CsvError as error:
        raise MsembError(
            f"{location}: not valid CSV ({error}). A cell that starts with a double quote must end with one, "
            'and a quote inside it is written ""'
        ) from None


def _is_unquoted_line(line: str, delimiter: str, column_count: int) -> bool:
    """Return whether `line` is a complete row with literal quotes. Many programs write TSV without any quoting."""
    is_complete_row = delimiter in (NO_DELIMITER, "\t") and line.count(delimiter) == column_count - 1
    return is_complete_row and bool(_TEXT_AFTER_CLOSING_QUOTE.search(line))
