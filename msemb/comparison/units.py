"""Sums a word's occurrences by resampling unit: a document, a file or a passage."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from msemb.comparison.groups import Group
from msemb.comparison.occurrence_store import SEGMENT_LENGTH, Occurrences

MAX_UNITS = 5000
"""Beyond this count, consecutive documents of a group are pooled, which bounds memory and the cost of a permutation."""

_MIN_POOLED_UNITS_PER_GROUP = 100
_MAX_PASSAGE_LENGTH = 2000
_MIN_PASSAGES_PER_GROUP = 50


class UnitCounts(NamedTuple):
    """The units in which a word occurs, sorted by group."""

    counts: np.ndarray
    """float64 `[units, senses]`, the summed probabilities."""
    occurrence_counts: np.ndarray
    """`[units]`."""
    groups: np.ndarray
    """int32 `[units]`, indices into the sorted groups."""


class UnitLayout:
    """Numbers the units of all groups consecutively.

    Args:
        groups: The sorted groups.
        kind: "document", "file" or "passage".
    """

    def __init__(self, groups: Sequence[Group], kind: str) -> None:
        self._kind = kind
        if kind == "passage":
            sizes = np.array([group.token_count // SEGMENT_LENGTH + 1 for group in groups])
            segment_count = float(np.median(sizes)) / _MIN_PASSAGES_PER_GROUP
            min_step = math.ceil(min(segment_count, _MAX_PASSAGE_LENGTH / SEGMENT_LENGTH))
        else:
            sizes = np.array([group.file_count if kind == "file" else group.document_count for group in groups])
            min_step = 1
        steps = (sizes // _MIN_POOLED_UNITS_PER_GROUP).clip(max=math.ceil(sizes.sum() / MAX_UNITS)).clip(min=min_step)
        self.passage_length = int(np.median(steps)) * SEGMENT_LENGTH
        """In tokens, if the units are passages."""
        self.unit_counts = -(-sizes // steps)
        """`[groups]`."""
        self._unit_groups = np.arange(len(groups), dtype=np.int32).repeat(self.unit_counts)
        order = np.argsort([group.id for group in groups])
        self._steps, self._first_units = steps[order], (self.unit_counts.cumsum() - self.unit_counts)[order]

    def sum_by_unit(self, chunks: Iterable[Occurrences]) -> UnitCounts:
        """Sum the occurrences of one word."""
        unit_count = len(self._unit_groups)
        counts, occurrence_counts = np.zeros((1, 1)), np.zeros(unit_count, np.int64)
        for chunk in chunks:
            indices = chunk.segment_indices if self._kind == "passage" else chunk.document_indices
            units = self._first_units[chunk.group_ids] + indices // self._steps[chunk.group_ids]
            counts = counts + np.column_stack([np.bincount(units, row, unit_count) for row in chunk.probabilities.T])
            occurrence_counts += np.bincount(units, minlength=unit_count)
        used_units = np.flatnonzero(occurrence_counts)
        return UnitCounts(counts[used_units], occurrence_counts[used_units], self._unit_groups[used_units])
