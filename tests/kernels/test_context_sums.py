import torch
from hypothesis import given
from hypothesis import strategies as st

from msemb.contexts.vectors import MeanContextVectors
from msemb.contexts.windows import NO_WORD
from msemb.training.engines.numba_contexts import FusedContextVectors

VOCAB_SIZE = 40


@given(st.integers(0, 30), st.integers(1, 6), st.integers(1, 9), st.booleans(), st.integers(0, 999))
def test_fused_context_vectors_match_torch_implementation(token_count, window, sense_count, is_weighted, seed):
    torch.manual_seed(seed)
    word_table, table = torch.randn(2, VOCAB_SIZE, 48)
    context_ids = torch.randint(-VOCAB_SIZE, VOCAB_SIZE, (token_count, 2 * window)).clamp(min=NO_WORD)
    rows, mask = torch.randint(VOCAB_SIZE, (token_count, sense_count)), torch.rand(token_count) < 0.7

    def compute_results(contexts_type):
        contexts = contexts_type(word_table, context_ids, word_table[:, 0].abs() if is_weighted else None)
        sums = table.clone()
        contexts.add_to_rows(sums, rows[:, 0].clone(), mask)
        return contexts.compute_dot_products(table, rows), contexts.compute_cosines(table, rows), sums

    torch.testing.assert_close(
        compute_results(FusedContextVectors), compute_results(MeanContextVectors), atol=1e-4, rtol=0
    )
