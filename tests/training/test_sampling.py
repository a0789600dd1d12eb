from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from msemb.contexts.windows import NO_WORD, extract_windows
from msemb.corpus import LINE_END
from msemb.models import make_rule
from msemb.settings import resolve_train_settings
from msemb.training.engines.numba_sampler import FusedSampler
from msemb.training.sampling import Sampler
from msemb.training.schedule import Schedule

WORD_COUNTS = torch.tensor([50_000, 9000, 700, 60, 5])
both_samplers = pytest.mark.parametrize("sampler_type", [Sampler, FusedSampler])


def build_sampler(sampler_type, token_ids, chunk_length, **overrides):
    return sampler_type(
        np.array(token_ids, np.int32), WORD_COUNTS, resolve_train_settings(overrides), chunk_length, torch.device("cpu")
    )


@both_samplers
@given(
    st.lists(st.integers(LINE_END, 6), min_size=1, max_size=300), st.integers(1, 90), st.integers(1, 3), st.booleans()
)
def test_sampler_without_subsampling_yields_each_pair_once(sampler_type, token_ids, chunk_length, window, is_one_task):
    expected_pairs, line = Counter(), []
    for word_id in [*token_ids, LINE_END]:
        if word_id == LINE_END:
            line = []
        elif word_id < len(WORD_COUNTS):  # Out-of-vocabulary tokens are dropped before windows are formed.
            expected_pairs.update(pair for other in line[-window:] for pair in ((word_id, other), (other, word_id)))
            line.append(word_id)

    sampler, actual_pairs = build_sampler(sampler_type, token_ids, chunk_length, window=window, sample=0), Counter()
    chunks = list(range(-(-len(token_ids) // chunk_length)))[::-1]
    for task_chunks in [chunks] if is_one_task else [[chunk] for chunk in chunks]:
        tokens = sampler.sample_tokens(task_chunks, sampler.create_generator(0), window)
        positions = tokens.target_mask.nonzero()[:, 0]
        contexts = extract_windows(tokens.word_ids, tokens.line_ids, positions, window).tolist()
        for word_id, context_ids in zip(tokens.word_ids[positions].tolist(), contexts, strict=True):
            actual_pairs.update((word_id, other) for other in context_ids if other != NO_WORD)
    assert actual_pairs == expected_pairs


@both_samplers
def test_sampler_frequencies_match_word2vec_formulas(sampler_type):
    sample_count, counts = 100_000, WORD_COUNTS.numpy()
    token_ids = np.tile(np.arange(len(counts)), sample_count)
    sampler = build_sampler(sampler_type, token_ids, len(token_ids), sample=1e-3)
    generator = sampler.create_generator(0)
    kept_ids, negative_ids = (
        sampler.sample_tokens([0], generator, 0).word_ids,
        sampler.sample_negatives(sample_count, generator),
    )
    ratios = 1e-3 * counts.sum() / counts
    # The standard errors are at most 0.0016.
    np.testing.assert_allclose(kept_ids.bincount() / sample_count, np.minimum(ratios**0.5 + ratios, 1), atol=0.005)
    np.testing.assert_allclose(negative_ids.bincount() / sample_count, counts**0.75 / (counts**0.75).sum(), atol=0.005)


def test_schedule_each_epoch_has_a_different_permutation_of_the_chunks():
    schedule = Schedule(make_rule(resolve_train_settings({"model.name": "skipgram", "epochs": 2, "lr": 0.1})), 64_000)
    first_epoch, second_epoch = (schedule.build_task(range(start, start + 64)) for start in (0, 64))
    assert sorted(first_epoch.chunks) == sorted(second_epoch.chunks) == list(range(64))
    assert first_epoch.chunks != second_epoch.chunks
    assert (first_epoch.first_lr, second_epoch.first_lr) == (0.1, 0.05)
