import bz2
import csv
import io
import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from msemb.corpus import Tokenizer, documents, read_corpus
from msemb.corpus.records import Record
from msemb.errors import MsembError
from tests.corpus.reference import format_corpus

EXPECTED_TOKENS = "the bank again ¶ two lines | one record ¶"
DUMP = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.10/">
<page><title>Bank</title><ns>0</ns><revision><text>old words</text></revision>
<revision><text>A '''bank''' is [[Land|ground]]{{cite|x}}&lt;ref&gt;note&lt;/ref&gt;.

== By rivers ==</text></revision></page>
<page><title>Banks</title><ns>0</ns><redirect title="Bank"/><revision><text>#REDIRECT [[Bank]]</text></revision></page>
<page><title>Talk:Bank</title><ns>1</ns><revision><text>idle chat</text></revision></page>
<page><title>Bass</title><ns>0</ns><revision><text>A fish.</text></revision></page>
</mediawiki>"""


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "no-suffix"])
def test_json_lines_record_is_one_document(read_content, name):
    lines = (
        '{"id": 1, "body": "The bank, again"}\r\n\r\n{"body": null}\r\n{"body": "two lines\\n\\none record \\ud83d"}'
    )
    corpus = read_content(lines, name, text_field="body")
    assert format_corpus(corpus) == EXPECTED_TOKENS
    assert corpus.passages([8])[0][1:4] == (4, "one ", "record")


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"The bank, again"\n2,"two lines\none record"\n',
        '\ufeffsep=;\r\nid;Text \r\n1;The bank, again\r\n;\r\n2;"two lines\r\none record"',
        'My survey\r\rTEXT\tid\rThe bank, again\t1\t\r"two lines\rone record"\t2\r',
        'id\ttext\n1\t"The bank," again\n2\t"two lines\none record"\n',
        'text\nThe\0bank, again\n"two lines\none record"\n',
        'text\nThe bank, again\n"two lines\none record"\n',
        '"id", "text"\n1, "The ""bank"", again"\n2, "two lines\none record"\n',
    ],
)
def test_csv_dialects_give_same_tokens(read_content, content):
    assert format_corpus(read_content(content, "a.csv")) == EXPECTED_TOKENS


def test_csv_multiline_record_is_located_at_first_line(read_content):
    corpus = read_content('id,text\n1,"a b\nc d"\n2,e f\n', "a.csv")
    assert [corpus.get_location(position)[1] for position in (0, 3, 6)] == [2, 2, 4]


@given(st.lists(st.text('ab ,;"\t\n\r', max_size=12), max_size=6), st.sampled_from(",;\t"), st.integers(1, 30))
def test_csv_and_json_lines_give_same_tokens(tmp_path_factory, texts, delimiter, chunk_size):
    directory, texts, table = tmp_path_factory.mktemp("records"), ["two words", *texts], io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    (directory / "a.csv").write_bytes(table.getvalue().encode())
    (directory / "a.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    with patch.object(documents, "CHUNK_SIZE", chunk_size):
        from_csv, from_json = (
            format_corpus(read_corpus(directory / name, Tokenizer())) for name in ("a.csv", "a.jsonl")
        )
    assert from_csv == from_json
    assert from_csv.count("¶") == sum(bool(Tokenizer().tokenize(text)) for text in texts)


def test_mediawiki_dump_gives_articles_without_markup(read_content):
    corpus = read_content(bz2.compress(DUMP.encode()), "wiki.xml-p1p9.bz2")
    assert format_corpus(corpus) == "a bank is ground | by rivers ¶ a fish ¶"
    assert corpus.passages([1])[0][1:] == (3, "A ", "bank", " is ground.")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ('{"id": 1, "body": "a b"}', "a.jsonl", 'line 1: .*text_field= to one of "id", "body"'),
        ('{"text": "a b"}\n{"text": "cut', "a.jsonl", "line 2: expected one JSON object"),
        ('[{"text": "a b"},\n{"text": "cut', "a.json", "line 2: not valid JSON"),
        ("[" * 100_000, "a.json", "too deeply nested"),
        ('{"text": 12}', "a.jsonl", "expected text"),
        ("id;body\n1;a b\n", "a.csv", 'text_field= to one of "id", "body"'),
        ("id,type,message\n1,text,hello there\n", "a.csv", 'text_field= to one of "id", "type", "message"'),
        ("text,text\na b,c d\n", "a.csv", "two columns"),
        ("id,text\n1,a b\n2,c, d\n", "a.csv", "line 3: expected 2 cells"),
        ('id,text\n1,a b\n2,"open\n3,e f\n', "a.csv", "line 3: not valid CSV"),
        (DUMP[:-40], "a.xml", "line 8: the dump is truncated"),
    ],
    ids=range(11),
)
def test_invalid_record_raises_with_location(read_content, content, name, message):
    with pytest.raises(MsembError, match=message):
        read_content(content, name)


def test_record_over_size_limit_raises(read_content, monkeypatch):
    monkeypatch.setattr(documents, "MAX_RECORD_CHARACTERS", 1000)
    with pytest.raises(MsembError, match="line 2: the record exceeds the limit"):
        read_content('{"text": "a b"}\n' + json.dumps({"text": "a " * 600}), "a.jsonl")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.jsonl", '\ufeff {"text":  "a", "n": 1}\r\n\n', [Record(1, "a", '{"text":  "a", "n": 1}', {"n": 1})]),
        (
            "a.csv",
            'id,Text,id\n1,"a\nb",x\n\n2,c',
            [
                Record(2, "a\nb", None, {"id": "1", "id.1": "x"}, (1, "Text")),
                Record(5, "c", None, {"id": "2", "id.1": ""}, (1, "Text")),
            ],
        ),
        ("a.txt", "a\nb\n\nc", [Record(1, "a"), Record(2, "b", continues_document=True), Record(4, "c")]),
    ],
)
def test_iter_source_records_yields_location_text_and_metadata(write_file, name, text, expected):
    path = write_file(text, name)
    assert list(documents.iter_source_records([path])) == [(str(path), record) for record in expected]


def test_iter_source_records_mapping_is_not_modified():
    item = {"text": "a b", "year": 1961}
    ((_, record),) = documents.iter_source_records(iter([item]))
    assert (record.text, record.metadata, item) == ("a b", {"year": 1961}, {"text": "a b", "year": 1961})


@given(
    st.lists(st.fixed_dictionaries({"text": st.text(), "n": st.integers() | st.booleans()}), min_size=1, max_size=5),
    st.sampled_from([None, 2]),
    st.integers(1, 30),
)
def test_json_array_matches_json_loads_for_any_chunk_size(tmp_path_factory, values, indent, chunk_size):
    path = tmp_path_factory.mktemp("array") / "a.json"
    path.write_text(json.dumps(values, indent=indent))
    with patch.object(documents, "CHUNK_SIZE", chunk_size):
        records = [record for _, record in documents.iter_source_records([path])]
    assert [{"text": record.text, **record.metadata} for record in records] == values
