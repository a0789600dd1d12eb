import csv
import gzip
import io
import pickle
import tracemalloc
import zipfile
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import msemb
from msemb import MsembError

WORDS = ["the", "café", "c#", "2020"]
VECTORS = np.array([[0.5, -1, 2], [0.25, 1e-5, 3], [1, 2, 3], [-0.125, 0, 7.5]], np.float32)
GLOVE_TEXT = "the 0.5 -1 2\ncafé 0.25 1e-05 3\nc# 1 2 3\n2020 -0.125 0 7.5\n"
WORD2VEC_TEXT = "4 3\n" + GLOVE_TEXT
MSSG_TEXT = "2 2\nbank 2\n1 1\n1 0\n2 0\n0 1\n0 2\ncafé 1\n3 4\n5 6\n7 8\n"


def encode_binary(words=WORDS, vectors=VECTORS, terminator=b"\n", encoding="utf-8"):
    rows = (word.encode(encoding) + b" " + row.tobytes() + terminator for word, row in zip(words, vectors, strict=True))
    return b"%d %d\n" % vectors.shape + b"".join(rows)


@pytest.fixture(scope="module")
def load_content(tmp_path_factory):
    directory = tmp_path_factory.mktemp("vectors")

    def load_content(content, name="v.txt", **options):
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return msemb.load(directory / name, **options)

    return load_content


def stack_vectors(model):
    return np.array([model.vector(word) for word in model.words])


TEXT_TRANSFORMS = {
    "unchanged": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no final newline": str.rstrip,
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "indented": lambda text: "  " + text.replace("\n", "\n  "),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "padded cells": lambda text: text.replace(" ", " \t "),
    "repeated spaces": lambda text: text.replace(" ", "   "),
    "decomposed accents": lambda text: normalize("NFD", text),
}


@pytest.mark.parametrize("transform", TEXT_TRANSFORMS.values(), ids=TEXT_TRANSFORMS)
def test_load_text_variant_gives_same_vectors(load_content, transform):
    for text in WORD2VEC_TEXT, GLOVE_TEXT:
        model = load_content(transform(text))
        assert model.words == WORDS and np.array_equal(stack_vectors(model), VECTORS)
    model = load_content(transform(MSSG_TEXT))
    assert model.words == ["bank", "café"] and model.lexicon.centroids.tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize(
    ("content", "name", "encoding"),
    [
        (encode_binary(), "v.bin", "utf-8"),
        (encode_binary(terminator=b""), "v.txt", "utf-8"),
        (encode_binary(encoding="latin-1"), "v", "latin-1"),
        (gzip.compress(encode_binary()), "v.bin.gz", "utf-8"),
        (gzip.compress(WORD2VEC_TEXT.encode()), "v.vec.gz", "utf-8"),
        (WORD2VEC_TEXT.encode("utf-16"), "v.bin", "utf-16"),
        (WORD2VEC_TEXT.encode("cp1252"), "v.txt", "cp1252"),
    ],
    ids=range(7),
)
def test_load_any_file_name_detects_format_from_content(load_content, content, name, encoding):
    model = load_content(content, name, encoding=encoding)
    assert model.words == WORDS and np.array_equal(stack_vectors(model), VECTORS)


@given(
    st.tuples(st.integers(1, 6), st.integers(1, 5)).flatmap(
        lambda shape: arrays(np.float32, shape, elements=st.floats(allow_nan=False, allow_infinity=False, width=32))
    ),
    st.sampled_from([b"", b"\n"]),
)
def test_load_finite_floats_is_exact(load_content, vectors, terminator):
    words = [f"w{row}" for row in range(len(vectors))]
    lines = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, vectors, strict=True))
    for content in "".join(lines), encode_binary(words, vectors, terminator):
        assert np.array_equal(stack_vectors(load_content(content)), vectors)


