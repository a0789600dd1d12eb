"""Private records of absolute paths. A checkpoint stores only a record's id, which means nothing on another machine."""

import hmac
import json
import re
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from msemb.errors import MsembError
from msemb.files.atomic import write_atomically
from msemb.files.paths import get_cache_directory

# A plain hash would let anyone confirm a guessed path. One key per process gives a run's saves a common id.
_ID_KEY = secrets.token_bytes(16)


def write_path_record(record: dict[str, Any]) -> str:
    """Store the JSON values `record`, and return its id. A failure is ignored: a record only helps to find files."""
    content = json.dumps(record)
    record_id = hmac.new(_ID_KEY, content.encode(), "sha256").hexdigest()[:32]
    path = _get_record_path(record_id)
    with suppress(OSError, MsembError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with write_atomically(path) as file:
            file.write(content)
    return record_id


def read_path_record(record_id: str) -> dict[str, Any]:
    """Return the record, or an empty one if this machine doesn't have it."""
    with suppress(OSError, ValueError, TypeError):
        if re.fullmatch("[0-9a-f]{32}", record_id):
            return dict(json.loads(_get_record_path(record_id).read_bytes()))
    return {}


def _get_record_path(record_id: str) -> Path:
    return get_cache_directory() / "paths" / f"{record_id}.json"
