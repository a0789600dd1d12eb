from itertools import product

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize

from msemb.models.anchored.global_vectors import compute_global_vectors
from msemb.models.anchored.word_forms import find_same_stem_pairs


@given(st.lists(st.text("abя1", min_size=1, max_size=7), min_size=1, max_size=20, unique=True))
def test_same_stem_pairs_match_brute_force_search(suffixes):
    def has_same_stem(first, second):
        min_length, max_length = sorted([len(first), len(second)])
        stem_length = max(length for length in range(min_length + 1) if first[:length] == second[:length])
        has_short_suffixes = min_length - stem_length <= 1 and max_length - stem_length <= 3
        return "1" not in first + second and stem_length >= 3 and has_short_suffixes

    words = [f"aa{suffix}" for suffix in suffixes]
    pairs = {(words[first], words[second]) for first, second in find_same_stem_pairs(words).tolist()}
    assert pairs == {
        (first, second) for first in words for second in words if first < second and has_same_stem(first, second)
    }


STEMS = ["".join(letters) + "x" for letters in product("abcdefghijklmnopq", repeat=2)]


def generate_inflected_vectors():
    """Return words, true vectors and noisy vectors: the stems, then the stems plus "s" at a constant offset."""
    torch.manual_seed(0)
    stem_vectors = torch.randn(len(STEMS), 64)
    true_vectors = torch.cat([stem_vectors, stem_vectors + 0.6 * torch.randn(64)])
    return STEMS + [f"{stem}s" for stem in STEMS], true_vectors, true_vectors + 0.6 * torch.randn_like(true_vectors)


def compute_pooled_and_unpooled(words, vectors, counts=None):
    counts = torch.full((len(words),), 1000) if counts is None else counts
    unrelated_words = [str(index) for index in range(len(words))]
    return (compute_global_vectors(vectors, vectors, spellings, counts) for spellings in (words, unrelated_words))


def test_global_vectors_of_regular_forms_lose_noise_but_keep_their_offset():
    words, true_vectors, vectors = generate_inflected_vectors()
    pooled, unpooled = compute_pooled_and_unpooled(words, vectors)
    true_vectors = normalize(true_vectors - true_vectors.mean(dim=0), dim=1)
    assert (pooled * true_vectors).sum(dim=1).mean() > (unpooled * true_vectors).sum(dim=1).mean() + 0.03
    pooled_offset, offset = (table.unflatten(0, (2, -1)).mean(dim=1).diff(dim=0).norm() for table in (pooled, unpooled))
    assert pooled_offset > 0.95 * offset


def test_global_vectors_do_not_pool_an_unproductive_suffix_or_a_dissimilar_form():
    words, _, vectors = generate_inflected_vectors()
    words += ["apple", "applet", "new", "news"]
    apple, applet_offset, new = torch.randn(3, 64)
    vectors = torch.cat([vectors, torch.stack([apple, apple + applet_offset, new, -new])])
    pooled, unpooled = compute_pooled_and_unpooled(words, vectors)
    assert (pooled * unpooled).sum(dim=1)[-4:].min() > 0.9999


def test_global_vector_of_frequent_word_ignores_its_rare_form():
    words, _, vectors = generate_inflected_vectors()
    counts = torch.full((len(words),), 1000)
    counts[0], counts[len(STEMS)] = 100_000, 5
    pooled, unpooled = compute_pooled_and_unpooled(words, vectors, counts)
    cosines = (pooled * unpooled).sum(dim=1)
    assert cosines[0] > 0.9999 and cosines[len(STEMS)] < 0.995
