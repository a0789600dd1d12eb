import random
from collections import Counter
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pytest

import msemb
from msemb.corpus import Tokenizer, read_corpus
from msemb.training.pseudowords import choose_pairs, merge_ids, merge_vocabulary


def test_choose_pairs_gives_each_count_ratio_in_the_preferred_frequency_range():
    rng = random.Random(0)
    words = ["1914", *("".join(rng.choices(ascii_lowercase, k=9)) for _ in range(49_999))]
    counts = 4_000_000 // np.arange(1, 50_001)
    frequent_ids, rare_ids, ratios = choose_pairs(words, counts, 200, seed=1).numpy().T
    assert Counter(ratios) == {1: 50, 2: 50, 5: 50, 10: 50}
    assert counts[frequent_ids] / counts[rare_ids] == pytest.approx(ratios, rel=0.11)
    assert np.all((counts[frequent_ids] >= 1e-5 * counts.sum()) & (counts[frequent_ids] <= 1.1e-4 * counts.sum()))
    assert len({*frequent_ids, *rare_ids}) == 400
    assert choose_pairs(words, counts, 200, seed=2)[:, 0].tolist() != frequent_ids.tolist()


def test_choose_pairs_excludes_numbers_and_same_stem_words():
    with pytest.raises(msemb.MsembError, match="only 0 suitable pairs"):
        choose_pairs(["walk", "walked", "1914", "1918"], np.full(4, 100), 1, seed=1)


def test_merged_corpus_equals_text_with_words_replaced(small_train_settings):
    corpus = read_corpus(small_train_settings["corpus"], Tokenizer())
    original_ids, (original_words, original_counts) = np.array(corpus.ids), corpus.vocabulary(20)
    pairs = choose_pairs(original_words, original_counts, 8, seed=1)
    pseudowords, words, counts = merge_vocabulary(original_words, original_counts, pairs)
    token_ids = merge_ids(corpus, pseudowords)
    replacements = {member: word for word in words for member in word.split("+")}
    expected = [replacements.get(token) for token in Path(small_train_settings["corpus"]).read_text().split()]
    assert sum("+" in word for word in words) == 8 and None in expected
    assert [words[word_id] if word_id < len(words) else None for word_id in token_ids[token_ids >= 0]] == expected
    assert counts.tolist() == [expected.count(word) for word in words] == sorted(counts.tolist(), reverse=True)
    assert np.array_equal(token_ids[original_ids < 0], original_ids[original_ids < 0])
    assert np.array_equal(read_corpus(small_train_settings["corpus"], Tokenizer()).ids, original_ids)
