import logging
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist, cosine

import msemb
from msemb import MsembError
from msemb.embeddings.sense_vectors import NoContextWarning
from tests.texts import generate_topic_lines
from tests.trained import MONEY_CONTEXT, RIVER_CONTEXT


def test_disambiguate_two_meanings_returns_different_senses(each_model):
    river, money = each_model.disambiguate("bank", RIVER_CONTEXT), each_model.disambiguate("bank", MONEY_CONTEXT)
    assert river.argmax() != money.argmax()
    assert river.sum() == pytest.approx(1) and len(river) == len(each_model.senses("bank"))


def test_senses_ids_start_at_zero_in_descending_share_order(each_model):
    senses = each_model.senses("bank")
    shares = [sense.share for sense in senses]
    assert [sense.id for sense in senses] == list(range(len(senses)))
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1)


def test_disambiguate_empty_context_returns_shares(each_model):
    shares = [sense.share for sense in each_model.senses("bank")]
    with pytest.warns(NoContextWarning, match="'bank' has no in-vocabulary word"):
        assert each_model.disambiguate("bank", "unheard bank") == pytest.approx(shares)


def test_disambiguate_marked_target_or_token_list_matches_tag(model):
    text = f"{RIVER_CONTEXT} {MONEY_CONTEXT}"
    first, second = (token for token in model.tag(text) if token.word == "bank")
    assert model.disambiguate("bank", text).max() == pytest.approx(first.probability)
    assert model.disambiguate("Bank", text.upper().split()).max() == pytest.approx(first.probability)
    marked = f"{text[: second.start]}<b> banks </b>{text[second.end :]}"
    assert model.disambiguate("bank", marked)[second.sense] == pytest.approx(second.probability)


def test_disambiguate_long_context_without_word_raises(model):
    with pytest.raises(MsembError, match="<b>word</b>"):
        model.disambiguate("bank", "ariver " * 30)


@pytest.mark.parametrize("count", [0, 5, 1000])
def test_neighbors_of_sense_rank_other_words_by_nearest_sense(each_model, count):
    cosines = {}
    for word in set(each_model.words) - {"bank"}:
        vectors = [
            each_model.vector(word, sense) for sense in range(len(each_model.disambiguate(word, "ariver amoney")))
        ]
        cosines[word] = 1 - cdist([each_model.vector("bank", 1)], vectors, "cosine")[0]
    neighbors = each_model.neighbors("bank", sense=1, n=count)
    top_cosines = sorted((values.max() for values in cosines.values()), reverse=True)[:count]
    assert [neighbor.similarity for neighbor in neighbors] == pytest.approx(top_cosines, abs=1e-5)
    assert len({neighbor.word for neighbor in neighbors}) == len(neighbors)
    for neighbor in neighbors:
        assert cosines[neighbor.word][neighbor.sense or 0] == pytest.approx(neighbor.similarity, abs=1e-5)
        assert (neighbor.sense is None) == (len(cosines[neighbor.word]) == 1)


def test_neighbors_large_vocabulary_are_exact(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(6000, 4)).round(3)
    (tmp_path / "v.txt").write_text(
        "".join(f"w{index} {' '.join(map(str, row))}\n" for index, row in enumerate(vectors))
    )
    expected = cdist(vectors[:1], vectors, "cosine")[0].argsort()[1:11]
    assert [neighbor.word for neighbor in msemb.load(tmp_path / "v.txt").neighbors("w0")] == [
        f"w{index}" for index in expected
    ]


def test_similarity_each_measure_matches_definition(model):
    cosines = 1 - cdist(*([model.vector(word, sense) for sense in (0, 1)] for word in ("bank", "bank")), "cosine")
    river, money = model.disambiguate("bank", RIVER_CONTEXT), model.disambiguate("bank", MONEY_CONTEXT)
    assert model.similarity("bank", "ariver") == pytest.approx(
        1 - cosine(model.vector("bank"), model.vector("ariver")), abs=1e-5
    )
    assert model.similarity("bank", "bank", "avg_sim") == pytest.approx(cosines.mean(), abs=1e-5)
    assert model.similarity("bank", "bank", contexts=(RIVER_CONTEXT, MONEY_CONTEXT)) == pytest.approx(
        cosines[0, 1], abs=1e-5
    )
    assert model.similarity("bank", "bank", "avg_sim_c", (RIVER_CONTEXT, MONEY_CONTEXT)) == pytest.approx(
        river @ cosines @ money, abs=1e-5
    )


