"""Stopping a run, resuming it, and starting from another run's vectors."""

import itertools
import json
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

import msemb
from msemb import MsembError
from msemb.checkpoint import storage
from msemb.training.signals import Interrupted, SignalHandler
from tests.interrupts import send_signal_when
from tests.model_names import list_self_contained_model_names
from tests.texts import generate_topic_lines


def assert_bitwise_equal(model, expected):
    assert model.words == expected.words
    assert model.checkpoint.tensors.keys() == expected.checkpoint.tensors.keys()
    for key, tensor in expected.checkpoint.tensors.items():
        assert torch.equal(model.checkpoint.tensors[key], tensor), key


def read_stage(directory):
    summary = json.loads((directory / "summary.json").read_text())
    if summary["finished"]:
        return "finished"
    if "vectors.input" in summary["storage"]["stored_as"]:
        return "inducing senses" if summary["progress"]["fitted_batches"] else "vectors trained"
    return "training senses" if summary["progress"]["senses_started"] else "training words"


@pytest.fixture
def stopped_directory(small_train_settings, tmp_path, monkeypatch):
    """The checkpoint of an mssg run that was stopped after its first epoch, with a private copy of the corpus."""
    corpus = shutil.copy(small_train_settings["corpus"], tmp_path / "corpus.txt")
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        send_signal_when(patch, lambda _, progress: progress.epoch_losses)
        msemb.train(model="mssg", **small_train_settings | {"corpus": corpus}, out=tmp_path / "run")
    return tmp_path / "run"


