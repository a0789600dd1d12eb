"""`DeviceTokenStream` against the host `TokenStream`. Its tensor operations also run on a CPU."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from msemb.contexts.device_stream import DeviceTokenStream
from msemb.contexts.sampling import NO_POSITION
from msemb.contexts.stream import TokenStream
from msemb.corpus import LINE_END

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
VOCAB_SIZE = 5


@given(st.lists(st.integers(LINE_END, VOCAB_SIZE + 1), max_size=80), st.integers(1, 4))
def test_device_stream_positions_and_contexts_match_host_stream(token_ids, width):
    token_ids, keep_probabilities = np.array([0, *token_ids, LINE_END], np.int32), np.array([1, 0, 1, 1, 0])
    streams = DeviceTokenStream(token_ids, VOCAB_SIZE, None, DEVICE), TokenStream(token_ids, VOCAB_SIZE, None, DEVICE)
    actual, expected = (stream.sample_positions(keep_probabilities, np.random.default_rng(0)) for stream in streams)
    assert actual.positions.tolist() == expected.positions.tolist()
    assert actual.offsets.tolist() == expected.offsets.tolist()
    positions = np.append(expected.positions, NO_POSITION)
    assert torch.equal(*(stream.read_contexts(positions, width).word_ids for stream in streams))


def test_device_stream_samples_each_word_at_its_keep_probability():
    keep_probabilities = np.array([0.1, 0.5, 0.9, 0, 1])
    stream = DeviceTokenStream(np.tile(np.arange(VOCAB_SIZE, dtype=np.int32), 20_000), VOCAB_SIZE, None, DEVICE)
    sample = stream.sample_positions(keep_probabilities, np.random.default_rng(0))
    assert np.diff(sample.offsets) / 20_000 == pytest.approx(keep_probabilities, abs=0.015)
