"""Checkpoints written by earlier versions still load and resume."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import msemb
from msemb.checkpoint import Stage, read_checkpoint
from msemb.settings.schema import flatten_dict, unflatten_dict
from tests.checkpoints.make import (
    CONTEXT,
    EXPECTED_OUTPUTS_FILE,
    RESUMED_SENSES_FILE,
    compute_outputs,
    generate_induction_corpus,
    get_sense_vectors,
)
from tests.model_names import list_self_contained_model_names
from tests.texts import generate_topic_lines

FIXTURE_ROOT = Path(__file__).parent
FORMAT_1, FORMAT_2 = FIXTURE_ROOT / "format-1", FIXTURE_ROOT / "format-2"
FIXTURE_DIRECTORIES = sorted(manifest.parent for manifest in FIXTURE_ROOT.glob("format-*/*/summary.json"))

parametrize_fixtures = pytest.mark.parametrize(
    "directory", FIXTURE_DIRECTORIES, ids=lambda directory: f"{directory.parent.name}-{directory.name}"
)


def test_fixtures_cover_every_model():
    assert set(list_self_contained_model_names()) <= {directory.name for directory in FIXTURE_DIRECTORIES}


@parametrize_fixtures
def test_load_fixture_reproduces_recorded_outputs(directory):
    expected = json.loads((directory.parent / EXPECTED_OUTPUTS_FILE).read_text())[directory.name]
    model = msemb.load(directory, context_encoder="ridge")
    for key, value in compute_outputs(model).items():
        tolerance = 2e-4 if key == "probabilities" else 1e-5  # A sharp softmax amplifies CPU-specific rounding.
        np.testing.assert_allclose(value, expected[key], atol=tolerance, err_msg=key)
    assert len(model.senses("bank")) == len(expected["probabilities"])


@parametrize_fixtures
def test_summary_fixture_keeps_stored_keys_order_and_values(directory):
    manifest = json.loads((directory / "summary.json").read_text())
    del manifest["format_version"], manifest["storage"]
    if manifest["settings"] is None:
        pytest.skip("imported vectors have no summary")
    summary = msemb.load(directory).summary
    # Settings that were added since have their defaults.
    settings, stored_settings = flatten_dict(summary["settings"]), flatten_dict(manifest["settings"])
    summary["settings"] = unflatten_dict({key: value for key, value in settings.items() if key in stored_settings})
    assert json.dumps(summary) == json.dumps(manifest)


@pytest.mark.parametrize(
    ("name", "stage"),
    [("unfinished", Stage.TRAINING_VECTORS), ("inducing", Stage.INDUCING_SENSES), ("anchored", Stage.FINISHED)],
)
def test_read_checkpoint_fixture_reports_stage(name, stage):
    assert read_checkpoint(FORMAT_1 / name).stage is stage


def test_load_examples_fixture_returns_stored_examples(tmp_path, monkeypatch):
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path))  # An empty cache, so that they can't come from the corpus.
    assert "bank" in msemb.load(FORMAT_1 / "examples").senses("bank")[0].examples[0].text


def test_resume_fixture_stopped_in_training_finishes(tmp_path):
    directory = shutil.copytree(FORMAT_1 / "unfinished", tmp_path / "run")
    summary = msemb.train(generate_topic_lines(), resume=True, out=directory).summary
    assert summary["finished"] and len(summary["loss"]) == 6


def test_resume_fixture_stopped_in_sense_training_keeps_its_senses(tmp_path):
    directory = shutil.copytree(FORMAT_2 / "training-senses", tmp_path / "run")
    assert read_checkpoint(directory).stage is Stage.TRAINING_SENSES
    expected = msemb.load(directory).disambiguate("bank", CONTEXT)
    model = msemb.train(generate_topic_lines(), resume=True, out=directory)
    assert model.summary["finished"] and np.array_equal(model.disambiguate("bank", CONTEXT), expected)


def test_load_fixture_keeps_its_tokenizer_phrases_and_names():
    assert [msemb.load(root / "anchored").tokenizer.kind for root in (FORMAT_1, FORMAT_2)] == ["words_v1", "words"]
    for name in "phrases", "compact":
        model = msemb.load(FORMAT_2 / name)
        assert model.tokenizer.tokenize("a River Bank") == ["a", "river_bank"] and "river bank" in model
    assert model.lexicon.get_sense_names(model.find_word_id("bank"))[0] == "first sense"


def test_resume_fixture_stopped_in_sense_induction_finds_the_recorded_senses_again(tmp_path):
    directory = shutil.copytree(FORMAT_1 / "inducing", tmp_path / "run")
    expected = json.loads((FORMAT_1 / RESUMED_SENSES_FILE).read_text())
    model = msemb.train(generate_induction_corpus(), resume=True, out=directory)
    sense_vectors = get_sense_vectors(model)
    # Its saved batches are fitted again from its saved vectors, since batches depend on the release.
    assert sense_vectors.keys() == expected.keys() == {"bank", "pitch"}
    for word, vectors in sense_vectors.items():
        assert (np.array(vectors) @ np.array(expected[word]).T).argmax(axis=1).tolist() == [0, 1], word
    saved_vectors = read_checkpoint(FORMAT_1 / "inducing").tensors["vectors.input"]
    assert np.array_equal(model.checkpoint.tensors["vectors.input"], saved_vectors)
    assert (
        model.disambiguate("bank", "ariver bank briver").argmax()
        != model.disambiguate("bank", "amoney bank bmoney").argmax()
    )
