"""Writes senses into the original text, as in `bank#1`."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from msemb.embeddings.sense_vectors import SenseVectors
from msemb.tagging.batches import TextBatch
from msemb.tagging.protected_spans import find_protected_spans
from msemb.tagging.token_spans import compute_offsets, expand_ranges
from msemb.vector_formats.labels import has_sense_suffix

_FIXED_WIDTH_CODEC = ("utf-32-le", "surrogatepass")


class SenseMarker:
    """Appends `#sense` to the words of tagged texts. URLs, e-mail addresses and numbers stay intact.

    Args:
        model: The model that assigned the senses.
        marks_all: Whether to mark every known word. Otherwise it marks polysemous words, and words such as `c#1`,
            which would be read back as a sense label.
        writes_names: Whether a named sense's suffix is its name, and not its id.
    """

    def __init__(self, model: SenseVectors, *, marks_all: bool, writes_names: bool) -> None:
        self._model, self._marks_all = model, marks_all
        self._sense_names = model.lexicon.sense_names if writes_names else {}

    def mark_texts(self, batch: TextBatch) -> list[str]:
        """Return each text of `batch` with its suffixes."""
        spans = batch.spans
        is_protected = find_protected_spans(spans.text).get_token_mask(spans.starts, spans.ends)
        token_mask = batch.known_mask & self._word_mask[batch.word_ids] & ~is_protected
        suffixes, suffix_ids = self._build_suffixes(batch.word_ids[token_mask], batch.senses[token_mask])
        suffix_offsets = compute_offsets(suffixes, 0)
        suffix_lengths = np.diff(suffix_offsets)[suffix_ids]
        inserted = _to_code_points("".join(suffixes))[expand_ranges(suffix_offsets[suffix_ids], suffix_lengths)]
        insert_offsets = spans.ends[token_mask].repeat(suffix_lengths)
        marked = np.insert(_to_code_points(spans.text), insert_offsets, inserted).tobytes().decode(*_FIXED_WIDTH_CODEC)
        text_offsets = spans.text_offsets + insert_offsets.searchsorted(spans.text_offsets)
        return [marked[start : end - 1] for start, end in pairwise(text_offsets.tolist())]

    @cached_property
    def _word_mask(self) -> np.ndarray:
        """Mask `[vocab_size]` of the words to mark."""
        has_suffix = np.fromiter(map(has_sense_suffix, self._model.words), bool)
        return self._model.lexicon.is_polysemous.cpu().numpy() | has_suffix | self._marks_all

    def _build_suffixes(self, word_ids: np.ndarray, senses: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Return a table of suffixes, and the index `[n]` in it for each of `word_ids` and `senses`."""
        suffixes, suffix_ids = [f"#{sense}" for sense in range(senses.max(initial=0) + 1)], senses.copy()
        for index in np.flatnonzero(np.isin(word_ids, list(self._sense_names))):
            if name := self._sense_names[word_ids[index]][senses[index]]:
                suffix_ids[index] = len(suffixes)
                suffixes.append("#" + name.replace(" ", "_"))  # A tag remains one whitespace token.
        return suffixes, suffix_ids


def _to_code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(*_FIXED_WIDTH_CODEC), "<u4")
