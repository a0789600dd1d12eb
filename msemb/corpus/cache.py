"""The cache of tokenized corpora: shared between processes, limited in size, and safe if a process is killed."""

import errno
import hashlib
import json
import os
import shutil
import uuid
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from msemb.corpus.layout import DATA_FILES, FORMAT_VERSION, GAPS_FILE, HAS_GAPS_KEY, MANIFEST_FILE, TEXT_FILE
from msemb.corpus.locations import LOCAL_KEY
from msemb.errors import MsembError
from msemb.files import get_cache_directory, write_atomically
from msemb.files.checksums import compute_file_crc32

Manifest = dict[str, Any]

_DEFAULT_SIZE_LIMIT_GB = 20


class CacheError(MsembError):
    """The cache is unwritable or misconfigured. Unlike other errors, it does not mean that the corpus is invalid."""


class EntryInfo(NamedTuple):
    directory: Path
    byte_count: int
    last_use_time: float
    is_leased: bool
    origin: dict[str, Any] | None
    """None if the entry is incomplete."""
    has_text_copy: bool


class CacheEntry:
    """The directory of one corpus. This object holds a lease on it, which prevents eviction by any process."""

    def __init__(self, key: str) -> None:
        self.directory = _get_cache_root() / key
        # The operating system releases a lock when its holder dies, so a killed process leaves no active lease.
        lease = FileLock(self.directory / f"{uuid.uuid4().hex}.lease", thread_local=False)
        with _lock_cache():
            self.directory.mkdir(mode=0o700, exist_ok=True)
            lease.acquire()
            os.utime(self.directory)
        self._release_lease = weakref.finalize(self, _release_lease, lease, os.getpid())

    def __reduce__(self) -> tuple[Any, ...]:
        return CacheEntry, (self.directory.name,)  # A copy acquires its own lease.

    def read_manifest(self) -> Manifest | None:
        """Return the manifest, or None if the entry is incomplete or corrupt."""
        try:
            manifest = json.loads((self.directory / MANIFEST_FILE).read_bytes())
            return manifest if manifest["crc32"] == self._compute_checksums(manifest) else None
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def get_or_build(self, build: Callable[[Path], Manifest]) -> Manifest:
        """Return the manifest, calling `build(directory)` first if there is none. Concurrent callers wait for it."""
        if manifest := self.read_manifest():
            return manifest
        _get_size_limit()  # Report an invalid $MSEMB_CACHE_GB before the build, not after it.
        try:
            with FileLock(self.directory / "build.lock"):
                return self.read_manifest() or self._rebuild_entry(build)
        except BaseException as error:
            self._release_lease()
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise _build_write_error(error) from None
            raise
        finally:
            _evict_entries()

    def _rebuild_entry(self, build: Callable[[Path], Manifest]) -> Manifest:
        for name in (MANIFEST_FILE, GAPS_FILE, *DATA_FILES):
            (self.directory / name).unlink(missing_ok=True)
        manifest = build(self.directory)
        manifest["crc32"] = self._compute_checksums(manifest)
        (self.directory / _get_origin_marker_name(manifest["origin"])).touch()
        with write_atomically(self.directory / MANIFEST_FILE) as file:
            json.dump(manifest, file)
        return manifest

    def _compute_checksums(self, manifest: Manifest) -> list[int]:
        """Return the CRC-32 of the other fields of `manifest`, and of each data file."""
        fields = {key: value for key, value in manifest.items() if key != "crc32"}
        names = (*DATA_FILES, GAPS_FILE) if manifest.get(HAS_GAPS_KEY) else DATA_FILES
        return [zlib.crc32(json.dumps(fields).encode()), *(compute_file_crc32(self.directory / name) for name in names)]


def compute_key(description: object) -> str:
    """Hash a JSON-serializable `description` into a directory name."""
    return hashlib.sha256(json.dumps([FORMAT_VERSION, description], sort_keys=True).encode()).hexdigest()[:32]


def find_entries(origin: dict[str, Any]) -> Iterator[CacheEntry]:
    """Yield the entries that were built with this `origin`, newest first."""
    root = _get_cache_root()
    if root.is_dir():
        with _lock_cache():
            markers = list(root.glob(f"*/{_get_origin_marker_name(origin)}"))
            markers.sort(key=lambda marker: -marker.stat().st_mtime_ns)
        yield from (CacheEntry(marker.parent.name) for marker in markers)


