"""Atomic file writes, which keep the permissions of the file that they replace and never replace an input."""

import io
import os
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from msemb.errors import MsembError
from msemb.files.archives import COMPRESSORS
from msemb.files.paths import STDIN, PathName, expand_home


@contextmanager
def write_atomically(path: PathName, binary: bool = False, overwrite: bool = False) -> Iterator[IO[Any]]:
    """Open a temporary file for writing, and rename it to `path` if the block succeeds.

    Args:
        path: The target, which is compressed if its suffix is .gz, .bz2, .xz or .zst. Parent directories are created.
        binary: Whether to write bytes. Text is encoded as UTF-8, and line terminators are not translated.
        overwrite: Whether an existing file may be replaced.
    """
    target = expand_home(path)
    temporary = target.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        _validate_target(target, overwrite)
        target.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as cleanup:
            cleanup.callback(temporary.unlink, missing_ok=True)
            with ExitStack() as streams:
                # The replacement of a private file must not be readable while it is written.
                opener = partial(os.open, mode=0o600 if target.exists() else 0o666)
                file: Any = streams.enter_context(open(temporary, "xb", opener=opener))
                if open_compressed := COMPRESSORS.get(target.suffix.lower()):
                    file = streams.enter_context(open_compressed(file, "wb"))
                yield file if binary else streams.enter_context(io.TextIOWrapper(file, "utf-8", newline=""))
            with temporary.open("r+b") as written:
                os.fsync(written.fileno())
            _validate_target(target, overwrite)
            copy_permissions(target, temporary)
            temporary.replace(target)
    except OSError as error:
        raise MsembError(f"{path}: can't be written: {error.strerror or error}") from None


def copy_permissions(source: Path, target: Path) -> None:
    """Give `target` the group and mode of `source`, if it exists. FAT, SMB and FUSE file systems may refuse both."""
    with suppress(OSError):
        status = source.stat()
        mode = stat.S_IMODE(status.st_mode)
        if target.stat().st_gid != status.st_gid:
            try:
                os.chown(target, -1, status.st_gid)
            except OSError:
                mode &= ~stat.S_IRWXG  # These bits would apply to another group.
        target.chmod(mode)


def is_same_file(first: PathName, second: PathName) -> bool:
    """Return whether both paths exist and name one file, possibly through a symbolic or hard link."""
    try:
        return expand_home(first).samefile(expand_home(second))
    except (OSError, ValueError):
        return False


def validate_not_input(output: PathName | None, inputs: Iterable[PathName]) -> None:
    """Raise `MsembError` if writing to `output` would replace one of `inputs`."""
    if output is None or str(output) == STDIN or not os.path.exists(expand_home(output)):  # noqa: PTH110
        return
    for path in inputs:
        if is_same_file(output, path):
            alias = "" if str(path) == str(output) else f" ({path})"
            raise MsembError(
                f"{output} is an input of this command, or a file of its model or corpus{alias}. Even overwrite=true "
                "doesn't replace it; choose another out="
            )


def validate_writable_directory(out: PathName) -> None:
    """Raise `MsembError` unless `out`, or else its nearest existing ancestor, is a writable directory."""
    directory = expand_home(out).absolute()
    existing_path = next(path for path in (directory, *directory.parents) if os.path.lexists(path))
    if not (existing_path.is_dir() and os.access(existing_path, os.W_OK)):
        raise MsembError(f"{existing_path} is not a writable directory; set out= to one that is")


def _validate_target(target: Path, overwrite: bool) -> None:
    if str(target) == STDIN:
        raise MsembError("out=-: this output can't be written to standard output; name a file")
    if target.exists() and not target.is_file():
        raise MsembError(f"{target}: can't be written: it is a directory or a device; name a file")
    if os.path.lexists(target) and not overwrite:
        raise MsembError(f"{target} already exists; choose another name, or set overwrite=true")
