"""Each task type, on a synthetic model with known senses."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

import msemb
from msemb.embeddings import measures
from msemb.evaluation.tasks import analogies, regression
from msemb.evaluation.tasks.base import EncodedTargets
from msemb.evaluation.tasks.probes import extract_spans
from msemb.evaluation.tasks.wic import fit_threshold
from tests.evaluation.generated import SYNTHETIC_BENCHMARKS, build_synthetic_model, find_result, find_row

RESULT_KEYS = "ckpt benchmark subset measure metric context_window cosine_range as_printed value low high n total"


@pytest.fixture(scope="module")
def rows(model, data_dir):
    return msemb.evaluate(model, benchmarks=SYNTHETIC_BENCHMARKS, data_dir=data_dir, bootstrap=200)


def get_predicted_values(evaluation):
    """Return each measure's values, from an evaluation of one model on one benchmark."""
    (benchmark,) = evaluation.benchmarks.values()
    (predictions,) = benchmark.predictions.values()
    return {prediction.measure: prediction.values for prediction in predictions}


def test_evaluate_returns_flat_rows_with_values_inside_intervals(rows):
    assert {row["benchmark"] for row in rows} == set(SYNTHETIC_BENCHMARKS)
    for row in rows:
        assert list(row) == RESULT_KEYS.split()
        assert row["low"] <= row["value"] <= row["high"] and 0 < row["n"] <= row["total"]


@pytest.mark.parametrize(
    ("benchmark", "subset", "measure", "metric", "low", "high"),
    [
        ("scws", "all", "local_sim", "pearson", 0.8, 1),
        ("scws", "all", "random_sim", "pearson", 0, 0.45),
        ("swesat-synonyms", "all", "global_sim", "accuracy", 1, 1),
        ("wic", "test", "same_sense", "accuracy", 1, 1),
        ("wic", "test", "sense_overlap", "accuracy", 0.95, 1),
        ("wic", "test", "random_sim", "accuracy", 0.35, 0.65),
        ("semeval2010-task14", "all", "induced", "ari", 1, 1),
        ("semeval2010-task14", "all", "one_sense", "ari", 0, 0),
        ("semeval2010-task14", "all", "random_sim", "ari", -0.1, 0.1),
        ("trec", "test", "sense_vectors", "accuracy", 0.95, 1),
        ("wikigold", "test", "global_vectors", "span_f1", 0.9, 1),
    ],
)
def test_task_correct_senses_score_high_and_controls_low(rows, benchmark, subset, measure, metric, low, high):
    assert low <= find_row(rows, benchmark=benchmark, subset=subset, measure=measure, metric=metric)["value"] <= high


def test_similarity_pair_with_unknown_word_is_excluded_and_counted(rows):
    row = find_row(rows, benchmark="ws353", measure="global_sim", metric="spearman")
    assert (row["n"], row["total"], row["context_window"]) == (80, 81, None)


def test_similarity_as_printed_scales_only_avg_sim_c_and_fake_sim(evaluate_models, model):
    default, printed = (
        get_predicted_values(evaluate_models(model, as_printed=as_printed, bootstrap=0)) for as_printed in (False, True)
    )
    for name in default:
        assert torch.allclose(printed[name], default[name] / (4 if name in ("avg_sim_c", "fake_sim") else 1), atol=2e-6)


def test_context_sim_depends_on_context_and_not_on_senses(evaluate_models, model):
    correct, wrong = (
        evaluate_models(source, bootstrap=0) for source in (model, build_synthetic_model(wrong_senses=True))
    )
    assert torch.equal(get_predicted_values(correct)["context_sim"], get_predicted_values(wrong)["context_sim"])
    control, baseline = (
        find_result(correct.scores, subset="test", measure=measure, metric="pearson")
        for measure in ("context_sim", "global_sim")
    )
    assert control.value > baseline.value + 0.2


@pytest.mark.parametrize("benchmark", ["scws", "wic"])
def test_predict_is_independent_of_test_labels(evaluate_models, model, benchmark):
    evaluation = evaluate_models(model, benchmarks=[benchmark], bootstrap=0)
    expected, task = get_predicted_values(evaluation), evaluation.benchmarks[benchmark].task
    task.gold[task.subsets["test"]] = task.gold[task.subsets["test"]].flip(0)
    assert all(
        torch.equal(prediction.values, expected[prediction.measure])
        for prediction in task.predict(model, evaluation.settings)
        if prediction.measure != "fake_sim"
    )


