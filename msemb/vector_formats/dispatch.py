"""Select the reader or writer of a vector file. Readers are selected by file content, not by file name."""

import io
import logging
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.files import normalize_encoding, open_binary, open_text, validate_not_input
from msemb.vector_formats import compact, mssg, projector, word2vec_binary, word2vec_text
from msemb.vector_formats.arrays import VectorArrays
from msemb.vector_formats.export_warnings import describe_tagging_loss
from msemb.vector_formats.parsing import iter_numbered_lines
from msemb.vector_formats.selection import DECODING_ERRORS, VectorReadOptions, validate_max_words

log = logging.getLogger(__name__)

_DETECTION_LINE_COUNT = 20
_DETECTION_BYTE_COUNT = 1 << 16
_UNSUPPORTED_SIGNATURES = {
    (b"\xba\x16\x4f\x2f",): "a full fastText model; use its .vec file",
    (b"\x93NUMPY",): "a NumPy matrix, which has no words; write one word and its numbers per line",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a pickle, which could execute code; in gensim, save the "
    "vectors with save_word2vec_format",
}
_WRITERS = {
    "word2vec": word2vec_text.write_file,
    "word2vec_binary": word2vec_binary.write_file,
    "mssg": mssg.write_file,
    "projector": projector.write_directory,
}


def read_vectors(path: Path, options: VectorReadOptions) -> VectorArrays:
    """Read a word2vec (text or binary), GloVe, fastText .vec, CSV or MSSG file, which may be compressed."""
    try:
        return _detect_format_and_read(path, replace(options, encoding=normalize_encoding(options.encoding)))
    except MemoryError:
        raise MsembError(f"{path}: the vectors don't fit in memory; set max_words= to load fewer") from None


def write_vectors(
    model: SenseVectors, path: Path, format: str, vectors: str, overwrite: bool, max_words: int | None = None
) -> None:
    """Write a model's vectors atomically, and log a warning if they can't reproduce its tags.

    Args:
        model: The model to export.
        path: The output file, or the output directory for `projector` and `compact`.
        format: `word2vec`, `word2vec_binary`, `mssg`, `projector` or `compact`.
        vectors: `global`, `senses` or `both`.
        overwrite: Whether to replace existing files.
        max_words: For `compact`, the number of words to keep, from the start of the vocabulary.
    """
    validate_max_words(max_words)
    if format == "compact":
        compact.write_directory(model, path, vectors, overwrite, max_words)
    elif max_words is not None:
        raise MsembError(f"max_words={max_words} limits only an export with format=compact, not format={format}")
    else:
        for output_path in [path / name for name in projector.FILE_NAMES] if format == "projector" else [path]:
            validate_not_input(output_path, model.list_source_files())
        _WRITERS[format](model, path, vectors, overwrite)
    if warning := describe_tagging_loss(model, format, vectors, max_words):
        log.warning("%s", warning)


def _detect_format_and_read(path: Path, options: VectorReadOptions) -> VectorArrays:
    with open_binary(path) as binary_file:
        head = binary_file.read(_DETECTION_BYTE_COUNT)
        for signatures, description in _UNSUPPORTED_SIGNATURES.items():
            if head.startswith(signatures):
                raise MsembError(f"{path}: expected a vector file, found {description}")
        if word2vec_binary.matches_format(head):
            return word2vec_binary.read_file(head, binary_file, str(path), options)
    with open_text(path, options.encoding) as text_file:
        assert isinstance(text_file, io.TextIOWrapper)
        text_file.reconfigure(errors=DECODING_ERRORS)
        lines = iter_numbered_lines(text_file, str(path))
        first_lines = list(islice(lines, _DETECTION_LINE_COUNT))
        if not first_lines:
            raise MsembError(f"{path}: expected vectors, but the file is empty")
        reader = mssg if mssg.matches_format([line for _, line in first_lines]) else word2vec_text
        return reader.read_lines(chain(first_lines, lines), str(path), options)
