"""Weighted metrics, compared with SciPy and scikit-learn. An integer weight must equal repeating the item."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import mean_squared_error

from msemb.evaluation import METRICS, metrics
from msemb.evaluation.tasks.outliers import OutlierTask
from msemb.evaluation.tasks.substitution import SubstitutionTask
from tests.evaluation.generated import SYNTHETIC_BENCHMARKS

item_values = st.integers(0, 5)
weighted_pairs = st.lists(st.tuples(item_values, item_values, st.integers(0, 3)), min_size=3, max_size=30)


def compute_metrics(x, y, weights):
    (results,) = metrics.SimilarityScorer([x.double()], y.double())(weights)
    return {name: float(value) for name, value in results.items()}


@given(weighted_pairs)
def test_weighted_metrics_match_references_on_repeated_items(items):
    x, y, weights = torch.tensor(items).double().T
    repeated_x, repeated_y = (np.repeat(values.numpy(), weights.long().numpy()) for values in (x, y))
    assume(len(set(repeated_x)) > 1 and len(set(repeated_y)) > 1)
    actual = compute_metrics(x, y, weights[None].float())
    assert actual["spearman"] == pytest.approx(stats.spearmanr(repeated_x, repeated_y).statistic, abs=1e-4)
    assert actual["pearson"] == pytest.approx(stats.pearsonr(repeated_x, repeated_y).statistic, abs=1e-4)
    assert actual["mse"] == pytest.approx(mean_squared_error(repeated_x, repeated_y), abs=1e-4)


def test_normalized_mse_scales_both_inputs():
    x, y = torch.tensor([2.0, 3, 6]), torch.tensor([10.0, 30, 20])
    assert compute_metrics(x, y, torch.ones(1, 3))["mse_normalized"] == pytest.approx((0.75**2 + 0.5**2) / 3)


@pytest.mark.parametrize("metric", ["spearman", "pearson"])
def test_correlation_constant_resample_is_nan(metric):
    x, y, weights = torch.tensor([1.0, 1, 2]), torch.tensor([1.0, 2, 3]), torch.tensor([[2.0, 1, 0]])
    assert np.isnan(compute_metrics(x, y, weights)[metric])


def test_metric_registry_has_every_reported_metric_with_its_direction(evaluate_models, model):
    scores = evaluate_models(model, benchmarks=SYNTHETIC_BENCHMARKS, bootstrap=0).scores
    task_metrics = {*SubstitutionTask.metrics, *OutlierTask.metrics}
    assert {score.key.metric for score in scores} | task_metrics == set(METRICS)
    assert {name for name in METRICS if not METRICS[name].higher_is_better} == {
        "mse",
        "mse_normalized",
        "largest_share",
    }
