"""A `TokenStream` that keeps the corpus on a GPU, so that sampling and window extraction do not wait for the host."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from msemb.contexts.compaction import CompactedTokens
from msemb.contexts.sampling import SampledPositions
from msemb.contexts.stream import TokenStream

if TYPE_CHECKING:
    from msemb.corpus import Corpus

PEAK_BYTES_PER_TOKEN = 40
MAX_GPU_MEMORY_FRACTION = 0.5
MAX_TOKEN_COUNT = 2**31 - 1
UPLOAD_BATCH_SIZE = 1 << 22


def has_free_gpu_memory(device: torch.device, byte_count: int) -> bool:
    """Return whether `device` is a GPU on which `byte_count` is at most `MAX_GPU_MEMORY_FRACTION` of the free bytes."""
    return device.type == "cuda" and byte_count <= MAX_GPU_MEMORY_FRACTION * torch.cuda.mem_get_info(device)[0]


def open_token_stream(
    token_ids: np.ndarray, vocab_size: int, corpus: "Corpus | None", device: torch.device
) -> TokenStream:
    """Return a `DeviceTokenStream` if `device` is a GPU with enough free memory, otherwise a host `TokenStream`."""
    token_count = len(token_ids)
    fits_on_device = token_count <= MAX_TOKEN_COUNT and has_free_gpu_memory(device, PEAK_BYTES_PER_TOKEN * token_count)
    return (DeviceTokenStream if fits_on_device else TokenStream)(token_ids, vocab_size, corpus, device)


class DeviceTokenStream(TokenStream):
    """Holds the in-vocabulary tokens on `device`. Its samples have the host's distribution, but other values."""

    def __init__(self, token_ids: np.ndarray, vocab_size: int, corpus: "Corpus | None", device: torch.device) -> None:
        super().__init__(token_ids, vocab_size, corpus, device)
        starts = range(0, len(token_ids), UPLOAD_BATCH_SIZE)
        ids = torch.cat([torch.tensor(token_ids[start : start + UPLOAD_BATCH_SIZE], device=device) for start in starts])
        self._tokens = CompactedTokens(ids, vocab_size)

    def sample_positions(self, keep_probabilities: np.ndarray, rng: np.random.Generator) -> SampledPositions:
        generator = torch.Generator(self.device).manual_seed(int(rng.integers(2**63)))
        probabilities = torch.tensor(keep_probabilities, dtype=torch.float32, device=self.device)
        uniform_samples = torch.rand(len(self._tokens.word_ids), generator=generator, device=self.device)
        indices = (uniform_samples < probabilities.index_select(0, self._tokens.word_ids)).nonzero()[:, 0]
        word_ids, order = self._tokens.word_ids[indices].sort(stable=True)
        offsets = pad(torch.bincount(word_ids, minlength=self.vocab_size).cumsum(0), (1, 0))
        return SampledPositions(self._tokens.positions[indices[order]].int().cpu().numpy(), offsets.cpu().numpy())

    def _extract_windows(self, positions: np.ndarray, width: int) -> Tensor:
        return self._tokens.extract_windows(torch.from_numpy(positions).to(self.device), width)
