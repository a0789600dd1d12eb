"""Sentences that summarize the paired tests of a model's senses against baselines, controls and target encoders."""

from collections import Counter, defaultdict
from typing import NamedTuple

from msemb.embeddings.measures import MeasureRole
from msemb.evaluation.measure_info import (
    get_measure_info,
    get_measure_role,
    is_global_vector_measure,
    select_headline_measure,
)
from msemb.evaluation.results import Evaluation, ModelInfo, PairedTest, Verdict
from msemb.evaluation.significance import MIN_ITEMS_FOR_TEST
from msemb.evaluation.smoke_test import SMOKE_TEST_BENCHMARKS
from msemb.evaluation.target_encoders import ENCODER_MEASURE
from msemb.reports.score_tables import format_benchmark

SENSE_COLLAPSE_THRESHOLD = 0.9
"""Above this `compute_mean_largest_share`, the other senses receive almost no tokens."""
_VERDICT_PHRASES = {
    Verdict.BETTER: "senses beat",
    Verdict.WORSE: "senses lose to",
    Verdict.INCONCLUSIVE: "senses can't be told apart from",
}
_ANSWERS = {(True, False): "Yes", (True, True): "Partly", (False, True): "No", (False, False): "Not measurably"}
"""By whether the senses win on any benchmark, and whether they lose on any."""


class VerdictLine(NamedTuple):
    text: str
    verdict: Verdict | None = None
    """None for a line that does not report a test."""


def format_answer(evaluation: Evaluation, model: ModelInfo) -> str:
    """Answer in one sentence whether the senses help, from each benchmark's headline test against its baseline."""
    if not model.polysemous_word_count:
        return "No: this model has one sense per word."
    contextual_verdicts, context_free_verdicts = Counter[Verdict](), Counter[Verdict]()
    sense_tests = _select_sense_tests(evaluation, model)
    for benchmark, entry in evaluation.benchmarks.items():
        tests = [
            test
            for test in sense_tests
            if (test.key.benchmark, test.key.subset) == (benchmark, entry.task.headline_subset)
            and test.other_measure == entry.task.baseline
        ]
        if tests:
            test = _select_headline_test(tests)
            (context_free_verdicts if test.context_window is None else contextual_verdicts)[test.verdict] += 1
    if not (verdicts := contextual_verdicts or context_free_verdicts):
        return "Unknown: no benchmark gave a test of the senses."
    answer = _ANSWERS[bool(verdicts[Verdict.BETTER]), bool(verdicts[Verdict.WORSE])]
    if contextual_verdicts and context_free_verdicts:
        return (
            f"{answer}, in context: senses {_format_verdict_counts(contextual_verdicts, 'one vector per word')}; "
            f"with no context, they {_format_verdict_counts(context_free_verdicts, 'it')}."
        )
    scope = ", by the smoke test alone" if set(evaluation.benchmarks) <= set(SMOKE_TEST_BENCHMARKS) else ""
    return f"{answer}{scope}: senses {_format_verdict_counts(verdicts, 'one vector per word')}."


def build_verdict_lines(evaluation: Evaluation, model: ModelInfo) -> list[VerdictLine]:
    """Summarize the tests on the headline subsets, for the first context window and cosine range."""
    if not model.polysemous_word_count:
        return [VerdictLine("This model has one sense per word, so every sense measure equals the global vector's.")]
    lines = [VerdictLine(_describe_sense_shares(model))]
    if not evaluation.settings.bootstrap:
        return [*lines, VerdictLine("There are no tests of the senses, because bootstrap=0.")]
    untestable_names = [name for name, entry in evaluation.benchmarks.items() if not entry.task.is_testable]
    lines += [VerdictLine(f"{name}: no verdict, because the concordance is uncorrected.") for name in untestable_names]
    if len(untestable_names) == len(evaluation.benchmarks):
        return lines
    if not (sense_tests := _select_sense_tests(evaluation, model)):
        reason = f"they require a global-vector score and at least {MIN_ITEMS_FOR_TEST} covered items"
        return [*lines, VerdictLine(f"There are no tests of the senses: {reason}.")]
    # Benchmarks without contexts are merged into one line per measure and verdict.
    context_free_benchmarks: dict[tuple[str, Verdict], list[str]] = {}
    for benchmark, entry in evaluation.benchmarks.items():
        if not (tests := [test for test in sense_tests if test.key.benchmark == benchmark]):
            continue
        headline_measure = select_headline_measure([test.key.measure for test in tests])
        for test in sorted(tests, key=lambda test: test.key.measure != headline_measure):
            is_headline_subset = test.key.subset == entry.task.headline_subset
            is_against_baseline = test.other_measure == entry.task.baseline
            if test.context_window is None:
                if is_headline_subset and is_against_baseline:
                    name = format_benchmark(benchmark) + ("" if test.key.subset == "all" else f" ({test.key.subset})")
                    context_free_benchmarks.setdefault((test.key.measure, test.verdict), []).append(name)
            elif is_headline_subset or (
                test.key.subset == "distinct_words" and is_against_baseline and test.key.measure == headline_measure
            ):
                lines.append(VerdictLine(_describe_test(test), test.verdict))
    for measure, verdict in sorted(context_free_benchmarks, key=lambda key: (key[0], key[1].value)):
        benchmarks = ", ".join(context_free_benchmarks[measure, verdict])
        text = f"{benchmarks}: with no context, {_VERDICT_PHRASES[verdict]} the global vector by {measure}."
        lines.append(VerdictLine(text, verdict))
    return lines


