"""Reads compressed files and the members of zip and tar archives as streams, without extracting them."""

import bz2
import gzip
import io
import lzma
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, NamedTuple

from msemb.errors import MsembError
from msemb.files.paths import STDIN, PathName, expand_home, get_display_name


def _open_zstandard(file: Any, mode: Any) -> Any:
    from compression import zstd

    # Large dumps, such as Reddit's, are compressed with `zstd --long=31`.
    return zstd.open(file, mode, options={zstd.DecompressionParameter.window_log_max: 31} if "r" in mode else None)


COMPRESSORS: dict[str, Callable[..., Any]] = {
    # Omitting the file name and the timestamp from the header makes the output reproducible.
    ".gz": lambda file, mode: gzip.GzipFile("", mode, compresslevel=6, fileobj=file, mtime=0),
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
}
_TAR_ABBREVIATIONS = {".tgz": ".gz", ".tbz": ".bz2", ".tbz2": ".bz2", ".txz": ".xz", ".tzst": ".zst"}
_CONTAINER_SUFFIXES = {*COMPRESSORS, *_TAR_ABBREVIATIONS, ".tar", ".zip"}


class InputFile(NamedTuple):
    """The decompressed bytes of a file, or of one member of an archive."""

    name: str
    """The name for messages: `archive/member` for a member."""
    binary: io.BufferedReader
    path: Path | None
    """The regular file that `open_input_files` can open again for these bytes; None for a pipe or a member."""


def get_content_suffix(path: PathName) -> str:
    """Return the lowercase suffix of `path`, ignoring compression and archive suffixes: ".csv" for "a.CSV.gz"."""
    name = PurePath(path)
    while name.suffix.lower() in _CONTAINER_SUFFIXES:
        name = PurePath(name.stem)
    return name.suffix.lower()


def is_archive(path: PathName) -> bool:
    """Return whether the suffix of `path` is that of a zip or tar archive."""
    name = PurePath(str(path).lower())
    is_compressed_tar = name.suffix in COMPRESSORS and name.stem.endswith(".tar")
    return is_compressed_tar or name.suffix in (".zip", ".tar", *_TAR_ABBREVIATIONS)


@contextmanager
def open_input_files(path: PathName) -> Iterator[Iterator[InputFile]]:
    """Open `path` as an iterator of its one file, or of its members. A member is closed when the next is requested.

    Args:
        path: A file, which is decompressed according to its suffix, or "-" for standard input.
    """
    if str(path) == STDIN:
        yield iter([InputFile(get_display_name(path), sys.stdin.buffer, None)])  # type: ignore[arg-type]
        return
    try:
        file = expand_home(path).open("rb")
    except OSError as error:
        raise MsembError(f"{path}: can't be read: {error.strerror}") from None
    with file:
        try:
            with _open_decompressed(file, str(path)) as binary:
                if is_archive(path):
                    with closing(_iter_members(binary, str(path))) as members:  # type: ignore[type-var]
                        yield members
                else:
                    yield iter([InputFile(str(path), binary, Path(path) if expand_home(path).is_file() else None)])
        except Exception as error:
            if PurePath(path).suffix.lower() not in _CONTAINER_SUFFIXES or not _is_corruption_error(error):
                raise
            raise MsembError(
                f"{path}: the archive is truncated or corrupt near byte {file.tell():,} ({error}); get a new copy"
            ) from None


def _is_corruption_error(error: Exception) -> bool:
    if isinstance(error, OSError):
        return not error.errno  # gzip and bz2 raise it without an error number.
    error_types = (EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
    return isinstance(error, error_types) or type(error).__name__ == "ZstdError"  # Its module is imported lazily.


def _open_decompressed(file: Any, name: str) -> AbstractContextManager[Any]:
    suffix = PurePath(name).suffix.lower()
    open_compressed = COMPRESSORS.get(_TAR_ABBREVIATIONS.get(suffix, suffix))
    return open_compressed(file, "rb") if open_compressed else nullcontext(file)


def _iter_members(file: io.BufferedReader, name: str) -> Iterator[InputFile]:
    members = _iter_zip_members(file, name) if name.lower().endswith(".zip") else _iter_tar_members(file)
    is_empty = True
    for member_name, member in members:
        with member, _open_decompressed(member, member_name) as binary:
            is_empty = False
            yield InputFile(f"{name}/{member_name.removeprefix('./')}", binary, None)
    if is_empty:
        raise MsembError(f"{name}: the archive contains no files (hidden files are ignored)")


def _iter_zip_members(file: io.BufferedReader, name: str) -> Iterator[tuple[str, Any]]:
    """Yield (name, stream) for each member, in the order in which the extracted directory would be read."""
    with zipfile.ZipFile(file) as archive:
        for member in sorted(archive.infolist(), key=lambda member: member.filename.split("/")):
            if not member.is_dir() and not _is_hidden(member.filename):
                try:
                    stream = archive.open(member.filename)
                except RuntimeError as error:  # A password, or a compression method that zipfile lacks.
                    raise MsembError(f"{name}: {error}; extract the archive first") from None
                yield member.filename, stream


def _iter_tar_members(file: io.BufferedReader) -> Iterator[tuple[str, Any]]:
    """Yield (name, stream) for each member in stored order, because seeking backward would decompress again."""
    with tarfile.open(fileobj=file, mode="r:") as archive:
        for member in archive:
            if member.isfile() and not _is_hidden(member.name):
                yield member.name, archive.extractfile(member)
    while file.read(io.DEFAULT_BUFFER_SIZE):  # A decompressor verifies its checksum only at the end.
        pass


def _is_hidden(member_name: str) -> bool:
    return any(part.startswith(".") and part != ".." for part in PurePosixPath(member_name).parts)
