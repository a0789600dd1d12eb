"""A checkpoint keeps the tokenization rules that it was trained with."""

import json

import pytest

import msemb
from msemb.corpus import Tokenizer
from tests.checkpoints.make import TINY_SETTINGS
from tests.texts import generate_topic_lines


@pytest.fixture
def corpus_path(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_text("".join(f"{line} won’t 3.14 Işık\n" for line in generate_topic_lines(300)), encoding="utf-8")
    return path


def train_skipgram(corpus_path, **settings):
    return msemb.train(corpus=corpus_path, model="skipgram", out=corpus_path.parent / "m", **TINY_SETTINGS | settings)


def test_checkpoint_without_tokenizer_version_keeps_version_1(corpus_path, tmp_path, monkeypatch):
    train_skipgram(corpus_path, tokenizer="words_v1")
    summary_path = tmp_path / "m" / "summary.json"
    summary = json.loads(summary_path.read_text())
    assert summary["tokenizer"] == {"kind": "words", "lowercase": True, "pattern": None}
    summary["settings"]["tokenizer"] = "words"  # As the first release wrote it.
    summary_path.write_text(json.dumps(summary))
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path / "empty-cache"))

    model = msemb.load(tmp_path / "m")
    assert "won’t" in model.corpus.passages([0], width=100)[0].right
    initialized = msemb.train(corpus=corpus_path, init=tmp_path / "m", out=tmp_path / "initialized", progress=False)
    for tagger in (model, initialized):
        assert [token.word for token in tagger.tag("won't 3.14")] == ["won", "t", "3", "14"]


def test_checkpoint_current_rules_normalize_queries_and_contexts(corpus_path, tmp_path):
    train_skipgram(corpus_path, dotless_i=True)
    model = msemb.load(tmp_path / "m")
    assert model.tokenizer == Tokenizer(dotless_i=True)
    assert [token.word for token in model.tag("WON’T 3.14 IŞIK")] == ["won't", "3.14", "ışık"]
    assert model.encode_text("wo n't") == [model.find_word_id("Won’t")] == [model.words.index("won't")]
