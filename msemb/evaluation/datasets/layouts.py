"""The roles of the columns of a user's benchmark: from `columns=`, from known headers, or from an exact shape."""

import re
from collections import Counter
from collections.abc import Mapping
from enum import Enum
from itertools import dropwhile
from typing import NamedTuple

from msemb.embeddings.targets import find_target
from msemb.errors import MsembError
from msemb.evaluation.datasets.spreadsheet import SAMPLE_ROW_COUNT, Sheet, SheetRow, normalize_text
from msemb.files.delimited import HEADER_SEARCH_ROWS, parse_number

MAX_WORDS_PER_TERM = 4
"""In a file without a header, a longer cell is not a word of a pair."""
_MAX_LISTED_COLUMNS = 30
_KNOWN_HEADERS = {
    "word1": r"(word|w|term|lemma)(1|a|one)|firstword",
    "word2": r"(word|w|term|lemma)(2|b|two)|secondword",
    "score": r"(gold|human|mean|average|avg)?(score|similarity|sim|relatedness|rating)|gold|human(mean)?|mean|average"
    "|simlex999",
    "context1": r"(context|sentence)(1|a|one)",
    "context2": r"(context|sentence)(2|b|two)",
    "word": r"word|lemma|target|targetword",
    "context": r"context|sentence|text",
    "sense": r"(gold)?sense(id|label)?|label",
    "a": r"a|word1",
    "b": r"b|word2",
    "c": r"c|word3",
    "d": r"d|word4|target|answer|expected",
    "section": r"section|category|type",
}
"""Patterns for a header without its case and punctuation. Any other role is known by its own name."""


class ItemKind(Enum):
    """The value of each kind is its required roles and its optional roles."""

    PAIRS = ("word1", "word2", "score"), ("context1", "context2", "start1", "end1", "span1", "start2", "end2", "span2")
    SENSES = ("word", "context", "sense"), ("start", "end", "span", "predicted")
    ANALOGIES = ("a", "b", "c", "d"), ("section",)

    def __init__(self, required_roles: tuple[str, ...], optional_roles: tuple[str, ...]) -> None:
        self.required_roles, self.roles = required_roles, required_roles + optional_roles


class Layout(NamedTuple):
    kind: ItemKind
    columns: dict[str, int]
    """The 0-based column index of each role."""
    header: SheetRow | None
    rows: list[SheetRow]
    """The data rows."""


def resolve_layout(sheet: Sheet, file_name: str, columns: Mapping[str, str]) -> Layout:
    """Return the layout of `sheet`, or raise `MsembError` with its columns if the roles are ambiguous.

    Args:
        sheet: The user's table.
        file_name: For error messages.
        columns: The header or the 1-based number of some roles. Known headers provide the others.
    """
    columns = _expand_roles(columns)
    kinds = [kind for kind in ItemKind if columns.keys() <= set(kind.roles)]
    if not kinds:
        roles = "; ".join(f"{kind.name.lower()}: {', '.join(kind.roles)}" for kind in ItemKind)
        raise MsembError(f"columns= has the roles {', '.join(columns)}; expected those of one layout ({roles})")
    rows = [row for row in sheet.rows if not row.is_comment]
    for index, header in enumerate(rows[:HEADER_SEARCH_ROWS]):
        matches = {kind: indices for kind in kinds if (indices := _match_header(header, kind, columns))}
        if len(matches) == 1:
            data_rows = [row for row in rows[index + 1 :] if row.cells != header.cells]
            return Layout(*matches.popitem(), header, data_rows)

    rows = list(dropwhile(lambda row: _is_title(row, rows[-1], sheet.delimiter), rows))
    data_rows = [row for row in rows if not is_section_row(row)]
    if not data_rows:
        raise MsembError(f"{file_name}: expected rows of three or more cells, such as word1, word2, score")
    first_row = data_rows[0]
    used_columns = sorted({index for row in data_rows for index, cell in enumerate(row.cells) if cell})
    if _is_default_header(first_row) and len(data_rows) > 1:
        used_columns = [index for index in used_columns if first_row.get_cell(index)]  # Without the row index.
        rows.remove(data_rows.pop(0))
    if columns:
        kind = next((kind for kind in kinds if columns.keys() >= set(kind.required_roles)), None)
        if kind and all(map(_is_column_number, columns.values())):
            return Layout(kind, {role: int(number) - 1 for role, number in columns.items()}, None, rows)
    else:
        sample = data_rows[:SAMPLE_ROW_COUNT]
        shapes = [_match_shape([row.get_text(index) for index in used_columns]) for row in sample]
        kind = Counter(shapes).most_common(1)[0][0]
        if kind is ItemKind.ANALOGIES and len(data_rows) == len(rows) and _may_be_header(first_row, sheet.delimiter):
            kind = None
        if kind and shapes[0]:
            return Layout(kind, dict(zip(kind.roles, used_columns, strict=False)), None, rows)
        if _match_shape(first_row.cells):  # A later row has the cells that break the shape.
            first_row = max(data_rows, key=lambda row: len(row.cells))
    raise _build_layout_error(file_name, first_row, used_columns, columns)


def is_section_row(row: SheetRow) -> bool:
    """Return whether `row` is a line `: name`, which starts a section in word2vec's analogy format."""
    return row.cells[0].partition(" ")[0] == ":"


