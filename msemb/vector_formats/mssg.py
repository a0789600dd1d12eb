"""The format of the MSSG trainer (Neelakantan et al., 2014).

After the header, each word has a line `word K`, a line with its global vector, and for each of its K senses a line
with the sense vector and a line with the context centroid. If the header's `maxout` flag is 1, there are no centroids.
"""

import re
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.files import write_atomically
from msemb.vector_formats.arrays import VectorArrays, build_arrays_from_senses
from msemb.vector_formats.export_rows import format_vector_line, validate_words_for_senses, validate_words_for_text
from msemb.vector_formats.parsing import (
    FIELD_PATTERN,
    MAX_SENSES,
    NumberedLines,
    VectorBuffer,
    parse_header,
    validate_shape,
    validate_word_length,
)
from msemb.vector_formats.selection import VectorReadOptions, normalize_words, select_valid_rows
from msemb.vector_formats.word2vec_text import append_separator

_WORD_LINE_PATTERN = re.compile(r"([ \t]*+.+| +(?=\t))([ \t])([0-9]{1,9})")


def matches_format(first_lines: list[str]) -> bool:
    """Return whether a file that starts with `first_lines` has a word and its vector on separate lines."""
    header = parse_header(first_lines[0])
    if len(header) not in (2, 4) or len(first_lines) < 2 or not _WORD_LINE_PATTERN.fullmatch(first_lines[1]):
        return False
    field_counts, dim = [len(FIELD_PATTERN.findall(line)) for line in first_lines[1:3]], header[1]
    if len(header) == 4:  # Four integers can also be a GloVe line.
        return header[3] <= 1 and set(field_counts) != {4}
    return field_counts[1:] == [dim] and (field_counts[0] <= dim or dim == 1)


def read_lines(lines: NumberedLines, source: str, options: VectorReadOptions) -> VectorArrays:
    line_number, header = next(lines)
    declared_count, dim, *optional_fields = parse_header(header)
    validate_shape(f"{source}, line {line_number}", options.limit_count(declared_count), dim)
    has_centroids = not (optional_fields and optional_fields[1])
    lines_per_sense = 2 if has_centroids else 1
    words: list[str] = []
    word_line_numbers, sense_counts, buffer = [], [], VectorBuffer(source, dim)
    for line_number, line in lines:
        if len(words) == options.max_words:
            break
        if len(words) == declared_count:
            raise buffer.build_excess_error(line_number, declared_count)
        word, sense_count = _parse_word_line(line, buffer, line_number)
        word_line_numbers.append(line_number)
        vector_lines = list(islice(lines, 1 + sense_count * lines_per_sense))
        for line_number, vector_text in vector_lines:
            buffer.append_text(vector_text, line_number)
        if len(vector_lines) <= sense_count * lines_per_sense:
            break
        words.append(word)
        sense_counts.append(sense_count)
    buffer.parse_pending_lines()
    if len(words) < options.limit_count(declared_count):
        raise buffer.build_truncation_error(line_number, len(words), declared_count)

    rows_per_word = 1 + np.array(sense_counts) * lines_per_sense
    row_word_ids = np.arange(len(words)).repeat(rows_per_word)
    vectors = buffer.build_matrix(lambda row: words[row_word_ids[row]])
    word_ids = select_valid_rows(
        words, lambda index: buffer.format_location(word_line_numbers[index]), options.encoding
    )
    global_rows = (rows_per_word.cumsum() - rows_per_word)[word_ids]
    is_sense_line = np.isin(row_word_ids, word_ids)
    is_sense_line[global_rows] = False
    sense_rows = np.flatnonzero(is_sense_line)[::lines_per_sense]
    return build_arrays_from_senses(
        normalize_words([words[word_id] for word_id in word_ids]),
        np.array(sense_counts)[word_ids],
        vectors[sense_rows],
        vectors[global_rows],
        vectors[sense_rows + 1] if has_centroids else None,
    )


def write_file(model: SenseVectors, path: Path, vectors: str, overwrite: bool) -> None:
    """Write the file. Include centroids only if they are means of global vectors, as the format's readers assume."""
    lexicon = model.lexicon.to(torch.device("cpu"))
    if vectors != "both" or not lexicon.has_global_vectors:
        raise MsembError("format=mssg requires both global vectors and senses; use format=word2vec for only one")
    validate_words_for_text(model.words)
    validate_words_for_senses(model.words)
    centroids = lexicon.centroids if model.rule.averages_global_vectors else None
    global_vectors, word_vectors = lexicon.require_global_vectors().numpy(), lexicon.word_vectors.numpy()
    sense_tables = [table.numpy() for table in (lexicon.sense_vectors, centroids) if table is not None]
    offsets, stored_counts = lexicon.sense_offsets.tolist(), lexicon.stored_sense_counts.tolist()
    with write_atomically(path, overwrite=overwrite) as file:
        word_count, dim = global_vectors.shape
        file.write(f"{word_count} {dim} {int(lexicon.sense_counts.max())} {int(centroids is None)}\n")
        for word_id, (offset, stored_count) in enumerate(zip(offsets, stored_counts, strict=True)):
            sense_rows = [table[row] for row in range(offset, offset + stored_count) for table in sense_tables]
            sense_rows = sense_rows or [word_vectors[word_id]] * len(sense_tables)
            file.write(f"{append_separator(model.words[word_id])}{max(stored_count, 1)}\n")
            file.writelines(map(format_vector_line, [global_vectors[word_id], *sense_rows]))


def _parse_word_line(line: str, buffer: VectorBuffer, line_number: int) -> tuple[str, int]:
    """Return the word and its sense count."""
    match, location = _WORD_LINE_PATTERN.fullmatch(line), buffer.format_location(line_number)
    if match is None or not 1 <= int(match[3]) <= MAX_SENSES:
        buffer.parse_pending_lines()  # If a line is missing, this raises an error closer to the cause.
        raise MsembError(
            f"{location}: expected a word and its number of senses, from 1 to {MAX_SENSES}, found {line[:40]!r}"
        )
    word, separator, sense_count = match.groups()
    validate_word_length(location, word)
    return word if separator == "\t" else word.strip(" \t"), int(sense_count)
