"""Reading a user's benchmark file. Every row becomes an item, is logged as skipped, or raises `MsembError`."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from unicodedata import normalize

from msemb.embeddings.targets import TARGET_TAG_PATTERN, Context, find_target
from msemb.errors import MsembError
from msemb.evaluation.datasets.items import Analogy, SenseInstance, WordPair
from msemb.evaluation.datasets.layouts import ItemKind, is_section_row, resolve_layout
from msemb.evaluation.datasets.spreadsheet import Sheet, SheetRow, normalize_text, read_sheet
from msemb.files.delimited import parse_number

logger = logging.getLogger(__name__)

_MAX_LOGGED_ROWS = 5
_SPAN = re.compile(r"[\[(]?([0-9]+)\s*[-,: ]\s*([0-9]+)[\])]?")


def read_word_pairs(path: Path, encoding: str = "utf-8", columns: Mapping[str, str] | None = None) -> list[WordPair]:
    """Read a `word1, word2, score` file, with or without contexts. See `UserFile` for the arguments."""
    return UserFile(path, encoding, columns).parse_pairs()


def read_sense_instances(
    path: Path, encoding: str = "utf-8", columns: Mapping[str, str] | None = None
) -> list[SenseInstance]:
    """Read a `word, context, sense` file. Labels are case-folded. See `UserFile` for the arguments."""
    return UserFile(path, encoding, columns).parse_instances()


class UserFile:
    """A table whose columns have roles."""

    def __init__(self, path: Path, encoding: str = "utf-8", columns: Mapping[str, str] | None = None) -> None:
        """Read the table at `path`. `columns` has the header or 1-based number of each role that has no known name."""
        sheet = read_sheet(path, encoding)
        self._path, self._delimiter = path, sheet.delimiter
        self.kind, self._columns, self._header, self._rows = resolve_layout(sheet, str(path), columns or {})
        if not self._rows:
            raise MsembError(f"{path}: expected rows below the header, found none")
        # With column numbers, the first row is read as data although it may be an unknown header.
        self._possible_header = self._rows[0] if columns and not self._header else None
        self._log_skipped_rows(sheet)
        self._validate_roles()
        self._validate_row_widths()

    def parse_pairs(self) -> list[WordPair]:
        self._require_kind(ItemKind.PAIRS)
        self._validate_decimal_separators()
        return [self._parse_pair(row) for row in self._rows]

    def parse_instances(self) -> list[SenseInstance]:
        self._require_kind(ItemKind.SENSES)
        return [self._parse_instance(row) for row in self._rows]

    def parse_analogies(self) -> list[Analogy]:
        self._require_kind(ItemKind.ANALOGIES)
        return list(self._iter_analogies())

    def get_predicted_labels(self) -> list[str] | None:
        """Return the column `predicted` of a concordance, or None if there is none."""
        if "predicted" not in self._columns:
            return None
        return [row.get_text(self._columns["predicted"]).casefold() for row in self._rows]

    def get_sense_labels(self) -> list[tuple[int, str]]:
        """Return the line number and the label, in its own case, of each item of `parse_instances`."""
        return [(row.line_number, row.get_text(self._columns["sense"])) for row in self._rows]

    def _parse_pair(self, row: SheetRow) -> WordPair:
        word1, word2 = self._require_text(row, "word1"), self._require_text(row, "word2")
        if (score := parse_number(row.get_cell(self._columns["score"]))) is None:
            raise self._build_error(row, "score", "a score")
        if "context1" not in self._columns:
            return WordPair(word1, word2, score)
        return WordPair(word1, word2, score, self._parse_context(row, word1, "1"), self._parse_context(row, word2, "2"))

    def _parse_instance(self, row: SheetRow) -> SenseInstance:
        word = self._require_text(row, "word")
        context = self._parse_context(row, word, "")
        return SenseInstance(word, context, self._require_text(row, "sense").casefold(), word.casefold())

    def _iter_analogies(self) -> Iterator[Analogy]:
        section = ""
        for row in self._rows:
            if is_section_row(row):
                section = normalize_text(" ".join(row.cells))[1:].strip()
                continue
            a, b, c, gold = (self._require_text(row, role, "word") for role in "abcd")
            section_column = self._columns.get("section")
            yield Analogy(a, b, c, gold, section if section_column is None else row.get_text(section_column))

    def _parse_context(self, row: SheetRow, word: str, suffix: str) -> Context:
        """Locate the target by its `<b>` tags, or else by the row's offsets, or else by its spelling."""
        role = f"context{suffix}"
        offset_roles = [name + suffix for name in ("start", "end", "span") if name + suffix in self._columns][:2]
        offset_cells = [row.get_cell(self._columns[name]) for name in offset_roles]
        text = row.get_cell(self._columns[role])
        if any(offset_cells) and not TARGET_TAG_PATTERN.search(text):
            span = _parse_span(offset_cells)
            if span and (context := _split_at_span(text, word, *span)):
                return context
            selected = f', which selects "{text[slice(*span)][:60]}"' if span else ""
            raise MsembError(
                f'{self._path}, line {row.line_number}: expected the character offsets of "{word[:60]}" in '
                f'{", ".join(offset_roles)}, from 0 and with an exclusive end; found "{" ".join(offset_cells)[:60]}"'
                f"{selected}"
            )
        if (context := find_target(word, self._require_text(row, role))) is None:
            expected = f'"{word[:60]}", one word marked <b>like this</b>, or offsets in start{suffix} and end{suffix}'
            raise self._build_error(row, role, f"{expected}, for the context")
        return context

    def _require_text(self, row: SheetRow, role: str, noun: str | None = None) -> str:
        if not (text := row.get_text(self._columns[role])):
            raise self._build_error(row, role, f"a {noun or role.rstrip('12')}")
        return text

    def _require_kind(self, kind: ItemKind) -> None:
        if self.kind is not kind:
            expected, actual = (", ".join(each.required_roles) for each in (kind, self.kind))
            raise MsembError(f"{self._path}: expected the columns {expected}, found {actual}")

    def _build_error(self, row: SheetRow, role: str, expected: str) -> MsembError:
        index = self._columns[role]
        actual = f'"{row.get_cell(index)[:60]}"' if row.get_cell(index) else "nothing"
        hint = ". If this is a header, give its names in columns=" if row is self._possible_header else ""
        return MsembError(
            f"{self._path}, line {row.line_number}: expected {expected} in column {index + 1}, found {actual}{hint}"
        )

    def _validate_roles(self) -> None:
        for first, second in ("context1", "context2"), ("start", "end"), ("start1", "end1"), ("start2", "end2"):
            if (first in self._columns) != (second in self._columns):
                raise MsembError(f"{self._path}: expected both {first} and {second}, or neither; set them in columns=")

    def _validate_row_widths(self) -> None:
        """Reject an unquoted delimiter in a cell, which would silently shift or truncate it."""
        if self._delimiter == "\t":
            return
        data_rows = [row for row in self._rows if not is_section_row(row)]
        width = max(len((self._header or data_rows[0]).cells), max(self._columns.values()) + 1)
        for row in (row for row in data_rows if len(row.cells) > width):
            # In a table of pairs, a note in an unnamed column is harmless, unlike the decimals of "7,5".
            is_note = self._columns.keys() == {"word1", "word2", "score"} and parse_number(row.cells[width]) is None
            if not is_note:
                raise MsembError(
                    f"{self._path}, line {row.line_number}: expected {width} cells, found {len(row.cells)}. "
                    f'A text or a number that contains "{self._delimiter}" must be in double quotes'
                )

    def _validate_decimal_separators(self) -> None:
        """Reject "1,234" in a file that also has "5.6": the comma may be a thousands separator or a typo."""
        cells = [row.get_cell(self._columns["score"]) for row in self._rows]
        for separator, other in ",.", ".,":
            indices = [index for index, cell in enumerate(cells) if separator in cell]
            is_ambiguous = all(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cells[index]) for index in indices)
            if indices and is_ambiguous and any(other in cell for cell in cells):
                expected = f'"{other}" as the only decimal separator, as in the other scores,'
                raise self._build_error(self._rows[indices[0]], "score", expected)

    def _log_skipped_rows(self, sheet: Sheet) -> None:
        """Warn of each row that is not read, other than the header and one-cell comments."""
        used_line_numbers = {row.line_number for row in (*self._rows, self._header) if row}
        skipped_rows = [
            row
            for row in sheet.rows
            if row.line_number not in used_line_numbers and not (row.is_comment and row.nonempty_count < 2)
        ]
        for row in skipped_rows[:_MAX_LOGGED_ROWS]:
            kind, excerpt = "a comment" if row.is_comment else "a title or header", " ".join(row.cells)[:60]
            logger.warning('%s, line %d: read as %s, not as data: "%s"', self._path, row.line_number, kind, excerpt)
        if len(skipped_rows) > _MAX_LOGGED_ROWS:
            logger.warning("%s: %d more lines were not read as data", self._path, len(skipped_rows) - _MAX_LOGGED_ROWS)


