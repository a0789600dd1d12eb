"""Which rows of a vector file are loaded: the first `max_words` words, without duplicate and undecodable labels."""

import logging
import numbers
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from unicodedata import is_normalized, normalize

from msemb.errors import MsembError

log = logging.getLogger(__name__)

DECODING_ERRORS = "surrogateescape"
"""The readers' error handler. It defers decoding errors to `select_valid_rows`, which sees the whole vocabulary."""

_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
# word2vec.c truncates words at a byte limit (98, or 48 in its query tools), even inside a character.
_TRUNCATED_WORD = re.compile("[^\udc80-\udcff]{40,}[\udc80-\udcff]{1,3}")


@dataclass(frozen=True)
class VectorReadOptions:
    """The arguments of `msemb.load` that apply to a vector file."""

    encoding: str = "utf-8"
    max_words: int | None = None
    sense_separator: str | None = None

    def limit_count(self, word_count: int) -> int:
        return min(word_count, self.max_words or word_count)


class WordLimit:
    """Accepts the rows of the first `max_words` words. Their sense rows may come last, as in msemb's exports."""

    def __init__(self, options: VectorReadOptions) -> None:
        self.separator = options.sense_separator or "#"
        self.is_exceeded = False
        """Whether a row was rejected. From then on, only a label that contains `separator` can be accepted."""
        self._max_words = options.max_words
        self._sense_suffix = re.compile(r".+" if options.sense_separator else r"[0-9]+")
        self._words: set[str] = set()

    def accept_label(self, label: str) -> bool:
        if self._max_words is None:
            return True
        label = label.strip('"') or label
        stem, _, suffix = label.rpartition(self.separator)
        word = stem if stem and self._sense_suffix.fullmatch(suffix) else label
        if len(self._words) < self._max_words:
            self._words.add(word)
        self.is_exceeded |= word not in self._words
        return word in self._words


def select_valid_rows(labels: Sequence[str], format_location: Callable[[int], str], encoding: str) -> Sequence[int]:
    """Return the indices of the decodable labels' first occurrences, and log the number of skipped rows.

    Args:
        labels: The labels, decoded with `DECODING_ERRORS`.
        format_location: Maps an index into `labels` to its location in the file.
        encoding: The encoding that was used, for messages.
    """
    undecodable_rows = _find_undecodable_rows(labels, format_location, encoding)
    if not undecodable_rows and len(set(labels)) == len(labels):
        return range(len(labels))
    first_rows: dict[str, int] = {}
    duplicate_rows = [
        row
        for row, label in enumerate(labels)
        if row not in undecodable_rows and first_rows.setdefault(label, row) != row
    ]
    if duplicate_rows:
        label = labels[duplicate_rows[0]]
        log.warning(
            "%s: %r is a duplicate; keeping the vector at %s (skipped rows: %d)",
            format_location(duplicate_rows[0]),
            label,
            format_location(first_rows[label]),
            len(duplicate_rows),
        )
    return list(first_rows.values())


def validate_max_words(max_words: int | None) -> None:
    if max_words is not None and not (isinstance(max_words, numbers.Integral) and max_words >= 1):
        raise MsembError(f"max_words={max_words!r}: expected a positive integer, or None for all words")


def normalize_words(words: Sequence[str]) -> list[str]:
    """Normalize to NFC as the tokenizer does, unless `words` has both forms of a word."""
    normalized_words = list(words)
    if indices := [index for index, word in enumerate(words) if not is_normalized("NFC", word)]:
        unique_words = set(words)
        for index in indices:
            if (normalized := normalize("NFC", words[index])) not in unique_words:
                unique_words.add(normalized)
                normalized_words[index] = normalized
    return normalized_words


def _find_undecodable_rows(labels: Sequence[str], format_location: Callable[[int], str], encoding: str) -> set[int]:
    """Return the rows of undecodable labels. If they are most of the non-ASCII labels, `encoding` is wrong instead."""
    non_ascii_rows = [row for row, label in enumerate(labels) if not label.isascii()]
    rows = [row for row in non_ascii_rows if _UNDECODED_BYTE.search(labels[row])]
    if not rows:
        return set()

    def describe_row(row: int) -> str:
        return f"{format_location(row)}: {labels[row][:40].encode(errors=DECODING_ERRORS)!r} is not valid {encoding}"

    unexplained_rows = [row for row in rows if not _TRUNCATED_WORD.fullmatch(labels[row])]
    if len(unexplained_rows) > len(non_ascii_rows) - len(rows) or len(rows) == len(labels):
        raise MsembError(
            f"{describe_row((unexplained_rows or rows)[0])}. Set encoding= to the file's encoding, such as "
            "encoding=cp1252"
        )
    log.warning("%s, as when word2vec truncates a long word (skipped rows: %d)", describe_row(rows[0]), len(rows))
    return set(rows)
