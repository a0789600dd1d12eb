import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import msemb
from msemb.analysis.stored_examples import unpack_examples
from msemb.cli import edit as edit_command
from msemb.cli import tag as tag_command
from msemb.errors import MsembError
from tests.texts import TOPICS, generate_topic_corpus
from tests.trained import get_trained_model

BANK_PROBABILITIES = (0.9, 0.6, 0.3)
BANK_TOPICS = TOPICS[:3]


def generate_bank_lines(line_count, seed):
    lines = generate_topic_corpus(line_count, seed, uniform=True, bank_probabilities=BANK_PROBABILITIES)
    return [(line.topic, " ".join(line.words)) for line in lines]


TRAINING_LINES = generate_bank_lines(1200, seed=0)
HELD_OUT = {
    topic: [text for line_topic, text in generate_bank_lines(400, seed=1) if line_topic == topic and "bank" in text]
    for topic in BANK_TOPICS
}


@pytest.fixture(scope="module")
def source(tmp_path_factory, small_train_settings):
    """A model in which `bank` has the senses river, money and music, in that order."""
    directory = tmp_path_factory.mktemp("editing")
    (directory / "text.txt").write_text(
        "\n".join([*(text for _, text in TRAINING_LINES), *["solo"] * 5]), encoding="utf-8"
    )
    settings = {"corpus": directory / "text.txt", "dim": 24, "epochs": 10, "keep_examples": True}
    msemb.train(out=directory / "model", **small_train_settings | settings)
    model = msemb.load(directory / "model")
    assert predict_senses(model) == {"river": {0}, "money": {1}, "music": {2}}
    return model


@pytest.fixture(scope="module")
def unsplit(source):
    return source.edit_senses(word="bank", merge=[0, 1, 2])


def predict_senses(model):
    return {
        topic: {int(model.disambiguate("bank", text).argmax()) for text in texts[5:]}
        for topic, texts in HELD_OUT.items()
    }


def get_names(model, word="bank"):
    return [sense.name for sense in model.senses(word, examples=0)]


def get_shares(model):
    return [sense.share for sense in model.senses("bank", examples=0)]


def get_neighbor_topics(model, sense):
    return {neighbor.word.rstrip("0123456789") for neighbor in model.neighbors("bank", sense, n=5)}


def write_labels(directory, label_by_topic, extra_rows=()):
    rows = [f"bank,{text},{label}" for topic, label in label_by_topic.items() for text in HELD_OUT[topic][:5]]
    (directory / "labels.csv").write_text("\n".join(["word,context,sense", *rows, *extra_rows]), encoding="utf-8")
    return directory / "labels.csv"


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def test_edit_senses_merge_adds_shares_and_probabilities(source):
    edited, shares = source.edit_senses(word="bank", merge=[0, 2]), get_shares(source)
    assert get_shares(edited) == pytest.approx([shares[0] + shares[2], shares[1]])
    for text in (texts[0] for texts in HELD_OUT.values()):
        river, money, music = source.disambiguate("bank", text)
        assert edited.disambiguate("bank", text) == pytest.approx([river + music, money], abs=0.03)
    assert np.array_equal(edited.vector("bank#1"), source.vector("bank#1"))


def test_edit_senses_merge_with_names_uses_old_ids_and_sorts_by_share(source):
    labeled = source.edit_senses(word="bank", names={0: "river", 2: "Sound"})
    edited = labeled.edit_senses(word="bank", merge=["sound", 1], names={"river": "shore"})
    shares, senses = get_shares(edited), predict_senses(edited)
    assert shares == sorted(shares, reverse=True)
    names = {topic: get_names(edited)[sense] for topic, (sense,) in senses.items()}
    assert names == {"river": "shore", "money": "Sound", "music": "Sound"}


def test_edit_senses_merge_of_all_senses_gives_global_vector(source, unsplit):
    assert get_shares(unsplit) == [1]
    assert np.array_equal(unsplit.vector("bank#0"), source.vector("bank"))
    assert unsplit.summary["split_words"] == source.summary["split_words"] - 1


def test_edit_senses_merge_without_corpus_works_and_drops_outdated_examples(source, monkeypatch, caplog):
    def raise_missing_corpus(origin):
        raise MsembError("the corpus is missing")

    monkeypatch.setattr("msemb.embeddings.sense_vectors.reopen_corpus", raise_missing_corpus)
    edited = replace(source).edit_senses(word="bank", merge=[0, 2])
    assert predict_senses(edited) == {"river": {0}, "money": {1}, "music": {0}}
    assert unpack_examples(edited.checkpoint.tensors, source.word_to_id["bank"]) == []
    assert "the corpus is missing" in caplog.text


