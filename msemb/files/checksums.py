"""Checksums of files, computed in bounded memory."""

import hashlib
import zlib
from pathlib import Path

_BLOCK_SIZE = 1 << 20


def compute_file_crc32(path: Path) -> int:
    checksum = 0
    with path.open("rb", buffering=0) as file:
        while block := file.read(_BLOCK_SIZE):
            checksum = zlib.crc32(block, checksum)
    return checksum


def compute_file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
