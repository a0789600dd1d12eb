"""Conversion of texts and target spans to batches of subword sequences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from msemb.contexts.batch import TargetText
from msemb.errors import MsembError

_TOKENIZER_BATCH_SIZE = 1024


class Target(NamedTuple):
    """The input row of a target, and its range of indices in a subword sequence."""

    row: int
    start: int
    end: int


class SubwordSequence(NamedTuple):
    """The input of one forward pass, with special tokens, and the targets in it."""

    token_ids: list[int]
    targets: list[Target]


def crop_words(text: str, start: int, end: int, word_count: int) -> TargetText:
    """Keep up to `word_count` whitespace-separated words on each side of the word that contains `text[start:end]`."""
    # The sentinel stands for the target, so that punctuation attached to it does not count as a word.
    left_parts = (text[:start] + "x").rsplit(maxsplit=word_count + 1)
    right_parts = ("x" + text[end:]).split(maxsplit=word_count + 1)
    left = text[len(left_parts[0]) if len(left_parts) > word_count + 1 else 0 : start].lstrip()
    right = text[end : len(text) - len(right_parts[-1]) if len(right_parts) > word_count + 1 else None].rstrip()
    return TargetText(left + text[start:end] + right, len(left), len(left) + end - start)


def build_sequences(
    tokenizer: Any, texts: Sequence[str], spans: Sequence[tuple[int, int]], max_length: int
) -> list[SubwordSequence]:
    """Tokenize each distinct text once. A target that overlaps no subword is in no sequence."""
    rows_by_text = defaultdict(list)
    for row, (text, (start, end)) in enumerate(zip(texts, spans, strict=True)):
        if not 0 <= start <= end <= len(text):
            raise MsembError(f"spans[{row}]=({start}, {end}) is outside its text of {len(text)} characters")
        if start < end:
            rows_by_text[text].append(row)
    distinct_texts, sequences = list(rows_by_text), []
    for offset in range(0, len(distinct_texts), _TOKENIZER_BATCH_SIZE):
        batch = distinct_texts[offset : offset + _TOKENIZER_BATCH_SIZE]
        for text, encoding in zip(batch, tokenizer(batch, verbose=False).encodings, strict=True):
            content_indices = np.flatnonzero(np.array(encoding.special_tokens_mask) == 0)
            if not len(content_indices):
                continue
            token_ids, first, last = encoding.ids, int(content_indices[0]), int(content_indices[-1]) + 1
            starts, ends = np.array(encoding.offsets[first:last]).T
            targets = [
                Target(row, int(ends.searchsorted(spans[row][0], "right")), int(starts.searchsorted(spans[row][1])))
                for row in rows_by_text[text]
            ]
            capacity = max_length - (len(token_ids) - (last - first))
            for start, window_targets in _assign_windows(targets, last - first, capacity).items():
                window = token_ids[first + start : min(first + start + capacity, last)]
                shift = first - start
                shifted = [Target(row, left + shift, right + shift) for row, left, right in window_targets]
                sequences.append(SubwordSequence(token_ids[:first] + window + token_ids[last:], shifted))
    return sequences


def _assign_windows(targets: list[Target], length: int, capacity: int) -> dict[int, list[Target]]:
    """Group the non-empty `targets` by the start of their window of `capacity` subwords.

    Windows start at multiples of a stride, so nearby targets share a pass, and a target's window does not depend on
    the other targets. The target is within a quarter of `capacity` of the window's center, or near the text's end.
    """
    stride = max(1, capacity // 2)
    windows = defaultdict(list)
    for row, start, end in targets:
        if start < end:
            window_start = max(0, min((start - capacity // 4) // stride * stride, length - capacity))
            windows[window_start].append(Target(row, start, min(end, window_start + capacity)))
    return windows


def iter_batches(sequences: list[SubwordSequence], max_token_count: int) -> Iterator[list[SubwordSequence]]:
    """Yield batches of similar lengths, longest first, with at most `max_token_count` tokens including padding."""
    sequences = sorted(sequences, key=lambda sequence: -len(sequence.token_ids))
    start = 0
    while start < len(sequences):
        batch_size = max(1, max_token_count // len(sequences[start].token_ids))
        yield sequences[start : start + batch_size]
        start += batch_size
