"""Names a corpus's files without their directories, and finds them again from a checkpoint.

An origin's "sources" are file names relative to a root directory. Its `LOCAL_KEY`, which a checkpoint never stores, has
the absolute "paths" if they are known, and the "roots" to search, as (base directory, hint).

A hint is a relative path. A directory name outside the project is masked as `*` and an 8-bit hash, which is enough to
pick it from its siblings, but too short to identify it.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

from msemb.files.portable import disambiguate_names, find_project_path, is_project_directory, normalize_path

Origin = dict[str, Any]

LOCAL_KEY = "local"
MAX_MASKED_DEPTH = 4
_MAX_ROOT_COUNT = 100


def name_files(paths: list[Path], is_tree: bool) -> list[str]:
    """Return a distinct relative name for each of `paths`.

    Args:
        paths: Absolute paths.
        is_tree: Whether they come from one directory or pattern, whose subdirectories are then kept. The files of a
            list may be far apart, so they get the fewest components that tell them apart.
    """
    paths = list(map(normalize_path, paths))
    with suppress(ValueError):  # The files are on different drives.
        if is_tree and is_project_directory(root := Path(os.path.commonpath([path.parent for path in paths]))):
            return [path.relative_to(root).as_posix() for path in paths]
    return disambiguate_names(paths, [path.name for path in paths])


def strip_local_paths(origin: Origin) -> Origin:
    return {key: value for key, value in origin.items() if key != LOCAL_KEY}


def convert_absolute_origin(origin: Origin, is_tree: bool) -> Origin:
    """Move the absolute "sources" of a format-1 checkpoint to `LOCAL_KEY`. Other origins are unchanged."""
    sources = origin.get("sources")
    if not (isinstance(sources, list) and any(PureWindowsPath(source).root for source in sources)):
        return origin
    paths = [Path(source if Path(source).anchor else f"/{PureWindowsPath(source).as_posix()}") for source in sources]
    return origin | {"sources": name_files(paths, is_tree), LOCAL_KEY: {"paths": sources}}


def compute_root_hints(origin: Origin, paths: list[Path], directory: Path) -> tuple[list[str], list[str]]:
    """Return the root directories of `paths` relative to the checkpoint `directory`, and to the working directory."""
    roots = dict.fromkeys(
        normalize_path(path).parents[len(PurePath(name).parts) - 1]
        for path, name in zip(paths, origin["sources"], strict=True)
    )
    checkpoint_hints = (_compute_masked_path(root, normalize_path(directory)) for root in roots)
    working_hints = (path.as_posix() for path in map(find_project_path, roots) if path)
    return list(dict.fromkeys(filter(None, checkpoint_hints)))[:_MAX_ROOT_COUNT], list(working_hints)[:_MAX_ROOT_COUNT]


def build_search_roots(hints: list[str], directory: Path) -> list[tuple[str, str]]:
    """Return the "roots" for `hints`, which are relative to `directory` and may come from an untrusted checkpoint."""
    return [
        (str(normalize_path(directory)), hint)
        for hint in hints[:_MAX_ROOT_COUNT]
        if not PurePath(hint).anchor and hint.count("*") <= MAX_MASKED_DEPTH
    ]


def iter_candidate_paths(origin: Origin) -> Iterator[list[Path]]:
    """Yield possible locations of the corpus, as one path per source. The files may be missing or different."""
    if not isinstance(origin.get("sources"), list):
        return
    local = origin.get(LOCAL_KEY, {})
    if paths := local.get("paths"):
        yield list(map(Path, paths))
    if roots := [root for base, hint in local.get("roots", ()) for root in _expand_hint(Path(base), hint)]:
        sizes = origin.get("sizes") or [None] * len(origin["sources"])
        paths = [_find_file(name, size, roots) for name, size in zip(origin["sources"], sizes, strict=False)]
        if all(paths):
            yield list(filter(None, paths))


def find_corpus_files(origin: Origin) -> list[Path]:
    """Return the most likely location of the corpus without reading it; an empty list if no candidate is known."""
    candidates = iter_candidate_paths(origin)
    first = next(candidates, [])
    return first if has_original_sizes(origin, first) else next(candidates, first)


def has_original_sizes(origin: Origin, paths: list[Path]) -> bool:
    """Return whether all of `paths` are regular files, with the sizes in `origin` if it has any."""
    sizes = list(map(get_file_size, paths))
    return None not in sizes and sizes == origin.get("sizes", sizes)


def get_file_size(path: Path) -> int | None:
    """Return the size of the regular file `path`, or None if it is missing or of another type."""
    return path.stat().st_size if os.path.isfile(path) else None  # noqa: PTH113  (Path.is_file may raise)


def _find_file(name: str, size: int | None, roots: list[Path]) -> Path | None:
    """Return the first regular file `name` under `roots` that has `size`, or else the first of any size."""
    resized_path = None
    for path in (root / name for root in roots):
        if (found_size := get_file_size(path)) is not None:
            if size in (None, found_size):
                return path
            resized_path = resized_path or path
    return resized_path


def _expand_hint(base: Path, hint: str) -> list[Path]:
    directories = [base]
    for part in PurePath(hint).parts:
        if part.startswith("*"):
            directories = [
                path for parent in directories for path in sorted(parent.glob("*")) if _mask_name(path.name) == part
            ]
        else:
            directories = [parent.parent if part == ".." else parent / part for parent in directories]
    return directories


def _mask_name(name: str) -> str:
    return f"*{zlib.crc32(os.fsencode(name)) & 0xFF:02x}"


def _compute_masked_path(root: Path, directory: Path) -> str | None:
    """Return `root` relative to `directory`, with the names outside the project masked; None if they are far apart."""
    ancestor = next((path for path in (directory, *directory.parents) if root.is_relative_to(path)), None)
    if ancestor is None or not is_project_directory(ancestor):
        return None
    parts = root.relative_to(ancestor).parts
    project_path = find_project_path(root)
    masked_count = max(len(parts) - (len(project_path.parts) if project_path else 0), 0)
    if masked_count > MAX_MASKED_DEPTH:
        return None
    upward_parts = [".."] * len(directory.relative_to(ancestor).parts)
    return PurePath(*upward_parts, *map(_mask_name, parts[:masked_count]), *parts[masked_count:]).as_posix()
