"""Example sentences stored in a checkpoint (keep_examples=true).

Each word's examples are a JSON fragment in one byte tensor, so loading a checkpoint parses none of them.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor

from msemb.analysis.examples import Example
from msemb.analysis.occurrences import sample_occurrences
from msemb.checkpoint.schema import EXAMPLE_END_OFFSETS_KEY, EXAMPLE_TEXT_KEY, pack_example_fragments
from msemb.corpus import Corpus
from msemb.embeddings.sense_vectors import SenseVectors

SAMPLE_SIZE = 100
EXAMPLES_PER_SENSE = 3


def has_examples(tensors: Mapping[str, Tensor]) -> bool:
    return EXAMPLE_TEXT_KEY in tensors


def pack_examples(model: SenseVectors, corpus: Corpus, word_ids: Sequence[int] | None = None) -> dict[str, Tensor]:
    """Return the checkpoint tensors that hold examples from `corpus` for the polysemous `word_ids`, by default all."""
    polysemous_ids = model.lexicon.is_polysemous.nonzero()[:, 0].tolist()
    if word_ids is not None:
        polysemous_ids = sorted(set(word_ids).intersection(polysemous_ids))
    fragments = [b""] * len(model.words)
    for sample in sample_occurrences(model, corpus, polysemous_ids, SAMPLE_SIZE):
        senses = range(int(model.lexicon.sense_counts[sample.word_id]))
        rows = [list(map(_serialize_example, sample.select_examples(sense, EXAMPLES_PER_SENSE))) for sense in senses]
        fragments[sample.word_id] = json.dumps(rows, ensure_ascii=False).encode()
    return pack_example_fragments(fragments)


def unpack_examples(tensors: Mapping[str, Tensor], word_id: int) -> list[list[Example]]:
    """Return the stored examples of each sense of `word_id`, or an empty list if there are none."""
    if EXAMPLE_END_OFFSETS_KEY not in tensors:
        return []
    end_offsets = tensors[EXAMPLE_END_OFFSETS_KEY]
    fragment = (
        tensors[EXAMPLE_TEXT_KEY][end_offsets[word_id - 1] if word_id else 0 : end_offsets[word_id]].numpy().tobytes()
    )
    return [list(map(_deserialize_example, rows)) for rows in json.loads(fragment or b"[]")]


def _serialize_example(example: Example) -> list[Any]:
    """Return the stored row. Its order is part of the checkpoint format."""
    return [
        example.portable_file,
        example.line,
        example.left,
        example.word,
        example.right,
        example.probability,
        example.location,
        *([example.shown_metadata] if example.metadata else []),
    ]


def _deserialize_example(row: list[Any]) -> Example:
    file, line, left, word, right, probability, location, *metadata = row
    return Example(file, line, left, word, right, probability, location).with_metadata(dict(*metadata))
