import numpy as np
import pytest

import msemb
from msemb.inference import features
from msemb.tagging import batches
from tests.texts import generate_topic_lines
from tests.trained import MONEY_CONTEXT, RIVER_CONTEXT


@pytest.mark.parametrize("texts", [[None], [float("nan")], [{"text": "a"}], {"text": "a"}, np.array([["a b"]]), None])
def test_embed_non_text_input_raises(model, texts):
    with pytest.raises(msemb.MsembError, match="expected"):
        model.embed(texts)


def test_embed_uses_vectors_of_assigned_senses(each_model):
    text = f"zzz {RIVER_CONTEXT}"
    known_vectors = [each_model.vector(token.word, token.sense) for token in each_model.tag(text)[1:]]
    assert np.array_equal(each_model.embed_tokens(text), [np.zeros(each_model.dim), *known_vectors])
    means = each_model.embed(["zzz", text, "", MONEY_CONTEXT])
    assert means[1] == pytest.approx(np.mean(known_vectors, axis=0), abs=1e-6) and not means[[0, 2]].any()
    assert np.allclose(each_model.embed(MONEY_CONTEXT), means[3])
    assert np.allclose(each_model.embed("bank", senses=False), each_model.vector("bank"))
    assert each_model.embed([]).shape == each_model.embed_tokens("").shape == (0, each_model.dim)


@pytest.mark.parametrize("batch_characters", [6, 50, 700])
def test_embed_long_texts_uses_bounded_batches_and_whole_contexts(model, monkeypatch, batch_characters):
    document = "\n".join(generate_topic_lines(40))
    texts = ["", document, "zzz", document.split(), RIVER_CONTEXT, f"bank\n{'zzz\n' * 300}{MONEY_CONTEXT}", []]
    token_vectors = [model.embed_tokens(text) for text in texts]
    expected = [vectors.sum(axis=0) / max(1, vectors.any(axis=1).sum()) for vectors in token_vectors]
    token_counts, tokenize_texts = [], batches.tokenize_texts

    def record_token_count(model, texts):
        spans = tokenize_texts(model, texts)
        token_counts.append(len(spans.starts))
        return spans

    monkeypatch.setattr(features, "BATCH_CHARACTERS", batch_characters)
    monkeypatch.setattr(batches, "BATCH_CHARACTERS", batch_characters)
    monkeypatch.setattr(batches, "tokenize_texts", record_token_count)
    assert np.allclose(model.embed(iter(texts)), expected, atol=1e-5)
    assert max(token_counts) < len(document.split()) / 2
