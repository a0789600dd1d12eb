"""No command replaces or rereads a user's file, or leaves a temporary one."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import msemb
from msemb.cli import tag
from msemb.errors import MsembError
from msemb.settings.commands import TagSettings
from tests.cli.helpers import PAIRS_CSV
from tests.trained import RIVER_CONTEXT


@pytest.fixture
def run_directory(small_train_settings, model):
    """The checkpoint `run`, with its own copy of the corpus, in the working directory."""
    shutil.copy(small_train_settings["corpus"], "corpus.txt")
    msemb.train(**small_train_settings | {"corpus": "corpus.txt", "epochs": 1}, model="skipgram", out="run")
    return Path("run")


@pytest.fixture
def input_file(model):
    Path("texts").mkdir()
    (path := Path("texts/a.txt")).write_text(f"{RIVER_CONTEXT}\n")
    return path


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("mode", ["w", "a"])
@pytest.mark.parametrize("pattern", ["texts", "texts/*.txt"])
def test_tag_redirected_into_input_skips_own_output(run_command, model, input_file, monkeypatch, mode, pattern):
    expected = run_command("tag", f"input={input_file}")
    (output := Path("texts/tagged.txt")).write_text("earlier\n")
    with output.open(mode) as file, monkeypatch.context() as context:
        context.setattr(sys, "stdout", file)
        tag.main([f"ckpt={model.name}", f"input={pattern}"])
    assert output.read_text() == "earlier\n" * (mode == "a") + expected


def test_tag_piped_to_tee_skips_its_empty_file(input_file):
    Path("texts/tagged.txt").touch()
    assert tag._find_input_files(TagSettings(input="texts")) == [input_file]


@pytest.mark.parametrize("source", ["texts/a.txt", "-"])
def test_tag_appending_to_named_input_is_refused(model, input_file, monkeypatch, source):
    with input_file.open("a") as stdout, input_file.open() as stdin, monkeypatch.context() as context:
        context.setattr(sys, "stdout", stdout)
        context.setattr(sys, "stdin", stdin)
        with pytest.raises(SystemExit, match="both the input and the output"):
            tag.main([f"ckpt={model.name}", f"input={source}"])
    assert input_file.read_text() == f"{RIVER_CONTEXT}\n"


def test_overwrite_of_input_model_or_corpus_is_refused(run_command, run_directory, input_file):
    Path("pairs.csv").write_text(PAIRS_CSV)
    Path("symbolic.txt").symlink_to("corpus.txt")
    Path("hard.txt").hardlink_to("corpus.txt")
    Path("linked").symlink_to("run")
    model = msemb.load("run")
    model.export("vectors.txt")
    original_files = read_files()
    targets = ["corpus.txt", "symbolic.txt", "hard.txt", "linked/summary.json", *run_directory.glob("*.msemb.*")]
    cases = [
        *((command, "ckpt=run", f"out={out}") for command in ("senses", "tag", "export", "report") for out in targets),
        ("tag", "input=texts", "out=texts/a.txt"),
        ("export", "ckpt=vectors.txt", "out=vectors.txt"),
        ("report", "benchmarks=pairs.csv", "out=pairs.csv"),
    ]
    for arguments in cases:
        with pytest.raises(SystemExit, match="Even overwrite=true"):
            run_command(*arguments, "overwrite=true")
    for target in targets:
        with pytest.raises(MsembError, match="Even overwrite=true"):
            model.export(target, overwrite=True)
        with pytest.raises(MsembError, match="Even overwrite=true"):
            msemb.report(model, target, overwrite=True)
    with pytest.raises(MsembError, match="Even overwrite=true"):
        msemb.train(init="run", out="linked", overwrite=True)
    assert read_files() == original_files


@pytest.mark.parametrize("content", ['{"accuracy": 0.9}', "not JSON"])
def test_overwrite_of_foreign_summary_is_refused(model, small_train_settings, content):
    Path("summary.json").write_text(content)
    with pytest.raises(MsembError, match="not part of an msemb checkpoint"):
        model.save(".", overwrite=True)
    with pytest.raises(MsembError, match="not part of an msemb checkpoint"):
        msemb.train(**small_train_settings, out=".", overwrite=True)
    assert read_files() == {Path("summary.json"): content.encode()}


def test_overwrite_of_private_corrupt_checkpoint_keeps_mode(model):
    model.save("copy")
    Path("copy/summary.json").write_text("{")
    Path("copy/summary.json").chmod(0o600)
    model.save("copy", overwrite=True)
    assert [path.stat().st_mode & 0o777 for path in Path("copy").glob("[!.]*")] == [0o600] * 3


def test_evaluate_overwrite_keeps_foreign_and_edited_results(model):
    def evaluate_to(out):
        msemb.evaluate(model, benchmarks=["pairs.csv"], bootstrap=0, out=out, overwrite=True)

    Path("pairs.csv").write_text(PAIRS_CSV)
    Path("results.md").write_text("my notes")
    with pytest.raises(MsembError, match=r"results\.md was not written by msemb"):
        evaluate_to(".")
    assert Path("results.md").read_text() == "my notes"
    evaluate_to("scores")
    Path("scores/results.md").write_text("edited")
    Path("scores/results.csv").chmod(0o600)
    evaluate_to("scores")
    assert [path.read_text() for path in Path("scores").glob("earlier-*/*")] == ["edited"]
    assert Path("scores/results.csv").stat().st_mode & 0o777 == 0o600


def test_train_refused_chmod_keeps_model(model, small_train_settings, monkeypatch):
    def refuse_chmod(*_arguments, **_options):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(os, "chmod", refuse_chmod)
    for _ in range(2):
        trained = msemb.train(**small_train_settings, model="skipgram", out="run", overwrite=True)
    assert (msemb.load("run").vector("bank") == trained.vector("bank")).all()


def test_command_sigterm_removes_temporary_file(model):
    command = [sys.executable, "-m", "msemb", "tag", f"ckpt={model.name}", "out=tagged.txt"]
    environment = os.environ | {"PYTHONPATH": str(Path(msemb.__file__).parents[1])}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, env=environment) as process:
        process.stdin.write(b"bank\n" * 100_000)  # More than a pipe holds, so it returns once the command is reading.
        assert len(read_files()) == 1
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM and b"Traceback" not in process.stderr.read()
    assert not read_files()
