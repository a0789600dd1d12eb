import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from msemb.kernels.cpu import approximate_sigmoid, sample_updates
from msemb.kernels.simd import BLOCK_SIZE, UNROLL_FACTOR
from msemb.models import Network, make_rule
from msemb.models.objectives import BlockBatch, compute_window_weights
from msemb.settings import resolve_train_settings
from msemb.training.engines.numba_engine import FusedEngine
from msemb.training.sampling import SampledTokens, Sampler
from msemb.training.schedule import Schedule

VOCAB_SIZE, TARGET_COUNT, CPU = 40, 23, torch.device("cpu")
LR = 1e-4
"""The kernel reads its own update when a block repeats a row, and the batched reference does not. That difference is
about 110 * LR**2 at most, and float32 rounding about 1e-6, so this rate minimizes the error relative to LR (1.1%)."""


def create_engine(overrides):
    settings, word_counts = resolve_train_settings(overrides), torch.ones(VOCAB_SIZE, dtype=torch.long)
    network = Network(make_rule(settings), word_counts, torch.arange(VOCAB_SIZE), CPU)
    for table in network.get_state().values():
        table[:, : settings.dim].normal_(0, settings.dim**-0.25)
    sampler = Sampler(torch.zeros(1, dtype=torch.int32).numpy(), word_counts, settings, 100, CPU)
    return FusedEngine(network, sampler, Schedule(network.rule, 100), thread_count=1)


@given(
    st.sampled_from(["skipgram", "cbow"]),
    st.sampled_from([1, 3, 16, 50, 77]),
    st.integers(1, 7),
    st.integers(1, 9),
    st.integers(0, 999),
)
def test_train_tokens_matches_torch_step_per_block(model, dim, window, negatives, seed):
    torch.manual_seed(seed)
    engine = create_engine({"model.name": model, "dim": dim, "window": window, "negatives": negatives})
    engine.config.error_thresholds[:] = 0  # The torch step updates every row.
    actual, config, length = engine.network.objective, engine.config, 2 * engine.padding + TARGET_COUNT
    expected = type(actual)(actual.token_table.clone(), actual.context_table.clone(), negatives)
    word_ids, token_rows, negative_rows = torch.randint(VOCAB_SIZE, (3, 10 * length), dtype=torch.int32)
    line_ids = (torch.rand(length) < 0.1).cumsum(0).int()
    target_start, target_stop = engine.padding, engine.padding + TARGET_COUNT
    target_mask = (torch.arange(length) >= target_start) & (torch.arange(length) < target_stop)
    window_samples = torch.rand(length)

    tokens = SampledTokens(word_ids, line_ids, target_mask)
    engine.run_kernel(tokens, token_rows, negative_rows, window_samples if config.is_cbow else torch.empty(0), LR)
    for block_index, start in enumerate(range(target_start, target_stop, BLOCK_SIZE)):
        block, span = slice(start, start + BLOCK_SIZE), slice(start - window, start + BLOCK_SIZE + window)
        block_samples = window_samples[block_index].expand(BLOCK_SIZE)
        weights = expected.compute_pair_weights(compute_window_weights(window, BLOCK_SIZE), block_samples)
        weights *= (line_ids[block, None] == line_ids[span]) * target_mask[block, None]
        block_negatives = negative_rows[block_index * config.negative_stride :][: config.shared_negative_count]
        rows = (tensor[None].long() for tensor in (token_rows[block], word_ids[span], block_negatives))
        expected.step(BlockBatch(*rows, weights[None]), LR)

    torch.testing.assert_close(actual.token_table, expected.token_table, atol=LR * 0.02, rtol=0)
    torch.testing.assert_close(actual.context_table, expected.context_table, atol=LR * 0.02, rtol=0)
    assert not actual.token_table[:, dim:].any()


@pytest.mark.parametrize("seed", range(3))
def test_sample_updates_over_many_blocks_is_unbiased_and_keeps_rows_by_norm(seed):
    rng, row_count, block_count, threshold, lr = np.random.default_rng(seed), 12, 4000, 0.7, 0.05
    errors = (rng.normal(size=(row_count, BLOCK_SIZE)) * np.linspace(0, 0.8, row_count)[:, None]).astype(np.float32)
    totals, kept_counts, remainder = np.zeros(errors.shape), np.zeros(row_count), 0
    for _ in range(block_count):
        rows = rng.permutation(row_count)
        coefficients, scratch = errors[rows], np.empty(row_count, np.int32)
        count, remainder = sample_updates(
            rows,
            coefficients.reshape(-1),
            np.full(row_count, threshold, np.float32),
            np.float32(lr),
            remainder,
            scratch,
        )
        assert count % UNROLL_FACTOR == 0
        np.add.at(totals, rows[:count], coefficients[:count])
        np.add.at(kept_counts, rows[:count], coefficients[:count].any(axis=1))
    expected_rates = np.minimum(np.linalg.norm(errors, axis=1) / threshold, 1)
    # The standard error of a rate is at most 0.008.
    np.testing.assert_allclose(kept_counts / block_count, expected_rates, atol=0.03)
    np.testing.assert_allclose(totals / (lr * block_count), errors, atol=0.03 * threshold)


def test_approximate_sigmoid_is_within_1e_5():
    scores = torch.linspace(-40, 40, 801)
    actual = torch.tensor([approximate_sigmoid(score) for score in scores.numpy()])
    torch.testing.assert_close(actual, scores.sigmoid(), atol=1e-5, rtol=0)


COMPILE_FOR_ARM = """
from llvmlite import binding
from msemb.kernels.cpu import train_tokens
from test_cpu import test_train_tokens_matches_torch_step_per_block as test

for model in ("skipgram", "cbow"):
    test.hypothesis.inner_test(model, dim=50, window=5, negatives=5, seed=0)
llvm_ir = train_tokens.inspect_llvm(train_tokens.signatures[0])
# Numba's reference counting is already lowered to intrinsics of the host architecture.
module = binding.parse_assembly(llvm_ir.replace("llvm.x86.atomic", "host.atomic").replace(" immarg", ""))
binding.initialize_all_targets()
binding.initialize_all_asmprinters()
machine = binding.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine(features="+neon")
module.triple, module.data_layout = machine.triple, str(machine.target_data)
assert "fmla" in machine.emit_assembly(module)
"""


def test_train_tokens_without_avx512_is_correct_and_compiles_for_arm(tmp_path):
    python_path = os.pathsep.join([str(Path(__file__).parent), str(Path(__file__).parents[2])])
    environment = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": python_path}
    result = subprocess.run(
        [sys.executable, "-c", COMPILE_FOR_ARM],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    if "No available targets" in result.stderr:
        pytest.skip("this build of llvmlite has no Arm backend")
    assert result.returncode == 0, result.stderr
