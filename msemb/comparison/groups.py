"""Assigns records to groups, and counts each group's files, documents and tokens."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath

from msemb.comparison.labels import UNKNOWN_GROUP, Binner, format_value, get_position, sort_labels
from msemb.errors import MsembError
from msemb.files import COMPRESSORS
from msemb.files.delimited import format_field_names

PATH_GROUPINGS = ("source", "directory", "file")
MAX_GROUPS = 1000

_FIELD_PREFIX = "field:"
_MAX_DOCUMENTS_BEFORE_FIELD = 10_000
"""If this many initial documents lack the field, its name is taken to be misspelled."""
_MAX_LISTED_FIELDS = 100
_ABSENT = object()


@dataclass(eq=False)
class Group:
    """The documents with one label."""

    label: str
    id: int
    """The index in order of first occurrence."""
    file_count: int = 0
    document_count: int = 0
    token_count: int = 0
    position: float | None = None
    """Its coordinate on a numeric axis, if the groups are ordered."""
    is_compared: bool = True
    """False for the documents without a value, which have shares but don't enter the ranking."""


class Grouper:
    """Creates the groups while a corpus is read.

    Args:
        group_by: The setting. None is `source`.
        bin_width: The setting.
        path_group_count: The number of groups that the paths form, if `group_by` is one of `PATH_GROUPINGS`.
    """

    def __init__(self, group_by: str | None, bin_width: str | None, path_group_count: int) -> None:
        self.group_by = group_by or "source"
        self.name = self.group_by.removeprefix(_FIELD_PREFIX)
        self.notes: list[str] = []
        self._is_set, self._bin_width, self._binner = group_by is not None, bin_width, Binner(bin_width)
        self._get_label = lru_cache(maxsize=MAX_GROUPS)(self._binner.get_label)
        self._path_group_count = path_group_count
        self._uses_paths = self.group_by in PATH_GROUPINGS
        self._groups: dict[str, Group] = {}
        self._field_names: dict[str, None] = {}
        self._has_field = False
        self._first_unknown = ""

    def assign_group(self, paths: Mapping[str, str], metadata: Mapping[str, object], location: str) -> Group:
        """Return the group of a record.

        Args:
            paths: The record's value for each of `PATH_GROUPINGS`.
            metadata: Its fields.
            location: Its file and line, for messages.
        """
        value = _find_field(metadata, self.name)
        if not self._groups and self._uses_paths:
            self._resolve_reserved_name(metadata, value is not _ABSENT)
        if self._uses_paths:
            value = paths[self.name]
        if len(self._field_names) < _MAX_LISTED_FIELDS and len(self._groups) < 2:
            self._field_names |= dict.fromkeys(map(str, metadata))
        if isinstance(value, Mapping):
            raise MsembError(
                f"{location}: group_by={self.group_by} is an object; set group_by= to one of "
                f"{format_field_names(f'{self.name}.{key}' for key in value)}"
            )
        self._has_field |= value is not _ABSENT
        text = "" if value is _ABSENT else format_value(value)
        label = text if self._uses_paths and not self._bin_width else self._get_label(text) or UNKNOWN_GROUP
        if label == UNKNOWN_GROUP and not self._first_unknown:
            self._first_unknown = f"{location}, has {f'the value {text[:60]!r}' if text else 'no value'}"
        group = self._groups.get(label) or self._create_group(label)
        if not self._has_field and group.document_count >= _MAX_DOCUMENTS_BEFORE_FIELD:
            raise self._build_no_values_error(f"none of the first {group.document_count:,} documents")
        return group

    def finalize_groups(self) -> list[Group]:
        """Return the groups in order, with those that are not compared last. Raises unless two are compared."""
        groups = [group for group in self._groups.values() if group.label != UNKNOWN_GROUP]
        if not self._uses_paths and all(get_position(group.label) is not None or _is_na(group) for group in groups):
            groups = [group for group in groups if not _is_na(group)]
        if not groups:
            raise self._build_no_values_error("no document")
        if len(groups) == 1:
            remedy = "set a smaller bin_width=" if self._bin_width else self._describe_alternatives()
            raise MsembError(
                f"group_by={self.group_by} gives only one group, {groups[0].label[:60]!r}, and a comparison needs "
                f"two; {remedy}"
            )
        excluded_groups = [group for group in self._groups.values() if group not in groups]
        for group in excluded_groups:
            group.is_compared = False
            self.notes.append(self._describe_excluded_group(group))
        if self._uses_paths and not self._bin_width:
            _shorten_path_labels(groups)
        if not (self._uses_paths and self.name == "source" and not self._bin_width):  # That order is the user's.
            ranks = {label: rank for rank, label in enumerate(sort_labels([group.label for group in groups]))}
            groups.sort(key=lambda group: ranks[group.label])
        positions = [position for group in groups if (position := get_position(group.label)) is not None]
        if len(positions) == len(groups) and positions == sorted(positions):
            for group, position in zip(groups, positions, strict=True):
                group.position = position
        return groups + excluded_groups

    def _resolve_reserved_name(self, metadata: Mapping[str, object], has_field: bool) -> None:
        """Decide, at the first record, between the paths and a field that is named `source`, `directory` or `file`."""
        if not self._is_set and self._path_group_count < 2:
            self._field_names = dict.fromkeys(map(str, metadata))
            raise MsembError(f"group_by is not set; {self._describe_alternatives()}")
        if has_field and self._path_group_count < 2:
            self._uses_paths = False
        elif has_field:
            self.notes.append(
                f"The groups are the corpus's paths. group_by={_FIELD_PREFIX}{self.name} selects the field instead."
            )

    def _create_group(self, label: str) -> Group:
        if len(self._groups) >= MAX_GROUPS:
            raise MsembError(
                f"group_by={self.group_by} gives more than {MAX_GROUPS:,} groups, such as {label[:60]!r}; choose "
                "another field, or set a larger bin_width=, such as 10 for numbers or year for dates"
            )
        self._groups[label] = Group(label, len(self._groups))
        return self._groups[label]

    def _build_no_values_error(self, subject: str) -> MsembError:
        if not self._has_field:
            return MsembError(f"group_by={self.group_by}: {subject} has this field; {self._describe_alternatives()}")
        expected = f"{self._binner.expected_values}, which bin_width needs" if self._bin_width else "a value"
        return MsembError(f"group_by={self.group_by}: {subject} has {expected}. The first, {self._first_unknown}")

    def _describe_alternatives(self) -> str:
        fields = f"one of the fields {format_field_names(self._field_names)}, " if self._field_names else ""
        return f"set group_by= to {fields}directory or file, or give one corpus per group as corpus=[a,b]"

    def _describe_excluded_group(self, group: Group) -> str:
        reason = f"is not {self._binner.expected_values}" if self._bin_width else "is missing"
        example = f" The first, {self._first_unknown}." if group.label == UNKNOWN_GROUP else ""
        return (
            f"The group {group.label!r} has {group.document_count:,} document{'s' * (group.document_count > 1)} whose "
            f"{self.name} {reason}. It has shares, but is left out of the ranking.{example}"
        )


def _find_field(metadata: Mapping[str, object], name: str) -> object:
    """Return the field `name`, ignoring case and outer spaces if need be. `a.b` is the field `b` of the object `a`."""
    if name in metadata:
        return metadata[name]
    parent, _, child = name.partition(".")
    if child and isinstance(nested := metadata.get(parent), Mapping):
        return _find_field(nested, child)
    return next((value for key, value in metadata.items() if str(key).strip().lower() == name.lower()), _ABSENT)


def _is_na(group: Group) -> bool:
    return group.label.lower() in ("na", "none")


def _shorten_path_labels(groups: list[Group]) -> None:
    """Remove the leading directories and the suffixes that all labels share."""
    paths = [PurePosixPath(group.label) for group in groups]
    while min(len(path.parts) for path in paths) > 1 and len({path.parts[0] for path in paths}) == 1:
        paths = [PurePosixPath(*path.parts[1:]) for path in paths]
    while len(suffixes := {path.suffix for path in paths}) == 1 and (suffix := suffixes.pop())[1:2].isalpha():
        paths = [path.with_suffix("") for path in paths]
        if suffix not in COMPRESSORS:
            break
    if len(set(paths)) == len(paths):
        for group, path in zip(groups, paths, strict=True):
            group.label = str(path)
