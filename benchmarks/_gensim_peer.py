"""gensim's side of the comparisons. `_common.measure_gensim` runs this script in gensim's own environment.

    python _gensim_peer.py OPERATION ARGUMENTS_AS_JSON

It needs nothing but gensim, and prints the operation's result as JSON on its last line.
"""

import json
import statistics
import sys
import time
import timeit

from gensim.models import KeyedVectors, Word2Vec
from gensim.test.utils import datapath

PARAMETER_NAMES = {
    "dim": "vector_size",
    "window": "window",
    "negatives": "negative",
    "sample": "sample",
    "lr": "alpha",
    "epochs": "epochs",
    "threads": "workers",
    "seed": "seed",
}


def convert_settings(settings: dict) -> dict:
    """Return msemb's training `settings` as the keyword arguments of gensim's models."""
    return {parameter: settings[key] for key, parameter in PARAMETER_NAMES.items()}


def time_training(settings: dict, corpus_path: str, output_path: str) -> dict[str, float]:
    """Train on pretokenized text with msemb's `settings`, and save the vectors in word2vec's binary format."""
    model = Word2Vec(sg=settings["model"] != "cbow", **convert_settings(settings))
    model.build_vocab(corpus_file=corpus_path)
    start = time.perf_counter()
    model.train(corpus_file=corpus_path, total_words=model.corpus_total_words, epochs=model.epochs)
    words_per_second = model.corpus_total_words * model.epochs / (time.perf_counter() - start)
    model.wv.save_word2vec_format(output_path, binary=True)
    return {"words_per_second": words_per_second}


def time_analogies(vectors_path: str, vocab_size: int) -> dict[str, float]:
    keyed_vectors = KeyedVectors.load_word2vec_format(vectors_path, binary=True, limit=vocab_size)
    start = time.perf_counter()
    accuracy, _ = keyed_vectors.evaluate_word_analogies(datapath("questions-words.txt"), restrict_vocab=vocab_size)
    return {"seconds": time.perf_counter() - start, "accuracy": accuracy}


def time_loading(vectors_path: str, repeat_count: int) -> dict[str, float]:
    timer = timeit.Timer(lambda: KeyedVectors.load_word2vec_format(vectors_path), "import gc; gc.enable()")
    return {"seconds": statistics.median(timer.repeat(repeat_count, number=1))}


OPERATIONS = {"training": time_training, "analogies": time_analogies, "loading": time_loading}

if __name__ == "__main__":
    print(json.dumps(OPERATIONS[sys.argv[1]](**json.loads(sys.argv[2]))))
