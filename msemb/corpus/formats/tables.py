"""CSV, TSV and Parquet: one record per row."""

from collections.abc import Iterator
from itertools import chain, repeat

from msemb.corpus.formats.csv_header import read_table_body
from msemb.corpus.records import Record, validate_text
from msemb.errors import MsembError
from msemb.files.archives import InputFile
from msemb.files.delimited import format_field_names
from msemb.files.streams import TextStream

_PARQUET_BATCH_ROWS = 1024


def parse_csv(stream: TextStream, text_field: str) -> Iterator[Record]:
    """Yield a record for each non-empty row. A repeated column name gets a suffix, as in pandas: `id`, `id.1`."""
    table = read_table_body(stream.iter_lines(), stream.name, text_field)
    names: dict[str, None] = {}
    for index, name in enumerate(table.column_names):
        names[f"{name}.{table.column_names[:index].count(name)}" if name in names else name] = None
    text_name = table.column_names[table.text_index]
    text_column = (table.text_index, text_name)
    for line_number, cells in table.rows:
        fields = dict(zip(names, cells if len(cells) >= len(names) else chain(cells, repeat("")), strict=False))
        yield Record(line_number, fields.pop(text_name), None, fields, text_column)


def parse_parquet(file: InputFile, text_field: str) -> Iterator[Record]:
    """Yield a record for each row."""
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise MsembError(f"{file.name}: reading Parquet requires pyarrow: pip install pyarrow") from None
    if not file.binary.seekable():
        raise MsembError(f"{file.name}: Parquet can't be read from a pipe; give the name of the file")
    try:
        table = parquet.ParquetFile(file.binary, buffer_size=1 << 20, pre_buffer=False)
        names = table.schema_arrow.names
        if text_field not in names:
            raise MsembError(
                f'{file.name}: no column is named "{text_field}"; set text_field= to one of {format_field_names(names)}'
            )
        text_column = (names.index(text_field), text_field)
        batches = table.iter_batches(_PARQUET_BATCH_ROWS, use_threads=False)
        for row_number, fields in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
            text = validate_text(fields.pop(text_field), text_field, f"{file.name}, row {row_number}")
            yield Record(row_number, text, None, fields, text_column)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise MsembError(f"{file.name}: not a valid Parquet file ({str(error).strip()})") from None