@pytest.mark.parametrize(
    ("name", "extra_settings"),
    [
        *((name, {}) for name in list_self_contained_model_names()),
        ("np_mssg", {"engine": "torch", "batch": 256}),
        ("mssg", {"random_senses": True, "pseudowords": 4}),
        ("anchored", {"pseudowords": 4}),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else value,
)
def test_resume_stopped_in_every_stage_matches_uninterrupted_run(
    name, extra_settings, small_train_settings, tmp_path, monkeypatch
):
    uninterrupted = msemb.train(model=name, **small_train_settings, **extra_settings)
    callback_counter, raise_on_signal, interrupted_blocks = itertools.count(1), SignalHandler.raise_on_signal, set()

    @contextmanager
    def interrupt_block_once(signal_handler):
        """Interrupt each interruptible block once, at its very end, after all of its side effects."""
        with raise_on_signal(signal_handler):
            yield
            if (block_key := (stages[-1], next(block_counter))) not in interrupted_blocks:
                interrupted_blocks.add(block_key)
                signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(SignalHandler, "raise_on_signal", interrupt_block_once)
    send_signal_when(monkeypatch, lambda *_: next(callback_counter) % 7 == 0)
    stages, overrides = ["new"], {"model": name, **small_train_settings, **extra_settings}
    while stages[-1] != "finished" and len(stages) < 100:
        block_counter = itertools.count()
        try:
            msemb.train(**overrides, out=tmp_path)
        except Interrupted:
            assert "bank" in msemb.load(tmp_path)
        stages.append(read_stage(tmp_path))
        overrides = {"resume": True}

    resumed = msemb.load(tmp_path)
    assert_bitwise_equal(resumed, uninterrupted)
    assert resumed.summary["loss"] == pytest.approx(uninterrupted.summary["loss"], rel=1e-9)
    assert resumed.summary.get("pseudowords") == uninterrupted.summary.get("pseudowords")
    later_stages = {"skipgram": [], "cbow": [], "anchored": ["vectors trained", "inducing senses"]}.get(
        name, ["training senses"]
    )
    assert set(stages) == {"new", "training words", *later_stages, "finished"}


def test_train_same_seed_is_bitwise_reproducible(small_train_settings):
    first, other = (msemb.train(model="crp", **small_train_settings, seed=seed) for seed in (1, 2))
    for _ in range(10):  # Each run allocates its arrays at different addresses.
        assert_bitwise_equal(msemb.train(model="crp", **small_train_settings, seed=1), first)
    assert not torch.equal(other.lexicon.word_vectors, first.lexicon.word_vectors)


def test_periodic_save_within_epoch_leaves_result_unchanged(small_train_settings, tmp_path, monkeypatch):
    write_files, saved_epoch_counts = storage.write_checkpoint_files, []

    def record_and_write(directory, summary, *arguments):
        saved_epoch_counts.append(len(summary["loss"]))
        return write_files(directory, summary, *arguments)

    monkeypatch.setattr(storage, "write_checkpoint_files", record_and_write)
    assert_bitwise_equal(
        msemb.train(model="mssg", **small_train_settings, out=tmp_path, save_every=0),
        msemb.train(model="mssg", **small_train_settings),
    )
    assert saved_epoch_counts.count(0) > 1
    assert len(list(tmp_path.glob("[!.]*"))) == 3


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_during_training_stops_at_next_chunk(signal_number, small_train_settings, tmp_path, monkeypatch):
    handler = signal.getsignal(signal_number)
    send_signal_when(monkeypatch, lambda _, progress: progress.position == 3, signal_number)
    with pytest.raises(Interrupted, match="resume=true") as interruption:
        msemb.train(model="skipgram", **small_train_settings, out=tmp_path)
    assert interruption.value.signal_number == signal_number
    assert msemb.load(tmp_path).summary["progress"]["position"] in (3, 4)
    assert signal.getsignal(signal_number) is handler


def test_signal_during_final_save_raises_after_saving(small_train_settings, tmp_path, monkeypatch):
    write_files = storage.write_checkpoint_files

    def interrupt_and_write(*arguments):
        signal.raise_signal(signal.SIGINT)
        return write_files(*arguments)

    monkeypatch.setattr(storage, "write_checkpoint_files", interrupt_and_write)
    with pytest.raises(Interrupted):
        msemb.train(model="skipgram", **small_train_settings, out=tmp_path)
    assert read_stage(tmp_path) == "finished"


def test_load_unfinished_checkpoint_logs_warning(stopped_directory, caplog):
    assert not msemb.load(stopped_directory).summary["finished"]
    assert "unfinished" in caplog.text


@pytest.mark.parametrize(
    ("overrides", "expected_setting"),
    [
        ({"dim": 16}, "dim=16"),
        ({"model": "em"}, "model=em"),
        ({"senses": 2}, "model.senses=2"),
        ({"epochs": 9}, "epochs=9"),
    ],
)
def test_resume_conflicting_setting_names_key(overrides, expected_setting, stopped_directory):
    with pytest.raises(MsembError, match=f"{expected_setting} conflicts with"):
        msemb.train(resume=True, out=stopped_directory, **overrides)


def test_resume_repeated_settings_and_moved_corpus_succeeds(stopped_directory, small_train_settings):
    (stopped_directory.parent / "corpus.txt").unlink()
    with pytest.raises(MsembError, match=r"corpus\.txt: this file of the corpus is missing"):
        msemb.train(resume=True, out=stopped_directory)
    assert_bitwise_equal(
        msemb.train(model="mssg", **small_train_settings, resume=True, out=stopped_directory),
        msemb.train(model="mssg", **small_train_settings),
    )


@pytest.mark.parametrize("is_explicit", [False, True])
def test_resume_changed_corpus_names_file(is_explicit, stopped_directory):
    corpus = stopped_directory.parent / "corpus.txt"
    corpus.write_text(corpus.read_text().replace("bank", "tank"))
    with pytest.raises(MsembError, match=r"corpus\.txt.* changed"):
        msemb.train(corpus if is_explicit else None, resume=True, out=stopped_directory)


def test_resume_generator_corpus_reads_cache(small_train_settings, tmp_path, monkeypatch):
    settings = small_train_settings | {"corpus": iter(generate_topic_lines()), "model": "skipgram"}
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        send_signal_when(patch, lambda _, progress: progress.epoch_losses)
        msemb.train(**settings, out=tmp_path)
    assert_bitwise_equal(msemb.train(resume=True, out=tmp_path), msemb.train(model="skipgram", **small_train_settings))


def test_resume_finished_run_writes_nothing(small_train_settings, tmp_path):
    finished = msemb.train(model="skipgram", **small_train_settings, out=tmp_path)
    manifest = (tmp_path / "summary.json").read_bytes()
    assert_bitwise_equal(msemb.train(resume=True, out=tmp_path), finished)
    assert (tmp_path / "summary.json").read_bytes() == manifest


def test_resume_without_checkpoint_raises(small_train_settings, tmp_path):
    with pytest.raises(MsembError, match="needs out="):
        msemb.train(resume=True)
    with pytest.raises(MsembError, match="holds no checkpoint"):
        msemb.train(**small_train_settings, resume=True, out=tmp_path / "misspelled")


def test_resume_killed_before_first_save_restarts_only_with_explicit_settings(small_train_settings, tmp_path):
    Path(tmp_path, storage.LOCK_FILE).touch()
    with pytest.raises(MsembError, match="holds no checkpoint"):
        msemb.train(resume=True, out=tmp_path)
    assert msemb.train(model="skipgram", **small_train_settings, resume=True, out=tmp_path).summary["finished"]


def test_init_from_checkpoint_matches_full_run(small_train_settings, tmp_path):
    msemb.train(model="anchored", **small_train_settings, senses=5, out=tmp_path)
    initialized = msemb.train(model="anchored", init=tmp_path, senses=2, threads=1, device="cpu")
    assert_bitwise_equal(initialized, msemb.train(model="anchored", **small_train_settings, senses=2))


def test_init_invalid_source_or_settings_raises(stopped_directory, small_train_settings, tmp_path):
    with pytest.raises(MsembError, match="expected a finished skipgram or anchored"):
        msemb.train(model="anchored", init=stopped_directory)
    with pytest.raises(MsembError, match="not for mssg"):
        msemb.train(model="mssg", init=stopped_directory)
    msemb.train(model="skipgram", **small_train_settings, out=tmp_path / "vectors")
    with pytest.raises(MsembError, match="dim=5 conflicts"):
        msemb.train(model="anchored", init=tmp_path / "vectors", dim=5)
    with pytest.raises(MsembError, match="already holds a checkpoint"):
        msemb.train(model="anchored", init=tmp_path / "vectors", out=tmp_path / "vectors")
