"""The score tables of one model."""

from msemb.embeddings.measures import MeasureRole
from msemb.evaluation.measure_info import depends_on_senses, get_measure_role
from msemb.evaluation.results import Evaluation, ModelInfo, Score, ScoreKey
from msemb.evaluation.smoke_test import SMOKE_TEST_BENCHMARKS
from msemb.evaluation.target_encoders import ENCODER_MEASURE
from msemb.reports.tables import MISSING_VALUE, FormattedNumber, Record, Table


def format_benchmark(benchmark: str) -> str:
    """Return the name of `benchmark` for readers. Tables are copied without the notes, so it includes any caveat."""
    return f"{benchmark} (model-labelled smoke test)" if benchmark in SMOKE_TEST_BENCHMARKS else benchmark


def format_measure(measure: str) -> str:
    """Return the name of `measure`, followed by its role if it is a control or an upper bound."""
    role = get_measure_role(measure)
    return measure if role in (MeasureRole.SENSES, MeasureRole.BASELINE) else f"{measure} ({role.value})"


def format_score_measure(evaluation: Evaluation, key: ScoreKey) -> str:
    """Return `format_measure`, with a label if the measure follows a different protocol on that benchmark."""
    if key.measure == ENCODER_MEASURE and evaluation.benchmarks[key.benchmark].task.encoder_protocol:
        return f"{key.measure} (different protocol)"
    return format_measure(key.measure)


def build_score_tables(evaluation: Evaluation, model: ModelInfo, *, include_all: bool = False) -> list[Table]:
    """Return one table per set of metrics, with one row per benchmark, subset and measure.

    By default the tables have only each task's displayed subsets, an interval only for the headline metric, and no
    sense measures for a single-sense model, where they equal the baselines. `include_all` disables these filters.
    """
    settings = evaluation.settings
    records_by_metrics: dict[tuple[str, ...], dict[tuple, Record]] = {}
    for score in evaluation.scores:
        key = score.key
        task = evaluation.benchmarks[key.benchmark].task
        is_redundant = not model.polysemous_word_count and depends_on_senses(key.measure)
        is_displayed = (task.displays_all_subsets or key.subset == task.headline_subset) and not is_redundant
        if score.model_name != model.name or not (include_all or is_displayed):
            continue
        key_cells: Record = {"benchmark": format_benchmark(key.benchmark), "subset": key.subset}
        if len(settings.context_window or ()) > 1:
            key_cells["context_window"] = score.context_window
        if len(settings.cosine_range or ()) > 1:
            key_cells["cosine_range"] = score.cosine_range
        key_cells["measure"] = format_score_measure(evaluation, key)
        record = records_by_metrics.setdefault(task.metrics, {}).setdefault(tuple(key_cells.values()), key_cells)
        record["n"] = f"{score.covered_count} of {score.total_count}"
        record[key.metric] = _format_score(score, include_interval=include_all or key.metric == task.metrics[0])
    title_suffix = ", with 95% intervals" if settings.bootstrap else ""
    return [
        Table.from_records(f"{model.title}: {metrics[0]}{title_suffix}", records.values())
        for metrics, records in records_by_metrics.items()
    ]


def _format_score(score: Score, *, include_interval: bool) -> FormattedNumber:
    if score.value is None:
        return FormattedNumber(MISSING_VALUE)
    interval = f" ({score.low:z.3f} to {score.high:z.3f})" if include_interval and score.low is not None else ""
    return FormattedNumber(f"{score.value:z.3f}{interval}")
