"""`msemb export`."""

import msemb


def test_export_output_matches_api(run_command, model, tmp_path):
    run_command("export", "format=mssg", "out=by command.txt")
    model.export("by api.txt", "mssg")
    assert (tmp_path / "by command.txt").read_bytes() == (tmp_path / "by api.txt").read_bytes()


def test_export_compact_opens_in_each_command(run_command, tmp_path):
    run_command("export", "format=compact", "out=small", "max_words=30")
    assert len(msemb.load("small")) == 30
    assert "bank#" in run_command("senses", "ckpt=small", "word=bank")
    assert "bank#" in run_command("tag", "ckpt=small", stdin="ariver bank briver\n")
    run_command("export", "ckpt=small", "format=mssg", "out=vectors.txt")
    run_command("report", "ckpt=small", "scores=false")
    assert len(msemb.load("vectors.txt")) == 30 and "bank" in (tmp_path / "report.html").read_text()
