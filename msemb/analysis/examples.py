"""An example sentence, and its text forms."""

import re
from collections.abc import Mapping
from itertools import islice
from types import MappingProxyType
from typing import NamedTuple

from msemb.corpus.metadata import FieldValue

_MAX_SHOWN_FIELD_COUNT, _MAX_SHOWN_VALUE_CHARACTERS = 6, 40
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_DATE_FIELD_NAME = re.compile("year|date", re.IGNORECASE)
_TARGET_TAG_START = re.compile("<(?=/?b>)", re.IGNORECASE)


class _ExampleFields(NamedTuple):
    file: str
    line: int
    left: str
    word: str
    right: str
    probability: float
    location: str
    """The file, relative to the corpus's root directory, and the line number."""


class Example(_ExampleFields):
    """An occurrence of a word in the corpus, with the probability of its assigned sense."""

    metadata: Mapping[str, FieldValue] = MappingProxyType({})
    """The other fields of its record, such as a year. It is not an item of the tuple."""

    def with_metadata(self, metadata: Mapping[str, FieldValue]) -> "Example":
        example = Example(*self)
        example.metadata = dict(metadata)
        return example

    @property
    def shown_metadata(self) -> dict[str, FieldValue]:
        """The first few short fields, with any year or date first."""
        fields = sorted(self.metadata.items(), key=lambda field: not _DATE_FIELD_NAME.search(field[0]))
        short_fields = (field for field in fields if max(map(len, map(str, field))) <= _MAX_SHOWN_VALUE_CHARACTERS)
        return dict(islice(short_fields, _MAX_SHOWN_FIELD_COUNT))

    @property
    def source(self) -> str:
        """`location` and `shown_metadata`, as in "un.jsonl, line 3; year=1990, country=FRA"."""
        fields = ", ".join(f"{name}={value}" for name, value in self.shown_metadata.items())
        return f"{self.location}; {fields}" if fields else self.location

    @property
    def portable_file(self) -> str:
        """The file as in `location`, for output that may be shared."""
        return self.location.rpartition(", line ")[0]

    @property
    def text(self) -> str:
        return self.left + self.word + self.right

    @property
    def marked(self) -> str:
        """The text with the target in `<b>…</b>`, for `disambiguate` and the evaluator. Other such tags are escaped."""
        left, word, right = (_TARGET_TAG_START.sub("< ", part) for part in (self.left, self.word, self.right))
        return f"{left}<b>{word}</b>{right}"

    def truncate_context(self, max_characters: int) -> "Example":
        """Return a copy with each side cut to `max_characters`, at a word boundary."""
        left, right = self.left, self.right
        if len(left) > max_characters:
            left = "…" + left[-max_characters:].split(" ", 1)[-1]
        if len(right) > max_characters:
            right = right[:max_characters].rsplit(" ", 1)[0] + "…"
        return Example(*self._replace(left=left, right=right)).with_metadata(self.metadata)

    def __repr__(self) -> str:
        truncated = self.truncate_context(50)
        # A terminal would interpret control characters from the corpus.
        return _CONTROL_CHARACTER.sub(" ", f"{truncated.left}[{truncated.word}]{truncated.right}  ({self.source})")
