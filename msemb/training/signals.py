"""Defers SIGINT, SIGTERM and Submitit's requeue signal until the run reaches a state that it can be resumed from."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self


class Interrupted(KeyboardInterrupt):
    """The run stopped on a signal."""

    def __init__(self, signal_number: int, message: str = "") -> None:
        super().__init__(message)
        self.signal_number = signal_number


class SignalHandler:
    """A context manager inside which SIGINT and SIGTERM only set `signal_number`, which is 0 until then.

    In a Submitit job, its requeue signal (SIGUSR2) takes the place of SIGTERM, which Slurm sends before it and Submitit
    ignores. That signal is delivered again on exit, so that the job is requeued after the run is saved.
    """

    def __init__(self) -> None:
        self.signal_number = 0
        self._raises_immediately = False
        self._previous_handlers: dict[signal.Signals, Any] = {}
        self._pending_requeue_signal = 0

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # Only the main thread can set handlers.
            numbers = signal.SIGINT, _find_requeue_signal() or signal.SIGTERM
            self._previous_handlers = {number: signal.signal(number, self._handle_signal) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous_handlers.items():
            signal.signal(number, handler)
        if self._pending_requeue_signal:
            signal.raise_signal(self._pending_requeue_signal)

    @contextmanager
    def raise_on_signal(self) -> Iterator[None]:
        """Raise `Interrupted` as soon as a signal arrives, or on entry if one is already pending."""
        self._raises_immediately = True
        try:
            if self.signal_number:
                raise Interrupted(self.signal_number)
            yield
        finally:
            self._raises_immediately = False

    def _handle_signal(self, signal_number: int, _frame: object) -> None:
        self.signal_number = signal_number
        if signal_number not in (signal.SIGINT, signal.SIGTERM):
            self._pending_requeue_signal = signal_number
        if self._raises_immediately:
            self._raises_immediately = False
            raise Interrupted(signal_number)


def _find_requeue_signal() -> signal.Signals | None:
    """Return the signal on which Submitit requeues this process, or None outside a Submitit job."""
    for number in signal.Signals:
        if getattr(signal.getsignal(number), "__name__", None) == "checkpoint_and_try_requeue":
            return number
    return None
