"""Local file discovery, reading and writing, with errors that name the file and the cause."""

from msemb.files.archives import COMPRESSORS, get_content_suffix
from msemb.files.atomic import validate_not_input, write_atomically
from msemb.files.delimited import TABLE_SUFFIXES
from msemb.files.paths import (
    STDIN,
    PathName,
    create_timestamped_directory,
    expand_glob,
    expand_home,
    find_files,
    get_cache_directory,
    get_display_name,
)
from msemb.files.portable import redact_paths, to_portable_path, to_portable_paths, to_portable_values
from msemb.files.streams import normalize_encoding, open_binary, open_text

__all__ = [
    "COMPRESSORS",
    "STDIN",
    "TABLE_SUFFIXES",
    "PathName",
    "create_timestamped_directory",
    "expand_glob",
    "expand_home",
    "find_files",
    "get_cache_directory",
    "get_content_suffix",
    "get_display_name",
    "normalize_encoding",
    "open_binary",
    "open_text",
    "redact_paths",
    "to_portable_path",
    "to_portable_paths",
    "to_portable_values",
    "validate_not_input",
    "write_atomically",
]
