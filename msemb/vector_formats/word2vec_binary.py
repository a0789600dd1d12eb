"""The word2vec binary format: a text header, then for each word its bytes, a space, floats and an optional newline."""

import re
from pathlib import Path
from typing import BinaryIO

from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.files import write_atomically
from msemb.vector_formats.arrays import VectorArrays, build_arrays_from_labels
from msemb.vector_formats.export_rows import ExportRows
from msemb.vector_formats.parsing import MAX_WORD_LENGTH, NUMBER_PATTERN, VectorBuffer, validate_shape
from msemb.vector_formats.selection import DECODING_ERRORS, VectorReadOptions, WordLimit

_HEADER_PATTERN = re.compile(rb"([0-9]{1,40}) ([0-9]{1,40}) ?\r?\n")
_NON_PRINTABLE_BYTE = re.compile(rb"[^\t\n\r -~]")
_TRAILING_ASCII_FIELD = re.compile(rb"(?:\A|[ \t])[!-~]+[ \t]*\Z")
# A space terminates the word, and readers strip leading newlines.
_UNREPRESENTABLE_WORD = re.compile(r" |\A\n")
_READ_CHUNK_BYTES = 1 << 20


def matches_format(head: bytes) -> bool:
    """Return whether a file that starts with `head` is binary. Text lines end in an ASCII number, for any word."""
    if (header := _HEADER_PATTERN.match(head)) is None:
        return False
    body = head[header.end() :]
    lines = [line for line in body.splitlines() if line.strip()][:8]
    text_line_count = sum(bool(_TRAILING_ASCII_FIELD.search(line[-64:])) for line in lines)
    if _NON_PRINTABLE_BYTE.search(head) and 2 * text_line_count <= len(lines):
        return True
    # In a very small binary file, the float bytes can be printable by chance.
    has_number_field = any(
        NUMBER_PATTERN.fullmatch(field) for line in lines for field in re.split(r"[ \t]", line.decode("latin-1"))[1:]
    )
    return not has_number_field and _has_binary_layout(body, int(header[1]), int(header[2]))


def read_file(head: bytes, file: BinaryIO, source: str, options: VectorReadOptions) -> VectorArrays:
    """Read `head`, the bytes already consumed for format detection, and then the rest of `file`."""
    header = _HEADER_PATTERN.match(head)
    assert header is not None
    declared_count, dim = map(int, header.groups())
    validate_shape(f"{source}, line 1", options.limit_count(declared_count), dim)
    labels: list[str] = []
    buffer, limit = VectorBuffer(source, dim, "word"), WordLimit(options)
    chunk, offset = head, header.end()
    max_word_bytes, vector_bytes = 4 * MAX_WORD_LENGTH, 4 * dim
    for word_number in range(1, declared_count + 1):
        if len(chunk) - offset < max_word_bytes + vector_bytes:
            chunk, offset = chunk[offset:] + file.read(_READ_CHUNK_BYTES), 0
        word_end = chunk.find(b" ", offset, offset + max_word_bytes)
        if word_end < 0 and len(chunk) - offset >= max_word_bytes:
            raise MsembError(
                f"{buffer.format_location(word_number)}: the word exceeds the limit of {MAX_WORD_LENGTH:,} characters"
            )
        if word_end < 0 or len(chunk) <= word_end + vector_bytes:
            if limit.is_exceeded:
                break
            raise buffer.build_truncation_error(word_number, word_number - 1, declared_count)
        label = _decode_word(chunk[offset:word_end].lstrip(b"\n"), options.encoding, buffer, word_number)
        offset = word_end + 1 + vector_bytes
        if limit.accept_label(label):
            labels.append(label)
            buffer.append_bytes(chunk[word_end + 1 : offset], word_number)
    if not limit.is_exceeded and (chunk[offset:] + file.read(_READ_CHUNK_BYTES)).strip():
        raise buffer.build_excess_error(declared_count + 1, declared_count)
    return build_arrays_from_labels(labels, buffer.build_matrix(labels.__getitem__), buffer, options)


def write_file(model: SenseVectors, path: Path, vectors: str, overwrite: bool) -> None:
    rows = ExportRows(model, vectors)
    for word in filter(_UNREPRESENTABLE_WORD.search, model.words):
        raise MsembError(f"format=word2vec_binary can't represent the whitespace in {word!r}; use format=word2vec")
    with write_atomically(path, binary=True, overwrite=overwrite) as file:
        file.write(f"{len(rows.labels)} {rows.dim}\n".encode())
        for label, vector in rows.iter_labeled_vectors():
            file.write(label.encode() + b" " + vector.astype("<f4").tobytes() + b"\n")


def _has_binary_layout(body: bytes, word_count: int, dim: int) -> bool:
    """Return whether `body` is exactly `word_count` records of a word, a space and `dim` floats."""
    if not 0 < word_count * 4 * dim <= len(body):
        return False
    return re.fullmatch(rb"(?:[^ ]*+ .{%d}){%d}\s*" % (4 * dim, word_count), body, re.DOTALL) is not None


def _decode_word(word: bytes, encoding: str, buffer: VectorBuffer, word_number: int) -> str:
    try:
        return word.decode(encoding, DECODING_ERRORS)
    except UnicodeError:
        raise MsembError(
            f"{buffer.format_location(word_number)}: {word[:40]!r} is not valid {encoding}. Set encoding= to the "
            "file's encoding, such as encoding=latin-1, and check the dimension in the header"
        ) from None
