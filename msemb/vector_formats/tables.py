"""Vectors saved as a table by pandas, R or a spreadsheet: delimiters, column names, row numbers and quoted words.

Words are located from the end of the row and not by `csv`, since many scripts write the words `,` and `"` unquoted.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from msemb.errors import MsembError
from msemb.files.delimited import parse_number
from msemb.vector_formats.parsing import FIELD_PATTERN, NUMBER_PATTERN, NumberedLines

WHITESPACE = " "
"""The delimiter that stands for any run of spaces and tabs."""
_DELIMITERS = (WHITESPACE, ";", ",")
"""In order of preference, since a comma may also be a decimal separator."""
_NUMBER_CELL = re.compile(rf'\s*("?)(?:{NUMBER_PATTERN.pattern})\1\s*', re.IGNORECASE)
_ROW_NUMBER = re.compile(r'\s*("?)[0-9]+\1(?:[ \t]+|[,;])')
_TRAILING_DECIMAL = re.compile(r"[ \t,;][-+]?[0-9]*\.[0-9]+(?:[eE][-+]?[0-9]+)?\Z")
_WORD_COLUMN_NAMES = ("", "word", "words", "token", "term", "key", "label", "index")
_QUOTED_LABEL_PATTERNS = {'""': re.compile(r'"(?:[^"]|"")*+"'), '\\"': re.compile(r'"(?:[^"]|(?<=\\)")*"')}
"""By the escape sequence for a quote. R's `write.table` uses a backslash."""


@dataclass(frozen=True)
class TableLayout:
    """The layout of a text file that has no word2vec header."""

    delimiter: str
    dim: int
    has_column_names: bool
    has_row_numbers: bool

    def convert_lines(self, lines: NumberedLines, source: str) -> NumberedLines:
        """Return the data rows of `lines` in GloVe's format. Words keep their quotes."""
        if self.has_column_names:
            next(lines)
        if self.has_row_numbers:
            lines = ((line_number, _strip_row_number(line)) for line_number, line in lines)
        return lines if self.delimiter == WHITESPACE else self._convert_delimited_lines(lines, source)

    def _convert_delimited_lines(self, lines: NumberedLines, source: str) -> NumberedLines:
        for line_number, line in lines:
            if not (line := line.rstrip(self.delimiter + " ")):
                continue
            word, *cells = line.rsplit(self.delimiter, self.dim)
            if len(cells) < self.dim or not all(cells) or _TRAILING_DECIMAL.search(word):
                raise MsembError(
                    f"{source}, line {line_number}: expected a word and {self.dim} numbers separated by "
                    f"{self.delimiter!r}, found {line[:40]!r}"
                )
            vector_text = " ".join(cells).replace('"', "").replace(",", ".")
            yield line_number, f"{word.strip(' ') or word}\t{vector_text}"