@pytest.mark.parametrize("terminator", [b"", b"\n"])
@pytest.mark.parametrize("rows", [[[0.625]], [[0.65], [0.65]], [[0.65, 0.65]], [[0, 0.625]]])
def test_load_binary_with_printable_floats_is_detected_as_binary(load_content, rows, terminator):
    vectors = np.array(rows, np.float32)
    content = encode_binary(["a", "b"][: len(rows)], vectors, terminator)
    assert np.array_equal(stack_vectors(load_content(content)), vectors)


def test_load_text_with_binary_record_length_is_detected_as_text(load_content):
    assert load_content("1 1\na 0.25\n").vector("a").tolist() == [0.25]
    assert load_content("1 1\na b 12\n").vector("a b").tolist() == [12]
    with pytest.raises(MsembError, match="expected a number"):
        load_content("1 2\na 1.0 abcd\n")


@pytest.mark.parametrize("header", ["", "6 2\n"])
def test_load_words_with_spaces_and_hashes_preserves_words(load_content, header):
    words = [". . .", "a\u00a0b", "\u00a0", "route 66", "issue#1", "#"]
    model = load_content(header + "".join(f"{word} 0.5 {row}.5\n" for row, word in enumerate(words)))
    assert model.words == words and stack_vectors(model)[:, 1].tolist() == [row + 0.5 for row in range(6)]


@pytest.mark.parametrize("blank", ["", "\u00a0"])
def test_load_blank_word_is_not_detected_as_mssg(load_content, blank):
    assert load_content(f"2 2\na 1 2\n{blank} 3 4\n").words == ["a", blank]


@pytest.mark.parametrize(
    ("text", "centroids"),
    [
        (MSSG_TEXT, [[2, 0], [0, 2]]),
        (MSSG_TEXT.replace("2 2\n", "2 2 2 0\n", 1), [[2, 0], [0, 2]]),
        ("2 2 2 1\nbank 2\n1 1\n1 0\n0 1\ncafé 1\n3 4\n5 6\n", None),
    ],
)
def test_load_mssg_header_variant_reads_senses_and_centroids(load_content, text, centroids):
    model = load_content(gzip.compress(text.encode("iso-8859-15")), "v.gz", encoding="iso-8859-15")
    labels = ["bank", "bank#0", "bank#1", "café", "café#0"]
    assert [model.vector(label).tolist() for label in labels] == [[1, 1], [1, 0], [0, 1], [3, 4], [5, 6]]
    assert model.lexicon.centroids is None if centroids is None else model.lexicon.centroids.tolist() == centroids
    # The context is café's global vector, whose cosines with the centroids are 0.6 and 0.8.
    assert model.disambiguate("bank", "café bank") == pytest.approx([1 / 3, 2 / 3])


def test_load_released_mssg_vectors_has_expected_shape(shared_directory):
    model = msemb.load(shared_directory / "benchmarks/mssg-vectors/50D30K_300small_size.txt")
    assert (len(model), model.dim, len(model.senses(model.words[-1]))) == (300, 50, 3)


def test_load_unordered_sense_labels_groups_by_word(load_content):
    model = load_content("bank#1 0 1\nriver 3 4\nbank 1 1\nbank#0 1 0\n")
    assert model.words == ["bank", "river"] and model.vector("bank", 1).tolist() == [0, 1]
    assert model.disambiguate("bank", "river bank") == pytest.approx([1 / 3, 2 / 3])
    assert "holds no corpus" in repr(model.senses("bank"))


def test_lookup_in_cased_vocabulary_prefers_exact_match(load_content):
    model = load_content("Apple 1 0\napple 0 1\npie 1 1\n")
    assert [model.vector(word).tolist() for word in ("Apple", "APPLE", "Pie")] == [[1, 0], [0, 1], [1, 1]]


