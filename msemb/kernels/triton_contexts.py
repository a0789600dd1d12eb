"""Triton kernels that use each token's mean context vector in registers, without storing it.

The arrays that both kernels take:
    word_table: float32 [vocab_size, DIM].
    context_ids: integer [token_count, WIDTH], rows of `word_table`, or negative where there is no word.
    weights: float32 [token_count, WIDTH], each context word's weight in the mean.
    table: float32 [rows, DIM], the centroids or the sense vectors.
"""

import triton
import triton.language as tl


@triton.jit
def _sum_context_rows(
    word_table: tl.tensor,
    context_ids: tl.tensor,
    weights: tl.tensor,
    tokens: tl.tensor,
    token_mask: tl.tensor,
    columns: tl.tensor,
    WIDTH: tl.constexpr,
    DIM: tl.constexpr,
) -> tl.tensor:
    """Return the given `columns` of the context vectors of `tokens`; zeros where `token_mask` is False."""
    contexts = tl.zeros((tokens.shape[0], columns.shape[0]), tl.float32)
    for index in range(WIDTH):
        word_ids = tl.load(context_ids + tokens * WIDTH + index, mask=token_mask, other=-1).to(tl.int64)
        word_weights = tl.load(weights + tokens * WIDTH + index, mask=token_mask, other=0.0)
        mask = (word_ids >= 0)[:, None] & (columns < DIM)[None, :]
        contexts += word_weights[:, None] * tl.load(word_table + word_ids[:, None] * DIM + columns[None, :], mask, 0.0)
    return contexts


@triton.jit(do_not_specialize=["token_count"])
def score_contexts(
    word_table: tl.tensor,
    context_ids: tl.tensor,
    weights: tl.tensor,
    table: tl.tensor,
    rows: tl.tensor,
    scores: tl.tensor,
    token_count: tl.tensor,
    NORMALIZE: tl.constexpr,
    SENSES: tl.constexpr,
    WIDTH: tl.constexpr,
    TOKEN_TILE: tl.constexpr,
    DIM: tl.constexpr,
    DIM_TILE: tl.constexpr,
) -> None:
    """Write each context's dot product, or with NORMALIZE its cosine, with its `rows` of `table`.

    Args:
        rows: int64 [token_count, SENSES].
        scores: float32 [token_count, SENSES], overwritten.
        DIM_TILE: A power of 2, at least DIM.
    """
    tokens = tl.program_id(0).to(tl.int64) * TOKEN_TILE + tl.arange(0, TOKEN_TILE)
    token_mask, columns = tokens < token_count, tl.arange(0, DIM_TILE)
    contexts = _sum_context_rows(word_table, context_ids, weights, tokens, token_mask, columns, WIDTH, DIM)
    context_norms = tl.sqrt(tl.sum(contexts * contexts, 1))
    for sense in range(SENSES):
        sense_rows = tl.load(rows + tokens * SENSES + sense, mask=token_mask, other=0)
        vectors = tl.load(table + sense_rows[:, None] * DIM + columns[None, :], (columns < DIM)[None, :], 0.0)
        products = tl.sum(contexts * vectors, 1)
        if NORMALIZE:
            products /= tl.maximum(context_norms * tl.sqrt(tl.sum(vectors * vectors, 1)), 1e-20)
        tl.store(scores + tokens * SENSES + sense, products, mask=token_mask)


@triton.jit(do_not_specialize=["token_count"])
def accumulate_contexts(
    word_table: tl.tensor,
    context_ids: tl.tensor,
    weights: tl.tensor,
    table: tl.tensor,
    rows: tl.tensor,
    update_mask: tl.tensor,
    token_count: tl.tensor,
    WIDTH: tl.constexpr,
    TOKEN_TILE: tl.constexpr,
    DIM: tl.constexpr,
    DIM_TILE: tl.constexpr,
) -> None:
    """Atomically add each context to its row of `table`.

    Args:
        rows: int64 [token_count].
        update_mask: bool [token_count], False for the tokens to skip.
        DIM_TILE: A power of 2, at least DIM.
    """
    tokens = tl.program_id(0).to(tl.int64) * TOKEN_TILE + tl.arange(0, TOKEN_TILE)
    token_mask, columns = tl.load(update_mask + tokens, tokens < token_count, 0) != 0, tl.arange(0, DIM_TILE)
    contexts = _sum_context_rows(word_table, context_ids, weights, tokens, token_mask, columns, WIDTH, DIM)
    pointers = table + tl.load(rows + tokens, token_mask, 0)[:, None] * DIM + columns[None, :]
    tl.atomic_add(pointers, contexts, mask=token_mask[:, None] & (columns < DIM)[None, :], sem="relaxed")
