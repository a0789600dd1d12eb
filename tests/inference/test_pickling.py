import copy
import os
import pickle
import subprocess
import sys
from multiprocessing.reduction import ForkingPickler

import joblib
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import msemb
from tests.trained import RIVER_CONTEXT

POOL_SCRIPT = """
import multiprocessing, sys
from concurrent.futures import ProcessPoolExecutor
import msemb, torch

torch.set_num_threads(2)
torch.ones(1 << 20).exp()  # Starts OpenMP's threads.
model, texts = msemb.load(sys.argv[1]), [(sys.argv[2] + " ") * 5000, "bank"]
neighbors, tokens = model.neighbors("bank#1"), model.tag(texts)
model.senses("bank")
for method in multiprocessing.get_all_start_methods():
    executor = ProcessPoolExecutor(1, multiprocessing.get_context(method))
    try:
        results = list(executor.map(model.tag, texts, timeout=120))
    finally:
        executor.kill_workers()
    get_senses = lambda token_lists: [token.sense for tokens in token_lists for token in tokens]
    print(method, get_senses(results) == get_senses(tokens), model.neighbors("bank#1") == neighbors)
"""


def query_model(model):
    return model.neighbors("bank"), model.neighbors("bank#1"), model.tag(RIVER_CONTEXT), repr(model.senses("bank"))


def copy_through_joblib(model, directory):
    joblib.dump(model, directory / "model")
    return joblib.load(directory / "model", mmap_mode="r")


COPY_FUNCTIONS = {
    "pickle": lambda model, _: pickle.loads(pickle.dumps(model)),
    "multiprocessing": lambda model, _: pickle.loads(ForkingPickler.dumps(model)),
    "deepcopy": lambda model, _: copy.deepcopy(model),
    "joblib": copy_through_joblib,
}


@pytest.mark.parametrize("copy_model", COPY_FUNCTIONS.values(), ids=COPY_FUNCTIONS)
def test_model_copied_after_queries_gives_same_results(each_model, tmp_path, copy_model):
    expected, address = query_model(each_model), each_model.lexicon.word_vectors.data_ptr()
    copied = copy_model(each_model, tmp_path)
    assert each_model.lexicon.word_vectors.data_ptr() == address != copied.lexicon.word_vectors.data_ptr()
    assert query_model(copied) == query_model(each_model) == expected
    assert copied.lexicon.shares_global_vectors == each_model.lexicon.shares_global_vectors
    assert copied.checkpoint.lexicon.word_vectors is copied.lexicon.word_vectors
    copied.save(tmp_path / "saved")
    assert msemb.load(tmp_path / "saved").tag(RIVER_CONTEXT) == expected[2]


def test_neighbors_after_tensors_move_to_shared_memory_are_unchanged(model):
    expected = query_model(model)
    for tensor in *model.lexicon.state_dict().values(), model.lexicon.sense_offsets:
        tensor.share_memory_()
    assert query_model(model) == expected


def test_process_pool_with_each_start_method_matches_parent(model, tmp_path):
    # Output goes to a file, since the workers of a crashed parent would keep a pipe open.
    with (tmp_path / "output").open("w") as output:
        command = [sys.executable, "-c", POOL_SCRIPT, model.name, RIVER_CONTEXT]
        subprocess.run(command, stdout=output, check=True, env=os.environ | {"OMP_NUM_THREADS": "2"})
    lines = (tmp_path / "output").read_text().splitlines()
    assert "spawn True True" in lines and all(line.endswith(" True True") for line in lines)


def test_pipeline_pickled_after_senses_loads_without_cache(model, tmp_path, monkeypatch):
    pipeline = make_pipeline(msemb.SenseVectorizer(model)).fit([RIVER_CONTEXT])
    size = len(pickle.dumps(pipeline))
    query_model(model)
    pickled = pickle.dumps(pipeline)
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path / "empty"))
    assert np.array_equal(pickle.loads(pickled).transform([RIVER_CONTEXT]), model.embed([RIVER_CONTEXT]))
    assert len(pickled) < 1.01 * size and not (tmp_path / "empty").exists()
