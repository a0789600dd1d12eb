"""`msemb tag`."""

import csv
import gzip
import json
import random
import subprocess
import sys
import textwrap
import zipfile

import pytest

import msemb
from msemb.tagging import token_spans
from tests.texts import generate_topic_lines
from tests.trained import MONEY_CONTEXT, RIVER_CONTEXT, SENSE_MODELS, get_trained_model

TEXT_FRAGMENTS = ["bank", "BANK", "ariver", "amoney", "é", "e\u0301", "😀", "\0", ".", *"     \n\n\r\u2028"]


def insert_expected_tags(model, text):
    """Return `text` with a `#SENSE` suffix on each polysemous word, according to `model.tag`."""
    for token in reversed(model.tag(text)):
        if token.word and len(model.disambiguate(token.word, "")) > 1:
            text = f"{text[: token.end]}#{token.sense}{text[token.end :]}"
    return text


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_tag_text_output_preserves_input_between_tags(run_command, model, newline):
    lines = [f"  {RIVER_CONTEXT.title()}, café!", "", "unheard\tof \u2028 \x0c", MONEY_CONTEXT]
    assert run_command("tag", stdin=newline.join(lines)) == newline.join(
        insert_expected_tags(model, line) for line in lines
    )
    assert run_command("tag", "mark=all", stdin="zriver zzz") == "zriver#0 zzz"


@pytest.mark.parametrize("name", SENSE_MODELS)
def test_tag_jsonl_tokens_match_api(run_command, small_train_settings, name):
    model, lines = get_trained_model(small_train_settings, name), [f'😀 "{RIVER_CONTEXT}" zzz', "", MONEY_CONTEXT]
    output = run_command("tag", f"ckpt={model.name}", "format=jsonl", stdin="\r\n".join(lines))
    records = [json.loads(line) for line in output.splitlines()]
    assert [record["text"] for record in records] == lines
    for record, tokens in zip(records, model.tag(lines), strict=True):
        assert record["tokens"] == [pytest.approx(token._asdict(), abs=1e-5) for token in tokens]


def test_tag_jsonl_input_preserves_other_fields_verbatim(run_command, model):
    record = f'{{"id":  1.10, "big": 1e999, "body": "{RIVER_CONTEXT} \\ud83d", "é": "\\u00e9"}}'
    first, blank, empty = run_command("tag", "text_field=body", stdin=f'{record}\r\n\n{{"body": null}}').splitlines()
    assert first.startswith(record[:-1]) and len(json.loads(first)["tokens"]) == 6
    assert blank == "" and json.loads(empty) == {"body": None, "tokens": []}
    tagged = json.loads(run_command("tag", "text_field=body", "format=text", stdin=record))["tagged"]
    assert tagged == insert_expected_tags(model, f"{RIVER_CONTEXT} \ud83d")


def test_tag_csv_input_tags_only_text_column(run_command, model, tmp_path):
    (tmp_path / "a.csv").write_text(f'bank;Text\nbank;"{RIVER_CONTEXT}\nzzz"\nbank;{MONEY_CONTEXT}\n')
    records = [json.loads(line) for line in run_command("tag", "input=a.csv", "format=text").splitlines()]
    expected = [
        (2, insert_expected_tags(model, f"{RIVER_CONTEXT}\nzzz")),
        (4, insert_expected_tags(model, MONEY_CONTEXT)),
    ]
    assert [(record["line"], record["tagged"]) for record in records] == expected


