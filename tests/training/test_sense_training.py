"""The stage that trains the anchored model's sense vectors."""

import pytest
import torch

import msemb
from msemb.checkpoint import Stage
from msemb.checkpoint.checkpoint import read_checkpoint
from msemb.models.anchored import sense_vectors
from msemb.training.signals import Interrupted
from tests.interrupts import send_signal_when
from tests.texts import generate_topic_corpus

CORPUS = [line.words for line in generate_topic_corpus(2000, uniform=True, bank_probabilities=(1, 0.15))]
SETTINGS = {"dim": 24, "sample": 0, "threads": 1, "device": "cpu", "progress": False}
MONEY_CONTEXT = "money1 money2 bank money3 money4"


def compute_money_margin(model):
    """Return the cosine of the money sense of `bank` with a money word, minus its cosine with a river word."""
    sense_vector = model.vector("bank", int(model.disambiguate("bank", MONEY_CONTEXT).argmax()))
    return float(sense_vector @ (model.vector("money7") - model.vector("river7")))


@pytest.mark.parametrize("engine_settings", [{"engine": "fused"}, {"engine": "torch", "batch": 256}], ids=str)
def test_sense_training_moves_minor_sense_toward_its_meaning(engine_settings, monkeypatch):
    for name in ("MIN_TRAINED_WEIGHT", "MAX_TRAINED_WEIGHT"):  # The estimate would pass without any training.
        monkeypatch.setattr(sense_vectors, name, 1.0)
    estimated, trained = (msemb.train(CORPUS, sense_epochs=count, **SETTINGS, **engine_settings) for count in (0, 1))
    assert trained.vector("bank") @ (trained.vector("money7") - trained.vector("river7")) < 0
    assert compute_money_margin(trained) > 0.5
    assert all(neighbor.word.startswith("money") for neighbor in trained.neighbors("bank", sense=1, n=5))
    assert torch.equal(trained.lexicon.global_vectors, estimated.lexicon.global_vectors)


def test_sense_training_with_random_senses_gives_every_sense_the_same_meaning():
    model = msemb.train(CORPUS, random_senses=True, **SETTINGS)
    assert model.vector("bank", 0) @ model.vector("bank", 1) > 0.9


def test_sense_training_stopped_midway_opens_and_resumes_bitwise(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        send_signal_when(patch, lambda _, progress: progress.sense_training and progress.sense_training.position > 20)
        msemb.train(CORPUS, out=tmp_path, **SETTINGS)
    assert read_checkpoint(tmp_path).stage is Stage.TRAINING_SENSES
    assert len(msemb.load(tmp_path).disambiguate("bank", MONEY_CONTEXT)) == 2
    resumed, expected = msemb.train(CORPUS, out=tmp_path, resume=True), msemb.train(CORPUS, **SETTINGS)
    assert torch.equal(resumed.lexicon.sense_vectors, expected.lexicon.sense_vectors)
