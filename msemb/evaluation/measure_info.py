"""Properties of the measures of every task: the registered similarity measures, and those specific to one task."""

import math
from collections.abc import Sequence

from msemb.embeddings.measures import MEASURES, MeasureInfo, MeasureRole
from msemb.evaluation.target_encoders import ENCODER_MEASURE

_TASK_MEASURES = {
    info.name: info
    for info in (
        MeasureInfo("sense_overlap", headline_rank=1),
        MeasureInfo("same_sense"),
        MeasureInfo("induced", headline_rank=2),
        MeasureInfo("sense_vectors", headline_rank=3),
        MeasureInfo("one_sense", MeasureRole.BASELINE, label="the one-sense baseline", uses_senses=False),
        MeasureInfo("global_vectors", MeasureRole.BASELINE, label="the global vector", uses_senses=False),
        MeasureInfo("3cosadd", MeasureRole.BASELINE, headline_rank=4, uses_senses=False),
        MeasureInfo(ENCODER_MEASURE, MeasureRole.BASELINE, uses_senses=False),
        MeasureInfo("3cosmul", MeasureRole.BASELINE, uses_senses=False),
    )
}


def get_measure_info(measure: str) -> MeasureInfo:
    """Return the properties of `measure`. An undeclared measure of a new task has the default ones."""
    return MEASURES.get(measure) or _TASK_MEASURES.get(measure) or MeasureInfo(measure)


def get_measure_role(measure: str) -> MeasureRole:
    return get_measure_info(measure).role


def depends_on_senses(measure: str) -> bool:
    """Return whether `measure` reads sense vectors or sense assignments."""
    return get_measure_info(measure).uses_senses


def is_global_vector_measure(measure: str) -> bool:
    """Return whether `measure` is the global-vector counterpart of a task's sense measures."""
    return measure in ("global_sim", "global_vectors")


def select_headline_measure(measures: Sequence[str]) -> str:
    """Return the one of `measures` that is reported by default: the lowest `headline_rank`, or else the first."""
    measures = [measure for measure in measures if measure != ENCODER_MEASURE] or measures
    if set(measures) == {"max_sim", "global_sim"}:  # Outlier detection, whose headline is its sense measure.
        return "max_sim"

    def get_rank(measure: str) -> float:
        rank = get_measure_info(measure).headline_rank
        return math.inf if rank is None else rank

    return min(measures, key=get_rank)