def test_tag_multiple_files_stay_separate_and_out_suffix_selects_format(run_command, model, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.txt").write_text("\ufeff" + RIVER_CONTEXT, encoding="utf-8")
    (tmp_path / "in/b.txt.gz").write_bytes(gzip.compress(MONEY_CONTEXT.encode()))
    assert (
        run_command("tag", "input=in")
        == f"{insert_expected_tags(model, RIVER_CONTEXT)}\n{insert_expected_tags(model, MONEY_CONTEXT)}"
    )
    run_command("tag", "input=in", "out=tags.jsonl.gz")
    output_lines = gzip.decompress((tmp_path / "tags.jsonl.gz").read_bytes()).splitlines()
    locations = [(record["file"], record["line"], record["text"]) for record in map(json.loads, output_lines)]
    assert locations == [("in/a.txt", 1, RIVER_CONTEXT), ("in/b.txt.gz", 1, MONEY_CONTEXT)]


def test_tag_chunked_line_or_paragraph_matches_unchunked(run_command, model, monkeypatch):
    monkeypatch.setattr("msemb.corpus.documents.CHUNK_SIZE", 50)
    monkeypatch.setattr("msemb.corpus.chunking._MAX_UNSPLIT_LINE_LENGTH", 60)
    lines = generate_topic_lines(40, seed=5)
    long_line = " ".join(lines)
    assert run_command("tag", stdin=f"{long_line}\n{long_line}\n") == f"{insert_expected_tags(model, long_line)}\n" * 2
    assert json.loads(run_command("tag", "format=jsonl", stdin=long_line))["text"] == long_line
    wrapped = long_line.replace(" ", "\n") + "\n\n"
    assert run_command("tag", "unit=paragraph", stdin=wrapped * 2) == insert_expected_tags(model, wrapped) * 2


@pytest.mark.parametrize("tokenizer", ["words", "whitespace"])
@pytest.mark.parametrize("unit", ["line", "paragraph"])
def test_tag_compiled_scanner_matches_python_tokenizer(
    run_command, small_train_settings, tmp_path, monkeypatch, tokenizer, unit
):
    msemb.train(**small_train_settings, model="mssg", senses=12, top_words=6, tokenizer=tokenizer, out="m")
    text = " ".join(generate_topic_lines(150)) + "".join(random.Random(0).choices(TEXT_FRAGMENTS, k=4000)) + " bank"
    monkeypatch.setattr(token_spans, "_total_length", 0)
    expected = run_command("tag", "ckpt=m", f"unit={unit}", stdin=text)
    monkeypatch.setattr("msemb.corpus.documents.CHUNK_SIZE", 70)
    monkeypatch.setattr(token_spans, "_MIN_LENGTH_FOR_FIELDS", 0)
    monkeypatch.setattr(token_spans, "_MIN_TOTAL_LENGTH_FOR_KERNEL", 0)
    monkeypatch.setattr("msemb.corpus.chunking._MAX_UNSPLIT_LINE_LENGTH", 200)
    assert run_command("tag", "ckpt=m", f"unit={unit}", stdin=text) == expected and "#10" in expected


def test_tag_pipe_input_flushes_each_line(model):
    command = [sys.executable, "-m", "msemb", "tag", f"ckpt={model.name}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for line in RIVER_CONTEXT, MONEY_CONTEXT:
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == insert_expected_tags(model, line) + "\n"
    assert process.returncode == 0


@pytest.mark.parametrize(("suffix", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_tag_table_output_keeps_every_column_and_escapes_formulas(run_command, model, tmp_path, suffix, delimiter):
    (tmp_path / "a.csv").write_text(f'id;Text;year;id\n007;"{RIVER_CONTEXT}\né";-1,5;=1+1\n8;@{MONEY_CONTEXT}\n')
    run_command("tag", "input=a.csv", f"out=b.{suffix}")
    with (tmp_path / f"b.{suffix}").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file, delimiter=delimiter)) == [
            ["id", "Text", "year", "id.1", "tagged"],
            ["007", f"{RIVER_CONTEXT}\né", "-1,5", "'=1+1", insert_expected_tags(model, f"{RIVER_CONTEXT}\né")],
            ["8", f"'@{MONEY_CONTEXT}", "", "", f"'@{insert_expected_tags(model, MONEY_CONTEXT)}"],
        ]
    record = json.loads(run_command("tag", "input=a.csv").splitlines()[0])
    assert list(record) == ["line", "id", "text", "year", "id.1", "tokens"] and record["id"] == "007"


def test_tag_plain_text_to_table_gives_one_row_per_line(run_command, model, tmp_path):
    run_command("tag", "out=b.csv", stdin=f"{RIVER_CONTEXT}\n")
    expected = ["line,text,tagged", f"1,{RIVER_CONTEXT},{insert_expected_tags(model, RIVER_CONTEXT)}"]
    assert (tmp_path / "b.csv").read_text("utf-8-sig").splitlines() == expected


def test_tag_archive_of_markup_tags_extracted_text(run_command, model, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.html", f"<title>T</title><p class='bank'>{RIVER_CONTEXT}</p>")
        archive.writestr("b.srt", f"1\n00:00:01,000 --> 00:00:02,000\n<i>{MONEY_CONTEXT}</i>\n")
    expected = [insert_expected_tags(model, line) for line in (RIVER_CONTEXT, MONEY_CONTEXT)]
    assert run_command("tag", "input=a.zip").splitlines() == expected
    record = json.loads(run_command("tag", "input=a.zip", "format=jsonl").splitlines()[0])
    assert (record["file"], record["title"], record["text"]) == ("a.zip/a.html", "T", RIVER_CONTEXT)


def test_tag_token_list_record_keeps_its_tokens(run_command, model):
    record = json.loads(run_command("tag", stdin='{"text": ["New York", "bank"]}'))
    assert [token["text"] for token in record["tokens"]] == ["New York", "bank"]


def test_tag_hard_wrapped_text_gives_tags_of_unwrapped_text(run_command, model):
    paragraph = " ".join(f"{line}." for line in generate_topic_lines(30, seed=5))
    wrapped = textwrap.fill(paragraph, 40)
    expected = insert_expected_tags(model, paragraph).split()
    assert run_command("tag", stdin=wrapped).split() == expected
    assert run_command("tag", "unit=line", "format=jsonl", stdin=wrapped) != run_command(
        "tag", "format=jsonl", stdin=wrapped
    )
