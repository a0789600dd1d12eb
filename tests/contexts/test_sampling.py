import numpy as np
import pytest

from msemb.contexts.sampling import NO_POSITION, sample_positions, sample_positions_by_hash

VOCAB_SIZE = 4
TOKEN_IDS = np.random.default_rng(1).integers(-2, VOCAB_SIZE + 2, 40_000, np.int32)
COUNTS = np.bincount(TOKEN_IDS[TOKEN_IDS >= 0])[:VOCAB_SIZE]


def test_sample_positions_keeps_each_word_at_its_probability():
    probabilities = np.array([1, 0.5, 0, 0.1])
    sample = sample_positions(TOKEN_IDS, probabilities, np.random.default_rng(0))
    groups = [sample.get_positions(word_id) for word_id in range(VOCAB_SIZE)]
    assert sum(map(len, groups)) == len(sample.positions)
    assert list(map(len, groups)) == pytest.approx(probabilities * COUNTS, rel=0.1)
    for word_id, positions in enumerate(groups):
        assert (TOKEN_IDS[positions] == word_id).all() and (np.diff(positions) > 0).all()


def test_padded_positions_are_right_padded():
    sample = sample_positions(np.array([1, 0, 1, 7, -1], np.int32), np.ones(3), np.random.default_rng(0))
    expected = [[1, NO_POSITION], [0, 2], [NO_POSITION, NO_POSITION]]
    assert sample.get_padded_positions(np.arange(3)).tolist() == expected


def test_hash_sample_of_a_word_is_independent_of_other_words():
    (single_word_sample,) = sample_positions_by_hash(TOKEN_IDS, COUNTS, [2], 50)
    assert len(set(single_word_sample)) == 50 and (TOKEN_IDS[single_word_sample] == 2).all()
    assert np.array_equal(sample_positions_by_hash(TOKEN_IDS, COUNTS, [3, 2, 0], 50)[1], single_word_sample)


def test_hash_sample_with_large_max_count_returns_every_occurrence():
    (positions,) = sample_positions_by_hash(TOKEN_IDS, COUNTS, [1], len(TOKEN_IDS))
    assert np.array_equal(np.sort(positions), np.flatnonzero(TOKEN_IDS == 1))


def test_hash_sample_with_id_map_uses_mapped_ids():
    id_map = np.arange(VOCAB_SIZE)[::-1]
    mapped_sample = sample_positions_by_hash(TOKEN_IDS, COUNTS[::-1], [0, 2], 50, id_map=id_map)
    assert np.array_equal(mapped_sample, sample_positions_by_hash(TOKEN_IDS, COUNTS, [3, 1], 50))
