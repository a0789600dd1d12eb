"""Model evaluation: benchmarks, metrics and significance tests."""

from msemb.evaluation.benchmark_loading import BenchmarkSuite, NoBenchmarksError, load_benchmarks
from msemb.evaluation.custom_model import SenseModel
from msemb.evaluation.evaluator import run_evaluation
from msemb.evaluation.metrics import METRICS
from msemb.evaluation.registry import BENCHMARKS
from msemb.evaluation.results import Evaluation, Score, ScoreKey, Verdict
from msemb.evaluation.score_selection import select_headline_scores, select_objective_score, select_score
from msemb.evaluation.significance import group_models_by_seed
from msemb.evaluation.target_encoders import TargetEncoder

__all__ = [
    "BENCHMARKS",
    "METRICS",
    "BenchmarkSuite",
    "Evaluation",
    "NoBenchmarksError",
    "Score",
    "ScoreKey",
    "SenseModel",
    "TargetEncoder",
    "Verdict",
    "group_models_by_seed",
    "load_benchmarks",
    "run_evaluation",
    "select_headline_scores",
    "select_objective_score",
    "select_score",
]
