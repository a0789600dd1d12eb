import gzip
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from msemb.corpus import Passage, Tokenizer, read_corpus
from tests.corpus.reference import get_words

TEXT = "First line.\r\n\r\n“The Bank,” she said (twice).\r\nLast bank\r\n"


def test_passages_return_original_text_within_line(write_file):
    path = write_file(TEXT)
    corpus = read_corpus(path, Tokenizer())
    assert corpus.passages(corpus.occurrences(get_words(corpus).index("bank"))) == [
        Passage(str(path), 3, "“The ", "Bank", ",” she said (twice)."),
        Passage(str(path), 4, "Last ", "bank", ""),
    ]
    assert corpus.passages([5], width=1)[0][2:] == ("Bank,” ", "she", " said")


def test_passages_in_paragraph_join_lines_and_locate_target(read_content):
    assert read_content(TEXT, unit="paragraph").passages([8], width=1)[0][1:] == (4, "twice). ", "Last", " bank")


def test_passages_in_long_line_match_position(read_content):
    corpus = read_content("".join(f"Wörd{number}, " for number in range(60_000)))
    for position in (1, 63, 64, 65, 25_000, 59_998):
        expected = (1, f"Wörd{position - 1}, ", f"Wörd{position}", f", Wörd{position + 1}")
        assert corpus.passages([position], width=1)[0][1:4] == expected[:3]
        assert corpus.passages([position], width=1)[0].right.startswith(expected[3])


def test_passages_of_changed_or_missing_file_fall_back_to_tokens(write_file):
    path = write_file(TEXT)
    corpus = read_corpus(path, Tokenizer())
    expected = [Passage(str(path), 3, "the ", "bank", " she said twice")]
    write_file(TEXT.replace("she", "Tom"))
    assert corpus.passages([4]) == expected
    path.unlink()
    assert corpus.passages([4]) == expected


def test_passages_of_compressed_file_come_from_cache(write_file):
    paths = [write_file(gzip.compress(text.encode()), f"{name}.gz") for name, text in (("a", TEXT), ("b", "One More."))]
    corpus = read_corpus(paths, Tokenizer())
    paths[1].unlink()
    assert corpus.passages([13]) == [Passage(str(paths[1]), 1, "One ", "More", ".")]


def test_occurrences_return_all_positions_of_word(read_content):
    corpus = read_content("a b a c\n" * 70_000)
    assert np.array_equal(corpus.occurrences(0), np.flatnonzero(corpus.ids == 0))


@pytest.mark.parametrize("position", [-1, 2, 99])
def test_passages_at_non_token_position_raise(read_content, position):
    with pytest.raises(IndexError):
        read_content(TEXT).passages([position])


def test_passages_batch_opens_each_file_once_and_keeps_order(write_file):
    paths = [write_file("A B C", "1.txt"), write_file(gzip.compress(b"D E"), "2.gz"), write_file("F G", "3.txt")]
    corpus = read_corpus([*paths, write_file(gzip.compress(b"H I"), "4.gz")], Tokenizer())
    with patch.object(Path, "open", autospec=True, side_effect=Path.open) as open_spy:
        passages = corpus.passages([8, 0, 11, 4, 2, 7, 0])
    assert "".join(passage.word for passage in passages) == "GAIDCFA"
    assert open_spy.call_count == 3  # The two compressed files share one text file in the cache.
