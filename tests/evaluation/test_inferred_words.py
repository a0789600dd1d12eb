"""The setting `oov`."""

import numpy as np
import pytest

import msemb
from msemb.embeddings.targets import Context
from msemb.evaluation import BenchmarkSuite, run_evaluation
from msemb.evaluation.datasets.items import OutlierCase, SubstitutionInstance, SynonymQuestion
from msemb.evaluation.tasks.outliers import OutlierTask
from msemb.evaluation.tasks.substitution import SubstitutionTask
from msemb.evaluation.tasks.synonyms import SynonymTask
from msemb.settings.evaluate import EvaluateSettings
from tests.evaluation.generated import SYNTHETIC_BENCHMARKS


@pytest.fixture
def vector_file(tmp_path):
    stems = {"govern": "1 0", "banana": "0 1", "nation": "1 1"}
    lines = [f"{stem}{suffix} {vector}" for stem, vector in stems.items() for suffix in ("", "s", "al", "ment")]
    (tmp_path / "vectors.txt").write_text("\n".join(["12 2", *lines]))
    return tmp_path / "vectors.txt"


@pytest.mark.parametrize(
    "task",
    [
        SynonymTask([SynonymQuestion("governing", ["banana", "govern"], "govern")]),
        OutlierTask([OutlierCase(["governing", "governs", "govern"], "banana")]),
        SubstitutionTask(
            [SubstitutionInstance("govern", Context("", "", "govern"), ["governing"], [1], ["banana", "governing"])]
        ),
    ],
)
@pytest.mark.parametrize(("oov", "expected"), [("skip", (0, None)), ("infer", (1, 1.0))])
def test_run_evaluation_unseen_word_in_other_tasks_follows_oov(vector_file, task, oov, expected):
    score = run_evaluation(vector_file, EvaluateSettings(oov=oov), BenchmarkSuite({"task": task}, [])).scores[0]
    assert (score.covered_count, score.value) == expected


@pytest.mark.parametrize(("settings", "expected_count"), [({}, 3), ({"oov": "infer"}, 4)])
def test_evaluate_unseen_form_is_scored_only_with_inference(vector_file, tmp_path, settings, expected_count):
    pairs = [("govern", "nation", 5), ("govern", "banana", 1), ("nation", "banana", 4), ("governmentally", "govern", 9)]
    (tmp_path / "pairs.csv").write_text("\n".join(f"{a},{b},{score}" for a, b, score in [*pairs, ("qqq", "govern", 0)]))
    rows = msemb.evaluate(vector_file, benchmarks=[str(tmp_path / "pairs.csv")], **settings)
    row = next(row for row in rows if (row["measure"], row["metric"]) == ("global_sim", "pearson"))
    assert (row["n"], row["total"]) == (expected_count, 5)
    cosines = [0.5**0.5, 0, 0.5**0.5, 1][:expected_count]  # An inferred vector only approximates its stem's.
    assert row["value"] == pytest.approx(np.corrcoef(cosines, [5, 1, 4, 9][:expected_count])[0, 1], abs=0.02)


def test_evaluate_inference_never_reduces_coverage(evaluate_models, model):
    skipped, inferred = (
        evaluate_models(model, benchmarks=SYNTHETIC_BENCHMARKS, bootstrap=0, oov=oov).scores
        for oov in ("skip", "infer")
    )
    assert [score.key for score in skipped] == [score.key for score in inferred]
    assert all(first.covered_count <= second.covered_count for first, second in zip(skipped, inferred, strict=True))
