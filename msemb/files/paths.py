"""Path expansion, globbing, the cache directory and timestamped directories."""

import glob
import os
import time
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import platformdirs

from msemb.errors import MsembError

PathName = str | os.PathLike[str]

STDIN = "-"


def get_cache_directory() -> Path:
    """Return `$MSEMB_CACHE`, or else the user's cache directory. The directory may not exist yet."""
    return Path(os.environ.get("MSEMB_CACHE") or platformdirs.user_cache_dir("msemb")).expanduser().absolute()


def get_display_name(path: PathName) -> str:
    """Return the name of `path` for use in messages."""
    return "standard input" if str(path) == STDIN else str(path)


def expand_home(path: PathName) -> Path:
    """Expand a leading `~`. Unlike `Path.expanduser`, return a name such as "~draft.txt" unchanged."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def expand_glob(name: PathName) -> list[Path]:
    """Return the path `name` if it exists, or else its sorted matches as a glob pattern."""
    path = expand_home(name)
    # Path.exists raises if the name is too long; os.path.exists returns False.
    exists = os.path.exists(path)  # noqa: PTH110
    return [path] if exists else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207


def find_files(spec: PathName | Sequence[PathName]) -> list[Path]:
    """Expand `spec` to a list of files without duplicates.

    Args:
        spec: A file, a directory, a glob pattern, "-" for standard input, or a list of these, whose order is kept.
            Directories and patterns are expanded recursively, in sorted order, without hidden files.
    """
    names = [spec] if isinstance(spec, str | os.PathLike) else spec
    return list(dict.fromkeys(file for name in names for file in _expand_to_files(name)))


def create_timestamped_directory(parent: PathName, stem: str) -> Path:
    """Create `parent/stem-DATE-TIME`, with a numeric suffix if it exists. Concurrent callers get distinct paths."""
    name = f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}"
    try:
        expand_home(parent).mkdir(parents=True, exist_ok=True)
        attempts = count(1)
        while True:
            attempt = next(attempts)
            directory = expand_home(parent) / (name if attempt == 1 else f"{name}-{attempt}")
            try:
                directory.mkdir()
            except FileExistsError:
                continue
            return directory
    except OSError as error:
        raise MsembError(f"{parent}: can't create a subdirectory: {error.strerror}") from None


def _expand_to_files(name: PathName) -> list[Path]:
    if str(name) == STDIN:
        return [Path(STDIN)]
    if not str(name):
        raise MsembError("expected a file or directory name, found an empty string")
    if not (matches := expand_glob(name)):
        raise MsembError(f"{name}: no such file or directory")
    files = [file for match in matches for file in _walk_files(match)]
    if not files:
        raise MsembError(f"{name}: the directory contains no files (hidden files are ignored)")
    return files


def _walk_files(path: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif path.resolve() not in ancestors:  # Symbolic links can form a cycle.
        try:
            children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
        except OSError as error:
            raise MsembError(f"{path}: can't be read: {error.strerror}") from None
        for child in children:
            yield from _walk_files(child, (*ancestors, path.resolve()))
