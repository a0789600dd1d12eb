import pytest

from msemb.corpus import Tokenizer, read_corpus


@pytest.fixture
def write_file(tmp_path):
    """A function that writes text or bytes to a file, without newline translation, and returns its path."""

    def write_file(content, name="text.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def read_content(write_file):
    """A function that writes text or bytes to a file, and reads it as a corpus."""
    return lambda content, name="text.txt", **options: read_corpus(write_file(content, name), Tokenizer(), **options)


@pytest.fixture
def cache_root(tmp_path, monkeypatch):
    """The parent directory of the entries of an empty corpus cache."""
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "corpora"
