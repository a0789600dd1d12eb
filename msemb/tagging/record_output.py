"""Writes tagged records as JSON Lines or as a table, with all of their fields."""

import csv
import io
import json
import math
from collections.abc import Iterable

from msemb.corpus.records import Record
from msemb.errors import MsembError
from msemb.files.delimited import escape_cell
from msemb.files.streams import BYTE_ORDER_MARK

encode_json_string = json.encoder.encode_basestring


def encode_json_record(record: Record, text_field: str, out_field: str, name: str) -> str:
    """Return `record` of the file `name` as a JSON object ("" for a blank line), which must lack `out_field`."""
    if record.raw is None:
        fields = {"line": record.line_number} | _get_fields(record, text_field)
        _validate_out_field(fields, out_field, record, name)
        return _encode_json(fields)
    if record.raw:
        _validate_out_field([text_field, *record.metadata], out_field, record, name)
    return record.raw


class TableWriter:
    """Formats records as the rows of a CSV or TSV file, whose columns are those of the first record."""

    def __init__(self, suffix: str, text_field: str, out_field: str) -> None:
        self._text_field, self._out_field = text_field, out_field
        self._buffer = io.StringIO()
        self._writer = csv.writer(self._buffer, delimiter="," if suffix == ".csv" else "\t")
        # Without the mark, Excel decodes a CSV file in the system's code page.
        self._buffer.write(BYTE_ORDER_MARK if suffix == ".csv" else "")
        self._column_names: dict[str, None] = {}

    def format_rows(self, records: Iterable[Record], values: Iterable[str], name: str) -> str:
        """Return a row for each of `records` of the file `name`, with its entry of `values` in the last column."""
        for record, value in zip(records, values, strict=True):
            if record.raw == "":
                continue
            fields = _get_fields(record, record.text_column[1] if record.text_column else self._text_field)
            _validate_out_field(fields, self._out_field, record, name)
            if not self._column_names:
                self._column_names = dict.fromkeys(fields)
                self._writer.writerow(map(_format_cell, [*fields, self._out_field]))
            if extra_names := fields.keys() - self._column_names.keys():
                raise MsembError(
                    f'{name}, line {record.line_number}: the field "{min(extra_names)}" is not in the first record, '
                    "so the table has no column for it; use out=FILE.jsonl"
                )
            self._writer.writerow(map(_format_cell, [*map(fields.get, self._column_names), value]))
        rows = self._buffer.getvalue()
        self._buffer.seek(0)
        self._buffer.truncate()
        return rows


def _get_fields(record: Record, text_field: str) -> dict[str, object]:
    """Return the metadata and the text of `record`, in the order of its table's columns."""
    fields = list(record.metadata.items())
    fields.insert(record.text_column[0] if record.text_column else len(fields), (text_field, record.text))
    return dict(fields)


def _validate_out_field(field_names: Iterable[str], out_field: str, record: Record, name: str) -> None:
    if out_field in field_names:
        raise MsembError(
            f'{name}, line {record.line_number}: the record already has a field "{out_field}"; set out_field='
        )


def _encode_json(value: object) -> str:
    """Encode `value`, with Parquet's dates and decimals as strings, and its NaNs, which JSON lacks, as null."""
    if isinstance(value, dict):
        value = {
            key: None if isinstance(field, float) and not math.isfinite(field) else field
            for key, field in value.items()
        }
    return json.dumps(value, ensure_ascii=False, default=str)


def _format_cell(value: object) -> str:
    if value is None or type(value) is int:
        return "" if value is None else str(value)
    return escape_cell(_encode_json(value) if isinstance(value, list | dict | bool) else str(value))
