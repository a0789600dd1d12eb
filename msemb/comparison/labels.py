"""Converts the values of a field to group labels, and orders the labels."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import ROUND_FLOOR, Decimal
from unicodedata import normalize

from msemb.errors import MsembError

UNKNOWN_GROUP = "unknown"

# "NA" and "none" are excluded: "NA" is a valid country code, and "none" a valid category.
_MISSING_VALUES = frozenset({"", UNKNOWN_GROUP, "n/a", "#n/a", "<na>", "nan", "nat", "null", "n.d.", "?", "-"})
_NUMBER = re.compile(r"[-+]?(\d{1,20}(\.\d{0,20})?|\.\d{1,20})(e[-+]?0?\d)?", re.IGNORECASE)
_YEAR = re.compile(r"(?<![\d+])[12]\d{3}(?!\d)")
_YEAR_FIRST_DATE = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?(?![-/.]?\d)")
_UNIX_TIME = re.compile(r"\d{9}")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])")
_NUMBER_RANGE = re.compile(r"(\d{1,20})(?:s|\+|\s?[-–]\s?\d+)")
_YEARS_PER_BIN = {"year": 1, "decade": 10}
_DATE_FORMATTERS: dict[str, Callable[[date], str]] = {
    "quarter": lambda value: f"{value.year:04}-Q{(value.month + 2) // 3}",
    "month": lambda value: value.isoformat()[:7],
    "day": date.isoformat,
}


class Binner:
    """Maps a value to the label of its bin, which is the bin's start.

    Args:
        bin_width: A positive number, a calendar unit, or None for one group per value.
    """

    def __init__(self, bin_width: str | None) -> None:
        self._bin_width = bin_width
        self._format_date = _DATE_FORMATTERS.get(bin_width or "")
        self._width = _parse_number(str(_YEARS_PER_BIN.get(bin_width or "", bin_width)))
        if bin_width and not self._format_date and (self._width is None or self._width <= 0):
            units = ", ".join([*_YEARS_PER_BIN, *_DATE_FORMATTERS])
            raise MsembError(f"bin_width={bin_width}: expected a positive number, or one of {units}")

    @property
    def expected_values(self) -> str:
        """A description of the values that can be binned, for messages."""
        if self._format_date:
            return "a date written as YYYY-MM-DD"
        return f"a {'year' if self._bin_width in _YEARS_PER_BIN else 'number'}, or a date with a four-digit year"

    def get_label(self, text: str) -> str | None:
        """Return the label for a result of `format_value`, or None if a non-missing value cannot be parsed."""
        if text.lower() in _MISSING_VALUES:
            return UNKNOWN_GROUP
        if self._format_date:
            parsed = _parse_date(text, needs_day=self._bin_width == "day")
            return self._format_date(parsed) if parsed else None
        number = _parse_number(text)
        if self._width is None:
            is_identifier = text[0] == "0" and text.isdigit()  # As in postal codes, leading zeros are significant.
            return text if number is None or is_identifier else _format_number(number)
        if number is None or (self._bin_width in _YEARS_PER_BIN and abs(number) > date.max.year):
            number = _parse_year(text)
        if number is None:
            return None
        return _format_number((number / self._width).to_integral_value(ROUND_FLOOR) * self._width)


def format_value(value: object) -> str:
    """Return a field's value as one line of text, which is the same for JSON, CSV, Parquet and Python."""
    if isinstance(value, list | tuple):
        return ", ".join(map(format_value, value))
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    return " ".join(normalize("NFC", text).split())


def get_position(label: str) -> float | None:
    """Return the position of a label on a numeric axis, in years for a date; None if it is a category."""
    if (number := _parse_number(label)) is not None:
        return float(number)
    if match := _QUARTER.fullmatch(label):
        return int(match[1]) + (int(match[2]) - 1) / 4
    if parsed := _parse_date(label):
        return parsed.year + (parsed.timetuple().tm_yday - 1) / 366
    match = _NUMBER_RANGE.fullmatch(label)
    return float(match[1]) if match else None


def sort_labels(labels: Sequence[str]) -> list[str]:
    """Sort by position if every label has one, and otherwise alphabetically, with digits compared as numbers."""
    if None not in map(get_position, labels):
        return sorted(labels, key=lambda label: (get_position(label), label))
    return sorted(labels, key=lambda label: (re.sub(r"\d+", lambda match: match[0].zfill(20), label.casefold()), label))


def _parse_number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def _format_number(number: Decimal) -> str:
    return f"{number.normalize() + 0:f}"  # Adding 0 removes the sign of -0.


def _parse_date(text: str, needs_day: bool = False) -> date | None:
    """Parse a year-first date. Return None for other formats, whose day and month order is ambiguous."""
    with suppress(ValueError):
        if match := _YEAR_FIRST_DATE.match(text):
            return None if needs_day and not match[3] else date(int(match[1]), int(match[2]), int(match[3] or 1))
        if not _UNIX_TIME.match(text):  # `fromisoformat` would read 1601011200000 as 12 January 1601.
            return datetime.fromisoformat(text).date()
    return None


def _parse_year(text: str) -> Decimal | None:
    """Return the year of a date in any format that has exactly one four-digit year."""
    if parsed := _parse_date(text):
        return Decimal(parsed.year)
    years = set(_YEAR.findall(text))
    return Decimal(years.pop()) if len(years) == 1 else None
