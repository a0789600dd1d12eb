"""Reading a benchmark table into rows of cells. It may have no header, so its rows determine the delimiter."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from msemb.errors import MsembError
from msemb.files import open_text
from msemb.files.delimited import CsvError, create_reader, iter_rows, parse_number

MAX_CHARACTERS = 50_000_000
MAX_LINES = 100_000
DELIMITERS = "\t;,|"
"""In order of preference: text contains commas more often than semicolons, and semicolons more often than tabs."""
SAMPLE_ROW_COUNT = 200
_COMMENT = re.compile(r"\s*(#(?![^\W\d])|//)")
_UNSUPPORTED_FORMATS = {"JSON": re.compile(r'\s*(\[\s*[\[{"]|\{\s*")'), "XML": re.compile(r"\s*<(\?xml|!DOCTYPE)")}


class SheetRow(NamedTuple):
    """A non-empty row. Its cells are stripped of whitespace, and the last is not empty."""

    line_number: int
    cells: list[str]

    def get_cell(self, column: int) -> str:
        """Return the cell as it is in the file, which is what character offsets refer to."""
        return self.cells[column] if column < len(self.cells) else ""

    def get_text(self, column: int) -> str:
        return normalize_text(self.get_cell(column))

    @property
    def nonempty_count(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def is_comment(self) -> bool:
        """A hashtag or "#1" may be a word, so a row that starts with one is a comment only if it has under 3 cells."""
        first = next(filter(None, self.cells))
        return first.startswith(("#", "//")) and (self.nonempty_count < 3 or bool(re.match(r"(#+|//)(\s|$)", first)))


class Sheet(NamedTuple):
    rows: list[SheetRow]
    delimiter: str


def normalize_text(text: str) -> str:
    """Apply NFC, and replace each run of whitespace with one space."""
    return re.sub(r"\s{2,}|[^\S ]", " ", normalize("NFC", text))


def read_sheet(path: Path, encoding: str = "utf-8") -> Sheet:
    sheet = parse_sheet(_read_lines(path, encoding), str(path))
    # The parser recognizes space-separated rows by their scores, which analogies don't have.
    if all(len(row.cells) == 1 or row.is_comment for row in sheet.rows):
        return Sheet([SheetRow(row.line_number, " ".join(row.cells).split()) for row in sheet.rows], " ")
    return sheet


def _read_lines(path: Path, encoding: str) -> list[str]:
    with open_text(path, encoding) as file:
        text = file.read(MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise MsembError(f"{path}: a benchmark may have at most {MAX_CHARACTERS:,} characters")
    for format_name, pattern in _UNSUPPORTED_FORMATS.items():
        if pattern.match(text):
            raise MsembError(f"{path} is {format_name}; convert it to a CSV or TSV file with a header")
    # Concatenated exports contain a byte order mark at the start of each part, and a spreadsheet may export a million
    # trailing empty rows.
    text = text.replace("\ufeff", "")
    line_count = text.count("\n", 0, len(text.rstrip(f" \n{DELIMITERS}"))) + 1
    if line_count > MAX_LINES:
        raise MsembError(f"{path}: a benchmark may have at most {MAX_LINES:,} lines, found {line_count:,}")
    return [f"{line}\n" for line in text.split("\n", line_count)[:line_count]]


def parse_sheet(lines: Iterable[str], name: str) -> Sheet:
    """Parse a table of three or more columns, separated by one of `DELIMITERS` or by spaces.

    Cells are stripped of whitespace. Empty rows and trailing empty cells are dropped; comment rows are kept.

    Args:
        lines: The lines of the file, with their terminators.
        name: The name of the file, for error messages.
    """
    # An unbalanced quote in a comment would swallow the lines after it.
    lines = [line.replace('"', "") if _COMMENT.match(line) and line.count('"') % 2 else line for line in lines]
    delimiter = _detect_delimiter(lines)
    if delimiter == " ":
        lines = [" ".join(line.split()) + "\n" for line in lines]
    is_unquoted = delimiter == "\t" and _is_unquoted_tsv(lines)
    split_rows = (
        enumerate((line.split("\t") for line in lines), 1) if is_unquoted else iter_rows(lines, name, delimiter)
    )
    rows = []
    for line_number, cells in split_rows:
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(SheetRow(line_number, cells))
    return Sheet(rows, delimiter)


def _is_unquoted_tsv(lines: list[str]) -> bool:
    """Return whether the quotes of a whole file are literal: some cell starts with one, but is not validly quoted."""
    rows_with_quotes = [line.split("\t") for line in lines if '"' in line]
    # Only the last cell of a line can continue on the next line, which leaves some line with fewer than three cells.
    all_rows_complete = all(len(cells) >= 3 for cells in rows_with_quotes)
    for cells in rows_with_quotes:
        for index, cell in enumerate(map(str.strip, cells)):
            if cell.startswith('"'):
                content = cell[1:].replace('""', "")
                must_be_closed = index < len(cells) - 1 or all_rows_complete
                if '"' in content[:-1] or (must_be_closed and not content.endswith('"')):
                    return True
    return False


def _detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that splits the most rows into equally many cells, at least three. Space is the fallback."""
    sample = list(islice((line for line in lines if line.strip() and not _COMMENT.match(line)), SAMPLE_ROW_COUNT))

    def count_consistent_rows(delimiter: str) -> int:
        try:
            row_widths = Counter(map(len, create_reader(sample, delimiter=delimiter)))
        except CsvError:
            return 0
        # Text rarely contains tabs, so tab-separated rows count even if their widths differ.
        tsv_row_count = sum(line.count("\t") >= 2 for line in sample) if delimiter == "\t" else 0
        return max([tsv_row_count, *(count for width, count in row_widths.items() if width >= 3)])

    best = max(DELIMITERS, key=count_consistent_rows)
    space_separated_count = sum(any(parse_number(cell) is not None for cell in line.split()[2:4]) for line in sample)
    return " " if space_separated_count > 2 * count_consistent_rows(best) else best
