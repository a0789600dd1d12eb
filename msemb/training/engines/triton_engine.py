"""engine=triton: millions of tokens per launch of a persistent GPU kernel."""

import math
from itertools import count

import torch
import triton
from torch import Tensor

from msemb.kernels.triton_step import train_blocks
from msemb.models import Network
from msemb.training.engines.base import Engine
from msemb.training.engines.triton_contexts import TritonContextVectors
from msemb.training.sampling import SampledTokens, Sampler
from msemb.training.schedule import ChunkTask, Schedule

BLOCK_SIZE = 32
MAX_SHARED_NEGATIVES = 256
DAMPING_LIMIT = 24.0
"""The upper bound on a row's learning rate times its curvature bound and its concurrency."""
PROGRAMS_PER_MULTIPROCESSOR = 2
"""Compiled for sm_90, a program of 4 warps uses 255 registers per thread, so two fit on a multiprocessor."""
MAX_SINGLE_TILE_FLOATS, MULTI_TILE_FLOATS = 8192, 4096
"""Output rows that fit in one tile stay in registers. Larger ones are processed in tiles of fewer columns."""
MAX_TOKENS_PER_TASK = 1 << 23
MIN_TASKS_WITH_ONLINE_SENSES = 128
"""Centroids change, and a word gains at most one sense, once per task."""
GOLDEN_RATIO_CONJUGATE = 0.618034


