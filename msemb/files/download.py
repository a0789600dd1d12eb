"""Verified downloads, with retries and with errors that name the cause. pooch and requests are imported on use."""

import errno
import logging
import re
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.client import IncompleteRead
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msemb.errors import MsembError

if TYPE_CHECKING:
    from requests import RequestException, Response

logger = logging.getLogger(__name__)

CONNECT_TIMEOUT_SECONDS = 5
READ_TIMEOUT_SECONDS = 10
"""The longest gap between two packets, not a limit on the whole download."""
RETRY_DELAYS_SECONDS = (0.25, 0.75)
CHUNK_BYTES = 1 << 16
_UNREACHABLE_ERRNOS = {errno.ECONNREFUSED, errno.ENETUNREACH, errno.EHOSTUNREACH}
_TRANSIENT_CLIENT_STATUSES = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS}


class DownloadError(MsembError):
    """A failed download. The message has no local directory and no credentials, so results may quote it."""

    def __init__(self, message: str, is_transient: bool = False) -> None:
        super().__init__(re.sub(r"[^\s/'\"]+@", "", message))  # A proxy's URL can contain a password.
        self.is_transient = is_transient


class ConnectionLostError(DownloadError):
    """The connection ended or stalled before the response was complete."""


class HostUnreachableError(DownloadError):
    """No connection could be made, so other files on the same host would fail too."""


def download_file(url: str, path: Path, checksum: str, *, show_progress: bool = False) -> Path:
    """Download `url` to `path`, unless that file already has `checksum`, and return `path`.

    Args:
        url: An HTTP or HTTPS URL.
        path: The target, which is replaced only by a complete, verified file. Parent directories are created.
        checksum: A SHA-256 digest in hexadecimal, or `ALGORITHM:DIGEST`, as in `md5:68799af4...`.
        show_progress: Whether to show a progress bar on standard error.

    Raises:
        DownloadError: If the last attempt fails.
    """
    import pooch

    downloader = partial(_download_with_retries, checksum=checksum, show_progress=show_progress)
    try:
        with _silence_logger(pooch.get_logger()):
            pooch.retrieve(url, checksum, path.name, path.parent, downloader=downloader)
    except OSError as error:
        # pooch wraps a PermissionError in one whose message has the directory.
        reason = getattr(error.__cause__ or error, "strerror", None) or type(error).__name__
        raise DownloadError(f"{path.parent.name}/{path.name} can't be written: {reason}") from None
    return path


def _download_with_retries(url: str, temporary_name: str, _: object, checksum: str, show_progress: bool) -> None:
    """A pooch downloader. pooch's own retries repeat permanent failures, and wait 3 s on a machine with no network."""
    temporary_path = Path(temporary_name)
    temporary_path.unlink()  # pooch creates it with mode 0600, which other users of a shared directory can't read.
    for delay in RETRY_DELAYS_SECONDS:
        try:
            return _attempt_download(url, temporary_path, checksum, show_progress)
        except DownloadError as error:
            if not error.is_transient:
                raise
            if not isinstance(error, HostUnreachableError):
                logger.info("Retrying %s: %s", url, error)
        time.sleep(delay)
    return _attempt_download(url, temporary_path, checksum, show_progress)


def _attempt_download(url: str, path: Path, checksum: str, show_progress: bool) -> None:
    import pooch
    import requests

    responses: list[Response] = []
    downloader = pooch.HTTPDownloader(
        progressbar=show_progress,
        chunk_size=CHUNK_BYTES,
        timeout=(CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS),
        hooks={"response": lambda response, **_: responses.append(response)},
    )
    try:
        downloader(url, path, None)
    except requests.RequestException as error:
        raise _convert_request_error(url, error) from None
    except ValueError as error:  # urllib3 rejects some malformed proxy URLs itself.
        raise DownloadError(f"the URL or the proxy setting is invalid: {error}") from None
    finally:
        for response in responses:
            response.close()
    algorithm, _, digest = checksum.rpartition(":")
    if pooch.file_hash(str(path), algorithm or "sha256") == digest.lower():
        return
    if "html" in responses[-1].headers.get("Content-Type", "").lower():
        raise DownloadError(
            f"{urlsplit(responses[-1].url).hostname} answered with a web page instead of the file; "
            "a proxy or a network login page may be intercepting the request"
        )
    raise DownloadError(f"{url} doesn't have the expected checksum", is_transient=True)


def _convert_request_error(url: str, error: "RequestException") -> DownloadError:
    from requests import exceptions

    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        status = error.response.status_code
        is_transient = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _TRANSIENT_CLIENT_STATUSES
        return DownloadError(f"{url} returned HTTP status {status} ({error.response.reason})", is_transient)
    if isinstance(error, ValueError):  # For example, a SOCKS proxy without PySocks.
        return HostUnreachableError(f"the URL or the proxy setting is invalid: {error}")

    cause: BaseException = error
    while inner_cause := cause.__cause__ or cause.__context__:
        cause = inner_cause
    host, is_proxy_error = urlsplit(url).hostname, isinstance(error, exceptions.ProxyError)
    peer = f"the proxy for {host}" if is_proxy_error else host
    reason = getattr(cause, "strerror", None) or cause
    if isinstance(cause, ssl.SSLCertVerificationError):
        return HostUnreachableError(
            f"the TLS certificate of {peer} is not trusted ({cause.verify_message}); "
            "behind a proxy, set REQUESTS_CA_BUNDLE to its certificate file"
        )
    if isinstance(cause, TimeoutError):
        if is_proxy_error or isinstance(error, exceptions.ConnectTimeout):  # TCP has already retried.
            return HostUnreachableError(f"there is no connection to {peer}: timed out")
        return ConnectionLostError(f"the connection to {peer} timed out", is_transient=True)
    if isinstance(cause, socket.gaierror) or getattr(cause, "errno", None) in _UNREACHABLE_ERRNOS:
        return HostUnreachableError(f"there is no connection to {peer}: {reason}", is_transient=True)
    if isinstance(cause, IncompleteRead):
        reason = "it closed before the end of the file"
    return ConnectionLostError(f"the connection to {peer} failed: {reason}", is_transient=True)


@contextmanager
def _silence_logger(silenced_logger: logging.Logger) -> Iterator[None]:
    was_disabled, silenced_logger.disabled = silenced_logger.disabled, True
    try:
        yield
    finally:
        silenced_logger.disabled = was_disabled
