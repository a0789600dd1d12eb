"""Paths for files that users share. An absolute path, or one with `..`, exposes user and directory names."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

from msemb.files.paths import PathName, expand_home

# The directories of a path in a message. A URL doesn't match, since its slashes follow a colon or a word.
_DIRECTORY_PREFIX = re.compile(r"""(?<![^\s"'(\[=,])(?:~|\.\.|[A-Za-z]:)?[/\\](?:[^\s/\\]+[/\\])+""")


def normalize_path(path: PathName) -> Path:
    """Return `path` as an absolute path without `..`. Symbolic links are not resolved."""
    return Path(os.path.abspath(expand_home(path)))  # noqa: PTH100


def is_project_directory(directory: Path) -> bool:
    """Return whether paths below the absolute `directory` omit the user's name: it is not a root, or above home."""
    return directory.parent != directory and directory not in expand_home("~").parents


def find_project_path(path: PathName) -> Path | None:
    """Return `path` relative to the working directory, if that is a project directory and contains it."""
    working_directory, absolute = Path.cwd(), normalize_path(path)
    # Path.cwd() has its links resolved, unlike the shell's $PWD.
    for candidate in (absolute, Path(os.path.realpath(absolute))):
        if candidate.is_relative_to(working_directory) and is_project_directory(working_directory):
            return candidate.relative_to(working_directory)
    return None


def to_portable_path(path: PathName) -> str:
    """Return `path` relative to the working directory if it is inside it, or else its last component.

    A name that isn't a path, such as a benchmark's, is returned unchanged.
    """
    text = os.fspath(path)
    windows_path = PureWindowsPath(text)
    if windows_path.is_absolute() and not Path(text).is_absolute():  # From a checkpoint that was written on Windows.
        return windows_path.name
    is_local = not expand_home(text).anchor and ".." not in windows_path.parts
    if is_local and (is_project_directory(Path.cwd()) or not os.path.lexists(text)):
        return text
    if project_path := find_project_path(text):
        return project_path.as_posix()
    return _get_trailing_components(normalize_path(text), 1)


def to_portable_paths(paths: Iterable[PathName]) -> list[str]:
    """Apply `to_portable_path`, and prepend parent directories only where two different paths would share a name."""
    paths = list(paths)
    return disambiguate_names(list(map(normalize_path, paths)), list(map(to_portable_path, paths)))


def disambiguate_names(paths: list[Path], names: list[str]) -> list[str]:
    """Return `names`, with those that several of the absolute `paths` share extended until they differ."""
    for depth in range(2, max((len(path.parts) for path in paths), default=0)):
        path_counts = Counter(name for name, _ in set(zip(names, paths, strict=True)))
        if max(path_counts.values()) == 1:
            break
        names = [
            name if path_counts[name] == 1 else _get_trailing_components(path, depth)
            for name, path in zip(names, paths, strict=True)
        ]
    return names


def to_portable_values(values: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """Return a copy of `values` in which each path, or list of paths, under one of `keys` is portable."""

    def convert_value(value: Any) -> Any:
        if isinstance(value, list):
            return to_portable_paths(value)
        return to_portable_path(value) if isinstance(value, str) else value

    return {key: convert_value(value) if key in keys else value for key, value in values.items()}


def redact_paths(text: str, known_paths: Iterable[PathName] = ()) -> str:
    """Remove the directories of the absolute and `../` paths in the message `text`.

    Args:
        text: The message.
        known_paths: Paths that the message may name. Only these are recognized if they contain a space.
    """
    for path in sorted(map(str, known_paths), key=len, reverse=True):
        text = text.replace(path, to_portable_path(path))
    if is_project_directory(Path.cwd()):
        text = re.sub(rf"(?<![\w/]){re.escape(f'{Path.cwd()}{os.sep}')}", "", text)
    return _DIRECTORY_PREFIX.sub("", text)


def _get_trailing_components(path: Path, count: int) -> str:
    """Return the last `count` components of the absolute `path`, with `home` in place of the home directory's name."""
    home = expand_home("~")
    parts = ("home", *path.relative_to(home).parts) if path.is_relative_to(home) else path.parts[1:]
    return PurePath(*parts[-count:]).as_posix()
