"""`msemb train`, for a single run."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import pytest

import msemb
from msemb.cli import hydra_app, train
from msemb.evaluation import pseudowords
from msemb.settings import CONFIG_DIRECTORY, TrainSettings, resolve_train_settings
from tests.cli.helpers import PAIRS_CSV, TRAIN_SCRIPT, get_train_error, read_summary


def test_train_prints_progress_checkpoint_and_next_command(train_arguments, capsys):
    train.main([*train_arguments, "model=mssg", "progress=true"])
    stdout, stderr = capsys.readouterr()
    (directory,) = Path("checkpoints").iterdir()
    assert list(Path().iterdir()) == [Path("checkpoints")]
    assert all(
        part in stderr
        for part in ("words/s", " left", f"epoch 3 of 3: mean loss {read_summary(directory)['loss'][2]:.4f}")
    )
    assert f"Checkpoint: {directory}\nNext: msemb evaluate ckpt={shlex.quote(str(directory))}" in stdout
    train.main([*train_arguments, "model=mssg"])
    assert len(list(Path("checkpoints").iterdir())) == 2


def test_help_describes_every_setting(capsys):
    with pytest.raises(SystemExit):
        train.main(["--help"])
    help_text = " ".join(capsys.readouterr().out.split())
    for key, spec in TrainSettings.get_specs().items():
        assert f" {key}=" in help_text and spec.description.split(".")[0][:40] in help_text


def test_help_shows_defaults_of_default_model(capsys):
    with pytest.raises(SystemExit):
        train.main(["--help"])
    shown = dict(
        line.split()[0].split("=")
        for line in capsys.readouterr().out.splitlines()
        if line[2:3].isalpha() and line[:2] == "  "
    )
    expected = resolve_train_settings({"corpus": "text.txt"}).to_flat_dict()
    assert all(shown[key] == str(expected[key]) for key in ("window", "epochs", "negatives", "model.senses", "dim"))


def test_train_objective_that_starts_with_directory_is_rejected(train_arguments):
    Path("data").mkdir()
    Path("data/pairs.csv").write_text(PAIRS_CSV)
    assert "name it in benchmarks=" in get_train_error([*train_arguments, "objective=data/pairs.csv"])


def test_help_imports_no_heavy_library():
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); import msemb.__main__"
    process = subprocess.run(
        [sys.executable, "-c", code, "train", "--help"], capture_output=True, text=True, cwd=TRAIN_SCRIPT.parent
    )
    assert "msemb.cli.train" in process.stderr.split()
    assert not {"torch", "numpy", "hydra", "numba"} & set(process.stderr.split())


@pytest.mark.parametrize("model_argument", ["model=mssg", "model.name=mssg"])
def test_train_override_equal_to_default_replaces_model_preset(model_argument, train_arguments):
    train.main([*train_arguments, model_argument, "out=preset"])
    train.main([*train_arguments, model_argument, "model.senses=1", "out=overridden"])
    models = [read_summary(out)["settings"]["model"] for out in ("preset", "overridden")]
    assert [(model["senses"], model["top_words"]) for model in models] == [(3, 6000), (1, 6000)]


@pytest.mark.parametrize(
    "name",
    [
        "my text",
        "a=b",
        "~draft",
        "[1]",
        "(a), b",
        "it's",
        'a"b',
        "données 語",
        "null",
        "nan",
        "2020",
        "2027_01_04",
        "true",
        "#1",
        "${x}",
        "a\\b",
        "1e3",
    ],
)
def test_train_paths_with_special_characters_are_literal(name, train_arguments, small_train_settings, tmp_path):
    if os.name == "nt" and {*name} & {*'"\\'}:
        pytest.skip("invalid file name on Windows")
    shutil.copy(small_train_settings["corpus"], name)
    train.main([*train_arguments, "model=skipgram", "epochs=1", f"corpus={name}", f"out=runs/{name}"])
    assert read_summary(tmp_path / "runs" / name)["corpus"]["sources"] == [name]
    os.chdir("runs")
    train.main(["resume=true", f"out={name}"])
    assert list(Path().iterdir()) == [Path(name)]


def test_train_corpus_list_expands_home_and_keeps_quoted_commas(
    train_arguments, small_train_settings, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    for name in ("a 1.txt", "b,2.txt"):
        shutil.copy(small_train_settings["corpus"], name)
    train.main([*train_arguments, "model=skipgram", 'corpus=[~/a 1.txt, "b,2.txt"]', "out=~/run"])
    assert [Path(name).name for name in read_summary(tmp_path / "run")["corpus"]["sources"]] == ["a 1.txt", "b,2.txt"]


def test_train_word_list_and_token_pattern_are_literal(train_arguments):
    Path("text.txt").write_text("null nan 2020 true il-2 one two\n" * 60)
    Path("terms.txt").write_text("null\nNaN \n\n2020\nIL-2\none two\n")
    train.main(
        [
            *train_arguments,
            "model=mssg",
            "corpus=text.txt",
            "model.words=terms.txt",
            r"token_pattern=\w{1,9}(-\w+)*",
            "out=run",
        ]
    )
    model = msemb.load("run")
    assert [word for word, senses in zip(model.words, model.lexicon.stored_sense_counts, strict=True) if senses] == [
        "null",
        "nan",
        "2020",
        "il-2",
    ]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("dimm=5", "did you mean dim?"),
        ("senses=3", "did you mean model.senses?"),
        ("dim=big", "dim=big: expected an integer"),
        ("lr=nan", "lr=nan: expected a number"),
        ("window=2,5", "add -m"),
        ("--model", "without dashes, as model=VALUE"),
        ("model=word2vec", "expected one of anchored"),
        ("wiki.txt", "is not key=value"),
        ("corpus=absent.txt", "absent.txt: no such file"),
        ("objective=sample/all/global_sim/accuracy", "objective="),
        ("objective=sample/everything", "objective="),
    ],
)
def test_train_invalid_argument_exits_with_message_and_writes_nothing(argument, message, train_arguments):
    assert message in get_train_error([*train_arguments, argument])
    assert not list(Path().glob("*/*"))


def test_train_objective_matches_evaluate(train_arguments, capsys):
    Path("pairs.csv").write_text(PAIRS_CSV)
    train.main(
        [*train_arguments, "model=mssg", "benchmarks=[pairs.csv]", "objective=pairs/all/avg_sim/pearson", "out=run"]
    )
    rows = msemb.evaluate("run", benchmarks=["pairs.csv"], bootstrap=0)
    (expected,) = (row["value"] for row in rows if (row["measure"], row["metric"]) == ("avg_sim", "pearson"))
    assert read_summary("run")["objective"]["value"] == pytest.approx(expected)
    assert f"Objective: pairs/all/avg_sim/pearson {expected:.4f}" in capsys.readouterr().out


def test_train_keep_examples_stores_examples_independently_of_corpus(
    train_arguments, small_train_settings, tmp_path, monkeypatch
):
    shutil.copy(small_train_settings["corpus"], "text.txt")
    for out in ("plain", "kept"):
        train.main([*train_arguments, "model=mssg", "model.top_words=5", "corpus=text.txt", f"out={out}"])
    train.main(["resume=true", "out=kept", "keep_examples=true"])
    Path("text.txt").unlink()
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path / "empty"))
    assert not msemb.load("plain").senses("bank")[0].examples
    assert msemb.load("kept").senses("bank")[0].examples[0].text in Path(small_train_settings["corpus"]).read_text()


def test_train_pseudowords_prints_scores_by_ratio(train_arguments, capsys):
    train.main([*train_arguments, "model=mssg", "pseudowords=4", "out=run"])
    stdout, scores = capsys.readouterr().out, read_summary("run")["pseudowords"]["by_ratio"][0]
    assert f"1:1 1 3.0 {scores['accuracy']:.3f} {scores['majority']:.3f} {scores['ari']:.3f}" in " ".join(
        stdout.split()
    )
    assert "diagnostic" in stdout


@pytest.mark.skipif(os.name == "nt", reason="Windows can't send these signals")
def test_train_sigterm_saves_checkpoint_and_exits_without_traceback(train_arguments):
    with subprocess.Popen(
        [sys.executable, TRAIN_SCRIPT, *train_arguments, "epochs=1000000", "save_every=0", "out=my run"],
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while process.poll() is None and not Path("my run/summary.json").exists():
            time.sleep(0.05)
        process.terminate()
        stderr = process.stderr.read()
    assert process.returncode == 128 + signal.SIGTERM
    assert stderr.endswith("resume=true out='my run'\n") and "Traceback" not in stderr
    assert not read_summary("my run")["finished"]


def test_train_resume_of_finished_run_evaluates_without_corpus(train_arguments, small_train_settings):
    shutil.copy(small_train_settings["corpus"], "text.txt")
    Path("a.csv").write_text(PAIRS_CSV)
    Path("b.csv").write_text(PAIRS_CSV)
    train.main(
        [*train_arguments, "model=skipgram", "corpus=text.txt", "out=run", "benchmarks=a.csv", "objective=a/all"]
    )
    Path("text.txt").unlink()
    train.main(["out=run", "resume=true", "benchmarks=b.csv"])
    assert read_summary("run")["objective"]["benchmark"] == "b"


def test_train_path_object_named_sample_is_read_as_file(train_arguments, small_train_settings):
    shutil.copy(small_train_settings["corpus"], "sample")
    assert "ariver" in msemb.train(**small_train_settings | {"corpus": Path("sample")}, model="skipgram")


def test_train_config_file_values_act_as_overrides(train_arguments, tmp_path, monkeypatch):
    configs = shutil.copytree(CONFIG_DIRECTORY, tmp_path / "configs")
    monkeypatch.setattr(hydra_app, "CONFIG_DIRECTORY", configs)
    with (configs / "train.yaml").open("a", encoding="utf-8") as file:
        file.write("window: 5\nmin_count: 2\nseed: 7\n")  # window=5 is the default, but not the preset's value.
    train.main([*train_arguments, "seed=8", "out=run"])
    settings = read_summary("run")["settings"]
    assert (settings["window"], settings["min_count"], settings["seed"], settings["negatives"]) == (5, 2, 8, 10)


def test_train_interpolation_reads_model_preset(train_arguments):
    train.main([*train_arguments, "model=mssg", "negatives=${model.senses}", "window=${epochs}", "out=run"])
    settings = read_summary("run")["settings"]
    assert (settings["negatives"], settings["window"]) == (3, settings["epochs"])


def test_train_resume_conflicts_only_with_explicit_settings(train_arguments):
    train.main([*train_arguments, "model=skipgram", "out=run"])
    train.main(["resume=true", "out=run"])
    assert "model=anchored conflicts" in get_train_error(["resume=true", "out=run", "model=anchored"])


def test_train_benchmark_scores_do_not_rewrite_tensors(train_arguments):
    Path("pairs.csv").write_text(PAIRS_CSV)
    train.main([*train_arguments, "model=skipgram", "out=run"])
    (tensor_file,) = Path("run").glob("*.safetensors")
    modification_time = tensor_file.stat().st_mtime_ns
    train.main(["resume=true", "out=run", "benchmarks=pairs.csv"])
    assert tensor_file.stat().st_mtime_ns == modification_time
    assert msemb.load("run").summary["objective"]["benchmark"] == "pairs"


def test_train_resume_adds_pseudoword_scores_missing_after_interrupt(train_arguments, monkeypatch):
    arguments = [*train_arguments, "model=mssg", "pseudowords=4"]
    train.main([*arguments, "out=uninterrupted"])
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(pseudowords, "score_pseudowords", Mock(side_effect=KeyboardInterrupt))
        train.main([*arguments, "out=run"])
    assert read_summary("run")["finished"] and "pseudowords" not in read_summary("run")
    train.main(["resume=true", "out=run"])
    assert read_summary("run")["pseudowords"] == read_summary("uninterrupted")["pseudowords"]