class TritonEngine(Engine):
    """Subsamples tokens and assigns senses with tensor operations, then trains all of a task's blocks in one launch."""

    contexts_type = TritonContextVectors

    def __init__(
        self, network: Network, sampler: Sampler, schedule: Schedule, thread_count: int, *, opens_senses: bool = True
    ) -> None:
        super().__init__(network, sampler, schedule, thread_count, opens_senses=opens_senses)
        settings, device, assigner = self.settings, sampler.device, network.sense_assigner
        self.chunks_per_task = MAX_TOKENS_PER_TASK // schedule.chunk_length
        if assigner is not None:
            self.chunks_per_task = min(
                self.chunks_per_task, math.ceil(schedule.end_position / MIN_TASKS_WITH_ONLINE_SENSES)
            )

        multiprocessors = torch.cuda.get_device_properties(device).multi_processor_count if device.type == "cuda" else 1
        self.program_count = min(self.compute_batch_size() // BLOCK_SIZE, PROGRAMS_PER_MULTIPROCESSOR * multiprocessors)
        self.damping_limit = self.scale_damping_limit(DAMPING_LIMIT)

        self.is_cbow = network.objective.predicts_token
        self.span = BLOCK_SIZE + 2 * settings.window
        positive_count = BLOCK_SIZE if self.is_cbow else self.span
        min_negatives = settings.negatives * (1 if self.is_cbow else (settings.window + 1) / 2)
        self.output_tile = triton.next_power_of_2(positive_count + min(int(min_negatives), MAX_SHARED_NEGATIVES))
        self.shared_negative_count = self.output_tile - positive_count
        self.input_concurrency, self.output_concurrency = self._estimate_concurrency()
        self._compile_kernels()

    def train_task(self, task: ChunkTask) -> Tensor:
        with torch.cuda.device_of(self.input_concurrency):  # Triton launches on the thread's current device.
            generator = self.sampler.create_generator(task.seed)
            tokens = self.sampler.sample_tokens(task.chunks, generator, self.settings.window)
            negative_ids = self.sampler.sample_negatives(
                self.count_blocks(tokens) * self.shared_negative_count, generator
            )
            rows, negative_rows = self.assign_rows(task, tokens, negative_ids, generator)
            uniform_samples = self.sampler.sample_uniform(rows.shape if self.is_cbow else (1,), generator)
            return self.run_kernel(tokens, rows, negative_rows, uniform_samples, task.first_lr, task.last_lr)

    def count_blocks(self, tokens: SampledTokens) -> int:
        return triton.cdiv(len(tokens.word_ids) - 2 * self.settings.window, BLOCK_SIZE)

    def run_kernel(
        self,
        tokens: SampledTokens,
        rows: Tensor,
        negative_rows: Tensor,
        uniform_samples: Tensor,
        first_lr: float,
        last_lr: float,
    ) -> Tensor:
        """Train on `tokens`, and return [sampled loss, its positive pair weight]. See `train_blocks` for the arrays."""
        objective, block_count = self.network.objective, self.count_blocks(tokens)
        # This stride spreads concurrent blocks over the task, so that they do not share one document's topic.
        strides = count(int(block_count * GOLDEN_RATIO_CONJUGATE))
        block_stride = next(stride for stride in strides if math.gcd(stride, block_count) == 1)
        dim, context_tile = objective.input_table.shape[1], triton.next_power_of_2(self.span)
        row_tile = max(self.output_tile, context_tile)
        dim_tile = triton.next_power_of_2(dim)
        if dim_tile * row_tile > MAX_SINGLE_TILE_FLOATS:
            dim_tile = max(16, MULTI_TILE_FLOATS // row_tile)
        loss_totals = torch.zeros(2, dtype=torch.float64, device=rows.device)
        train_blocks[(self.program_count,)](
            objective.input_table,
            objective.output_table,
            self.input_concurrency,
            self.output_concurrency,
            rows,
            tokens.word_ids,
            tokens.line_ids,
            tokens.target_mask,
            uniform_samples,
            negative_rows,
            loss_totals,
            len(rows),
            block_count,
            block_stride,
            first_lr,
            last_lr,
            objective.negatives / self.shared_negative_count,
            self.damping_limit,
            IS_CBOW=self.is_cbow,
            WINDOW=self.settings.window,
            BLOCK=BLOCK_SIZE,
            NEGATIVES=self.shared_negative_count,
            CONTEXT_TILE=context_tile if self.is_cbow else self.output_tile,
            OUTPUT_TILE=self.output_tile,
            DIM=dim,
            DIM_TILE=dim_tile,
            num_warps=4 if row_tile <= 64 else 8,
            num_stages=1,
        )
        return loss_totals

    def _estimate_concurrency(self) -> tuple[Tensor, Tensor]:
        """Return 1 plus each row's expected count in the concurrent blocks, for the input and the output table."""
        frequencies = (self.sampler.kept_counts / self.sampler.kept_counts.sum()).to(self.sampler.device)
        as_token, as_context = BLOCK_SIZE * frequencies, self.span * frequencies
        as_negative = self.shared_negative_count * self.sampler.compute_negative_probabilities()
        if self.is_cbow:
            as_token += as_negative
        else:
            as_context += as_negative
        as_token = torch.cat([as_token, as_token[self.network.sense_word_ids]])  # No sense outnumbers its word.
        counts = (as_context, as_token) if self.is_cbow else (as_token, as_context)
        return 1 + self.program_count * counts[0], 1 + self.program_count * counts[1]

    def _compile_kernels(self) -> None:
        """Launch each kernel on inputs that change nothing."""
        device, objective, assigner = self.sampler.device, self.network.objective, self.network.sense_assigner
        zeros = torch.zeros(2 * self.settings.window, dtype=torch.int32, device=device)
        with torch.cuda.device_of(zeros):
            self.run_kernel(SampledTokens(zeros, zeros, zeros.bool()), zeros, zeros, zeros.float(), 0.0, 0.0)
            if assigner is not None:
                contexts = TritonContextVectors(objective.context_table, zeros.new_zeros(1, 2 * assigner.rule.width))
                rows = zeros.new_zeros(1, assigner.max_senses, dtype=torch.long)
                contexts.compute_dot_products(assigner.sums, rows)
                contexts.compute_cosines(assigner.sums, rows)
                contexts.add_to_rows(assigner.sums, rows[:, 0], rows[:, 0].bool())
