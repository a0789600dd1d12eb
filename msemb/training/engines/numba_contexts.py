"""`MeanContextVectors` for engine=fused, which uses each vector while it is in the CPU cache and never stores it."""

import numpy as np
import torch
from torch import Tensor

from msemb.contexts.vectors import MeanContextVectors
from msemb.kernels.context_sums import accumulate_contexts, score_contexts
from msemb.kernels.jit import FloatArray, IntArray
from msemb.kernels.simd import CACHE_LINE_FLOATS

_ROW_LOCKS = np.zeros(1 << 16, np.int32)


class FusedContextVectors(MeanContextVectors):
    """Requires CPU tables whose rows are padded like those of a `Network`. `add_to_rows` is thread-safe."""

    @classmethod
    def compile_kernels(cls) -> None:
        """Trigger JIT compilation by calling each kernel on one token."""
        table, rows = torch.zeros(1, CACHE_LINE_FLOATS), torch.zeros(1, 2, dtype=torch.long)
        contexts = cls(table, rows)
        contexts.compute_dot_products(table, rows)
        contexts.add_to_rows(table, rows[0, :1], torch.ones(1, dtype=torch.bool))

    def compute_dot_products(self, table: Tensor, rows: Tensor) -> Tensor:
        return self._score_rows(table, rows, normalize=False)

    def compute_cosines(self, table: Tensor, rows: Tensor) -> Tensor:
        return self._score_rows(table, rows, normalize=True)

    def add_to_rows(self, table: Tensor, rows: Tensor, mask: Tensor) -> None:
        token_indices = np.flatnonzero(mask.numpy())
        accumulate_contexts(*self._get_arrays(), table.numpy(), rows[:, None].numpy(), token_indices, _ROW_LOCKS)

    def _score_rows(self, table: Tensor, rows: Tensor, normalize: bool) -> Tensor:
        scores, scratch = torch.empty(rows.shape), torch.empty(table.shape[1])
        score_contexts(*self._get_arrays(), table.numpy(), rows.numpy(), normalize, scratch.numpy(), scores.numpy())
        return scores

    def _get_arrays(self) -> tuple[FloatArray, IntArray, FloatArray]:
        return self.table.numpy(), self.context_ids.int().numpy(), self.weights.numpy()