def test_edit_senses_threshold_splits_unsplit_word_by_topic(unsplit):
    edited = unsplit.edit_senses(word="bank", threshold=0.6)
    assert predict_senses(edited) == {"river": {0}, "money": {1}, "music": {2}}
    assert [get_neighbor_topics(edited, sense) for sense in range(3)] == [{topic} for topic in BANK_TOPICS]


def test_edit_senses_lowest_threshold_gives_one_sense_and_reports_lost_names(source, caplog):
    edited = source.edit_senses(word="bank", names={1: "money"}).edit_senses(word="bank", threshold=-1)
    assert get_names(edited) == [None]
    assert "replace those named 'money'" in caplog.text


def test_edit_senses_five_seeds_per_sense_gives_corpus_shares_names_and_vectors(unsplit, tmp_path):
    edited = unsplit.edit_senses(
        labels=write_labels(tmp_path, {"music": "Sound bank", "river": "River", "money": "money"})
    )
    assert get_names(edited) == ["River", "money", "Sound bank"]
    assert predict_senses(edited) == {"river": {0}, "money": {1}, "music": {2}}
    counts = np.array([sum(topic == each and "bank" in text for each, text in TRAINING_LINES) for topic in BANK_TOPICS])
    assert get_shares(edited) == pytest.approx(counts / counts.sum(), abs=0.01)
    assert [get_neighbor_topics(edited, sense) for sense in range(3)] == [{topic} for topic in BANK_TOPICS]


def test_edit_senses_one_label_adds_missed_sense_and_keeps_others(source, tmp_path):
    merged = source.edit_senses(word="bank", merge=[0, 2], names={1: "money"})
    edited = merged.edit_senses(labels=write_labels(tmp_path, {"music": "music"}))
    assert get_names(edited) == [None, "money", "music"]
    assert predict_senses(edited) == {"river": {0}, "money": {1}, "music": {2}}


def test_edit_senses_one_label_for_unsplit_word_gives_two_senses(unsplit, tmp_path):
    edited = unsplit.edit_senses(labels=write_labels(tmp_path, {"music": "music"}))
    assert predict_senses(edited) == {"river": {0}, "money": {0}, "music": {1}}


def test_edit_senses_word_without_corpus_contexts_follows_labels_alone(source, tmp_path):
    rows = [f"solo,{topic}1 solo {topic}2,{topic}" for topic in BANK_TOPICS]
    (tmp_path / "labels.csv").write_text("\n".join(["word,context,sense", *rows]), encoding="utf-8")
    edited = source.edit_senses(labels=tmp_path / "labels.csv")
    senses = [edited.disambiguate("solo", f"{topic}7 {topic}8 solo").argmax() for topic in BANK_TOPICS]
    assert tuple(get_names(edited, "solo")[sense] for sense in senses) == BANK_TOPICS


def test_edit_senses_two_labels_replace_inventory_unless_keep_senses(source, tmp_path):
    labels = write_labels(tmp_path, {"river": "0", "money": "money"})
    assert len(get_names(source.edit_senses(labels=labels))) == 2
    assert predict_senses(source.edit_senses(labels=labels, keep_senses=True))["music"] == {2}


def test_edit_senses_corrected_concordance_follows_corrections_and_keeps_names(source, tmp_path):
    named, rows = source.edit_senses(word="bank", names={1: "money"}), ["word\tcontext\tsense\tpredicted"]
    for sense, (topic, labels) in enumerate({"river": ["0"], "money": ["1.0", "Money"], "music": ["bank#0"]}.items()):
        rows += [f"bank\t{text}\t{label}\t{sense}" for text in HELD_OUT[topic][:5] for label in labels]
    (tmp_path / "concordance.tsv").write_text("\n".join(rows), encoding="utf-8")
    edited = named.edit_senses(labels=tmp_path / "concordance.tsv")
    assert get_names(edited) == [None, "money"]
    assert predict_senses(edited) == {"river": {0}, "money": {1}, "music": {0}}


