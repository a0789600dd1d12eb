"""The pipeline's validation before training, its errors during training, and edge-case corpora."""

import random
import shutil
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import msemb
from msemb import MsembError
from msemb.checkpoint import storage
from msemb.training import pipeline, resources
from tests.model_names import list_self_contained_model_names

BASE_SETTINGS = {"threads": 1, "device": "cpu", "progress": False, "dim": 8}


@pytest.fixture
def forbid_training(monkeypatch):
    monkeypatch.setattr(pipeline, "run_stages", lambda *_: pytest.fail("training started"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"dim": 0}, "dim=0: expected at least 1"),
        ({"lr": "fast"}, "lr=fast: expected a number"),
        ({"windw": 3}, "did you mean window"),
        ({"model": "glove"}, "model=glove: expected one of"),
        ({"model": "skipgram", "senses": 3}, "one sense per word"),
        ({"device": "cuda:99"}, "GPU 99 is absent"),
        ({"min_count": 10_000}, r"vocabulary is empty: of the corpus's 7,\d+ tokens.* min_count=10000"),
        ({"words": "absent.txt"}, r"absent\.txt"),
        ({"pseudowords": 500}, r"pseudowords=500: the corpus has only \d+ suitable pairs"),
        ({"pseudowords": 2, "keep_examples": True}, "keep_examples"),
        ({"benchmarks": ["ws535"]}, "did you mean ws353"),
        ({"benchmarks": ["absent.csv"]}, r"absent\.csv"),
    ],
    ids=str,
)
def test_train_invalid_settings_raise_early_and_leave_no_directory(
    overrides, message, small_train_settings, tmp_path, forbid_training
):
    with pytest.raises(MsembError, match=message):
        msemb.train(**small_train_settings | overrides, out=tmp_path / "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("out", ["file", "file/run", "x" * 300], ids=["file", "under a file", "too long"])
def test_train_unwritable_out_raises(out, small_train_settings, tmp_path, forbid_training):
    (tmp_path / "file").write_text("user data")
    with pytest.raises(MsembError, match=r"out=.* can't be written to"):
        msemb.train(**small_train_settings, out=tmp_path / out)
    assert (tmp_path / "file").read_text() == "user data"


def test_train_existing_checkpoint_requires_overwrite_and_keeps_other_files(small_train_settings, tmp_path):
    (tmp_path / "notes.txt").write_text("user data")
    msemb.train(model="skipgram", **small_train_settings, out=tmp_path)
    with pytest.raises(MsembError, match="overwrite=true"):
        msemb.train(model="cbow", **small_train_settings, out=tmp_path)
    with pytest.raises(MsembError, match="vocabulary is empty"):
        msemb.train(model="cbow", **small_train_settings, out=tmp_path, overwrite=True, min_count=10_000)
    assert msemb.load(tmp_path).summary["settings"]["model"]["name"] == "skipgram"
    msemb.train(model="cbow", **small_train_settings, out=tmp_path, overwrite=True)
    assert msemb.load(tmp_path).summary["settings"]["model"]["name"] == "cbow"
    assert (tmp_path / "notes.txt").read_text() == "user data"


def test_train_locked_directory_raises(small_train_settings, tmp_path, forbid_training):
    with storage.lock_directory(tmp_path, overwrite=False), pytest.raises(MsembError, match="in use by another run"):
        msemb.train(**small_train_settings, out=tmp_path, overwrite=True)


def test_train_insufficient_memory_reports_sizes(small_train_settings, monkeypatch, forbid_training):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1_000_000))
    # Two tables of 105 words by 4,096 floats.
    with pytest.raises(
        MsembError, match=r"needs 3\.4 MB for 105 words at dim=4096, and cpu has 1\.0 MB free; lower dim"
    ):
        msemb.train(model="skipgram", **small_train_settings | {"dim": 4096})


@pytest.mark.skipif(not psutil.LINUX, reason="cgroups require Linux")
@pytest.mark.parametrize("limit_file", ["job/memory.max", "memory/job/memory.limit_in_bytes"])
def test_train_cgroup_memory_limit_exceeded_raises(
    limit_file, small_train_settings, tmp_path, monkeypatch, forbid_training
):
    (tmp_path / limit_file).parent.mkdir(parents=True)
    (tmp_path / limit_file).write_text("1000000\n")
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / "cgroup").write_text("0::/job/step\n")
    monkeypatch.setattr(resources, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "PROCESS_CGROUP_FILE", tmp_path / "cgroup")
    with pytest.raises(MsembError, match=r"has 0\.0 MB free"):
        msemb.train(**small_train_settings)


