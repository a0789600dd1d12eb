"""Resolves the `corpus` setting to files or items, and defines the options for reading them."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import and_, or_
from pathlib import Path
from typing import Any, NamedTuple

from msemb.corpus.builtin import download_text8, prepare_sample_files
from msemb.corpus.tokenizer import Tokenizer
from msemb.errors import MsembError
from msemb.files import STDIN, find_files

CorpusSource = str | os.PathLike[str] | Iterable[Any]

_PATH_DETECTION_ITEM_COUNT = 100
_PATH_PATTERN = re.compile(
    r"""[^\n]{1,1000}\.(txt|text|gz|bz2|xz|zip|jsonl?|ndjson|csv|tsv|xml|md)  # a known suffix
    | (~|\.{0,2}|[a-z]:)[/\\]\w[^\n]{0,1000}                                  # a path prefix
    | \S{0,1000}([/\\*]\S{0,1000}|\w\.\w{1,5}|\w[-_]\d+)                      # one word, such as data/a or part-1
    """,
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class ReadOptions:
    """The settings that determine which tokens a source yields."""

    tokenizer: Tokenizer
    encoding: str
    unit: str
    text_field: str | None

    def to_dict(self) -> dict[str, Any]:
        """Serialize to JSON values. The keys are part of the checkpoint format and of the cache key."""
        return {
            "tokenizer": self.tokenizer.to_dict(),
            "encoding": self.encoding,
            "unit": self.unit,
            "text_field": self.text_field,
        }


class FileSignature(NamedTuple):
    """Metadata that changes whenever a file does. The field order is part of the cache key."""

    size: int
    mtime_ns: int
    ctime_ns: int  # Copying tools can restore the mtime, but not the ctime.


def is_builtin_corpus(source: CorpusSource) -> bool:
    """Return whether `source` names a built-in corpus. A local file named text8 takes precedence over the download."""
    return isinstance(source, str) and (source == "sample" or (source == "text8" and not Path(source).is_file()))


def resolve_source(source: CorpusSource) -> list[Path] | Iterator[Any]:
    """Return the files that `source` names, or an iterator of its items if it is an iterable of texts."""
    if is_builtin_corpus(source):
        return prepare_sample_files() if source == "sample" else [download_text8()]
    if isinstance(source, str | os.PathLike):
        return _make_absolute(find_files(source))
    # Iterating over a mapping or a data frame would yield its keys, and over bytes, integers.
    if not isinstance(source, Iterable) or isinstance(source, Mapping | bytes) or hasattr(source, "columns"):
        raise MsembError(
            f"corpus: expected paths, or an iterable of texts or token lists, found a {type(source).__name__}"
        )
    items = iter(source)
    first_items = list(islice(items, _PATH_DETECTION_ITEM_COUNT))
    if not _are_paths(first_items):
        return chain(first_items, items)
    names = [str(name) for name in chain(first_items, items)]
    # Sets and directory listings have no deterministic order.
    return _make_absolute(find_files(names if isinstance(source, Sequence) else sorted(names)))


def is_stream(path: Path) -> bool:
    """Return whether `path` is standard input, a pipe, or anything else but a regular file that can be reread."""
    return str(path) == STDIN or not path.is_file()


def get_file_signature(path: Path) -> FileSignature | None:
    """Return the signature of `path`, or None if the file is missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return FileSignature(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _make_absolute(files: list[Path]) -> list[Path]:
    return list(dict.fromkeys(file if str(file) == STDIN else file.absolute() for file in files))


def _are_paths(items: list[Any]) -> bool:
    """Return whether `items` are meant as paths, possibly misspelled.

    They are if one both exists and looks like a path, or if at least half exist or look like paths.
    """
    if any(isinstance(item, os.PathLike) for item in items):
        return True
    if not items or not all(isinstance(item, str) for item in items):
        return False
    looks_like_path = [item == STDIN or bool(_PATH_PATTERN.fullmatch(item)) for item in items]
    exists = list(map(os.path.exists, items))  # Unlike Path.exists, this accepts any string.
    return any(map(and_, looks_like_path, exists)) or 2 * sum(map(or_, looks_like_path, exists)) >= len(items)
