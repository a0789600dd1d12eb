"""Training quality of each engine on a synthetic corpus with known topics. The GPU cases skip without a GPU."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import msemb
from msemb.training.engines.torch_engine import TorchEngine
from tests.texts import TOPICS, generate_topic_corpus

BANK_TOPICS = TOPICS[:2]
ONLINE_SENSE_MODELS = ["mssg", "np_mssg", "ms_cbow", "huang", "em", "crp"]
requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
ENGINE_SETTINGS = [
    pytest.param({"engine": "fused"}, id="fused"),
    pytest.param({"engine": "torch", "device": "cpu", "batch": 256}, id="torch-cpu"),
    pytest.param({"engine": "torch", "device": "cuda"}, id="torch-cuda", marks=requires_gpu),
    pytest.param({"engine": "triton", "device": "cuda"}, id="triton-cuda", marks=requires_gpu),
]


def train_model(name, **overrides):
    settings = {"dim": 24, "sample": 0, "epochs": 4, "threads": 1, "progress": False} | overrides
    return msemb.train([line.words for line in generate_topic_corpus(3000, uniform=True)], name, **settings)


def compute_sense_purity(model):
    """Return the cluster purity, with respect to topics, of the senses assigned to `bank` in held-out text."""
    contingency_table = np.zeros((64, len(BANK_TOPICS)))
    for topic, words in generate_topic_corpus(400, seed=1, uniform=True):
        if topic in BANK_TOPICS:
            contingency_table[model.disambiguate("bank", words).argmax(), BANK_TOPICS.index(topic)] += 1
    return contingency_table.max(axis=1).sum() / contingency_table.sum()


@pytest.mark.parametrize("engine_settings", ENGINE_SETTINGS)
@pytest.mark.parametrize("name", ["skipgram", "cbow"])
def test_single_sense_model_learns_neighbors_from_same_topic(name, engine_settings):
    model = train_model(name, **engine_settings)
    assert all(neighbor.word.startswith(topic) for topic in TOPICS for neighbor in model.neighbors(f"{topic}0"))
    assert model.summary["loss"][-1] < model.summary["loss"][0]


@pytest.mark.parametrize("engine_settings", ENGINE_SETTINGS[1:])
@pytest.mark.parametrize("name", ["skipgram", "cbow", "mssg"])
def test_final_loss_matches_fused_engine(name, engine_settings):
    expected = train_model(name, engine="fused").summary["loss"][-1]
    assert train_model(name, **engine_settings).summary["loss"][-1] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("engine_settings", ENGINE_SETTINGS)
@pytest.mark.parametrize("name", [*ONLINE_SENSE_MODELS, "anchored"])
def test_sense_model_separates_polysemous_word_by_topic(name, engine_settings):
    overrides = {"gamma": 0.1} if name == "crp" else {}  # crp's default needs a longer corpus to create senses
    model = train_model(name, **engine_settings, **overrides)
    assert compute_sense_purity(model) > 0.9
    for topic in BANK_TOPICS:
        context = [f"{topic}1", f"{topic}2", "bank", f"{topic}3", f"{topic}4"]
        similarities = {
            candidate: model.similarity("bank", f"{candidate}0", "local_sim", contexts=(context, [f"{candidate}0"]))
            for candidate in BANK_TOPICS
        }
        assert max(similarities, key=similarities.get) == topic


@pytest.mark.parametrize("engine_settings", ENGINE_SETTINGS)
def test_random_senses_have_equal_shares_and_similar_vectors(engine_settings):
    model = train_model("mssg", random_senses=True, **engine_settings)
    assert model.summary["largest_share"] < 0.4
    vectors = torch.tensor(np.stack([model.vector("bank", sense) for sense in range(3)]))
    assert torch.cosine_similarity(vectors[:, None], vectors, dim=2).min() > 0.9


def test_fused_engine_with_three_threads_separates_senses():
    assert compute_sense_purity(train_model("np_mssg", engine="fused", threads=3)) > 0.9


@requires_gpu
@pytest.mark.parametrize("name", ["skipgram", "np_mssg"])
def test_torch_engine_task_does_not_synchronize_with_gpu(name, monkeypatch):
    original_train = TorchEngine.train_task

    def train_with_sync_errors(engine, task):
        torch.cuda.set_sync_debug_mode("error")
        try:
            return original_train(engine, task)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(TorchEngine, "train_task", train_with_sync_errors)
    assert train_model(name, engine="torch", device="cuda").summary["finished"]


class OperationRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.operations.add(operation)
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("name", ONLINE_SENSE_MODELS)
def test_torch_engine_task_uses_no_synchronizing_operations(name, monkeypatch):
    recorder, original_train = OperationRecorder(), TorchEngine.train_task

    def train_with_recorder(engine, task):
        with recorder:
            return original_train(engine, task)

    monkeypatch.setattr(TorchEngine, "train_task", train_with_recorder)
    train_model(name, engine="torch", device="cpu", batch=8192, epochs=1)
    assert torch.ops.aten.index_add_.default in recorder.operations
    operation_names = {operation.__name__.split(".")[0] for operation in recorder.operations}
    assert not {"_local_scalar_dense", "nonzero", "masked_select"} & operation_names
