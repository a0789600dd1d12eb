"""The inputs that gensim and msemb are both given. After changing one, run `record.py` again."""

from pathlib import Path

import numpy as np

RECORDED_PATH = Path(__file__).with_name("recorded.json")

WORD_COUNTS = [50_000, 9000, 700, 60, 5]
SUBSAMPLING_THRESHOLD = 1e-3
ANALOGY_VOCAB_SIZE = 150
NEIGHBOR_QUERY, NEIGHBOR_COUNT = "p0x1", 7
PAIRS_PATH, ANALOGIES_PATH = "ws353/combined.tab", "google-analogy/questions-words.txt"
SECTIONS = ["capital-world", "family", "gram1-plural"]

SMALL_WORDS = ["the", "café", "c#", "2020", "a\u00a0b"]
SMALL_VECTORS = np.array([[0.5, -1, 2], [0.1, 1e-5, 3], [1, 2, 3], [-0.125, 0, 7.5], [1e10, 1 / 3, 0]], np.float32)
SENSE_VECTORS_TEXT = "4 2\nbank 0.5 -1\nriver 0.1 3\nbank#0 1 2\nbank#1 1e-05 0.3\n"
EXPORT_NAMES = ["export.txt", "export.bin"]


def encode_binary(words, terminator):
    rows = (word + b" " + vector.tobytes() + terminator for word, vector in zip(words, SMALL_VECTORS, strict=False))
    return b"%d 3\n" % len(words) + b"".join(rows)


THIRD_PARTY_FILES = {
    "word2vec-c.bin": (encode_binary([b"</s>", b"the", "café".encode()], b"\n"), {"binary": True}),
    "fasttext.vec": ("2 3\n</s> 0.5 -1.2e-05 2 \nи 1 2 3 \n".encode(), {}),
    "glove.txt": ('the 0.418 0.24968 -0.41242\n, 1 2 3\n" 4 5 6\né -1 0 1\n'.encode(), {"no_header": True}),
    "duplicate.txt": (b"3 2\nbank 1 2\nriver 3 4\nbank 5 6\n", {}),
}
"""Each file's content, in the layout of the tool that it is named after, and the options that gensim needs for it."""


def write_scoring_inputs(directory, has_mixed_case):
    """Write vectors and benchmarks under `directory`, and return the path of the vector file.

    The vectors satisfy the analogies approximately, and omit some of the benchmarks' words. With `has_mixed_case`,
    a third of them are capitalized, and some of those also have a lowercase variant with an unrelated vector.
    """
    rng = np.random.RandomState(0)  # Unlike default_rng, its stream is the same in every NumPy release.
    vectors, analogy_lines = {}, []
    for section_index, section in enumerate(SECTIONS):
        relation, pairs = rng.normal(size=10), [(f"p{section_index}x{i}", f"p{section_index}y{i}") for i in range(30)]
        for first, second in pairs:
            vectors[first] = rng.normal(size=10)
            vectors[second] = vectors[first] + relation + 0.6 * rng.normal(size=10)
        questions = (" ".join(pairs[i] + pairs[j]) for i in range(30) for j in range(30) if i != j)
        analogy_lines += [f": {section}", *(line.title() if section_index == 0 else line for line in questions)]
    word_pairs = (rng.choice(list(vectors), 2, replace=False) for _ in range(200))
    pair_lines = [f"{first}\t{second}\t{rng.randint(21) / 2}" for first, second in word_pairs]
    for relative_path, lines in (
        (PAIRS_PATH, ["Word 1\tWord 2\tHuman (mean)", *pair_lines]),
        (ANALOGIES_PATH, analogy_lines),
    ):
        (directory / relative_path).parent.mkdir(exist_ok=True)
        (directory / relative_path).write_text("\n".join(lines) + "\n", "utf-8")

    if has_mixed_case:
        for index, word in enumerate(list(vectors)[::3]):
            vectors[word.title()] = vectors.pop(word)
            if index % 3 == 0:
                vectors[word] = rng.normal(size=10)
    words = rng.permutation(list(vectors))[:-10].tolist()
    vector_lines = (f"{word} {' '.join(f'{value:.4f}' for value in vectors[word])}\n" for word in words)
    (directory / "vectors.txt").write_text(f"{len(words)} 10\n{''.join(vector_lines)}", "utf-8")
    return directory / "vectors.txt"
