"""Concordances: sampled occurrences as a table that a user can correct and the evaluator can score."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import IO

from msemb.analysis.occurrences import sample_occurrences
from msemb.corpus.metadata import MAX_FIELD_COUNT
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.files.delimited import escape_cell, escape_formula

COLUMN_NAMES = ("word", "context", "sense", "probability", "file", "line", "predicted")
_RESERVED_NAMES = {*COLUMN_NAMES, "start", "end", "span", "word1", "a"}


def write_concordance(
    model: SenseVectors, words: Sequence[str], max_count: int, file: IO[str], as_csv: bool = False
) -> None:
    """Write random occurrences of each word in the training corpus, with their senses and their records' fields.

    Args:
        model: A trained model whose corpus is available.
        words: The target words.
        max_count: The maximum number of occurrences per word.
        file: The output stream.
        as_csv: Write CSV with a BOM, which spreadsheets open as UTF-8, instead of tab-separated text.
    """
    word_ids = list(dict.fromkeys(map(model.require_word_id, words)))
    samples = list(sample_occurrences(model, model.corpus, word_ids, max_count))
    positions = (position for sample in samples for position in sample.positions)
    name_counts = Counter(name for position in positions for name in model.corpus.read_metadata(position))
    field_names = list(dict(name_counts.most_common(MAX_FIELD_COUNT)))
    file.write("\ufeff" * as_csv)
    writer = csv.writer(file, delimiter="," if as_csv else "\t", lineterminator="\n")
    writer.writerow([*COLUMN_NAMES, *map(_format_field_name, field_names)])
    for sample in samples:
        # Neither escape prefix changes what the evaluator reads: it strips spaces, and an ellipsis is not a token.
        word = escape_formula(model.words[sample.word_id], " ")
        for index, sense in enumerate(sample.senses.tolist()):
            example = sample.read_example(index)
            context, file_name = escape_formula(example.marked, "… "), escape_formula(example.portable_file, " ")
            cells = (escape_cell(str(example.metadata.get(name, ""))) for name in field_names)
            row = [word, context, sense, f"{example.probability:.6f}", file_name, example.line, sense]
            writer.writerow([*row, *cells])


def _format_field_name(name: str) -> str:
    """Return the header of a record's field: one that the evaluator can't take for a column of the benchmark."""
    is_reserved = re.sub(r"[\W_]", "", name).casefold() in _RESERVED_NAMES
    return f"record.{name}" if is_reserved else escape_formula(name, "'")
