"""The evaluation pipeline: loading models, sharing benchmarks, and explaining undefined scores."""

import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

import msemb
from msemb import MsembError
from msemb.evaluation import Verdict, load_benchmarks, run_evaluation
from msemb.settings.evaluate import resolve_evaluate_settings
from tests.evaluation.generated import SYNTHETIC_BENCHMARKS, WORDS, build_synthetic_model, find_result


def test_run_evaluation_several_models_uses_items_that_all_cover(evaluate_models, model):
    evaluation = evaluate_models([model, replace(model, name="smaller", words=["other", *WORDS[1:]])])
    full, smaller = (
        find_result(evaluation.scores, model_name=name, subset="all", measure="avg_sim", metric="spearman")
        for name in (model.name, "smaller")
    )
    expected_count = sum("w0" not in pair[:2] for pair in evaluation.benchmarks["scws"].task.items)
    assert full.covered_count == smaller.covered_count == expected_count < 200 and full.value == smaller.value
    test = find_result(evaluation.paired_tests, model_name=model.name, other_model_name="smaller", measure="avg_sim")
    assert (test.p_value, test.verdict) == (1, Verdict.INCONCLUSIVE)


def test_run_evaluation_with_loaded_suite_reads_no_files_and_leaves_suite_reusable(model, data_dir, tmp_path):
    shutil.copytree(data_dir, tmp_path / "data")
    settings = resolve_evaluate_settings({"benchmarks": ["default"], "data_dir": tmp_path / "data", "bootstrap": 0})
    expected, suite = run_evaluation(model, settings), load_benchmarks(settings)
    shutil.rmtree(tmp_path / "data")
    run_evaluation(replace(model, words=[word.upper() + "x" for word in WORDS]), settings, suite)
    actual = run_evaluation(model, settings, suite)
    assert (actual.scores, actual.notes) == (expected.scores, expected.notes)


def test_run_evaluation_disjoint_vocabulary_adds_task_notes(evaluate_models, model):
    other_language = replace(model, words=[f"x{word}" for word in WORDS])
    notes = evaluate_models(other_language, benchmarks=["semeval2010-task14", "trec", "wikigold"], bootstrap=0).notes
    assert notes == [
        "synthetic, semeval2010-task14: unknown words count as having one sense: w0, w1, w10, w11, w12 (24 in all)",
        "synthetic, trec, wikigold: the model knows none of its words",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,b,1\nc,d,2\nw1,w2,3\n", "too few known items to score, 1 of 3"), ("w1,w1,1\nw2,w2,2\nw3,w3,3\n", "constant")],
)
def test_run_evaluation_undefined_score_is_none_with_note(evaluate_models, model, tmp_path, text, message):
    (tmp_path / "pairs.csv").write_text(text)
    evaluation = evaluate_models(model, benchmarks=[tmp_path / "pairs.csv"])
    assert find_result(evaluation.scores, measure="global_sim", metric="spearman").value is None
    assert any(message in note for note in evaluation.notes)


def test_iter_models_glob_with_invalid_entries_skips_and_reports_them(evaluate_models, tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"{word} {index} 1 {index % 3}\n" for index, word in enumerate(WORDS)))
    (tmp_path / "b.txt").write_text("2 3\nw1 1 nan 3\n")
    (tmp_path / "failed").mkdir()
    (tmp_path / "failed/error.txt").write_text("it diverged\n")
    evaluation = evaluate_models(str(tmp_path / "*"))
    assert "Skipped failed: it diverged" in evaluation.notes
    assert [model.name for model in evaluation.models] == ["a.txt"]
    assert any(note.startswith("Skipped") and "b.txt" in note for note in evaluation.notes)
    with pytest.raises(MsembError, match=r"b\.txt"):
        evaluate_models([tmp_path / "b.txt"])


def test_iter_models_list_with_truncated_file_skips_it(evaluate_models, model, tmp_path):
    (tmp_path / "short.txt").write_text("5 2\nw1 1 0\n")
    evaluation = evaluate_models([model, tmp_path / "short.txt"])
    assert len(evaluation.models) == 1
    assert any(note.startswith("Skipped") and "short.txt" in note for note in evaluation.notes)


@pytest.mark.parametrize("settings", [{"bootstrap": 5}, {"scale": [10, 0]}, {"cosine_range": "abs"}, {"window": 5}])
def test_evaluate_invalid_setting_raises_error_with_its_name(model, data_dir, settings):
    with pytest.raises(MsembError, match=next(iter(settings))):
        msemb.evaluate(model, data_dir=data_dir, **settings)


def test_evaluate_without_optional_dependencies_scores_every_task_type(data_dir, pytestconfig):
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['gensim', 'pooch', 'hydra', 'omegaconf', 'matplotlib']))\n"
        "import msemb\n"
        f"from {build_synthetic_model.__module__} import {build_synthetic_model.__name__} as build_model\n"
        "rows = msemb.evaluate(build_model(), benchmarks='all', data_dir=sys.argv[1])\n"
        "print(len({row['benchmark'] for row in rows}))"
    )
    command = [sys.executable, "-c", script, data_dir]
    process = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert process.stdout.strip() == str(len(SYNTHETIC_BENCHMARKS)), process.stderr
