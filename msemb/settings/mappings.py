"""The command-line syntax of a setting whose value is a mapping: `{key:value,key:"a value, quoted"}`."""

import re
from collections.abc import Mapping

from msemb.errors import MsembError

_QUOTED_TEXT = r"""'[^']*'|"(?:[^"]|"")*\""""
_ENTRY = re.compile(rf"""\s*({_QUOTED_TEXT}|[^\s,:="'][^,:=]*)\s*[:=]\s*({_QUOTED_TEXT}|[^\s,"'][^,]*)\s*(?:,|$)""")


def parse_mapping(setting: str, text: str) -> dict[str, str]:
    """Parse `text`, whose braces are optional. `setting` is its name, for error messages."""
    content, mapping, position = text.strip().removeprefix("{").removesuffix("}"), {}, 0
    while position < len(content):
        if (entry := _ENTRY.match(content, position)) is None or _unquote_text(entry[1]) in mapping:
            raise MsembError(
                f"{setting}={text}: expected {{key:value,key:value}}, with distinct keys; "
                "put a value that contains a comma in double quotes"
            )
        mapping[_unquote_text(entry[1])], position = _unquote_text(entry[2]), entry.end()
    return mapping


def format_mapping(mapping: Mapping[object, object] | Mapping[str, object]) -> str:
    """Return the text that `parse_mapping` converts to `mapping`, with its keys and values as strings."""
    return "{" + ",".join(f"{_quote_text(str(key))}:{_quote_text(str(value))}" for key, value in mapping.items()) + "}"


def _quote_text(text: str) -> str:
    return text if re.fullmatch(r"\w+", text) else '"' + text.replace('"', '""') + '"'


def _unquote_text(text: str) -> str:
    if text.startswith('"'):
        return text[1:-1].replace('""', '"')
    return text[1:-1] if text.startswith("'") else text.rstrip()
