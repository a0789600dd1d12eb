import importlib
import io
import sys

import pytest

from tests.trained import get_trained_model


@pytest.fixture
def train_arguments(small_train_settings, tmp_path, monkeypatch):
    """The arguments for a small training run. The working directory is empty."""
    monkeypatch.chdir(tmp_path)
    return [f"{key}={value}" for key, value in small_train_settings.items()]


@pytest.fixture
def model(small_train_settings, tmp_path, monkeypatch):
    """A small trained model. The working directory is empty."""
    monkeypatch.chdir(tmp_path)
    return get_trained_model(small_train_settings)


@pytest.fixture
def run_command(model, capfdbinary, monkeypatch):
    """A function that runs a subcommand on `model` in this process, and returns its standard output."""

    def capture_output(command, *arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode()))))
        importlib.import_module(f"msemb.cli.{command}").main([f"ckpt={model.name}", *arguments])
        return capfdbinary.readouterr().out.decode()

    return capture_output
