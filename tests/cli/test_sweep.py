"""`msemb train -m`."""

import math
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import msemb
from msemb import devices
from msemb.cli import hydra_app, train
from msemb.evaluation.metrics import METRICS
from msemb.evaluation.tasks.base import Task
from tests.cli.helpers import PAIRS_CSV, TRAIN_SCRIPT, get_train_error, read_summary
from tests.interrupts import send_signal_when


def test_sweep_creates_one_directory_per_job_and_one_corpus_cache(train_arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path / "cache"))
    train.main([*train_arguments, "model=mssg,np_mssg", "-m", "window=2,5"])
    (sweep_directory,) = Path("checkpoints").iterdir()
    settings = [read_summary(sweep_directory / str(job))["settings"] for job in range(4)]
    actual = [(job["model"]["name"], job["model"]["senses"], job["window"]) for job in settings]
    assert actual == [("mssg", 3, 2), ("mssg", 3, 5), ("np_mssg", 8, 2), ("np_mssg", 8, 5)]
    assert len(list(tmp_path.glob("cache/corpora/*/ids.int32"))) == 1
    assert f"evaluate ckpt={shlex.quote(str(sweep_directory))}\n" in capsys.readouterr().out


def test_sweep_returns_objective_or_nan_to_hydra(train_arguments):
    Path("pairs.csv").write_text(PAIRS_CSV)
    Path("returns.py").write_text(
        "from hydra.experimental.callback import Callback\n"
        "VALUES = []\n"
        "class RecordReturns(Callback):\n"
        "    def on_job_end(self, config, job_return, **_): VALUES.append(job_return.return_value)\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        get_train_error(
            [
                "-m",
                *train_arguments,
                "model=skipgram",
                "min_count=5,9999",
                "benchmarks=[pairs.csv]",
                "out=sweep",
                "+hydra.callbacks.record._target_=returns.RecordReturns",
            ]
        )
    objective_value, failed_job_value = sys.modules.pop("returns").VALUES
    assert objective_value == read_summary("sweep/0")["objective"]["value"] > 0.5
    assert math.isnan(failed_job_value)


def test_sweep_failed_job_does_not_stop_other_jobs(train_arguments):
    message = get_train_error(["-m", *train_arguments, "model=skipgram", "lr=0.05,1e9,0.02", "out=sweep"])
    assert "1 of the runs" in message and "diverged" in Path("sweep/1/error.txt").read_text()
    assert sorted(path.name for path in Path("sweep").iterdir()) == ["0", "1", "2", "multirun.yaml"]
    assert read_summary("sweep/0")["finished"] and read_summary("sweep/2")["finished"]


def test_sweep_interrupted_resumes_and_is_not_overwritten_implicitly(train_arguments, monkeypatch, capsys):
    arguments = ["-m", *train_arguments, "model=skipgram", "seed=1,2,3", "out=it's a sweep"]
    assert "requires out=" in get_train_error([*arguments, "resume=true"])
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as raised:
        send_signal_when(patch, lambda settings, _: settings.seed == 2)
        train.main(arguments)
    assert raised.value.code == 130 and "repeat the sweep's command with resume=true" in capsys.readouterr().err
    assert not read_summary("it's a sweep/1")["finished"] and not Path("it's a sweep/2").exists()
    first_summary = read_summary("it's a sweep/0")
    assert "already contains a sweep" in get_train_error(arguments)
    train.main([*arguments, "resume=true"])
    assert [read_summary(f"it's a sweep/{job}")["finished"] for job in range(3)] == [True] * 3
    assert read_summary("it's a sweep/0") == first_summary


def test_sweep_overwrite_removes_stale_jobs_only_after_success(train_arguments):
    arguments = ["-m", *train_arguments, "model=skipgram", "out=sweep"]
    get_train_error([*arguments, "lr=0.05,0.04,0.03,1e9"])
    Path("sweep/2/notes.txt").touch()
    get_train_error([*arguments, "corpus=absent.txt", "overwrite=true"])
    assert read_summary("sweep/2")["finished"]
    train.main([*arguments, "dim=4,8", "overwrite=true"])
    assert sorted(map(str, Path("sweep").glob("*/summary.json"))) == ["sweep/0/summary.json", "sweep/1/summary.json"]
    assert [*Path("sweep/2").iterdir()] == [Path("sweep/2/notes.txt")] and not Path("sweep/3").exists()


