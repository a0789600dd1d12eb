import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, pair_confusion_matrix, v_measure_score

from msemb.clustering.metrics import compute_adjusted_rand_index, compute_cluster_scores

label_pairs = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30)


@given(label_pairs)
def test_adjusted_rand_index_matches_scikit_learn(pairs):
    first, second = torch.tensor(pairs).T
    assert compute_adjusted_rand_index(first, second) == pytest.approx(adjusted_rand_score(first, second))


@given(label_pairs)
def test_cluster_scores_with_unit_weights_match_scikit_learn(pairs):
    predicted, gold = torch.tensor(pairs).T
    (_, false_positives), (false_negatives, true_positives) = pair_confusion_matrix(gold, predicted)
    denominator = 2 * true_positives + false_positives + false_negatives
    expected = {
        "ari": adjusted_rand_score(gold, predicted),
        "v_measure": v_measure_score(gold, predicted),
        "paired_f": 2 * true_positives / denominator if denominator else 1,
        "largest_share": int(predicted.bincount().max()) / len(pairs),
    }
    scores = compute_cluster_scores(predicted, gold, torch.ones(1, len(pairs)))
    assert {name: float(score) for name, score in scores.items()} == pytest.approx(expected, abs=1e-9)
