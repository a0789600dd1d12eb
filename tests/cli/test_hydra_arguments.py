"""The settings that reach a job from the command line and from a config file."""

from pathlib import Path

import pytest

from msemb.cli import evaluate
from msemb.settings.evaluate import parse_mapping, resolve_evaluate_settings


@pytest.mark.parametrize(
    "arguments",
    [
        ["columns={word:lemma,sense:label}"],
        ["columns=word:lemma", "columns=sense:label"],
        ["-m", "columns={word:lemma,sense:label}"],
        ["--config-dir", ".", "--config-name", "custom"],
    ],
)
def test_evaluate_columns_in_any_syntax_reach_one_job(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("custom.yaml").write_text("defaults: [evaluate, _self_]\ncolumns: {word: lemma, sense: label}\n")
    jobs = []
    monkeypatch.setattr(evaluate, "_run_job", jobs.append)
    evaluate.main(arguments)
    columns = [parse_mapping("columns", resolve_evaluate_settings(job.overrides).columns) for job in jobs]
    assert columns == [{"word": "lemma", "sense": "label"}]
