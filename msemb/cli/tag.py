"""`msemb tag`."""

import logging
import os
import stat
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from msemb.cli.model_loading import load_model
from msemb.cli.output import open_output
from msemb.cli.runtime import run_command
from msemb.errors import MsembError
from msemb.files import STDIN, expand_home, find_files, get_display_name, validate_not_input
from msemb.settings.commands import TagSettings

log = logging.getLogger(__name__)


def main(argv: Sequence[str]) -> None:
    run_command("tag", TagSettings, _tag_files, argv)


def _tag_files(settings: TagSettings) -> None:
    paths = _find_input_files(settings)
    with open_output(settings.out, settings.overwrite) as output:
        model = load_model(settings, settings.out).with_context_encoder(settings.context_encoder)
        from tqdm import tqdm

        from msemb.analysis.explanations import explain_no_senses
        from msemb.tagging.streams import FileTagger

        if reason := explain_no_senses(model):
            log.warning("%s", reason)
        if settings.input == STDIN and sys.stdin.isatty():
            log.info("Type a line to tag it, or select a file with input=FILE.")
        writes_to_file, tagger = output is not sys.stdout, FileTagger(model, settings)
        with tqdm(
            desc="Tagging", unit=" lines", unit_scale=True, disable=None if writes_to_file else True
        ) as progress_bar:
            for chunk in tagger.tag_files(paths):
                output.write(chunk)
                progress_bar.update(chunk.count("\n"))
                if not writes_to_file:
                    output.flush()
    if count := tagger.no_context_count:
        subject = "1 ambiguous token" if count == 1 else f"{count:,} ambiguous tokens"
        log.warning("%s had no known word in the context, and got the word's most frequent sense.", subject)
    if writes_to_file:
        log.info("Wrote %s, tagged with %s.", settings.out, model.name)


def _find_input_files(settings: TagSettings) -> list[Path]:
    """Return the files of `settings.input`, without the command's own output, which grows as it is read."""
    paths = find_files(settings.input)
    if settings.out and settings.out != STDIN:
        is_redirected_input = Path(STDIN) in paths and _is_open_as(expand_home(settings.out), sys.stdin)
        validate_not_input(settings.out, [settings.out] if is_redirected_input else paths)
        return paths
    named_paths = set(map(expand_home, [settings.input] if isinstance(settings.input, str) else settings.input))
    input_paths = []
    for path in paths:
        if not _is_open_as(path, sys.stdout):
            input_paths.append(path)
        elif path in named_paths or len(paths) == 1:
            raise MsembError(f"{get_display_name(path)} is both the input and the output; redirect to another file")
        else:
            log.info("Skipped %s, which is this command's output.", path)
    # In `| tee texts/tagged.txt`, the output file belongs to another process, but it is still empty at this point.
    return [path for path in input_paths if path in named_paths or not _is_empty_file(path)] or input_paths[:1]


def _is_open_as(path: Path, stream: IO[str]) -> bool:
    """Return whether `path`, which may be `-`, is the regular file behind `stream`."""
    with suppress(OSError, ValueError):  # The stream may have no file descriptor.
        status = os.fstat(sys.stdin.fileno()) if str(path) == STDIN else path.stat()
        return stat.S_ISREG(status.st_mode) and os.path.samestat(status, os.fstat(stream.fileno()))
    return False


def _is_empty_file(path: Path) -> bool:
    return path.is_file() and not path.stat().st_size