def test_similarity_newly_registered_measure_is_scored_and_tested(evaluate_models, model, monkeypatch):
    monkeypatch.setitem(measures.MEASURES, "min_sim", None)  # Removes the entry at teardown.

    @measures.measure()
    def min_sim(pairs):
        return pairs.cosines.amin(dim=(1, 2))

    evaluation = evaluate_models(model, bootstrap=100)
    values = get_predicted_values(evaluation)
    assert (values["min_sim"] < values["avg_sim"]).all()
    assert find_result(evaluation.paired_tests, subset="all", measure="min_sim").other_measure == "global_sim"


@pytest.mark.parametrize("benchmark", ["scws", "wic", "semeval2010-task14"])
def test_encoded_targets_provide_raw_text_and_target_span(evaluate_models, model, benchmark):
    item = evaluate_models(model, benchmarks=[benchmark], bootstrap=0).benchmarks[benchmark].task.items[0]
    word, context = (item.word1, item.context1) if hasattr(item, "word1") else (item.word, item.context)
    ((text, start, end),) = EncodedTargets(model, [word], [context]).build_batch(1).contexts.read_texts()
    assert text[start:end].strip() == text.split()[4] == word and len(text.split()) == 9


def test_induction_averages_over_words_and_excludes_singletons(model, tmp_path):
    lines = ["w0,w40 w0,a", "w0,w44 w0,a", "w0,w41 w0,b", "w0,w45 w0,a", "w1,w41 w1,a", "w1,w42 w1,b", "w1,w46 w1,b"]
    (tmp_path / "senses.csv").write_text("\n".join(["word,context,sense", *lines, "w2,w42 w2,a"]))
    row = find_row(msemb.evaluate(model, benchmarks=[tmp_path / "senses.csv"]), measure="induced", metric="ari")
    assert row["value"] == pytest.approx((adjusted_rand_score(list("aaba"), [0, 0, 1, 1]) + 1) / 2)
    assert (row["benchmark"], row["n"], row["total"]) == ("senses", 7, 8)


def test_solve_analogies_across_blocks_matches_formulas(monkeypatch):
    monkeypatch.setattr(analogies, "CPU_BLOCK_SHAPE", (64, 16))
    generator = torch.Generator().manual_seed(0)
    vectors = torch.nn.functional.normalize(torch.randn(300, 8, generator=generator), dim=1)
    questions = torch.randint(300, (100, 3), generator=generator)
    a, b, c = (vectors[questions] @ vectors.T).unbind(dim=1)
    expected = {"3cosadd": b + c - a, "3cosmul": (1 + b) / 2 * (1 + c) / 2 / ((1 + a) / 2 + 1e-6)}
    for name, answer_ids in analogies.solve_analogies(vectors, questions, torch.arange(300)).items():
        assert torch.equal(answer_ids, expected[name].scatter(1, questions, -9).argmax(dim=1))


def test_fit_and_predict_matches_scikit_learn():
    generator = torch.Generator().manual_seed(0)
    vectors = torch.randn(80, 6, generator=generator).double() * torch.arange(1, 7)
    rows, train_mask = torch.randint(80, (900, 2), generator=generator), torch.arange(900) < 600
    logits = vectors[rows].flatten(1) @ torch.randn(12, 3, generator=generator).double()
    labels = (logits + 9 * torch.randn(900, 3, generator=generator)).argmax(dim=1)
    features = regression.whiten_vectors(vectors, rows[train_mask])[rows].flatten(1)
    reference = LogisticRegression(alpha=regression.L2_PENALTY, tol=1e-8).fit(features[train_mask], labels[train_mask])
    assert np.array_equal(regression.fit_and_predict(vectors, rows, labels, train_mask), reference.predict(features))


def test_extract_spans_starts_span_at_b_tag_or_type_change():
    tags = ["I-PER", "I-PER", "B-PER", "I-LOC", "O", "B-creative-work", "I-creative-work"]
    assert extract_spans(tags) == {(0, 2, "PER"), (2, 3, "PER"), (3, 4, "LOC"), (5, 7, "creative-work")}


def test_fit_threshold_maximizes_accuracy():
    assert fit_threshold(torch.tensor([1.0, 2, 3, 4, 5, 6]), torch.tensor([0, 1, 0, 0, 1, 1]).bool()) == 5
