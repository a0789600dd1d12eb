"""Groups a word's sampled occurrences by document: to smooth their contexts, and to limit any one document's weight."""

import numpy as np
from torch import Tensor
from torch.nn.functional import normalize, pad

from msemb.corpus import DOCUMENT_END

MAX_DOCUMENT_LENGTH = 8192
"""A longer document counts as several, so that a corpus without document boundaries still has many."""
SMOOTHING_WEIGHT = 3.0
MIN_CORRELATION, FULL_CORRELATION = 0.1, 0.25
"""A word's smoothing weight rises from 0 to its maximum between these within-document correlations of its contexts."""
MIN_CONTEXT_CAP = 5
CAP_TO_MEAN_RATIO = 2.0
"""A document contributes at most this many times the mean count per document, or `MIN_CONTEXT_CAP` if that is more."""
_SCAN_CHUNK_SIZE = 1 << 20


class DocumentIndex:
    """Maps positions in `token_ids` to the documents that contain them."""

    def __init__(self, token_ids: np.ndarray) -> None:
        ends = (
            start + np.flatnonzero(token_ids[start : start + _SCAN_CHUNK_SIZE] == DOCUMENT_END)
            for start in range(0, len(token_ids), _SCAN_CHUNK_SIZE)
        )
        self._starts = np.concatenate([[0], *ends])

    def find_starts(self, positions: np.ndarray) -> np.ndarray:
        """Return the position at which the document of each of `positions` starts."""
        starts = self._starts[(np.searchsorted(self._starts, positions, side="right") - 1).clip(min=0)]
        return positions - (positions - starts) % MAX_DOCUMENT_LENGTH


class DocumentGroups:
    """The occurrences `[words, n]` of a batch of words, grouped by word and document.

    Args:
        document_starts: `[words, n]`, from `DocumentIndex.find_starts`, ascending within each word but for padding.
        valid_mask: `[words, n]`, False for padding and for empty contexts.
    """

    def __init__(self, document_starts: Tensor, valid_mask: Tensor) -> None:
        is_first = pad(document_starts[:, 1:] != document_starts[:, :-1], (1, 0), value=True)
        self._group_ids, self._valid_mask = is_first.flatten().cumsum(0) - 1, valid_mask
        self._sizes = self._sum_by_group(valid_mask.float()[..., None])[..., 0].clamp(min=1)

    def smooth_contexts(self, contexts: Tensor) -> Tensor:
        """Add to each of the unit `contexts` `[words, n, dim]` the others of its group, and normalize.

        A word tends to keep its sense within a document, so this averages out noise. The weight follows how far that
        holds for the word: it is zero in shuffled text, and small where each document covers many topics.
        """
        others, other_counts = self._sum_by_group(contexts).sub_(contexts), self._sizes - 1
        mean = contexts.sum(dim=1, keepdim=True) / self._valid_mask.sum(dim=1).clamp(min=1)[:, None, None]
        mean_square, pair_mask = mean.square().sum(dim=2), self._valid_mask & (other_counts > 0)
        # The mean over a context's others of (context - mean) . (other - mean), expanded to avoid centered copies.
        covariances = ((others * contexts).sum(dim=2) - (others @ mean.mT)[..., 0]) / other_counts.clamp(min=1)
        covariances += mean_square - (contexts @ mean.mT)[..., 0]
        covariance = (covariances * pair_mask).sum(dim=1, keepdim=True) / pair_mask.sum(dim=1, keepdim=True).clamp(
            min=1
        )
        correlation = covariance / (1 - mean_square).clamp(min=1e-6)
        weight = SMOOTHING_WEIGHT * ((correlation - MIN_CORRELATION) / (FULL_CORRELATION - MIN_CORRELATION)).clamp(0, 1)
        others.mul_((weight * self._valid_mask / self._sizes)[..., None]).add_(contexts)
        return normalize(others, dim=2, out=others)

    def sample_capped_mask(self, uniform_samples: Tensor) -> Tensor:
        """Return a mask `[words, n]` that keeps, in expectation, at most the cap of each group's occurrences."""
        document_counts = (self._valid_mask / self._sizes).sum(dim=1, keepdim=True).clamp(min=1)
        caps = (CAP_TO_MEAN_RATIO * self._valid_mask.sum(dim=1, keepdim=True) / document_counts).clamp(
            min=MIN_CONTEXT_CAP
        )
        return self._valid_mask & (uniform_samples * self._sizes < caps)

    def _sum_by_group(self, values: Tensor) -> Tensor:
        """Return, for each of `values` `[words, n, dim]`, the sum over its group."""
        rows = values.flatten(0, 1)
        sums = rows.new_zeros(int(self._group_ids[-1]) + 1, rows.shape[1]).index_add_(0, self._group_ids, rows)
        return sums.index_select(0, self._group_ids).view_as(values)
