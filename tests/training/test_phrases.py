"""`phrases=`, from training to queries, tags and exports."""

import json
import shutil
import textwrap

import numpy as np
import pytest

import msemb
from msemb.cli import tag
from msemb.corpus.wrapping import LineRule
from msemb.errors import MsembError, UnknownWordError
from msemb.tagging.wrapped_phrases import iter_line_groups
from msemb.training.signals import Interrupted
from tests.interrupts import send_signal_when
from tests.texts import generate_topic_lines
from tests.trained import MONEY_CONTEXT, RIVER_CONTEXT

RIVER_TEXT, MONEY_TEXT = (text.replace("bank", "West  Bank") for text in (RIVER_CONTEXT, MONEY_CONTEXT))


@pytest.fixture(scope="module")
def settings(small_train_settings, tmp_path_factory):
    """Settings for the topic corpus, in which the polysemous word is the phrase `West Bank`."""
    directory = tmp_path_factory.mktemp("phrases")
    lines = [line.replace("bank", "West Bank") for line in generate_topic_lines()]
    (directory / "corpus.txt").write_text("\n".join([*lines, *["go west. Bank it in St. Louis"] * 5]))
    (directory / "terms.txt").write_text("west bank\nSt. Louis\n")
    return small_train_settings | {"corpus": str(directory / "corpus.txt"), "phrases": str(directory / "terms.txt")}


@pytest.fixture(scope="module")
def model(settings, tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    msemb.train(**settings | {"epochs": 10}, out=directory)
    return msemb.load(directory)


def test_train_listed_phrase_has_senses_with_whole_examples(model):
    senses = model.senses("west bank")
    assert len(senses) == 2
    assert {example.word for sense in senses for example in sense.examples} == {"West Bank"}
    assert model.word_counts[model.find_word_id("west")] == model.word_counts[model.find_word_id("St. Louis")] == 5


def test_queries_spaces_and_underscores_are_equivalent(model):
    np.testing.assert_array_equal(model.vector("West Bank#1"), model.vector("west_bank", sense=1))
    river, money = (model.disambiguate("west_bank", text) for text in (RIVER_TEXT, MONEY_TEXT))
    assert river.argmax() != money.argmax()
    for context in (RIVER_TEXT, RIVER_TEXT.split()):
        np.testing.assert_array_equal(model.disambiguate("west bank", context), river)


def test_encode_context_joins_phrases(model):
    for text in ("ariver West Bank", ["ariver", "West", "Bank"]):
        assert [model.words[word_id] for word_id in model.encode_text(text)] == ["ariver", "west_bank"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [("west bnak", "did you mean 'west_bank'"), ("ariver briver", "single words 'ariver' and 'briver'.*phrases=FILE")],
)
def test_query_unknown_term_gets_advice(model, query, expected):
    with pytest.raises(UnknownWordError, match=expected):
        model.vector(query)


def test_tag_phrase_has_its_whole_span(model):
    token = model.tag(RIVER_TEXT)[3]
    assert (token.text, token.word, RIVER_TEXT[token.start : token.end]) == ("West  Bank", "west_bank", "West  Bank")


def test_tag_command_wrapped_phrase_is_tagged_once(model, tmp_path):
    sense = model.tag(RIVER_TEXT)[3].sense
    text = RIVER_TEXT.replace("  ", "\n  ") + "\n"
    (tmp_path / "in.txt").write_text(text)
    for name in ("out.txt", "out.jsonl"):
        tag.main([f"ckpt={model.name}", f"input={tmp_path / 'in.txt'}", f"out={tmp_path / name}", "unit=paragraph"])
    assert f"West\n  Bank#{sense} " in (tmp_path / "out.txt").read_text()
    first, second = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    parts = [(first["text"], first["tokens"][-1]), (second["text"], second["tokens"][0])]
    assert [(line[token["start"] : token["end"]], token["word"], token["sense"]) for line, token in parts] == [
        ("West", "west_bank", sense),
        ("Bank", "west_bank", sense),
    ]


@pytest.mark.parametrize("width", range(8, 14))
def test_iter_line_groups_any_wrap_width_preserves_text_and_tokens(model, width):
    text = textwrap.fill("the West Bank and west. Bank of St. Louis " * 5 + "west", width)
    line_batches = [[line] for line in text.splitlines(keepends=True)]
    groups = [text for texts, _ in iter_line_groups(line_batches, LineRule(True), model.tokenizer) for text in texts]
    assert "".join(groups) == text
    assert [token for group in groups for token in model.tokenizer.tokenize(group)] == model.tokenizer.tokenize(text)


def test_export_phrase_is_one_field(model, tmp_path):
    model.export(tmp_path / "vectors.txt")
    rows = [line.split(" ") for line in (tmp_path / "vectors.txt").read_text().splitlines()[1:]]
    assert {len(row) for row in rows} == {model.dim + 1}
    np.testing.assert_allclose(
        msemb.load(tmp_path / "vectors.txt").vector("west bank#1"), model.vector("west bank#1"), atol=1e-5
    )


def test_compare_groups_counts_the_phrase(model):
    records = [{"text": text, "topic": topic} for topic, text in [("river", RIVER_TEXT), ("money", MONEY_TEXT)] * 30]
    records.append({"text": "ariver west. Bank briver", "topic": "river"})
    (change,) = model.compare_groups(records, group_by="topic", word="west bank").changes[:1]
    assert (change["word"], change["occurrence_count"]) == ("west_bank", 60)


def test_edited_and_compact_models_keep_phrases(model, tmp_path):
    model.export(tmp_path / "compact", format="compact")
    model.edit_senses(word="west bank", merge=[0, 1]).save(tmp_path / "edited")
    for name in ("compact", "edited"):
        assert msemb.load(tmp_path / name).tag(RIVER_TEXT)[3].word == "west_bank"


def test_save_summary_has_only_the_phrase_count(model, tmp_path):
    model.save(tmp_path / "copy")
    assert json.loads((tmp_path / "copy/summary.json").read_text())["tokenizer"]["phrases"] == 3
    assert msemb.load(tmp_path / "copy").tokenizer == model.tokenizer


def test_resume_and_init_keep_phrases_without_their_file_or_the_cache(settings, tmp_path, monkeypatch):
    terms = tmp_path / "terms.txt"
    shutil.copy(settings["phrases"], terms)
    expected = msemb.train(**settings)
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        send_signal_when(patch, lambda _, progress: progress.epoch_losses)
        msemb.train(**settings | {"phrases": str(terms)}, out=tmp_path / "run")
    terms.unlink()
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path / "cache"))
    resumed = msemb.train(settings["corpus"], out=tmp_path / "run", resume=True)
    np.testing.assert_array_equal(resumed.vector("west bank"), expected.vector("west bank"))
    monkeypatch.undo()
    assert msemb.train(settings["corpus"], init=tmp_path / "run", threads=1).tokenizer == expected.tokenizer


