"""Fuzz the corpus readers. Needs `pip install atheris`; run it from the project's root:

    python -m tests.fuzz.corpus_fuzzer -max_total_time=120 -max_len=600

Every input must produce a corpus or an MsembError, and plain text must produce exactly the tokenizer's tokens.
"""

import logging
import os
import sys
import tempfile
from pathlib import Path

import atheris
import numpy as np

TEMP_DIRECTORY = tempfile.TemporaryDirectory()
# Compile the kernels with bounds checks, into a separate Numba cache, so that an index out of range raises.
os.environ.update(
    NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=TEMP_DIRECTORY.name, MSEMB_CACHE=TEMP_DIRECTORY.name, MSEMB_CACHE_GB="0"
)

with atheris.instrument_imports(
    include=["msemb"], exclude=["msemb.kernels.tokenization", "msemb.kernels.word_joining"]
):
    from msemb.corpus import Tokenizer, builder, documents, layout, read_corpus  # noqa: F401
    from msemb.errors import MsembError
    from tests.corpus.reference import decode_corpus, tokenize_reference

TOKENIZERS = [
    Tokenizer(),
    Tokenizer("words_v1"),
    Tokenizer("whitespace", lowercase=False),
    Tokenizer(pattern=r"\w+|[.,]"),
]
# (file name, prefix, suffix): the input is wrapped so that it passes each format's initial validation.
TEMPLATES = [
    ("a.txt", b"two words ", b""),
    ("a.dat", b"", b""),
    ("a.jsonl", b'{"text": "two words"}\n{"text": "', b'"}'),
    ("a.csv", b"id,text\n1,two words\n", b""),
    ("a.tsv", b"", b"\ntext\ntwo words"),
    ("a.xml", b"<mediawiki><page><ns>0</ns><text>two words ", b"</text></page></mediawiki>"),
    ("a.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\0", b""),
]


def fuzz_one_input(data: bytes) -> None:
    template_index, mode, chunk_size = data[:3].ljust(3, b"\0")
    name, prefix, suffix = TEMPLATES[template_index % len(TEMPLATES)]
    tokenizer, unit = TOKENIZERS[mode % 4], ("line", "paragraph")[mode // 4 % 2]
    # Most random bytes aren't UTF-8, and would all fail with the same decoding error.
    body = data[3:] if mode > 200 or name == "a.gz" else data[3:].decode(errors="ignore").replace("\0", "").encode()
    documents.CHUNK_SIZE, layout.TEXT_INDEX_INTERVAL = 12 + chunk_size, 1 + chunk_size % 5
    path = Path(TEMP_DIRECTORY.name) / name
    path.write_bytes(prefix + body + suffix)
    try:
        corpus = read_corpus(path, tokenizer, unit=unit)
    except MsembError:
        return
    positions = np.flatnonzero(corpus.ids >= 0)
    assert corpus.ids[-1] < 0 and np.array_equal(np.bincount(corpus.ids[positions]), corpus.counts)
    passages = corpus.passages(positions[-5:], width=3)
    if name == "a.txt":
        text = (prefix + body).decode()
        assert decode_corpus(corpus) == tokenize_reference(text, tokenizer, unit)
        assert all(passage.word in text for passage in passages)


if __name__ == "__main__":
    logging.disable()
    fuzz_one_input(bytes([5, 0, 0]))  # Compile the kernels outside the fuzzer's time limit.
    atheris.Setup(sys.argv, fuzz_one_input)
    atheris.Fuzz()