@pytest.mark.parametrize("delimiter", [",", ";", "\t", " "])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize("header", [None, ["", 0, 1, 2], ["word", 0, 1, 2], ["word", "V1", "V2", "V3"]])
@given(st.lists(st.text("ab,;\"\\'é", min_size=1, max_size=4), max_size=4, unique=True))
def test_load_table_from_csv_writer_restores_words(load_content, delimiter, quoting, header, special_words):
    words = ["the", "nan", "new york", "2020", "of", *special_words]
    vectors = np.random.default_rng(0).normal(size=(len(words), 3)).astype(np.float32)
    rows = [[word, *vector] for word, vector in zip(words, vectors.tolist(), strict=True)]
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows([header] * bool(header) + rows)
    model = load_content(text.getvalue())
    assert model.words == words and np.array_equal(stack_vectors(model), vectors)


TABLES = {
    "write.table": '"V1" "V2"\n"a" 0.5 1e-04\n"\\"" -1 2\n"," 3 4.5\n',
    "write.table with row numbers": '"word" "V1" "V2"\n"1" "a" 0.5 1e-04\n"2" "\\"" -1 2\n"3" "," 3 4.5\n',
    "write.csv with row numbers": '"","word","V1","V2"\n"1","a",0.5,1e-04\n"2","""",-1,2\n"3",",",3,4.5\n',
    "write.csv2": '"";"V1";"V2"\n"a";0,5;1e-04\n"""";-1;2\n",";3;4,5\n',
    "every cell quoted": '"word","0","1"\n"a","0.5","0.0001"\n"""","-1","2"\n",","3","4.5"\n',
    "pandas with 2 dimensions": '\t0\t1\na\t0.5\t0.0001\n""""\t-1\t2\n,\t3\t4.5\n',
    "unquoted with empty cells": 'a,0.5,0.0001,,\n,,,,\n",-1,2,,\n,,3,4.5,,\n',
    "tabs and decimal commas": '\t0\t1\na\t0,5\t0,0001\n""""\t-1\t2\n,\t3\t4,5\n',
    "tabs and decimal commas, no header": 'a\t0,5\t0,0001\n""""\t-1\t2\n,\t3\t4,5\n',
    "tabs and every cell quoted, no header": '"a"\t"0.5"\t"0.0001"\n""""\t"-1"\t"2"\n","\t"3"\t"4.5"\n',
    "float column names": ',0.0,1.0\na,0.5,0.0001\n"""",-1,2\n",",3,4.5\n',
    "GloVe": 'a 0.5 0.0001\n" -1 2\n, 3 4.5\n',
}


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_load_table_dialect_gives_same_vectors(load_content, text):
    model = load_content(text)
    assert model.words == ["a", '"', ","]
    assert np.array_equal(stack_vectors(model), np.float32([[0.5, 1e-4], [-1, 2], [3, 4.5]]))


@pytest.mark.parametrize(
    ("header", "words"), [("", ["a", '"a"', "b"]), ("", ["17", "4", "9"]), ("3 1\n", ["0", "1", "2"])]
)
def test_load_literal_quotes_or_node_ids_are_words(load_content, header, words):
    assert load_content(header + "".join(f"{word} 0.5\n" for word in words)).words == words


def test_load_zip_with_one_file_reads_it(load_content):
    for content in WORD2VEC_TEXT, encode_binary():
        with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
            file.writestr("v.vec", content)
        assert np.array_equal(stack_vectors(load_content(archive.getvalue(), "v.vec.zip")), VECTORS)


@pytest.mark.parametrize("skipped_word", ["кот".encode(), "длинный".encode()[:-1]], ids=["duplicate", "truncated"])
@pytest.mark.parametrize("row_template", [b"%s %d.5\n", b"%s 1\n%d.5\n7\n8\n", None], ids=["text", "mssg", "binary"])
def test_load_duplicate_or_truncated_word_is_skipped_and_counted(load_content, caplog, skipped_word, row_template):
    words = ["кот".encode(), skipped_word, "дом".encode()]
    rows = [
        row_template % (word, row) if row_template else word + b" " + np.float32(row + 0.5).tobytes()
        for row, word in enumerate(words)
    ]
    model = load_content(b"3 1\n" + b"".join(rows))
    assert model.words == ["кот", "дом"] and stack_vectors(model).tolist() == [[0.5], [2.5]]
    assert "skipped rows: 1" in caplog.text


