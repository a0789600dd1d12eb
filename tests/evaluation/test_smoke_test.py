"""The bundled benchmark `sample`, and when it replaces the public ones."""

from collections import Counter

import pytest

from msemb.evaluation import NoBenchmarksError, load_benchmarks
from msemb.evaluation.datasets import downloads
from msemb.evaluation.registry import BENCHMARK_GROUPS
from msemb.settings.evaluate import EvaluateSettings

PAPER_MEASURES = {"global_sim", "avg_sim", "max_sim", "avg_sim_c", "local_sim", "local_sim2", "fake_sim"}
PAIR_ROWS = "cup\tmug\t9\ncup\tcar\t2\ncar\tbus\t7\n"


@pytest.fixture(autouse=True)
def disable_gensim_copies(monkeypatch):
    monkeypatch.setattr(downloads, "GENSIM_FALLBACK_FILES", {})


def load_suite(**settings):
    return load_benchmarks(EvaluateSettings(**settings))


def test_sample_named_loads_pairs_in_context_and_induction_with_label():
    suite = load_suite(benchmarks=["sample"])
    pairs, induction = suite.tasks["sample"], suite.tasks["sample-induction"]
    assert len(pairs.items) == 84 and set(pairs.measures) >= PAPER_MEASURES
    assert list(Counter(instance.group for instance in induction.items).values()) == [18] * 6
    (note,) = suite.notes
    assert "model-labelled smoke test" in note


def test_default_group_unavailable_loads_sample_and_names_skipped_benchmarks():
    suite = load_suite()
    *skipped_notes, label_note = suite.notes
    assert list(suite.tasks) == ["sample", "sample-induction"] and "model-labelled smoke test" in label_note
    assert all(name in " ".join(skipped_notes) for name in BENCHMARK_GROUPS["default"])


def test_default_group_with_one_public_benchmark_omits_sample(tmp_path):
    (tmp_path / "ws353").mkdir()
    (tmp_path / "ws353/combined.tab").write_text("Word 1\tWord 2\tHuman (mean)\n" + PAIR_ROWS)
    suite = load_suite(data_dir=str(tmp_path))
    assert list(suite.tasks) == ["ws353"] and "smoke test" not in " ".join(suite.notes)


@pytest.mark.parametrize("settings", [{"benchmarks": ["all"]}, {"objective": "scws"}])
def test_public_benchmarks_required_but_unavailable_raises(settings):
    with pytest.raises(NoBenchmarksError, match="Skipped scws"):
        load_suite(**settings)


@pytest.mark.parametrize(("path", "expected_name"), [("sample.tsv", "sample.tsv"), ("./sample", "./sample")])
def test_user_file_named_sample_is_not_labelled_as_smoke_test(path, expected_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / path).write_text(PAIR_ROWS)
    suite = load_suite(benchmarks=[path])
    assert list(suite.tasks) == [expected_name] and not suite.notes
