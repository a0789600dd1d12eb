"""Loading reports a corrupt checkpoint as such, and reports nothing else as corruption."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import msemb
from msemb import MsembError
from msemb.checkpoint import storage
from msemb.corpus import Tokenizer
from msemb.models import Lexicon, Network
from msemb.settings import TrainSettings
from tests.checkpoints.assertions import assert_intact
from tests.texts import generate_topic_lines

FORMAT_1 = Path(__file__).parent / "format-1"
FILE_PATTERNS = ["tensors-*", "words-*", "summary.json"]


def edit_manifest(directory, edit):
    manifest = json.loads((directory / "summary.json").read_text())
    edit(manifest)
    (directory / "summary.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("kept_fraction", [0, 0.5, 0.999, None])
@pytest.mark.parametrize("pattern", FILE_PATTERNS)
def test_load_and_resume_truncated_or_missing_file_raise(pattern, kept_fraction, directory):
    (path,) = directory.glob(pattern)
    if kept_fraction is None:
        path.unlink()
    else:
        os.truncate(path, int(kept_fraction * path.stat().st_size))
    for open_checkpoint in (msemb.load, lambda out: msemb.train(resume=True, out=out)):
        with pytest.raises(MsembError, match=r"corrupt or truncated|summary\.json|holds no checkpoint"):
            open_checkpoint(directory)


def test_load_tensor_missing_from_manifest_raises(directory):
    edit_manifest(directory, lambda manifest: manifest["storage"]["stored_as"].pop("lexicon.counts"))
    with pytest.raises(MsembError, match="corrupt"):
        msemb.load(directory)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(pattern=st.sampled_from(FILE_PATTERNS), byte_index=st.integers(0, 1 << 20), bit_index=st.integers(0, 7))
def test_load_flipped_bit_raises_or_returns_same_model(pattern, byte_index, bit_index, directory, original):
    (path,) = directory.glob(pattern)
    content = path.read_bytes()
    flipped = bytearray(content)
    flipped[byte_index % len(content)] ^= 1 << bit_index
    try:
        path.write_bytes(flipped)
        msemb.load(directory)
        assert_intact(directory, original)
    except MsembError as error:
        assert "corrupt" in str(error) or "newer" in str(error)
    finally:
        path.write_bytes(content)


def test_load_missing_manifest_key_names_key(directory):
    manifest = json.loads((directory / "summary.json").read_text())
    for missing_key in manifest:
        (directory / "summary.json").write_text(
            json.dumps({key: manifest[key] for key in manifest.keys() - {missing_key}})
        )
        with pytest.raises(MsembError, match=f"corrupt or truncated: missing key '{missing_key}'"):
            msemb.load(directory)


@pytest.mark.parametrize(
    ("dotted_key", "value", "message"),
    [
        ("format_version", "1", "invalid format_version"),
        ("storage", [], "corrupt"),
        ("storage.crc32", {}, "checksum mismatch"),
        ("storage.tensor_file", "a\0b", "corrupt"),
        ("storage.word_file", 3, "invalid word_file"),
        ("settings", [], "invalid settings: expected a JSON object"),
        ("settings.dim", 0, "invalid settings: dim=0"),
        ("settings.dim", 40, r"token_table has shape \[76, 16\], expected \[76, 48\]"),
        ("settings.model.name", "glove", "invalid settings: .*glove"),
        ("settings.model.name", "huang", "missing key 'network.unit.stage_one'"),
        ("tokenizer.kind", "bytes", "invalid tokenizer: .*bytes"),
        ("tokenizer.pattern", 3, "invalid tokenizer"),
        ("progress", None, '"progress" is null'),
        ("progress", {}, "missing key 'progress.position'"),
        ("progress.position", "end", "invalid progress.position"),
        ("finished", True, "missing key 'lexicon"),
    ],
    ids=repr,
)
def test_load_invalid_manifest_value_names_cause(dotted_key, value, message, tmp_path):
    def set_value(manifest):
        *parent_keys, key = dotted_key.split(".")
        for parent_key in parent_keys:
            manifest = manifest[parent_key]
        manifest[key] = value

    directory = shutil.copytree(FORMAT_1 / "unfinished", tmp_path / "run")
    edit_manifest(directory, set_value)
    with pytest.raises(MsembError, match=message):
        msemb.load(directory)


@pytest.mark.parametrize("content", ["[]", "null", "[" * 100_000], ids=["array", "null", "deeply nested"])
def test_load_manifest_not_an_object_raises(content, directory):
    (directory / "summary.json").write_text(content)
    with pytest.raises(MsembError, match=r"corrupt or truncated: summary\.json"):
        msemb.load(directory)


@pytest.mark.parametrize("key", ["word_counts", "lexicon.word_vectors", "lexicon.listed"])
def test_load_tensor_shorter_than_vocabulary_names_key(key, directory, original):
    tensors = original.tensors | {key: original.tensors[key][:-1]}
    storage.write_checkpoint_files(directory, original.summary.to_dict(), original.words, tensors)
    with pytest.raises(MsembError, match=f"corrupt or truncated: {key} has shape"):
        msemb.load(directory)


def test_resume_weights_of_wrong_shape_raises(tmp_path):
    directory = shutil.copytree(FORMAT_1 / "unfinished", tmp_path / "run")
    edit_manifest(directory, lambda manifest: manifest["settings"].update(dim=40))
    with pytest.raises(MsembError, match=r"corrupt or truncated: .* has shape"):
        msemb.train(generate_topic_lines(), resume=True, out=directory)


@pytest.mark.parametrize(
    ("owner", "function"),
    [
        (Lexicon, Lexicon.from_state_dict),
        (Network, Network.load_state),
        (Tokenizer, Tokenizer.from_dict),
        (TrainSettings, TrainSettings.from_dict),
        (storage, storage._compute_checksums),
    ],
)
@pytest.mark.parametrize("error_type", [AttributeError, TypeError, KeyError, RuntimeError])
def test_load_bug_in_msemb_propagates_unchanged(owner, function, error_type, monkeypatch):
    def raise_error(*_):
        raise error_type("injected bug")

    monkeypatch.setattr(owner, function.__name__, raise_error)
    with pytest.raises(error_type, match="injected bug"):
        msemb.load(FORMAT_1 / "unfinished")


def test_load_newer_format_asks_for_upgrade(directory):
    edit_manifest(directory, lambda manifest: (manifest.clear(), manifest.update(format_version=3)))
    with pytest.raises(MsembError, match=r"newer checkpoint format 3.* upgrade msemb"):
        msemb.load(directory)


def test_load_pickle_payload_and_parent_path_are_not_used(directory, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    (path,) = directory.glob("tensors-*")
    shutil.copy(path, tmp_path)
    path.write_bytes(pickle.dumps(Payload()))
    edit_manifest(directory, lambda manifest: manifest["storage"].update(tensor_file=f"../{path.name}"))
    with pytest.raises(MsembError, match="corrupt"):
        msemb.load(directory)
    assert not (tmp_path / "executed").exists()


def test_load_any_stage_does_not_import_training():
    script = (
        "import sys, msemb; [msemb.load(path) for path in sys.argv[1:]]; assert 'msemb.training' not in sys.modules"
    )
    directories = [FORMAT_1 / name for name in ("anchored", "diagnostic", "inducing", "unfinished")]
    subprocess.run([sys.executable, "-c", script, *directories], check=True)
