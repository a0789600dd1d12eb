"""The disk cache of a transformer's encodings. An entry is named by a hash of its inputs, and holds no passage."""

import hashlib
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError

from msemb.errors import MsembError
from msemb.files import get_cache_directory, write_atomically

if TYPE_CHECKING:
    from torch import Tensor

logger = logging.getLogger(__name__)

MAX_CACHE_BYTES = 2_000_000_000


def get_or_compute(description: object, compute: Callable[[], dict[str, "Tensor"]]) -> dict[str, "Tensor"]:
    """Return the tensors cached under the JSON-serializable `description`, or else compute and cache them."""
    import safetensors.torch  # `msemb cache` imports this module, and should not wait for torch.

    path = get_encodings_directory() / f"{hashlib.sha256(json.dumps(description).encode()).hexdigest()}.safetensors"
    with suppress(OSError, SafetensorError):
        tensors = safetensors.torch.load(path.read_bytes())
        with suppress(OSError):
            path.touch()
        return tensors
    tensors = compute()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with write_atomically(path, binary=True, overwrite=True) as file:
            file.write(safetensors.torch.save(tensors))
    except (OSError, MsembError) as error:
        logger.warning("The encodings were not cached: %s", error)
    evict_entries(MAX_CACHE_BYTES)
    return tensors


def get_encodings_directory() -> Path:
    return get_cache_directory() / "encodings"


def evict_entries(max_bytes: int) -> None:
    """Remove the least recently used entries until the rest have at most `max_bytes`."""
    with suppress(OSError):  # Another process may be evicting too.
        entries = [(path.stat(), path) for path in get_encodings_directory().glob("*.safetensors")]
        total_bytes = 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
            total_bytes += status.st_size
            if total_bytes > max_bytes:
                path.unlink(missing_ok=True)