@pytest.mark.parametrize(
    ("argument", "message"),
    [("corpus=-", "pipe"), ("out=file/sweep", "is not writable"), ("lr=0.05,0", "lr=0: expected at least")],
)
def test_sweep_invalid_argument_is_rejected_before_launch(argument, message, train_arguments):
    Path("file").touch()
    assert message in get_train_error(["-m", *train_arguments, "dim=4,8", argument])
    assert not Path("checkpoints").exists()


def test_sweep_under_torchrun_is_rejected(train_arguments, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "torchrun" in get_train_error(["-m", *train_arguments, "dim=4,8"])


@pytest.mark.parametrize(
    ("launcher", "expected_threads"),
    [
        ([], None),
        (["hydra/launcher=joblib"], 4),
        (["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"], 6),
        (["hydra/launcher=joblib", "threads=5"], 5),
    ],
)
def test_sweep_concurrent_jobs_divide_cores(launcher, expected_threads, train_arguments, monkeypatch):
    """Three jobs on twelve cores. Joblib is patched to run them sequentially in this process."""
    core = pytest.importorskip("hydra_plugins.hydra_joblib_launcher._core")
    thread_counts = []
    monkeypatch.setattr(core, "Parallel", lambda **_: lambda calls: [call(*args) for call, args, _ in calls])
    monkeypatch.setattr(devices, "count_usable_cores", lambda: 12)
    monkeypatch.setattr(
        "msemb.api.postprocessing.train_and_postprocess", lambda settings, **_: thread_counts.append(settings.threads)
    )
    train.main(["-m", "seed=range(3)", *launcher])
    assert thread_counts == [expected_threads] * 3


@pytest.mark.parametrize(
    ("plugin", "launcher"),
    [("joblib", ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]), ("submitit", ["hydra/launcher=submitit_local"])],
)
def test_sweep_with_parallel_launcher_shares_corpus_cache(
    plugin, launcher, train_arguments, small_train_settings, tmp_path, monkeypatch
):
    pytest.importorskip(f"hydra_plugins.hydra_{plugin}_launcher")
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path / "cache"))
    arguments = ["-m", *train_arguments, "model=skipgram", "min_count=5,9999", "out=my sweep", *launcher]
    process = subprocess.run([sys.executable, TRAIN_SCRIPT, *arguments], capture_output=True, text=True)
    assert process.returncode == 1 and "1 of the runs" in process.stderr and "Traceback" not in process.stderr, (
        process.stderr
    )
    assert "vocabulary is empty" in Path("my sweep/1/error.txt").read_text()
    assert len(list(tmp_path.glob("cache/corpora/*/ids.int32"))) == 1
    assert (
        msemb.load("my sweep/0").vector("bank") == msemb.train(model="skipgram", **small_train_settings).vector("bank")
    ).all()


@pytest.mark.parametrize(
    ("layout", "failed_directory"),
    [
        (["hydra.sweep.dir=runs"], "runs/1"),
        (["out=runs", "hydra.sweep.subdir=count${min_count}"], "runs/count9999"),
        (["hydra.sweep.dir='runs/dim ${dim}'", "hydra.sweep.subdir=${min_count}/${seed}"], "runs/dim 12/9999/1"),
        (["hydra.sweep.dir=runs", "hydra.job.chdir=true"], "runs/1"),
    ],
)
def test_sweep_custom_layout_reports_failure_and_resumes(layout, failed_directory, train_arguments, capsys):
    arguments = ["-m", *train_arguments, "model=skipgram", *layout]
    message = get_train_error([*arguments, "min_count=5,9999"])
    assert "1 of the runs in runs" in message and f"{failed_directory}: " in message
    assert "vocabulary is empty" in Path(failed_directory, "error.txt").read_text()
    train.main([*arguments, "min_count=5", "resume=true"])
    output = capsys.readouterr()
    assert "already finished" in output.err and "Sweep: runs" in output.out
    assert list(Path().iterdir()) == [Path("runs")] and not list(Path().rglob(".jobs-*"))


def test_sweep_directory_contains_no_absolute_paths(train_arguments, tmp_path):
    corpora = f"{train_arguments[0]},{tmp_path.parent / 'absent.txt'}"
    get_train_error(["-m", *train_arguments[1:], corpora, "model=skipgram", f"out={tmp_path / 'runs'}"])
    for name in "multirun.yaml", "0/summary.json", "1/error.txt":
        text = Path("runs", name).read_text()
        assert str(tmp_path.parent) not in text and str(TRAIN_SCRIPT.parent) not in text


