"""The negative-sampling step of models/objectives.py as one persistent Triton kernel.

Each program trains one block of consecutive tokens at a time and adds its updates to the tables atomically, without
locks (Hogwild). A frequent row is read by many programs before any of them updates it, and the sum of their updates
would overshoot. So a row's learning rate is capped at `damping_limit / (curvature * concurrency)`, where `curvature`
is the block's bound on the loss's curvature at that row, and `concurrency` is the expected number of blocks that
hold the row at the same time.
"""

import triton
import triton.language as tl

LOSS_SAMPLING_INTERVAL = tl.constexpr(16)
"""A program computes the loss of one block in this many, and of every block until one has a positive pair."""


@triton.jit
def _get_row_pointers(
    table: tl.tensor, rows: tl.tensor, row_mask: tl.tensor, offset: tl.tensor, DIM: tl.constexpr, DIM_TILE: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Return the pointers and mask [rows, DIM_TILE] of the columns from `offset`."""
    columns = offset + tl.arange(0, DIM_TILE)
    pointers = table + rows.to(tl.int64)[:, None] * DIM + columns[None, :]
    return pointers, row_mask[:, None] & (columns < DIM)[None, :]


@triton.jit
def _load_rows(
    table: tl.tensor, rows: tl.tensor, row_mask: tl.tensor, offset: tl.tensor, DIM: tl.constexpr, DIM_TILE: tl.constexpr
) -> tl.tensor:
    pointers, mask = _get_row_pointers(table, rows, row_mask, offset, DIM, DIM_TILE)
    # ".cg" bypasses the L1 cache, which does not see other multiprocessors' updates.
    return tl.load(pointers, mask=mask, other=0.0, cache_modifier=".cg")


@triton.jit
def _add_to_rows(
    table: tl.tensor,
    rows: tl.tensor,
    row_mask: tl.tensor,
    offset: tl.tensor,
    updates: tl.tensor,
    DIM: tl.constexpr,
    DIM_TILE: tl.constexpr,
) -> None:
    pointers, mask = _get_row_pointers(table, rows, row_mask, offset, DIM, DIM_TILE)
    tl.atomic_add(pointers, updates, mask=mask, sem="relaxed")


@triton.jit
def _multiply_matrices(left: tl.tensor, right: tl.tensor) -> tl.tensor:
    """Multiply on tensor cores. Rounding the operands to float16 is far below the gradient's sampling noise."""
    return tl.dot(left.to(tl.float16), right.to(tl.float16))


@triton.jit
def _cap_learning_rate(lr: tl.tensor, curvature: tl.tensor, damping_limit: tl.tensor) -> tl.tensor:
    return lr / tl.maximum(1.0, lr * curvature / damping_limit)


@triton.jit(do_not_specialize=["block_count", "block_stride", "token_count"])
def train_blocks(
    input_table: tl.tensor,
    output_table: tl.tensor,
    input_concurrency: tl.tensor,
    output_concurrency: tl.tensor,
    token_rows: tl.tensor,
    word_ids: tl.tensor,
    line_ids: tl.tensor,
    target_mask: tl.tensor,
    uniform_samples: tl.tensor,
    negative_rows: tl.tensor,
    loss_totals: tl.tensor,
    token_count: tl.tensor,
    block_count: tl.tensor,
    block_stride: tl.tensor,
    first_lr: tl.tensor,
    last_lr: tl.tensor,
    negative_weight: tl.tensor,
    damping_limit: tl.tensor,
    IS_CBOW: tl.constexpr,
    WINDOW: tl.constexpr,
    BLOCK: tl.constexpr,
    NEGATIVES: tl.constexpr,
    CONTEXT_TILE: tl.constexpr,
    OUTPUT_TILE: tl.constexpr,
    DIM: tl.constexpr,
    DIM_TILE: tl.constexpr,
) -> None:
    """Train `block_count` blocks. Block b has the BLOCK tokens from index `WINDOW + b * BLOCK`.

    Args:
        input_table, output_table: float32 [rows, DIM], updated in place.
        input_concurrency, output_concurrency: float32 [rows], 1 plus the row's expected count in concurrent blocks.
        token_rows: int32 [token_count], each token's word row or sense row.
        word_ids: int32 [token_count], each token's row as a context word.
        line_ids: int32 [token_count]. Only tokens with equal line ids form a pair.
        target_mask: bool [token_count], False for tokens that serve only as context.
        uniform_samples: float32 [token_count], in [0, 1), which draw CBOW's window widths. Unused by skip-gram.
        negative_rows: int32 [block_count, NEGATIVES], the output rows that a block shares as negative samples.
        loss_totals: float64 [2], incremented by the sampled loss and the weight of its positive pairs.
        block_stride: Step s trains block `s * block_stride % block_count`. Must be coprime with `block_count`.
        first_lr, last_lr: The learning rate is interpolated linearly between these over the steps.
        negative_weight: The weight of one shared negative per unit of positive pair weight.
        CONTEXT_TILE: A power of 2, at least `BLOCK + 2 * WINDOW`. Equal to OUTPUT_TILE for skip-gram.
        OUTPUT_TILE: A power of 2: the positive output rows (context words, or CBOW's tokens), then the negatives.
    """
    SPAN: tl.constexpr = BLOCK + 2 * WINDOW
    POSITIVES: tl.constexpr = BLOCK if IS_CBOW else SPAN
    token_index, context_index, output_index = (
        tl.arange(0, BLOCK),
        tl.arange(0, CONTEXT_TILE),
        tl.arange(0, OUTPUT_TILE),
    )
    is_positive = output_index < POSITIVES
    is_negative = (output_index >= POSITIVES) & (output_index < POSITIVES + NEGATIVES)
    loss, loss_weight = tl.zeros((), tl.float32), tl.zeros((), tl.float32)

    for step in range(tl.program_id(0), block_count, tl.num_programs(0)):
        block = tl.cast(step, tl.int64) * block_stride % block_count
        lr = first_lr + (last_lr - first_lr) * step / block_count
        token_positions, context_positions = block * BLOCK + WINDOW + token_index, block * BLOCK + context_index
        token_mask = token_positions < token_count
        context_mask = (context_index < SPAN) & (context_positions < token_count)

        distances = tl.abs(context_index[None, :] - WINDOW - token_index[:, None])
        pair_weights = tl.where(distances > 0, tl.maximum(WINDOW + 1 - distances, 0) / WINDOW, 0.0)
        if IS_CBOW:
            width_samples = tl.load(uniform_samples + token_positions, mask=token_mask, other=1.0)
            pair_weights = (width_samples[:, None] < pair_weights).to(tl.float32)
        token_lines = tl.load(line_ids + token_positions, mask=token_mask, other=0)
        context_lines = tl.load(line_ids + context_positions, mask=context_mask, other=0)
        is_target = tl.load(target_mask + token_positions, mask=token_mask, other=0) != 0
        is_pair = (token_lines[:, None] == context_lines[None, :]) & is_target[:, None] & context_mask[None, :]
        pair_weights = tl.where(is_pair, pair_weights, 0.0)
        pair_totals = tl.sum(pair_weights, 1)

        if IS_CBOW:
            input_mask = context_mask
            input_rows = tl.load(word_ids + context_positions, mask=context_mask, other=0)
            output_positions = block * BLOCK + WINDOW + output_index
            positive_mask = is_positive & (output_positions < token_count)
            positive_rows = tl.load(token_rows + output_positions, mask=positive_mask, other=0)
            positive_totals = (pair_totals > 0).to(tl.float32)
            positive_weights = tl.where(token_index[:, None] == output_index[None, :], positive_totals[:, None], 0.0)
        else:
            input_mask = token_mask
            input_rows = tl.load(token_rows + token_positions, mask=token_mask, other=0)
            positive_mask = context_mask
            positive_rows = tl.load(word_ids + context_positions, mask=context_mask, other=0)
            positive_totals, positive_weights = pair_totals, pair_weights
        negatives = tl.load(negative_rows + block * NEGATIVES + output_index - POSITIVES, mask=is_negative, other=0)
        output_rows, output_mask = tl.where(is_positive, positive_rows, negatives), positive_mask | is_negative
        weights = tl.where(is_negative[None, :], positive_totals[:, None] * negative_weight, positive_weights)

        scores = tl.zeros((BLOCK, OUTPUT_TILE), tl.float32)
        input_squared_norms, output_squared_norms = tl.zeros((BLOCK,), tl.float32), tl.zeros((OUTPUT_TILE,), tl.float32)
        # If one tile covers a row, the backward pass reuses these instead of loading them again.
        inputs, outputs = tl.zeros((BLOCK, DIM_TILE), tl.float16), tl.zeros((OUTPUT_TILE, DIM_TILE), tl.float16)
        for offset in range(0, DIM, DIM_TILE):
            input_values = _load_rows(input_table, input_rows, input_mask, offset, DIM, DIM_TILE)
            if IS_CBOW:
                input_values = _multiply_matrices(pair_weights, input_values) / tl.maximum(pair_totals, 1.0)[:, None]
            output_values = _load_rows(output_table, output_rows, output_mask, offset, DIM, DIM_TILE)
            input_squared_norms += tl.sum(input_values * input_values, 1)
            output_squared_norms += tl.sum(output_values * output_values, 1)
            inputs, outputs = input_values.to(tl.float16), output_values.to(tl.float16)
            scores += _multiply_matrices(inputs, tl.trans(outputs))

        if (step // tl.num_programs(0) % LOSS_SAMPLING_INTERVAL == 0) | (loss_weight == 0):
            negated_margins = tl.where(is_positive[None, :], -scores, scores)
            loss += tl.sum(weights * (tl.maximum(negated_margins, 0.0) + tl.log(1 + tl.exp(-tl.abs(scores)))))
            loss_weight += tl.sum(positive_totals)
        errors = weights * (is_positive[None, :].to(tl.float32) - tl.sigmoid(scores))

        # The curvature bounds are those of Objective.step.
        input_curvature = tl.sum(tl.abs(errors) * (1 + output_squared_norms[None, :]), 1)
        if IS_CBOW:
            input_curvature = tl.sum(pair_weights * input_curvature[:, None], 0)
        output_curvature = tl.sum(tl.abs(errors) * (1 + input_squared_norms[:, None]), 0)
        input_rates = _cap_learning_rate(lr, input_curvature * tl.load(input_concurrency + input_rows), damping_limit)
        output_rates = _cap_learning_rate(
            lr, output_curvature * tl.load(output_concurrency + output_rows), damping_limit
        )

        for offset in range(0, DIM, DIM_TILE):
            if DIM > DIM_TILE:
                input_values = _load_rows(input_table, input_rows, input_mask, offset, DIM, DIM_TILE)
                if IS_CBOW:
                    input_values = (
                        _multiply_matrices(pair_weights, input_values) / tl.maximum(pair_totals, 1.0)[:, None]
                    )
                inputs = input_values.to(tl.float16)
                outputs = _load_rows(output_table, output_rows, output_mask, offset, DIM, DIM_TILE).to(tl.float16)
            input_updates = _multiply_matrices(errors, outputs)
            if IS_CBOW:  # As in word2vec, each context word receives the mean's whole gradient.
                input_updates = _multiply_matrices(tl.trans(pair_weights), input_updates)
            input_updates *= input_rates[:, None]
            _add_to_rows(input_table, input_rows, input_mask, offset, input_updates, DIM, DIM_TILE)
            output_updates = _multiply_matrices(tl.trans(errors), inputs) * output_rates[:, None]
            _add_to_rows(output_table, output_rows, output_mask, offset, output_updates, DIM, DIM_TILE)

    tl.atomic_add(loss_totals, loss.to(tl.float64), sem="relaxed")
    tl.atomic_add(loss_totals + 1, loss_weight.to(tl.float64), sem="relaxed")
