"""Input streams: decoding, byte-order marks and line splitting."""

import codecs
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import TextIO

from msemb.errors import MsembError
from msemb.files.archives import InputFile, is_archive, open_input_files
from msemb.files.paths import PathName
from msemb.files.signatures import validate_text_prefix

BYTE_ORDER_MARK = "\ufeff"
LINE_TERMINATORS = ("\n", "\r")
MAX_RECORD_CHARACTERS = 50_000_000


@dataclass
class TextStream:
    """Decoded text that can be consumed once, as chunks or as lines."""

    name: str
    """The name of the source, for error messages."""
    chunks: Iterable[str]
    """The text, split at arbitrary offsets."""
    max_line_length: int
    line_count: int = 0
    """The number of lines split off so far. Consuming any further line may block on a pipe."""

    def iter_line_batches(self) -> Iterator[list[str]]:
        """Yield the lines that each chunk completes, with their terminators."""
        remainder = ""
        for chunk in self.chunks:
            if "\n" in chunk or "\r" in chunk or remainder.endswith("\r"):
                lines = split_lines(remainder + chunk)
                # A final CR may be the first half of a CRLF.
                remainder = "" if lines[-1].endswith("\n") else lines.pop()
                if lines:
                    self._validate_next_line(lines[0])  # The other lines are shorter than a chunk.
                    self.line_count += len(lines)
                    yield lines
            else:
                remainder += chunk
            self._validate_next_line(remainder)
        if remainder:
            self.line_count += 1
            yield [remainder]

    def iter_lines(self) -> Iterator[str]:
        """Yield each line, with its terminator."""
        return chain.from_iterable(self.iter_line_batches())

    def _validate_next_line(self, line: str) -> None:
        if len(line) > self.max_line_length:
            raise build_record_size_error(self.name, self.line_count + 1, self.max_line_length)


def build_record_size_error(name: str, line_number: int, max_characters: int) -> MsembError:
    """Return the error for a record of the file `name` that is longer than `max_characters`."""
    return MsembError(
        f"{name}, line {line_number}: the record exceeds the limit of {max_characters:,} characters; "
        "split it, or use plain text (tagged with format=text), which has no line length limit"
    )


def split_lines(text: str) -> list[str]:
    """Split after each LF, CR or CRLF. `str.splitlines` would also split at form feeds and Unicode separators."""
    return list(io.StringIO(text, newline=""))


def strip_byte_order_mark(line: str) -> str:
    """Remove the mark from a line that doesn't start a file opened here, as in files concatenated with `cat`."""
    return line.lstrip(BYTE_ORDER_MARK)


def escape_surrogates(text: str) -> str:
    """Backslash-escape lone surrogates, which UTF-8 can't encode. JSON escapes and file names can produce them."""
    return text.encode(errors="backslashreplace").decode()


def normalize_encoding(encoding: str) -> str:
    """Validate `encoding`, and return its canonical codec name, without any "-sig" suffix."""
    try:
        "".encode(encoding)  # Unlike codecs.lookup, this rejects non-text codecs such as base64.
    except (LookupError, ValueError):
        raise MsembError(f"encoding={encoding} is not a known encoding; try utf-8, utf-16 or cp1252") from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


@contextmanager
def open_binary(path: PathName) -> Iterator[io.BufferedReader]:
    """Open a local file for reading bytes.

    Args:
        path: A file, which is decompressed according to its suffix; a zip or tar archive of one file; or "-" for
            standard input.
    """
    with _open_single_file(path) as file:
        yield file.binary


@contextmanager
def open_text(path: PathName, encoding: str = "utf-8", newline: str | None = None) -> Iterator[TextIO]:
    """Open a local file for reading text, without its byte-order mark.

    Args:
        path: As for `open_binary`.
        encoding: The text encoding. A decoding error is reported with its line and byte offset.
        newline: As for the built-in `open`.
    """
    with _open_single_file(path) as file, _prepare_decoding(file, encoding) as codec:
        text = io.TextIOWrapper(file.binary, codec, newline=newline)
        try:
            yield text
        finally:
            if not text.closed:
                text.detach()  # Closing the wrapper would close standard input.


def iter_text_chunks(file: InputFile, encoding: str, max_bytes: int, *, is_blocking: bool = True) -> Iterator[str]:
    """Decode `file` as `open_text` does, without translating line terminators.

    Args:
        file: An open file.
        encoding: The text encoding.
        max_bytes: The maximum size of a chunk before decoding.
        is_blocking: Whether to wait for `max_bytes`. Otherwise a chunk is whatever a pipe has delivered.
    """
    read = file.binary.read if is_blocking else file.binary.read1
    with _prepare_decoding(file, encoding) as codec:
        yield from codecs.iterdecode(iter(partial(read, max_bytes), b""), codec)


def peek_bytes(file: InputFile) -> bytes:
    """Return the first bytes of `file` without consuming them; none if its stream is unbuffered."""
    return file.binary.peek(1024)[:1024] if hasattr(file.binary, "peek") else b""


@contextmanager
def _open_single_file(path: PathName) -> Iterator[InputFile]:
    if is_archive(path):
        with open_input_files(path) as files:
            names = [file.name.removeprefix(f"{path}/") for file in islice(files, 6)]
        if len(names) > 1:
            listing = ", ".join(names[:5]) + (" and others" if len(names) > 5 else "")
            raise MsembError(f"{path}: expected an archive of one file, found {listing}; extract the file to read")
    with open_input_files(path) as files:
        yield next(files)


@contextmanager
def _prepare_decoding(file: InputFile, encoding: str) -> Iterator[str]:
    """Reject a binary file, yield a codec that drops the byte-order mark, and translate decoding errors."""
    codec = normalize_encoding(encoding)
    validate_text_prefix(file.name, peek_bytes(file), codec)
    try:
        yield "utf-8-sig" if codec == "utf-8" else codec
    except UnicodeEncodeError:
        raise
    except UnicodeError as error:
        raise MsembError(
            f"{file.name}{_format_error_location(file, error)}: not valid {encoding}. "
            "Set encoding= to the file's encoding, such as encoding=cp1252 or encoding=utf-16"
        ) from None


def _format_error_location(file: InputFile, error: UnicodeError) -> str:
    """Format the line and byte offset of `error`, whose own offset is relative to the last chunk read."""
    if not isinstance(error, UnicodeDecodeError):
        return ""
    excerpt = f"in {error.object[max(error.start - 20, 0) : error.end + 20]!r}"
    if file.path is None:
        return f", {excerpt}"
    offset = file.binary.tell() - len(error.object) + error.start
    line_number, remaining_bytes = 1, offset
    with open_binary(file.path) as reopened, io.TextIOWrapper(reopened, "latin-1", newline="") as text:
        while (remaining_bytes := remaining_bytes - len(chunk := text.readline(1 << 20))) >= 0 and chunk:
            line_number += chunk.endswith(LINE_TERMINATORS)
    return f", line {line_number} (byte {offset:,}), {excerpt}"
