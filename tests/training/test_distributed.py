"""Distributed training with local gloo processes."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import msemb
from tests.model_names import list_self_contained_model_names
from tests.texts import generate_topic_lines

ROOT = Path(__file__).parents[2]
OVERRIDES = ["dim=24", "sample=0", "threads=1", "device=cpu", "progress=false", "min_count=1"]
OVERRIDES += ["model.gamma=0.1"]  # crp's default needs a longer corpus to create senses
TRAIN_ALL_MODELS = """
import sys, msemb
from msemb.settings import list_model_names

corpus, out, *overrides = sys.argv[1:]
for name in sorted(set(list_model_names()) - {"contextual"}):
    msemb.train(corpus, name, out=f"{out}/{name}", merge_every=6000, **dict(pair.split("=") for pair in overrides))
"""


@pytest.fixture(scope="module")
def corpus_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "topics.txt"
    path.write_text("\n".join(generate_topic_lines(3000)), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def two_process_models(corpus_path, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("runs")
    script_path = output_directory / "train_all_models.py"
    script_path.write_text(TRAIN_ALL_MODELS, encoding="utf-8")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*torchrun, "--nproc-per-node=2", script_path, corpus_path, output_directory, *OVERRIDES]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return {name: msemb.load(output_directory / name) for name in list_self_contained_model_names()}


@pytest.mark.parametrize("name", list_self_contained_model_names())
def test_training_with_two_processes_matches_single_process(name, two_process_models, corpus_path):
    model = two_process_models[name]
    single_process_model = msemb.train(corpus_path, name, **dict(override.split("=") for override in OVERRIDES))
    # Measured differences: 2.5% for ms_cbow, and at most 0.6% for the other models.
    assert model.summary["loss"][-1] == pytest.approx(single_process_model.summary["loss"][-1], rel=0.03)
    assert all(neighbor.word.endswith("music") for neighbor in model.neighbors("amusic", n=5))
    if name not in ("skipgram", "cbow"):
        # If the ranks numbered the senses differently, each synchronized vector would blend both topics.
        for topic, other_topic in (("river", "money"), ("money", "river")):
            contexts = f"a{topic} b{topic} bank c{topic} d{topic}", ""
            topic_similarity = model.similarity("bank", f"e{topic}", "local_sim", contexts=contexts)
            other_similarity = model.similarity("bank", f"e{other_topic}", "local_sim", contexts=contexts)
            assert topic_similarity > other_similarity + 0.05


def start_ranks(world_size, *arguments):
    """Start train.py once per rank. As across machines, no torchrun agent stops the other ranks when one fails."""
    with socket.socket() as probe_socket:
        probe_socket.bind(("127.0.0.1", 0))
        port = probe_socket.getsockname()[1]
    environment = os.environ | {"WORLD_SIZE": str(world_size), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    command = [sys.executable, ROOT / "train.py", *arguments]
    return [
        subprocess.Popen(command, env=environment | {"RANK": str(rank)}, stderr=subprocess.PIPE, text=True)
        for rank in range(world_size)
    ]


def test_killed_rank_stops_other_ranks_and_run_resumes_in_one_process(corpus_path, tmp_path):
    arguments = ["model=mssg", f"corpus={corpus_path}", f"out={tmp_path}", "epochs=30", "save_every=0", *OVERRIDES]
    processes = start_ranks(3, *arguments)
    while not (tmp_path / "summary.json").exists():
        assert processes[0].poll() is None, processes[0].stderr.read()
        time.sleep(0.005)
    processes[1].kill()
    for rank in (0, 2):
        stderr = processes[rank].communicate()[1]
        assert processes[rank].returncode == 1
        assert f"distributed operation failed on rank {rank} of 3" in stderr and "Traceback" not in stderr
    processes[1].communicate()
    assert not json.loads((tmp_path / "summary.json").read_text("utf-8"))["finished"]
    resumed_model = msemb.train(out=tmp_path, resume=True, save_every=300, threads=1)
    assert resumed_model.summary["finished"] and len(resumed_model.summary["loss"]) == 30
