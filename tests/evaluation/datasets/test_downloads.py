"""Downloading benchmarks, from a loopback server that each test starts."""

import hashlib
import sys
from dataclasses import replace
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import pytest

from msemb import MsembError
from msemb.cli import download
from msemb.evaluation import BENCHMARKS
from msemb.evaluation.benchmark_loading import load_benchmarks
from msemb.evaluation.datasets import downloads
from msemb.evaluation.datasets.readers import PairColumns
from msemb.evaluation.registry import BENCHMARK_GROUPS, Benchmark, rated
from msemb.settings.evaluate import EvaluateSettings

PAIRS_FILE_CONTENT = b"cup\tmug\t3.5\ncup\tsky\t0.5\nsun\tsky\t2\n"
TEST_BENCHMARK_NAMES = ["cups", "mugs", "jars", "pots", "pans"]


def load_suite(*names, **settings):
    return load_benchmarks(EvaluateSettings(benchmarks=list(names) or None, **settings))


def redirect_benchmarks(monkeypatch, base_url):
    for name, benchmark in BENCHMARKS.items():
        monkeypatch.setitem(BENCHMARKS, name, replace(benchmark, base_url=base_url))


@pytest.fixture
def server(http_server, monkeypatch, tmp_path):
    """The server of every benchmark. It has only those of the group "test", which this fixture registers."""
    monkeypatch.setenv("MSEMB_CACHE", str(tmp_path))
    monkeypatch.delenv("MSEMB_DATA")
    monkeypatch.chdir(tmp_path)
    files = {"data/pairs.txt": hashlib.sha256(PAIRS_FILE_CONTENT).hexdigest()}
    for name in TEST_BENCHMARK_NAMES:
        monkeypatch.setitem(BENCHMARKS, name, Benchmark(rated(0, 4, PairColumns()), "", files))
    monkeypatch.setitem(BENCHMARK_GROUPS, "test", TEST_BENCHMARK_NAMES)
    redirect_benchmarks(monkeypatch, http_server.url)
    http_server.files["/data/pairs.txt"] = PAIRS_FILE_CONTENT
    return http_server


@pytest.fixture
def offline(server, closed_port, monkeypatch):
    load_suite("pans")
    redirect_benchmarks(monkeypatch, f"http://127.0.0.1:{closed_port}")


def test_download_second_load_uses_cache(server):
    assert [len(load_suite("cups").tasks["cups"].items) for _ in range(2)] == [3, 3]
    assert server.requested_paths == ["/data/pairs.txt"]


def test_download_corrupt_cached_file_is_replaced(server, tmp_path):
    load_suite("cups")
    (tmp_path / "benchmarks/cups/pairs.txt").write_bytes(PAIRS_FILE_CONTENT[:12])
    assert len(load_suite("cups").tasks["cups"].items) == 3


def test_download_wrong_checksum_raises_and_caches_nothing(server, tmp_path):
    server.files["/data/pairs.txt"] = PAIRS_FILE_CONTENT.replace(b"3.5", b"0.1")
    with pytest.raises(MsembError, match=r"cups: data files are unavailable: .* doesn't have the expected checksum"):
        load_suite("cups")
    assert not list(tmp_path.glob("benchmarks/cups/*"))


def test_download_http_error_reports_status(server):
    with pytest.raises(MsembError, match=r"scws: data files are unavailable: .*404"):
        load_suite("scws")


@pytest.mark.parametrize(("reset_count", "skipped_count"), [(1, 0), (3, 1), (8, 2)])
def test_load_benchmarks_reset_connections_still_downloads_later_files(server, reset_count, skipped_count):
    server.failures = ["reset"] * reset_count
    assert list(load_suite("test").tasks) == TEST_BENCHMARK_NAMES[skipped_count:]


def test_load_benchmarks_every_connection_reset_stops_after_three_files(server):
    load_suite("pans")
    server.failures, server.requested_paths = ["reset"] * 100, []
    assert list(load_suite("test").tasks) == ["pans"] and len(server.requested_paths) == 3 * 3


