"""`msemb cache`."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msemb.cli.runtime import run_command
from msemb.files import get_cache_directory
from msemb.settings.commands import CacheSettings

if TYPE_CHECKING:
    from msemb.corpus.cache import EntryInfo


def main(argv: Sequence[str]) -> None:
    run_command("cache", CacheSettings, _list_or_clear_cache, argv)


def _list_or_clear_cache(settings: CacheSettings) -> None:
    from msemb.contexts import encoding_cache
    from msemb.corpus import cache

    if settings.clear:
        print(f"Removed {_format_total(cache.clear_entries())}.")
        encoding_cache.evict_entries(max_bytes=0)
    entries = cache.list_entries()
    print(f"{get_cache_directory() / 'corpora'}: {_format_total(entries)}")
    if entries:
        print(f"\n{'size':>12}  {'last used':16}  {'contents':12}  corpus", *_format_rows(entries), sep="\n")
        print("\nEntries in use were kept." if settings.clear else "\n`msemb cache clear=true` removes them.")
    if byte_count := _measure_size(directory := encoding_cache.get_encodings_directory()):
        print(f"{directory}: transformer encodings, {_format_size(byte_count)}")
    for name, description in ("builtin", "built-in corpora"), ("benchmarks", "downloaded benchmarks"):
        directory = get_cache_directory() / name
        if byte_count := _measure_size(directory):
            print(f"{directory}: {description}, {_format_size(byte_count)} (public data, which clear=true keeps)")


def _measure_size(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("[!.]*") if path.is_file())


def _format_rows(entries: list["EntryInfo"]) -> Iterator[str]:
    for entry in reversed(entries):
        last_use = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_use_time))
        contents = "tokens, text" if entry.has_text_copy else "tokens"
        status = " (in use)" * entry.is_leased
        yield f"{_format_size(entry.byte_count):>12}  {last_use}  {contents:12}  {_format_source(entry)}{status}"


def _format_source(entry: "EntryInfo") -> str:
    from msemb.corpus.locations import LOCAL_KEY

    if entry.origin is None:
        return "(incomplete)"
    sources = (
        entry.origin.get(LOCAL_KEY, {}).get("paths") or entry.origin.get("sources") or "(a pipe or Python objects)"
    )
    first_source, *other_sources = [sources] if isinstance(sources, str) else sources
    name = first_source if first_source.isprintable() else ascii(first_source)
    return f"{name} and {len(other_sources):,} more" if other_sources else name


def _format_total(entries: list["EntryInfo"]) -> str:
    noun = "corpus" if len(entries) == 1 else "corpora"
    return f"{len(entries):,} cached {noun}, {_format_size(sum(entry.byte_count for entry in entries))}"


def _format_size(byte_count: int) -> str:
    return f"{byte_count / 1e6:,.1f} MB"
