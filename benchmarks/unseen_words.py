"""Compare inferred vectors with gensim's fastText on the Rare Words benchmark, by Spearman correlation and CPU time.

    export GENSIM_PYTHON=gensim-env/bin/python
    python benchmarks/unseen_words.py wiki16.txt

Both train on the same tokens, on one thread. msemb's time includes reading the text and inferring the vectors.
fastText's includes neither tokenization nor inference.
"""

import json
import tempfile
import time
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from _common import GENSIM_HINT, GENSIM_PYTHON, create_argument_parser, measure_command, print_table
from scipy.stats import spearmanr
from sklearn.metrics.pairwise import paired_cosine_distances

import msemb
from msemb.corpus import Tokenizer
from msemb.evaluation.benchmark_loading import load_benchmarks
from msemb.evaluation.datasets.items import WordPair
from msemb.files import open_text
from msemb.settings.evaluate import EvaluateSettings

SETTINGS = {"dim": 100, "epochs": 3, "window": 5, "negatives": 5, "sample": 1e-4, "lr": 0.05, "threads": 1, "seed": 1}


def run_fasttext(corpus: str, words: Sequence[str], output_path: Path) -> None:
    with tempfile.TemporaryDirectory() as directory:
        tokens_path, words_path, tokenizer = Path(directory, "tokens.txt"), Path(directory, "words.txt"), Tokenizer()
        with open_text(corpus, "utf-8") as input_file, tokens_path.open("w", encoding="utf-8") as output_file:
            output_file.writelines(" ".join(tokenizer.tokenize(line)) + "\n" for line in input_file)
        words_path.write_text("\n".join(words), "utf-8")
        script_path = Path(__file__).with_name("_fasttext_peer.py")
        measure_command([GENSIM_PYTHON, script_path, json.dumps(SETTINGS), tokens_path, words_path, output_path])


def infer_vector(model: msemb.Model, word: str) -> np.ndarray:
    try:
        return model.vector(word, infer=True)
    except msemb.UnknownWordError:
        return np.zeros(model.dim)


def score_vectors(
    name: str, vectors: Mapping[str, np.ndarray], seconds: float, pairs: Sequence[WordPair], unseen_mask: np.ndarray
) -> dict[str, Any]:
    first, second = (np.array([vectors[pair[side].lower()] for pair in pairs]) for side in (0, 1))
    cosines = (1 - paired_cosine_distances(first, second)) * first.any(axis=1) * second.any(axis=1)
    gold = np.array([pair.gold for pair in pairs])
    row = {"Vectors": name, f"All {len(pairs):,} pairs": 100 * spearmanr(cosines, gold).statistic}
    for label, mask in (("with an unseen word", unseen_mask), ("without", ~unseen_mask)):
        row[f"{mask.sum():,} {label}"] = (
            100 * spearmanr(cosines[mask], gold[mask]).statistic if cosines[mask].any() else ""
        )
    return row | {"CPU s": seconds}


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--models", nargs="+", default=["skipgram", "anchored"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1], help="for msemb; fastText has one run")
    parser.add_argument("--fasttext", type=Path, default=Path("fasttext.npz"), help="its results; reused if present")
    options = parser.parse_args()
    pairs = load_benchmarks(EvaluateSettings.from_dict({"benchmarks": ["rw"]})).tasks["rw"].items
    words = sorted({word.lower() for pair in pairs for word in pair[:2]})
    if not options.fasttext.exists():
        if not GENSIM_PYTHON:
            parser.error(GENSIM_HINT)
        run_fasttext(options.corpus, words, options.fasttext)

    rows = []
    for model_name, seed in product(options.models, options.seeds):
        start = time.process_time()
        # An iterable bypasses the corpus cache, which would hide the cost of tokenization.
        with open_text(options.corpus, "utf-8") as lines:
            model = msemb.train(lines, model=model_name, device="cpu", progress=False, **SETTINGS | {"seed": seed})
        training_seconds = time.process_time() - start
        inferred_vectors = {word: infer_vector(model, word) for word in words}
        total_seconds = time.process_time() - start
        unseen_mask = np.array([pair.word1 not in model or pair.word2 not in model for pair in pairs])
        known_vectors = {word: model.vector(word) for word in words if word in model}
        for variant, vectors, seconds in (
            ("zeros for unseen words", dict.fromkeys(words, np.zeros(model.dim)) | known_vectors, training_seconds),
            ("unseen words inferred", inferred_vectors | known_vectors, total_seconds),
            ("`infer=True`", inferred_vectors, total_seconds),
        ):
            rows.append(score_vectors(f"{model_name}, seed {seed}, {variant}", vectors, seconds, pairs, unseen_mask))
    with np.load(options.fasttext) as results:
        vectors = dict(zip(results["words"].tolist(), results["vectors"], strict=True))
        rows.append(score_vectors("gensim's fastText", vectors, float(results["cpu_seconds"]), pairs, unseen_mask))
    print_table(rows)


if __name__ == "__main__":
    main()
