"""Builds the files of a corpus with phrases from the cached token ids of the same corpus without them."""

import hashlib
import shutil
from bisect import bisect_left
from pathlib import Path
from typing import Any

import numpy as np

from msemb.corpus import layout
from msemb.corpus.corpus import Corpus
from msemb.corpus.phrase_matcher import PhraseMatcher, build_continuation_mask
from msemb.corpus.phrases import PhraseSet


def build_phrase_corpus(directory: Path, corpus: Corpus, phrases: PhraseSet) -> dict[str, Any]:
    """Write `corpus` with `phrases` joined to `directory`, and return the manifest's fields that change."""
    matcher, ids = PhraseMatcher(phrases), np.asarray(corpus.ids)
    words, word_counts = corpus.vocabulary(1)
    # If a phrase's token is already in the vocabulary, reuse its word id.
    word_ids = dict(zip(words, range(len(words)), strict=True))
    phrase_ids = np.array([word_ids.setdefault(phrase.token, len(word_ids)) for phrase in matcher.phrases], np.int32)
    counts = np.pad(word_counts, (0, len(word_ids) - len(words)))
    phrase_counts = matcher.count_matches(words, ids, corpus.gaps)
    np.add.at(counts, phrase_ids, phrase_counts)
    for index in np.flatnonzero(phrase_counts).tolist():
        for word in matcher.phrases[index].words:
            counts[word_ids[word]] -= phrase_counts[index]
    order = np.argsort(-counts, kind="stable")
    digest = hashlib.sha256(_write_vocabulary(directory, list(word_ids), counts, order[: np.count_nonzero(counts)]))
    id_map = np.append(order.argsort(), [layout.DOCUMENT_END, layout.LINE_END]).astype(np.int32)

    old_part_starts = np.array([part.start_position for part in corpus.parts])
    part_starts, position_count = old_part_starts.copy(), 0
    with (
        (directory / layout.IDS_FILE).open("wb") as ids_file,
        (directory / layout.TEXT_INDEX_FILE).open("wb") as index_file,
    ):
        for start, stop, matches in matcher.iter_matches(words, ids, corpus.gaps):
            is_continuation = build_continuation_mask(matches, stop - start)
            batch = ids[start:stop].copy()
            batch[matches[:, 0]] = phrase_ids[matches[:, 2]]
            batch = id_map.take(batch[~is_continuation])
            ids_file.write(batch.data)
            digest.update(batch.data)
            new_positions = position_count + np.append(0, np.cumsum(~is_continuation))
            rows = _align_index_rows(corpus, start, is_continuation, matches)
            rows[:, 0] = new_positions[rows[:, 0] - start]
            index_file.write(rows.tobytes())
            part_mask = (start <= old_part_starts) & (old_part_starts <= stop)
            part_starts[part_mask] = new_positions[old_part_starts[part_mask] - start]
            position_count += len(batch)
    _link_or_copy_file(corpus.entry.directory / layout.TEXT_FILE, directory / layout.TEXT_FILE)
    return {
        "fingerprint": digest.hexdigest(),
        "tokens": int(counts.sum()),
        "parts": [
            part._replace(start_position=start) for part, start in zip(corpus.parts, part_starts.tolist(), strict=True)
        ],
        layout.HAS_GAPS_KEY: False,
    }


def _write_vocabulary(directory: Path, words: list[str], counts: np.ndarray, order: np.ndarray) -> bytes:
    """Write the words and counts with the indices `order`, and return the contents of `WORDS_FILE`."""
    text = "".join(f"{words[index]}\n" for index in order.tolist()).encode()
    (directory / layout.WORDS_FILE).write_bytes(text)
    offsets = np.append(0, np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1)
    (directory / layout.WORD_OFFSETS_FILE).write_bytes(offsets.data)
    (directory / layout.COUNTS_FILE).write_bytes(counts[order].data)
    return text


def _align_index_rows(corpus: Corpus, start: int, is_continuation: np.ndarray, matches: np.ndarray) -> np.ndarray:
    """Return the rows `[rows, 3]` of the text index for the batch at `start`, such that none is inside a phrase.

    Such a row is dropped, unless the phrase spans a line wrap: the token after it then needs a row for its line number.
    """
    index = corpus.text_index
    first_row, stop_row = (bisect_left(index[:, 0], position) for position in (start, start + len(is_continuation)))
    rows = index[first_row:stop_row].copy()
    keep_mask = ~is_continuation[rows[:, 0] - start]
    inner_rows = first_row + np.flatnonzero(~keep_mask)
    phrase_ranges = start + matches[np.searchsorted(matches[:, 0], index[inner_rows, 0] - start) - 1, :2]
    for row, (phrase_start, phrase_stop) in zip(inner_rows.tolist(), phrase_ranges.tolist(), strict=True):
        has_later_row = row + 1 < len(index) and index[row + 1, 0] <= phrase_stop
        start_row = row - 1
        while index[start_row, 0] > phrase_start:
            start_row -= 1
        if index[start_row, 2] != index[row, 2] and not has_later_row and corpus.ids[phrase_stop] >= 0:
            rows[row - first_row, :2] = phrase_stop, corpus.find_text_offset(phrase_stop)
            keep_mask[row - first_row] = True
    return rows[keep_mask]


def _link_or_copy_file(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # The file system has no hard links.
        shutil.copyfile(source, target)
