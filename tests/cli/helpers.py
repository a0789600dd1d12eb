"""Helpers for the tests of `msemb train`."""

import json
from pathlib import Path

import pytest

from msemb.cli import train

TRAIN_SCRIPT = Path(__file__).parents[2] / "train.py"
PAIRS_CSV = "word1,word2,score\n" + "".join(
    f"{prefix}river,kriver,9\n{prefix}river,ksport,1\n" for prefix in "abcdefgh"
)


def read_summary(directory):
    return json.loads(Path(directory, "summary.json").read_text())


def get_train_error(arguments):
    """Run `msemb train`, assert that it exits with an error message, and return the message."""
    with pytest.raises(SystemExit) as raised:
        train.main(arguments)
    assert str(raised.value.code).startswith("error: ")
    return raised.value.code
