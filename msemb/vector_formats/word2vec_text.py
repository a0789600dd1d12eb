"""Text formats with one word and its vector per line: word2vec and fastText .vec, GloVe, and tables."""

from itertools import chain, islice
from pathlib import Path

from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.files import write_atomically
from msemb.vector_formats.arrays import VectorArrays, build_arrays_from_labels
from msemb.vector_formats.export_rows import ExportRows, format_vector_line, validate_words_for_text
from msemb.vector_formats.parsing import (
    FIELD_PATTERN,
    MAX_WORD_LENGTH,
    NUMBER_PATTERN,
    NumberedLines,
    VectorBuffer,
    parse_header,
    validate_shape,
    validate_word_length,
)
from msemb.vector_formats.selection import VectorReadOptions, WordLimit
from msemb.vector_formats.tables import count_trailing_numbers, detect_layout, unquote_labels, validate_has_words

_DIM_INFERENCE_LINE_COUNT = 20


def read_lines(lines: NumberedLines, source: str, options: VectorReadOptions) -> VectorArrays:
    first_lines = list(islice(lines, _DIM_INFERENCE_LINE_COUNT))
    line_number, first_line = first_lines[0]
    location, lines = f"{source}, line {line_number}", chain(first_lines, lines)
    declared_count = delimiter = None
    if len(header := parse_header(first_line)) == 2 and header != [0, 1]:  # `0 1` are pandas' column names.
        declared_count, dim = header
        next(lines)
    else:
        layout = detect_layout([line for _, line in first_lines], location)
        dim, delimiter, lines = layout.dim, layout.delimiter, layout.convert_lines(lines, source)
    validate_shape(location, 1 if declared_count is None else options.limit_count(declared_count), dim)

    labels: list[str] = []
    buffer, limit = VectorBuffer(source, dim), WordLimit(options)
    for line_number, line in lines:
        if limit.is_exceeded and limit.separator not in line:
            continue
        if len(labels) == declared_count:
            raise buffer.build_excess_error(line_number, declared_count)
        label, _, vector_text = line.partition(" ")
        if vector_text.count(" ") != dim - 1 or "\t" in line or "  " in line or len(label) > MAX_WORD_LENGTH:
            label, vector_text = _split_irregular_line(line, dim, buffer.format_location(line_number))
        if limit.accept_label(label):
            labels.append(label)
            buffer.append_text(vector_text, line_number)
    if declared_count is not None and len(labels) < declared_count and not limit.is_exceeded:
        raise buffer.build_truncation_error(line_number, len(labels), declared_count)
    labels = unquote_labels(labels, delimiter)
    vectors = buffer.build_matrix(labels.__getitem__)
    if declared_count is None:
        validate_has_words(labels, not (vectors[:_DIM_INFERENCE_LINE_COUNT] % 1).any(), source)
    return build_arrays_from_labels(labels, vectors, buffer, options)


def write_file(model: SenseVectors, path: Path, vectors: str, overwrite: bool) -> None:
    rows = ExportRows(model, vectors)
    validate_words_for_text(model.words)
    with write_atomically(path, overwrite=overwrite) as file:
        file.write(f"{len(rows.labels)} {rows.dim}\n")
        for label, vector in rows.iter_labeled_vectors():
            file.write(append_separator(label) + format_vector_line(vector))


def append_separator(word: str) -> str:
    """Return `word` followed by a space, or by a tab if a space would make the end of the word ambiguous."""
    is_ambiguous = " " in word and (word != word.strip(" ") or NUMBER_PATTERN.fullmatch(word.rpartition(" ")[2]))
    return word + ("\t" if is_ambiguous else " ")


def _split_irregular_line(line: str, dim: int, location: str) -> tuple[str, str]:
    """Return the word and the vector text of a line with tabs, repeated spaces, spaces in the word, or an error."""
    word, _, vector_text = line.partition("\t")
    if len(vector_text.split()) != dim:
        fields = FIELD_PATTERN.findall(line)
        # An extra integer before non-integers is part of the word, as in "route 66 0.1 0.2".
        has_extra_number = len(fields) > dim + 1 and NUMBER_PATTERN.fullmatch(extra_field := fields[-dim - 1])
        if len(fields) <= dim or (has_extra_number and (not extra_field.isdigit() or _are_integers(fields[-dim:]))):
            hint = ". If the word itself ends in a number, put a tab after it" if has_extra_number else ""
            raise MsembError(
                f"{location}: expected a word and {dim} numbers, found {count_trailing_numbers(line)} in "
                f"{line[:40]!r}{hint}"
            )
        word = line[: list(FIELD_PATTERN.finditer(line))[-dim - 1].end()].lstrip(" \t")
        vector_text = " ".join(fields[-dim:])
        if "\t" in word:
            raise MsembError(f"{location}: expected a word and {dim} numbers, found an extra column in {line[:40]!r}")
    elif "\t" in vector_text:  # In a fully tab-separated line, spaces around the word are padding.
        word = word.strip(" ")
    validate_word_length(location, word)
    return word, vector_text


def _are_integers(fields: list[str]) -> bool:
    return all(field.lstrip("+-").isdigit() for field in fields)
