import pickle
from dataclasses import replace
from pathlib import Path

import pytest

import msemb
from msemb.analysis.stored_examples import unpack_examples
from tests.texts import generate_topic_lines
from tests.trained import MONEY_CONTEXT, RIVER_CONTEXT, get_trained_model


def train_on_directory(small_train_settings, tmp_path, **settings):
    """Train on two files with the same base name, which have uppercase letters, punctuation and rare words."""
    lines = [f"{line.title().replace(' ', f' rare{index}, ', 1)}." for index, line in enumerate(generate_topic_lines())]
    for name, file_lines in ("a", lines[:300]), ("b", lines[300:]):
        (tmp_path / "texts" / name).mkdir(parents=True)
        (tmp_path / "texts" / name / "text.txt").write_text("\n".join(file_lines))
    all_settings = small_train_settings | {"corpus": tmp_path / "texts", "out": tmp_path / "model"} | settings
    return msemb.train(**all_settings, model="mssg", top_words=6)


def test_senses_examples_match_text_at_file_and_line(small_train_settings, tmp_path):
    model = train_on_directory(small_train_settings, tmp_path)
    examples = [(sense.id, example) for sense in model.senses("bank", examples=20) for example in sense.examples]
    assert {Path(example.file).parent.name for _, example in examples} == {"a", "b"}
    for sense, example in examples:
        path = Path(example.file)
        assert example.word == "Bank" and example.text in path.read_text().splitlines()[example.line - 1]
        assert example.location == f"{Path(path.parent.name, path.name)}, line {example.line}"
        assert model.disambiguate("bank", example.marked)[sense] == pytest.approx(example.probability, abs=1e-5)


def test_senses_two_meanings_get_distinct_descriptions(each_model):
    senses = each_model.senses("bank")
    for text, topic in (RIVER_CONTEXT, "river"), (MONEY_CONTEXT, "money"):
        sense = senses[each_model.disambiguate("bank", text).argmax()]
        assert all(word.endswith(topic) for word in sense.context_words[:3] + sense.leans_to[:1])
        assert sense.gloss.split(", ") == [neighbor.word for neighbor in sense.neighbors[:3]]
        assert len(sense.context_words) >= 3 and topic in sense.examples[0].text


def test_ambiguous_words_two_meanings_rank_first_and_are_stable(model):
    assert model.ambiguous_words(1)[0][0] == "bank"
    senses = model.senses("bank")
    assert senses.stability > 0.9 and ", stable" in repr(senses)


def test_senses_single_sense_word_notes_give_reason(small_train_settings, model):
    assert "too rare" in repr(model.senses("zriver"))
    assert "model=skipgram gives every word one sense" in repr(
        get_trained_model(small_train_settings, "skipgram").senses("bank")
    )
    lines = [*generate_topic_lines(), *["ariver seldom briver"] * 5]
    anchored = msemb.train(**small_train_settings | {"corpus": lines, "epochs": 10})
    assert "too rare" in repr(anchored.senses("seldom"))
    assert "no evidence of two" in repr(anchored.senses("amusic"))


@pytest.mark.parametrize("keep_examples", [False, True])
def test_checkpoint_stores_sentences_only_with_keep_examples(
    small_train_settings, tmp_path, monkeypatch, keep_examples
):
    train_on_directory(small_train_settings, tmp_path, keep_examples=keep_examples)
    checkpoint_bytes = b"".join(path.read_bytes() for path in (tmp_path / "model").iterdir())
    assert (b"Bank" in checkpoint_bytes) == keep_examples
    (tmp_path / "texts").rename(tmp_path / "elsewhere")
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path / "another cache"))
    senses = msemb.load(tmp_path / "model").senses("bank")
    assert [example.word for example in senses[0].examples] == ["Bank"] * 3 * keep_examples
    assert "this file of the corpus is missing" in repr(senses) and senses[0].neighbors


def test_senses_without_cache_rereads_corpus_unless_changed(small_train_settings, tmp_path, monkeypatch):
    description = repr(train_on_directory(small_train_settings, tmp_path).senses("bank"))
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path / "second cache"))
    assert repr(msemb.load(tmp_path / "model").senses("bank")) == description
    (tmp_path / "texts/a/text.txt").write_text("another bank entirely")
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path / "third cache"))
    senses = msemb.load(tmp_path / "model").senses("bank")
    assert not senses[0].examples and "has changed" in repr(senses)


@pytest.fixture(scope="module")
def record_model(small_train_settings):
    """A model of records with a collocation for each meaning of "bank", and boilerplate that also contains it."""
    records = []
    for index, line in enumerate(generate_topic_lines()):
        collocation = "steep bank" if "river" in line else "bank teller"
        records.append({"text": line.replace("bank", collocation), "body": "x" * 99, "id": index, "year": 1000 + index})
    records += [{"text": "amoney bmoney cmoney dmoney the fake bank amoney bmoney cmoney dmoney emoney"}] * 60
    return msemb.train(**small_train_settings | {"corpus": records, "epochs": 10}, keep_examples=True)


def test_senses_collocations_belong_to_their_sense_and_exclude_boilerplate(record_model):
    senses = record_model.senses("bank")
    for text, expected in (RIVER_CONTEXT, "steep bank"), (MONEY_CONTEXT, "bank teller"):
        sense = senses[record_model.disambiguate("bank", text.replace("bank", expected)).argmax()]
        assert sense.collocations[0] == expected and f"collocations: {expected}" in repr(sense)
    assert "fake" not in repr(senses)


def test_senses_examples_show_their_records_fields(record_model):
    stored_examples = unpack_examples(record_model.checkpoint.tensors, record_model.find_word_id("bank"))
    for example in [*record_model.senses("bank")[0].examples, *stored_examples[0]]:
        assert repr(example).endswith(f", line {example.line}; year={999 + example.line}, id={example.line - 1})")
        assert pickle.loads(pickle.dumps(example)).metadata["year"] == 999 + example.line
    assert "body" not in stored_examples[0][0].metadata


def test_senses_named_sense_shows_name(model):
    named_model = replace(
        model, lexicon=model.lexicon.replace_sense_names({model.find_word_id("bank"): [None, "a <b>"]})
    )
    first, second = named_model.senses("bank")
    assert (first.name, second.name, second.gloss) == (None, "a <b>", "a <b>")
    assert repr(second).splitlines()[0] == f"bank#1  {second.share:.0%}  a <b>"
