import gzip
import io
import pickle
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from msemb.errors import MsembError
from msemb.files import open_binary, open_text, write_atomically
from msemb.files.streams import TextStream

SUFFIXES = ["txt", "gz", "bz2", "xz", "zst"]


def read_text(path, **options):
    with open_text(path, **options) as file:
        return file.read()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_open_text_strips_byte_order_mark_and_translates_newlines(tmp_path, suffix):
    path = tmp_path / "new" / f"a.{suffix}"
    with write_atomically(path) as file:
        file.write("\ufeffé\r\nb\rc\n")
    with open_binary(path) as file:
        assert file.read() == "\ufeffé\r\nb\rc\n".encode()
    assert read_text(path) == "é\nb\nc\n"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("suffix", SUFFIXES[1:])
@pytest.mark.parametrize("corrupt", [lambda data: data[:-9], lambda data: b"plain text, misnamed"])
def test_open_text_corrupt_archive_raises(tmp_path, suffix, corrupt):
    path = tmp_path / f"a.{suffix}"
    with write_atomically(path, binary=True) as file:
        file.write(b"some text\n" * 100)
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(MsembError, match=f"a.{suffix}: the archive is truncated or corrupt"):
        read_text(path)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_open_text_invalid_bytes_raise_with_location(tmp_path, compress):
    path = tmp_path / ("a.txt" if compress is bytes else "a.gz")
    path.write_bytes(compress(b"good line\r\n" * 5000 + b"caf\xe9\r\n" + b"more\r\n" * 5000))
    with pytest.raises(MsembError, match=r"line 5001 \(byte 55,003\).*encoding="), open_text(path) as file:
        list(file)
    assert "café" in read_text(path, encoding="cp1252")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\x03\x04", "zip"),
        (b"7z\xbc\xaf\x27\x1c\x00\x04\x00\x00", "this is a 7z archive"),
        (b"Rar!\x1a\x07\x01\x00", "this is a RAR archive"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00", "this is a PNG image"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "Microsoft Office"),
        (b"SQLite format 3\x00", "SQLite"),
        (pickle.dumps(["a b"]), "pickle"),
        (b"\x01\x00\x00\x00", "this is a binary file"),
        (b"%PDF-1.4 plain ASCII", "PDF"),
        (gzip.compress(b"a", mtime=0), "gzip"),
        ("a b".encode("utf-16"), "encoding=utf-16"),
        ("a b".encode("utf-16-be"), "encoding=utf-16"),
    ],
)
def test_open_text_binary_file_raises_even_as_latin1(tmp_path, content, message):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(MsembError, match=message):
        read_text(tmp_path / "a.txt", encoding="latin-1")


@pytest.mark.parametrize("name", ["missing.txt", ""])
def test_open_text_missing_file_or_directory_raises(tmp_path, name):
    with pytest.raises(MsembError, match="can't be read"):
        read_text(tmp_path / name)


def test_open_text_dash_reads_standard_input_without_closing(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a\r\n")))
    assert read_text("-") == "a\n"
    assert not sys.stdin.closed


@given(st.lists(st.text("a\r\n\x0c\u2028", max_size=5)))
def test_text_stream_lines_are_independent_of_chunk_boundaries(chunks):
    stream = TextStream("input", chunks, 1000)
    expected = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", "".join(chunks))
    assert (list(stream.iter_lines()), stream.line_count) == (expected, len(expected))


@pytest.mark.parametrize("chunks", [["a\nbbb", "bbb"], ["a\nbbb", "bbb\nc\n"]])
def test_text_stream_line_over_limit_raises(chunks):
    with pytest.raises(MsembError, match="input, line 2: the record exceeds the limit of 5 characters"):
        list(TextStream("input", chunks, 5).iter_lines())
