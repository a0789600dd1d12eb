import math
import random

import numpy as np
import pytest
import torch

import msemb
from msemb import Model, UnknownWordError
from msemb.contexts.windows import NO_WORD
from msemb.embeddings.inferred_vocabulary import extend_vocabulary
from msemb.embeddings.measures import MEASURES, compute_similarities
from msemb.embeddings.ngrams import NgramIndex
from msemb.embeddings.subwords import SubwordRegression
from msemb.models import Lexicon
from tests.trained import MONEY_CONTEXT, RIVER_CONTEXT

STEMS = ["fahrrad", "wasser", "kirche", "zeitung", "книга", "水力"]
SUFFIXES = ["", "en", "weg", "haus", "lich", "los"]


@pytest.fixture
def stem_model(tmp_path) -> Model:
    """Imported vectors in which each word lies near the axis of its stem."""
    rng = np.random.default_rng(0)
    lines = [
        f"{stem}{suffix} {' '.join(map(str, 3 * axis + rng.normal(0, 0.1, len(STEMS))))}\n"
        for stem, axis in zip(STEMS, np.eye(len(STEMS)), strict=True)
        for suffix in SUFFIXES
    ]
    (tmp_path / "stems.txt").write_text("".join(lines), "utf-8")
    return msemb.load(tmp_path / "stems.txt")


@pytest.mark.parametrize("seed", range(3))
def test_ngram_index_random_words_matches_definition(seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices("abé", k=rng.randint(1, 10))) for _ in range(45)]
    vocabulary, queries = words[:40], words[35:]

    def list_ngrams(word):
        return [f"^{word}$"[start : start + n] for n in range(3, 8) for start in range(len(word) + 3 - n)]

    frequencies = [ngram for word in vocabulary for ngram in list_ngrams(word)]
    columns = sorted({ngram for word in words for ngram in list_ngrams(word)})

    def compute_features(word):
        ngrams = list_ngrams(word)
        weights = {
            ngram: len(ngram) ** 0.5
            * (1.5 if ngram.startswith("^") else 1)
            * (0.6 if ngram.endswith("$") else 1)
            * math.log1p(40 / max(1, frequencies.count(ngram)))
            for ngram in ngrams
        }
        norm = math.hypot(*map(weights.get, ngrams))
        return [ngrams.count(ngram) * weights.get(ngram, 0) / norm for ngram in columns]

    features, index = np.array([*map(compute_features, words)]), NgramIndex(vocabulary)
    assert index.compute_similarities(queries).toarray() == pytest.approx(features[35:] @ features[:40].T, abs=1e-5)
    assert index.compute_gram_matrix(np.arange(5, 20)) == pytest.approx(features[5:20] @ features[5:20].T, abs=1e-5)


@pytest.mark.parametrize(
    ("word", "stem_index"), [("Fahrradschloss", 0), ("hochwasser", 1), ("книгами", 4), ("大水", 5), ("kirche" * 999, 2)]
)
def test_vector_unseen_word_points_to_its_stem(stem_model, word, stem_index):
    vector = stem_model.vector(word, infer=True)
    assert vector.dtype == np.float32 and vector[stem_index] > 0.9 * np.linalg.norm(vector)
    assert np.linalg.norm(vector) == pytest.approx(3, rel=0.1)
    assert all(STEMS[stem_index] in neighbor.word for neighbor in stem_model.neighbors(word, n=6, infer=True))
    for query in stem_model.vector, stem_model.neighbors:
        with pytest.raises(UnknownWordError, match="not in the vocabulary"):
            query(word)


@pytest.mark.parametrize("word", ["", " ", "qqq", "\ud800"])
def test_vector_no_known_ngram_raises(stem_model, word):
    with pytest.raises(UnknownWordError, match="shares no character n-gram"):
        stem_model.vector(word, infer=True)


def test_vector_unseen_word_with_context_moves_toward_context(stem_model):
    spelling_only = stem_model.vector("wasserturm", infer=True)
    with_context = stem_model.vector("wasserturm", infer=True, context="zeitungen Wasserturm zeitungweg")
    assert with_context[3] > spelling_only[3] + 0.5 and with_context.argmax() == 1
    assert stem_model.vector("qqq", infer=True, context=["zeitungen", "qqq"]).argmax() == 3


