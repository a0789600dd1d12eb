import logging
import os
import socket
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

from tests.http_server import serve_files
from tests.texts import generate_topic_lines
from tests.trained import SENSE_MODELS, get_trained_model

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session", autouse=True)
def isolate_cache_and_data(tmp_path_factory):
    """Use temporary cache and data directories. With MSEMB_DATA set, msemb downloads nothing."""
    os.environ["MSEMB_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["MSEMB_DATA"] = str(tmp_path_factory.mktemp("no-benchmarks"))


@pytest.fixture(autouse=True)
def disable_gensim_copies(monkeypatch):
    """Give the same results whether or not gensim, which has copies of three benchmarks, is installed."""
    if find_spec("gensim"):
        monkeypatch.setattr("msemb.evaluation.datasets.downloads.GENSIM_FALLBACK_FILES", {})


@pytest.fixture
def http_server(monkeypatch):
    """A loopback server with no files, which downloads reach without a proxy and retry without delay."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("msemb.files.download.RETRY_DELAYS_SECONDS", (0, 0))
    with serve_files({}) as server:
        yield server


@pytest.fixture
def closed_port():
    with socket.socket() as closed_socket:  # Bound but not listening, so connections are refused.
        closed_socket.bind(("127.0.0.1", 0))
        yield closed_socket.getsockname()[1]


@pytest.fixture(scope="session")
def shared_directory():
    """The directory of public corpora and benchmarks beside the checkout. Skips the test if it is missing."""
    directory = ROOT.parent / "shared"
    if not directory.is_dir():
        pytest.skip("no ../shared directory")
    return directory


@pytest.fixture(scope="session")
def small_train_settings(tmp_path_factory):
    """Settings for a bitwise reproducible run that takes a fraction of a second."""
    corpus = tmp_path_factory.mktemp("text") / "topics.txt"
    corpus.write_text("\n".join(generate_topic_lines()), encoding="utf-8")
    return {
        "corpus": str(corpus),
        "dim": 12,
        "epochs": 3,
        "sample": 0.01,
        "threads": 1,
        "device": "cpu",
        "progress": False,
    }


@pytest.fixture(autouse=True)
def reset_logger():
    """Undo the CLI's logging setup, which disables propagation and would hide records from `caplog`."""
    yield
    logger = logging.getLogger("msemb")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.NOTSET)


@pytest.fixture
def model(small_train_settings):
    return get_trained_model(small_train_settings)


@pytest.fixture(params=SENSE_MODELS)
def each_model(request, small_train_settings):
    return get_trained_model(small_train_settings, request.param)
