import torch
from scipy.stats import pearsonr
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from msemb.analysis.projection import project_contexts_2d


def test_project_contexts_2d_matches_pca():
    contexts = torch.randn(200, 10, generator=torch.Generator().manual_seed(0)) * torch.tensor([9, 4, *[1] * 8]) + 3
    expected = PCA(2).fit_transform(normalize(contexts - contexts.mean(dim=0)))
    projected = project_contexts_2d(contexts)
    assert all(abs(pearsonr(projected[:, axis], expected[:, axis])[0]) > 0.99 for axis in (0, 1))
    assert projected.min() == 0 and projected.max() == 1
    assert project_contexts_2d(torch.ones(1, 1)).tolist() == [[0, 0]]
