"""Agreement with the results that `record.py` recorded from gensim. These tests don't need gensim."""

import json
import sys

import numpy as np
import pytest
import torch

import msemb
from msemb.settings import resolve_train_settings
from msemb.training.sampling import Sampler
from tests.evaluation.generated import find_row
from tests.gensim_reference import inputs

RECORDED = json.loads(inputs.RECORDED_PATH.read_text("utf-8"))


def test_sampler_keep_and_negative_probabilities_match_gensim():
    settings = resolve_train_settings({"sample": inputs.SUBSAMPLING_THRESHOLD})
    token_ids = np.array([0, 1, 2, 3, 4] * 40_000, np.int32)
    sampler = Sampler(token_ids, torch.tensor(inputs.WORD_COUNTS), settings, len(token_ids), torch.device("cpu"))

    tokens = sampler.sample_tokens([0], sampler.create_generator(0), 1)
    keep_rates = torch.bincount(tokens.word_ids[tokens.target_mask]) / 40_000
    assert keep_rates.tolist() == pytest.approx(RECORDED["sampling"]["keep_rates"], abs=0.01)
    negative_rates = torch.bincount(sampler.sample_negatives(400_000, sampler.create_generator(0))) / 400_000
    assert negative_rates.tolist() == pytest.approx(RECORDED["sampling"]["negative_rates"], rel=0.15)


def test_word_pair_scores_match_gensim(tmp_path):
    vectors_path, expected = inputs.write_scoring_inputs(tmp_path, has_mixed_case=False), RECORDED["similarities"]
    rows = msemb.evaluate(vectors_path, benchmarks=["ws353"], data_dir=tmp_path, bootstrap=0)
    assert expected["unknown_percent"] > 0
    for metric in "pearson", "spearman":
        row = find_row(rows, measure="global_sim", metric=metric)
        assert row["value"] == pytest.approx(expected[metric], abs=1e-5)
        assert 100 * (1 - row["n"] / row["total"]) == pytest.approx(expected["unknown_percent"])


@pytest.mark.parametrize("case", ["lower", "mixed"])
def test_analogy_section_scores_match_gensim(tmp_path, case):
    vectors_path = inputs.write_scoring_inputs(tmp_path, has_mixed_case=case == "mixed")
    settings = {"data_dir": tmp_path, "analogy_words": inputs.ANALOGY_VOCAB_SIZE, "bootstrap": 0}
    rows = msemb.evaluate(vectors_path, benchmarks=["google-analogy"], **settings)
    for section in *inputs.SECTIONS, "all":
        row, expected = find_row(rows, measure="3cosadd", subset=section), RECORDED["analogies"][case][section]
        assert 0.05 < row["value"] < 0.95 and row["n"] == expected["question_count"]
        assert row["value"] == pytest.approx(expected["correct_count"] / expected["question_count"])


def test_neighbors_of_word_match_gensim(tmp_path):
    model = msemb.load(inputs.write_scoring_inputs(tmp_path, has_mixed_case=False))
    neighbors = model.neighbors(inputs.NEIGHBOR_QUERY, n=inputs.NEIGHBOR_COUNT)
    expected = RECORDED["similarities"]["neighbors"]
    assert [neighbor.word for neighbor in neighbors] == list(expected)
    assert [neighbor.similarity for neighbor in neighbors] == pytest.approx(list(expected.values()), abs=1e-5)


@pytest.mark.parametrize("name", RECORDED["readable_files"])
def test_load_third_party_file_matches_gensim(tmp_path, name):
    expected = RECORDED["readable_files"][name]
    (tmp_path / name).write_bytes(expected["content"].encode("latin-1"))
    model = msemb.load(tmp_path / name)
    assert [(word, model.vector(word).tolist()) for word in model.words] == list(expected["vectors"].items())


@pytest.mark.parametrize("name", inputs.EXPORT_NAMES)
def test_export_equals_file_that_gensim_read_exactly(tmp_path, name):
    (tmp_path / "senses.txt").write_text(inputs.SENSE_VECTORS_TEXT)
    model, expected = msemb.load(tmp_path / "senses.txt"), RECORDED["exports"][name]
    model.export(tmp_path / name)
    assert (tmp_path / name).read_bytes().decode("latin-1") == expected["content"]
    labels = [*model.words, "bank#0", "bank#1"]
    assert [(label, model.vector(label).tolist()) for label in labels] == list(expected["vectors"].items())


def test_to_gensim_without_gensim_raises_with_alternatives(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    (tmp_path / "senses.txt").write_text(inputs.SENSE_VECTORS_TEXT)
    with pytest.raises(msemb.MsembError, match=r"to_gensim\(\) needs gensim.*conda-forge.*export\(path\)"):
        msemb.load(tmp_path / "senses.txt").to_gensim()
