"""The Triton kernels against the PyTorch step: on a GPU if there is one, otherwise in Triton's interpreter."""

import copy

import pytest
import torch

pytest.importorskip("triton")

import msemb
from msemb.contexts.vectors import MeanContextVectors
from msemb.contexts.windows import NO_WORD
from msemb.models import Network, make_rule
from msemb.models.objectives import BlockBatch, compute_window_weights
from msemb.settings import resolve_train_settings
from msemb.training.engines import get_engine_class
from msemb.training.engines.triton_contexts import TritonContextVectors
from msemb.training.engines.triton_engine import BLOCK_SIZE, TritonEngine
from msemb.training.sampling import SampledTokens, Sampler
from msemb.training.schedule import Schedule
from tests.texts import TOPICS, generate_topic_corpus

DEVICE = torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")
VOCAB_SIZE = 1200
FLOAT16_TOLERANCE = 3e-3
"""The relative error of an update whose matrix products have float16 operands."""


def build_engine(name, **overrides):
    settings = resolve_train_settings({"model.name": name, "batch": BLOCK_SIZE} | overrides)
    rule, word_counts = make_rule(settings), torch.full((VOCAB_SIZE,), 10)
    network = Network(rule, word_counts, torch.arange(40), DEVICE)
    torch.manual_seed(0)
    for table in (network.objective.input_table, network.objective.output_table):
        table[:, : settings.dim].normal_(std=settings.dim**-0.25)
    sampler = Sampler(torch.zeros(1, dtype=torch.int32).numpy(), word_counts, settings, 100, DEVICE)
    return TritonEngine(network, sampler, Schedule(rule, 100), thread_count=1)


