"""Tokenizes text in one streaming pass, and writes the files that `layout` defines."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import numpy as np
from tqdm import tqdm

from msemb.corpus import layout, validation
from msemb.corpus.chunking import iter_blocks
from msemb.corpus.documents import ITERABLE_SOURCE_NAME, open_corpus_files
from msemb.corpus.layout import DOCUMENT_END, LINE_END, CorpusPart
from msemb.corpus.metadata import MetadataWriter
from msemb.corpus.phrase_gaps import GapEncoder
from msemb.corpus.phrases import BREAK_GAP
from msemb.corpus.scanner import TokenRanges, find_line_ends, scan_words
from msemb.corpus.segments import TextSegment, iter_file_segments, iter_item_segments
from msemb.corpus.sources import ReadOptions, get_file_signature, is_stream
from msemb.corpus.stray_files import explain_stray_file, validate_no_checkpoint
from msemb.corpus.word_table import WordTable
from msemb.corpus.wrapping import LineRule
from msemb.errors import MsembError
from msemb.files.streams import BYTE_ORDER_MARK, split_lines

_ID_BATCH_SIZE = 1 << 17


def build_corpus(
    directory: Path, source: list[Path] | Iterator[Any], options: ReadOptions, show_progress: bool
) -> dict[str, Any]:
    """Tokenize `source` (files or items), write the data files to `directory`, and return the manifest's fields."""
    with ExitStack() as stack:
        ids_file, gaps_file, index_file, text_file = (
            stack.enter_context((directory / name).open("w+b"))
            for name in (layout.IDS_FILE, layout.GAPS_FILE, layout.TEXT_INDEX_FILE, layout.TEXT_FILE)
        )
        progress_bar = tqdm(
            desc="Reading", unit=" tokens", unit_scale=True, leave=False, delay=1, disable=not show_progress or None
        )
        metadata_writer = MetadataWriter(stack.enter_context(TemporaryFile(dir=directory)))
        report_progress = stack.enter_context(progress_bar).update
        builder = _CorpusBuilder(options, ids_file, gaps_file, index_file, text_file, metadata_writer, report_progress)
        if isinstance(source, list):
            validate_no_checkpoint(source)
            for path in source:
                with explain_stray_file(path, source):
                    builder.add_file(path)
        else:
            builder.add_part(ITERABLE_SOURCE_NAME, iter_item_segments(source, options.unit, options.text_field))
        return builder.finalize_files(directory)