@pytest.mark.parametrize(
    ("separator", "suffixes"),
    [("#", ["1", "2"]), ("_", ["NOUN", "VERB"]), ("|", ["NOUN", "VERB"]), ("%", ["1:05", "2:38"])],
)
def test_load_foreign_sense_keys_are_senses_with_suggested_separator(load_content, caplog, separator, suffixes):
    keys = [f"dog{separator}{suffixes[0]}", f"new_york{separator}{suffixes[0]}", f"dog{separator}{suffixes[1]}"]
    text = "".join(f"{key} {row}.5\n" for row, key in enumerate(keys))
    assert load_content(text).words == keys and f"sense_separator='{separator}'" in caplog.text
    model = load_content(text, sense_separator=separator)
    assert model.words == ["dog", "new_york"]
    assert [model.vector(label)[0] for label in ("dog#0", "new_york", "dog#1")] == [0.5, 1.5, 2.5]


def test_load_few_sense_rows_keep_other_global_vectors(load_content):
    model = load_content("cat 1 0.5\ncpu#0 2 0\ncpu#1 0 4\ndog 3 4\n")
    labels = ["cat", "dog", "cpu", "cpu#1"]
    assert model.lexicon.has_global_vectors
    assert [model.vector(label).tolist() for label in labels] == [[1, 0.5], [3, 4], [1, 2], [0, 4]]


@pytest.mark.parametrize("format", ["word2vec", "word2vec_binary", "mssg"])
def test_load_max_words_keeps_first_words_with_their_senses(model, tmp_path, format):
    model.export(tmp_path / "v", format)
    word_count = model.words.index("bank") + 2
    limited = msemb.load(tmp_path / "v", max_words=word_count)
    assert limited.words == model.words[:word_count]
    assert all(np.array_equal(limited.vector(label), model.vector(label)) for label in ("bank", "bank#0", "bank#1"))
    assert msemb.load(tmp_path / "v", max_words=10**6).words == model.words


def test_load_max_words_ignores_errors_after_the_limit(load_content):
    for content in WORD2VEC_TEXT[:-5], GLOVE_TEXT[:-5], encode_binary()[:-5]:
        assert np.array_equal(stack_vectors(load_content(content, max_words=2)), VECTORS[:2])
    with pytest.raises(MsembError, match="max_words=0: expected a positive integer"):
        load_content(GLOVE_TEXT, max_words=0)


