"""Translation of a command line into arguments for Hydra, with validation before any job starts."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Self

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from msemb.cli.arguments import is_existing_path, join_expanded_mappings, parse_value, split_argument, split_items
from msemb.errors import MsembError
from msemb.settings import CONFIG_DIRECTORY, Settings

_SWEEP_FLAGS = {"-m", "--multirun", "hydra.mode=MULTIRUN"}
_SWEEP_FUNCTION_PATTERN = re.compile(r"(choice|range|interval|glob|tag|sort|shuffle|int|float)\(.*\)")
_UNSWEEPABLE_KEYS = ("out", "token_pattern", "columns")


@dataclass(frozen=True)
class HydraArguments:
    """A parsed command line."""

    options: list[str]
    """Hydra's own options, such as `-m`, and their values."""
    overrides: list[str]
    """Validated, and quoted for Hydra's override grammar."""
    raw_values: dict[str, str]
    """The unquoted text of each key's last override."""
    is_sweep: bool

    @classmethod
    def parse(cls, settings_class: type[Settings], argv: Sequence[str]) -> Self:
        is_sweep = not _SWEEP_FLAGS.isdisjoint(argv)
        options, overrides = [], []
        raw_values: dict[str, str] = {}
        for previous, argument in pairwise(["", *join_expanded_mappings(argv)]):
            follows_option = previous.startswith("-") and previous not in _SWEEP_FLAGS
            if argument.startswith("-") or (follows_option and "=" not in previous + argument):
                options.append(argument)
            elif argument.startswith(("+", "~", "hydra")):
                overrides.append(argument)
            else:
                key, text = split_argument(argument)
                raw_values[key] = text
                overrides.append(f"{key}={_validate_and_quote_value(settings_class, key, text, is_sweep)}")
        return cls(options, overrides, raw_values, is_sweep)

    def is_true(self, key: str) -> bool:
        return self.raw_values.get(key, "").lower() == "true"

    def get_hydra_override(self, key: str) -> str | None:
        """Return the unquoted, unresolved text of the last override of `key`, such as `hydra.sweep.dir`."""
        texts = [item.partition("=")[2] for item in self.overrides if item.lstrip("+").startswith(f"{key}=")]
        return texts[-1].strip("'\"") if texts else None

    def get_sweep_directory(self) -> str:
        """Return `hydra.sweep.dir` up to its first interpolated component, or else `out`, or else ""."""
        if (directory := self.get_hydra_override("hydra.sweep.dir")) is None:
            return self.raw_values.get("out", "")
        return str(Path(*takewhile(lambda part: "${" not in part, Path(directory).parts)))

    def count_jobs(self) -> float:
        """Return the number of jobs in the sweep, or infinity if the command line doesn't determine it."""
        try:
            overrides = OverridesParser.create().parse_overrides(self.overrides)
            sizes = [len(list(item.sweep_string_iterator())) for item in overrides if item.is_sweep_override()]
        except HydraException:  # An interval, a glob, or a syntax error that Hydra reports later.
            return math.inf
        return math.prod(sizes) if sizes else math.inf


def quote_string(text: str) -> str:
    """Quote `text` for Hydra, escaping "${", which OmegaConf would parse as an interpolation."""
    return QuotedString(re.sub(r"(\\*)\$\{", r"\1\1\\${", text), Quote.double).with_quotes()


def _validate_and_quote_value(settings_class: type[Settings], key: str, text: str, is_sweep: bool) -> str:
    """Quote a string value, which Hydra's grammar might reject or convert to another type. Validate other values."""
    if (CONFIG_DIRECTORY / key).is_dir() and key.isidentifier():  # A config group, as in model=mssg.
        return text
    spec = settings_class.get_spec(key)
    if spec.item_type is str and not (is_sweep and _SWEEP_FUNCTION_PATTERN.fullmatch(text)):
        value = parse_value(text, spec)
        if isinstance(value, list):
            return f"[{','.join(map(quote_string, value))}]"
        is_swept = is_sweep and "," in text and key not in _UNSWEEPABLE_KEYS and not is_existing_path(text)
        return ",".join(map(quote_string, split_items(text) if is_swept else [text]))
    if "${" in text or (is_sweep and ("(" in text or "[" in text)):  # Hydra evaluates these first.
        return text
    if not is_sweep and "," in text and not text.startswith("["):
        raise MsembError(f"{key}={text}: expected one value; to sweep over several, add -m")
    for item in split_items(text) if is_sweep else [text]:
        settings_class.from_dict({key: parse_value(item, spec)})
    return text
