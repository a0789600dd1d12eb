"""The terminal summary, tables, figures and result files of an evaluation."""

import csv
import json
import statistics
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import msemb
from msemb import MsembError
from msemb.evaluation import run_evaluation
from msemb.reports.figures import plot_paper_figures, plot_sweep
from msemb.reports.output import format_summary, write_results
from msemb.reports.paper_tables import build_dataset_table, build_measure_table
from msemb.reports.ranking import build_ranking_table, build_seed_table
from msemb.settings.evaluate import resolve_evaluate_settings
from tests.evaluation.generated import (
    SYNTHETIC_BENCHMARKS,
    WORDS,
    build_synthetic_model,
    find_row,
    write_benchmark_files,
)


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    return write_benchmark_files(tmp_path_factory.mktemp("benchmarks"))


@pytest.fixture(scope="module")
def evaluate_models(data_dir):
    defaults = {"benchmarks": ["scws", "ws353"], "data_dir": data_dir, "bootstrap": 100}
    return lambda models, **settings: run_evaluation(models, resolve_evaluate_settings(defaults | settings))


@pytest.fixture(scope="module")
def sweep(evaluate_models):
    runs = [(lr, seed) for lr in (2.0, 0.1) for seed in (1, 2, 3)]
    return evaluate_models(
        [
            build_synthetic_model(f"runs/{index}", noise=lr, seed=seed, lr=lr, dim=12)
            for index, (lr, seed) in enumerate(runs)
        ]
    )


@pytest.fixture(scope="module")
def paper(evaluate_models):
    return evaluate_models(build_synthetic_model(), experiment="paper", bootstrap=0)


def to_records(table):
    return [dict(zip(table.format_cells()[0], row, strict=True)) for row in table.rows]


def get_value(evaluation, **conditions):
    return find_row([score.to_dict() for score in evaluation.scores], **conditions)["value"]


def read_csv(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "scws (all): senses beat the global vector by local_sim"),
        ({"wrong_senses": True}, "scws (all): senses lose to the global vector by local_sim"),
        ({"noise": 30}, "scws (all): senses can't be told apart from the global vector by local_sim"),
    ],
)
def test_summary_states_verdict(evaluate_models, options, expected):
    text = format_summary(evaluate_models(build_synthetic_model(**options)))
    assert expected in text and "largest share of 0.60" in text and "fake_sim (upper bound)" in text


def test_summary_too_few_items_has_no_verdict(evaluate_models, tmp_path):
    (tmp_path / "few.csv").write_text("".join(f"w{index},w{index + 1},{index}\n" for index in range(10)))
    assert "There are no tests" in format_summary(
        evaluate_models(build_synthetic_model(), benchmarks=[tmp_path / "few.csv"])
    )


def test_summary_collapsed_senses_warns(evaluate_models):
    model = build_synthetic_model()
    model.lexicon.sense_token_counts[::2] = 1e4
    assert "They have collapsed" in format_summary(evaluate_models(model))


def test_ranking_sweep_groups_seeds_and_shows_differing_settings(sweep):
    table, score = build_ranking_table(sweep), sweep.scores[0]
    assert f"on the {score.covered_count} of {score.total_count} items" in table.title
    best, worst = to_records(table)
    conditions = {"benchmark": "scws", "subset": "all", "measure": "local_sim", "metric": "spearman"}
    values = [get_value(sweep, ckpt=f"runs/{index}", **conditions) for index in (3, 4, 5)]
    assert (best["ckpt"], best["lr"], best["seeds"], worst["lr"]) == ("3, 4, 5", "0.1", 3, "2.0")
    assert best["scws local_sim"] == f"{statistics.mean(values):.3f} ± {statistics.stdev(values):.3f}"
    assert "dim" not in best and "seed" not in best and worst["against the best"] == "worse"
    record = find_row(to_records(build_seed_table(sweep)), ckpt="3, 4, 5", **conditions)
    assert (record["mean"], record["deviation"]) == pytest.approx((statistics.mean(values), statistics.stdev(values)))


def test_ranking_error_metric_sorts_ascending(evaluate_models):
    evaluation = evaluate_models(
        [build_synthetic_model("noisy", noise=2), build_synthetic_model("clean")],
        objective="scws//local_sim/mse",
        bootstrap=0,
    )
    assert [record["ckpt"] for record in to_records(build_ranking_table(evaluation))] == ["clean", "noisy"]


def test_plot_sweep_has_one_point_per_run(sweep):
    (axes,) = plot_sweep(sweep).axes
    assert (axes.get_xlabel(), [label.get_text() for label in axes.get_xticklabels()]) == ("lr", ["0.1", "2.0"])
    assert [len(points.get_offsets()) for points in axes.collections] == [3, 3]


def test_paper_tables_match_scores(paper):
    scws, ws353 = to_records(build_dataset_table(paper))
    assert (scws["pairs"], scws["contexts"], ws353["pairs"], ws353["pairs covered"]) == (200, "yes", 81, 80)
    record = find_row(to_records(build_measure_table(paper)), cosine_range="shift", measure="local_sim")
    conditions = {"benchmark": "scws", "measure": "local_sim", "cosine_range": "shift", "context_window": 5}
    assert record["e"] == get_value(paper, subset="all", metric="mse", **conditions)
    assert record["e′ distinct"] == get_value(paper, subset="distinct_words", metric="mse_normalized", **conditions)


