import pytest

from msemb.analysis.collocations import find_collocations
from msemb.analysis.occurrences import sample_occurrences
from msemb.corpus import read_corpus
from tests.trained import MONEY_CONTEXT, RIVER_CONTEXT


def test_sample_occurrences_other_corpus_maps_word_ids(model):
    texts = [f"zzz zzz zzz {RIVER_CONTEXT}", f"{MONEY_CONTEXT} zzz", "zzz asport"]
    corpus = read_corpus(iter(texts), model.tokenizer)
    sample, absent = sample_occurrences(model, corpus, model.encode_text("bank amusic"), 10)
    examples = [sample.read_example(index) for index in range(len(sample.positions))]
    assert sorted(example.text for example in examples) == sorted(texts[:2])
    for example, sense in zip(examples, sample.senses, strict=True):
        assert example.word == "bank"
        assert model.disambiguate("bank", example.marked)[sense] == pytest.approx(example.probability, abs=1e-5)
    assert not len(absent.positions)


def sample_bank(model, texts):
    corpus = read_corpus(iter(texts), model.tokenizer)
    return next(sample_occurrences(model, corpus, model.encode_text("bank"), 100))


def test_select_examples_near_duplicates_rank_after_different_contexts(model):
    template = "ariver briver criver driver {} bank eriver friver griver hriver"
    different_text = "iriver jriver kriver lriver bank mriver nriver oriver priver"
    near_duplicates = [template.format(f"{letter}river") for letter in "abcdefgh"]
    sample = sample_bank(model, [*near_duplicates, different_text, *["qriver rriver " * 4 + "bank"] * 20])
    texts = [example.text for example in sample.select_examples(sample.senses[0], 50)]
    assert different_text in texts[:2] and len(texts) == len(set(texts)) == 10


def test_find_collocations_stops_at_punctuation_and_line_ends(model):
    texts = [f"Ariver Bank. Briver {letter}river\ncriver" for letter in "defgh"]
    sample = sample_bank(model, [*texts, "zzz " * 1000])
    assert [text for texts in find_collocations(sample, 2, 5) for text in texts] == ["ariver bank"]


def test_find_collocations_extends_to_the_whole_fixed_expression(model):
    texts = [f"{letter}river ariver bank briver criver {letter}river" for letter in "defgh"]
    sample = sample_bank(model, [*texts, "zzz " * 1000])
    assert [text for texts in find_collocations(sample, 2, 5) for text in texts] == ["ariver bank briver criver"]
