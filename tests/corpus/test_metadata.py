import csv
import gzip
import json
import pickle
import random
from datetime import date

import pytest

from msemb.corpus import Tokenizer, read_corpus


def read_metadata_by_word(source):
    corpus = pickle.loads(pickle.dumps(read_corpus(source, Tokenizer())))
    words = corpus.vocabulary(1)[0]
    return {words[word_id]: corpus.read_metadata(index) for index, word_id in enumerate(corpus.ids) if word_id >= 0}


@pytest.mark.parametrize("file_format", ["jsonl", "json", "csv", "iterable"])
def test_read_metadata_each_token_gets_its_records_fields(tmp_path, monkeypatch, file_format):
    monkeypatch.setattr("msemb.corpus.segments.CHUNK_SIZE", 2000)
    rng, records, expected = random.Random(0), [], {}
    for index in range(60):
        words = [f"é{index}ж{position}" for position in range(rng.choice([0, 2, 5, 90]))]
        fields = rng.choice([{}, {"year": "1990"}, {"year": str(index)}])
        records.append({"text": "".join(word + rng.choice(["  ", ", ", ".\n"]) for word in words), "year": ""} | fields)
        expected |= dict.fromkeys(words, fields)
    path = tmp_path / f"records.{file_format}"
    with path.open("w", encoding="utf-8", newline="") as file:
        if file_format == "csv":
            csv.writer(file).writerows([records[0], *(record.values() for record in records)])
        else:
            file.write(json.dumps(records) if file_format == "json" else "\n".join(map(json.dumps, records)))
    assert read_metadata_by_word(records if file_format == "iterable" else path) == expected


def test_read_metadata_plain_text_after_records_has_no_fields(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "one two", "year": 1990}\n')
    (tmp_path / "b.txt").write_text("three four\n")
    (tmp_path / "c.txt.gz").write_bytes(gzip.compress(b"five six\n"))
    (tmp_path / "d.jsonl").write_text('{"text": "seven eight", "year": 1990}\n')
    metadata = read_metadata_by_word(tmp_path)
    assert [metadata[word] for word in ("two", "three", "five", "seven")] == [{"year": 1990}, {}, {}, {"year": 1990}]


def test_read_metadata_large_or_nested_values_are_abridged():
    record = {"text": "one two", "date": date(2020, 1, 2), "title": "a\nb\ud800", "html": "x" * 999, "image": b"x"}
    record |= {"user": {"name": "Ada", "address": {"city": "x"}}, "tags": ["a", "b"], "vector": [0.5] * 99}
    record |= {"missing": None, "score": float("nan")}
    expected = {"date": "2020-01-02", "title": "a b?", "html": "x" * 199 + "…", "user.name": "Ada", "tags": "a, b"}
    assert read_metadata_by_word([record])["one"] == expected
