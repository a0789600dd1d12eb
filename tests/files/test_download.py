import hashlib

import pytest

from msemb.files import download
from msemb.files.download import DownloadError, download_file

CONTENT = b"one two three\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def fetch_file(http_server, tmp_path):
    http_server.files["/a.txt"] = CONTENT
    return lambda checksum=SHA256: download_file(f"{http_server.url}/a.txt", tmp_path / "data/a.txt", checksum)


@pytest.mark.parametrize("checksum", [SHA256, f"md5:{hashlib.md5(CONTENT).hexdigest()}"])
def test_download_file_called_twice_requests_once_and_prints_nothing(fetch_file, http_server, checksum, capfd):
    assert [fetch_file(checksum).read_bytes() for _ in range(2)] == [CONTENT, CONTENT]
    assert http_server.requested_paths == ["/a.txt"] and capfd.readouterr() == ("", "")


def test_download_file_mode_follows_umask(fetch_file, tmp_path):
    (tmp_path / "other").touch()
    assert fetch_file().stat().st_mode == (tmp_path / "other").stat().st_mode


@pytest.mark.parametrize("failure", ["reset", "truncate", 503, 429])
def test_download_file_transient_failure_is_retried(fetch_file, http_server, failure):
    http_server.failures = [failure] * 2
    assert fetch_file().read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("failure", "message", "request_count"),
    [
        ("reset", "the connection to 127.0.0.1 failed: (Connection reset|Remote end closed)", 3),
        ("truncate", "closed before the end of the file", 3),
        (503, r"HTTP status 503 \(Service Unavailable\)", 3),
        (404, r"HTTP status 404 \(Not Found\)", 1),
        ("web page", "answered with a web page instead of the file; a proxy", 1),
    ],
)
def test_download_file_persistent_failure_names_cause(
    fetch_file, http_server, tmp_path, failure, message, request_count
):
    http_server.failures = [failure] * 3
    with pytest.raises(DownloadError, match=message) as raised:
        fetch_file()
    assert "checksum" not in str(raised.value) and len(http_server.requested_paths) == request_count
    assert not list((tmp_path / "data").iterdir())


def test_download_file_stalled_server_times_out(fetch_file, http_server, monkeypatch):
    monkeypatch.setattr(download, "READ_TIMEOUT_SECONDS", 0.05)
    http_server.failures = ["stall"] * 3
    with pytest.raises(DownloadError, match=r"the connection to 127\.0\.0\.1 timed out"):
        fetch_file()


def test_download_file_wrong_checksum_keeps_existing_file(fetch_file, http_server):
    path = fetch_file()
    http_server.files["/a.txt"] = b"changed"
    with pytest.raises(DownloadError, match="doesn't have the expected checksum"):
        fetch_file("0" * 64)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("proxy", "message"),
    [
        ("http://me:secret@127.0.0.1:{open_port}", "the proxy for 127.0.0.1 failed: .*407 Proxy Authentication"),
        ("http://me:secret@127.0.0.1:{closed_port}", "no connection to the proxy for 127.0.0.1: Connection refused"),
        ("socks5://me:secret@127.0.0.1:{closed_port}", "SOCKS|Connection refused"),
        ("http://me:secret@127.0.0.1:port", "the proxy setting is invalid"),
    ],
)
def test_download_file_proxy_failure_names_proxy_without_password(
    http_server, closed_port, tmp_path, monkeypatch, proxy, message
):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("https_proxy", proxy.format(open_port=http_server.server_port, closed_port=closed_port))
    with pytest.raises(DownloadError, match=message) as raised:
        download_file(f"https://127.0.0.1:{closed_port}/a.txt", tmp_path / "a.txt", SHA256)
    assert "secret" not in str(raised.value) and "checksum" not in str(raised.value)


def test_download_file_unwritable_directory_names_cause(fetch_file, tmp_path):
    (tmp_path / "data").touch()
    with pytest.raises(DownloadError, match=r"^data/a\.txt can't be written: Not a directory$"):
        fetch_file()
