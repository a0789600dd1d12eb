"""Fuzz the vector file readers. Requires `pip install atheris`; run from the project root:

    python -m tests.fuzz.vector_fuzzer -max_total_time=120 -max_len=60 -len_control=0

Every input must raise MsembError, or load as a model that round-trips through its own export.
"""

import logging
import os
import sys
import tempfile
from pathlib import Path

import atheris
import torch

with atheris.instrument_imports(include=["msemb"]):
    from msemb.errors import MsembError
    from msemb.inference import load

TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
FLOAT32_ONE = b"\0\0\x80\x3f"
# The fuzzer's input is spliced into one of these valid files, so that it passes format detection.
SEED_FILES = [
    b"",
    b"3 2\na 1 2\nb 0.5 -1\nc 3 4\n",
    b"a 1.5 2\nb c 0.5 -1\nd\t3\t4\n",
    b"a 1 2\na#0 1 0\na#1 0 1\nb\\#1 2 2\nb#0 1 1\n",
    b',0,1\na,0.5,2\n"b,""",1.5,-1\n',
    b"2 2\na " + FLOAT32_ONE * 2 + b"\nb " + FLOAT32_ONE * 2,
    b"2 2\na 2\n1 1\n1 0\n2 0\n0 1\n0 2\nb 1\n3 4\n5 6\n7 8\n",
    b"2 1 2 1\na 2\n1\n2\n3\nb 1\n4\n5\n",
]


def fuzz_one_input(data: bytes) -> None:
    seed_index, start, deleted_length, variant = data[:4].ljust(4, b"\0")
    seed, path = SEED_FILES[seed_index % len(SEED_FILES)], Path(TEMPORARY_DIRECTORY.name) / "vectors"
    start %= len(seed) + 1
    path.write_bytes(seed[:start] + data[4:] + seed[start + deleted_length % 8 :])
    try:
        model = load(path, ("utf-8", "latin-1")[variant % 2])
        path = path.with_name("export")
        model.export(path, ("word2vec", "word2vec_binary", "mssg")[variant // 2 % 3], overwrite=True)
    except MsembError:
        return
    reloaded, word_ids = load(path), torch.arange(len(model))
    assert reloaded.words == model.words and len(model.word_to_id) == len(model)
    assert torch.equal(
        reloaded.lexicon.get_all_sense_vectors(word_ids)[0], model.lexicon.get_all_sense_vectors(word_ids)[0]
    )
    assert model.lexicon.word_vectors.isfinite().all()


if __name__ == "__main__":
    logging.disable()
    os.fsync = lambda _: None  # fsync would dominate the run time.
    atheris.Setup(sys.argv, fuzz_one_input)
    atheris.Fuzz()
