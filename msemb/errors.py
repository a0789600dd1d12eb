"""Exceptions for errors that the user can fix."""


class MsembError(Exception):
    """Invalid input or settings.

    The message names the location, the cause and the remedy. Commands print it without a traceback.
    """


class UnknownWordError(MsembError, KeyError):
    """An out-of-vocabulary word. The message suggests similar spellings."""

    __str__ = MsembError.__str__  # KeyError.__str__ would put the message in quotes.
