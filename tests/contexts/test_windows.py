import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from msemb.contexts.windows import (
    NO_WORD,
    extract_stream_windows,
    extract_stream_windows_compiled,
    extract_windows,
    gather_padded_windows,
)

VOCAB_SIZE = 4
# Negative ids end a line, and ids from VOCAB_SIZE up are out of vocabulary.
token_streams = st.lists(st.integers(-2, 6), max_size=60).map(lambda ids: np.array([0, *ids, -1], np.int32))
widths = st.integers(1, 5)


def find_known_positions(token_ids):
    return np.flatnonzero((token_ids >= 0) & (token_ids < VOCAB_SIZE))


def extract_reference_windows(token_ids, width):
    """Return the window of each in-vocabulary token, and the distance to its farthest context word."""
    line_ids, known_positions = (token_ids < 0).cumsum(), find_known_positions(token_ids)
    windows, distances = [], []
    for position in known_positions:
        line = known_positions[line_ids[known_positions] == line_ids[position]]
        left, right = line[line < position][-width:], line[line > position][:width]
        left_padding, right_padding = ([NO_WORD] * (width - len(side)) for side in (left, right))
        windows.append([*left_padding, *token_ids[left], *token_ids[right], *right_padding])
        distances.append(max((abs(other - position) for other in (*left, *right)), default=0))
    return windows, distances


@given(token_streams, widths)
def test_tensor_extractor_matches_reference(token_ids, width):
    positions = find_known_positions(token_ids)
    word_ids, line_ids = torch.from_numpy(token_ids[positions]), torch.from_numpy((token_ids < 0).cumsum()[positions])
    windows = extract_windows(word_ids, line_ids, torch.arange(len(positions)), width)
    assert windows.tolist() == extract_reference_windows(token_ids, width)[0]


@given(token_streams, widths)
def test_stream_extractors_match_reference(token_ids, width):
    arguments = token_ids, find_known_positions(token_ids), VOCAB_SIZE, width
    expected_windows, expected_distances = extract_reference_windows(token_ids, width)
    windows, distances = extract_stream_windows(*arguments)
    assert (windows.tolist(), distances.tolist()) == (expected_windows, expected_distances)
    assert extract_stream_windows_compiled(*arguments).tolist() == expected_windows


@given(token_streams, widths)
def test_padded_gather_matches_reference(token_ids, width):
    in_vocabulary = np.append(-1, token_ids[token_ids < VOCAB_SIZE]).clip(min=NO_WORD)
    padded_ids = in_vocabulary.repeat(np.where(in_vocabulary == NO_WORD, width, 1))
    windows = gather_padded_windows(padded_ids, np.flatnonzero(padded_ids != NO_WORD), width)
    assert windows.tolist() == extract_reference_windows(token_ids, width)[0]


@given(token_streams, widths)
def test_stream_extractor_with_id_map_matches_mapped_stream(token_ids, width):
    id_map = np.array([3, NO_WORD, 0, 0, 1])
    expected_ids = {-2: -2, -1: -1, 0: 3, 2: 0, 3: 0, 4: 1}
    mapped_ids = np.array([expected_ids.get(token_id, VOCAB_SIZE) for token_id in token_ids])
    windows, _ = extract_stream_windows(token_ids, find_known_positions(mapped_ids), VOCAB_SIZE, width, id_map=id_map)
    assert windows.tolist() == extract_reference_windows(mapped_ids, width)[0]


@pytest.mark.parametrize("gap", [8, 200])
def test_stream_extractor_skips_long_run_of_unknown_words(gap):
    token_ids = np.array([0, 1, *[VOCAB_SIZE] * gap, 2, -1], np.int32)
    windows, distances = extract_stream_windows(token_ids, np.array([0]), VOCAB_SIZE, 2)
    assert (windows.tolist(), distances.tolist()) == ([[NO_WORD, NO_WORD, 1, 2]], [gap + 2])
