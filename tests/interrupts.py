"""Interrupts a training run in this process at a chosen point."""

import signal
from functools import partial

from msemb import training
from msemb.training.pipeline import run_training


def send_signal_when(monkeypatch, condition, signal_number=signal.SIGINT):
    """Make later runs raise `signal_number` between tasks whenever `condition(settings, progress)` is true."""

    def send_signal_if_due(settings, progress):
        if condition(settings, progress):
            signal.raise_signal(signal_number)

    monkeypatch.setattr(training, "run_training", partial(run_training, progress_callback=send_signal_if_due))
