"""engine=torch: large batches of blocks, with static shapes and no device-to-host sync, for any device."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from msemb.contexts.windows import mask_windows_to_line
from msemb.models import Network
from msemb.models.objectives import BlockBatch, compute_window_weights
from msemb.training.engines.base import Engine
from msemb.training.sampling import Sampler
from msemb.training.schedule import ChunkTask, Schedule

BLOCK_SIZE = 32
DAMPING_LIMIT = 12.0
"""The upper bound on a row's learning rate times its curvature bound. That bound is loose, so this far exceeds 2."""
LR_MULTIPLIER = 1.5
"""Compensates for the damping, which slows most updates."""
LOSS_SAMPLING_INTERVAL = 8
STEPS_PER_TASK = 16
"""A task's blocks are shuffled across this many steps, so that no step is dominated by one topic."""


class TorchEngine(Engine):
    """Runs `Objective.step` on batches of blocks. On a GPU, the step is a CUDA graph."""

    def __init__(
        self, network: Network, sampler: Sampler, schedule: Schedule, thread_count: int, *, opens_senses: bool = True
    ) -> None:
        super().__init__(network, sampler, schedule, thread_count, opens_senses=opens_senses)
        settings, device, window = self.settings, sampler.device, self.settings.window
        self._blocks_per_step = self.compute_batch_size() // BLOCK_SIZE
        tokens_per_task = STEPS_PER_TASK * self._blocks_per_step * BLOCK_SIZE
        self.chunks_per_task = math.ceil(
            tokens_per_task * schedule.chunk_count / max(float(sampler.kept_counts.sum()), 1)
        )
        self._shared_negative_count = max(BLOCK_SIZE, settings.negatives * (window + 1) // 2)
        self._window_weights = compute_window_weights(window, BLOCK_SIZE).to(device)
        self._span_offsets = torch.arange(BLOCK_SIZE + 2 * window, device=device)
        chunk_batches = torch.arange(schedule.chunk_count).split(self.chunks_per_task)
        self._kept_counts = torch.cat(
            [sampler.estimate_kept_counts(batch.tolist()) for batch in chunk_batches]
        ).tolist()
        self._loss_totals = torch.zeros(2, dtype=torch.float64, device=device)
        self._damping_limit = self.scale_damping_limit(DAMPING_LIMIT)
        stages = (False,) if network.sense_assigner is None else (False, True)
        self._steps = {with_senses: self._capture_graph(partial(self._run_step, with_senses)) for with_senses in stages}

    def train_task(self, task: ChunkTask) -> Tensor:
        sampler, window, device = self.sampler, self.settings.window, self.sampler.device
        generator, batch_blocks = sampler.create_generator(task.seed), self._blocks_per_step
        expected_count = sum(self._kept_counts[chunk] for chunk in task.chunks)
        # Allocate the expected token count plus 6 standard deviations (overflow probability about 1e-9), to avoid a
        # device-to-host sync.
        block_count = math.ceil((expected_count + 6 * math.sqrt(expected_count) + 1) / BLOCK_SIZE)
        tokens = sampler.sample_tokens(task.chunks, generator, window, block_count * BLOCK_SIZE)
        step_count = math.ceil(block_count / batch_blocks)
        # Indices past `block_count` pad the steps: they repeat a block with all its targets masked out.
        order = sampler.sample_uniform((step_count * batch_blocks,), generator).argsort().view(step_count, -1, 1)
        positions = order % block_count * BLOCK_SIZE + self._span_offsets
        target_mask = tokens.target_mask.take(positions[..., window:][..., :BLOCK_SIZE]) & (order < block_count)
        negative_ids = sampler.sample_negatives(step_count * batch_blocks * self._shared_negative_count, generator)
        samples_shape = (step_count, batch_blocks, 2 * BLOCK_SIZE + self._shared_negative_count)
        step_inputs = (
            tokens.word_ids.take(positions),
            tokens.rows.take(positions[..., window:-window]),
            tokens.line_ids.take(positions),
            target_mask,
            negative_ids.view(step_count, batch_blocks, -1),
            sampler.sample_uniform(samples_shape, generator),
            LR_MULTIPLIER * torch.linspace(task.first_lr, task.last_lr, step_count + 1, device=device)[:-1],
        )
        self._loss_totals.zero_()
        for batch in zip(*step_inputs, strict=True):
            self._steps[task.with_senses](*batch)
        assigner = self.network.sense_assigner
        if assigner is not None and assigner.adds_senses and task.with_senses and self.opens_senses:
            assigner.create_requested_senses(torch.arange(len(assigner.splittable_ids), device=device))
        return self._loss_totals.clone()

    def _run_step(
        self,
        with_senses: bool,
        word_ids: Tensor,
        rows: Tensor,
        line_ids: Tensor,
        target_mask: Tensor,
        negative_ids: Tensor,
        uniform_samples: Tensor,
        lr: Tensor,
    ) -> None:
        """Train one batch of blocks, each with B targets, W = B + 2 * window tokens and N negatives.

        `word_ids` and `line_ids` are [blocks, W], `rows` and `target_mask` [blocks, B], `negative_ids` [blocks, N].
        `uniform_samples` [blocks, B + N + B] draws the targets' senses, the negatives' senses and the window widths.
        """
        window, objective, assigner = self.settings.window, self.network.objective, self.network.sense_assigner
        word_ids, negative_rows = word_ids.long(), negative_ids.long()
        sense_samples, negative_samples, width_samples = uniform_samples.tensor_split([BLOCK_SIZE, -BLOCK_SIZE], dim=1)
        rows, target_lines = rows.long(), line_ids[:, window:-window, None]
        if with_senses and assigner is not None:
            context_ids = mask_windows_to_line(
                *(ids.unfold(1, 2 * window + 1, 1) for ids in (word_ids, line_ids))
            ).flatten(0, 1)
            rows = assigner(rows.flatten(), context_ids, target_mask.flatten(), sense_samples.flatten()).view_as(rows)
            if objective.predicts_token:
                sense_rows = assigner.sample_sense_rows(negative_rows.flatten(), negative_samples.flatten())
                negative_rows = sense_rows.view_as(negative_rows)
        pair_mask = (target_lines == line_ids[:, None]) & target_mask[..., None]
        blocks = BlockBatch(
            rows,
            word_ids,
            negative_rows,
            objective.compute_pair_weights(self._window_weights, width_samples) * pair_mask,
        )
        self._loss_totals += objective.step(blocks, lr, self._damping_limit, LOSS_SAMPLING_INTERVAL)

    def _capture_graph(self, run_step: Callable[..., None]) -> Callable[..., None]:
        """On a GPU, capture `run_step` as a CUDA graph, since per-kernel launch overhead would dominate."""
        device, block_count, negative_count = self.sampler.device, self._blocks_per_step, self._shared_negative_count
        if device.type != "cuda":
            return run_step
        zeros = partial(torch.zeros, device=device)
        # With no targets and a learning rate of 0, the warm-up and capture runs change nothing.
        static_inputs = [
            zeros(block_count, len(self._span_offsets), dtype=torch.int32),
            zeros(block_count, BLOCK_SIZE, dtype=torch.int32),
            zeros(block_count, len(self._span_offsets), dtype=torch.int32),
            zeros(block_count, BLOCK_SIZE, dtype=torch.bool),
            zeros(block_count, negative_count, dtype=torch.int32),
            zeros(block_count, 2 * BLOCK_SIZE + negative_count),
            zeros(()),
        ]
        graph, matmul_backend = torch.cuda.CUDAGraph(), torch.backends.cuda.matmul
        precision = matmul_backend.fp32_precision
        matmul_backend.fp32_precision = "tf32"  # TF32 rounding is far below the gradient's sampling noise.
        try:
            with torch.cuda.device(device):
                run_step(*static_inputs)
                # The default capture stream belongs to the first GPU.
                with torch.cuda.graph(graph, stream=torch.cuda.Stream(device)):
                    run_step(*static_inputs)
        finally:
            matmul_backend.fp32_precision = precision

        def replay_graph(*batch: Tensor) -> None:
            for static_input, value in zip(static_inputs, batch, strict=True):
                static_input.copy_(value)
            graph.replay()

        return replay_graph
