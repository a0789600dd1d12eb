"""Masks repeated passages in a post-hoc model's corpus, so that boilerplate shapes neither vectors nor senses."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from msemb.corpus import LINE_END
from msemb.training.data import TrainingData
from msemb.training.temporary_files import release_mapped_pages, rewrite_token_ids

PASSAGE_LENGTH = 10
"""A passage is a run of this many tokens, or a shorter whole line."""
CACHE_SIZE = 1 << 21
"""Bounds the memory. A passage is forgotten after about this many tokens, so only a rare repeat can be missed."""
SAMPLE_BLOCK_COUNT = 64
TYPICAL_COUNT_QUANTILE = 0.75
"""This quantile of the distinct passages' counts is 1 in natural text, however frequent its boilerplate is."""
MIN_VECTOR_COPY_COUNT = 5
"""A word that occurs only in a repeated passage needs this many copies to get a usable vector."""
MIN_SENSE_TOKEN_COUNT = 20_000
"""With less distinct text than this, sense induction needs the repeats to have enough contexts."""


class CopyLimits(NamedTuple):
    """The number of copies of a passage that each stage keeps."""

    vectors: int
    senses: int


def estimate_copy_limits(token_ids: np.ndarray) -> CopyLimits:
    """Return limits that remove boilerplate, but keep the repeats of toy or templated text, where they are typical."""
    from msemb.kernels.repeats import COUNT_MASK, mask_repeats

    block_length = CACHE_SIZE // SAMPLE_BLOCK_COUNT
    starts = range(0, len(token_ids), max(block_length, len(token_ids) // SAMPLE_BLOCK_COUNT))
    sample = np.concatenate([token_ids[start : start + block_length] for start in starts])
    release_mapped_pages(token_ids)
    cache = np.zeros(CACHE_SIZE, np.uint64)
    distinct_token_count = np.count_nonzero(mask_repeats(sample, PASSAGE_LENGTH, 1, LINE_END, cache.copy()) >= 0)
    mask_repeats(sample, PASSAGE_LENGTH, int(COUNT_MASK), LINE_END, cache)
    typical_count = round(np.quantile(cache[cache > 0] & COUNT_MASK, TYPICAL_COUNT_QUANTILE))
    return CopyLimits(
        vectors=max(typical_count, MIN_VECTOR_COPY_COUNT),
        senses=min(typical_count, math.ceil(MIN_SENSE_TOKEN_COUNT / distinct_token_count)),
    )


def remove_repeats(data: TrainingData, max_copy_count: int) -> TrainingData:
    """Return `data` with line ends in place of the copies of a passage past `max_copy_count`, and with new counts.

    Positions do not change, so they still index the corpus and the training schedule.
    """
    from msemb.kernels.repeats import mask_repeats

    cache, counts = np.zeros(CACHE_SIZE, np.uint64), data.word_counts.numpy().copy()

    def mask_chunk(token_ids: np.ndarray) -> np.ndarray:
        masked_ids = mask_repeats(token_ids, PASSAGE_LENGTH, max_copy_count, LINE_END, cache)
        removed_ids = token_ids[masked_ids != token_ids]
        np.subtract.at(counts, removed_ids[removed_ids < len(counts)], 1)
        return masked_ids

    token_ids = rewrite_token_ids(data.token_ids, mask_chunk, "removing repeated text")
    return replace(data, token_ids=token_ids, word_counts=torch.from_numpy(counts.clip(min=1)))
