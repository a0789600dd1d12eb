import random
from string import ascii_lowercase

import torch

from msemb.analysis.function_words import compute_content_weights


def test_compute_content_weights_is_low_for_words_like_the_most_frequent_and_for_numbers():
    rng, generator = random.Random(0), torch.Generator().manual_seed(0)
    words = ["".join(rng.choices(ascii_lowercase, k=8)) for _ in range(1500)] + ["1990"]
    function_ids = [*range(50), *range(50, 1000, 10)]
    vectors = torch.randn(100, 64, generator=generator)[torch.randint(100, [len(words)], generator=generator)]
    vectors[function_ids] = 0.5 * torch.randn(64, generator=generator)
    weights = compute_content_weights(words, vectors + 0.7 * torch.randn(len(words), 64, generator=generator))
    assert weights[function_ids].max() < 0.05 and weights[-1] == 0
    assert weights[55:1000:10].median() > 0.6 and weights[1000:1500].min() == 1
