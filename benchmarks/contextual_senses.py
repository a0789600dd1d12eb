"""Sense induction scores of model=contextual, with the transformer and with the ridge encoder fitted to its senses.

    python benchmarks/contextual_senses.py CHECKPOINT DATA_DIR OUTPUT_DIRECTORY

CHECKPOINT is a finished anchored model. With all words and instances, `msemb evaluate` gives the same scores.
"""

import argparse
import random
import time
from collections import defaultdict
from pathlib import Path

import torch

import msemb
from msemb.clustering.metrics import compute_cluster_scores
from msemb.evaluation.datasets import readers, sense_readers
from msemb.evaluation.datasets.items import SenseInstance

type Groups = dict[str, list[SenseInstance]]


def group_instances(instances: list[SenseInstance], word_stride: int = 1, max_count: int | None = None) -> Groups:
    """Return a seeded sample of up to `max_count` instances for every `word_stride`-th word, in alphabetical order."""
    groups = defaultdict(list)
    for instance in instances:
        groups[instance.group].append(instance)
    return {
        name: random.Random(0).sample(groups[name], len(groups[name]))[:max_count]
        for name in sorted(groups)[::word_stride]
    }


def load_benchmarks(name: str, data_directory: Path, word_stride: int, max_count: int | None) -> dict[str, Groups]:
    if name == "semeval":
        directory = data_directory / "semeval2010-task14"
        instances = readers.read_semeval(directory / "dataset.txt", directory / "key.txt")
        return {"SemEval-2010": group_instances(instances, word_stride, max_count)}
    passages = sense_readers.read_wsiatscale(data_directory / "wsiatscale-annotated/examples.tsv")
    sentences = [
        instance
        for path in sorted(data_directory.glob("coarsewsd20/*/test.data.txt"))
        for instance in sense_readers.read_coarsewsd(path.parent.name, path, path.with_name("test.gold.txt"))
    ]
    return {
        "WSIatScale": group_instances(passages, word_stride),
        "CoarseWSD-20 test": group_instances(sentences, word_stride, max_count),
    }


def format_scores(model: msemb.Model, groups: Groups) -> str:
    """Return the mean ARI over words, SemEval-2010's geometric mean, and the CPU time per instance."""
    rows, start_time = [], time.process_time()
    for instances in groups.values():
        word_ids = model.build_id_tensor(*[model.require_word_id(instances[0].word)] * len(instances))
        contexts = model.build_context_batch([model.encode_context(*instance.context) for instance in instances])
        senses = model.compute_probabilities(word_ids, contexts).argmax(dim=1)
        labels = sorted({instance.gold for instance in instances})
        gold = torch.tensor([labels.index(instance.gold) for instance in instances])
        scores = compute_cluster_scores(senses, gold, torch.ones(1, len(gold)))
        rows.append([len(gold), *(float(scores[metric]) for metric in ("ari", "v_measure", "paired_f"))])
    counts, aris, v_measures, paired_fs = torch.tensor(rows).T
    geometric_mean = ((v_measures @ counts) * (paired_fs @ counts)).sqrt() / counts.sum()
    return (
        f"{len(groups)} words, {counts.sum():.0f} instances, ARI {100 * aris.mean():.1f}, geometric mean "
        f"{100 * geometric_mean:.1f}, {1000 * (time.process_time() - start_time) / counts.sum():.2f} CPU ms each"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("checkpoint", "data_directory", "output_directory"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--benchmark", choices=("coarse", "semeval"), default="coarse")
    parser.add_argument("--word-stride", type=int, default=1, help="use every Nth word")
    parser.add_argument("--max-instances", type=int, help="per word; WSIatScale is never subsampled")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    benchmarks = load_benchmarks(args.benchmark, args.data_directory, args.word_stride, args.max_instances)
    words = {instances[0].word for groups in benchmarks.values() for instances in groups.values()}
    args.output_directory.mkdir(parents=True, exist_ok=True)
    (words_path := args.output_directory / "words.txt").write_text("\n".join(sorted(words)), encoding="utf-8")
    settings = {"init": args.checkpoint, "words": words_path, "threads": args.threads}
    model = msemb.train(model="contextual", out=args.output_directory / "checkpoint", overwrite=True, **settings)
    print(f"{len(words)} words in {model.summary['train_seconds']:.1f} s")
    contenders = {
        "anchored": msemb.load(args.checkpoint),
        "refitted ridge": model.with_context_encoder("ridge"),
        "transformer": model.with_context_encoder("transformer"),
    }
    for benchmark, groups in benchmarks.items():
        for name, contender in contenders.items():
            print(f"{benchmark}, {name}: {format_scores(contender, groups)}", flush=True)


if __name__ == "__main__":
    main()
