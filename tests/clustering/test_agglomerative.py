import torch
from torch.nn.functional import normalize

from msemb.clustering.agglomerative import Clusters, ContextClusterer, merge_clusters


def test_merge_clusters_joins_similar_and_undersized_clusters_with_weighted_centroids():
    centroids = torch.tensor([[[1.0, 0, 0], [0.8, 0.6, 0], [0, 0, 1], [0, -0.9, 0.1]]])
    clusters = Clusters(centroids, torch.tensor([[300.0, 100, 98, 2]]))
    merged = merge_clusters(clusters, threshold=0.45, max_clusters=8, shared_component=0)
    is_nonempty = merged.sizes > 0
    assert merged.sizes[is_nonempty].tolist() == [400, 100]
    torch.testing.assert_close(merged.centroids[is_nonempty], torch.tensor([[0.95, 0.15, 0], [0, -0.018, 0.982]]))


def test_clusterer_requires_more_distinct_contexts_to_split_frequent_word():
    torch.manual_seed(0)
    topics = torch.eye(32)[torch.arange(600) % 2]
    contexts = normalize(topics + 0.25 * torch.randn(600, 32), dim=1).expand(2, -1, -1)
    clusterer = ContextClusterer(contexts, normalize(contexts.mean(dim=1), dim=1), torch.tensor([1e-5, 0.05]))
    assert clusterer.find_clusters(threshold=0.2, max_clusters=8).sizes.count_nonzero(dim=1).tolist() == [2, 1]
