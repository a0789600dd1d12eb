"""Train with different numbers of single-threaded processes, and print speed, traffic, memory and quality.

    python benchmarks/processes.py wiki/ --processes 1 2 4 -- model=mssg dim=100 pseudowords=100

Traffic is counted on all network interfaces, including loopback, so run it on an otherwise idle machine.
"""

import json
import sys
import tempfile
from pathlib import Path

import psutil
import torch
from _common import TRAIN_SCRIPT, create_argument_parser, evaluate_quality, measure_command, print_table, read_summary

import msemb
from msemb.checkpoint import Checkpoint, load_checkpoint
from msemb.models import make_rule
from msemb.models.network import compute_table_bytes, count_sense_rows, get_padded_dim
from msemb.training.distributed.replica_sync import MAX_THREAD_TOKENS_PER_SYNC
from msemb.training.sampling import WordSampler

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
MEAN_SYNC_COUNT, MEAN_OCCURRENCES_PER_SYNC = 45, 22
"""The averages over a run that follow from the constants of replica_sync.py, as the learning rate decays."""


def estimate_resources(checkpoint: Checkpoint, world_size: int) -> dict[str, float]:
    """Evaluate the formulas of docs/scale.md for traffic and memory."""
    settings, word_counts = checkpoint.settings, checkpoint.word_counts
    rule, splittable_count = make_rule(settings), settings.model.top_words or 0
    sampler = WordSampler(word_counts, settings, torch.device("cpu"))
    tokens_per_rank = checkpoint.summary.token_count * settings.epochs / world_size
    sync_count = max(MEAN_SYNC_COUNT, tokens_per_rank / MAX_THREAD_TOKENS_PER_SYNC)
    syncs_per_word = settings.epochs + sampler.kept_counts * settings.epochs / MEAN_OCCURRENCES_PER_SYNC
    word_row_syncs = float(syncs_per_word.clamp(max=sync_count).sum())
    sense_row_syncs = (1 - settings.model.warmup) ** 2 * sync_count * count_sense_rows(rule, splittable_count)
    payload_bytes = get_padded_dim(settings.dim) * (4 * word_row_syncs + 6 * sense_row_syncs)
    return {
        "MB sent, formula": 2 * (world_size - 1) / world_size * payload_bytes / 1e6,
        "MB of tables, formula": min(world_size, 2)
        * compute_table_bytes(rule, len(word_counts), splittable_count)
        / 1e6,
    }


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("corpus")
    parser.add_argument("settings", nargs="*", default=["model=skipgram"])
    parser.add_argument("--processes", nargs="+", type=int, default=[1, 2, 4])
    options = parser.parse_intermixed_args()

    rows = []
    for world_size in options.processes:
        with tempfile.TemporaryDirectory() as directory:
            overrides = [f"corpus={options.corpus}", f"out={directory}", "threads=1", "device=cpu", *options.settings]
            initial_bytes_sent = psutil.net_io_counters().bytes_sent
            measurement = measure_command([*TORCHRUN, f"--nproc-per-node={world_size}", TRAIN_SCRIPT, *overrides])
            bytes_sent = psutil.net_io_counters().bytes_sent - initial_bytes_sent
            summary = read_summary(directory)
            row = {"Processes": world_size, "M words/s": summary["words_per_second"] / 1e6}
            row |= {"Speed-up": row["M words/s"] / (rows or [row])[0]["M words/s"]}
            row |= {"MB sent by each": bytes_sent / world_size / 1e6, "Peak MB of one": measurement.peak_megabytes}
            row |= evaluate_quality(msemb.load(directory)) | estimate_resources(
                load_checkpoint(Path(directory)), world_size
            )
            if summary["diagnostic"]:
                row["Pseudowords"] = 100 * summary["pseudowords"]["by_ratio"][0]["accuracy"]
            rows.append(row)
            print(json.dumps(row), file=sys.stderr, flush=True)
    print_table(rows)


if __name__ == "__main__":
    main()
