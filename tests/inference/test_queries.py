import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import msemb
from msemb import MsembError
from msemb.embeddings.sense_vectors import NoContextWarning
from msemb.quantization import QuantizedTensor, quantize_rows
from tests.trained import MONEY_CONTEXT, RIVER_CONTEXT


def rank_words(model, vector, excluded_words=(), count=10):
    words = [word for word in model.words if word not in excluded_words]
    cosines = 1 - cdist([vector], [model.vector(word) for word in words], "cosine")[0]
    return [(words[row], None, pytest.approx(cosines[row], abs=1e-5)) for row in np.argsort(-cosines)[:count]]


def get_unit_vector(model, word):
    return model.vector(word) / np.linalg.norm(model.vector(word))


def list_labels(results):
    return [[neighbor.label for neighbor in neighbors] for neighbors in results]


@pytest.mark.parametrize(
    "convert",
    [np.array, list, lambda row: torch.tensor(row, requires_grad=True), lambda row: 1e-60 * row.astype(float)],
)
def test_neighbors_of_vector_rank_all_global_vectors(model, convert):
    vector = model.vector("bank")
    assert model.neighbors(convert(vector)) == rank_words(model, vector)


def test_neighbors_of_vector_among_senses_start_with_that_sense(model):
    first, *others = model.neighbors(model.vector("bank#1"), vectors="senses", n=4)
    assert first == ("bank", 1, pytest.approx(1))
    assert list_labels([others]) == list_labels([model.neighbors("bank#1", n=3)])


def test_neighbors_with_context_are_those_of_most_probable_sense(each_model):
    for context in RIVER_CONTEXT, MONEY_CONTEXT.split():
        sense = each_model.disambiguate("bank", context).argmax()
        assert each_model.neighbors("bank", context=context) == each_model.neighbors("bank", sense)
        assert np.array_equal(each_model.vector("bank", context=context), each_model.vector("bank", sense))


def test_neighbors_empty_context_warns_at_caller(model):
    with pytest.warns(NoContextWarning) as records:
        model.neighbors("bank", context="unheard bank")
    assert records[0].filename == __file__


def test_neighbors_analogy_sums_unit_vectors_and_excludes_terms(model):
    words = model.words[:3]
    first, second, third = (get_unit_vector(model, word) for word in words)
    assert model.neighbors(positive=words[:2], negative=words[2]) == rank_words(model, first + second - third, words)
    assert model.neighbors(words[0], negative=[3 * second]) == rank_words(model, first - 3 * second, words[:1])
    assert model.neighbors(positive=[words[0], (words[1], 0.5)]) == rank_words(model, first + second / 2, words[:2])


def test_neighbors_batch_matches_single_queries(model):
    analogy = {"positive": ["bank#0", "ariver"], "negative": ["amoney"]}
    items = [*model.words, "bank#1", model.vector("bank"), *model.words]
    expected = [*(model.neighbors(item, n=3) for item in items), model.neighbors(**analogy, n=3)]
    assert list_labels(model.neighbors(iter([*items, analogy]), n=3)) == list_labels(expected)
    matrix = np.array([model.vector("bank"), model.vector("ariver")])
    assert model.neighbors(matrix) == [rank_words(model, row) for row in matrix]
    assert list_labels(model.neighbors(np.array(model.words[:2]), n=3)) == list_labels(expected[:2])
    assert model.neighbors([]) == []
    contexts = [RIVER_CONTEXT, MONEY_CONTEXT]
    expected = [model.neighbors("bank", context=context) for context in contexts]
    assert list_labels(model.neighbors(["bank", "bank"], context=contexts)) == list_labels(expected)


def test_neighbors_of_vector_without_global_vectors_rank_senses(tmp_path):
    (tmp_path / "senses.txt").write_text("bank#0 1 0\nbank#1 -1 1\nriver#0 1 3\nriver#1 -1 0\n")
    model = msemb.load(tmp_path / "senses.txt")
    assert list_labels([model.neighbors([-2, 3])]) == [["bank#1", "river#0"]]
    assert model.neighbors("rivers", infer=True, n=1)[0].word == "river"


def test_vector_sense_name_stands_for_its_id(model):
    named = replace(model, lexicon=model.lexicon.replace_sense_names({model.find_word_id("bank"): [None, "river"]}))
    assert np.array_equal(named.vector("bank#River"), model.vector("bank#1"))
    assert named.neighbors("bank", "river") == model.neighbors("bank#1")
    assert named.similarity("bank#river", "ariver") == model.similarity("bank#1", "ariver")
    for infer in False, True:
        with pytest.raises(msemb.UnknownWordError, match="no sense named 'money'; its names are 'river'"):
            named.vector("bank#money", infer=infer)


@pytest.mark.parametrize(
    ("build_arguments", "message"),
    [
        (lambda dim: {}, "expected a word, a vector, or positive="),
        (lambda dim: {"word": np.ones(dim + 1)}, r"found shape \(\d+,\)"),
        (lambda dim: {"word": np.ones((1, 2, dim))}, r"found shape \(2, \d+\)"),
        (lambda dim: {"word": 3}, "found 3"),
        (lambda dim: {"word": [["bank"]]}, "expected a word or a vector"),
        (lambda dim: {"word": np.zeros(dim)}, "is zero"),
        (lambda dim: {"word": np.full(dim, np.nan)}, "NaN"),
        (lambda dim: {"word": np.ones(dim), "sense": 0}, "apply only to a word"),
        (lambda dim: {"positive": "bank", "negative": "bank"}, "is zero"),
        (lambda dim: {"positive": [("bank", "ariver")]}, "finite weight"),
        (lambda dim: {"word": "bank#0", "context": RIVER_CONTEXT}, "found both"),
        (lambda dim: {"word": ["bank"], "context": RIVER_CONTEXT}, "one for each query"),
        (lambda dim: {"word": [{"plus": "bank"}]}, "the key 'plus'"),
        (lambda dim: {"word": "bank", "n": 2.5}, "n=2.5"),
        (lambda dim: {"word": "bank", "vectors": "both"}, "expected global or senses"),
        (lambda dim: {"word": "banks", "sense": 1, "infer": True}, "has one sense"),
    ],
)
def test_neighbors_invalid_query_raises_specific_error(model, build_arguments, message):
    with pytest.raises(MsembError, match=message):
        model.neighbors(**build_arguments(model.dim))


def test_neighbors_quantized_vectors_match_dequantized_copy():
    table = quantize_rows(torch.randn(9000, 8, generator=torch.Generator().manual_seed(0)))
    quantized, dense = (
        msemb.Model.from_arrays(
            [f"word{index}" for index in range(len(vectors))],
            name="table",
            word_vectors=vectors,
            global_vectors=vectors,
            stored_sense_counts=np.zeros(len(vectors), int),
            sense_vectors=torch.zeros(0, 8),
        )
        for vectors in (table, table.dequantize())
    )
    quantized = pickle.loads(pickle.dumps(quantized))
    assert isinstance(quantized.lexicon.global_vectors, QuantizedTensor)
    queries = ["word1", "word8999#0", "word12x"]
    assert list_labels(quantized.neighbors(queries, infer=True)) == list_labels(dense.neighbors(queries, infer=True))


def test_vector_phrase_with_spaces_finds_imported_term(tmp_path):
    (tmp_path / "terms.txt").write_text("new_york 1 0\nboston 1 1\n")
    model = msemb.load(tmp_path / "terms.txt")
    assert model.vector("New  York").tolist() == [1, 0]
    assert model.neighbors("new york") == [("boston", None, pytest.approx(0.5**0.5))]