def _parse_span(cells: Sequence[str]) -> tuple[int, int] | None:
    """Parse the cells `start` and `end`, which pandas may have written as floats, or one cell such as "4-9"."""
    match = _SPAN.fullmatch(cells[0]) if len(cells) == 1 else None
    offsets = map(parse_number, match.groups() if match else cells)
    integers = [int(offset) for offset in offsets if offset is not None and offset >= 0 and offset.is_integer()]
    return (integers[0], integers[1]) if len(integers) == 2 else None


def _split_at_span(text: str, word: str, start: int, end: int) -> Context | None:
    """Return the context of `text[start:end]`, or None if that is not a whole word.

    A program may have decomposed the accents after the offsets were counted, so the NFC form is a candidate too.
    """
    contexts = [
        Context(*map(normalize_text, (form[:start], form[end:], form[start:end])))
        for form in dict.fromkeys([text, normalize("NFC", text)])
        if _is_word_span(form, start, end)
    ]
    return max(contexts, key=lambda context: context.target.casefold().startswith(word.casefold()), default=None)


def _is_word_span(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` is not padded and cuts no word, as 1-based, inclusive or token offsets would.

    Only cased letters count, since the words of Chinese or Thai, and the clitics of Arabic, have no separators.
    """
    target = text[start:end]
    boundaries = (text[index - 1 : index + 1] for index in (start, end) if 0 < index < len(text))
    cuts_word = any(all(character.lower() != character.upper() for character in pair) for pair in boundaries)
    return start < end <= len(text) and target == target.strip() and not cuts_word
