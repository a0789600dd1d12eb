import numpy as np
import pytest

from msemb.corpus import read_corpus
from msemb.tagging.assignment import assign_senses, build_id_map
from tests.trained import MONEY_CONTEXT, RIVER_CONTEXT

# `zzz` is the most frequent word here and unknown to the model, so no corpus id equals the model's.
OTHER_TEXTS = [
    MONEY_CONTEXT.replace(" ", " zzz "),
    "bank",
    f"{'zzz ' * 60}{RIVER_CONTEXT}",
    RIVER_CONTEXT.replace(" ", " zzz " * 12),
]


def test_assign_senses_other_corpus_matches_tag(each_model):
    corpus = read_corpus(iter(OTHER_TEXTS), each_model.tokenizer)
    token_ids, id_map = np.asarray(corpus.ids), build_id_map(each_model, corpus)
    expected = [token for tokens in each_model.tag(OTHER_TEXTS) for token in tokens]
    senses, probabilities = assign_senses(each_model, token_ids, id_map=id_map)
    assert senses[token_ids >= 0].tolist() == [token.sense or 0 for token in expected]
    assert probabilities[token_ids >= 0] == pytest.approx([token.probability or 1 for token in expected], abs=1e-5)
    assert not senses[token_ids < 0].any()


def test_assign_senses_sparse_positions_match_whole_stream(each_model):
    corpus = read_corpus(iter(OTHER_TEXTS), each_model.tokenizer)
    token_ids, id_map = np.asarray(corpus.ids), build_id_map(each_model, corpus)
    positions = corpus.occurrences(corpus.vocabulary(1)[0].index("bank"))[::-1]
    expected = assign_senses(each_model, token_ids, id_map=id_map)
    actual = assign_senses(each_model, token_ids, positions, id_map=id_map)
    assert np.array_equal(actual.senses, expected.senses[positions])
    assert actual.probabilities == pytest.approx(expected.probabilities[positions], abs=1e-5)


def test_assign_senses_stream_without_final_boundary_ends_context(model):
    token_ids = np.array(model.encode_text("amoney " * 20 + "bank ariver"))
    actual = assign_senses(model, token_ids, np.array([20]))
    assert actual.probabilities[0] == pytest.approx(model.disambiguate("bank", "amoney " * 20 + "bank ariver").max())


def test_assign_senses_empty_stream_returns_empty_arrays(model):
    assert [len(values) for values in assign_senses(model, np.zeros(0, np.int32))] == [0, 0]


def test_build_id_map_training_corpus_returns_none(model):
    assert build_id_map(model, model.corpus) is None
