"""The features that use gensim itself. These tests are skipped where it is not installed."""

import numpy as np
import pytest

import msemb
from msemb.evaluation.benchmark_loading import load_benchmarks
from msemb.settings.evaluate import EvaluateSettings
from tests.trained import get_trained_model

gensim = pytest.importorskip("gensim")


@pytest.mark.parametrize("name", ["v.txt", "v.bin", "v.txt.gz", "v.bin.bz2"])
def test_export_read_by_gensim_preserves_ids_and_vectors(model, tmp_path, name):
    model.export(tmp_path / name)
    keyed_vectors = gensim.models.KeyedVectors.load_word2vec_format(str(tmp_path / name), binary=".bin" in name)
    assert keyed_vectors.index_to_key[: len(model)] == model.words
    assert {"bank#0", "bank#1"} <= set(keyed_vectors.index_to_key)
    assert np.array_equal(keyed_vectors.vectors, [model.vector(label) for label in keyed_vectors.index_to_key])


def test_to_gensim_has_selected_vectors(model):
    assert model.to_gensim("global").index_to_key == model.words
    assert np.array_equal(model.to_gensim()["bank#1"], model.vector("bank", 1))


def test_to_gensim_single_sense_model_has_no_sense_labels(small_train_settings):
    model = get_trained_model(small_train_settings, "skipgram")
    assert model.to_gensim().index_to_key == model.words


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("euclidean_vectors.bin", {"binary": True}),
        ("word2vec_pre_kv_c", {}),
        ("lee_fasttext.vec", {}),
        ("crime-and-punishment.vec", {}),
        ("test_glove.txt", {"no_header": True}),
    ],
)
def test_load_file_of_gensim_test_data_matches_gensim(name, options):
    from gensim.test.utils import datapath

    expected = gensim.models.KeyedVectors.load_word2vec_format(datapath(name), **options)
    model = msemb.load(datapath(name))
    assert model.words == expected.index_to_key
    assert np.array_equal([model.vector(word) for word in model.words], expected.vectors)


def test_load_benchmarks_missing_files_uses_gensim_copies(tmp_path, monkeypatch):
    monkeypatch.undo()  # Restores the copies that conftest.py disables.
    tasks = load_benchmarks(EvaluateSettings(data_dir=str(tmp_path))).tasks
    item_counts = {name: len(task.items) for name, task in tasks.items()}
    assert item_counts == {"ws353": 353, "simlex999": 999, "google-analogy": 19544}
