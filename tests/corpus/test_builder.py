import bz2
import gzip
import lzma
import random
import tracemalloc
import unicodedata
from collections import Counter
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msemb.corpus import Tokenizer, chunking, documents, layout, read_corpus
from msemb.errors import MsembError
from tests.corpus.reference import decode_corpus, format_corpus, get_words, tokenize_reference

TEXT = "The café, the bank.\nहिन्दी भाषा\n---\n\n \nNaïve BANK\n"
PROSE = "A river runs past the bank, and the people who live there fish from it in spring. "
PIECES = st.sampled_from([*"aB9_.  \n\n\r\t\xa0\ufeffİΣé😀\u0301\u2028", "\r\n", "eightish", "eightishly", "कि"])
TEXTS = st.lists(st.lists(PIECES | st.characters(codec="utf-8", min_codepoint=1), max_size=4).map("".join), max_size=40)


def test_read_corpus_example_gives_expected_ids_and_counts(read_content):
    corpus = read_content(TEXT)
    assert format_corpus(corpus) == "the café the bank | हिन्दी भाषा ¶ naïve bank ¶"
    assert get_words(corpus) == ["the", "bank", "café", "हिन्दी", "भाषा", "naïve"]
    assert (corpus.counts.tolist(), corpus.token_count) == ([2, 2, 1, 1, 1, 1], 8)
    assert (corpus.ids.dtype, corpus.counts.dtype, corpus.ids.flags.writeable) == (np.int32, np.int64, False)
    words, counts = corpus.vocabulary(min_count=2)
    assert (words, counts.tolist(), corpus.vocabulary(3)[0]) == (["the", "bank"], [2, 2], [])


def test_read_corpus_paragraph_unit_joins_lines(read_content):
    assert format_corpus(read_content(TEXT, unit="paragraph")) == "the café the bank हिन्दी भाषा ¶ naïve bank ¶"


@pytest.mark.parametrize(
    ("content", "name", "encoding"),
    [
        ("\ufeff" + TEXT, "bom.txt", "utf-8"),
        (TEXT.replace("\n", "\r\n"), "crlf.txt", "utf-8"),
        (TEXT.replace("\n", "\r"), "cr.txt", "utf-8"),
        (TEXT.rstrip(), "no final newline", "UTF8"),
        (unicodedata.normalize("NFD", TEXT), "decomposed.txt", "utf-8-sig"),
        (TEXT.encode("utf-16"), "wide.txt", "utf-16"),
        (gzip.compress(TEXT.encode(), mtime=0), "a.txt.gz", "utf-8"),
        (bz2.compress(TEXT.encode()), "a.BZ2", "utf-8"),
        (lzma.compress(TEXT.encode()), "a.xz", "utf-8"),
        (TEXT, "it's [a]=~é *.txt", "utf-8"),
    ],
    ids=range(10),
)
def test_read_corpus_is_invariant_to_encoding_and_compression(read_content, content, name, encoding):
    corpus = read_content(content, name, encoding=encoding)
    assert corpus.fingerprint == read_content(TEXT).fingerprint
    assert corpus.passages([0])[0][1:4] == (1, "", "The")
    assert corpus.passages([9])[0][1::2] == (6, "BANK")


@pytest.mark.parametrize("unit", ["line", "paragraph"])
@pytest.mark.parametrize(
    "tokenizer", [Tokenizer(), Tokenizer("whitespace", lowercase=False), Tokenizer(pattern=r"\w+|\.")]
)
@given(TEXTS, st.integers(1, 60))
def test_read_corpus_matches_reference_for_any_chunk_size(tmp_path_factory, tokenizer, unit, pieces, chunk_size):
    text = "two words " + " ".join(pieces)
    path = tmp_path_factory.mktemp("text") / "text.txt"
    path.write_bytes(text.encode())
    with (
        patch.object(documents, "CHUNK_SIZE", chunk_size),
        patch.object(chunking, "_MAX_UNSPLIT_LINE_LENGTH", 45),
        patch.object(layout, "TEXT_INDEX_INTERVAL", 3),
    ):
        corpus = read_corpus(path, tokenizer, unit=unit)
    assert decode_corpus(corpus) == tokenize_reference(text, tokenizer, unit)
    assert all(passage.word in text for passage in corpus.passages(np.flatnonzero(corpus.ids >= 0), width=2))


def test_word_table_shared_prefixes_get_distinct_ids(read_content):
    rng = random.Random(0)
    words = [
        "x" * rng.choice([0, 7, 8, 16]) + "".join(rng.choices("abcÉé", k=rng.randint(1, 9))) for _ in range(90_000)
    ]
    corpus = read_content(" ".join(words))
    expected = Counter(word.lower() for word in words).most_common()
    vocabulary = get_words(corpus)
    assert list(zip(vocabulary, corpus.counts.tolist(), strict=True)) == expected
    assert [vocabulary[token_id] for token_id in corpus.ids[:-1].tolist()] == [word.lower() for word in words]


@pytest.mark.parametrize("separator", [" ", ","])
def test_read_corpus_memory_is_independent_of_line_length(write_file, separator):
    peaks = []
    for repeats in (1, 15_000, 90_000):  # The first read loads the kernels.
        path = write_file(PROSE.replace(" ", separator) * repeats)
        tracemalloc.start()
        assert read_corpus(path, Tokenizer()).token_count == 17 * repeats
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no tokens"),
        ("... !\n", "no tokens"),
        ("one\nword\nper\nline\n", "unit=paragraph"),
        ("one\nword\nper\nline\nbut\nfor\ndon't\n" * 20, "unit=paragraph"),
        ("我们今天去河边的银行存钱，然后回家吃饭。\n" * 3, "Segment it first"),
        ("今日は川の近くの銀行に行きました。それから家に帰りました。", "Segment it first"),
        ("a b\nc " + "x" * 10_001, "line 2: .* limit of 10,000 bytes"),
        ("a b " + "x" * 2_000_000, "token length limit"),
        (b"a b\nc d\ncaf\xe9 e\n", r"text.txt, line 3 \(byte 11\).*encoding="),
        (TEXT.encode("utf-16"), "encoding=utf-16"),
        (b"PK\x03\x04 and so on", "zip"),
    ],
    ids=range(11),
)
def test_read_corpus_invalid_text_raises(read_content, content, message):
    with pytest.raises(MsembError, match=message):
        read_content(content)


@pytest.mark.parametrize(
    "text",
    [
        "我们 今天 去 河边 的 银行 存钱 。",
        "今日 は 川 の 近く の ショッピングセンター に 行き まし た",
        "a b",
        PROSE + "中华人民共和国",
    ],
)
def test_read_corpus_accepts_segmented_and_short_text(read_content, text):
    assert read_content(text).token_count == len(Tokenizer().tokenize(text))


def test_read_corpus_paragraph_unit_accepts_one_word_per_line(read_content):
    assert format_corpus(read_content("a\nb\n\nc\nd\n", unit="paragraph")) == "a b ¶ c d ¶"


def test_read_corpus_over_vocabulary_limit_raises(read_content, monkeypatch):
    monkeypatch.setattr(layout, "MAX_SURFACE_FORMS", 100)
    with pytest.raises(MsembError, match="limit of 100 distinct words"):
        read_content(" ".join(map(str, range(101))))
