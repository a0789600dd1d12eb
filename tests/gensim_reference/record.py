"""Record gensim's results. Run this where gensim is installed: python -m tests.gensim_reference.record"""

import json
import tempfile
from pathlib import Path

import gensim
import numpy as np
from gensim.models import KeyedVectors, Word2Vec

import msemb
from tests.gensim_reference import inputs


def record_sampling():
    model = Word2Vec(sample=inputs.SUBSAMPLING_THRESHOLD, min_count=1)
    model.build_vocab_from_freq(dict(enumerate(inputs.WORD_COUNTS)))
    return {
        "keep_rates": (model.wv.expandos["sample_int"] / 2**32).tolist(),
        "negative_rates": (np.diff(model.cum_table, prepend=0) / model.cum_table[-1]).tolist(),
    }


def record_analogies(directory, has_mixed_case):
    keyed_vectors = KeyedVectors.load_word2vec_format(inputs.write_scoring_inputs(directory, has_mixed_case))
    _, sections = keyed_vectors.evaluate_word_analogies(directory / inputs.ANALOGIES_PATH, inputs.ANALOGY_VOCAB_SIZE)
    return {
        section["section"].replace("Total accuracy", "all"): {
            "correct_count": len(section["correct"]),
            "question_count": len(section["correct"]) + len(section["incorrect"]),
        }
        for section in sections
    }


def record_similarities(directory):
    keyed_vectors = KeyedVectors.load_word2vec_format(inputs.write_scoring_inputs(directory, has_mixed_case=False))
    pearson, spearman, unknown_percent = keyed_vectors.evaluate_word_pairs(directory / inputs.PAIRS_PATH)
    return {
        "pearson": float(pearson.statistic),
        "spearman": float(spearman.statistic),
        "unknown_percent": unknown_percent,
        "neighbors": dict(keyed_vectors.most_similar(inputs.NEIGHBOR_QUERY, topn=inputs.NEIGHBOR_COUNT)),
    }


def record_file(path, **options):
    """Return the bytes of `path`, as Latin-1 text, and the vectors that gensim reads from it."""
    keyed_vectors = KeyedVectors.load_word2vec_format(path, **options)
    # A duplicate word leaves a None at the end of index_to_key.
    vectors = {word: keyed_vectors[word].tolist() for word in keyed_vectors.index_to_key if word is not None}
    return {"content": path.read_bytes().decode("latin-1"), "vectors": vectors}


def record_readable_files(directory):
    records = {}
    for name, (content, options) in inputs.THIRD_PARTY_FILES.items():
        (directory / name).write_bytes(content)
        records[name] = record_file(directory / name, **options)
    keyed_vectors = KeyedVectors(inputs.SMALL_VECTORS.shape[1])
    keyed_vectors.add_vectors(inputs.SMALL_WORDS, inputs.SMALL_VECTORS)
    for name, is_binary in ("gensim.txt", False), ("gensim.bin", True):
        keyed_vectors.save_word2vec_format(directory / name, binary=is_binary)
        records[name] = record_file(directory / name, binary=is_binary)
    return records


def record_exports(directory):
    (directory / "senses.txt").write_text(inputs.SENSE_VECTORS_TEXT)
    model = msemb.load(directory / "senses.txt")
    for name in inputs.EXPORT_NAMES:
        model.export(directory / name)
    return {name: record_file(directory / name, binary=name.endswith(".bin")) for name in inputs.EXPORT_NAMES}


def main():
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        records = {
            "gensim_version": gensim.__version__,
            "sampling": record_sampling(),
            "similarities": record_similarities(directory),
            "analogies": {case: record_analogies(directory, case == "mixed") for case in ("lower", "mixed")},
            "readable_files": record_readable_files(directory),
            "exports": record_exports(directory),
        }
    inputs.RECORDED_PATH.write_text(json.dumps(records, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