class _CorpusBuilder:
    """Writes a provisional id for each surface form. `finalize_files` maps these to word ids, sorted by count."""

    def __init__(
        self,
        options: ReadOptions,
        ids_file: BinaryIO,
        gaps_file: BinaryIO,
        index_file: BinaryIO,
        text_file: BinaryIO,
        metadata_writer: MetadataWriter,
        report_progress: Callable[[int], object],
    ) -> None:
        self._options, self._report_progress = options, report_progress
        self._ids_file, self._index_file, self._text_file = ids_file, index_file, text_file
        self._gaps_file, self._metadata_writer = gaps_file, metadata_writer
        self._word_table, self._gap_encoder = WordTable(), GapEncoder()
        self._segmentation_validator = validation.SegmentationValidator()
        self._parts: list[CorpusPart] = []
        self._token_count = self._position = 0
        # The end marker to write before the next token, or 0. A blank line may still upgrade it to DOCUMENT_END.
        self._pending_marker = 0
        self._part_name, self._part_start, self._part_byte_count = "", 0, 0
        # Whether the previous block ended inside a non-blank line.
        self._is_mid_line = False

    def add_file(self, path: Path) -> None:
        signature = None if is_stream(path) else get_file_signature(path)
        options = self._options
        with open_corpus_files(path, options.encoding, options.text_field) as files:
            for file in files:
                file_size = signature.size if signature and file.is_verbatim else None
                self.add_part(file.name, iter_file_segments(file, options.unit), file_size)
        if signature and get_file_signature(path) != signature:
            raise MsembError(f"{path} changed while it was being read; try again when it is complete")

    def add_part(self, name: str, segments: Iterable[TextSegment], file_size: int | None = None) -> None:
        """Add a file or stream. Its text is copied, unless it can be reread from a source file of `file_size` bytes."""
        self._part_name, self._part_start, self._part_byte_count = name, self._position, 0
        self._is_mid_line = False
        copy_offset = self._text_file.tell()
        for segment in segments:
            tokenizer = layout.TAB_TOKENIZER if segment.is_pretokenized else self._options.tokenizer
            self._metadata_writer.add_records(self._text_file.tell(), segment.metadata)
            line_count = 0
            for block in iter_blocks(segment.chunks, tokenizer, name):
                self._validate_block(block, segment)
                encoded = block.encode("utf-8", "replace")  # JSON escapes can produce lone surrogates.
                if file_size is None:
                    self._text_file.write(encoded)
                tokens, starts, ends = scan_words(block, encoded, tokenizer)
                gaps = self._gap_encoder.encode_block(encoded, starts, ends)
                line_count += self._add_block(encoded, tokens, starts, gaps, segment, line_count)
        if self._position > self._part_start:
            self._ids_file.write(np.int32(DOCUMENT_END).tobytes())
            self._gaps_file.write(bytes([BREAK_GAP]))
            self._position += 1
        # A file is longer than its text only by a byte-order mark.
        offset = copy_offset if file_size is None else file_size - self._part_byte_count
        self._parts.append(CorpusPart(name, self._part_start, file_size is not None, offset, self._part_byte_count))

    def finalize_files(self, directory: Path) -> dict[str, Any]:
        """Write the vocabulary, rewrite the ids in place, and return the manifest's fields."""
        name = self._part_name if len(self._parts) == 1 else f"{self._parts[0].name} and the other files"
        self._segmentation_validator.validate_samples()
        unit_count = self._position - self._token_count
        validation.validate_has_contexts(name, self._token_count, unit_count, self._options.unit)
        table = self._word_table
        # As negative indices, the two end markers map to themselves.
        id_map = np.append(table.normalize_and_sort(self._options.tokenizer), [DOCUMENT_END, LINE_END]).astype(np.int32)
        (directory / layout.WORDS_FILE).write_bytes(table.text.data)
        (directory / layout.WORD_OFFSETS_FILE).write_bytes(table.offsets.data)
        (directory / layout.COUNTS_FILE).write_bytes(table.counts.data)
        digest = hashlib.sha256(table.text.data)
        self._ids_file.seek(0)
        while batch := self._ids_file.read(4 * _ID_BATCH_SIZE):
            ids = id_map.take(np.frombuffer(batch, np.int32))
            self._ids_file.seek(-len(batch), os.SEEK_CUR)
            self._ids_file.write(ids.data)
            digest.update(ids.data)
        metadata_offset = self._text_file.tell()
        self._metadata_writer.file.seek(0)
        shutil.copyfileobj(self._metadata_writer.file, self._text_file)
        return {
            "metadata_offset": metadata_offset,
            "fingerprint": digest.hexdigest(),
            "tokens": self._token_count,
            "parts": self._parts,
            layout.HAS_GAPS_KEY: True,
        }

    def _validate_block(self, block: str, segment: TextSegment) -> None:
        if segment.is_pretokenized:
            if not self._part_byte_count:
                validation.validate_token_lists(block, self._part_name)
        elif self._options.tokenizer.pattern is None:
            self._segmentation_validator.add_block(block, self._part_name)

    def _add_block(
        self,
        encoded: bytes,
        tokens: TokenRanges,
        token_offsets: np.ndarray,
        gaps: np.ndarray,
        segment: TextSegment,
        line_offset: int,
    ) -> int:
        """Write the ids and index rows of a block, and return its number of line terminators.

        Args:
            encoded: The block as UTF-8.
            tokens: Its tokens.
            token_offsets: `[tokens]`, the start of each token in `encoded`.
            gaps: uint8 `[tokens]`, the code of the gap before each token.
            segment: The segment that the block belongs to.
            line_offset: The number of complete lines of `segment` before the block.
        """
        token_count = len(token_offsets)
        line_starts = np.append(0, find_line_ends(encoded) + 1)
        first_tokens = np.searchsorted(token_offsets, line_starts)
        markers = self._compute_markers(encoded, line_starts, first_tokens, token_count, segment.line_rule)
        marked_tokens = np.flatnonzero(markers)

        def get_line_numbers(line_indices: Any) -> Any:
            segment_lines = line_indices + line_offset
            return segment_lines + 1 if segment.line_numbers is None else segment.line_numbers[segment_lines]

        lengths = tokens.ends - tokens.starts
        if token_count and lengths.max() > layout.MAX_TOKEN_BYTES:
            start = token_offsets[lengths.argmax()]
            line_number = get_line_numbers(np.searchsorted(line_starts, start, "right") - 1)
            raise MsembError(
                f"{self._part_name}, line {line_number}: the token starting with "
                f"{encoded[start : start + 30].decode(errors='ignore')!r} exceeds the limit of "
                f"{layout.MAX_TOKEN_BYTES:,} bytes. Remove it, or segment the text into words first"
            )
        ids = self._word_table.add_tokens(tokens)
        self._validate_vocabulary_size()
        self._ids_file.write(np.insert(ids.astype(np.int32), marked_tokens, markers[marked_tokens]).data)
        self._gaps_file.write(np.insert(gaps, marked_tokens, BREAK_GAP).data)

        index_mask = np.zeros(token_count + 1, bool)
        index_mask[:: layout.TEXT_INDEX_INTERVAL] = index_mask[first_tokens] = True
        indexed_tokens = np.flatnonzero(index_mask[:token_count])
        lines = np.searchsorted(first_tokens, indexed_tokens, "right") - 1
        # The row for a line's first token points at the line start, so that passages keep leading punctuation.
        offsets = np.where(first_tokens[lines] == indexed_tokens, line_starts[lines], token_offsets[indexed_tokens])
        positions = self._position + indexed_tokens + np.searchsorted(marked_tokens, indexed_tokens, "right")
        index_rows = np.column_stack([positions, self._part_byte_count + offsets, get_line_numbers(lines)])
        self._index_file.write(index_rows.tobytes())

        self._token_count += token_count
        self._position += token_count + len(marked_tokens)
        self._part_byte_count += len(encoded)
        self._report_progress(token_count)
        return len(line_starts) - 1

    def _compute_markers(
        self, encoded: bytes, line_starts: np.ndarray, first_tokens: np.ndarray, token_count: int, line_rule: LineRule
    ) -> np.ndarray:
        """Return `[tokens]`: the end marker to insert before each token, or 0."""
        markers = np.zeros(token_count + 1, np.int8)
        if not line_rule.joins_lines:
            markers[first_tokens[1:]] = LINE_END
        elif line_rule.max_final_length:
            ends_context = line_rule.find_context_ends(split_lines(encoded.decode()))
            markers[first_tokens[1:][np.flatnonzero(ends_context)]] = LINE_END
        for line in np.flatnonzero(first_tokens[:-1] == first_tokens[1:]).tolist():
            if (line or not self._is_mid_line) and _is_blank(encoded[line_starts[line] : line_starts[line + 1]]):
                markers[first_tokens[line]] = DOCUMENT_END
        continues_line = self._is_mid_line and len(line_starts) == 1
        self._is_mid_line = continues_line or not _is_blank(encoded[line_starts[-1] :])
        # The first token of a part needs no marker: the previous part ended with DOCUMENT_END.
        markers[0] = min(markers[0], self._pending_marker) if self._position > self._part_start else 0
        self._pending_marker = markers[-1]
        return markers[:-1]

    def _validate_vocabulary_size(self) -> None:
        table = self._word_table
        if table.size > layout.MAX_SURFACE_FORMS or len(table.text) > layout.MAX_SURFACE_FORM_BYTES:
            raise MsembError(
                f"{self._part_name}: the corpus exceeds the limit of {layout.MAX_SURFACE_FORMS:,} distinct words, or "
                f"{layout.MAX_SURFACE_FORM_BYTES:,} bytes of them. Remove identifiers and numbers, or set "
                "token_pattern= to exclude them"
            )


def _is_blank(line: bytes) -> bool:
    return not line.decode().replace(BYTE_ORDER_MARK, "").strip()
