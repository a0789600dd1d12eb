import shutil

import pytest

import msemb
from msemb.checkpoint import read_checkpoint


@pytest.fixture(scope="session")
def original(small_train_settings, tmp_path_factory):
    """A finished mssg checkpoint, which tests must not modify."""
    directory = tmp_path_factory.mktemp("original")
    msemb.train(model="mssg", **small_train_settings, out=directory)
    return read_checkpoint(directory)


@pytest.fixture
def directory(original, tmp_path):
    """A copy of `original` on disk."""
    return shutil.copytree(original.directory, tmp_path / "copy")
