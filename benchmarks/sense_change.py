"""Measures `msemb compare` on a JSON Lines corpus with a numeric `year`, such as the UN speeches.

planted      Replace a word with an unrelated one in 30% of its later uses, for 40 pairs. Train, and rank.
calibration  Count the discoveries with shuffled groups, and the intervals that cover the true share.
speed        Time the command, and measure its memory, on the corpus and on copies of it.
"""

import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from _common import create_argument_parser, measure_command, print_table

import msemb
from msemb.comparison.counting import count_occurrences
from msemb.comparison.examples import ExampleSampler
from msemb.comparison.intervals import ShareEstimator
from msemb.comparison.occurrence_store import OccurrenceStore
from msemb.comparison.reading import ContextReader
from msemb.comparison.significance import PermutationTest, compute_q_values, refine_p_values
from msemb.comparison.units import UnitCounts
from msemb.files import open_binary
from msemb.settings.compare import CompareSettings

PAIR_COUNT = 40
REPLACEMENT_FRACTION = 0.3
MIN_COUNT, MAX_COUNT = 300, 10_000
MAX_COSINE = 0.1
SHUFFLE_COUNT = 20
WORD_PATTERN = re.compile(r"[A-Za-z]+")


def read_records(path: str) -> list[dict]:
    with open_binary(Path(path)) as file:
        return list(map(json.loads, file))


def choose_pairs(model: msemb.Model, rng: np.random.Generator) -> dict[str, str]:
    """Return unrelated words of similar counts, spaced evenly in log frequency, as {replaced word: replacement}."""
    counts = model.word_counts.numpy()
    candidates = [word for word in model.words if WORD_PATTERN.fullmatch(word) and len(word) > 3]
    pairs = {}
    for count in np.geomspace(MIN_COUNT, MAX_COUNT, PAIR_COUNT):
        nearest = sorted(candidates, key=lambda word: abs(np.log(counts[model.word_to_id[word]] / count)))[:20]
        replacement, *others = rng.permutation(nearest).tolist()
        replaced = min(others, key=lambda word: max(model.similarity(replacement, word), MAX_COSINE))
        pairs[replaced] = replacement
        candidates = [word for word in candidates if word not in (replaced, replacement)]
    return pairs


def measure_synthetic_change(model: msemb.Model, corpus: str, seed: int, directory: Path, shuffle_years: bool) -> None:
    rng, records = np.random.default_rng(seed), read_records(corpus)
    pairs, years = choose_pairs(model, rng), np.array([record["year"] for record in records])
    later_mask = (rng.permutation(years) if shuffle_years else years) > np.median(years)
    pattern, replacement_counts = re.compile(rf"\b({'|'.join(pairs)})\b", re.IGNORECASE), Counter()

    def replace_word(match: re.Match[str]) -> str:
        if rng.random() >= REPLACEMENT_FRACTION:
            return match[0]
        replacement_counts[replacement := pairs[match[0].lower()]] += 1
        return replacement

    path = directory / "planted.jsonl"
    with path.open("w", encoding="utf-8") as file:
        for record, is_later in zip(records, later_mask.tolist(), strict=True):
            text = pattern.sub(replace_word, record["text"]) if is_later else record["text"]
            print(json.dumps({"period": int(is_later), "text": text}), file=file)
    modified_model = msemb.train(corpus=path, out=directory / "model", overwrite=True, progress=False)
    changes = modified_model.compare_groups(path, group_by="period").changes
    ranks = {row["word"]: rank for rank, row in enumerate(changes, 1)}
    print_table(
        {"word": word, "count": int(model.word_counts[model.word_to_id[word]]), "replaces": replaced}
        | {"planted uses": replacement_counts[word], "rank": ranks.get(word, "one sense")}
        for replaced, word in pairs.items()
    )
    print(f"\n{sum(ranks.get(word, 101) <= 100 for word in pairs.values())} of {PAIR_COUNT} are in the top 100.")


def count_by_document(model: msemb.Model, corpus: str) -> tuple[list[UnitCounts], np.ndarray]:
    """Return each word's counts, with the document index as the group, and the decade of each document."""
    reader = ContextReader(model, corpus, CompareSettings.from_dict({"group_by": "year", "bin_width": "10"}))
    with tempfile.TemporaryFile() as file:
        store = OccurrenceStore(file, model.lexicon.sense_counts.numpy())
        count_occurrences(model, reader.iter_contexts(), store, ExampleSampler(model, [], 0, 0))
        sizes = np.array(
            [group.document_count for group in sorted(reader.grouper.finalize_groups(), key=lambda g: g.id)]
        )
        words = []
        for word_id in np.flatnonzero(store.word_counts):
            groups, indices, _, probabilities = map(np.concatenate, zip(*store.iter_occurrences(word_id), strict=True))
            documents, rows, counts = np.unique(
                (sizes.cumsum() - sizes)[groups] + indices, return_inverse=True, return_counts=True
            )
            sums = np.column_stack([np.bincount(rows, column) for column in probabilities.T])
            words.append(UnitCounts(sums, counts, documents))
    return words, np.arange(len(sizes), dtype=np.int32).repeat(sizes)