def test_sweep_jobs_sharing_a_directory_do_not_resume_each_other(train_arguments):
    arguments = ["-m", *train_arguments, "model=skipgram", "seed=1,2", "out=runs", "hydra.sweep.subdir=same"]
    assert "already holds a checkpoint" in get_train_error(arguments)


@pytest.mark.parametrize(
    ("arguments", "select_best"),
    [
        ([], max),
        (["objective=pairs/all/global_sim/mse_normalized"], min),
        (["hydra.sweeper.direction=minimize"], min),
    ],
)
def test_sweep_optuna_selects_best_run_in_direction_of_objective(arguments, select_best, train_arguments):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    Path("pairs.csv").write_text(PAIRS_CSV + "ariver,briver,6\nasport,bsport,7\nariver,csport,3\ndriver,esport,4\n")
    search = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=3", "hydra.sweeper.sampler.seed=0", "seed=range(1,99)"]
    train.main(["-m", *train_arguments, *search, "model=skipgram", "benchmarks=[pairs.csv]", "out=runs", *arguments])
    values = [read_summary(f"runs/{job}")["objective"]["value"] for job in range(3)]
    assert min(values) < max(values)
    assert yaml.safe_load(Path("runs/optimization_results.yaml").read_text())["best_value"] == select_best(values)


def test_sweep_optuna_without_any_score_exits_with_message(train_arguments, capsys):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    arguments = ["-m", *train_arguments, "hydra/sweeper=optuna", "hydra.sweeper.n_trials=2", "lr=interval(0.01,0.1)"]
    assert "set objective=" in get_train_error(arguments)
    assert "2 of the runs" in get_train_error([*arguments, "objective=sample", "min_count=9999"])
    assert "Traceback" not in capsys.readouterr().err


def test_objective_direction_headline_metric_of_every_task_is_maximized():
    assert train.get_objective_direction("mse", None) == train.get_objective_direction(None, ["scws"]) == "maximize"
    assert all(METRICS[task.metrics[0]].higher_is_better for task in Task.__subclasses__())


PREEMPTION_CALLBACK = """
import signal
from pathlib import Path

import pytest
from hydra.experimental.callback import Callback

from tests.interrupts import send_signal_when


class Preempt(Callback):
    def on_job_start(self, config, **_):
        def is_due(settings, progress):
            if progress.position == 0 or Path("preempted").exists():
                return False
            Path("preempted").touch()
            signal.raise_signal(signal.SIGTERM)  # Slurm sends this first.
            return True

        send_signal_when(pytest.MonkeyPatch(), is_due, signal.SIGUSR2)
"""


def test_sweep_job_requeued_by_submitit_saves_and_resumes(train_arguments, small_train_settings, monkeypatch):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    Path("preempt.py").write_text(PREEMPTION_CALLBACK)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("PYTHONPATH", f"{Path.cwd()}:{TRAIN_SCRIPT.parent}", prepend=":")
    launcher = ["hydra/launcher=submitit_local", "+hydra.callbacks.preempt._target_=preempt.Preempt"]
    train.main(["-m", *train_arguments, "model=skipgram", "out=runs", *launcher])
    log = "".join(path.read_text() for path in Path("runs/.submitit").rglob("*_log.*"))
    assert log.count("Requeued job") == log.count("Training skipgram") == log.count("Resuming skipgram") == 1
    expected = msemb.train(model="skipgram", **small_train_settings).vector("bank")
    assert (msemb.load("runs/0").vector("bank") == expected).all()


def test_sweep_job_requeued_before_saving_does_not_resume_replaced_checkpoint(train_arguments, monkeypatch):
    arguments = ["-m", *train_arguments, "model=skipgram", "out=runs"]
    train.main([*arguments, "dim=4"])
    run_job, attempts = train._run_job, []

    def run_second_attempt(job):
        attempts.append(job)
        return run_job(job) if len(attempts) == 2 else sys.exit(144)

    def launch_twice(name, task_function, argv, run_hydra=hydra_app._run_hydra):
        with pytest.raises(SystemExit):
            run_hydra(name, task_function, argv)
        run_hydra(name, task_function, argv)

    monkeypatch.setattr(train, "_run_job", run_second_attempt)
    monkeypatch.setattr(hydra_app, "_run_hydra", launch_twice)
    train.main([*arguments, "dim=8", "overwrite=true"])
    assert attempts[0].first_start_time_ns == attempts[1].first_start_time_ns
    assert read_summary("runs/0")["settings"]["dim"] == 8