INVALID_FILES = [
    (WORD2VEC_TEXT.replace("7.5", "nan"), "line 5: the vector of '2020' contains NaN"),
    (WORD2VEC_TEXT.replace("7.5", "1e99"), "line 5: the vector of '2020' contains NaN or infinity"),
    (encode_binary(vectors=VECTORS * np.float32("nan")), "word 1: the vector of 'the' contains NaN"),
    (MSSG_TEXT.replace("7 8", "7 NaN"), "line 11: the vector of 'café' contains NaN"),
    (WORD2VEC_TEXT.replace("4 3", "5 3"), "line 5: the file ends after 4 of the 5 words"),
    (encode_binary()[:-5], "word 4: the file ends after 3 of the 4 words"),
    (MSSG_TEXT.removesuffix("7 8\n"), "line 10: the file ends after 1 of the 2 words"),
    (GLOVE_TEXT[:-5], "line 4: expected a word and 3 numbers, found 2"),
    (WORD2VEC_TEXT.replace("4 3", "3 3"), "line 5: the file has more than the 3 words"),
    (encode_binary().replace(b"4 3", b"3 3"), "word 4: the file has more than the 3 words"),
    (WORD2VEC_TEXT.replace("4 3", "4 2"), "line 2: expected a word and 2 numbers, found 3"),
    (WORD2VEC_TEXT.replace("c# ", "c#\tnote\t"), "line 4: .*an extra column"),
    (WORD2VEC_TEXT.replace("0.25", "0,25"), "line 3: expected a number, such as -0.25, found '0,25'"),
    (MSSG_TEXT.replace("0 1\n", ""), "line 7: expected a number"),
    (WORD2VEC_TEXT.encode("latin-1"), "line 3: .*encoding="),
    (encode_binary(encoding="latin-1"), "word 2: .*encoding="),
    (WORD2VEC_TEXT.encode("utf-16"), "encoding=utf-16"),
    ("", "is empty"),
    ("just some text\n", "line 1: expected a header"),
    (b"\x93NUMPY\x01\0", "a NumPy matrix, which has no words"),
    ("-0.3\t0.9\t0.7\n0.4\t0.7\t0.4\n", "has no words"),
    (",0.5,0.25\n,0.75,0.5\n", "has no words"),
    ("-3 9 7\n4 7 4\n", "has no words"),
    (",0,1\n0,0.5,0.25\n1,0.75,0.5\n", "has no words"),
    ('"V1" "V2"\n"1" 0.5 0.25\n"2" 0.75 0.5\n', "has no words"),
    ("V1,V2,V3\n0.5,0.25,0.1\n0.75,0.5,0.2\n", "has no words"),
    ("word,count,V1,V2\na,7,0.5,0.25\nb,5,0.75,0.5\n", "line 1: the column 'count'"),
    ("a,NOUN,0.5,0.25\nb,VERB,0.75,0.5\n", "line 1: expected one column before the numbers"),
    ("a,0.5,0.25\nb,0.5,0.5\nc,0.1,0.75,0.5\n", "line 3: expected a word and 2 numbers"),
    ("a,0.5,0.25\nb,0.5,0.5\nc,,0.5\n", "line 3: expected a word and 2 numbers"),
    ("a\t0.5,0.25,0.1\nb\t0.5,0.5,0.2\n", "line 1: expected a word"),
    ('"a" NA NA\n"b" 0.5 0.5\n"c" 0.5 0.5\n', "line 1: expected a number"),
    (pickle.dumps({}), "a pickle"),
    (b"\xba\x16\x4f\x2f\x0c\0\0\0", r"use its \.vec file"),
]


@pytest.mark.parametrize(("content", "message"), INVALID_FILES, ids=[message for _, message in INVALID_FILES])
def test_load_invalid_file_reports_location(load_content, content, message):
    with pytest.raises(MsembError, match=f"v.txt.*{message}"):
        load_content(content)


OVERSIZED_FILES = [
    ("99999999999 300\na 1\n", "outside the limits"),
    ("10 99999999999\na 1\n", "outside the limits"),
    (b"99999999999 300\na " + bytes(1200), "outside the limits"),
    (b"10000000 300\na " + bytes(1200), "ends after 1 of the 10,000,000"),
    ("10000000 300\na" + " 1" * 300, "ends after 1 of the 10,000,000"),
    ("1 2 3 0\nbank 999999999\n1 1\n", "number of senses, from 1 to 256"),
    ("a" * 20_000 + " 1 2\n", "limit of 10,000 characters"),
    ("1 2\n" + "1" * 30_000_000, "limit of 1,048,576 characters"),
]


@pytest.mark.parametrize(("content", "message"), OVERSIZED_FILES, ids=range(len(OVERSIZED_FILES)))
def test_load_oversized_file_fails_with_bounded_memory(tmp_path, content, message):
    (tmp_path / "v").write_bytes(content.encode() if isinstance(content, str) else content)
    load = msemb.load  # Resolve the lazy import before tracing starts.
    tracemalloc.start()
    with pytest.raises(MsembError, match=message):
        load(tmp_path / "v")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 10_000_000
