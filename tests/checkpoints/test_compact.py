"""`export format=compact`."""

import json
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import msemb
from msemb import MsembError
from msemb.models.contextual.state import WordClassifiers
from msemb.quantization import QuantizedTensor
from tests.checkpoints.test_formats import FIXTURE_DIRECTORIES, FORMAT_1, FORMAT_2
from tests.texts import generate_topic_lines
from tests.trained import RIVER_CONTEXT, get_trained_model

TEXTS = generate_topic_lines(100, seed=5)
FINISHED_DIRECTORIES = [
    directory for directory in FIXTURE_DIRECTORIES if json.loads((directory / "summary.json").read_bytes())["finished"]
]


def export_and_load(model, directory, **options):
    model.export(directory, "compact", **options)
    return msemb.load(directory, context_encoder="ridge")


def get_senses(model):
    return np.array([token.sense for tokens in model.tag(TEXTS) for token in tokens])


@pytest.mark.parametrize("directory", FINISHED_DIRECTORIES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_export_compact_each_model_keeps_words_vectors_and_tags(directory, tmp_path, caplog):
    model = msemb.load(directory, context_encoder="ridge")
    compact = export_and_load(model, tmp_path)
    assert (compact.words, compact.tokenizer) == (model.words, model.tokenizer)
    assert compact.lexicon.sense_names == model.lexicon.sense_names
    assert compact.lexicon.shares_global_vectors == model.lexicon.shares_global_vectors
    expected, actual = model.to_torch().weight.detach(), compact.to_torch().weight.detach()
    assert ((actual - expected).abs() <= expected.abs().amax(dim=1, keepdim=True) / 253).all()
    assert (get_senses(compact) == get_senses(model)).mean() >= 0.99
    assert compact.neighbors("ariver")[0].similarity == pytest.approx(model.neighbors("ariver")[0].similarity, abs=0.01)
    np.testing.assert_allclose(compact.vector("xriver", infer=True), model.vector("xriver", infer=True), atol=0.03)
    assert "reproduce" not in caplog.text


def test_export_compact_stores_int8_rows_in_format_2_without_training_state(tmp_path):
    export_and_load(msemb.load(FORMAT_1 / "anchored"), tmp_path)
    manifest = json.loads((tmp_path / "summary.json").read_bytes())
    assert manifest["format_version"] == 2 and "vectors.output" not in manifest["storage"]["stored_as"]
    assert msemb.load(tmp_path).lexicon.word_vectors.codes.dtype == torch.int8


def test_compact_model_queries_dequantize_no_whole_table(small_train_settings, tmp_path, monkeypatch):
    compact = export_and_load(get_trained_model(small_train_settings, "anchored"), tmp_path)
    monkeypatch.setattr(QuantizedTensor, "dequantize", None)
    assert compact.tag(RIVER_CONTEXT) and compact.embed(RIVER_CONTEXT).any() and compact.similarity("bank", "ariver")


@pytest.mark.parametrize("name", ["anchored", "huang", "examples"])
def test_export_compact_max_words_keeps_the_most_frequent_words(name, tmp_path, caplog):
    model = msemb.load(FORMAT_1 / name)
    uncapped = export_and_load(model, tmp_path / "whole")
    capped = export_and_load(model, tmp_path / "capped", max_words=20)
    assert capped.words == model.words[:20] and capped.summary["vocabulary"] == 20 and "tags will differ" in caplog.text
    context = f"{model.words[5]} {model.words[19]} bank {model.words[7]}"
    assert np.array_equal(capped.disambiguate("bank", context), uncapped.disambiguate("bank", context))
    assert len(capped.senses("bank")) == len(model.senses("bank")) and capped.tag(TEXTS)
    assert len(capped.lexicon.sense_vectors) == model.lexicon.stored_sense_counts[:20].sum()


def test_compact_tensors_of_current_default_model_have_no_rows_of_omitted_words(small_train_settings):
    checkpoint = get_trained_model(small_train_settings, "anchored").checkpoint
    compact = checkpoint.to_compact(1)
    assert not [key for key, tensor in compact.tensors.items() if tensor.shape[:1] == (len(checkpoint.words),)]


def test_export_compact_max_words_drops_names_and_classifiers_of_omitted_words(model, tmp_path):
    first_id, second_id = model.lexicon.is_polysemous.nonzero()[[0, -1], 0].tolist()
    lexicon = model.lexicon.replace_sense_names({first_id: ["kept", None], second_id: ["omitted", None]})
    substitute_ids = torch.tensor([first_id, second_id]).expand(2, 2, 2)
    weights, senses = torch.rand(2, 2, 3), torch.tensor([[0, 1], [0, 1]])
    classifiers = WordClassifiers(
        torch.tensor([first_id, second_id]), weights, torch.rand(2, 2), senses, substitute_ids
    )
    state = classifiers.store_in(lexicon).state_dict()
    model.checkpoint.tensors |= {f"lexicon.{key}": tensor for key, tensor in state.items()}
    lexicon = export_and_load(model, tmp_path, max_words=second_id).lexicon
    assert lexicon.sense_names == {first_id: ("kept", None)}
    classifiers = WordClassifiers.from_lexicon(lexicon)
    assert classifiers.get_substitutes(first_id) == [[first_id]] * 2 and torch.equal(classifiers.weights, weights[:1])


def test_export_compact_capped_imported_vectors_keep_their_tokenizer(tmp_path):
    (tmp_path / "vectors.txt").write_text("3 2\nparis 1 0\nrome 0 0\nRome 0 1\n")
    compact = export_and_load(msemb.load(tmp_path / "vectors.txt"), tmp_path / "compact", max_words=2)
    assert compact.is_imported and not compact.tokenizer.lowercase and compact.words == ["paris", "rome"]
    assert compact.vector("paris").tolist() == [1, 0] and compact.vector("rome").tolist() == [0, 0]


@pytest.mark.parametrize("name", ["anchored", "compact", "compact-imported"])
def test_export_compact_onto_its_source_raises_despite_overwrite(name, tmp_path):
    directory = shutil.copytree(FORMAT_2 / name, tmp_path / "source")
    with pytest.raises(MsembError, match="is an input"):
        msemb.load(directory).export(directory, "compact", overwrite=True)


@pytest.mark.parametrize("name", ["anchored", "compact-imported"])
def test_export_compact_existing_directory_needs_overwrite(name, tmp_path):
    model = msemb.load(FORMAT_2 / name)
    model.export(tmp_path, "compact")
    with pytest.raises(MsembError, match="overwrite=true"):
        model.export(tmp_path, "compact")
    assert len(export_and_load(model, tmp_path, overwrite=True, max_words=3)) == 3


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("unfinished", {"format": "compact"}, "needs a finished model"),
        ("mssg", {"format": "compact", "vectors": "global"}, "omit vectors="),
        ("mssg", {"format": "compact", "max_words": 0}, "max_words"),
        ("mssg", {"format": "word2vec", "max_words": 5}, "only an export with format=compact"),
    ],
)
def test_export_invalid_options_raise_before_writing(name, options, message, tmp_path):
    with pytest.raises(MsembError, match=message):
        msemb.load(FORMAT_1 / name).export(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_train_from_compact_model_asks_for_the_full_checkpoint(tmp_path):
    directory = shutil.copytree(FORMAT_2 / "compact", tmp_path / "compact")
    for settings in {"init": directory}, {"resume": True, "out": directory}:
        with pytest.raises(MsembError, match=r"is a compact model.* needs the full checkpoint"):
            msemb.train(generate_topic_lines(), **settings)


def test_export_compact_contextual_model_keeps_the_transformer_state_bitwise(tmp_path):
    model = msemb.load(FORMAT_2 / "contextual", context_encoder="ridge")
    expected = {key: tensor for key, tensor in model.lexicon.extras.items() if key.startswith("transformer.")}
    extras = export_and_load(model, tmp_path).lexicon.extras
    assert len(expected["transformer.word_ids"]) and all(torch.equal(extras[key], expected[key]) for key in expected)


def test_edit_compact_model_changes_only_names(tmp_path):
    model = msemb.load(FORMAT_2 / "compact")
    model.edit_senses("bank", names={1: "second"}).save(tmp_path)
    assert msemb.load(tmp_path).checkpoint.is_compact and msemb.load(tmp_path).senses("bank")[1].name == "second"
    with pytest.raises(MsembError, match="compact checkpoint, for which only names= can be edited"):
        model.edit_senses("bank", merge=[0, 1])


def test_load_compact_model_with_flipped_bit_raises(tmp_path):
    (path,) = shutil.copytree(FORMAT_2 / "compact", tmp_path / "compact").glob("*.safetensors")
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(MsembError, match="checksum mismatch"):
        msemb.load(path.parent)


def test_compact_model_pickle_and_save_preserve_the_codes(tmp_path):
    model = msemb.load(FORMAT_2 / "compact")
    pickle.loads(pickle.dumps(model)).save(tmp_path)
    assert torch.equal(msemb.load(tmp_path).lexicon.sense_vectors.codes, model.lexicon.sense_vectors.codes)


def test_load_default_prefers_the_full_checkpoint_to_its_newer_export(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("checkpoints/full")
    model.export("checkpoints/small", "compact")
    assert not msemb.load().checkpoint.is_compact


def test_export_compact_omits_the_scores_of_the_full_model(model, tmp_path):
    summary = model.checkpoint.summary.model_copy(update={"benchmark_scores": [{"value": 1}]})
    model = replace(model, checkpoint=replace(model.checkpoint, summary=summary))
    assert "scores" not in export_and_load(model, tmp_path).summary and "scores" in summary.to_dict()