def list_entries() -> list[EntryInfo]:
    """Describe every entry, least recently used first. Their data files are not verified."""
    if not _get_cache_root().is_dir():
        return []
    with _lock_cache():
        return list(map(_describe_entry, _find_entry_directories()))


def clear_entries() -> list[EntryInfo]:
    """Remove every entry that no process has leased, and return the descriptions of the removed entries."""
    if not _get_cache_root().is_dir():
        return []
    with _lock_cache():  # No process can acquire a lease while this lock is held.
        entries = [entry for entry in map(_describe_entry, _find_entry_directories()) if not entry.is_leased]
        for entry in entries:
            shutil.rmtree(entry.directory)
    return entries


def _describe_entry(directory: Path) -> EntryInfo:
    origin, has_text_copy = None, False
    with suppress(OSError, ValueError, KeyError, TypeError):
        has_text_copy = (directory / TEXT_FILE).stat().st_size > 0
        origin = dict(json.loads((directory / MANIFEST_FILE).read_bytes())["origin"])
    last_use_time = directory.stat().st_mtime
    return EntryInfo(directory, _get_entry_size(directory), last_use_time, _is_leased(directory), origin, has_text_copy)


def _find_entry_directories() -> list[Path]:
    directories = [path for path in _get_cache_root().glob("[0-9a-f]" * 32) if path.is_dir()]
    return sorted(directories, key=lambda directory: directory.stat().st_mtime_ns)


def _get_cache_root() -> Path:
    return get_cache_directory() / "corpora"


def _get_origin_marker_name(origin: dict[str, Any]) -> str:
    identity = {key: value for key, value in origin.items() if key not in (LOCAL_KEY, "sizes")}
    return f"{compute_key(identity)}.origin"


@contextmanager
def _lock_cache() -> Iterator[None]:
    """Hold the cache-wide lock, which briefly guards acquiring leases and evicting entries."""
    try:
        _get_cache_root().mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(_get_cache_root() / "cache.lock"):
            yield
    except OSError as error:
        raise _build_write_error(error) from None


def _build_write_error(error: OSError) -> MsembError:
    return CacheError(
        f"{_get_cache_root()}: the corpus cache can't be written: {error.strerror}. "
        "Set $MSEMB_CACHE to another directory"
    )


def _get_size_limit() -> float:
    """Return the maximum size of the cache, in bytes."""
    gigabytes = os.environ.get("MSEMB_CACHE_GB") or _DEFAULT_SIZE_LIMIT_GB
    try:
        return float(gigabytes) * 1e9
    except ValueError:
        raise CacheError(f'$MSEMB_CACHE_GB: expected a number of gigabytes, found "{gigabytes}"') from None


def _evict_entries() -> None:
    """Remove incomplete entries, then the least recently used while over the size limit. Keep leased entries."""
    with _lock_cache():
        directories = _find_entry_directories()
        sizes = {directory: _get_entry_size(directory) for directory in directories}
        excess_bytes = sum(sizes.values()) - _get_size_limit()
        incomplete = [directory for directory in directories if not (directory / MANIFEST_FILE).exists()]
        for directory in dict.fromkeys([*incomplete, *directories]):
            if (excess_bytes > 0 or not (directory / MANIFEST_FILE).exists()) and not _is_leased(directory):
                shutil.rmtree(directory, ignore_errors=True)
                excess_bytes -= sizes[directory]


def _get_entry_size(directory: Path) -> int:
    byte_count = 0
    for name in (*DATA_FILES, GAPS_FILE):
        with suppress(FileNotFoundError):  # Another process may be building the entry.
            byte_count += (directory / name).stat().st_size
    return byte_count


def _is_leased(directory: Path) -> bool:
    try:
        for lease in directory.glob("*.lease"):
            with FileLock(lease, timeout=0):
                pass
    except Timeout:
        return True
    return False


def _release_lease(lease: Any, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # A forked child must not release its parent's lease.
        lease.release()
        with suppress(OSError):
            Path(lease.lock_file).unlink()
