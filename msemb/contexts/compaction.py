"""Context windows from a tensor of corpus ids, on any device."""

import torch
from torch import Tensor

from msemb.contexts.sampling import NO_POSITION
from msemb.contexts.windows import NO_WORD, extract_windows


class CompactedTokens:
    """The in-vocabulary tokens of `token_ids` `[length]`, in which a negative id ends a line."""

    def __init__(self, token_ids: Tensor, vocab_size: int) -> None:
        self.positions = ((token_ids >= 0) & (token_ids < vocab_size)).nonzero()[:, 0]
        """int64 `[tokens]`: ascending indices into `token_ids`."""
        self.word_ids = token_ids.index_select(0, self.positions)
        self._line_ids = (token_ids < 0).cumsum(0, dtype=torch.int32).index_select(0, self.positions)

    def extract_windows(self, positions: Tensor, width: int) -> Tensor:
        """Return the context ids `[n, 2 * width]` of `positions` `[n]`, each in `self.positions` or `NO_POSITION`."""
        indices = torch.searchsorted(self.positions, positions)
        context_ids = extract_windows(self.word_ids, self._line_ids, indices, width)
        return context_ids.masked_fill_((positions == NO_POSITION)[:, None], NO_WORD)
