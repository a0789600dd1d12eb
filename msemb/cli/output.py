"""The output stream of `msemb senses` and `msemb tag`."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from msemb.files import STDIN, write_atomically


@contextmanager
def open_output(out: str | None, overwrite: bool) -> Iterator[IO[str]]:
    """Open `out` for an atomic write, or standard output if it is unset or `-`. Newlines are not translated."""
    if out and out != STDIN:
        with write_atomically(out, overwrite=overwrite) as file:
            yield file
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(newline="")
    yield sys.stdout
