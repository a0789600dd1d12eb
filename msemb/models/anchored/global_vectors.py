"""The anchored model's global vectors: skip-gram vectors, centered and pooled over inflected forms."""

from torch import Tensor
from torch.nn.functional import normalize

from msemb.contexts.encoders.ridge import STATISTICS_VOCAB_SIZE
from msemb.models.anchored.word_forms import add_weighted_rows, find_form_pairs, limit_by_frequency

OUTPUT_VECTOR_WEIGHT = 0.12
"""Output vectors add first-order association, which helps analogies; much more harms similarity."""
HALF_POOLING_COUNT = 5000
"""A word with this count takes half the weight from its other forms. A frequent word's vector has little noise."""
OFFSET_PRIOR_COUNT = 5
"""Shrinks the mean offset of a suffix pair with few observations."""


def compute_global_vectors(input_vectors: Tensor, output_vectors: Tensor, words: list[str], counts: Tensor) -> Tensor:
    """Return unit vectors `[vocab_size, dim]`, each pooled with its other forms.

    A form is first shifted by the mean offset of its suffix pair, so that pooling reduces noise but keeps the
    regular differences between forms, on which analogies depend.
    """
    vectors = center_vectors(input_vectors).add_(center_vectors(output_vectors), alpha=OUTPUT_VECTOR_WEIGHT)
    center_vectors(vectors, out=vectors)
    counts = counts.to(vectors.device)
    target_ids, source_ids, weights, suffix_ids, reliabilities = find_form_pairs(words, counts, vectors)
    observations = vectors.new_zeros(int(suffix_ids.max()) + 1 if len(suffix_ids) else 0).index_add_(
        0, suffix_ids, reliabilities
    )
    offsets = vectors.new_zeros(len(observations), vectors.shape[1])
    add_weighted_rows(offsets, suffix_ids, vectors, target_ids, reliabilities)
    add_weighted_rows(offsets, suffix_ids, vectors, source_ids, -reliabilities)
    offsets /= observations[:, None] + OFFSET_PRIOR_COUNT
    weights = limit_by_frequency(weights, counts[target_ids], counts[source_ids])
    weights *= HALF_POOLING_COUNT / (HALF_POOLING_COUNT + counts[target_ids])
    pooled = add_weighted_rows(vectors.clone(), target_ids, vectors, source_ids, weights)
    return normalize(add_weighted_rows(pooled, target_ids, offsets, suffix_ids, weights), dim=1, out=pooled)


def center_vectors(vectors: Tensor, word_vectors: Tensor | None = None, *, out: Tensor | None = None) -> Tensor:
    """Return `vectors` normalized, minus the mean unit vector of the most frequent words, and normalized again.

    Args:
        vectors: `[n, dim]`.
        word_vectors: `[vocab_size, dim]`, which give the mean. The default is `vectors`.
        out: The tensor to write to, which may be `vectors`.
    """
    mean = normalize((vectors if word_vectors is None else word_vectors)[:STATISTICS_VOCAB_SIZE], dim=1).mean(dim=0)
    centered = normalize(vectors, dim=1, out=out).sub_(mean)
    return normalize(centered, dim=1, out=centered)
