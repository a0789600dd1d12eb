"""Scores of users' benchmark files, and of tasks whose official scorers have particular conventions."""

import json
import math
import random
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, pair_confusion_matrix, v_measure_score

import msemb
from msemb import MsembError
from msemb.evaluation import metrics, select_headline_scores
from msemb.evaluation.tasks import base
from msemb.reports.output import format_summary
from msemb.settings.mappings import format_mapping, parse_mapping
from tests.evaluation.generated import WORDS, find_result, find_row, sample_occurrence


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def write_contextual_pairs(path, count):
    rng = random.Random(0)
    pairs = [(sample_occurrence(rng), sample_occurrence(rng)) for _ in range(count)]
    return write_lines(path, (f"{a.word},{b.word},{rng.random()},{a.text},{b.text}" for a, b in pairs))


def test_user_pairs_have_mse_and_fake_sim_only_with_scale(evaluate_models, model, tmp_path):
    path = write_lines(tmp_path / "pairs.csv", ["W30,w30,4", "w31,W31,2", "w32,w32,3"])
    evaluation = evaluate_models(model, benchmarks=[path])
    assert not any(score.key.metric == "mse" or score.key.measure == "fake_sim" for score in evaluation.scores)
    assert "scale=" in format_summary(evaluation)
    rows = msemb.evaluate(model, benchmarks=[path], scale=[0, 4])
    for measure in "global_sim", "fake_sim":
        assert find_row(rows, measure=measure, metric="mse")["value"] == pytest.approx((0 + 0.25 + 0.0625) / 3)
    with pytest.raises(MsembError, match="outside scale"):
        msemb.evaluate(model, benchmarks=[path], scale=[0, 1])


@pytest.mark.parametrize("columns", [{"score": "mean, all"}, {"score": 4}, '{score:"mean, all"}', "score:4"])
def test_evaluate_columns_as_mapping_or_text_selects_score(model, tmp_path, columns):
    clean = write_lines(tmp_path / "clean.csv", ["w1,w2,1", "w3,w7,9", "w5,w8,3"])
    wide = write_lines(tmp_path / "wide.csv", ['word1,word2,sd,"mean, all"', "w1,w2,3,1", "w3,w7,1,9", "w5,w8,2,3"])
    expected, actual = msemb.evaluate(model, benchmarks=clean), msemb.evaluate(model, benchmarks=wide, columns=columns)
    assert [row["value"] for row in actual] == [row["value"] for row in expected]


@given(st.dictionaries(st.from_regex(r"[a-z0-9]+", fullmatch=True), st.text("a ,:{}'\"=é")))
def test_parse_mapping_inverts_format_mapping(mapping):
    assert parse_mapping("columns", format_mapping(mapping)) == mapping


@pytest.mark.parametrize("text", ["{word}", "{word:a,word:b}", "[a,b]", '{word:"a}'])
def test_parse_mapping_invalid_text_raises(text):
    with pytest.raises(MsembError, match=r"columns=.*expected \{key:value"):
        parse_mapping("columns", text)


def test_summary_says_that_pairs_with_unknown_words_are_left_out(evaluate_models, model):
    summary = format_summary(evaluate_models(model, benchmarks=["ws353"], bootstrap=0))
    assert "Pairs with an unknown word are left out: 1 of 81 in ws353" in summary


@pytest.mark.parametrize("corrected_count", [0, 1])
def test_concordance_gets_verdict_only_if_corrected(evaluate_models, model, tmp_path, corrected_count):
    rng = random.Random(0)
    occurrences = [sample_occurrence(rng, 0) for _ in range(60)]
    lines = [
        f"w0,{text.text},{text.topic ^ (index < corrected_count)},{text.topic}"
        for index, text in enumerate(occurrences)
    ]
    path = write_lines(tmp_path / "bank.csv", ["word,context,sense,predicted", *lines])
    evaluation = evaluate_models(model, benchmarks=[path])
    summary = format_summary(evaluation)
    assert ("senses beat" in summary) == bool(evaluation.paired_tests) == bool(corrected_count)
    assert ("uncorrected" in summary) != bool(corrected_count)


def test_multilingual_headline_is_language_of_model(evaluate_models, model, tmp_path):
    for language in "english", "german", "italian", "russian":
        count = 30 if language == "german" else 4
        lines = [f"w{index}\t{'w40' if index < count else 'unknown'}\t{index % 10}" for index in range(30)]
        write_lines(tmp_path / f"multilingual-ws353/wordsim353-{language}.txt", ["Word1\tWord2\tScore", *lines])
    settings = {"data_dir": tmp_path, "bootstrap": 0}
    evaluation = evaluate_models(model, benchmarks=["multilingual-ws353"], experiment="paper", **settings)
    (headline,) = select_headline_scores(evaluation.scores)
    assert (headline.key.subset, headline.covered_count, headline.total_count) == ("german", 30, 30)
    assert "all" not in {score.key.subset for score in evaluation.scores} and "Table 2" in format_summary(evaluation)
    (single,) = select_headline_scores(
        evaluate_models(model, benchmarks="multilingual-ws353-german", **settings).scores
    )
    assert single.value == headline.value


def test_analogies_ignore_case(tmp_path):
    # The target is (-1, 1, 1). "KING" is nearest but is a question word, and the rarer "MAN" has a misleading vector.
    vectors = ["man 1 0 0", "Woman 0 1 0", "king 0 0 1", "queen 1 1 -1", "MAN -1 0 0", "KING -1 1 1", "Queen -1 1 0.9"]
    model = write_lines(tmp_path / "vectors.txt", [*vectors, "other 0 1 1"])
    rows = msemb.evaluate(model, benchmarks=write_lines(tmp_path / "a.txt", [": family", "MAN woman King queen"]))
    assert [(row["subset"], row["value"], row["n"]) for row in rows if row["measure"] == "3cosadd"] == [
        ("all", 1, 1),
        ("family", 1, 1),
    ]


