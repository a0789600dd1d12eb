"""Names binary files by their first bytes, so that none is decoded as text."""

import codecs
import re
from pathlib import PurePath

from msemb.errors import MsembError

PARQUET_SIGNATURE = b"PAR1\x15"

_EXTRACT = "extract it first"
_SAVE_AS_TEXT = "save it as plain text or CSV"
# No pattern matches the start of ordinary prose.
_DESCRIPTIONS = {
    rb"PK\x03\x04": f"a zip archive; {_EXTRACT} or, outside another archive, add the suffix .zip",
    rb".{257}ustar(\x00|  \x00)": f"a tar archive; {_EXTRACT} or, outside another archive, add the suffix .tar",
    rb"7z\xbc\xaf\x27\x1c": f"a 7z archive; {_EXTRACT}",
    rb"Rar!\x1a\x07": f"a RAR archive; {_EXTRACT}",
    rb"\x1f\x8b": "compressed with gzip; decompress it, or add the suffix .gz",
    rb"BZh[1-9]1AY": "compressed with bzip2; decompress it, or add the suffix .bz2",
    rb"\xfd7zXZ": "compressed with xz; decompress it, or add the suffix .xz",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard; decompress it, or add the suffix .zst",
    rb"\x04\x22\x4d\x18": "compressed with LZ4; decompress it first",
    rb"\x1f\x9d": "compressed with Unix compress (.Z); decompress it first",
    rb"%PDF-": "a PDF; extract its text first",
    rb"\{\\rtf1": f"an RTF document; {_SAVE_AS_TEXT}",
    rb"\xd0\xcf\x11\xe0": f"a Microsoft Office file (.doc or .xls); {_SAVE_AS_TEXT}",
    PARQUET_SIGNATURE: f"a Parquet file; {_SAVE_AS_TEXT}",
    rb"ARROW1\x00|\xff\xff\xff\xff..\x00\x00": "an Arrow or Feather file; save it as Parquet or JSON Lines",
    rb"SQLite format 3\x00": "an SQLite database; export the table as CSV",
    rb"\x80[\x02\x03][]}(c]|\x80[\x04\x05]\x95": "a Python pickle; save its contents as text",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x89HDF": "an HDF5 file",
    rb'..\x00{6}\{"': "a safetensors file",
    rb"\x89PNG": "a PNG image",
    rb"\xff\xd8\xff": "a JPEG image",
    rb"GIF8[79]a.{0,20}\x00": "a GIF image",
    rb"II\*\x00|MM\x00\*": "a TIFF image",
    rb"RIFF....(WAVE|AVI |WEBP)|ID3[\x02-\x04]\x00|OggS\x00|fLaC\x00|\x00...ftyp": "an audio, video or image file",
    rb"\x7fELF|MZ\x90\x00": "an executable program",
}
_ZIP_BASED_FORMATS = {
    ".docx": "a Word document",
    ".xlsx": "an Excel workbook",
    ".pptx": "a PowerPoint presentation",
    ".odt": "an OpenDocument text",
    ".ods": "an OpenDocument spreadsheet",
    ".epub": "an EPUB book",
}


def describe_binary(prefix: bytes, name: str = "") -> str | None:
    """Return the type of the binary file `name` that starts with `prefix`, with any advice; None if it is unknown."""
    suffix = PurePath(name).suffix.lower()
    if prefix.startswith(b"PK\x03\x04") and suffix in _ZIP_BASED_FORMATS:
        return f"{_ZIP_BASED_FORMATS[suffix]} ({suffix}); {_SAVE_AS_TEXT}"
    return next((text for pattern, text in _DESCRIPTIONS.items() if re.match(pattern, prefix, re.DOTALL)), None)


def validate_text_prefix(name: str, prefix: bytes, codec: str) -> None:
    """Raise `MsembError` if `prefix`, the first bytes of the file `name`, can't start a text in `codec`."""
    if description := describe_binary(prefix, name):
        raise MsembError(f"{name}: expected text, but this is {description}")
    if codec.startswith(("utf-16", "utf-32")):
        return
    for marks, encoding in (
        ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
        ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ):
        if prefix.startswith(marks):
            raise MsembError(f"{name}: expected {codec} text, but this is {encoding.upper()}; set encoding={encoding}")
    if prefix.count(0) > 2:  # Any text may contain one or two stray NUL bytes.
        raise MsembError(
            f"{name}: expected {codec} text, but this is a binary file. If it is UTF-16 without a byte-order mark, "
            "set encoding=utf-16-le or encoding=utf-16-be"
        )
