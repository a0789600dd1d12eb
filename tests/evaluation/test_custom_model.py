"""Evaluating a user's model through the `SenseModel` protocol."""

import numpy as np
import pytest

import msemb
from msemb import MsembError
from tests.evaluation.generated import SYNTHETIC_BENCHMARKS, ContextualModel, MinimalModel, find_row


class RecordingModel(ContextualModel):
    """Records the arguments of each call of `sense_probabilities`."""

    def __init__(self, context_window):
        super().__init__()
        self.context_window, self.calls = context_window, []

    def sense_probabilities(self, word, left, right):
        self.calls.append((word, left, right))
        return [0.5, 0.5]


def test_custom_model_scores_equal_those_of_same_vectors(data_dir, model):
    native_rows, custom_rows = (
        msemb.evaluate(source, benchmarks=SYNTHETIC_BENCHMARKS, data_dir=data_dir, bootstrap=0)
        for source in (model, ContextualModel())
    )
    assert {row["ckpt"] for row in custom_rows} == {"custom"} and len(native_rows) == len(custom_rows)
    for measure in "global_sim", "avg_sim", "max_sim", "local_sim":
        key = {"benchmark": "scws", "subset": "all", "measure": measure, "metric": "spearman"}
        assert find_row(custom_rows, **key)["value"] == pytest.approx(find_row(native_rows, **key)["value"])
    assert find_row(custom_rows, subset="all", measure="induced", metric="ari")["value"] == 1


@pytest.mark.parametrize(
    ("context_window", "expected"),
    [
        (2, [("w1", ["w31", "w32"], ["w33"]), ("w1", [], ["w40", "w41"])]),
        (500, [("w1", ["w30", "w31", "w32"], ["w33"]), ("w1", [], ["w40", "w41", "w42"])]),
    ],
)
def test_sense_probabilities_receives_known_words_in_text_order(tmp_path, context_window, expected):
    (tmp_path / "senses.csv").write_text("w1,w30 w31 unseen W32 w1 w33,a\nw1,<b>it</b> w40 w41 w42,b\n")
    recorder = RecordingModel(context_window)
    msemb.evaluate(recorder, benchmarks=[tmp_path / "senses.csv"])
    assert recorder.calls == expected


def test_custom_model_without_global_vectors_reports_undefined_measures(evaluate_models):
    evaluation = evaluate_models(MinimalModel(), benchmarks=SYNTHETIC_BENCHMARKS, bootstrap=0)
    assert {score.key.measure for score in evaluation.scores} == {"avg_sim", "max_sim", "fake_sim", "random_sim"}
    notes = evaluation.notes
    assert notes[0].endswith("without global vectors: global_sim, avg_sim_c, local_sim, local_sim2, context_sim")
    assert "MinimalModel, google-analogy: not defined without global vectors: 3cosadd, 3cosmul" in notes


@pytest.mark.parametrize(
    ("method", "return_value", "message"),
    [
        ("sense_probabilities", [2.0, -1.0], "not logits"),
        ("sense_probabilities", [1.0], r"shape \[1\]; expected \[2\]"),
        ("global_vector", [np.nan] * 12, r"global_vector\('w0'\) returned NaN"),
        ("sense_vectors", np.zeros((0, 12)), "sense_vectors.* returned shape"),
    ],
)
def test_custom_model_invalid_return_value_raises(data_dir, method, return_value, message):
    invalid_model = ContextualModel()
    setattr(invalid_model, method, lambda *_: return_value)
    with pytest.raises(MsembError, match=message):
        msemb.evaluate(invalid_model, benchmarks=["scws"], data_dir=data_dir)


def test_evaluate_unsupported_model_type_raises(data_dir):
    with pytest.raises(MsembError, match="can't score a dict"):
        msemb.evaluate({"w1": [1.0]}, benchmarks=["ws353"], data_dir=data_dir)
