"""Reads any corpus as a stream of contexts, each with its group and document."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from statistics import median_low
from typing import Any, NamedTuple

from msemb.comparison.groups import Group, Grouper
from msemb.corpus.chunking import iter_blocks
from msemb.corpus.documents import CHUNK_SIZE, ITERABLE_SOURCE_NAME, convert_item, open_corpus_files
from msemb.corpus.locations import LOCAL_KEY
from msemb.corpus.records import Record
from msemb.corpus.segments import iter_item_segments, peek_file_lines
from msemb.corpus.sources import CorpusSource, is_builtin_corpus, resolve_source
from msemb.corpus.stray_files import explain_stray_file
from msemb.corpus.wrapping import resolve_inference_unit, resolve_unit, unwrap_text
from msemb.embeddings.sense_vectors import SenseVectors, TextOrTokens
from msemb.errors import MsembError
from msemb.files import get_display_name, normalize_encoding, to_portable_paths
from msemb.files.portable import normalize_path
from msemb.files.streams import escape_surrogates, split_lines
from msemb.settings.compare import CompareSettings

type GroupedCorpus = CorpusSource | Mapping[Any, CorpusSource]
"""A corpus, or a corpus for each group label."""

_MIN_FILES_PER_GROUP = 20
"""From this count, `resample=auto` takes files for documents: their blank lines probably separate paragraphs."""
_SINGLE_LINE_BREAK = re.compile(r"(?<!\n)\n(?![ \t]*\n)")


class GroupedContext(NamedTuple):
    """A text without line breaks, which no context window leaves."""

    text: TextOrTokens
    group: Group
    document_index: int
    """The index among the group's documents."""
    file: str
    """The path relative to the corpus's root directory."""
    record: Record


class _Source(NamedTuple):
    label: str
    items: list[Path] | Iterator[Any]


