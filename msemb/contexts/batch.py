"""The input of a context encoder: context word ids and, on request, raw text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from msemb.contexts.windows import NO_WORD
from msemb.errors import MsembError


class TargetText(NamedTuple):
    """A raw text in which `text[start:end]` is the target. A padding row has an empty text."""

    text: str
    start: int
    end: int


type TextReader = Callable[[Sequence[int]], list[TargetText]]
"""Maps row indices of a batch to the texts of those rows."""


@dataclass(frozen=True, eq=False, slots=True)
class ContextBatch:
    """The contexts of `n` target tokens. Text is read only when an encoder calls `read_texts`."""

    word_ids: Tensor
    """`[n, 2 * width]`, in the layout of `msemb.contexts.windows`."""
    text_reader: TextReader | None = None
    """None if the raw text is unavailable."""

    @classmethod
    def from_sides(
        cls, sides: Sequence[tuple[list[int], list[int]]], width: int, text_reader: TextReader | None = None
    ) -> "ContextBatch":
        """Build a CPU batch from each target's left and right word ids, truncated or padded to `width` per side."""
        word_ids = np.full((len(sides), 2 * width), NO_WORD)
        for row, (left_ids, right_ids) in zip(word_ids, sides, strict=True):
            window = left_ids[-width:] + right_ids[:width]
            start = width - min(len(left_ids), width)
            row[start : start + len(window)] = window
        return cls(torch.from_numpy(word_ids), text_reader)

    def __len__(self) -> int:
        return len(self.word_ids)

    def __getitem__(self, index: Tensor | slice) -> "ContextBatch":
        """Select rows by slice, index tensor or mask, without reading any text."""
        if (text_reader := self.text_reader) is None:
            return ContextBatch(self.word_ids[index])

        def read_selected_texts(rows: Sequence[int]) -> list[TargetText]:
            parent_rows = torch.arange(len(self), device=self.word_ids.device)[index].tolist()
            return text_reader([parent_rows[row] for row in rows])

        return ContextBatch(self.word_ids[index], read_selected_texts)

    @property
    def has_context(self) -> Tensor:
        """Mask `[n]` of the rows that have at least one context word."""
        return self.word_ids.amax(dim=1) != NO_WORD

    def split(self, batch_size: int) -> list["ContextBatch"]:
        """Split into consecutive batches of at most `batch_size` rows."""
        if len(self) <= batch_size:
            return [self]
        return [self[start : start + batch_size] for start in range(0, len(self), batch_size)]

    def to(self, device: torch.device) -> "ContextBatch":
        return ContextBatch(self.word_ids.to(device), self.text_reader)

    def read_texts(self) -> list[TargetText]:
        """Return the raw text and target span of each row."""
        if self.text_reader is None:
            raise MsembError("the context encoder requires raw text, but these contexts have word ids only")
        return self.text_reader(range(len(self)))
