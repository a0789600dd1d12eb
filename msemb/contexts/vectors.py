"""Context vectors, and their products with the rows of a sense table."""

from functools import cached_property

from torch import Tensor
from torch.nn.functional import embedding, embedding_bag

from msemb.contexts.windows import NO_WORD


def sum_context_vectors(table: Tensor, context_ids: Tensor, weights: Tensor) -> Tensor:
    """Return weighted sums `[n, dim]` of rows of `table`. `weights` `[n, 2 * width]` must be 0 at `NO_WORD`."""
    return embedding_bag(context_ids.clamp(min=0), table, per_sample_weights=weights, mode="sum")


class ContextVectors:
    """Context vectors `[n, dim]`, with the operations that sense assignment needs. An engine may fuse them."""

    def __init__(self, vectors: Tensor) -> None:
        self.vectors = vectors

    def compute_dot_products(self, table: Tensor, rows: Tensor) -> Tensor:
        """Return the dot product `[n, senses]` of each context with its `rows` `[n, senses]` of `table`."""
        return (embedding(rows, table) * self.vectors[:, None]).sum(dim=2)

    def compute_cosines(self, table: Tensor, rows: Tensor) -> Tensor:
        """Return the cosine `[n, senses]` of each context with its `rows` `[n, senses]` of `table`."""
        norm_products = embedding(rows, table).norm(dim=2) * self.vectors.norm(dim=1, keepdim=True)
        return self.compute_dot_products(table, rows) / norm_products.clamp(min=1e-20)

    def add_to_rows(self, table: Tensor, rows: Tensor, mask: Tensor) -> None:
        """Add the contexts selected by `mask` `[n]` to their `rows` `[n]` of `table`, in place."""
        table.index_add_(0, rows, self.vectors * mask[:, None])


class MeanContextVectors(ContextVectors):
    """Lazily computed means of the context words' rows of `table`; zero for an empty context.

    Args:
        table: `[vocab_size, dim]`.
        context_ids: `[n, 2 * width]`.
        word_weights: `[vocab_size]`, or None for an unweighted mean.
    """

    def __init__(self, table: Tensor, context_ids: Tensor, word_weights: Tensor | None = None) -> None:
        weights = (context_ids != NO_WORD).to(table.dtype)
        if word_weights is not None:
            weights = weights * word_weights[context_ids]
        self.table, self.context_ids = table, context_ids
        self.weights = weights / weights.sum(dim=1, keepdim=True).clamp(min=1e-12)

    @cached_property
    def vectors(self) -> Tensor:  # type: ignore[override]
        return sum_context_vectors(self.table, self.context_ids, self.weights)
