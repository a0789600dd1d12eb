"""Check that sense vectors mean their sense, and that words with one meaning are not split.

The probe directory contains two files:

- ambiguous.tsv, with the columns word, context, related and other_meaning. The last two are space-separated words.
  A probe passes if the sense that the context selects has a higher mean cosine with the global vectors of `related`
  than with those of `other_meaning`.
- single-meaning.txt, with one word per line. A second sense with a share of 10% or more is a false split.
"""

import argparse
import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import msemb

MIN_FALSE_SPLIT_SHARE = 0.1


class Probe(NamedTuple):
    word: str
    context: str
    related: list[str]
    other_meaning: list[str]


class ProbeScores(NamedTuple):
    margins: list[tuple[Probe, float]]
    """See `compute_margin`."""
    second_shares: dict[str, float]
    """The share of the second largest sense of each known single-meaning word."""

    @property
    def passed_count(self) -> int:
        return sum(margin > 0 for _, margin in self.margins)

    @property
    def false_splits(self) -> list[str]:
        return [word for word, share in self.second_shares.items() if share >= MIN_FALSE_SPLIT_SHARE]


def read_probes(path: Path) -> list[Probe]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [
            Probe(row["word"], row["context"], row["related"].split(), row["other_meaning"].split())
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        ]


def compute_margin(model: msemb.Model, probe: Probe, *, use_global_vector: bool = False) -> float:
    """Return the mean cosine with the known words of `related`, minus that with those of `other_meaning`.

    The result is NaN, which fails the probe, if the target or all words of either list are unknown.
    """
    word_lists = [[word for word in words if word in model] for words in (probe.related, probe.other_meaning)]
    if probe.word not in model or not all(word_lists):
        return float("nan")
    sense = None if use_global_vector else int(model.disambiguate(probe.word, probe.context).argmax())
    target = _normalize_vector(model.vector(probe.word, sense))
    related, other = (
        np.mean([target @ _normalize_vector(model.vector(word)) for word in words]) for words in word_lists
    )
    return float(related - other)


def compute_second_shares(model: msemb.Model, words: Iterable[str]) -> dict[str, float]:
    """Return the share of the second largest sense of each known word; 0 if it has one sense."""
    second_shares = {}
    for word in filter(model.__contains__, words):
        shares = model.lexicon.compute_sense_shares(model.build_id_tensor(model.find_word_id(word)))[0].tolist()
        second_shares[word] = sorted([0.0, *shares])[-2]
    return second_shares


def score_probes(model: msemb.Model, directory: Path | str, *, use_global_vector: bool = False) -> ProbeScores:
    """Score `model` on the probes in `directory`. `use_global_vector` gives the control without senses."""
    probes = read_probes(Path(directory, "ambiguous.tsv"))
    return ProbeScores(
        [(probe, compute_margin(model, probe, use_global_vector=use_global_vector)) for probe in probes],
        compute_second_shares(model, Path(directory, "single-meaning.txt").read_text("utf-8-sig").split()),
    )


def _normalize_vector(vector: np.ndarray) -> np.ndarray:
    return vector / np.linalg.norm(vector)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint")
    parser.add_argument("probe_directory", type=Path)
    arguments = parser.parse_args()
    model = msemb.load(arguments.checkpoint)
    scores = score_probes(model, arguments.probe_directory)
    control = score_probes(model, arguments.probe_directory, use_global_vector=True)
    for probe, margin in scores.margins:
        print(f"{'pass' if margin > 0 else 'FAIL'} {margin:+.3f} {probe.word} ({' '.join(probe.related)})")
    print(f"Probes passed: {scores.passed_count} of {len(scores.margins)} (global vectors: {control.passed_count})")
    print(f"False splits: {len(scores.false_splits)} of {len(scores.second_shares)}", *scores.false_splits)


if __name__ == "__main__":
    main()
