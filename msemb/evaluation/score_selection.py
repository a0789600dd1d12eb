"""Selecting one score by a partial key or by an objective string.

An omitted part of the key defaults to the headline one: the first benchmark, subset or metric, or the headline measure.
"""

from collections.abc import Sequence

from msemb.errors import MsembError
from msemb.evaluation.measure_info import select_headline_measure
from msemb.evaluation.results import Score, ScoreKey


def select_score(
    scores: Sequence[Score],
    *,
    benchmark: str | None = None,
    subset: str | None = None,
    measure: str | None = None,
    metric: str | None = None,
) -> Score:
    """Return the first score with the given key parts: that of the first model, window and cosine range.

    Args:
        scores: The non-empty candidates, in the order of `Evaluation.scores`.
        benchmark, subset, measure, metric: The required parts of the key. None selects the headline one.

    Raises:
        MsembError: If no score has a required part.
    """
    key = _select_key([score.key for score in scores], benchmark, subset, measure, metric)
    return next(score for score in scores if score.key == key)


def select_headline_scores(scores: Sequence[Score]) -> list[Score]:
    """Return the headline score of each benchmark in `scores`."""
    benchmarks = dict.fromkeys(score.key.benchmark for score in scores)
    return [select_score(scores, benchmark=benchmark) for benchmark in benchmarks]


def select_objective_score(scores: Sequence[Score], objective: str | None) -> Score:
    """Return the first of `scores` whose key `objective` names. See `resolve_objective`."""
    key = resolve_objective([score.key for score in scores], objective)
    return next(score for score in scores if score.key == key)


def resolve_objective(keys: Sequence[ScoreKey], objective: str | None) -> ScoreKey:
    """Return the key that `objective` names.

    Args:
        keys: The candidates, with the headline benchmark, subset and metric first.
        objective: `benchmark[/subset[/measure[/metric]]]`. A missing or empty part selects the headline one.

    Raises:
        MsembError: If `objective` is malformed or matches no key.
    """
    objective = objective or ""
    # A user's benchmark may be named by a path, which contains slashes, so match the longest name first.
    names = sorted({key.benchmark for key in keys}, key=len, reverse=True)
    benchmark = next((name for name in names if f"{objective}/".startswith(f"{name}/")), objective.partition("/")[0])
    subset, measure, metric, *extra_parts = [*objective[len(benchmark) + 1 :].split("/"), "", ""]
    if any(extra_parts) or not keys:
        raise MsembError(
            f"objective={objective}: expected benchmark[/subset[/measure[/metric]]], of a scored benchmark"
        )
    try:
        return _select_key(keys, benchmark, subset, measure, metric)
    except MsembError as error:
        raise MsembError(f"objective={objective}: {error}") from None


def _select_key(
    keys: Sequence[ScoreKey], benchmark: str | None, subset: str | None, measure: str | None, metric: str | None
) -> ScoreKey:
    candidates = list(dict.fromkeys(keys))
    for part, requested in ("benchmark", benchmark), ("subset", subset), ("measure", measure), ("metric", metric):
        available = list(dict.fromkeys(getattr(key, part) for key in candidates))
        if requested and requested not in available:
            raise MsembError(f"there is no {part} {requested}; expected one of {', '.join(available)}")
        selected = requested or (select_headline_measure(available) if part == "measure" else available[0])
        candidates = [key for key in candidates if getattr(key, part) == selected]
    return candidates[0]