@pytest.mark.parametrize("operation", ["merge", "threshold", "labels", "names"])
def test_edit_senses_any_operation_leaves_other_words_and_source_unchanged(source, tmp_path, operation):
    other_labels = tmp_path / "other.csv"
    rows = [f"{word},{word} {topic}1 {topic}2,{topic}" for word in ("river3", "sport7") for topic in ("river", "sport")]
    other_labels.write_text("\n".join(["word,context,sense", *rows]), encoding="utf-8")
    before = source.edit_senses(labels=other_labels, out=tmp_path / "before")
    files, tensors = read_files(before.name), {key: tensor.clone() for key, tensor in before.checkpoint.tensors.items()}
    values = {
        "merge": [0, 1],
        "threshold": 0.9,
        "labels": write_labels(tmp_path, {"river": "a", "money": "b"}),
        "names": {0: "a"},
    }
    before.edit_senses(word="bank", out=tmp_path / "after", **{operation: values[operation]})
    after = msemb.load(tmp_path / "after")
    assert read_files(before.name) == files
    assert all(torch.equal(tensor, before.checkpoint.tensors[key]) for key, tensor in tensors.items())
    assert after.lexicon.shares_global_vectors and torch.equal(after.lexicon.word_vectors, before.lexicon.word_vectors)
    for word in ("river3", "sport7"):
        assert sorted(get_names(after, word)) == ["river", "sport"]
        assert np.array_equal(after.vector(word, 1), before.vector(word, 1))
        context = f"money1 {word} river4 sport2"
        assert np.array_equal(after.disambiguate(word, context), before.disambiguate(word, context))
        examples = [unpack_examples(model.checkpoint.tensors, model.word_to_id[word]) for model in (before, after)]
        assert examples[0] == examples[1] != []
    assert len(unpack_examples(after.checkpoint.tensors, after.word_to_id["bank"])) == len(get_names(after))


def test_edit_senses_saved_summary_has_edits_but_no_scores_or_absolute_paths(source, tmp_path):
    scored = msemb.load(source.name)
    scored.checkpoint.summary.benchmark_scores = [{"benchmark": "scws", "value": 0.5}]
    labeled = scored.edit_senses(labels=write_labels(tmp_path, {"river": "a", "money": "b"}))
    labeled.edit_senses(word="BANK", merge=["a", "b"], out=tmp_path / "edited")
    text = (tmp_path / "edited" / "summary.json").read_text(encoding="utf-8")
    assert json.loads(text)["edits"] == [
        {"labels": "labels.csv", "word": ["bank"]},
        {"word": ["bank"], "merge": ["a", "b"]},
    ]
    assert '"scores"' not in text and str(tmp_path) not in text
    assert msemb.load(tmp_path / "edited").corpus.fingerprint == source.corpus.fingerprint


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"word": "bank"}, "nothing to edit"),
        ({"merge": [0, 1]}, "word is required"),
        ({"word": "bank", "merge": [0, 1], "threshold": 0.5}, "merge and threshold can't be combined"),
        ({"word": ["bank", "river1"], "names": {0: "a"}}, "apply to one word"),
        ({"word": "bank", "merge": 1}, "two or more distinct senses"),
        ({"word": "bank", "names": ["a"]}, "expected a dict"),
        ({"word": "solo", "threshold": 0.5}, "needs 40 distinct contexts, and 'solo' has 0"),
        ({"word": "bank", "merge": [1, 1]}, "two or more distinct senses"),
        ({"word": "bank", "merge": [0, -1]}, "no sense '-1'; its senses are 0, 1, 2"),
        ({"word": "bankk", "merge": [0, 1]}, "did you mean 'bank'"),
        ({"word": "bank", "names": {3: "a"}}, "no sense '3'"),
        ({"word": "bank", "names": {}}, "at least one name"),
        ({"word": "bank", "names": {0: "2"}}, "is a number"),
        ({"word": "bank", "names": {0: "a#b"}}, "no #"),
        ({"word": "bank", "names": {0: "a\x1b[0m"}}, "printable"),
        ({"word": "bank", "names": {0: "a b", 1: "A_B"}}, "two senses would be named"),
        ({"word": "bank", "merge": [0, 1], "names": {0: "a", 1: "b"}}, "two names for the same sense"),
        ({"word": "bank", "threshold": 2}, "at most 1"),
    ],
)
def test_edit_senses_invalid_settings_raises_and_writes_nothing(source, tmp_path, values, message):
    with pytest.raises(MsembError, match=message):
        source.edit_senses(out=tmp_path / "out", **values)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("zebra,a zebra ran,animal", "line 12: 'zebra' is not in the vocabulary"),
        ("bank,the unknown bank,other", "line 12: no context of 'bank' labeled \"other\""),
        ("bank,river1 river2,a", 'line 12: expected "bank"'),
        ("bank,river1 bank,", "line 12: expected a sense"),
    ],
)
def test_edit_senses_invalid_label_row_names_its_line(source, tmp_path, row, message):
    with pytest.raises(MsembError, match=message):
        source.edit_senses(labels=write_labels(tmp_path, {"river": "a", "money": "b"}, [row]))


