import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from msemb.errors import MsembError
from msemb.files import create_timestamped_directory, find_files, get_cache_directory


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).touch()
    return [directory / name for name in names]


def test_cache_directory_follows_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path))
    assert get_cache_directory() == tmp_path
    monkeypatch.delenv("MSEMB_CACHE")
    assert "msemb" in get_cache_directory().parts


def test_find_files_sorts_and_skips_hidden_files(tmp_path):
    b, a, nested, hidden, _ = create_files(tmp_path, "b.txt", "a.txt", "sub/c.txt", ".d.txt", ".git/e.txt")
    assert find_files(tmp_path) == find_files(f"{tmp_path}/**/*.txt") == [a, b, nested]
    assert find_files([hidden, b, str(tmp_path / "*.txt")]) == [hidden, b, a]


def test_find_files_prefers_literal_name_to_glob(tmp_path):
    literal, _ = create_files(tmp_path, "[a].txt", "a.txt")
    assert find_files(str(literal)) == [literal]


def test_find_files_expands_home_but_not_tilde_in_name(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (draft,) = create_files(tmp_path, "~draft.txt")
    assert find_files("~/*.txt") == [draft]
    assert find_files("~draft.txt")[0].samefile(draft)


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_find_files_skips_symlink_cycle(tmp_path):
    files = create_files(tmp_path, "sub/a.txt")
    (tmp_path / "sub" / "up").symlink_to(tmp_path)
    assert find_files(tmp_path) == files


@pytest.mark.parametrize(
    ("name", "message"), [("a.txt", "no such"), ("*", "no such"), ("x" * 300, "no such"), ("", "no files")]
)
def test_find_files_without_matches_raises(tmp_path, name, message):
    with pytest.raises(MsembError, match=message):
        find_files(tmp_path / name)


def test_timestamped_directories_are_distinct_across_threads(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        directories = set(pool.map(lambda _: create_timestamped_directory(tmp_path / "runs", "mssg"), range(12)))
    assert len(directories) == 12
    assert all(directory.is_dir() and directory.name.startswith("mssg-2") for directory in directories)
