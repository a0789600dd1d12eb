"""The errors that mean a checkpoint is corrupt. Any other exception is a bug, and propagates unchanged."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError
from torch import Tensor

from msemb.checkpoint import schema
from msemb.errors import MsembError


class InvalidContentError(Exception):
    """A checkpoint file can't be parsed, or fails an explicit check."""


def require_keys(mapping: Mapping[str, object], keys: Iterable[str]) -> None:
    """Raise `InvalidContentError` for the first of `keys` that `mapping` lacks."""
    for key in keys:
        if key not in mapping:
            raise InvalidContentError(f"missing key {key!r}")


def validate_word_tensors(tensors: Mapping[str, Tensor], keys: Iterable[str], vocab_size: int) -> None:
    """Raise `InvalidContentError` unless each of `keys` is a tensor with one row per word."""
    for key in keys:
        require_keys(tensors, [key])
        if tensors[key].shape[:1] != (vocab_size,):
            raise InvalidContentError(f"{key} has shape {list(tensors[key].shape)}, but there are {vocab_size} words")


def validate_lexicon_tensors(tensors: Mapping[str, Tensor], vocab_size: int) -> None:
    """Raise `InvalidContentError` unless `tensors` has the required keys of a `Lexicon` of `vocab_size` words."""
    require_keys(tensors, [schema.SENSE_VECTORS_KEY])
    validate_word_tensors(tensors, [schema.WORD_VECTORS_KEY, schema.STORED_SENSE_COUNTS_KEY], vocab_size)


@contextmanager
def translate_load_errors(directory: Path | None) -> Iterator[None]:
    """Report I/O and validation errors as an `MsembError` that names the checkpoint `directory`."""
    try:
        yield
    except PermissionError as error:
        raise MsembError(f"the checkpoint {directory} can't be read: {error}") from error
    except (OSError, InvalidContentError, ValidationError) as error:
        cause = _format_validation_error(error) if isinstance(error, ValidationError) else error
        raise MsembError(f"the checkpoint {directory} is corrupt or truncated: {cause}") from error


def _format_validation_error(error: ValidationError) -> str:
    details = error.errors()[0]
    key = ".".join(map(str, details["loc"]))
    if details["type"] == "missing":
        return f"missing key {key!r}"
    return f"invalid {key or 'summary'}: {details['msg'].removeprefix('Value error, ')}"
