"""Process setup and error handling common to all commands."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from msemb.cli.arguments import format_settings_help, parse_settings, validate_no_dashed_settings
from msemb.cli.main import COMMANDS
from msemb.errors import MsembError
from msemb.settings import Settings


def run_command[SettingsT: Settings](
    name: str, settings_class: type[SettingsT], action: Callable[[SettingsT], None], argv: Sequence[str]
) -> None:
    """Call `action` with the settings parsed from `argv`. This is for the commands that don't support sweeps."""
    with enter_command(name, settings_class, argv):
        action(parse_settings(settings_class, argv))


@contextmanager
def enter_command(name: str, settings_class: type[Settings], argv: Sequence[str], notes: str = "") -> Iterator[None]:
    """Print the help and exit if requested. Otherwise configure the process, and run the body under `exit_on_error`.

    Args:
        name: The subcommand, a key of `COMMANDS`.
        settings_class: The command's settings.
        argv: The arguments after the subcommand.
        notes: Additional help text, printed before the settings.
    """
    if "--help" in argv or "-h" in argv:
        usage = f"Usage: msemb {name} [key=value ...]"
        print(f"{usage}\n\n{COMMANDS[name]}\n{notes}\n{format_settings_help(settings_class)}")
        sys.exit()
    configure_logging()
    # OpenMP's default spin count is 30 times higher. On a loaded machine, spinning starves the awaited thread.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # On Windows, redirected output defaults to a legacy code page.
    atexit.register(_skip_final_collection)
    with exit_on_error(), raise_on_termination():
        validate_no_dashed_settings(settings_class, argv)
        yield


@contextmanager
def freeze_new_objects() -> Iterator[None]:
    """Exclude the body's objects from garbage collection. Around the import of torch, that saves half a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _skip_final_collection() -> None:
    """Skip the garbage collection at exit, which takes over a second with torch and Numba, unless Triton is loaded."""
    if "triton" in sys.modules:
        gc.unfreeze()  # Its bindings print a leak report for the objects that remain at exit.
    else:
        gc.freeze()


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Convert user errors and interrupts to a message and an exit status, without a traceback."""
    try:
        with suppress_broken_pipe():
            yield
            sys.stdout.flush()
    except MsembError as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: out of memory")
    except KeyboardInterrupt as interrupt:
        print(interrupt, file=sys.stderr)
        sys.exit(128 + getattr(interrupt, "signal_number", signal.SIGINT))


@contextmanager
def raise_on_termination() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM or SIGHUP, whose default action would skip the removal of temporary files."""

    def raise_interrupt(signal_number: int, _frame: object) -> None:
        # `timeout` and schedulers signal both the process and its group. The second signal must not abort the cleanup.
        signal.signal(signal_number, lambda *_: None)
        interrupt = KeyboardInterrupt()
        interrupt.signal_number = signal_number  # type: ignore[attr-defined]
        raise interrupt

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # Only the main thread can set handlers.
            for number in signal.Signals:
                # An ignored signal, as under nohup, stays ignored.
                if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:
                    stack.callback(signal.signal, number, signal.signal(number, raise_interrupt))
        yield


@contextmanager
def suppress_broken_pipe() -> Iterator[None]:
    """Stop silently if the reader of standard output, such as `head`, closes the pipe."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # The flush at exit would raise again.


def configure_logging() -> None:
    """Send the package's log, from level INFO, to standard error only."""
    logger = logging.getLogger("msemb")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