@pytest.mark.parametrize("suffix", ["", "/inner", "/../model"])
def test_edit_senses_out_in_source_checkpoint_is_refused_despite_overwrite(source, suffix):
    files = read_files(source.name)
    with pytest.raises(MsembError, match="the checkpoint being edited"):
        source.edit_senses(word="bank", merge=[0, 1], out=source.name + suffix, overwrite=True)
    assert read_files(source.name) == files


def test_edit_senses_existing_out_needs_overwrite(source, tmp_path):
    shutil.copytree(source.name, tmp_path / "out")
    with pytest.raises(MsembError, match="set overwrite=true"):
        source.edit_senses(word="bank", names={0: "a"}, out=tmp_path / "out")
    source.edit_senses(word="bank", names={0: "a"}, out=tmp_path / "out", overwrite=True)
    assert get_names(msemb.load(tmp_path / "out"))[0] == "a"


def test_edit_senses_other_models_allow_only_names(source, small_train_settings, tmp_path):
    mssg = get_trained_model(small_train_settings, "mssg")
    assert get_names(mssg.edit_senses(word="bank", names={1: "a"})) == [None, "a"]
    with pytest.raises(MsembError, match="model=mssg, for which only names="):
        mssg.edit_senses(word="bank", merge=[0, 1])
    source.export(tmp_path / "vectors.txt")
    with pytest.raises(MsembError, match="is a vector file"):
        msemb.load(tmp_path / "vectors.txt").edit_senses(word="bank", names={0: "a"})


def test_edit_senses_compact_checkpoint_allows_only_names(source, tmp_path):
    source.export(tmp_path / "compact", format="compact")
    compact = msemb.load(tmp_path / "compact")
    compact.edit_senses(word="bank", names={1: "money"}, out=tmp_path / "named")
    assert np.array_equal(msemb.load(tmp_path / "named").vector("bank#money"), compact.vector("bank#1"))
    with pytest.raises(MsembError, match="compact checkpoint, for which only names="):
        compact.edit_senses(word="bank", merge=[0, 1])


def test_edit_command_names_expanded_by_shell_applies_all_and_tag_shows_them(source, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    edit_command.main([f"ckpt={source.name}", "word=bank", "names=0:river side", "names=1:money"])
    assert "bank#0 river side" in capsys.readouterr().out
    (directory,) = Path("checkpoints").iterdir()
    Path("input.txt").write_text("river1 river2 bank\nmusic1 music2 bank\n", encoding="utf-8")

    def run_tag(*arguments):
        tag_command.main([f"ckpt={directory}", "input=input.txt", *arguments])
        return capsys.readouterr().out.splitlines()

    assert [line.split()[-1] for line in run_tag()] == ["bank#0", "bank#2"]
    assert [line.split()[-1] for line in run_tag("names=true")] == ["bank#river_side", "bank#2"]
    named, unnamed = (json.loads(line)["tokens"][-1] for line in run_tag("format=jsonl"))
    assert list(unnamed) == ["text", "start", "end", "word", "sense", "probability"]
    assert list(named) == [*unnamed, "name"] and named["name"] == "river side"


@pytest.mark.parametrize("output_format", ["text", "jsonl"])
def test_tag_command_targets_without_context_are_counted_on_standard_error(source, tmp_path, capsys, output_format):
    (tmp_path / "input.txt").write_text("bank\nthe unknown bank\nriver1 bank\nzzz\n\nbank", encoding="utf-8")
    tag_command.main([f"ckpt={source.name}", f"input={tmp_path / 'input.txt'}", f"format={output_format}"])
    assert "3 ambiguous tokens had no known word" in capsys.readouterr().err


def test_edit_refers_to_senses_by_any_name_or_label(source):
    named = source.edit_senses(word="bank", names={0: "river bank", 1: 'a "b", c:d', 2: "dry-dock"})
    renamed = named.edit_senses(word="bank", names={"river bank": "shore", 'a "b", c:d': "money"})
    assert get_names(renamed.edit_senses(word="bank", names="{dry-dock: music}")) == ["shore", "money", "music"]
    merged = renamed.edit_senses(word="bank", merge=["bank#0", "Bank#money"])
    assert predict_senses(merged) == {"river": {0}, "money": {0}, "music": {1}}
