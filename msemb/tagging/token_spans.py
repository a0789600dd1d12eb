"""Tokenizes many texts into arrays. Python code runs once per distinct string, and NumPy does the work per token."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import batched, chain, compress, count
from typing import NamedTuple

import numpy as np

from msemb.embeddings.sense_vectors import SenseVectors, TextOrTokens

_MIN_LENGTH_FOR_FIELDS = 4096
"""Shorter input has too few repeated fields to repay finding them."""
_MIN_TOTAL_LENGTH_FOR_KERNEL = 12_000_000
"""Loading Numba takes about as long as the corpus reader's kernel saves on this many characters."""
_NORMALIZATION_BATCH_SIZE = 256

_total_length = 0
"""The characters tokenized so far. The count is per process, as the cost of loading Numba is."""


class TokenSpans(NamedTuple):
    """The tokens of consecutive texts. Token `i` is `text[starts[i] : ends[i]]`, which is `forms[form_ids[i]]`."""

    text: str
    """The texts, each followed by an added LF. A list of tokens is joined by spaces."""
    text_offsets: np.ndarray
    """`[texts + 1]`: the start of each text in `text`, then the length of `text`."""
    starts: np.ndarray
    ends: np.ndarray
    form_ids: np.ndarray
    forms: list[str]
    """The surface forms."""
    form_word_ids: np.ndarray
    """`[forms]`: the model's id of each form, or NO_WORD."""

    def count_tokens(self) -> np.ndarray:
        """Return the token count `[texts]` of each text."""
        return np.diff(self.starts.searchsorted(self.text_offsets))

    def compute_local_offsets(self) -> tuple[np.ndarray, np.ndarray]:
        """Return `starts` and `ends` as offsets into each token's own text."""
        text_starts = self.text_offsets[:-1].repeat(self.count_tokens())
        return self.starts - text_starts, self.ends - text_starts


def tokenize_texts(model: SenseVectors, texts: Sequence[TextOrTokens]) -> TokenSpans:
    """Return the tokens that `model.split_text` finds in each of `texts`, with their word ids."""
    global _total_length
    strings = [text for text in texts if isinstance(text, str)]
    length = sum(map(len, strings))
    can_span_spaces = model.tokenizer.pattern is not None or model.tokenizer.phrases or len(strings) < len(texts)
    if can_span_spaces or length < _MIN_LENGTH_FOR_FIELDS:
        return _split_texts(model, texts)
    _total_length += length
    return (_split_distinct_fields if _total_length < _MIN_TOTAL_LENGTH_FOR_KERNEL else _scan_texts)(model, strings)


def map_distinct(values: np.ndarray, function: Callable[[int], object]) -> np.ndarray:
    """Return an object array of `function(value)` for the non-negative `values`, with one call per distinct value."""
    counts = np.bincount(values)
    results, distinct_values = np.empty(len(counts), object), counts.nonzero()[0]
    results[distinct_values] = list(map(function, distinct_values.tolist()))
    return results[values]


def expand_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the concatenation of `range(start, start + length)` for each of `starts` and `lengths`."""
    return np.arange(lengths.sum()) + (starts + lengths - lengths.cumsum()).repeat(lengths)


def compute_offsets(strings: Sequence[str], separator_length: int) -> np.ndarray:
    """Return `[strings + 1]`: the start of each of `strings` if a separator follows each, then the total length."""
    lengths = np.fromiter(chain([-separator_length], map(len, strings)), np.int64, len(strings) + 1)
    return (lengths + separator_length).cumsum()


def _split_texts(model: SenseVectors, texts: Sequence[TextOrTokens]) -> TokenSpans:
    segment_lists = list(map(model.split_text, texts))
    forms, form_ids = _intern_strings(chain.from_iterable(segments[1::2] for segments in segment_lists))
    # A text has an odd number of segments, so the LF after it is at an odd index, as its tokens are.
    all_segments = list(chain.from_iterable((*segments, "\n") for segments in segment_lists))
    starts, ends = compute_offsets(all_segments, 0)[1:].reshape(-1, 2).T
    token_mask = np.ones(len(starts), bool)
    token_mask[np.array([len(segments) // 2 + 1 for segments in segment_lists], np.int64).cumsum() - 1] = False
    text, text_offsets = "".join(all_segments), np.append(0, ends[~token_mask])
    return TokenSpans(
        text, text_offsets, starts[token_mask], ends[token_mask], form_ids, forms, _look_up_forms(model, forms)
    )


def _split_distinct_fields(model: SenseVectors, texts: Sequence[str]) -> TokenSpans:
    """Tokenize each distinct space-delimited field once, and copy its tokens to each of its occurrences."""
    terminated_texts = [*texts, ""]
    field_lists = (text.replace("\n", " ").split(" ") for text in terminated_texts)
    fields, field_ids = _intern_strings(chain.from_iterable(field_lists))
    # The tokenizer is much faster on pure ASCII, so those fields come first, as a text of their own.
    is_ascii = np.fromiter(map(str.isascii, fields), bool, len(fields))
    groups = [list(compress(fields, mask.tolist())) for mask in (is_ascii, ~is_ascii)]
    field_ids = np.where(is_ascii, is_ascii.cumsum(), len(groups[0]) + (~is_ascii).cumsum())[field_ids] - 1
    distinct = _split_texts(model, list(map(" ".join, groups)))
    field_offsets = compute_offsets(groups[0] + groups[1], 1)
    first_tokens = distinct.starts.searchsorted(field_offsets)

    token_counts, strides = np.diff(first_tokens)[field_ids], np.diff(field_offsets)[field_ids]
    indices = expand_ranges(first_tokens[field_ids], token_counts)
    shifts = (strides.cumsum() - strides - field_offsets[field_ids]).repeat(token_counts)
    return distinct._replace(
        text="\n".join(terminated_texts),
        text_offsets=compute_offsets(texts, 1),
        starts=distinct.starts[indices] + shifts,
        ends=distinct.ends[indices] + shifts,
        form_ids=distinct.form_ids[indices],
    )


def _scan_texts(model: SenseVectors, texts: Sequence[str]) -> TokenSpans:
    """Tokenize with the corpus reader's Numba kernels, which create no Python string per token."""
    from msemb.corpus.scanner import is_continuation_byte, scan_words
    from msemb.corpus.word_table import WordTable

    text, table = "\n".join([*texts, ""]), WordTable()
    tokens, *byte_offsets = scan_words(text, text.encode(errors="surrogatepass"), model.tokenizer)
    form_ids, forms = table.add_tokens(tokens), table.decode_words()
    continuation_offsets = np.flatnonzero(is_continuation_byte(tokens.text))
    starts, ends = (offsets - continuation_offsets.searchsorted(offsets) for offsets in byte_offsets)
    return TokenSpans(text, compute_offsets(texts, 1), starts, ends, form_ids, forms, _look_up_forms(model, forms))


def _look_up_forms(model: SenseVectors, forms: list[str]) -> np.ndarray:
    # Normalization has a fast path for a batch that is pure ASCII.
    words = chain.from_iterable(
        map(model.tokenizer.normalize_all, map(list, batched(forms, _NORMALIZATION_BATCH_SIZE)))
    )
    return np.array(model.convert_tokens_to_ids(list(words)), np.int64)


def _intern_strings(strings: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """Return the distinct `strings` in order of first occurrence, and the index of each string among them."""
    indices = defaultdict[str, int](count().__next__)
    string_indices = np.fromiter(map(indices.__getitem__, strings), np.int64)
    return list(indices), string_indices
