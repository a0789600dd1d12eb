"""Tags files and pipes incrementally, with one output line per input line or record."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, repeat
from pathlib import Path

from msemb.corpus.chunking import iter_blocks
from msemb.corpus.documents import CorpusFile, open_corpus_files
from msemb.corpus.formats import JSON_SUFFIXES
from msemb.corpus.records import DEFAULT_TEXT_FIELD, Record
from msemb.corpus.stray_files import explain_stray_file
from msemb.corpus.wrapping import LineRule, resolve_inference_unit, resolve_unit
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.files import TABLE_SUFFIXES, get_content_suffix, get_display_name, to_portable_paths
from msemb.files.archives import is_archive
from msemb.files.streams import LINE_TERMINATORS, TextStream, escape_surrogates, split_lines
from msemb.settings.commands import TagSettings
from msemb.tagging.batches import TextBatch
from msemb.tagging.json_tokens import encode_token_arrays
from msemb.tagging.marked_text import SenseMarker
from msemb.tagging.record_output import TableWriter, encode_json_record, encode_json_string
from msemb.tagging.tagger import tag_batches
from msemb.tagging.wrapped_phrases import iter_line_groups, split_spans_by_line

_MAX_JSON_LINE_LENGTH = 5_000_000
_RECORD_BATCH_LENGTH = 1 << 18


class FileTagger:
    """Converts input files to the output of `msemb tag`.

    Args:
        model: The model that assigns the senses.
        settings: The input and output options of the command.
    """

    def __init__(self, model: SenseVectors, settings: TagSettings) -> None:
        self._model, self._settings = model, settings
        self._unit = resolve_inference_unit(settings.unit, model.rule.config.unit)
        self._text_field = settings.text_field or DEFAULT_TEXT_FIELD
        self._output_format, out_suffix = settings.format, get_content_suffix(settings.out or "")
        if settings.format == "auto" and out_suffix in (*JSON_SUFFIXES, *TABLE_SUFFIXES):
            self._output_format = "jsonl" if out_suffix in JSON_SUFFIXES else "text"
        self._out_field = settings.out_field or ("tagged" if self._output_format == "text" else "tokens")
        is_table = out_suffix in TABLE_SUFFIXES
        self._table_writer = TableWriter(out_suffix, self._text_field, self._out_field) if is_table else None
        self.no_context_count = 0
        """The number of tagged tokens of split words that had no known word in their context."""
        self._marker = SenseMarker(model, marks_all=settings.mark == "all", writes_names=settings.names)

    def tag_files(self, paths: Sequence[Path]) -> Iterator[str]:
        """Yield the output for `paths` in chunks. The output for each file starts on a new line."""
        chunk, settings = "\n", self._settings
        include_location = len(paths) > 1 or any(map(is_archive, paths))
        for path, portable_name in zip(paths, to_portable_paths(paths), strict=True):
            with (
                explain_stray_file(path, paths, "input"),
                open_corpus_files(path, settings.encoding, settings.text_field, is_interactive=True) as files,
            ):
                for file in files:
                    if not chunk.endswith(LINE_TERMINATORS):
                        yield (chunk := "\n")
                    member_name = file.name.removeprefix(get_display_name(path))
                    location = get_display_name(portable_name) + member_name if include_location else None
                    for chunk in filter(None, self._tag_file(file, location)):
                        yield chunk

    def _tag_file(self, file: CorpusFile, location: str | None) -> Iterator[str]:
        """Yield the output for `file`. `location` is the value of a "file" field, if any."""
        file.stream.max_line_length = _MAX_JSON_LINE_LENGTH
        if file.format is not None:
            has_fields = file.format.has_fields
            records = file.records if has_fields else _split_into_lines(file.records, location)
            for batch in _batch_available_records(records, file.stream):
                yield self._tag_records(batch, file.name, has_fields)
            return
        line_rule = resolve_unit(self._unit, file.prefix)
        if self._table_writer or self._output_format == "jsonl":
            yield from self._tag_lines_as_records(file.stream, line_rule, location)
            return
        blocks = iter_blocks(file.stream.chunks, self._model.tokenizer, file.name)
        for tagged in self._tag_lines(map(split_lines, blocks), line_rule):
            yield "".join(self._marker.mark_texts(tagged))

    def _tag_batches(self, batches: Iterable[TextBatch]) -> Iterator[TextBatch]:
        for batch in tag_batches(self._model, batches):
            self.no_context_count += batch.no_context_count
            yield batch

    def _tag_lines(self, line_batches: Iterable[list[str]], line_rule: LineRule) -> Iterator[TextBatch]:
        """Yield tagged batches whose texts are single lines, or several where a phrase may span a line wrap."""
        groups = iter_line_groups(line_batches, line_rule, self._model.tokenizer)
        return self._tag_batches(TextBatch(self._model, texts, ends_context) for texts, ends_context in groups)

    def _tag_lines_as_records(self, stream: TextStream, line_rule: LineRule, location: str | None) -> Iterator[str]:
        """Yield a table row or a JSON object for each line of plain text."""
        key, line_numbers = encode_json_string(self._out_field), count(1)
        # Undecodable bytes in a file name are lone surrogates, which only ASCII escapes can represent.
        file = json.dumps(location)
        prefixes = (f'{{"file": {file}, "line": {number}, ' for number in line_numbers) if location else repeat("{")
        for batch in self._tag_lines(stream.iter_line_batches(), line_rule):
            line_groups = list(map(str, batch.texts))
            texts = _split_stripped_lines(line_groups)
            if self._output_format == "text":
                values = _split_stripped_lines(self._format_values(batch))
            elif len(texts) == len(line_groups):
                values = self._format_values(batch)
            else:
                spans, indices = split_spans_by_line(batch.spans, line_groups)
                values = encode_token_arrays(self._model, spans, batch.senses[indices], batch.probabilities[indices])
            if self._table_writer:
                records = [_build_line_record(next(line_numbers), text, {}, location) for text in texts]
                yield escape_surrogates(self._table_writer.format_rows(records, values, stream.name))
            else:
                yield "".join(
                    f'{next(prefixes)}"text": {encode_json_string(text)}, {key}: {value}}}\n'
                    for text, value in zip(texts, values, strict=True)
                )

    def _tag_records(self, records: list[Record], name: str, has_fields: bool) -> str:
        """Return the output for `records`. In JSON Lines the new field is spliced in, so others keep their bytes."""
        texts = [record.text for record in records]
        (batch,) = self._tag_batches([TextBatch(self._model, texts)])
        if self._table_writer:
            return escape_surrogates(self._table_writer.format_rows(records, self._format_values(batch), name))
        if not has_fields and self._output_format != "jsonl":
            return "".join(f"{line}\n" for line in self._marker.mark_texts(batch))
        key, values = encode_json_string(self._out_field), self._format_values(batch)
        json_objects = (encode_json_record(record, self._text_field, self._out_field, name) for record in records)
        values = list(map(encode_json_string, values)) if self._output_format == "text" else values
        return escape_surrogates(
            "".join(
                f"{json_object[:-1]}, {key}: {value}}}\n" if json_object else "\n"
                for json_object, value in zip(json_objects, values, strict=True)
            )
        )

    def _format_values(self, batch: TextBatch) -> list[str]:
        """Return the added field of each text: the marked text, or else its tokens as JSON."""
        if self._output_format == "text":
            return self._marker.mark_texts(batch)
        return encode_token_arrays(self._model, batch.spans, batch.senses, batch.probabilities)


def _split_stripped_lines(texts: Iterable[str]) -> list[str]:
    """Return the lines of `texts`, without terminators. Each text but the last must end with one."""
    return [line.rstrip("\r\n") for line in split_lines("".join(texts))]


def _split_into_lines(records: Iterable[Record], location: str | None) -> Iterator[Record]:
    """Yield a record for each line of text that was extracted from markup, since each is a context in training."""
    for record in records:
        for line in filter(None, map(str.strip, str(record.text).split("\n"))):
            yield _build_line_record(record.line_number, line, record.metadata, location)


def _build_line_record(line_number: int, text: str, metadata: Mapping[str, object], location: str | None) -> Record:
    file_field = {"file": location} if location else {}
    return Record(line_number, text, metadata={**file_field, "line": line_number, **metadata})


def _batch_available_records(records: Iterable[Record], stream: TextStream) -> Iterator[list[Record]]:
    """Group the `records` of `stream` by the block that delivered them, so that no batch waits for further input."""
    batch: list[Record] = []
    last_available_line = length = 0
    for record in records:
        if not batch:
            last_available_line = stream.line_count  # 0 for a format that is not read by lines.
        batch.append(record)
        length += len(record.text) + 1
        if 0 < last_available_line <= record.line_number or length >= _RECORD_BATCH_LENGTH:
            yield batch
            batch, length = [], 0
    if batch:
        yield batch
