"""Measure the cost of phrases=auto, and draw phrases to judge.

    python benchmarks/phrases.py wiki66/                 # CPU time to find and join phrases, and 100 random ones
    python benchmarks/phrases.py wiki66/ --train         # also the default training, without and with phrases

Every run reads the corpus into an empty cache.
"""

import os
import random
import tempfile
import time
from pathlib import Path
from typing import Any

from _common import create_argument_parser, print_table

import msemb
from msemb.corpus import Tokenizer, read_corpus
from msemb.corpus.loading import join_phrases
from msemb.corpus.phrase_discovery import discover_phrases
from msemb.settings import TrainSettings

WARMUP_TOKEN_COUNT = 50_000


def measure_phrases(source: str, sample_size: int, seed: int) -> None:
    """Print the CPU time of each step, and a random sample of the phrases."""
    timestamps = [time.process_time()]
    corpus = read_corpus(source, Tokenizer())
    timestamps.append(time.process_time())
    phrases = discover_phrases(corpus, TrainSettings().min_count)
    timestamps.append(time.process_time())
    joined = join_phrases(corpus, phrases)
    timestamps.append(time.process_time())
    steps = zip(["Read", "Find phrases", "Join phrases"], timestamps, timestamps[1:], strict=False)
    print_table({"Step": step, "CPU seconds": stop - start} for step, start, stop in steps)
    tokens = [phrase.token for phrase in phrases]
    print(f"\n{len(tokens):,} phrases; {corpus.token_count:,} tokens become {joined.token_count:,}.")
    print(f"of_the is a phrase: {'of_the' in tokens}\n")
    print(*random.Random(seed).sample(tokens, min(sample_size, len(tokens))), sep="\n")


def measure_training(source: str, cache_directory: Path) -> None:
    """Print the time of the default training without and with phrases."""
    # Otherwise the first run alone would pay for imports and compilation.
    corpus = read_corpus(source, Tokenizer())
    words, _ = corpus.vocabulary(1)
    msemb.train([[words[word_id] for word_id in corpus.ids[:WARMUP_TOKEN_COUNT] if word_id >= 0]], progress=False)
    rows: list[dict[str, Any]] = []
    for phrases in None, "auto":
        os.environ["MSEMB_CACHE"] = str(cache_directory / str(phrases))
        cpu_start, wall_start = time.process_time(), time.perf_counter()
        word_count = len(msemb.train(source, phrases=phrases, progress=False))
        cpu_seconds, seconds = time.process_time() - cpu_start, time.perf_counter() - wall_start
        rows.append({"phrases": phrases or "null", "Words": word_count, "CPU seconds": cpu_seconds, "Seconds": seconds})
    print_table(rows)
    print(f"\nphrases=auto changes the CPU time by {rows[1]['CPU seconds'] / rows[0]['CPU seconds'] - 1:+.1%}.")


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--sample-size", type=int, default=100)
    parser.add_argument("--seed", type=int, default=101)
    parser.add_argument("--train", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["MSEMB_CACHE"] = directory
        measure_phrases(arguments.corpus, arguments.sample_size, arguments.seed)
        if arguments.train:
            measure_training(arguments.corpus, Path(directory))


if __name__ == "__main__":
    main()
