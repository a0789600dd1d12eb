"""The `Sampler` of engine=fused, which makes one compiled pass over a chunk in place of a dozen tensor operations."""

import numpy as np
import torch
from torch import Tensor

from msemb.kernels.sampling import draw_elements, subsample_tokens
from msemb.training.chunks import PADDING_LINE_ID, CorpusChunks
from msemb.training.sampling import Sampler


class FusedSampler(Sampler):
    """Samples from the same distributions as its base class, on the CPU only."""

    def sample_negatives(self, count: int, generator: torch.Generator) -> Tensor:
        word_ids = np.empty(count, np.int32)
        draw_elements(self._unigram_table.numpy(), _draw_seed(generator), word_ids)
        return torch.from_numpy(word_ids)

    def _subsample_tokens(
        self, chunks: CorpusChunks, generator: torch.Generator, padding: int, capacity: int | None
    ) -> tuple[Tensor, ...]:
        assert capacity is None
        token_ids = chunks.token_ids.numpy()
        columns = np.empty((3, len(token_ids) + 2 * padding), np.int32)
        count = subsample_tokens(token_ids, self._keep_probabilities.numpy(), _draw_seed(generator), padding, columns)
        columns = columns[:, : count + 2 * padding]
        columns[:, :padding] = columns[:, padding + count :] = [[0], [0], [PADDING_LINE_ID]]
        return tuple(map(torch.from_numpy, columns))


def _draw_seed(generator: torch.Generator) -> np.uint64:
    return np.uint64(int(torch.randint(1 << 62, (), generator=generator)))
