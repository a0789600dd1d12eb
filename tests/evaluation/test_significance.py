"""Paired tests between measures and between models."""

import pytest

from msemb.evaluation import Verdict, group_models_by_seed, select_score
from msemb.evaluation.bootstrap import apply_holm_correction
from tests.evaluation.generated import build_synthetic_model, find_result


def test_compare_measures_correct_senses_beat_global_vector_and_random_control(evaluate_models, model):
    evaluation = evaluate_models(model)
    local_score = select_score(evaluation.scores, subset="all", measure="local_sim", metric="spearman")
    for other_measure in "global_sim", "random_sim":
        test = find_result(evaluation.paired_tests, subset="all", measure="local_sim", other_measure=other_measure)
        other_score = select_score(evaluation.scores, subset="all", measure=other_measure, metric="spearman")
        assert test.difference == pytest.approx(local_score.value - other_score.value)
        assert test.verdict is Verdict.BETTER and 0 < test.low < test.difference < test.high
    family = [test for test in evaluation.paired_tests if test.key.subset == "all"]
    assert len(family) == 9
    assert [test.adjusted_p_value for test in family] == apply_holm_correction([test.p_value for test in family])
    assert not any(test.key.measure == "fake_sim" for test in evaluation.paired_tests)


def test_compare_measures_random_sense_vectors_lose_to_global_vector(evaluate_models):
    tests = evaluate_models(build_synthetic_model(wrong_senses=True)).paired_tests
    assert find_result(tests, subset="all", measure="local_sim", other_measure="global_sim").verdict is Verdict.WORSE


def test_compare_models_runs_differing_only_in_seed_are_averaged(evaluate_models):
    models = [
        build_synthetic_model(f"{lr}-{seed}", noise=lr, seed=seed, lr=lr, out=f"{lr}/{seed}")
        for seed in range(3)
        for lr in (0.1, 2)
    ]
    evaluation = evaluate_models(models)
    assert [[model.name for model in group] for group in group_models_by_seed(evaluation.models)] == [
        ["0.1-0", "0.1-1", "0.1-2"],
        ["2-0", "2-1", "2-2"],
    ]
    values = [
        select_score([score for score in evaluation.scores if score.model_name == model.name]).value for model in models
    ]
    test = find_result(evaluation.paired_tests, model_name="0.1-0", other_model_name="2-0", measure="local_sim")
    assert test.difference == pytest.approx((sum(values[::2]) - sum(values[1::2])) / 3)
    assert test.verdict is Verdict.BETTER


def test_compare_models_with_objective_tests_its_subset(evaluate_models, model):
    tests = evaluate_models(
        [model, build_synthetic_model("wrong", wrong_senses=True)], objective="scws/dev"
    ).paired_tests
    test = find_result(tests, model_name=model.name, other_model_name="wrong", subset="dev", measure="local_sim")
    assert test.verdict is Verdict.BETTER


def test_group_models_by_seed_imported_and_duplicate_models_stay_separate(evaluate_models):
    evaluation = evaluate_models(
        [build_synthetic_model(), build_synthetic_model(), build_synthetic_model(lr=1), build_synthetic_model(lr=1)],
        bootstrap=0,
    )
    assert len(group_models_by_seed(evaluation.models)) == len({score.model_name for score in evaluation.scores}) == 4
