"""Fuzz the benchmark readers. It requires `pip install atheris`. Run it from the repository root:

    python -m tests.fuzz.benchmark_fuzzer -max_total_time=120 -max_len=300

Every input must produce items or raise MsembError, and a table with a header from `csv.writer` must round-trip.
"""

import csv
import io
import logging
import math
import sys
import tempfile
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from unicodedata import normalize

import atheris

import msemb.evaluation  # noqa: F401  Imported first, so that only the readers are instrumented.

for name in [name for name in sys.modules if name.startswith(("msemb.evaluation.datasets", "msemb.files.delimited"))]:
    del sys.modules[name]
with atheris.instrument_imports(include=["msemb"]):
    from msemb.errors import MsembError
    from msemb.evaluation.datasets import readers
    from msemb.evaluation.datasets.items import WordPair
    from msemb.evaluation.datasets.layouts import ItemKind
    from msemb.evaluation.datasets.user_files import UserFile

TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
# Prepended to the input, so that it passes the first check of each table layout.
TABLE_PREFIXES = [
    "",
    "cup,mug,1.5\n",
    "cup\tmug\t1\ta cup\tthe <b>mugs</b>\n",
    "word1;word2;score\n",
    "word1,word2,score,context1,context2\na,b,1,",
    "word\tcontext\tsense\na\t",
    "cup,fill the cup up,1\n",
    "word,context,sense,start,end\ncup,",
    ": family\n",
]
BUILTIN_READERS = [
    lambda path: readers.read_rated_pairs(path, readers.PairColumns(score_header="Score")),
    readers.read_scws,
    readers.read_google_analogies,
    readers.read_msr_analogies,
    readers.read_synonym_questions,
    readers.read_labeled_texts,
    readers.read_conll,
    lambda path: readers.read_wic(path, path),
    lambda path: readers.read_semeval(path, path),
]


def parse_user_table(text: str) -> list:
    (path := Path(TEMPORARY_DIRECTORY.name) / "user.csv").write_bytes(text.encode())
    file = UserFile(path)
    if file.kind is ItemKind.ANALOGIES:
        return file.parse_analogies()
    return file.parse_pairs() if file.kind is ItemKind.PAIRS else file.parse_instances()


def check_round_trip(text: str, delimiter: str) -> None:
    words = [" ".join(normalize("NFC", word.replace("\ufeff", "")).split()) for word in text.split("\0")]
    words = [word for word in words if word and not word.startswith(("#", "//"))]
    pairs = [WordPair(first, second, index / 4) for index, (first, second) in enumerate(pairwise(words))]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("word1", "word2", "score"), *(pair[:3] for pair in pairs)])
    assert not pairs or parse_user_table(file.getvalue()) == pairs, file.getvalue()


def fuzz_one_input(data: bytes) -> None:
    mode, selector = data[:2].ljust(2, b"\0")
    text = data[2:].decode(errors="ignore")
    if mode % 4 == 0:
        check_round_trip(text, ",;\t"[selector % 3])
        return
    with suppress(MsembError):
        if mode % 4 == 1:
            (path := Path(TEMPORARY_DIRECTORY.name) / "public").write_bytes(data[2:])
            assert BUILTIN_READERS[selector % len(BUILTIN_READERS)](path)
        else:
            items = parse_user_table(TABLE_PREFIXES[selector % len(TABLE_PREFIXES)] + text)
            assert items and all(item[0] and (isinstance(item.gold, str) or math.isfinite(item.gold)) for item in items)


if __name__ == "__main__":
    logging.disable()
    atheris.Setup(sys.argv, fuzz_one_input)
    atheris.Fuzz()