def test_load_benchmarks_with_data_directory_downloads_nothing(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MSEMB_DATA", str(tmp_path))
    with pytest.raises(MsembError, match=r"unavailable: cups/pairs\.txt is missing from MSEMB_DATA"):
        load_suite("cups")
    assert not server.requested_paths


def test_load_benchmarks_offline_group_uses_cache_and_reports_skipped(offline):
    suite = load_suite("test")
    assert list(suite.tasks) == ["pans"]
    assert suite.notes[0].startswith("Skipped cups, mugs, jars, pots: there is no connection to 127.0.0.1")


def test_load_benchmarks_offline_named_benchmark_raises(offline):
    with pytest.raises(MsembError, match=r"benchmarks=scws: data files are unavailable.*msemb download"):
        load_suite("pans", "scws")


@pytest.fixture
def fake_gensim(tmp_path, monkeypatch):
    """A gensim whose test data has a copy of the benchmark "cups"."""
    (tmp_path / "gensim/test/test_data").mkdir(parents=True)
    (tmp_path / "gensim/test/test_data/cups.tsv").write_bytes(PAIRS_FILE_CONTENT)
    spec = ModuleSpec("gensim", None, origin=str(tmp_path / "gensim/__init__.py"))
    monkeypatch.setitem(sys.modules, "gensim", SimpleNamespace(__spec__=spec))
    monkeypatch.setattr(downloads, "GENSIM_FALLBACK_FILES", {"cups/pairs.txt": "cups.tsv"})


def test_load_benchmarks_offline_uses_gensim_copy(offline, fake_gensim):
    assert list(load_suite("test").tasks) == ["cups", "pans"]


def test_download_command_fills_directory_that_evaluation_reads_offline(server, capsys):
    download.main(["benchmarks=test", "data_dir=my data/new"])
    assert "msemb evaluate 'data_dir=my data/new'" in capsys.readouterr().out
    download.main(["benchmarks=[cups,mugs,sample]", "data_dir=my data/new"])
    assert list(load_suite("test", data_dir="my data/new").tasks) == TEST_BENCHMARK_NAMES
    assert len(server.requested_paths) == len(TEST_BENCHMARK_NAMES)


@pytest.mark.parametrize(("variable", "expected_directory"), [("", "benchmarks"), ("shared", "shared")])
def test_download_command_without_data_dir_fills_default_directory(
    server, tmp_path, monkeypatch, variable, expected_directory
):
    monkeypatch.setenv("MSEMB_DATA", variable)
    download.main(["benchmarks=cups"])
    assert (tmp_path / expected_directory / "cups/pairs.txt").read_bytes() == PAIRS_FILE_CONTENT


def test_download_command_failed_file_continues_and_exits_with_cause(server, fake_gensim, tmp_path):
    server.failures = ["web page"]
    with pytest.raises(SystemExit, match=r"1 of 5 files could not .*\n  cups/pairs.txt: .*a web page"):
        download.main(["benchmarks=test", "data_dir=data"])
    assert {path.parent.name for path in tmp_path.glob("data/*/*")} == set(TEST_BENCHMARK_NAMES[1:])


def test_download_command_modified_file_is_backed_up(server, tmp_path):
    (tmp_path / "data/cups").mkdir(parents=True)
    (tmp_path / "data/cups/pairs.txt").write_bytes(b"my corrections")
    download.main(["benchmarks=cups", "data_dir=data"])
    contents = [path.read_bytes() for path in sorted((tmp_path / "data/cups").iterdir())]
    assert contents == [PAIRS_FILE_CONTENT, b"my corrections"]


def test_download_command_unknown_name_exits_before_any_request(server, tmp_path):
    with pytest.raises(SystemExit, match="simlex is not a built-in benchmark; did you mean simlex999"):
        download.main(["benchmarks=[cups,simlex]", "data_dir=data"])
    assert not server.requested_paths and not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    ("names", "settings", "message"),
    [
        (["simlex"], {}, "did you mean simlex999"),
        (["scws,men"], {}, r"write a list as benchmarks=\[scws,men\]"),
        (["ws353"], {"data_dir": "no/such"}, "data_dir=no/such: no such directory"),
        (["cups"], {"objective": "cups/all/local_sim"}, "there is no measure local_sim; expected one of global_sim"),
        (["cups"], {"objective": "men"}, "there is no benchmark men"),
    ],
)
def test_load_benchmarks_invalid_name_directory_or_objective_raises(server, names, settings, message):
    with pytest.raises(MsembError, match=message):
        load_suite(*names, **settings)
