"""The stored keys of the result types, and the selection of scores by objective."""

from dataclasses import replace

import pytest

from msemb import MsembError
from msemb.evaluation import Score, ScoreKey, select_headline_scores, select_objective_score
from msemb.evaluation.score_selection import resolve_objective
from tests.evaluation.generated import find_result

CONDITION_KEYS = ["ckpt", "benchmark", "subset", "measure", "metric", "context_window", "cosine_range"]


def test_to_dict_has_documented_keys_in_order(evaluate_models, model):
    evaluation = evaluate_models(model)
    assert list(evaluation.scores[0].to_dict()) == [*CONDITION_KEYS, "as_printed", "value", "low", "high", "n", "total"]
    test_keys = ["other_ckpt", "other_measure", "n", "difference", "low", "high", "p", "p_holm", "verdict"]
    assert list(evaluation.paired_tests[0].to_dict()) == CONDITION_KEYS + test_keys
    model_keys = ["name", "settings", "tokens", "split_words", "largest_share", "labels"]
    assert list(evaluation.models[0].to_dict()) == model_keys
    assert [Score.from_dict(score.to_dict()) for score in evaluation.scores] == evaluation.scores


@pytest.mark.parametrize(
    ("difference", "adjusted_p_value", "expected"),
    [(0.1, 0.049, "beats"), (-0.1, 0.049, "loses to"), (0.1, 0.05, "can't be told apart from")],
)
def test_paired_test_verdict_is_stored_as_text(evaluate_models, model, difference, adjusted_p_value, expected):
    test = replace(evaluate_models(model).paired_tests[0], difference=difference, adjusted_p_value=adjusted_p_value)
    assert test.to_dict()["verdict"] == expected


@pytest.mark.parametrize(
    ("objective", "expected"),
    [
        (None, ScoreKey("scws", "all", "local_sim", "spearman")),
        ("ws353", ScoreKey("ws353", "all", "global_sim", "spearman")),
        ("wic/dev", ScoreKey("wic", "dev", "sense_overlap", "accuracy")),
        ("scws//avg_sim/mse", ScoreKey("scws", "all", "avg_sim", "mse")),
    ],
)
def test_select_objective_score_omitted_parts_default_to_headline(evaluate_models, model, objective, expected):
    scores = evaluate_models(model, benchmarks=["scws", "ws353", "wic"], bootstrap=0).scores
    assert select_objective_score(scores, objective) is find_result(scores, key=expected)


def test_select_headline_scores_returns_one_per_benchmark(evaluate_models, model):
    scores = evaluate_models(model, benchmarks=["google-analogy", "semeval2010-task14", "trec"], bootstrap=0).scores
    assert [score.key for score in select_headline_scores(scores)] == [
        ScoreKey("google-analogy", "all", "3cosadd", "accuracy"),
        ScoreKey("semeval2010-task14", "all", "induced", "geometric_mean"),
        ScoreKey("trec", "test", "sense_vectors", "accuracy"),
    ]


def test_resolve_objective_benchmark_named_by_path_matches_longest_name():
    keys = [ScoreKey(name, "all", "global_sim", "spearman") for name in ("data", "data/pairs.csv")]
    assert resolve_objective(keys, "data/pairs.csv/all") == keys[1]
    with pytest.raises(MsembError, match=r"expected benchmark\[/subset"):
        resolve_objective(keys, "data/all/global_sim/spearman/extra")