class ContextReader:
    """Reads a corpus once. Afterward, `grouper` has its groups.

    Args:
        model: Supplies the default corpus and unit.
        corpus: The corpus, or None for the training corpus.
        settings: The options for reading and grouping.
    """

    def __init__(self, model: SenseVectors, corpus: GroupedCorpus | None, settings: CompareSettings) -> None:
        self._tokenizer = model.tokenizer
        self._encoding, self._text_field = normalize_encoding(settings.encoding), settings.text_field
        self._unit = resolve_inference_unit(settings.unit, model.rule.config.unit)
        group_by = settings.group_by or "source"
        by_item = group_by == "source" and corpus is not None
        if corpus is None:
            corpus, origin = _find_training_corpus(model), model.corpus.origin
            self._encoding, self._text_field = origin["encoding"], origin["text_field"]
            self._unit = settings.unit or origin["unit"]
        if not isinstance(corpus, Mapping) and is_builtin_corpus(corpus):
            self._encoding, self._text_field = "utf-8", None
        self._sources = _resolve_sources(corpus, by_item)
        self.files = [path for source in self._sources if isinstance(source.items, list) for path in source.items]
        self._relative_names = _get_relative_names(self.files)
        file_counts = Counter(
            _get_path_values(source.label, self._relative_names[path] if path else "").get(group_by)
            for source in self._sources
            for path in (source.items if isinstance(source.items, list) else [None])
        )
        self.grouper = Grouper(settings.group_by, settings.bin_width, len(file_counts))
        has_many_files = len(file_counts) > 1 and median_low(file_counts.values()) >= _MIN_FILES_PER_GROUP
        self.resamples_files = settings.resample == "file" or (settings.resample == "auto" and has_many_files)

    def iter_contexts(self) -> Iterator[GroupedContext]:
        """Yield the contexts in order. With `resamples_files`, a document is a file's text of one group."""
        for source in self._sources:
            contexts = self._read_source(source)
            if (first_context := next(contexts, None)) is None:
                raise MsembError(
                    f"The corpus {source.label!r} has no text" if source.label else "The corpus has no text"
                )
            yield first_context
            yield from contexts

    def _read_source(self, source: _Source) -> Iterator[GroupedContext]:
        if not isinstance(source.items, list):
            yield from self._split_records(
                self._iter_items(source.items), source.label, ITERABLE_SOURCE_NAME, self._unit
            )
            return
        for path in source.items:
            with (
                explain_stray_file(path, source.items),
                open_corpus_files(path, self._encoding, self._text_field) as files,
            ):
                for file in files:
                    name = self._relative_names[path] + file.name.removeprefix(get_display_name(path))
                    records = (
                        file.records
                        if file.format
                        else self._iter_plain_text(file.stream.chunks, file.prefix, file.name)
                    )
                    is_markup = file.format and not file.format.has_fields
                    unit = "line" if is_markup and self._unit == "auto" else self._unit
                    yield from self._split_records(records, source.label, name, unit)

    def _split_records(self, records: Iterable[Record], source: str, file: str, unit: str) -> Iterator[GroupedContext]:
        file = escape_surrogates(file)
        paths = _get_path_values(source, file)
        group: Group | None = None
        metadata = None
        file_groups: set[Group] = set()
        for record in records:
            if record.raw == "":  # A blank line of JSON Lines.
                continue
            previous_group = group
            if group is None or record.metadata is not metadata:
                metadata = record.metadata
                group = self.grouper.assign_group(paths, metadata, f"{file}, line {record.line_number}")
            if group not in file_groups:
                file_groups.add(group)
                group.file_count += 1
            group.document_count += group is not previous_group or not record.continues_document
            document_index = (group.file_count if self.resamples_files else group.document_count) - 1
            for text in self._split_text(record.text, unit):
                yield GroupedContext(text, group, document_index, file, record)

    def _split_text(self, text: str | list[str], unit: str) -> Iterable[TextOrTokens]:
        if not isinstance(text, str):
            return [list(filter(str.strip, text))]
        if "\n" in text or "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n").strip("\n")
            if unit != "line":
                text = unwrap_text(text) if unit == "auto" else _SINGLE_LINE_BREAK.sub(" ", text)
        return filter(str.strip, text.split("\n"))

    def _iter_items(self, items: Iterable[Any]) -> Iterator[Record]:
        """Return a document for each item, unless the items are the lines of a file, which is read as plain text."""
        prefix, items = peek_file_lines(items)
        if not prefix:
            return (convert_item(item, number, self._text_field) for number, item in enumerate(items, 1))
        chunks = (
            chunk for segment in iter_item_segments(items, self._unit, self._text_field) for chunk in segment.chunks
        )
        return self._iter_plain_text(chunks, prefix, ITERABLE_SOURCE_NAME)

    def _iter_plain_text(self, chunks: Iterable[str], prefix: str, name: str) -> Iterator[Record]:
        """Yield a record for each line or wrapped paragraph. One that exceeds `CHUNK_SIZE` is yielded in parts."""
        line_rule = resolve_unit(self._unit, prefix)
        parts: list[str] = []
        line_number, first_line_number, length, continues_document = 1, 1, 0, False
        for block in iter_blocks(chunks, self._tokenizer, name):
            lines = split_lines(block)
            for line, ends_context in zip(lines, line_rule.find_context_ends(lines), strict=True):
                if text := line.strip():
                    first_line_number = first_line_number if parts else line_number
                    parts.append(text)
                    length += len(text)
                if parts and (ends_context or length >= CHUNK_SIZE):
                    yield Record(first_line_number, " ".join(parts), continues_document=continues_document)
                    parts, length, continues_document = [], 0, True
                continues_document &= bool(text)
                line_number += line[-1] in "\r\n"
        if parts:
            yield Record(first_line_number, " ".join(parts), continues_document=continues_document)


def _find_training_corpus(model: SenseVectors) -> CorpusSource:
    try:
        origin = model.corpus.origin
    except MsembError as error:
        raise MsembError(f"corpus is not set, and the training corpus is unavailable: {error}") from None
    if origin["sources"] is None:
        raise MsembError("The model was trained on a pipe or on Python objects; set corpus= to the texts to compare")
    return origin["sources"] if isinstance(origin["sources"], str) else list(map(Path, origin[LOCAL_KEY]["paths"]))


def _resolve_sources(corpus: GroupedCorpus, by_item: bool) -> list[_Source]:
    """Return the entries of a mapping; with `by_item`, the items of a list of paths; or else the whole corpus."""
    if isinstance(corpus, Mapping):
        return [_Source(str(label), resolve_source(source)) for label, source in corpus.items()]
    if (
        by_item
        and isinstance(corpus, list | tuple)
        and (any(map(is_builtin_corpus, corpus)) or isinstance(resolve_source(corpus), list))
    ):
        names = list(dict.fromkeys(corpus))
        return list(map(_Source, to_portable_paths(names), map(resolve_source, names)))
    return [_Source("", resolve_source(corpus))]


def _get_relative_names(files: list[Path]) -> dict[Path, str]:
    """Return each file's path below the deepest directory that contains all of them."""
    paths = list(map(normalize_path, files))
    root = os.path.commonpath([path.parent for path in paths]) if paths else ""
    return {file: path.relative_to(root).as_posix() for file, path in zip(files, paths, strict=True)}


def _get_path_values(source: str, file: str) -> dict[str, str]:
    return {"source": source or "corpus", "directory": str(PurePosixPath(file).parent), "file": file}
