import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import msemb
from msemb.vector_formats.labels import format_labels, parse_labels
from tests.texts import generate_topic_lines
from tests.trained import RIVER_CONTEXT, get_trained_model

SPECIAL_WORDS = ["c#1", "c", "c#0", "c\\#1", "#", "#0", "a\u00a0b", "a\u2028b", "日本", "nan", "12", '"', "=1+1"]
WORDS_WITH_SPACES = ["new york", "route 66", "1 2", " lead", "trail ", "a  b", "x 0.5"]


def stack_sense_vectors(model, word):
    return np.array([model.vector(word, sense) for sense in range(model.lexicon.sense_counts[model.word_to_id[word]])])


def assert_same_vectors(reloaded, model):
    assert reloaded.words == model.words
    for word in model.words:
        assert np.array_equal(reloaded.vector(word), model.vector(word))
        assert np.array_equal(stack_sense_vectors(reloaded, word), stack_sense_vectors(model, word))


@pytest.mark.parametrize("format", ["word2vec", "word2vec_binary", "mssg"])
def test_export_then_load_round_trips(each_model, tmp_path, format):
    each_model.export(tmp_path / "v.xz", format)
    assert_same_vectors(msemb.load(tmp_path / "v.xz"), each_model)


@pytest.mark.parametrize("name", ["mssg", "np_mssg", "ms_cbow"])
def test_export_mssg_nearest_centroid_model_preserves_probabilities(small_train_settings, tmp_path, name):
    model = get_trained_model(small_train_settings, name)
    model.export(tmp_path / "v.txt", "mssg")
    reloaded = msemb.load(tmp_path / "v.txt")
    assert reloaded.disambiguate("bank", RIVER_CONTEXT) == pytest.approx(model.disambiguate("bank", RIVER_CONTEXT))


@pytest.mark.parametrize("name", ["skipgram", "mssg"])
def test_export_special_words_round_trips(small_train_settings, tmp_path, name):
    def train_with_words(words):
        lines = [[*line.split(), words[index % len(words)]] for index, line in enumerate(generate_topic_lines(200))]
        return msemb.train(**small_train_settings | {"corpus": lines, "epochs": 1}, model=name)

    model, model_with_spaces = train_with_words(SPECIAL_WORDS), train_with_words(WORDS_WITH_SPACES)
    assert set(SPECIAL_WORDS) <= set(model.words) and set(WORDS_WITH_SPACES) <= set(model_with_spaces.words)
    for source, formats in (model, ["word2vec", "word2vec_binary", "mssg"]), (model_with_spaces, ["word2vec", "mssg"]):
        for format in formats:
            source.export(tmp_path / "v", format, overwrite=True)
            assert_same_vectors(msemb.load(tmp_path / "v"), source)
    with pytest.raises(msemb.MsembError, match="can't represent the whitespace"):
        model_with_spaces.export(tmp_path / "v.bin")


@given(st.dictionaries(st.text("a#\\01", min_size=1, max_size=6), st.sampled_from([0, 2, 3]), min_size=1))
def test_labels_with_hashes_and_backslashes_round_trip(sense_counts):
    word_senses = [(word, sense) for word, count in sense_counts.items() for sense in (None, *range(count))]
    assert parse_labels(format_labels(word_senses)) == word_senses


def test_export_global_or_senses_only_omits_other_rows(model, tmp_path):
    assert model.to_torch("global").labels == model.words
    model.export(tmp_path / "senses.txt", vectors="senses")
    reloaded = msemb.load(tmp_path / "senses.txt")
    assert all(
        np.array_equal(stack_sense_vectors(reloaded, word), stack_sense_vectors(model, word)) for word in model.words
    )
    for call in lambda: reloaded.vector("bank"), lambda: reloaded.tag("bank"), lambda: reloaded.to_torch("global"):
        with pytest.raises(msemb.MsembError, match="no global vectors"):
            call()


def test_export_projector_aligns_vectors_with_metadata(model, tmp_path):
    model.export(tmp_path / "projector", "projector")
    header, *rows = (line.split("\t") for line in (tmp_path / "projector/metadata.tsv").read_text().splitlines())
    assert header == ["label", "word", "sense", "share", "name"] and ["bank", "bank", "global", "1", ""] in rows
    sense_rows = [row for row in rows if row[0].startswith("bank#")]
    assert [row[1:3] for row in sense_rows[:2]] == [["bank", "0"], ["bank", "1"]]
    expected_shares = [sense.share for sense in model.senses("bank", examples=0)]
    assert [float(row[3]) for row in sense_rows] == pytest.approx(expected_shares, abs=1e-4)
    vectors = np.loadtxt(tmp_path / "projector/vectors.tsv", np.float32, delimiter="\t")
    assert np.array_equal(vectors, [model.vector(label) for label, *_ in rows])


def test_to_torch_optimizer_step_leaves_model_unchanged(model):
    embedding, original_vector = model.to_torch(), model.vector("bank", 1)
    row = embedding(torch.tensor(embedding.index["bank#1"]))
    assert isinstance(embedding, torch.nn.Embedding) and np.array_equal(row.detach(), original_vector)
    row.sum().backward()
    torch.optim.SGD(embedding.parameters(), lr=1).step()
    assert np.allclose(embedding.weight[embedding.labels.index("bank#1")].detach(), original_vector - 1)
    assert np.array_equal(model.vector("bank", 1), original_vector)


def test_export_existing_file_without_overwrite_raises(model, tmp_path):
    (tmp_path / "v.txt").write_text("existing")
    with pytest.raises(msemb.MsembError, match="already exists"):
        model.export(tmp_path / "v.txt")
    assert (tmp_path / "v.txt").read_text() == "existing"


@pytest.mark.parametrize(("out", "format"), [("vectors.tsv", "word2vec"), (".", "projector")])
def test_export_onto_own_source_raises_despite_overwrite(tmp_path, out, format):
    (tmp_path / "vectors.tsv").write_text("a\t0.5\t1\nb\t1\t2\n")
    with pytest.raises(msemb.MsembError, match="input"):
        msemb.load(tmp_path / "vectors.tsv", max_words=1).export(tmp_path / out, format, overwrite=True)
    assert msemb.load(tmp_path / "vectors.tsv").words == ["a", "b"]


def test_export_projector_writes_sense_names(model, tmp_path):
    model.lexicon = model.lexicon.replace_sense_names({model.find_word_id("bank"): [None, "river side"]})
    model.export(tmp_path, "projector")
    rows = [line.split("\t") for line in (tmp_path / "metadata.tsv").read_text().splitlines()]
    assert [(row[0], row[4]) for row in rows[1:] if row[4]] == [("bank#1", "river side")]


@pytest.mark.parametrize(
    ("format", "vectors", "cause"),
    [
        ("word2vec", "both", "many tags will differ"),
        ("word2vec", "global", "omits the senses"),
        ("word2vec_binary", "senses", "omits the global vectors"),
        ("mssg", "both", "agree only for tokenized text"),
    ],
)
def test_export_that_changes_tags_logs_the_cause(model, format, vectors, cause, tmp_path, caplog):
    model.export(tmp_path / "vectors", format, vectors)
    assert "can't reproduce the tags" in caplog.text and cause in caplog.text


def test_export_that_keeps_tags_logs_nothing(tmp_path, caplog):
    (tmp_path / "senses.txt").write_text("4 2\nriver 1 0\nbank 1 1\nbank#0 1 0\nbank#1 0 1\n")
    msemb.load(tmp_path / "senses.txt").export(tmp_path / "copy.txt")
    assert not caplog.text
