"""`MeanContextVectors` for engine=triton."""

from typing import Any

import triton
from torch import Tensor

from msemb.contexts.vectors import MeanContextVectors
from msemb.kernels.triton_contexts import accumulate_contexts, score_contexts

FLOATS_PER_PROGRAM = 2048


class TritonContextVectors(MeanContextVectors):
    """Scores and accumulates contexts without materializing them. All tables must be contiguous, of equal width."""

    def compute_dot_products(self, table: Tensor, rows: Tensor) -> Tensor:
        return self._compute_scores(table, rows, normalize=False)

    def compute_cosines(self, table: Tensor, rows: Tensor) -> Tensor:
        return self._compute_scores(table, rows, normalize=True)

    def add_to_rows(self, table: Tensor, rows: Tensor, mask: Tensor) -> None:
        self._launch_kernel(accumulate_contexts, table, rows, mask.contiguous())

    def _compute_scores(self, table: Tensor, rows: Tensor, normalize: bool) -> Tensor:
        scores = table.new_empty(rows.shape)
        self._launch_kernel(score_contexts, table, rows, scores, NORMALIZE=normalize, SENSES=rows.shape[1])
        return scores

    def _launch_kernel(self, kernel: Any, table: Tensor, rows: Tensor, per_token: Tensor, **constants: int) -> None:
        (token_count, width), dim = self.context_ids.shape, table.shape[1]
        dim_tile = triton.next_power_of_2(dim)
        token_tile = max(1, FLOATS_PER_PROGRAM // dim_tile)
        kernel[(triton.cdiv(token_count, token_tile),)](
            self.table,
            self.context_ids.int().contiguous(),
            self.weights.contiguous(),
            table,
            rows.contiguous(),
            per_token,
            token_count,
            WIDTH=width,
            TOKEN_TILE=token_tile,
            DIM=dim,
            DIM_TILE=dim_tile,
            **constants,
        )