def compare_with_torch_step(engine, token_count, sample_rows, lr, damping_limit):
    """Train `token_count` tokens with the kernel and with `Objective.step`, and assert that the updates agree."""
    window, objective = engine.settings.window, engine.network.objective
    block_count, length = -(-token_count // BLOCK_SIZE), token_count + 2 * window
    word_ids, negative_rows = sample_rows(length + block_count * engine.shared_negative_count).tensor_split([length])
    rows = (
        word_ids
        if engine.network.sense_assigner is None
        else torch.where(word_ids < 120, VOCAB_SIZE + word_ids, word_ids)
    )
    line_ids = (torch.rand(length, device=DEVICE) < 0.03).cumsum(0).int()
    target_mask = torch.rand(length, device=DEVICE) < 0.9
    target_mask[-window:] = False
    uniform_samples = torch.rand(length, device=DEVICE)
    initial, expected = copy.deepcopy(objective), copy.deepcopy(objective)

    def split_into_blocks(values, padding_value=0):
        padded = torch.nn.functional.pad(values, (0, block_count * BLOCK_SIZE - token_count), value=padding_value)
        return padded.unfold(0, BLOCK_SIZE + 2 * window, BLOCK_SIZE)

    center, block_lines = slice(window, -window), split_into_blocks(line_ids, -1)
    weights = objective.compute_pair_weights(
        compute_window_weights(window, BLOCK_SIZE).to(DEVICE), split_into_blocks(uniform_samples)[:, center]
    )
    weights = (
        weights
        * (block_lines[:, center, None] == block_lines[:, None])
        * split_into_blocks(target_mask)[:, center, None]
    )
    blocks = BlockBatch(
        split_into_blocks(rows)[:, center].long(),
        split_into_blocks(word_ids).long(),
        negative_rows.view(block_count, -1).long(),
        weights,
    )
    expected_loss = expected.step(blocks, lr, damping_limit)

    engine.damping_limit, engine.program_count = min(damping_limit, 1e30), block_count
    engine.input_concurrency.fill_(1), engine.output_concurrency.fill_(1)
    loss = engine.run_kernel(
        SampledTokens(word_ids, line_ids, target_mask), rows, negative_rows.clone(), uniform_samples, lr, lr
    )

    assert loss.tolist() == pytest.approx(expected_loss.tolist(), rel=FLOAT16_TOLERANCE)
    for name in ("input_table", "output_table"):
        expected_update = getattr(expected, name) - getattr(initial, name)
        error = getattr(objective, name) - getattr(expected, name)
        assert error.norm() < FLOAT16_TOLERANCE * expected_update.norm()
        assert not getattr(objective, name)[:, engine.settings.dim :].any()


def sample_distinct_rows(count):
    return torch.randperm(VOCAB_SIZE, device=DEVICE)[:count].int()


def sample_repeated_rows(count):
    return torch.randint(100, 140, (count,), device=DEVICE, dtype=torch.int32)


@pytest.mark.parametrize("name", ["skipgram", "cbow", "mssg", "ms_cbow"])
@pytest.mark.parametrize(("dim", "window", "negatives"), [(1, 1, 1), (128, 5, 5), (300, 3, 10), (50, 100, 100)])
def test_step_on_one_block_matches_damped_torch_step(name, dim, window, negatives):
    engine = build_engine(name, dim=dim, window=window, negatives=negatives)
    compare_with_torch_step(engine, BLOCK_SIZE, sample_distinct_rows, lr=0.05, damping_limit=2.0)


@pytest.mark.parametrize("name", ["mssg", "ms_cbow"])
def test_step_with_repeated_rows_and_partial_block_sums_all_updates(name):
    # Blocks see each other's updates, so the learning rate is small enough for their order not to matter.
    engine = build_engine(name, dim=24)
    compare_with_torch_step(engine, 5 * BLOCK_SIZE + 7, sample_repeated_rows, lr=2e-5, damping_limit=torch.inf)


@pytest.mark.parametrize(("dim", "token_count"), [(16, 0), (16, 150), (304, 9)])
def test_contexts_match_torch_implementation(dim, token_count):
    torch.manual_seed(0)
    word_table, table = torch.randn(50, dim, device=DEVICE), torch.randn(12, dim, device=DEVICE)
    context_ids = torch.randint(NO_WORD, 8, (token_count, 6), device=DEVICE)
    context_ids[:1] = NO_WORD
    rows, word_weights = torch.randint(12, (token_count, 3), device=DEVICE), torch.rand(50, device=DEVICE)
    actual, expected = (
        kind(word_table, context_ids, word_weights) for kind in (TritonContextVectors, MeanContextVectors)
    )
    torch.testing.assert_close(
        actual.compute_dot_products(table, rows), expected.compute_dot_products(table, rows), atol=1e-4, rtol=1e-4
    )
    torch.testing.assert_close(actual.compute_cosines(table, rows), expected.compute_cosines(table, rows))
    update_mask, expected_table = rows[:, 1] > 3, table.clone()
    actual.add_to_rows(table, rows[:, 0], update_mask)
    expected.add_to_rows(expected_table, rows[:, 0], update_mask)
    torch.testing.assert_close(table, expected_table)


@pytest.mark.parametrize("name", ["np_mssg", "anchored"])
def test_training_with_triton_engine_reduces_loss_and_learns_senses(name):
    lines = [line.words for line in generate_topic_corpus(250, topics=TOPICS[:2], uniform=True)]
    settings = {"dim": 16, "sample": 0, "epochs": 3, "lr": 0.1, "batch": 64, "progress": False}
    model = msemb.train(lines, name, engine="triton", device=str(DEVICE), **settings)
    assert model.summary["loss"][-1] < model.summary["loss"][0]
    river, money = (model.disambiguate("bank", f"{topic}1 {topic}2 bank {topic}3") for topic in TOPICS[:2])
    assert river.argmax() != money.argmax()


@pytest.mark.parametrize(
    ("engine", "device", "capability", "message"),
    [
        ("triton", "cpu", None, "requires a CUDA device"),
        ("triton", "cuda:0", (7, 5), "found 7.5"),
        ("fused", "cuda:0", None, "runs on a CPU"),
    ],
)
def test_get_engine_class_on_unsupported_device_raises(engine, device, capability, message, monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    with pytest.raises(msemb.MsembError, match=message):
        get_engine_class(engine, torch.device(device))
