from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import msemb
from msemb.corpus import DOCUMENT_END, LINE_END
from msemb.kernels.repeats import mask_repeats
from msemb.training.data import TrainingData
from msemb.training.deduplication import estimate_copy_limits, remove_repeats
from tests.texts import generate_topic_corpus

BOILERPLATE = ["tickets", "for", "the", "show", "music1", "music2", "music3", "bank", "music4", "music5", "music6"]
SETTINGS = {"dim": 24, "threads": 1, "device": "cpu", "progress": False}


def encode_lines(lines):
    return np.array([token_id for line in lines for token_id in [*line, DOCUMENT_END]], np.int32)


@given(st.lists(st.lists(st.integers(0, 2), max_size=9), max_size=12), st.integers(2, 4), st.integers(1, 3))
def test_mask_repeats_matches_counter_of_ngrams(lines, ngram_length, max_copy_count):
    expected_lines, counts = [list(line) for line in lines], Counter()
    for line, masked_line in zip(lines, expected_lines, strict=True):
        for start in range(max(len(line) - ngram_length, 0) + 1):
            ngram = tuple(line[start : start + ngram_length])
            counts[ngram] += 1
            if counts[ngram] > max_copy_count:
                masked_line[start : start + len(ngram)] = [LINE_END] * len(ngram)
    cache = np.zeros(1 << 20, np.uint64)
    masked_ids = mask_repeats(encode_lines(lines), ngram_length, max_copy_count, LINE_END, cache)
    assert masked_ids.tolist() == encode_lines(expected_lines).tolist()


@pytest.mark.parametrize(
    ("line_count", "copy_count", "expected"),
    [(100, 1, (5, 1)), (10, 50, (50, 50)), (100, 50, (50, 10)), (2000, 8, (8, 1))],
)
def test_estimate_copy_limits_follows_typical_count_and_ignores_boilerplate(line_count, copy_count, expected):
    lines = np.random.default_rng(0).integers(1000, size=(line_count, 20)).tolist()
    assert estimate_copy_limits(encode_lines(lines * copy_count + [range(12)] * 5000)) == expected


def test_remove_repeats_counts_a_repeated_line_once(tmp_path, monkeypatch):
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path))
    token_ids = np.array([0, 1, 9, LINE_END] * 5 + [1, 2, DOCUMENT_END], np.int32)
    data = TrainingData(SimpleNamespace(), token_ids, list("abc"), torch.tensor([5, 6, 1]), torch.arange(3))
    distinct = remove_repeats(data, 1)
    assert distinct.word_counts.tolist() == [1, 2, 1]
    assert distinct.token_ids.tolist() == [0, 1, 9] + [LINE_END] * 17 + [1, 2, DOCUMENT_END]


def test_train_with_boilerplate_line_keeps_senses_shares_and_neighbors():
    lines = [line.words for line in generate_topic_corpus(2000, uniform=True, bank_probabilities=(0.4, 0.2))]
    model = msemb.train([tokens for line in lines for tokens in (line, *[BOILERPLATE] * 3)], sample=1e-2, **SETTINGS)
    np.testing.assert_allclose([sense.share for sense in model.senses("bank", examples=0)], [2 / 3, 1 / 3], atol=0.07)
    for sense, topic in enumerate(["river", "money"]):
        assert model.disambiguate("bank", f"{topic}1 {topic}2 bank {topic}3").argmax() == sense
        assert all(neighbor.word.startswith(topic) for neighbor in model.neighbors("bank", sense=sense, n=10))
    assert all(neighbor.word.startswith(("river", "money")) for neighbor in model.neighbors("bank", n=10))
    # A word that occurs only in the boilerplate keeps its count, and has a trained vector.
    assert model.word_counts[model.find_word_id("tickets")] == 6000
    assert model.neighbors("tickets", n=1)[0].word in ("for", "the", "show")


def test_train_with_few_lines_repeated_learns_vectors_and_senses():
    lines = [line.words for line in generate_topic_corpus(60, uniform=True)]
    model = msemb.train(lines * 40, **SETTINGS)
    assert all(neighbor.word.startswith("music") for neighbor in model.neighbors("music1", n=10))
    river, money = (model.disambiguate("bank", f"{topic}1 {topic}2 bank {topic}3") for topic in ("river", "money"))
    assert river.argmax() != money.argmax()
