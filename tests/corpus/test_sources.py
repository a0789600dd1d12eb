import io
import os
import sys
import threading

import pytest

from msemb.corpus import Tokenizer, read_corpus, reopen_corpus
from msemb.errors import MsembError
from tests.corpus.reference import format_corpus, get_words


def read_formatted(source, **settings):
    return format_corpus(read_corpus(source, Tokenizer(), **settings))


def test_multiple_files_are_separate_documents_without_hidden_files(write_file, tmp_path):
    first, second = write_file("a b", "texts/1.txt"), write_file("c d", "texts/more/2.txt")
    write_file("", "texts/empty.txt")
    write_file("x y", "texts/.hidden")
    directory = tmp_path / "texts"
    for source in (
        directory,
        f"{directory}/**/*.txt",
        [str(first), str(second)],
        {first, second},
        iter([second, first]),
    ):
        assert read_formatted(source, unit="paragraph") == "a b ¶ c d ¶"
    corpus = read_corpus([second, directory], Tokenizer())
    assert [corpus.get_location(position) for position in (0, 3)] == [(str(second), 1), (str(first), 1)]


@pytest.mark.parametrize("names", [["my notes.txt"], ["data/a", "data/b"], ["part-1", "part-2"], ["~/no such/path"]])
def test_list_of_missing_paths_raises(names):
    with pytest.raises(MsembError, match="no such file"):
        read_formatted(names)


def test_list_with_one_existing_file_is_read_as_paths(write_file):
    with pytest.raises(MsembError, match="second one: no such file"):
        read_formatted([str(write_file("a b")), "second one", "third one"])


def test_iterable_strings_are_lines_or_documents():
    assert (
        read_formatted(["A b.", "and/or c", "", "d e", "f g\n\nh i", "j k"])
        == "a b | and or c ¶ d e ¶ f g | h i ¶ j k ¶"
    )


def test_open_file_gives_same_tokens_as_path(write_file):
    path = write_file("a b\nc d\n\ne f")
    with path.open() as lines:
        assert read_formatted(lines, unit="paragraph") == read_formatted(path, unit="paragraph")


def test_iterable_token_lists_are_not_retokenized():
    corpus = read_corpus(iter([["New York", "IL-2", "\n", "Cafe\u0301"], "A text, too", ("x", ".")]), Tokenizer())
    assert get_words(corpus) == ["new york", "il-2", "café", "a", "text", "too", "x", "."]
    assert [passage[1:] for passage in corpus.passages([1, 5])] == [
        (1, "New York ", "IL-2", " Cafe\u0301"),
        (2, "A ", "text", ", too"),
    ]


def test_generator_is_reopened_from_cache():
    corpus = read_corpus((f"Line number {number}." for number in range(30_000)), Tokenizer())
    assert corpus.token_count == 90_000
    assert "Line" not in str(corpus.origin)
    assert reopen_corpus(corpus.origin).passages([4 * 29_999])[0][1:] == (30_000, "", "Line", " number 29999.")


def test_iterable_mappings_are_records():
    assert read_formatted([{"body": "a b"}, {"body": "c d"}], text_field="body") == "a b ¶ c d ¶"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (["a b", None], "item 2: expected a text"),
        ([[1, 2]], "item 1: expected a text"),
        ([["a", "b\nc"]], "line break"),
        ({"a b": 1}, "found a dict"),
        (12, "found a int"),
        ([], "no tokens"),
        (["just", "some", "words"], "unit=paragraph"),
    ],
)
def test_invalid_iterable_raises(source, message):
    with pytest.raises(MsembError, match=message):
        read_formatted(source)


@pytest.mark.parametrize("settings", [{"encoding": "klingon"}, {"encoding": "base64"}])
def test_invalid_encoding_raises_with_setting_name(settings):
    with pytest.raises(MsembError, match=f"{next(iter(settings))}="):
        read_formatted(["a b"], **settings)


def test_standard_input_bypasses_cache(monkeypatch):
    for text, expected in ((b"a b", "a b ¶"), (b'{"text": "c d"}', "c d ¶")):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text))))
        assert read_formatted("-") == expected


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
def test_named_pipe_gives_original_passages(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["From a Pipe."], daemon=True).start()
    assert read_corpus(pipe, Tokenizer()).passages([2])[0][2:] == ("From a ", "Pipe", ".")
