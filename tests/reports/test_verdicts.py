from types import SimpleNamespace

import pytest

from msemb.evaluation.results import Verdict
from msemb.reports import verdicts

BETTER, WORSE, INCONCLUSIVE = Verdict.BETTER, Verdict.WORSE, Verdict.INCONCLUSIVE


def build_test(benchmark, verdict, context_window, subset="all", other_measure="global_sim"):
    key = SimpleNamespace(benchmark=benchmark, subset=subset, measure="local_sim")
    return SimpleNamespace(key=key, other_measure=other_measure, verdict=verdict, context_window=context_window)


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ({"a": (BETTER, 5)}, "Yes: senses beat one vector per word on 1 of 1 benchmark and lose on none."),
        ({"a": (BETTER, 5), "b": (WORSE, 5)}, "Partly: senses beat one vector per word on 1 of 2 benchmarks and lose"),
        ({"a": (WORSE, None)}, "No: senses beat one vector per word on 0 of 1 benchmark and lose on 1."),
        ({"sample": (INCONCLUSIVE, 5)}, "Not measurably, by the smoke test alone: "),
        ({"a": (BETTER, 5), "b": (WORSE, None)}, "; with no context, they beat it on 0 of 1 benchmark and lose on 1."),
        ({}, "Unknown: "),
    ],
)
def test_format_answer_counts_one_headline_test_per_benchmark(monkeypatch, outcomes, expected):
    tests = [build_test(name, *outcome) for name, outcome in outcomes.items()]
    for name in outcomes:
        tests[:0] = build_test(name, WORSE, 5, subset="dev"), build_test(name, WORSE, 5, other_measure="random_sim")
    monkeypatch.setattr(verdicts, "_select_sense_tests", lambda evaluation, model: tests)
    entry = SimpleNamespace(task=SimpleNamespace(headline_subset="all", baseline="global_sim", is_testable=True))
    evaluation = SimpleNamespace(benchmarks=dict.fromkeys(outcomes, entry))
    assert expected in verdicts.format_answer(evaluation, SimpleNamespace(polysemous_word_count=1))