def test_train_insufficient_disk_space_raises(small_train_settings, tmp_path, monkeypatch, forbid_training):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(MsembError, match=r"saving needs .* choose another out="):
        msemb.train(**small_train_settings, out=tmp_path)


@pytest.mark.parametrize("lr", [20, 1e30])
@pytest.mark.parametrize("name", ["anchored", "cbow", "em"])
def test_train_divergence_names_lr_and_saves_no_nan(name, lr, small_train_settings, tmp_path, monkeypatch):
    write_files = storage.write_checkpoint_files

    def check_and_write(directory, summary, words, tensors):
        assert not summary["finished"] and all(tensor.isfinite().all() for tensor in tensors.values())
        return write_files(directory, summary, words, tensors)

    monkeypatch.setattr(storage, "write_checkpoint_files", check_and_write)
    with pytest.raises(MsembError, match=r"diverged.* lr="):
        msemb.train(model=name, **small_train_settings, lr=lr, out=tmp_path, save_every=0)


def test_torch_engine_extreme_lr_damps_steps_and_converges(small_train_settings):
    model = msemb.train(model="skipgram", **small_train_settings, engine="torch", lr=1e30)
    assert model.summary["loss"][-1] < model.summary["loss"][0]
    assert model.lexicon.word_vectors.isfinite().all()


@pytest.mark.parametrize("name", list_self_contained_model_names())
@pytest.mark.parametrize("engine", ["fused", "torch"])
def test_train_corpus_shorter_than_one_block_converges(name, engine):
    model = msemb.train(
        ["one two three", "three four"], name, engine=engine, min_count=1, epochs=20, sample=0, **BASE_SETTINGS
    )
    assert model.summary["loss"][-1] < model.summary["loss"][0]
    assert all(tensor.isfinite().all() for tensor in model.checkpoint.tensors.values())
    assert model.disambiguate("three", "two three four").sum() == pytest.approx(1)


@pytest.mark.parametrize("name", list_self_contained_model_names())
def test_train_ten_word_vocabulary_with_defaults_separates_groups(name):
    rng, groups = random.Random(0), ("abcde", "vwxyz")
    model = msemb.train([rng.choices(groups[line % 2], k=10) for line in range(1000)], name, **BASE_SETTINGS)
    assert all(model.neighbors(word)[0].word in group for group in groups for word in group)


@pytest.mark.parametrize("engine", ["fused", "torch"])
def test_train_across_chunk_and_file_boundaries_covers_every_token(engine, tmp_path):
    """Each word has one context word, and aligns with its output vector only if their single pair is trained."""
    for file_index in range(3):
        lines = (f"left{file_index}x{line} right{file_index}x{line}" for line in range(411))
        (tmp_path / f"{file_index}.txt").write_text("\n".join(lines))
    tensors = msemb.train(
        tmp_path,
        "skipgram",
        engine=engine,
        min_count=1,
        sample=0,
        epochs=6,
        negatives=1,
        **BASE_SETTINGS | {"dim": 300},
    ).checkpoint.tensors
    inputs, outputs = (tensors[f"vectors.{side}"].numpy() for side in ("input", "output"))
    context_ids = np.arange(len(inputs)) ^ 1
    assert len(inputs) == 2 * 3 * 411
    assert (inputs @ outputs.T).argmax(axis=1).tolist() == context_ids.tolist()


def test_train_one_word_per_line_requires_paragraph_unit(small_train_settings, tmp_path):
    (tmp_path / "list.txt").write_text("\n".join(["red", "green", "blue"] * 50))
    settings = small_train_settings | {"corpus": tmp_path / "list.txt", "model": "skipgram"}
    with pytest.raises(MsembError, match="unit=paragraph"):
        msemb.train(**settings)
    assert len(msemb.train(**settings, unit="paragraph")) == 3


def test_train_no_cooccurring_vocabulary_words_raises():
    lines = [f"{word} rare{line}" for line, word in enumerate(["red", "green"] * 20)]
    with pytest.raises(MsembError, match=r"nothing was trained: min_count=5"):
        msemb.train(lines, "skipgram", **BASE_SETTINGS)
