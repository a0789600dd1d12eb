"""Subsample the tokens of corpus chunks, and draw negative samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from msemb.settings import TrainSettings
from msemb.training.chunks import ChunkLoader, CorpusChunks

NEGATIVE_SAMPLING_EXPONENT = 0.75
OVERLAP_WINDOW_COUNT = 64
"""Chunks overlap by this many windows, so that a full window survives subsampling and no pair is lost at a boundary."""


@dataclass
class SampledTokens:
    """The tokens that subsampling kept from some chunks, padded at both ends with tokens that belong to no line."""

    word_ids: Tensor
    """int32 [tokens]: word ids."""
    line_ids: Tensor
    """int32 [tokens]: equal for the tokens of one line."""
    target_mask: Tensor
    """bool [tokens]: False in the overlaps and the padding, whose tokens serve only as context."""
    rows: Tensor = field(init=False)
    """int32 [tokens]: each token's row in the token table. It is the word id, unless a labeler replaces it."""

    def __post_init__(self) -> None:
        self.rows = self.word_ids


type TokenLabeler = Callable[[CorpusChunks, Tensor, SampledTokens, torch.Generator], Tensor]
"""Takes chunks, the indices of their kept tokens, those tokens, and a generator. Returns `SampledTokens.rows`."""


class WordSampler:
    """Draws the random samples that depend only on `word_counts` [vocab_size] and `settings.sample`, on `device`."""

    def __init__(self, word_counts: Tensor, settings: TrainSettings, device: torch.device) -> None:
        self.device = device
        ratios = settings.sample * word_counts.sum() / word_counts.double()
        keep_probabilities = (ratios.sqrt() + ratios).clamp(max=1) if settings.sample else torch.ones(len(word_counts))
        self.kept_counts = (keep_probabilities * word_counts).float()
        """[vocab_size]: each word's expected count per epoch after subsampling."""
        # Indexed by id + 1. The zeros at the two ends are for line boundaries and out-of-vocabulary ids.
        self._keep_probabilities = torch.nn.functional.pad(keep_probabilities.float(), (1, 1)).to(device)
        self._unigram_table = _build_unigram_table(word_counts).to(device)

    def create_generator(self, seed: int) -> torch.Generator:
        return torch.Generator(self.device).manual_seed(seed)

    def sample_uniform(self, shape: Sequence[int], generator: torch.Generator) -> Tensor:
        return torch.rand(shape, generator=generator, device=self.device)

    def sample_negatives(self, count: int, generator: torch.Generator) -> Tensor:
        """Return `count` int32 word ids, drawn from the smoothed unigram distribution."""
        indices = torch.randint(
            len(self._unigram_table), (count,), generator=generator, device=self.device, dtype=torch.int32
        )
        return self._unigram_table.index_select(0, indices)

    def compute_negative_probabilities(self) -> Tensor:
        """Return each word's probability [vocab_size] of being drawn as a negative sample."""
        return torch.bincount(self._unigram_table, minlength=len(self.kept_counts)) / len(self._unigram_table)

    def get_keep_probabilities(self, token_ids: Tensor) -> Tensor:
        """Return the probability that subsampling keeps each of `token_ids`; 0 for any id but a word's."""
        indices = token_ids.clamp(-1, len(self._keep_probabilities) - 2).add_(1)
        return self._keep_probabilities.index_select(0, indices.flatten()).view_as(token_ids)


class Sampler(WordSampler):
    """Also subsamples the chunks of a corpus.

    Args:
        token_ids: The corpus. A negative id is a line boundary, and an id past the vocabulary is skipped.
        word_counts: [vocab_size]
        settings: Supplies `window` and `sample`.
        chunk_length: The number of ids per chunk, without the overlaps.
        device: The training device.
        labeler: Maps the kept tokens to sense rows, for a model whose senses are already known.
    """

    def __init__(
        self,
        token_ids: np.ndarray,
        word_counts: Tensor,
        settings: TrainSettings,
        chunk_length: int,
        device: torch.device,
        labeler: TokenLabeler | None = None,
    ) -> None:
        super().__init__(word_counts, settings, device)
        self._loader = ChunkLoader(token_ids, chunk_length, OVERLAP_WINDOW_COUNT * settings.window, device)
        self._labeler = labeler

    def estimate_kept_counts(self, chunks: Sequence[int]) -> Tensor:
        """Return the expected number of tokens [chunks] that subsampling keeps per chunk, overlaps included."""
        return self.get_keep_probabilities(self._loader.load_chunks(chunks).token_ids).view(len(chunks), -1).sum(dim=1)

    def sample_tokens(
        self, chunks: Sequence[int], generator: torch.Generator, padding: int, capacity: int | None = None
    ) -> SampledTokens:
        """Subsample and concatenate `chunks`, with `padding` tokens added at each end.

        With `capacity`, the kept tokens are first padded to that length, which avoids a device-to-host sync.
        """
        loader = self._loader
        loaded = loader.load_chunks(chunks)
        positions, word_ids, line_ids = self._subsample_tokens(loaded, generator, padding, capacity)
        offsets = (positions % loader.padded_length if len(chunks) > 1 else positions) - loader.overlap
        target_mask = (offsets >= 0) & (offsets < loader.length)
        tokens = SampledTokens(word_ids, line_ids, target_mask)
        if self._labeler is not None:
            tokens.rows = self._labeler(loaded, positions, tokens, generator)
        return tokens

    def _subsample_tokens(
        self, chunks: CorpusChunks, generator: torch.Generator, padding: int, capacity: int | None
    ) -> tuple[Tensor, ...]:
        """Return the int32 positions in `chunks`, word ids and line ids of the kept tokens and the padding."""
        token_ids = chunks.token_ids
        keep_mask = self.sample_uniform(token_ids.shape, generator) < self.get_keep_probabilities(token_ids)
        positions = keep_mask.nonzero() if capacity is None else keep_mask.nonzero_static(size=capacity, fill_value=0)
        positions = torch.nn.functional.pad(positions[:, 0].int(), (padding, padding))  # Position 0 is a line boundary.
        return positions, token_ids.index_select(0, positions).clamp_(min=0), chunks.line_ids.index_select(0, positions)


def _build_unigram_table(word_counts: Tensor) -> Tensor:
    """Return word ids, each repeated in proportion to its probability as a negative sample."""
    size = min(max(32 * len(word_counts), 1 << 16), 1 << 27)
    cumulative_mass = word_counts.double().pow(NEGATIVE_SAMPLING_EXPONENT).cumsum(0)
    ends = (cumulative_mass * (size / cumulative_mass[-1])).round().long().numpy()
    return torch.from_numpy(np.arange(len(word_counts), dtype=np.int32).repeat(np.diff(ends, prepend=0)))
