"""Measure `msemb edit` on CoarseWSD-20: accuracy from five labeled sentences per sense, and the time of one edit.

The seeds come from the training files. Tune with `--split train`, which scores those files' other sentences.
"""

import argparse
import csv
import random
import sys
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import torch
from _common import measure_command

import msemb
from msemb.evaluation.datasets.items import SenseInstance
from msemb.evaluation.datasets.sense_readers import read_coarsewsd
from msemb.inference import Model

SEEDS_PER_SENSE = 5


def read_split(directory: Path, split: str) -> dict[str, list[SenseInstance]]:
    """Return each word's instances."""
    return {
        path.parent.name: read_coarsewsd(path.parent.name, path, path.with_name(f"{split}.gold.txt"))
        for path in sorted(directory.glob(f"*/{split}.data.txt"))
    }


def sample_seeds(instances: list[SenseInstance], rng: random.Random) -> list[SenseInstance]:
    labels = sorted({instance.gold for instance in instances})
    groups = [[instance for instance in instances if instance.gold == label] for label in labels]
    return [seed for group in groups for seed in rng.sample(group, min(SEEDS_PER_SENSE, len(group)))]


def write_labels(path: Path, seeds: list[SenseInstance]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["word", "context", "sense"])
        for word, (left, right, target), gold, _ in seeds:
            writer.writerow([word, f"{left}<b>{target}</b>{right}", f"class_{gold}"])


def compute_accuracy(model: Model, word: str, instances: list[SenseInstance]) -> float:
    word_id = model.require_word_id(word)
    contexts = model.build_context_batch([model.encode_context(*instance.context) for instance in instances])
    senses = model.compute_probabilities(torch.full((len(instances),), word_id), contexts).argmax(dim=1).tolist()
    names = model.lexicon.get_sense_names(word_id)
    return mean(names[sense] == f"class_{instance.gold}" for sense, instance in zip(senses, instances, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ckpt")
    parser.add_argument("coarsewsd_directory", type=Path)
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--draws", type=int, default=3, help="The number of random choices of seeds.")
    parser.add_argument("--time", action="store_true", help="Time one word's edit as a command instead.")
    arguments = parser.parse_args()
    training, scored = (read_split(arguments.coarsewsd_directory, split) for split in ("train", arguments.split))
    if arguments.split == "train":
        del training["bow"]  # Not a tuning set.
    with TemporaryDirectory() as directory:
        labels = Path(directory, "labels.csv")
        if arguments.time:
            write_labels(labels, sample_seeds(training["bank"], random.Random(0)))
            command = [sys.executable, "-m", "msemb", "edit", f"ckpt={arguments.ckpt}", "word=bank", "overwrite=true"]
            for edit in ("merge=[0,1]", "threshold=0.7", f"labels={labels}"):
                measurement = measure_command([*command, edit, f"out={directory}/edited"])
                print(f"{edit.partition('=')[0]}: {measurement.seconds:.1f} s, {measurement.cpu_seconds:.1f} s of CPU")
            return
        model, accuracies = msemb.load(arguments.ckpt), {word: list[float]() for word in training}
        for rng in map(random.Random, range(arguments.draws)):
            seeds = [seed for instances in training.values() for seed in sample_seeds(instances, rng)]
            write_labels(labels, seeds)
            edited, excluded = model.edit_senses(labels=labels), set(seeds if arguments.split == "train" else ())
            for word, values in accuracies.items():
                values.append(compute_accuracy(edited, word, [each for each in scored[word] if each not in excluded]))
    print(", ".join(f"{word} {mean(values):.0%}" for word, values in accuracies.items()))
    draw_means = [mean(values) for values in zip(*accuracies.values(), strict=True)]
    print(f"Mean over words: {mean(draw_means):.1%} (draws: {', '.join(f'{value:.1%}' for value in draw_means)})")


if __name__ == "__main__":
    main()
