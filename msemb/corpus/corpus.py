"""A tokenized corpus, memory-mapped from the cache."""

import mmap
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from msemb.corpus import layout
from msemb.corpus.cache import CacheEntry, Manifest
from msemb.corpus.layout import CorpusPart
from msemb.corpus.locations import LOCAL_KEY
from msemb.corpus.metadata import Fields, find_fields
from msemb.corpus.passages import Passage, extract_window
from msemb.corpus.tokenizer import Tokenizer

_ID_BATCH_SIZE = 1 << 18
_MAX_EXCERPT_BYTES = 1 << 20


class Corpus:
    """A vocabulary and a stream of token ids, as returned by `read_corpus`.

    Attributes:
        ids: int32 `[tokens + units]`, the word id of each token, with `LINE_END` or `DOCUMENT_END` after each unit
            (line or paragraph). A position is an index into this array.
        text_index: int64 `[rows, 3]`, as `layout` defines it.
        counts: int64 `[words]`. Word ids are sorted by descending count, with ties in order of first occurrence.
        fingerprint: A hash of the words and the ids.
        origin: The argument for `reopen_corpus`. It is JSON-serializable, and contains no corpus text. See `locations`.
    """

    def __init__(self, entry: CacheEntry, manifest: Manifest) -> None:
        self.entry, self.manifest = entry, manifest
        self.origin: dict[str, Any] = manifest["origin"]
        self.fingerprint: str = manifest["fingerprint"]
        self.token_count: int = manifest["tokens"]
        self.tokenizer = Tokenizer.from_dict(self.origin["tokenizer"])
        self.ids = self._map_file(layout.IDS_FILE, np.int32)
        self.counts = np.asarray(self._map_file(layout.COUNTS_FILE, np.int64))
        self._word_text = np.asarray(self._map_file(layout.WORDS_FILE, np.uint8))
        self._word_offsets = np.asarray(self._map_file(layout.WORD_OFFSETS_FILE, np.int64))
        self.text_index = np.asarray(self._map_file(layout.TEXT_INDEX_FILE, np.int64)).reshape(-1, 3)
        self.parts = [CorpusPart(*part) for part in manifest["parts"]]
        self._text_copy_path = entry.directory / layout.TEXT_FILE
        self._portable_names: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"<Corpus: {self.token_count:,} tokens, {len(self.counts):,} distinct words>"

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy maps the same files, so a pickle doesn't include their contents.
        return Corpus, (self.entry, self.manifest)

    @cached_property
    def gaps(self) -> np.ndarray:
        """uint8 `[tokens + units]`: the code of the gap before each position. See `loading.require_gaps`."""
        return np.asarray(self._map_file(layout.GAPS_FILE, np.uint8))

    def vocabulary(self, min_count: int) -> tuple[list[str], np.ndarray]:
        """Return the words that occur at least `min_count` times, in id order, and their counts `[words]`."""
        word_count = int(np.count_nonzero(self.counts >= min_count))
        text = self._word_text[: self._word_offsets[word_count]].tobytes().decode()
        return text.split("\n")[:-1], self.counts[:word_count].copy()

    def occurrences(self, word_id: int) -> np.ndarray:
        """Return the sorted positions `[occurrences]` of `word_id`."""
        ids, word_id = np.asarray(self.ids), int(word_id)
        starts = range(0, len(ids), _ID_BATCH_SIZE)
        return np.concatenate(
            [start + np.flatnonzero(ids[start : start + _ID_BATCH_SIZE] == word_id) for start in starts]
        )

    def get_location(self, position: int) -> tuple[str, int]:
        """Return the file name and 1-based line number of `position`. Within a record, that is its first line."""
        return self._find_part(position).name, int(self.text_index[self._find_index_row(position), 2])

    def read_metadata(self, position: int) -> Fields:
        """Return the other fields of the record at `position`, abridged as in `metadata`; empty for plain text."""
        part, table_start = self._find_part(position), self.manifest.get("metadata_offset")  # Release 0.1 wrote none.
        if part.is_read_from_source or table_start is None:
            return {}
        text_offset = part.byte_offset + int(self.text_index[self._find_index_row(position), 1])
        return find_fields(self._text_copy, table_start, text_offset)

    def get_portable_name(self, file: str) -> str:
        """Return `file`, a name from `get_location`, without the directories that lead to the corpus."""
        if file not in self._portable_names:
            self._portable_names[file] = self._compute_portable_name(Path(file))
        return self._portable_names[file]

    def passages(self, positions: Iterable[int], width: int = 20) -> list[Passage]:
        """Read the original text around each of `positions`, in the given order. Each file is opened once.

        If a plain text file is missing or has changed there, the passage is the normalized tokens, joined by spaces.

        Args:
            positions: Indices into `ids`. An end marker, or an index out of range, raises `IndexError`.
            width: The maximum number of tokens on each side. A passage never extends beyond its unit.
        """
        positions = [int(position) for position in positions]
        positions_by_file: defaultdict[Path, list[int]] = defaultdict(list)
        for position in sorted(positions):
            positions_by_file[self._get_text_path(position)].append(position)
        passages: dict[int, Passage] = {}
        for path, file_positions in positions_by_file.items():
            with _open_if_readable(path) as file:
                passages |= {position: self._read_passage(file, position, width) for position in file_positions}
        return [passages[position] for position in positions]

    def find_text_offset(self, position: int) -> int:
        """Return the byte offset of the token at `position` in its part's text, or else that of its index row."""
        with _open_if_readable(self._get_text_path(position)) as file:
            excerpt_start, excerpt = self._read_excerpt(file, position, position + 1)
        preceding_text = "".join(self.tokenizer.split(excerpt)[: 2 * (position - excerpt_start) + 1])
        return int(self.text_index[self._find_index_row(position), 1]) + len(preceding_text.encode())

    def _compute_portable_name(self, path: Path) -> str:
        for source in (path, *path.parents):  # A member of an archive is named <archive>/<member>.
            if name := self._names_by_path.get(source):
                return (name / path.relative_to(source)).as_posix()
        return path.name

    def _get_text_path(self, position: int) -> Path:
        part = self._find_part(position)
        return Path(part.name) if part.is_read_from_source else self._text_copy_path

    @cached_property
    def _names_by_path(self) -> dict[Path, Path]:
        paths = self.origin.get(LOCAL_KEY, {}).get("paths", ())
        return {Path(path): Path(self.origin["sources"][index]) for index, path in enumerate(paths)}

    @cached_property
    def _text_copy(self) -> mmap.mmap:
        with self._text_copy_path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def _map_file(self, name: str, dtype: type) -> np.memmap:
        return np.memmap(self.entry.directory / name, dtype, mode="r")

    def _decode_tokens(self, start: int, stop: int) -> list[str]:
        ids, text = self.ids[start:stop], self._word_text.data
        byte_ranges = zip(self._word_offsets[ids].tolist(), self._word_offsets[1:][ids].tolist(), strict=True)
        return [str(text[word_start : word_end - 1], "utf-8") for word_start, word_end in byte_ranges]

    def _find_part(self, position: int) -> CorpusPart:
        if not 0 <= position < len(self.ids):
            raise IndexError(f"position {position} is outside the corpus, which has {len(self.ids)} positions")
        return self.parts[bisect_right(self.parts, position, key=attrgetter("start_position")) - 1]

    def _find_index_row(self, position: int) -> int:
        # np.searchsorted would copy the whole non-contiguous column.
        return bisect_right(self.text_index[:, 0], position) - 1

    def _read_passage(self, file: BinaryIO | None, position: int, width: int) -> Passage:
        name, line_number = self.get_location(position)
        if self.ids[position] < 0:
            raise IndexError(f"position {position} is an end marker, not a token")
        start, stop = max(position - width, 0), position + width + 1
        markers = (start + np.flatnonzero(self.ids[start:stop] < 0)).tolist()
        start = max([start, *(marker + 1 for marker in markers if marker < position)])
        stop = min([stop, *(marker for marker in markers if marker > position)])
        words, target = self._decode_tokens(start, stop), position - start
        excerpt_start, excerpt = self._read_excerpt(file, start, stop)
        window = range(start - excerpt_start, stop - excerpt_start)
        # Verify the tokens: the file may have changed, and an iterable may mix token lists with strings.
        for tokenizer in (self.tokenizer.without_phrases(), layout.TAB_TOKENIZER):
            pieces = self.tokenizer.join_phrases(tokenizer.split(excerpt))
            tokens, texts = extract_window(pieces, window, position - excerpt_start)
            if self.tokenizer.normalize_all(tokens) == words:
                return Passage(name, line_number, *texts)
        left, right = " ".join([*words[:target], ""]), " ".join(["", *words[target + 1 :]])
        return Passage(name, line_number, left, words[target], right)

    def _read_excerpt(self, file: BinaryIO | None, start: int, stop: int) -> tuple[int, str]:
        """Return (position of its first token, text) for an excerpt that covers `start:stop`; "" if unreadable."""
        part = self._find_part(start)
        excerpt_start, offset, _ = self.text_index[self._find_index_row(start)].tolist()
        next_rows = self.text_index[self._find_index_row(stop - 1) + 1 :][:1].tolist()
        end = next_rows[0][1] if next_rows and self._find_part(next_rows[0][0]) is part else part.byte_count
        if file is not None:
            with suppress(OSError):
                file.seek(part.byte_offset + offset)
                return excerpt_start, file.read(min(end - offset, _MAX_EXCERPT_BYTES)).decode(errors="replace")
        return excerpt_start, ""


def _open_if_readable(path: Path) -> AbstractContextManager[BinaryIO | None]:
    try:
        return path.open("rb", buffering=0)
    except OSError:
        return nullcontext()
