import json
import os
from pathlib import Path

import pytest

import msemb
from msemb import MsembError
from tests.trained import get_trained_model


def test_load_without_path_selects_newest_and_rejects_multiple_matches(
    small_train_settings, model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(MsembError, match="train a model first"):
        msemb.load()
    model.save("checkpoints/z")
    get_trained_model(small_train_settings, "skipgram").save("checkpoints/a")
    assert repr(msemb.load()).startswith("<Model skipgram")
    with pytest.raises(MsembError, match="names 2 models"):
        msemb.load("checkpoints")
    with pytest.raises(MsembError, match="no such checkpoint"):
        msemb.load("checkpoints/b")


def test_load_vector_file_has_no_training_settings(tmp_path):
    (tmp_path / "v.txt").write_text("bank 1 0\nbank#0 1 1\nbank#1 1 -1\nriver 0 1\n")
    imported = msemb.load(tmp_path / "v.txt")
    assert imported.is_imported and imported.summary == {} and not hasattr(imported.rule, "settings")
    assert (imported.dim, imported.rule.width) == (2, 5)
    assert repr(imported).startswith("<Model imported: 2 words")
    assert imported.disambiguate("bank", "river bank").argmax() == 0


def test_load_checkpoint_is_not_imported(model):
    assert not model.is_imported and type(model.summary) is dict
    assert model.summary["settings"]["model"]["name"] == "mssg"


@pytest.mark.parametrize("manifest", [json.dumps({"finished": False}), "[]", "{"])
def test_load_without_path_prefers_finished_and_logs_choice(model, tmp_path, monkeypatch, caplog, capsys, manifest):
    monkeypatch.chdir(tmp_path)
    model.save("checkpoints/finished")
    os.utime("checkpoints/finished/summary.json", (1, 1))
    Path("checkpoints/interrupted").mkdir()
    Path("checkpoints/interrupted/summary.json").write_text(manifest)
    assert Path(msemb.load().name).name == "finished" and not capsys.readouterr().out
    (record,) = caplog.records
    assert record.levelname == "WARNING" and record.message.startswith(f"Using {Path('checkpoints/finished')}")
    assert "interrupted is newer" in record.message


def test_load_with_corpus_reads_examples_from_moved_file(small_train_settings, tmp_path, monkeypatch):
    corpus = tmp_path / "old.txt"
    corpus.write_bytes(Path(small_train_settings["corpus"]).read_bytes())
    msemb.train(**small_train_settings | {"corpus": corpus}, model="skipgram", out=tmp_path / "run")
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path / "empty"))
    moved = msemb.load(tmp_path / "run", corpus=corpus.rename(tmp_path / "new.txt"))
    assert Path(moved.senses("bank")[0].examples[0].file).name == "new.txt"