def test_similarity_sense_label_stands_for_its_word(model, tmp_path):
    def compute_cosine(first, second):
        return pytest.approx(1 - cosine(model.vector(first), model.vector(second)), abs=1e-5)

    assert model.similarity("bank#0", "bank#1") == compute_cosine("bank#0", "bank#1")
    assert model.similarity("ariver", "bank#1") == compute_cosine("ariver", "bank#1")
    assert model.similarity("bank#1", "bank#0", "max_sim") == compute_cosine("bank#0", "bank#1")
    assert model.similarity("bank#1", "bank", "max_sim") == pytest.approx(1)
    river = f"bank#{model.disambiguate('bank', RIVER_CONTEXT).argmax()}"
    for label in "bank#0", "bank#1":
        assert model.similarity(label, "bank", contexts=("", RIVER_CONTEXT)) == compute_cosine(label, river)
    model.export(tmp_path / "senses.txt", vectors="senses")
    assert msemb.load(tmp_path / "senses.txt").similarity("bank#0", "bank#1") == compute_cosine("bank#0", "bank#1")
    with pytest.raises(MsembError, match="has the senses 0 to 1"):
        model.similarity("bank#2", "bank")


def test_vector_by_word_or_label_returns_copy(model):
    originals = model.vector("bank"), model.vector("bank", 1)
    model.vector("bank")[:] = model.vector("bank#1")[:] = 0
    assert np.array_equal(model.vector("BANK"), originals[0]) and np.array_equal(model.vector("bank#1"), originals[1])
    assert originals[0].any() and originals[1].any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.vector("bnak"), "'bnak' is not in the vocabulary of .+; did you mean 'bank'"),
        (lambda model: model.senses(""), "not in the vocabulary"),
        (lambda model: model.vector("bank", sense=2), "has the senses 0 to 1"),
        (lambda model: model.neighbors("bank", sense=-1), "has the senses 0 to 1"),
        (lambda model: model.vector(["bank"]), "expected one word"),
        (lambda model: model.similarity("bank", "bank", "local_sim"), "needs a context"),
        (lambda model: model.similarity("bank", "bank", "maxsim"), "expected one of global_sim"),
        (lambda model: model.similarity("bank", "bank", contexts=RIVER_CONTEXT), "one context for each word"),
        (lambda model: model.disambiguate("bank", None), "expected a text"),
    ],
)
def test_model_invalid_argument_raises_specific_error(model, call, message):
    with pytest.raises(MsembError, match=message):
        call(model)


def test_vector_unknown_word_raises_key_error(model):
    assert "Bank" in model and "bnak" not in model
    with pytest.raises(KeyError):
        model.vector("bnak")


def test_train_from_generator_leaves_no_file_output_or_log_handler(small_train_settings, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    handlers = list(logging.getLogger().handlers)
    model = msemb.train(
        **small_train_settings | {"corpus": (line.split() for line in generate_topic_lines())}, model="mssg"
    )
    assert "bank" in model.senses("bank")[0].examples[0].text
    assert repr(model).startswith("<Model mssg: 105 words")
    assert not list(tmp_path.iterdir()) and capsys.readouterr() == ("", "")
    assert logging.getLogger().handlers == handlers and not logging.getLogger("msemb").handlers


def test_model_saved_or_pickled_gives_same_results(each_model, tmp_path):
    description = repr(each_model.senses("bank"))
    each_model.save(tmp_path / "copy")
    for copy in msemb.load(tmp_path / "copy"), pickle.loads(pickle.dumps(each_model)):
        assert np.array_equal(copy.disambiguate("bank", RIVER_CONTEXT), each_model.disambiguate("bank", RIVER_CONTEXT))
        assert repr(copy.senses("bank")) == description
    with pytest.raises(MsembError, match="already holds"):
        each_model.save(tmp_path / "copy")


def test_model_queries_import_no_slow_or_optional_module(model):
    code = (
        f"import sys, msemb; assert 'torch' not in sys.modules; model = msemb.load({model.name!r}); "
        "model.senses('bank'); model.tag('a bank'); "
        "print(*{'hydra', 'gensim', 'numba', 'sklearn', 'matplotlib', 'scipy', 'msemb.training'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""