def test_analogies_with_too_many_sections_have_only_subset_all(evaluate_models, model, tmp_path):
    path = write_lines(tmp_path / "a.txt", [f": section{index}\nw1 w2 w3 w4" for index in range(101)])
    evaluation = evaluate_models(model, benchmarks=[path], bootstrap=0)
    assert {score.key.subset for score in evaluation.scores} == {"all"} and "at most 100" in evaluation.notes[0]


@pytest.mark.parametrize("word_count", [3, 12])
def test_induction_weights_v_measure_and_paired_f_by_instances(model, tmp_path, word_count):
    rng, lines, scores, sizes = random.Random(0), [], [], [6 + 5 * index for index in range(word_count)]
    for word_id, size in enumerate(sizes):
        occurrences = [sample_occurrence(rng, word_id) for _ in range(size)]
        predicted = [occurrence.topic for occurrence in occurrences]
        gold = [topic if rng.random() < 0.7 else 9 for topic in predicted]
        lines += [f"{text.word},{text.text},{label}" for text, label in zip(occurrences, gold, strict=True)]
        (_, false_positives), (false_negatives, matches) = pair_confusion_matrix(gold, predicted)
        paired_f = 2 * matches / (2 * matches + false_positives + false_negatives)
        scores.append([adjusted_rand_score(gold, predicted), v_measure_score(gold, predicted), paired_f])
    rows = msemb.evaluate(model, benchmarks=write_lines(tmp_path / "senses.csv", lines), bootstrap=0)
    table, weights = torch.tensor(scores, dtype=torch.double), torch.tensor(sizes, dtype=torch.double) / sum(sizes)
    actual = [find_row(rows, measure="induced", metric=metric)["value"] for metric in ("ari", "v_measure", "paired_f")]
    assert actual == pytest.approx([float(table[:, 0].mean()), *(weights @ table[:, 1:]).tolist()])


def test_semeval_headline_is_geometric_mean_and_senses_are_tested_on_ari(evaluate_models, model):
    shuffled = replace(model, words=random.Random(0).sample(WORDS, len(WORDS)))
    evaluation = evaluate_models(shuffled, benchmarks=["semeval2010-task14"])
    (headline,) = select_headline_scores(evaluation.scores)
    factors = [
        find_result(evaluation.scores, subset="all", measure="induced", metric=metric).value
        for metric in ("v_measure", "paired_f")
    ]
    assert headline.key.metric == "geometric_mean" and headline.value == pytest.approx(math.sqrt(math.prod(factors)))
    assert {test.key.metric for test in evaluation.paired_tests} == {"ari"}


def test_semeval_one_sense_has_official_scores(model, shared_directory):
    rows = msemb.evaluate(model, benchmarks="semeval2010-task14", data_dir=shared_directory / "benchmarks", bootstrap=0)
    values = {row["metric"]: row["value"] for row in rows if (row["subset"], row["measure"]) == ("all", "one_sense")}
    assert [round(100 * values[metric], 1) for metric in ("paired_f", "v_measure", "geometric_mean")] == [63.4, 0, 0]


@pytest.mark.parametrize("benchmark", ["scws", "semeval2010-task14"])
def test_scores_are_independent_of_item_batch_size(evaluate_models, model, monkeypatch, benchmark):
    def get_scores():
        scores = evaluate_models(model, benchmarks=[benchmark], bootstrap=0, context_window=[1, 4]).scores
        return [score for score in scores if score.key.measure != "random_sim"]

    expected = get_scores()
    monkeypatch.setattr(base, "ITEM_BATCH_SIZE", 37)
    assert get_scores() == expected


def test_bootstrap_sorts_each_prediction_once(evaluate_models, model, tmp_path, monkeypatch):
    rankers, create_ranker = [], metrics._Ranker
    monkeypatch.setattr(metrics, "_Ranker", lambda values: rankers.append(values) or create_ranker(values))
    evaluation = evaluate_models(model, benchmarks=[write_contextual_pairs(tmp_path / "p.csv", 1500)], bootstrap=1000)
    assert len(rankers) <= 1 + len(evaluation.benchmarks["p"].task.measures)


def test_result_files_have_no_absolute_paths(tmp_path, monkeypatch):
    private_directory = tmp_path / "jane doe"
    vectors = [f"{word} {index % 5} 1 {index % 3}" for index, word in enumerate(WORDS)]
    models = [write_lines(private_directory / name / "vectors.txt", vectors) for name in "ab"]
    models.append(write_lines(private_directory / "broken.txt", ["5 2", "w1 1 0"]))
    benchmarks = [write_contextual_pairs(private_directory / name / "pairs.csv", 30) for name in "ab"]
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    out = private_directory / "results"
    settings = {"data_dir": private_directory / "a", "predictions": True, "bootstrap": 100, "out": out}
    rows = msemb.evaluate(models, benchmarks=[*benchmarks, "default"], **settings)
    assert {row["ckpt"] for row in rows} == {"a/vectors.txt", "b/vectors.txt"}
    assert json.loads((out / "results.json").read_bytes()) == rows
    for path in out.iterdir():
        assert b"doe" not in path.read_bytes() and tmp_path.name.encode() not in path.read_bytes(), path.name
