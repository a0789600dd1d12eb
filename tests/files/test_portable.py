from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from msemb.files import redact_paths, to_portable_path, to_portable_paths


@pytest.fixture
def project(tmp_path, monkeypatch):
    (directory := tmp_path / "home/alice/project").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(directory.parent))
    monkeypatch.chdir(directory)
    return directory


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("data/a.txt", "data/a.txt"),
        ("{project}/data/a.txt", "data/a.txt"),
        ("../project/data/a.txt", "data/a.txt"),
        ("../../bob/secret/a.txt", "a.txt"),
        ("data/../../secret/a.txt", "a.txt"),
        ("/mnt/secret/*.txt", "*.txt"),
        ("~/secret/a.txt", "a.txt"),
        ("~", "home"),
        (r"C:\Users\alice\a.txt", "a.txt"),
        ("hf:org/name", "hf:org/name"),
        ("-", "-"),
    ],
)
def test_to_portable_path_keeps_only_project_directories(project, path, expected):
    assert to_portable_path(path.format(project=project)) == to_portable_path(expected) == expected


def test_to_portable_path_working_directory_above_home_omits_user_name(project, monkeypatch):
    monkeypatch.chdir(project.parents[1])
    assert to_portable_path(project) == to_portable_path("alice/project") == "project"


def test_to_portable_paths_shared_name_gets_shortest_unique_suffix(project):
    paths = ["/mnt/secret/a/0", "/mnt/secret/b/0", "/mnt/secret/b/1", "~/0"]
    assert to_portable_paths(paths) == ["a/0", "b/0", "1", "home/0"]


@given(st.sets(st.lists(st.sampled_from("abc"), min_size=1, max_size=4).map("/".join), max_size=6))
def test_to_portable_paths_distinct_paths_get_distinct_suffixes(relative_paths):
    paths = [Path("/mnt", path) for path in sorted(relative_paths)]
    names = to_portable_paths(paths)
    assert len(set(names)) == len(paths)
    assert all(str(path).endswith(f"/{name}") for path, name in zip(paths, names, strict=True))


def test_redact_paths_shortens_paths_but_not_urls(project):
    text = f"Skipped /mnt/x/run: ckpt=../../bob/v.txt, {project}/data/a, /my files/b; https://a.org/b/c, scws/all/mse"
    expected = "Skipped run: ckpt=v.txt, data/a, b; https://a.org/b/c, scws/all/mse"
    assert redact_paths(text, ["/my files/b"]) == expected
