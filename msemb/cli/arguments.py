"""Parsing of `key=value` arguments, and the `--help` text."""

import csv
import os
import textwrap
from collections.abc import Sequence

from msemb.errors import MsembError
from msemb.settings import Settings, SettingSpec
from msemb.settings.resolution import format_default


def parse_settings[SettingsT: Settings](settings_class: type[SettingsT], argv: Sequence[str]) -> SettingsT:
    """Parse and validate the arguments of a command that doesn't use Hydra."""
    specs = settings_class.get_specs()
    pairs = map(split_argument, join_expanded_mappings(argv))
    return settings_class.from_dict({key: parse_value(text, specs.get(key)) for key, text in pairs})


def join_expanded_mappings(argv: Sequence[str]) -> list[str]:
    """Undo brace expansion, by which a shell turns an unquoted `names={0:a,1:b}` into `names=0:a names=1:b`."""
    arguments = list(argv)
    for prefix in ("names=", "columns="):
        entries = [argument.removeprefix(prefix) for argument in argv if argument.startswith(prefix)]
        if len(entries) > 1:  # The last value of a key takes precedence.
            arguments.append(prefix + ",".join(entry.removeprefix("{").removesuffix("}") for entry in entries))
    return arguments


def split_argument(argument: str) -> tuple[str, str]:
    key, separator, text = argument.partition("=")
    if not separator:
        raise MsembError(f"{argument!r} is not key=value; put a value that contains spaces in quotes, or see --help")
    return key, text


def parse_value(text: str, spec: SettingSpec | None) -> str | list[str]:
    """Split `[a,b]` into items if the setting accepts a list and `text` is not an existing path; else return `text`."""
    if spec and spec.accepts_list and text.startswith("[") and text.endswith("]") and not is_existing_path(text):
        return split_items(text[1:-1])
    return text


def split_items(text: str) -> list[str]:
    """Split comma-separated items. An item that contains a comma must be quoted."""
    quote = "'" if text.lstrip().startswith("'") else '"'
    return [item.strip() for item in next(csv.reader([text], quotechar=quote, skipinitialspace=True))]


def is_existing_path(text: str) -> bool:
    return os.path.lexists(os.path.expanduser(text))  # noqa: PTH111  (Path.expanduser raises for ~draft.txt)


def validate_no_dashed_settings(settings_class: type[Settings], argv: Sequence[str]) -> None:
    """Reject `--key` if `key=` is valid for this command. That includes a group selected by name, as in `model=`."""
    specs = settings_class.get_specs()
    for key in (argument[2:].partition("=")[0] for argument in argv if argument.startswith("--")):
        if key in specs or f"{key}.name" in specs:
            raise MsembError(f"--{key}: settings are written without dashes, as {key}=VALUE")


def format_settings_help(settings_class: type[Settings]) -> str:
    lines = []
    for key, spec in settings_class.get_specs().items():
        description = spec.description + (f" ({' | '.join(spec.choices)})" if spec.choices else "")
        lines.append(f"  {key}={format_default(settings_class, key)}")
        lines.append(textwrap.indent(textwrap.fill(description, 94), " " * 6))
    note = "A default of null means unset. For a string setting, key=null is the literal string, and key= unsets it."
    return "\n".join([*lines, "", textwrap.fill(note, 100)])