def format_headline_verdicts(evaluation: Evaluation) -> list[str]:
    """Return one sentence per multi-sense model: its headline test against the global vector on the first benchmark."""
    lines = []
    for model in evaluation.models:
        tests = [
            test for test in _select_sense_tests(evaluation, model) if is_global_vector_measure(test.other_measure)
        ]
        if tests:
            first_subset = tests[0].key.benchmark, tests[0].key.subset
            tests = [test for test in tests if (test.key.benchmark, test.key.subset) == first_subset]
            lines.append(f"{model.title}, {_describe_test(_select_headline_test(tests))}")
    return lines


def format_encoder_verdicts(evaluation: Evaluation) -> list[str]:
    """Return one sentence per benchmark, model and target encoder: the test of the headline measure and subset."""
    tests_by_comparison: dict[tuple[str, str, str], list[PairedTest]] = defaultdict(list)
    for test in evaluation.paired_tests:
        if test.other_measure == ENCODER_MEASURE:
            tests_by_comparison[test.key.benchmark, test.model_name, test.other_model_name].append(test)
    lines = []
    for (benchmark, model_name, encoder_name), tests in tests_by_comparison.items():
        test = _select_headline_test(tests)
        protocol = test.key.measure != ENCODER_MEASURE and evaluation.benchmarks[benchmark].task.encoder_protocol
        lines.append(
            f"{format_benchmark(benchmark)} ({test.key.subset}): {model_name} by {test.key.measure} "
            f"{test.verdict.value} {encoder_name}{f', which {protocol}' if protocol else ''} "
            f"({_format_test_statistics(test)})."
        )
    return lines


def _select_headline_test(tests: list[PairedTest]) -> PairedTest:
    """Return the first of `tests` that has their headline measure."""
    measure = select_headline_measure([test.key.measure for test in tests])
    return next(test for test in tests if test.key.measure == measure)


def _select_sense_tests(evaluation: Evaluation, model: ModelInfo) -> list[PairedTest]:
    """Return the within-model tests of sense measures, for the first context window and cosine range."""
    first_tests: dict[tuple, PairedTest] = {}
    for test in evaluation.paired_tests:
        is_within_model = test.model_name == test.other_model_name == model.name
        if is_within_model and get_measure_role(test.key.measure) is MeasureRole.SENSES:
            first_tests.setdefault((test.key, test.other_measure), test)
    return list(first_tests.values())


def _format_verdict_counts(verdicts: Counter[Verdict], baseline: str) -> str:
    total_text = f"{verdicts.total()} benchmark{'s' * (verdicts.total() > 1)}"
    loss_count = verdicts[Verdict.WORSE] or "none"
    return f"beat {baseline} on {verdicts[Verdict.BETTER]} of {total_text} and lose on {loss_count}"


def _describe_sense_shares(model: ModelInfo) -> str:
    prefix = f"{model.polysemous_word_count:,} words have several senses"
    if model.largest_share is None:
        return f"{prefix}. Their shares are unknown; to detect collapse, see largest_share on semeval2010-task14."
    text = f"{prefix}, with a largest share of {model.largest_share:.2f}."
    if model.largest_share > SENSE_COLLAPSE_THRESHOLD:
        return f"{text} They have collapsed, so their scores are close to the global vector's."
    return text


def _describe_test(test: PairedTest) -> str:
    key = test.key
    reference = get_measure_info(test.other_measure).label or test.other_measure
    return (
        f"{format_benchmark(key.benchmark)} ({key.subset}): {_VERDICT_PHRASES[test.verdict]} {reference} "
        f"by {key.measure} ({_format_test_statistics(test)})."
    )


def _format_test_statistics(test: PairedTest) -> str:
    p_value = "p < 0.001" if test.adjusted_p_value < 0.001 else f"p = {test.adjusted_p_value:.3f}"
    return f"{test.key.metric} {test.difference:+z.3f}, {p_value}"
