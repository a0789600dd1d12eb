import copy
import errno
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from msemb.cli import cache as cache_command
from msemb.corpus import Tokenizer, builder, cache, layout, read_corpus, reopen_corpus
from msemb.corpus.sources import ReadOptions
from msemb.errors import MsembError
from tests.corpus.reference import format_corpus

pytestmark = pytest.mark.usefixtures("cache_root")

IMPORT_STATEMENTS = "import sys; from msemb.corpus import *\n"


def start_python(code, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-c", IMPORT_STATEMENTS + code, *arguments], stdout=subprocess.PIPE, **options
    )


def list_entries(cache_root):
    return [directory for directory in cache_root.iterdir() if directory.is_dir()]


@pytest.fixture
def build_spy():
    """Records each build of a corpus, that is, each cache miss."""
    with patch.object(builder, "build_corpus", wraps=builder.build_corpus) as spy:
        yield spy


def test_cache_is_reused_until_file_or_options_change(write_file, build_spy):
    path = write_file("A b")
    assert [format_corpus(read_corpus(path, Tokenizer())) for _ in range(2)] == ["a b ¶"] * 2
    assert build_spy.call_count == 1
    assert format_corpus(read_corpus(path, Tokenizer(lowercase=False))) == "A b ¶"
    original_stat = path.stat()
    write_file("C d")
    os.utime(path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert format_corpus(read_corpus(path, Tokenizer())) == "c d ¶"


def test_cached_corpus_imports_no_heavy_library(read_content):
    code = """corpus = read_corpus(sys.argv[1], Tokenizer()); corpus.passages([0]); reopen_corpus(corpus.origin)
print(*{"numba", "gensim", "torch"} & set(sys.modules), corpus)"""
    assert (
        start_python(code, read_content("a b").origin["local"]["paths"][0])
        .communicate()[0]
        .startswith(b"<Corpus: 2 tokens")
    )


def test_cache_concurrent_readers_build_once(write_file, build_spy):
    path = write_file("a b c\n" * 50_000)
    with ThreadPoolExecutor(4) as pool:
        corpora = list(pool.map(lambda _: read_corpus(path, Tokenizer()), range(4)))
    assert (build_spy.call_count, {corpus.token_count for corpus in corpora}) == (1, {150_000})


def test_cache_killed_build_is_rebuilt_without_blocking(write_file, cache_root):
    path = write_file("a b c")
    code = """from msemb.corpus import builder
builder._CorpusBuilder.finalize_files = lambda *_: input("reading\\n")
read_corpus(sys.argv[1], Tokenizer())"""
    with start_python(code, path, stdin=subprocess.PIPE) as child:
        assert child.stdout.readline().strip() == b"reading"
        read_corpus(["another corpus"], Tokenizer())
        assert len(list_entries(cache_root)) == 2  # One is incomplete, but leased by the child process.
        child.kill()
    assert format_corpus(read_corpus(path, Tokenizer())) == "a b c ¶"


def test_cache_corrupt_entry_is_rebuilt(write_file, cache_root):
    path = write_file("a b c")
    read_corpus(path, Tokenizer())
    (list_entries(cache_root)[0] / layout.IDS_FILE).write_bytes(b"")
    assert format_corpus(read_corpus(path, Tokenizer())) == "a b c ¶"


def test_cache_over_size_limit_evicts_least_recently_used(write_file, cache_root, monkeypatch, build_spy):
    monkeypatch.setenv("MSEMB_CACHE_GB", "0.00012")
    first, second, third = (write_file("a b " * 5000, name) for name in "123")  # 54 kB each.
    for mtime, path in enumerate((first, second)):
        os.utime(os.path.dirname(read_corpus(path, Tokenizer()).ids.filename), (mtime, mtime))  # noqa: PTH120
    for path in (first, third, first):
        read_corpus(path, Tokenizer())
    assert (build_spy.call_count, len(list_entries(cache_root))) == (3, 2)


def test_cache_leased_entry_is_not_evicted(cache_root, monkeypatch):
    monkeypatch.setenv("MSEMB_CACHE_GB", "0")
    leased = copy.deepcopy(read_corpus(["Keep This"], Tokenizer()))
    evicted_origin = read_corpus(["drop this"], Tokenizer()).origin
    read_corpus(["one more"], Tokenizer())
    assert leased.passages([1])[0].word == "This"
    with pytest.raises(MsembError, match="no longer in the cache"):
        reopen_corpus(evicted_origin)


@pytest.mark.skipif(sys.platform == "win32", reason="no POSIX permissions")
def test_cache_root_has_owner_only_permissions(read_content, cache_root):
    read_content("a b")
    assert cache_root.stat().st_mode & 0o777 == 0o700


def test_cache_full_disk_raises_and_removes_entry(read_content, cache_root):
    disk_full = OSError(errno.ENOSPC, "No space left on device")
    with (
        patch.object(builder._CorpusBuilder, "finalize_files", side_effect=disk_full),
        pytest.raises(MsembError, match="MSEMB_CACHE"),
    ):
        read_content("a b")
    assert not list_entries(cache_root)


def test_cache_unwritable_directory_raises(read_content, write_file, monkeypatch):
    monkeypatch.setenv("MSEMB_CACHE", str(write_file("", "a file")))
    with pytest.raises(MsembError, match="MSEMB_CACHE"):
        read_content("a b")


def test_reopen_corpus_uses_cache_then_validates_files(write_file, cache_root):
    path = write_file("a b")
    origin = json.loads(json.dumps(read_corpus(path, Tokenizer(), unit="paragraph").origin))
    shutil.rmtree(cache_root)
    assert format_corpus(reopen_corpus(origin)) == "a b ¶"
    write_file("c d e")
    assert format_corpus(reopen_corpus(origin)) == "a b ¶"
    with pytest.raises(MsembError, match="has changed"):
        reopen_corpus(origin, check_files=True)
    shutil.rmtree(cache_root)
    with pytest.raises(MsembError, match=r"text\.txt.* has changed"):
        reopen_corpus(origin)
    path.unlink()
    with pytest.raises(MsembError, match=r"text\.txt.* is missing"):
        reopen_corpus(origin)


def test_stored_origin_and_cache_key_are_stable():
    options = ReadOptions(Tokenizer("words_v1"), "utf-8", "line", None).to_dict()
    assert options == {
        "tokenizer": {"kind": "words", "lowercase": True, "pattern": None},
        "encoding": "utf-8",
        "unit": "line",
        "text_field": None,
    }
    assert cache.compute_key(options) == "dd12eaa2b98bab731aec3c363749fddb"
    assert read_corpus(["The bank, the river.", "", "A bank"], Tokenizer("words_v1"), unit="line").origin == {
        "sources": None,
        **options,
        "fingerprint": "196694af78af4beae22367698c3ad01e6df26657f86dc822fc0d24bf57cde7e2",
    }


@pytest.mark.parametrize("name", [*layout.DATA_FILES, layout.MANIFEST_FILE])
def test_cache_damage_of_same_size_is_rebuilt(write_file, cache_root, build_spy, name):
    path = write_file('{"text": "A b c"}', "a.jsonl")
    read_corpus(path, Tokenizer())
    damaged_path = list_entries(cache_root)[0] / name
    content = damaged_path.read_bytes()
    is_manifest = name == layout.MANIFEST_FILE
    damaged_path.write_bytes(
        content.replace(b'"tokens": 3', b'"tokens": 4') if is_manifest else bytes([content[0] ^ 1]) + content[1:]
    )
    assert format_corpus(read_corpus(path, Tokenizer())) == "a b c ¶"
    assert (build_spy.call_count, damaged_path.read_bytes()) == (2, content)


def test_cache_command_lists_entries_and_clears_those_not_in_use(write_file, cache_root, capsys):
    path = write_file("a b c")
    read_corpus(path, Tokenizer())
    leased = read_corpus(["Keep This"], Tokenizer())
    cache_command.main([])
    listing = capsys.readouterr().out
    assert "2 cached corpora" in listing and f"tokens        {path}\n" in listing
    assert "tokens, text  (a pipe or Python objects) (in use)" in listing
    cache_command.main(["clear=true"])
    assert "Removed 1 cached corpus" in capsys.readouterr().out
    assert leased.passages([1])[0].word == "This"
    del leased
    cache_command.main(["clear=true"])
    assert not list_entries(cache_root)
