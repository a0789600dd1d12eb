import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from torch.nn.functional import normalize

from msemb.contexts.batch import ContextBatch
from msemb.contexts.encoders import MeanEncoder, RidgeEncoder, SIFEncoder, ridge
from msemb.contexts.stream import TokenStream
from msemb.contexts.windows import NO_WORD

VOCAB_SIZE = 30
VECTORS = normalize(torch.randn(VOCAB_SIZE, 6, generator=torch.Generator().manual_seed(0)), dim=1)
BATCH = ContextBatch.from_sides([([1, 2], [3]), ([], [])], width=2)


def fit_ridge_encoder():
    rng = np.random.default_rng(0)
    token_ids = np.append(rng.integers(VOCAB_SIZE, size=500), -1).astype(np.int32)
    counts = torch.from_numpy(np.bincount(token_ids[:-1]))
    return RidgeEncoder.fit(TokenStream(token_ids, VOCAB_SIZE), VECTORS, counts, rng).encoder


@pytest.mark.parametrize(
    "make_encoder",
    [
        lambda: MeanEncoder(VECTORS, 2),
        lambda: MeanEncoder(VECTORS, 2, torch.arange(float(VOCAB_SIZE))),
        lambda: SIFEncoder.from_ranks(VECTORS, 2),
        fit_ridge_encoder,
    ],
    ids=["mean", "weighted_mean", "sif", "ridge"],
)
def test_encoder_empty_context_is_zero(make_encoder):
    assert make_encoder().encode(BATCH).any(dim=1).tolist() == [True, False]


def test_ridge_encoder_state_dict_round_trips():
    encoder = fit_ridge_encoder()
    restored = RidgeEncoder.from_state_dict(encoder.state_dict() | {"other": torch.zeros(1)})
    assert torch.equal(restored.encode(BATCH), encoder.encode(BATCH))


def test_mean_encoder_computes_weighted_mean():
    encoded = MeanEncoder(VECTORS, 2, torch.arange(float(VOCAB_SIZE))).encode(BATCH)
    torch.testing.assert_close(encoded[0], (VECTORS[1] + 2 * VECTORS[2] + 3 * VECTORS[3]) / 6)


def test_sif_encoder_weights_centered_vectors_by_frequency_and_distance():
    frequencies = torch.linspace(1e-2, 1e-4, VOCAB_SIZE)
    weights = 1e-3 / (1e-3 + frequencies)
    mean_vector = torch.from_numpy(np.average(VECTORS.numpy(), axis=0, weights=(frequencies * weights).numpy()))
    weighted = weights[:, None] * (VECTORS - mean_vector)
    expected = normalize(weighted[1] / 2**0.5 + weighted[2] + weighted[3], dim=0)
    torch.testing.assert_close(SIFEncoder.from_frequencies(VECTORS, frequencies, 2).encode(BATCH)[0].float(), expected)


def test_ridge_regression_matches_scikit_learn(monkeypatch):
    """With one context word, on the far left, the bag feature is that word's centered unit vector."""
    monkeypatch.setattr(ridge, "L2_PENALTY", 5.0)
    torch.manual_seed(0)
    word_ids = torch.randint(VOCAB_SIZE, (500,))
    target_ids, context_ids = (word_ids + torch.randint(2, (500,))) % VOCAB_SIZE, torch.full((500, 40), NO_WORD)
    context_ids[:, 0] = word_ids
    space = ridge.fit_ridge_regression(VECTORS, torch.ones(VOCAB_SIZE), target_ids, context_ids)
    features = normalize(VECTORS - VECTORS.mean(dim=0), dim=1)
    coefficients = torch.from_numpy(Ridge(alpha=5).fit(features[word_ids], VECTORS[target_ids]).coef_).float()
    predictions = space.encoder.bag_table.float() @ space.context_to_word
    assert torch.cosine_similarity(predictions, features @ coefficients.T).min() > 0.999