def _expand_roles(columns: Mapping[str, str]) -> dict[str, str]:
    """Beside a role of pairs, `word` is both words: the file compares two contexts of one word."""
    expanded = dict(columns)
    if "word" in expanded and not expanded.keys().isdisjoint(ItemKind.PAIRS.roles):
        expanded = dict.fromkeys(("word1", "word2"), expanded.pop("word")) | expanded
    return expanded


def _match_header(row: SheetRow, kind: ItemKind, columns: Mapping[str, str]) -> dict[str, int] | None:
    """Return the index of each role, or None unless `row` names all that are required, each without ambiguity."""
    names = [normalize_text(cell).casefold() for cell in row.cells]
    indices: dict[str, int] = {}
    for role, name in columns.items():
        if _is_column_number(name):
            indices[role] = int(name) - 1
        elif names.count(header := normalize_text(name).casefold()) == 1:
            indices[role] = names.index(header)
        else:
            return None
    unassigned = {index: name for index, name in enumerate(names) if index not in indices.values()}
    for role in (role for role in kind.roles if role not in columns):
        candidates = [index for index, name in unassigned.items() if name == role]
        candidates = candidates or [index for index, name in unassigned.items() if _is_known_header(name, role)]
        if len(candidates) > 1:
            return None
        if candidates:
            indices[role] = candidates[0]
    named_roles = [
        role
        for role in indices.keys() & kind.required_roles
        if not _is_column_number(columns.get(role, "")) or _is_known_header(row.get_text(indices[role]), role)
    ]
    # Column numbers fit any row, so they alone don't make it a header.
    is_header = len(named_roles) > 1 or not all(map(_is_column_number, columns.values()))
    return indices if is_header and indices.keys() >= set(kind.required_roles) else None


def _is_known_header(name: str, role: str) -> bool:
    return bool(re.fullmatch(_KNOWN_HEADERS.get(role, role), re.sub(r"[\W_]", "", name.casefold())))


def _is_column_number(name: str) -> bool:
    return bool(re.fullmatch(r"[1-9][0-9]{0,3}", name))


def _is_title(row: SheetRow, last_row: SheetRow, delimiter: str) -> bool:
    """A title is one cell. Split at spaces, it is a line with no score that can't be a header of other columns."""
    if is_section_row(row):
        return False
    if delimiter != " ":
        return row.nonempty_count == 1
    is_table_of_pairs = len(last_row.cells) == 3 and parse_number(last_row.cells[2]) is not None
    return parse_number(row.get_cell(2)) is None and (is_table_of_pairs or len(row.cells) != len(last_row.cells))


def _may_be_header(row: SheetRow, delimiter: str) -> bool:
    """Return whether four words, with no section line above them, may be a table's header and not an analogy."""
    roles = {*ItemKind.PAIRS.required_roles, *ItemKind.SENSES.required_roles}
    return delimiter not in " \t" or any(_is_known_header(cell, role) for cell in row.cells for role in roles)


def _is_default_header(row: SheetRow) -> bool:
    """Return whether `row` has the names that pandas (0, 1, 2), R (V1, X1) or Excel (Column1) give unnamed columns."""
    names = list(filter(None, row.cells))
    return any(
        names == [f"{prefix}{number}" for number in range(start, start + len(names))]
        for prefix, start in (("", 0), ("V", 1), ("X", 1), ("Column", 1))
    )


def _match_shape(cells: list[str]) -> ItemKind | None:
    """Return the kind whose documented shape `cells` have."""
    if len(cells) not in (3, 4, 5) or not all(cells):
        return None
    is_number, word_counts = [parse_number(cell) is not None for cell in cells], [len(cell.split()) for cell in cells]
    if len(cells) == 4:
        return ItemKind.ANALOGIES if not any(is_number) and max(word_counts) == 1 else None
    # A phrase that contains the first word, as in "coffee, coffee cup, 7", is not a context.
    if len(cells) == 3 and find_target(cells[0], cells[1]) and word_counts[1] > word_counts[0] + is_number[2]:
        return ItemKind.SENSES
    is_pair = is_number[2] and not any(is_number[:2]) and max(word_counts[:2]) <= MAX_WORDS_PER_TERM
    return ItemKind.PAIRS if is_pair and all(map(find_target, cells[:2], cells[3:])) else None


def _build_layout_error(
    file_name: str, row: SheetRow, used_columns: list[int], columns: Mapping[str, str]
) -> MsembError:
    listing = ", ".join(f'{index + 1} "{row.get_text(index)[:40]}"' for index in used_columns[:_MAX_LISTED_COLUMNS])
    cause = "columns= does not identify" if columns else "can't identify"
    return MsembError(
        f"{file_name}, line {row.line_number}: {cause} the role of each column. The columns are {listing}.\n"
        "Give each role a header or a column number, or rename the headers to the roles:\n"
        "  columns='{word1:…,word2:…,score:…}'                        rated pairs\n"
        "  columns='{word1:…,word2:…,score:…,context1:…,context2:…}'  rated pairs in context\n"
        "  columns='{word:…,context:…,sense:…}'                       sense labels\n"
        "  columns='{a:…,b:…,c:…,d:…}'                                analogies"
    )
