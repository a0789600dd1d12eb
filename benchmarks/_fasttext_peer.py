"""gensim's fastText, which `unseen_words.py` runs in gensim's own environment.

    python _fasttext_peer.py SETTINGS_AS_JSON TOKENS_PATH WORDS_PATH OUTPUT_PATH

It trains on pretokenized text, and saves the vectors of the words in WORDS_PATH and the CPU time as an .npz file.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from _gensim_peer import convert_settings
from gensim.models import FastText


def main() -> None:
    settings, (tokens_path, words_path, output_path) = json.loads(sys.argv[1]), sys.argv[2:]
    model = FastText(sg=True, **convert_settings(settings))
    start = time.process_time()
    model.build_vocab(corpus_file=tokens_path)
    model.train(corpus_file=tokens_path, total_words=model.corpus_total_words, epochs=model.epochs)
    cpu_seconds = time.process_time() - start
    words = Path(words_path).read_text("utf-8").split()
    np.savez(output_path, words=words, vectors=model.wv[words], cpu_seconds=cpu_seconds, vocab_size=len(model.wv))


if __name__ == "__main__":
    main()