def test_train_auto_finds_the_phrase(settings):
    assert [word for word in msemb.train(**settings | {"phrases": "auto"}, model="skipgram").words if "_" in word] == [
        "west_bank"
    ]


@pytest.mark.parametrize(
    "text", ["\ufeffWest Bank\r\n\r\n", "west_bank\rariver", '  "west   bank",\n', "west\xa0bank\t\nwest-bank"]
)
def test_train_terms_as_typed_give_the_same_phrase(settings, tmp_path, text):
    (tmp_path / "terms.txt").write_bytes(text.encode())
    model = msemb.train(**settings | {"phrases": str(tmp_path / "terms.txt"), "epochs": 1}, model="skipgram")
    assert [phrase.token for phrase in model.tokenizer.phrases] == ["west_bank"]


def test_train_rare_term_is_reported_and_keeps_its_words(settings, caplog):
    model = msemb.train(**settings | {"min_count": 6, "epochs": 1}, model="skipgram")
    assert "skipped 1 of its terms, which are rarer than min_count=6: 'St. Louis'" in caplog.text
    assert model.tokenizer.tokenize("St. Louis") == ["st", "louis"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" \n", "is empty"),
        ("west\nbank", "already one token"),
        ("west bank\nwest bank\t12", "line 2: expected one term"),
        ("word " * 100, "line 1: expected one term"),
        ("no such term", "none of its terms occurs min_count=5 times"),
    ],
)
def test_train_invalid_terms_raise(settings, tmp_path, text, expected):
    (tmp_path / "terms.txt").write_text(text)
    with pytest.raises(MsembError, match=expected):
        msemb.train(**settings | {"phrases": str(tmp_path / "terms.txt")})