def test_infer_vectors_known_word_is_smoothed_only_if_rare(stem_model):
    vectors = stem_model.lexicon.word_vectors.clone()
    vectors[1] = torch.tensor([0, 0, 0, 3.0, 0, 0])  # "fahrraden" has a vector that its stem contradicts.
    lexicon, stem_components = Lexicon.from_single_sense_vectors(vectors), []
    for count in 5, 300, 3000, None:
        counts = None if count is None else torch.full([len(vectors)], count)
        (vector,) = SubwordRegression(stem_model.words, lexicon, counts).infer_vectors(["fahrraden"], [1])
        assert float(vector.norm()) == pytest.approx(3)
        stem_components.append(float(vector[0]))
    assert stem_components[0] > stem_components[1] > 0 == stem_components[2] == stem_components[3]


def _infer_from_vectors(vectors_by_word: dict[str, list[float]], word: str) -> torch.Tensor:
    lexicon = Lexicon.from_single_sense_vectors(torch.tensor([*vectors_by_word.values()]))
    return SubwordRegression([*vectors_by_word], lexicon, None).infer_vectors([word], [NO_WORD])[0]


def test_infer_vectors_derived_word_follows_its_stem_over_its_affixes():
    vectors_by_word = {
        "happy": [1.0, 0, 0],
        "unhealthiness": [0, 1, 0],
        "unhandiness": [0, 1, 0],
        **{word: [0, 0, 1] for word in ("cat", "dog", "fox", "owl", "elk", "bee")},
    }
    assert _infer_from_vectors(vectors_by_word, "happiness").argmax() == 0


@pytest.mark.parametrize("words", [["river"], ["river", "rivers"]])
def test_infer_vectors_vocabulary_without_variance_returns_its_vector(words):
    vector = _infer_from_vectors({word: [0, 2.0, 0] for word in words}, "riverbank")
    assert vector.tolist() == pytest.approx([0, 2, 0], abs=1e-3)


def test_embed_infer_averages_known_and_inferred_tokens(stem_model):
    known, inferred = stem_model.vector("kirche"), stem_model.vector("wasserturm", infer=True)
    texts = ["Wasserturm qqq kirche wasserturm", "", "qqq", ["wasserturm"], "kirche"]
    expected = np.array([(known + 2 * inferred) / 3, 0 * known, 0 * known, inferred, known])
    for senses in True, False:
        assert stem_model.embed(texts, senses, infer=True) == pytest.approx(expected, abs=1e-6)
    assert stem_model.embed_tokens(texts[0], infer=True) == pytest.approx(
        np.array([inferred, 0 * known, known, inferred])
    )
    assert stem_model.embed(texts[0]) == pytest.approx(known)
    assert stem_model.embed("kirche", infer=True) == pytest.approx(known)


def test_extend_vocabulary_adds_inferred_vectors_and_keeps_contexts(each_model):
    model, original_vectors = each_model, each_model.lexicon.word_vectors.clone()
    extended = extend_vocabulary(model, ["Banks", "bank", "ariver", "###"])
    assert extended.find_word_id("###") == NO_WORD and torch.equal(model.lexicon.word_vectors, original_vectors)
    for word in "Banks", "ariver":
        word_id = extended.find_word_id(word)
        assert extended.lexicon.global_vectors[word_id].numpy() == pytest.approx(
            model.vector(word, infer=True), abs=1e-5
        )
        sense_vector = extended.lexicon.get_sense_vectors(torch.tensor([word_id]), torch.tensor([0]))[0]
        assert sense_vector.numpy() == pytest.approx(model.vector(word, 0, infer=True), abs=1e-5)
    word_ids = extended.build_id_tensor(*map(extended.find_word_id, ["Banks", "bank"]))
    contexts = extended.build_context_batch([extended.encode_context(f"Banks {MONEY_CONTEXT}", RIVER_CONTEXT)] * 2)
    probabilities = extended.compute_probabilities(word_ids, contexts)
    assert probabilities[0, 0] == 1
    assert probabilities[1].numpy() == pytest.approx(
        model.disambiguate("bank", f"{MONEY_CONTEXT} <b>bank</b> {RIVER_CONTEXT}"), abs=1e-6
    )
    for name in (name for name, measure in MEASURES.items() if not measure.needs_gold):
        assert compute_similarities(extended, name, word_ids, word_ids.flip(0), contexts, contexts).isfinite().all()
