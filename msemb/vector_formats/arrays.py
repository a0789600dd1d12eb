"""Convert the rows of a vector file to the arrays of a `Lexicon`."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from msemb.errors import MsembError
from msemb.vector_formats.labels import find_foreign_sense_label, parse_labels, split_labels
from msemb.vector_formats.parsing import MAX_SENSES, VectorBuffer
from msemb.vector_formats.selection import VectorReadOptions, normalize_words, select_valid_rows

log = logging.getLogger(__name__)

_COMPACTION_BATCH_SIZE = 4096


class VectorArrays(NamedTuple):
    """The result of a reader: the arguments of `SenseVectors.from_arrays`. `Lexicon` documents the shapes."""

    words: list[str]
    word_vectors: np.ndarray
    global_vectors: np.ndarray | None
    stored_sense_counts: np.ndarray
    sense_vectors: np.ndarray
    centroids: np.ndarray | None = None


def build_arrays_from_senses(
    words: list[str],
    sense_counts: np.ndarray,
    sense_vectors: np.ndarray,
    global_vectors: np.ndarray | None,
    centroids: np.ndarray | None = None,
) -> VectorArrays:
    """Separate the senses of polysemous words from the vectors of single-sense words.

    Args:
        words: The vocabulary.
        sense_counts: `[word_count]`, each at least 1.
        sense_vectors: `[total_senses, dim]`, in word order.
        global_vectors: `[word_count, dim]`, or None.
        centroids: `[total_senses, dim]` context centroids, or None.
    """
    offsets, is_polysemous = sense_counts.cumsum() - sense_counts, sense_counts > 1
    word_vectors, is_stored = sense_vectors[offsets], is_polysemous.repeat(sense_counts)
    if (
        global_vectors is not None
        and not is_polysemous.all()
        and np.array_equal(global_vectors[~is_polysemous], word_vectors[~is_polysemous])
    ):
        word_vectors = global_vectors
    else:
        word_vectors[is_polysemous] = (np.add.reduceat(sense_vectors, offsets) / sense_counts[:, None])[is_polysemous]
    stored_centroids = None if centroids is None else centroids[is_stored]
    return VectorArrays(
        words, word_vectors, global_vectors, sense_counts * is_polysemous, sense_vectors[is_stored], stored_centroids
    )


def build_arrays_from_labels(
    labels: list[str], vectors: np.ndarray, buffer: VectorBuffer, options: VectorReadOptions
) -> VectorArrays:
    """Group `vectors` `[row_count, dim]`, the rows of `buffer`, by word, given `labels` such as `bank` and `bank#0`."""
    rows = select_valid_rows(labels, buffer.format_row_location, options.encoding)
    labels = normalize_words(labels if len(rows) == len(labels) else [labels[row] for row in rows])
    if options.sense_separator:
        word_senses = split_labels(labels, options.sense_separator)
        if all(sense is None for _, sense in word_senses):
            log.warning("%s: no key contains sense_separator=%s", buffer.source, options.sense_separator)
    else:
        word_senses = parse_labels(labels)
        _warn_about_foreign_sense_labels([word for word, sense in word_senses if sense is None], buffer.source)
    row_words = [word for word, _ in word_senses]
    if row_words == labels:
        word_count = options.limit_count(len(labels))
        vectors = _compact_rows(vectors, rows[:word_count])
        return VectorArrays(labels[:word_count], vectors, vectors, np.zeros(word_count, np.int64), vectors[:0])

    word_to_id: dict[str, int] = {}
    word_ids = np.array([word_to_id.setdefault(word, len(word_to_id)) for word in row_words])
    sense_ids = np.array([-1 if sense is None else sense for _, sense in word_senses])
    if sense_ids.max() >= MAX_SENSES:
        location = buffer.format_row_location(rows[int(sense_ids.argmax())])
        raise MsembError(f"{location}: the word exceeds the limit of {MAX_SENSES} senses")
    words = list(word_to_id)[: options.max_words]
    # Sorts by word and sense. It also keeps the first of two labels that unescape to the same word.
    order = np.unique(word_ids * (MAX_SENSES + 1) + sense_ids, return_index=True)[1]
    order = order[word_ids[order] < len(words)]
    return _group_sorted_rows(
        words, word_ids[order], sense_ids[order] < 0, np.array(rows)[order], vectors, buffer.source
    )


def _group_sorted_rows(
    words: list[str], word_ids: np.ndarray, is_global: np.ndarray, rows: np.ndarray, vectors: np.ndarray, source: str
) -> VectorArrays:
    """Build the arrays from `rows` `[n]` of `vectors`, which are sorted by `word_ids` `[n]` and then by sense."""
    # The global row of a word without sense rows is also its only sense.
    is_sense = ~is_global | (np.bincount(word_ids[~is_global], minlength=len(words)) == 0)[word_ids]
    sense_counts, sense_vectors = np.bincount(word_ids[is_sense]), vectors[rows[is_sense]]
    missing_count = len(words) - int(is_global.sum())
    global_vectors = None
    if not missing_count:
        global_vectors = vectors[rows[is_global]]
    elif 2 * missing_count <= len(words) or len(sense_vectors) == len(words):
        global_vectors = np.add.reduceat(sense_vectors, sense_counts.cumsum() - sense_counts)
        global_vectors /= sense_counts[:, None]
        global_vectors[word_ids[is_global]] = vectors[rows[is_global]]
        if len(sense_vectors) > len(words):
            log.warning("%s: words without a global vector get the mean of their senses (%d)", source, missing_count)
    elif not is_sense.all():
        log.warning("%s: ignoring the global vectors, because most words have none", source)
    return build_arrays_from_senses(words, sense_counts, sense_vectors, global_vectors)


def _compact_rows(vectors: np.ndarray, rows: Sequence[int]) -> np.ndarray:
    """Return `vectors[rows]` for ascending `rows`. They are moved in place, since a copy would double the memory."""
    if rows[-1] >= len(rows):
        for start in range(0, len(rows), _COMPACTION_BATCH_SIZE):
            batch = rows[start : start + _COMPACTION_BATCH_SIZE]
            vectors[start : start + len(batch)] = vectors[batch]
    return vectors[: len(rows)]


def _warn_about_foreign_sense_labels(words: list[str], source: str) -> None:
    if match := find_foreign_sense_label(words):
        label, separator = match
        log.warning(
            "%s: keys such as %r are loaded as whole words. To load them as senses of %r, set sense_separator='%s'",
            source,
            label,
            label.rpartition(separator)[0],
            separator,
        )
