"""Clusters words' occurrences in a corpus, for sense induction and for `msemb edit`."""

from torch import Tensor

from msemb.clustering.agglomerative import Clusters, ContextClusterer
from msemb.contexts.documents import DocumentGroups


class OccurrenceClusterer(ContextClusterer):
    """A `ContextClusterer` that caps each document's contribution, and smooths contexts within a document.

    Args:
        contexts, target_directions, frequencies: As in `ContextClusterer`, with each word's contexts in corpus order.
        document_starts: `[words, n]`, from `DocumentIndex.find_starts`.
        uniform_samples: `[words, n]`, in [0, 1). They select the contexts that remain under the cap.
    """

    def __init__(
        self,
        contexts: Tensor,
        target_directions: Tensor,
        frequencies: Tensor,
        document_starts: Tensor,
        uniform_samples: Tensor,
    ) -> None:
        self.nonempty_mask = contexts.norm(dim=2) > 0
        """`[words, n]`: unlike `valid_mask`, it includes the contexts over the cap."""
        groups = DocumentGroups(document_starts, self.nonempty_mask)
        capped_mask = groups.sample_capped_mask(uniform_samples)[..., None]
        self._smoothed_contexts = groups.smooth_contexts(contexts).mul_(capped_mask)
        super().__init__(contexts * capped_mask, target_directions, frequencies)

    def find_senses(self, threshold: float, max_senses: int) -> Clusters:
        return self.find_clusters(threshold, max_senses, self._smoothed_contexts)
