import torch

from msemb.analysis.stability import compute_stability


def test_compute_stability_is_high_for_clusters_low_for_noise_and_none_for_few_contexts():
    noise = torch.randn(300, 30, generator=torch.Generator().manual_seed(0))
    clusters = noise + 8 * torch.eye(30)[torch.arange(300) % 3]
    assert compute_stability(clusters, 3) > 0.95
    assert compute_stability(noise, 3) < 0.2
    assert compute_stability(clusters[:20], 3) is None
