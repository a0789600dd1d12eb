import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import logsigmoid

from msemb.models.objectives import CBOW, BlockBatch, Objective, SkipGram, compute_window_weights

VOCAB_SIZE, DIM, NEGATIVES, BLOCK_COUNT = 12, 7, 5, 3


def create_example(objective_type, seed, block_size=4, window=2, negative_count=6) -> tuple[Objective, BlockBatch]:
    torch.manual_seed(seed)
    objective = objective_type(*torch.randn(2, VOCAB_SIZE, DIM, dtype=torch.float64).clone().unbind(), NEGATIVES)
    span = block_size + 2 * window
    context_rows = torch.randint(VOCAB_SIZE, (BLOCK_COUNT, span))
    weights = compute_window_weights(window, block_size).double() * (torch.rand(BLOCK_COUNT, block_size, span) < 0.8)
    token_rows = torch.randint(VOCAB_SIZE, (BLOCK_COUNT, block_size))
    negative_rows = torch.randint(VOCAB_SIZE, (BLOCK_COUNT, negative_count))
    return objective, BlockBatch(token_rows, context_rows, negative_rows, weights)


def clone_tables(objective: Objective):
    return objective.token_table.clone(), objective.context_table.clone()


def test_window_weights_equal_dynamic_window_probabilities():
    assert compute_window_weights(4, 1).tolist() == [[0.25, 0.5, 0.75, 1, 0, 1, 0.75, 0.5, 0.25]]


def test_skipgram_loss_matches_word2vec_per_pair():
    objective, blocks = create_example(SkipGram, 0)
    token_table, context_table = clone_tables(objective)
    expected = 0
    for block_index, token_index, context_index in blocks.weights.nonzero().tolist():
        vector = token_table[blocks.token_rows[block_index, token_index]]
        positive_term = logsigmoid(vector @ context_table[blocks.context_rows[block_index, context_index]])
        negative_term = NEGATIVES * logsigmoid(-context_table[blocks.negative_rows[block_index]] @ vector).mean()
        expected -= blocks.weights[block_index, token_index, context_index] * (positive_term + negative_term)
    assert float(objective(blocks)) == pytest.approx(float(expected))


def test_cbow_loss_matches_word2vec_per_token():
    objective, blocks = create_example(CBOW, 0)
    token_table, context_table = clone_tables(objective)
    expected = 0
    for block_index, token_index in blocks.weights.sum(dim=2).nonzero().tolist():
        weights = blocks.weights[block_index, token_index]
        mean = weights @ context_table[blocks.context_rows[block_index]] / weights.sum()
        expected -= logsigmoid(mean @ token_table[blocks.token_rows[block_index, token_index]])
        expected -= NEGATIVES * logsigmoid(-token_table[blocks.negative_rows[block_index]] @ mean).mean()
    assert float(objective(blocks)) == pytest.approx(float(expected))


@given(st.sampled_from([SkipGram, CBOW]), st.integers(0, 999), st.integers(1, 6), st.integers(1, 4))
def test_step_matches_autograd(objective_type, seed, block_size, window):
    objective, blocks = create_example(objective_type, seed, block_size, window)
    context_scale = 1
    if objective_type is CBOW:
        # word2vec does not divide the mean's gradient by the weight sum. With equal sums, that is a constant factor.
        blocks.weights = compute_window_weights(window, block_size).double().expand(BLOCK_COUNT, -1, -1)
        context_scale = window + 1
    token_table, context_table = (table.requires_grad_() for table in clone_tables(objective))
    loss = objective_type(token_table, context_table, NEGATIVES)(blocks)
    loss.backward()
    assert float(objective.step(blocks, 0.1)[0]) == pytest.approx(float(loss.detach()))
    torch.testing.assert_close(objective.token_table, token_table - 0.1 * token_table.grad)
    torch.testing.assert_close(objective.context_table, context_table - 0.1 * context_scale * context_table.grad)


@pytest.mark.parametrize("objective_type", [SkipGram, CBOW])
def test_step_with_damping_limit_does_not_diverge_on_large_batch(objective_type):
    def compute_loss_ratio(damping_limit):
        objective, blocks = create_example(objective_type, 0)
        repeated_blocks = BlockBatch(*(torch.cat([tensor] * 500) for tensor in vars(blocks).values()))
        initial_loss = objective(blocks)
        for _ in range(20):
            objective.step(repeated_blocks, 0.05, damping_limit)
        return objective(blocks) / initial_loss

    assert compute_loss_ratio(1.0) < 1 < compute_loss_ratio(torch.inf).nan_to_num(torch.inf)