def test_paper_figures_match_gold_and_scores(paper):
    figures = plot_paper_figures(paper, paper.models[0])
    assert len(figures["figure2"].axes) == 9
    gold = torch.tensor(figures["figure2"].axes[0].lines[0].get_ydata())
    assert torch.equal(gold, paper.benchmarks["scws"].task.gold.sort().values)
    (curve,) = [line for line in figures["figure3"].axes[0].lines if line.get_label() == "local_sim"]
    conditions = {
        "benchmark": "scws",
        "subset": "all",
        "measure": "local_sim",
        "metric": "spearman",
        "cosine_range": "raw",
    }
    assert list(curve.get_ydata()) == [get_value(paper, context_window=window, **conditions) for window in range(1, 11)]


def test_write_results_paper_experiment_writes_png_and_pdf(paper, tmp_path):
    write_results(replace(paper, settings=paper.settings.replace(out=str(tmp_path))))
    for name in "figure2", "figure3":
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert b"/Type3" not in (tmp_path / f"{name}.pdf").read_bytes()


def test_write_results_sweep_has_stable_keys(sweep, tmp_path):
    write_results(replace(sweep, settings=sweep.settings.replace(out=str(tmp_path), predictions=True)))
    key_columns = "ckpt,benchmark,subset,measure,metric,context_window,cosine_range"
    expected_headers = {
        "results": f"{key_columns},as_printed,value,low,high,n,total,label",
        "tests": f"{key_columns},other_ckpt,other_measure,n,difference,low,high,p,p_holm,verdict",
        "seeds": f"{key_columns},seeds,mean,deviation",
        "predictions": "ckpt,benchmark,measure,context_window,cosine_range,label,item,subsets,words,gold,prediction",
        "ranking": "rank,ckpt,lr,seeds,against the best,scws local_sim,scws local_sim deviation,scws global_sim,"
        "scws global_sim deviation,ws353 global_sim,ws353 global_sim deviation,largest share,largest share deviation",
    }
    assert {stem: ",".join(read_csv(tmp_path / f"{stem}.csv")[0]) for stem in expected_headers} == expected_headers
    metadata = json.loads((tmp_path / "evaluation.json").read_text())
    assert list(metadata) == ["settings", "models", "notes", "files", "sha256"]
    assert list(metadata["models"][0]) == ["name", "settings", "tokens", "split_words", "largest_share", "labels"]


def test_predictions_csv_reproduces_scores(data_dir, tmp_path):
    rows = msemb.evaluate(
        build_synthetic_model(noise=1),
        benchmarks=SYNTHETIC_BENCHMARKS,
        data_dir=data_dir,
        out=tmp_path,
        predictions=True,
    )
    assert json.loads((tmp_path / "results.json").read_text()) == rows
    records = read_csv(tmp_path / "predictions.csv")
    assert {record["benchmark"] for record in records} == set(SYNTHETIC_BENCHMARKS)
    for benchmark, subset, measure in [
        ("wic", "test", "same_sense"),
        ("trec", "test", "sense_vectors"),
        ("google-analogy", "all", "3cosmul"),
    ]:
        measure_records = [
            record for record in records if record["measure"] == measure and record["benchmark"] == benchmark
        ]
        is_correct = [
            record["gold"] == record["prediction"] for record in measure_records if subset in record["subsets"]
        ]
        expected = find_row(rows, benchmark=benchmark, subset=subset, measure=measure)["value"]
        assert statistics.mean(is_correct) == pytest.approx(expected)


def test_evaluate_existing_directory_archives_only_previous_results(data_dir, tmp_path):
    def evaluate_to_directory(**settings):
        msemb.evaluate(
            build_synthetic_model(), benchmarks=["ws353"], data_dir=data_dir, out=tmp_path, bootstrap=0, **settings
        )

    (tmp_path / "table1.tex").write_text("user file")
    evaluate_to_directory(predictions=True)
    evaluate_to_directory()
    assert not (tmp_path / "predictions.csv").exists() and len(list(tmp_path.glob("earlier-*/predictions.csv"))) == 1
    evaluate_to_directory(overwrite=True)
    assert len(list(tmp_path.glob("earlier-*"))) == 1 and (tmp_path / "table1.tex").read_text() == "user file"


def test_evaluate_unwritable_directory_fails_before_loading_model(tmp_path, data_dir):
    (tmp_path / "file").touch()
    with pytest.raises(MsembError, match="file is not a writable directory"):
        msemb.evaluate("no such model", data_dir=data_dir, out=tmp_path / "file/results")


def test_evaluate_command_prints_table_and_writes_results(data_dir, tmp_path):
    vectors = build_synthetic_model().lexicon.global_vectors.tolist()
    lines = (f"{word} {' '.join(map(str, vector))}\n" for word, vector in zip(WORDS, vectors, strict=True))
    (tmp_path / "my vectors=[1].txt").write_text("".join(lines))
    (tmp_path / "=mine.csv").write_text("w30;w34;9,5\nw30;w31;1\nw40;w44;8\nw40;w42;2\n")
    arguments = ["ckpt=my vectors=[1].txt", "benchmarks=[ws353,=mine.csv]", f"data_dir={data_dir}"]
    script = Path(__file__).parents[2] / "evaluate.py"
    process = subprocess.run([sys.executable, script, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert "80 of 81" in process.stdout and "one sense per word" in process.stdout, process.stderr
    (output_directory,) = (tmp_path / "results").iterdir()
    rows = json.loads((output_directory / "results.json").read_text())
    assert {row["benchmark"] for row in rows} == {"ws353", "=mine"}
    assert {record["benchmark"] for record in read_csv(output_directory / "results.csv")} == {"ws353", "'=mine"}
