import csv
import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import msemb
from msemb.corpus import Tokenizer, read_corpus
from msemb.corpus.formats.csv_header import read_table_body
from msemb.errors import MsembError
from msemb.evaluation.datasets.spreadsheet import parse_sheet
from msemb.files.delimited import escape_cell, escape_formula
from msemb.files.streams import split_lines

LONG_CELL = "by the bank " * 12_500  # Longer than the default csv.field_size_limit() of 131,072.
LONG_CELL_TABLE = f'word,text,sense\nbank,"{LONG_CELL}",river\n'


def read_column(text):
    table = read_table_body(split_lines(text), "a.csv", "text")
    return [(line_number, cells[table.text_index]) for line_number, cells in table.rows]


def read_table_column(text):
    return [(row.line_number, row.cells[1]) for row in parse_sheet(split_lines(text), "a.csv").rows[1:]]


@pytest.mark.parametrize("read_cells", [read_column, read_table_column])
def test_spaces_after_closing_quote_are_ignored(read_cells):
    text = 'word,text,sense\nbank,"by the bank" ,river\nbank,"a\nbank"  ,"two\nlines" \r\nbank,last,money\n'
    assert read_cells(text) == [(2, "by the bank"), (3, "a\nbank"), (6, "last")]


def test_corpus_with_spaces_after_closing_quote_is_accepted(tmp_path):
    (path := tmp_path / "a.csv").write_text('word,context,sense\nbank,"by the bank" ,river\n')
    assert read_corpus(path, Tokenizer(), text_field="context").vocabulary(1)[0] == ["by", "the", "bank"]


@pytest.mark.parametrize("read_cells", [read_column, read_table_column])
def test_unquoted_tsv_keeps_literal_quotes(read_cells):
    assert read_cells('word\ttext\tsense\nbank\t"The bank," he said\ta\n') == [(2, '"The bank," he said')]


@pytest.mark.parametrize("read_cells", [read_column, read_table_column])
@pytest.mark.parametrize("cell", ['"unclosed', '"quoted" text'])
def test_invalid_quoting_raises_with_line_number(read_cells, cell):
    with pytest.raises(MsembError, match=r"a\.csv, line 4: not valid CSV"):
        read_cells(f'word,text,sense\na,"b\nc",d\ne,{cell},f\ng,h,i\n')


@given(st.lists(st.text('ab ,;"\t\n\r', max_size=12), max_size=6), st.sampled_from(",;|"))
def test_read_table_body_round_trips_csv_writer_output(cells, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows([("id", "text"), *enumerate(cells)])
    assert [cell for _, cell in read_column(file.getvalue())] == cells


@pytest.mark.parametrize("caller_limit", [10, 131_072])
def test_long_cell_is_read_regardless_of_csv_field_size_limit(caller_limit):
    original_limit = csv.field_size_limit(caller_limit)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = list(
                pool.map(lambda read_cells: read_cells(LONG_CELL_TABLE), [read_table_column, read_column] * 4)
            )
        assert {rows[0][1].strip() for rows in results} == {LONG_CELL.strip()}
        assert csv.field_size_limit() == caller_limit
    finally:
        csv.field_size_limit(original_limit)


def test_benchmark_with_long_cell_gives_same_scores_before_and_after_csv_corpus(tmp_path):
    (vectors := tmp_path / "vectors.txt").write_text("a 1 0\nb 1 1\nc 0 1\n")
    (benchmark := tmp_path / "pairs.csv").write_text(f'word1,word2,score,note\na,b,3,"{LONG_CELL}"\na,c,1,\nb,c,2,\n')
    (corpus := tmp_path / "corpus.csv").write_text("text\ntwo words\n")
    scores = msemb.evaluate(vectors, benchmarks=[benchmark], bootstrap=0)
    read_corpus(corpus, Tokenizer())
    assert {score["n"] for score in scores} == {3}
    assert msemb.evaluate(vectors, benchmarks=[benchmark], bootstrap=0) == scores


def test_import_and_corpus_read_leave_csv_module_unchanged(tmp_path):
    (path := tmp_path / "a.csv").write_text(LONG_CELL_TABLE)
    code = """import csv, sys
csv.field_size_limit(1234)
from msemb.corpus import Tokenizer, read_corpus
read_corpus(sys.argv[1], Tokenizer())
assert csv.field_size_limit() == sys.modules["_csv"].field_size_limit() == 1234"""
    subprocess.run([sys.executable, "-c", code, path], check=True)


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@SUM(A1)", ' "=1', "\t=1"])
def test_escape_formula_prefixes_formula(cell):
    assert escape_formula(cell, "'") == "'" + cell


@pytest.mark.parametrize("cell", ["", "bank", "a=b", '"quoted"'])
def test_escape_formula_keeps_plain_text(cell):
    assert escape_formula(cell, "'") == cell


@pytest.mark.parametrize(("cell", "expected"), [("-1.5", "-1.5"), ("-", "-"), ("-1+1", "'-1+1"), ("=1", "'=1")])
def test_escape_cell_prefixes_formulas_but_not_numbers(cell, expected):
    assert escape_cell(cell) == expected
