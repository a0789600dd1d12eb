"""Error messages for non-text files in a corpus directory, with a glob that excludes them."""

import glob
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msemb.errors import MsembError
from msemb.files import find_files
from msemb.files.archives import is_archive

_CHECKPOINT_TENSORS_SUFFIX = ".msemb.safetensors"


def validate_no_checkpoint(paths: list[Path]) -> None:
    """Raise `MsembError` if `paths` include the files of a checkpoint, as when `out` was inside the corpus."""
    directories = {path.parent for path in paths if path.name.endswith(_CHECKPOINT_TENSORS_SUFFIX)}
    if not directories:
        return
    name = _shorten_path(min(directories))
    corpus_paths = [path for path in paths if directories.isdisjoint(path.parents)]
    if not corpus_paths:
        raise MsembError(f"{name} is an msemb checkpoint, not a corpus; set corpus= to the text files")
    selection = _find_selection(corpus_paths)
    raise MsembError(
        f"{name} is an msemb checkpoint inside the corpus. Move it and out= outside the corpus directory"
        + (f", or select the text files with corpus='{selection}'" if selection else "")
    )


@contextmanager
def explain_stray_file(path: Path, paths: Sequence[Path], setting: str = "corpus") -> Iterator[None]:
    """Add to an error in reading `path` a way to read the other `paths` of `setting` without it."""
    try:
        yield
    except MsembError as error:
        if is_archive(path) and str(error).startswith(f"{path}/"):
            advice = "To omit this member, extract the archive and delete it"
        elif len(paths) > 1 and str(error).startswith(str(path)):
            selection = _find_selection([other for other in paths if other != path])
            remedy = f"select the other files with {setting}='{selection}'" if selection else "move it elsewhere"
            advice = f"If it is not one of the texts, {remedy}"
        else:
            raise
        raise MsembError(f"{str(error).rstrip('.')}. {advice}") from None


def _find_selection(paths: list[Path]) -> str | None:
    """Return a glob that matches exactly those of `paths` that have their most common suffix, if there is one."""
    ((suffix, _),) = Counter(path.suffix for path in paths).most_common(1)
    selected = [path.absolute() for path in paths if path.suffix == suffix]
    directory = glob.escape(_shorten_path(Path(os.path.commonpath([path.parent for path in selected]))))
    # A common prefix, as in part-1.json, separates shards from a manifest that has the same suffix.
    shortest_name = min((path.stem for path in selected), key=len)
    prefix = next(
        shortest_name[:length]
        for length in range(len(shortest_name), -1, -1)
        if all(path.name.startswith(shortest_name[:length]) for path in selected)
    )
    for name_pattern in (f"*{suffix}", f"**/*{suffix}", f"**/{glob.escape(prefix)}*{suffix}"):
        pattern = str(Path(directory, name_pattern))
        try:
            if {path.absolute() for path in find_files(pattern)} == set(selected):
                return pattern
        except MsembError:  # Nothing matches.
            continue
    return None


def _shorten_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
