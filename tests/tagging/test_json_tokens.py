import json

import numpy as np

from msemb.tagging.json_tokens import encode_token_arrays
from msemb.tagging.token_spans import tokenize_texts


def test_encode_token_arrays_probabilities_round_as_format_does(model):
    ties, extremes = np.arange(1, 128, 2) / 128, [0, 1, 4e-7, 0.9999996, 0.0009995]
    probabilities = np.concatenate([ties, extremes, np.random.default_rng(0).random(2000)]).astype(np.float32)
    spans = tokenize_texts(model, ["bank " * len(probabilities)])
    (encoded,) = encode_token_arrays(model, spans, np.zeros(len(probabilities), int), probabilities)
    actual = [token["probability"] for token in json.loads(encoded, parse_float=str)]
    assert actual == [f"{probability:.6f}" for probability in probabilities.tolist()]


def test_encode_token_arrays_unknown_and_empty_texts_give_nulls_and_empty_arrays(model):
    spans = tokenize_texts(model, [[], ['"é\\', "Bank"], ""])
    assert encode_token_arrays(model, spans, np.array([0, 1]), np.array([1, 0.75], np.float32)) == [
        "[]",
        '[{"text": "\\"é\\\\", "start": 0, "end": 3, "word": null, "sense": null, "probability": null}, '
        '{"text": "Bank", "start": 4, "end": 8, "word": "bank", "sense": 1, "probability": 0.750000}]',
        "[]",
    ]