def detect_layout(first_lines: Sequence[str], location: str) -> TableLayout:
    """Return the layout of a file that starts with `first_lines`, the first of which is at `location`."""
    dims = {delimiter: _infer_dim(first_lines[1:] or first_lines, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(dims, key=dims.__getitem__)
    if not (dim := dims[delimiter]):
        raise MsembError(
            f"{location}: expected a header such as `50000 300`, or rows of a word followed by its numbers, found "
            f"{first_lines[0][:60]!r}"
        )
    first_row, *rows = filter(None, (_split_cells(line, delimiter) for line in first_lines))
    has_column_names = bool(rows) and _are_column_names(first_row, rows, dim)
    if has_column_names:
        _validate_dimension_names(first_row[-dim:], location)
    else:
        rows.insert(0, first_row)
        if delimiter == WHITESPACE:
            dim = _infer_dim(first_lines, delimiter)
    data_line = first_lines[has_column_names]
    if delimiter == WHITESPACE and data_line.count("\t") >= dim and re.search(r'(,[0-9]+|")\Z', data_line):
        delimiter = "\t"  # The cells have quotes or decimal commas, which only `convert_lines` removes.
    has_extra_column = len(rows) + has_column_names > 1 and all(len(row) > dim + 1 for row in rows)
    has_row_numbers = has_extra_column and all(row[0].strip(' "').isdecimal() for row in rows)
    if delimiter != WHITESPACE and all(
        len(row) > dim + 1 + has_row_numbers and not row[has_row_numbers].lstrip().startswith('"') for row in rows
    ):
        raise MsembError(
            f"{location}: expected one column before the numbers, found {rows[0][:-dim]}; remove the others"
        )
    return TableLayout(delimiter, dim, has_column_names, has_row_numbers)


def count_trailing_numbers(line: str, delimiter: str = WHITESPACE) -> int:
    """Return the number of consecutive numbers at the end of `line`, excluding its first field."""
    after_tab = FIELD_PATTERN.findall(line.partition("\t")[2]) if delimiter == WHITESPACE else []
    cells = after_tab or _split_cells(line, delimiter)[1:]
    return sum(1 for _ in takewhile(_NUMBER_CELL.fullmatch, reversed(cells)))


def unquote_labels(labels: list[str], delimiter: str | None) -> list[str]:
    """Remove the quotes that a table writer added. In word2vec, fastText and GloVe files they are part of the word.

    Args:
        labels: All labels of the file.
        delimiter: The table's delimiter; None for a file with a word2vec header.
    """
    quoted_labels = [label for label in labels if '"' in label]
    for escape, pattern in _QUOTED_LABEL_PATTERNS.items():
        if quoted_labels and all(map(pattern.fullmatch, quoted_labels)):
            # R quotes every word, and pandas only those that contain a delimiter or a quote.
            quotes_every_word = 2 * len(quoted_labels) > len(labels) > 1
            quotes_minimally = all(re.search('[ \t"]', label[1:-1]) for label in quoted_labels)
            if quotes_every_word or (quotes_minimally if delimiter == WHITESPACE else delimiter is not None):
                return [label[1:-1].replace(escape, '"') if '"' in label else label for label in labels]
    return labels


def validate_has_words(labels: Sequence[str], has_integer_values: bool, source: str) -> None:
    """Reject a table whose first column holds values or row numbers. Other integers may be ids of graph nodes."""
    if not any(labels):
        raise MsembError(f"{source}: the file has no words: the column before the numbers is empty; remove it")
    if not all(map(NUMBER_PATTERN.fullmatch, labels)):
        return
    are_row_numbers = any(all(label == str(row) for row, label in enumerate(labels, start)) for start in (0, 1))
    if are_row_numbers or has_integer_values or not all(map(str.isdecimal, labels)):
        raise MsembError(
            f"{source}: the file has no words: its first column holds only numbers ({', '.join(labels[:3])}). Start "
            "each row with its word; if these numbers are the words, add a first line with the row count and the "
            "dimension, such as `50000 300`"
        )


def _split_cells(line: str, delimiter: str) -> list[str]:
    if delimiter == WHITESPACE:
        return FIELD_PATTERN.findall(line)
    return line.split(delimiter) if (line := line.rstrip(delimiter + " ")) else []


def _strip_row_number(line: str) -> str:
    return line[match.end() :] if (match := _ROW_NUMBER.match(line)) else line


def _infer_dim(lines: Sequence[str], delimiter: str) -> int:
    counts = Counter(count_trailing_numbers(line, delimiter) for line in lines if _split_cells(line, delimiter))
    return max(counts, key=counts.__getitem__, default=0)


def _are_column_names(cells: list[str], rows: list[list[str]], dim: int) -> bool:
    """Return whether `cells`, the first row, are names such as `V1`, or pandas' default names, which count from 0."""
    names = [cell.strip(' "') for cell in cells]
    if len(set(names[-dim:])) < dim:
        return False
    if not any(map(NUMBER_PATTERN.fullmatch, names[-dim:])):
        return True
    indices = [parse_number(name) for name in names[-dim:]]
    if not any(indices == list(range(start, start + dim)) for start in (0, 1)):
        return False
    word_column_name = names[-dim - 1].lower() if len(names) > dim else ""
    is_unlike_data = (
        dim > 3
        and all(map(str.isdecimal, names[-dim:]))
        and not any(all(cell.lstrip("-").isdecimal() for cell in row[-dim:]) for row in rows)
    )
    return word_column_name in _WORD_COLUMN_NAMES or is_unlike_data


def _validate_dimension_names(names: list[str], location: str) -> None:
    """Reject a numeric column such as `count`, which would otherwise be loaded as a dimension."""
    names = [name.strip(' "') for name in names]
    if any(name[-1:].isdecimal() for name in names) and not all(map(NUMBER_PATTERN.fullmatch, names)):
        stems = [name.rstrip("0123456789") for name in names]
        common_stem = Counter(stems).most_common(1)[0][0]
        if other_names := [name for name, stem in zip(names, stems, strict=True) if stem != common_stem]:
            raise MsembError(
                f"{location}: the column {other_names[0]!r} is not named like the dimensions; remove or rename it"
            )
