"""Negative-sampling objectives over blocks of consecutive tokens.

An objective takes table row indices, so it is independent of sense assignment. In shapes, B is the block size,
W = B + 2 * window the length of a block's context span, and N the number of negatives that a block shares.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, logsigmoid


@dataclass
class BlockBatch:
    """A batch of token blocks, as int64 row indices and float weights."""

    token_rows: Tensor
    """[blocks, B]: rows of the token table."""
    context_rows: Tensor
    """[blocks, W]: rows of the context table."""
    negative_rows: Tensor
    """[blocks, N]: rows of the output table."""
    weights: Tensor
    """[blocks, B, W]: the weight of each (token, context word) pair."""


def compute_window_weights(window: int, block_size: int) -> Tensor:
    """Return the probability [B, W] that each pair lies within word2vec's dynamic window.

    Args:
        window: The maximum window size. Each token's size is uniform from 1 to `window`.
        block_size: B.
    """
    distance = (torch.arange(block_size + 2 * window) - window - torch.arange(block_size)[:, None]).abs()
    return ((window - distance + 1).clamp(min=0) * (distance > 0)) / window


class Objective(nn.Module):
    """A negative-sampling loss over two embedding tables, which it references without copying.

    Args:
        token_table: [token rows, dim], the vectors of center tokens: one row per word, then one per sense.
        context_table: [vocab_size, dim], the vectors of context words.
        negatives: The number of negative samples per positive pair.
    """

    predicts_token: bool
    """Whether the token table holds the output vectors (CBOW) instead of the input vectors (skip-gram)."""

    def __init__(self, token_table: Tensor, context_table: Tensor, negatives: int) -> None:
        super().__init__()
        self.token_table = token_table
        self.context_table = context_table
        self.negatives = negatives

    @property
    def input_table(self) -> Tensor:
        return self.context_table if self.predicts_token else self.token_table

    @property
    def output_table(self) -> Tensor:
        return self.token_table if self.predicts_token else self.context_table

    def compute_pair_weights(self, window_weights: Tensor, uniform_samples: Tensor) -> Tensor:
        """Return the pair weights, broadcastable to [blocks, B, W]. By default they are the expected weights.

        Args:
            window_weights: [B, W], the probability that each pair lies within the window.
            uniform_samples: [blocks, B], in [0, 1), for objectives that sample each token's window size.
        """
        return window_weights

    def build_training_pairs(self, blocks: BlockBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Return (input vectors [blocks, B, dim], positive output rows [blocks, P], weights [blocks, B, P])."""
        raise NotImplementedError

    def propagate_to_input_rows(self, blocks: BlockBatch, values: Tensor) -> tuple[Tensor, Tensor]:
        """Map `values` [blocks, B, n] of the input vectors to the table rows behind them. Return (rows, values)."""
        raise NotImplementedError

    def forward(self, blocks: BlockBatch) -> Tensor:
        """Return the loss, summed over `blocks`."""
        inputs, _, outputs, weights, labels = self._build_pairs_with_negatives(blocks)
        return _compute_loss(inputs @ outputs.mT, weights, labels)

    def step(
        self, blocks: BlockBatch, lr: float | Tensor, damping_limit: float = torch.inf, loss_interval: int = 1
    ) -> Tensor:
        """Apply one SGD update to both tables in place, from all the blocks at once.

        A frequent row receives many updates, all computed from its old value, and their sum would overshoot. So, as in
        a damped Newton step, each row's rate is reduced until `row_lr * curvature_bound <= damping_limit`. Rare rows
        keep the full rate.

        Args:
            blocks: The batch.
            lr: The learning rate.
            damping_limit: The maximum product of a row's learning rate and its bound on the loss's curvature.
            loss_interval: The returned loss is sampled from one block in this many.

        Returns:
            [sampled loss, total weight of its positive pairs].
        """

        def compute_row_rates(table: Tensor, rows: Tensor, curvature: Tensor) -> Tensor:
            row_curvature = table.new_zeros(len(table)).index_add_(0, rows.flatten(), curvature.flatten())
            return (lr / (lr * row_curvature[rows] / damping_limit).clamp(min=1))[..., None]

        inputs, output_rows, outputs, weights, labels = self._build_pairs_with_negatives(blocks)
        scores = inputs @ outputs.mT
        errors = weights * (labels - scores.sigmoid())
        # |error| bounds the sigmoid's slope and, unlike the slope, does not vanish for a confident wrong prediction.
        # Adding 1 to the squared norms accounts for the simultaneous update of the pair's other row.
        slope_bounds = errors.abs()
        input_curvature = (slope_bounds * (1 + outputs.norm(dim=2).square())[:, None]).sum(dim=2, keepdim=True)
        output_curvature = (slope_bounds * (1 + inputs.norm(dim=2, keepdim=True).square())).sum(dim=1)
        input_rows, input_curvature = self.propagate_to_input_rows(blocks, input_curvature)
        input_rates = compute_row_rates(self.input_table, input_rows, input_curvature)
        input_updates = self.propagate_to_input_rows(blocks, errors @ outputs)[1] * input_rates
        output_updates = (errors.mT * compute_row_rates(self.output_table, output_rows, output_curvature)) @ inputs
        self.input_table.index_add_(0, input_rows.flatten(), input_updates.flatten(0, 1))
        self.output_table.index_add_(0, output_rows.flatten(), output_updates.flatten(0, 1))
        scores, weights = scores[::loss_interval], weights[::loss_interval]
        return torch.stack([_compute_loss(scores, weights, labels), (weights * labels).sum()])

    def _build_pairs_with_negatives(self, blocks: BlockBatch) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Return (input vectors, output rows, output vectors, weights, labels), for P positives then N negatives."""
        inputs, positive_rows, weights = self.build_training_pairs(blocks)
        negative_count = blocks.negative_rows.shape[1]
        negative_weights = weights.sum(dim=2, keepdim=True) * (self.negatives / negative_count)
        weights = torch.cat([weights, negative_weights.expand(-1, -1, negative_count)], dim=2)
        rows = torch.cat([positive_rows, blocks.negative_rows], dim=1)
        labels = (torch.arange(rows.shape[1], device=rows.device) < positive_rows.shape[1]).to(inputs.dtype)
        return inputs, rows, embedding(rows, self.output_table), weights, labels


class SkipGram(Objective):
    """Each token predicts its context words."""

    predicts_token = False

    def build_training_pairs(self, blocks: BlockBatch) -> tuple[Tensor, Tensor, Tensor]:
        return embedding(blocks.token_rows, self.token_table), blocks.context_rows, blocks.weights

    def propagate_to_input_rows(self, blocks: BlockBatch, values: Tensor) -> tuple[Tensor, Tensor]:
        return blocks.token_rows, values


class CBOW(Objective):
    """The mean of a token's context vectors predicts the token."""

    predicts_token = True

    def compute_pair_weights(self, window_weights: Tensor, uniform_samples: Tensor) -> Tensor:
        """Sample window sizes, as word2vec does. The expected weights give a less noisy mean, but worse vectors."""
        return (uniform_samples[..., None] < window_weights).to(window_weights.dtype)

    def build_training_pairs(self, blocks: BlockBatch) -> tuple[Tensor, Tensor, Tensor]:
        weight_sums = blocks.weights.sum(dim=2, keepdim=True)
        means = (blocks.weights / weight_sums.clamp(min=1e-9)) @ embedding(blocks.context_rows, self.context_table)
        return means, blocks.token_rows, torch.diag_embed((weight_sums[..., 0] > 0).to(means.dtype))

    def propagate_to_input_rows(self, blocks: BlockBatch, values: Tensor) -> tuple[Tensor, Tensor]:
        # As in word2vec, the mean's gradient is not divided by the number of context words.
        return blocks.context_rows, blocks.weights.mT @ values


def _compute_loss(scores: Tensor, weights: Tensor, labels: Tensor) -> Tensor:
    return -(weights * logsigmoid(scores * (2 * labels - 1))).sum()