def measure_calibration(model: msemb.Model, corpus: str, seed: int) -> None:
    rng = np.random.default_rng(seed)
    words, decades = count_by_document(model, corpus)
    measure_coverage(words, len(decades), rng)
    count_false_discoveries(words, decades, rng)


def measure_coverage(words: list[UnitCounts], total_count: int, rng: np.random.Generator) -> None:
    # A group is drawn with replacement, so a word's share in the whole corpus is the true share.
    rows = []
    for document_count in (5, 30, 300):
        is_covered, widths = [], []
        for _ in range(3):
            estimator = ShareEstimator(document_count, int(rng.integers(1 << 31)))
            multiplicities = np.bincount(rng.integers(total_count, size=document_count), minlength=total_count)
            for units in words:
                if len(drawn := np.arange(len(units.groups)).repeat(multiplicities[units.groups])):
                    result = estimator.estimate_shares(
                        UnitCounts(units.counts[drawn], units.occurrence_counts[drawn], 0 * drawn)
                    )
                    true_shares = units.counts.sum(axis=0) / units.counts.sum()
                    is_covered += ((result.low[0] <= true_shares) & (true_shares <= result.high[0])).tolist()
                    widths += (result.high[0] - result.low[0]).tolist()
        rows.append({"documents": document_count, "coverage %": 100 * np.mean(is_covered), "width": np.mean(widths)})
    print_table(rows)


def count_false_discoveries(words: list[UnitCounts], decades: np.ndarray, rng: np.random.Generator) -> None:
    discovery_counts, p_values = [], []
    for _ in range(SHUFFLE_COUNT):
        groups = rng.permutation(decades)
        shuffled = [units._replace(groups=groups[units.groups]) for units in words]
        tests = {index: PermutationTest(units, rng) for index, units in enumerate(shuffled)}
        refine_p_values(tests, shuffled.__getitem__, rng)
        p_values.append(np.array([test.p_value for test in tests.values()]))
        discovery_counts.append(int((compute_q_values(p_values[-1]) < 0.05).sum()))
        print(f"Shuffle {len(p_values)}: {discovery_counts[-1]} words with q < 0.05", file=sys.stderr)
    print(f"Words with q < 0.05, of {len(words):,}, in each shuffle: {discovery_counts}")
    print_table(
        {"level": str(level), "p below it": f"{np.mean(np.less(p_values, level)):.5f}"} for level in (0.05, 0.01, 0.001)
    )


def measure_speed(checkpoint: str, corpus: str, directory: Path, copy_counts: list[int]) -> None:
    rows = []
    for copy_count in copy_counts:
        (copies := directory / f"copies-{copy_count}").mkdir()
        for index in range(copy_count):
            (copies / f"{index}-{Path(corpus).name}").symlink_to(Path(corpus).absolute())
        arguments = [f"ckpt={checkpoint}", f"corpus={copies}", "group_by=year", "bin_width=10", "word=climate"]
        result = measure_command([sys.executable, "-m", "msemb", "compare", *arguments, f"out={copies}-results"])
        rows.append(
            {"copies": copy_count, "s": result.seconds, "CPU s": result.cpu_seconds, "MB": result.peak_megabytes}
        )
    print_table(rows)


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("measurement", choices=["planted", "calibration", "speed"])
    parser.add_argument("corpus")
    parser.add_argument("checkpoint", help="a model trained on the corpus")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shuffle-years", action="store_true", help="planted: remove the corpus's real changes")
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 4], help="speed: the corpus's lengths")
    parser.add_argument("--directory", type=Path, help="where to keep the outputs (default: a temporary directory)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = arguments.directory or Path(temporary_directory)
        directory.mkdir(exist_ok=True)
        if arguments.measurement == "speed":
            measure_speed(arguments.checkpoint, arguments.corpus, directory, arguments.copies)
        elif arguments.measurement == "calibration":
            measure_calibration(msemb.load(arguments.checkpoint), arguments.corpus, arguments.seed)
        else:
            model = msemb.load(arguments.checkpoint)
            measure_synthetic_change(model, arguments.corpus, arguments.seed, directory, arguments.shuffle_years)


if __name__ == "__main__":
    main()
