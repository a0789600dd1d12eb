"""Saving is atomic: the directory always holds either the old checkpoint or the new one."""

import json
import os
import subprocess
import sys

import pytest

import msemb
from msemb import MsembError
from msemb.checkpoint import read_checkpoint, storage
from tests.checkpoints.assertions import assert_intact


def test_manifest_finished_run_records_statistics(directory):
    summary = json.loads((directory / "summary.json").read_text())
    assert (summary["format_version"], summary["finished"], summary["vocabulary"]) == (2, True, 105)
    assert len(summary["loss"]) == 3
    assert summary["words_per_second"] == pytest.approx(3 * summary["tokens"] / summary["train_seconds"])


def test_load_during_concurrent_save_retries(directory, original, monkeypatch):
    load_file = storage.load_file

    def save_then_load_file(path):
        monkeypatch.undo()
        original.save(directory, overwrite=True)
        return load_file(path)

    monkeypatch.setattr(storage, "load_file", save_then_load_file)
    assert_intact(directory, original)


@pytest.mark.parametrize("max_file_size", [100, 2000, 60_000], ids=["words", "tensors", "manifest"])
def test_save_on_full_disk_keeps_previous_checkpoint(max_file_size, directory, original):
    resource = pytest.importorskip("resource")
    paths, limits = sorted(directory.iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    summary = original.summary.to_dict() | {"note": "x" * 70_000}
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, limits[1]))
    try:
        with pytest.raises(MsembError, match=r"could not save .* previous checkpoint is intact"):
            storage.write_checkpoint_files(directory, summary, original.words, original.tensors)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted(directory.iterdir()) == paths
    assert_intact(directory, original)


def test_save_beside_similarly_named_files_keeps_them(directory, original):
    names = [
        "words-frequent.json",
        "words-20240101.json",
        "tensors-deadbeef.safetensors",
        ".tmpnotes",
        f".{32 * 'a'}.tmp",
    ]
    for name in names:
        (directory / name).write_text("user data")
    original.save(directory, overwrite=True)
    assert [(directory / name).read_text() for name in names] == ["user data"] * len(names)


def test_save_summary_with_scores_replaces_only_manifest(directory, original):
    def get_data_file_times():
        return {path: path.stat().st_mtime_ns for path in directory.glob("*.msemb.*")}

    checkpoint, file_times = read_checkpoint(directory), get_data_file_times()
    checkpoint.summary.benchmark_scores = [{"value": 0.5}]
    checkpoint.save_summary()
    assert len(file_times) == 2 and get_data_file_times() == file_times
    assert msemb.load(directory).summary == original.summary.to_dict() | {"scores": [{"value": 0.5}]}
    assert_intact(directory, original)


def test_save_summary_after_another_save_leaves_complete_checkpoint(directory, original):
    checkpoint = read_checkpoint(directory)
    original.save(directory, overwrite=True)
    checkpoint.save_summary()
    assert_intact(directory, original)


# Kills a forked child at its first audited operation, then another at its second, until a save completes.
KILL_DURING_SAVE_SCRIPT = """
import itertools, os, shutil, sys
from pathlib import Path
from msemb.checkpoint import storage

directory, scope = Path(sys.argv[1]), sys.argv[2]
summary, words, tensors, index = storage.read_checkpoint_files(directory)
for kill_index in itertools.count():
    copy = shutil.copytree(directory, directory.with_name(f"killed-{kill_index}"))
    if not os.fork():
        events = itertools.count()
        sys.addaudithook(lambda event, _: event != "os.kill" and next(events) == kill_index and os.kill(os.getpid(), 9))
        if scope == "manifest":
            storage.replace_manifest(copy, summary | {"tokens": 1}, index)
        else:
            storage.write_checkpoint_files(copy, summary | {"tokens": 1}, words, tensors)
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("scope", ["all files", "manifest"])
def test_save_killed_at_any_file_operation_leaves_old_or_new_checkpoint(scope, directory, original):
    subprocess.run([sys.executable, "-c", KILL_DURING_SAVE_SCRIPT, directory, scope], check=True)
    copies = list(directory.parent.glob("killed-*"))
    assert {msemb.load(copy).summary["tokens"] for copy in copies} == {1, original.summary.token_count}
    for copy in copies:
        assert_intact(copy, original)
        original.save(copy, overwrite=True)
        assert len({*copy.iterdir()} - {copy / storage.LOCK_FILE}) == 3
