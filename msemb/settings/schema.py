"""The base class of all settings: frozen pydantic models that accept command-line strings and Python values."""

import difflib
import inspect
import numbers
import os
import typing
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from types import NoneType
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationError
from pydantic.fields import FieldInfo

from msemb.errors import MsembError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_TYPE_DESCRIPTIONS = {bool: "true or false", int: "an integer", float: "a number", str: "a string"}


def define_setting(
    default: Any,
    description: str,
    *,
    ge: float | None = None,
    le: float | None = None,
    resumable: bool = False,
    affects_model: bool = True,
) -> Any:
    """Return the pydantic field for one setting.

    Args:
        default: The value if neither a preset nor the user sets one.
        description: The text for `--help` and docs/settings.md.
        ge: The inclusive minimum.
        le: The inclusive maximum.
        resumable: Whether the value may differ from the checkpoint's when training resumes.
        affects_model: Whether the value can change the trained tensors. Model comparisons ignore other settings.
    """
    flags: dict[str, Any] = {"resumable": resumable, "affects_model": affects_model}
    return Field(default, description=description, ge=ge, le=le, json_schema_extra=flags)


@dataclass(frozen=True)
class SettingSpec:
    """The type, constraints and metadata of one setting. For a list, the constraints apply to each item."""

    default: Any
    description: str
    item_type: type
    accepts_scalar: bool
    accepts_list: bool
    nullable: bool
    choices: tuple[str, ...]
    minimum: float | None
    maximum: float | None
    resumable: bool
    affects_model: bool

    @classmethod
    def from_field(cls, field: FieldInfo) -> Self:
        nodes = [*_walk_annotation(field.annotation), *field.metadata]
        accepts_list = any(typing.get_origin(node) is list for node in nodes)
        return cls(
            default=field.default,
            description=field.description or "",
            item_type=next((node for node in nodes if node in (bool, int, float)), str),
            accepts_scalar=not accepts_list or str in typing.get_args(field.annotation),
            accepts_list=accepts_list,
            nullable=NoneType in nodes,
            choices=tuple(node for node in nodes if isinstance(node, str)),
            minimum=next((node.ge for node in nodes if hasattr(node, "ge")), None),
            maximum=next((node.le for node in nodes if hasattr(node, "le")), None),
            **typing.cast(dict[str, bool], field.json_schema_extra),
        )

    def coerce_value(self, value: Any) -> Any:
        """Convert `value` to this setting's type. An inconvertible value is returned as is, and fails validation."""
        # For a free-form string, "null" is a valid value, such as a word or a file name.
        null_strings = ("",) if self.item_type is str and not self.choices else ("", "null")
        if self.nullable and (value is None or (isinstance(value, str) and value in null_strings)):
            return None
        if self.accepts_list and isinstance(value, list | tuple | range):
            return [_coerce_scalar(item, self.item_type) for item in value]
        scalar = _coerce_scalar(value, self.item_type)
        return scalar if self.accepts_scalar else [scalar]


class Settings(BaseModel):
    """An immutable, validated group of settings. Nested groups are addressed by dotted keys, as in `model.senses`."""

    # defer_build keeps the cost of compiling validators out of `--help`.
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    _explicit_keys: frozenset[str] = PrivateAttr(frozenset())

    @classmethod
    @cache
    def get_specs(cls) -> dict[str, SettingSpec]:
        """Return the spec of every setting by dotted key, in declaration order, with the inherited ones last."""
        specs: dict[str, SettingSpec] = {}
        own_fields = {name: cls.model_fields[name] for name in inspect.get_annotations(cls) if name in cls.model_fields}
        for name, field in (own_fields | cls.model_fields).items():
            if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
                specs |= {f"{name}.{key}": spec for key, spec in field.annotation.get_specs().items()}
            else:
                specs[name] = SettingSpec.from_field(field)
        return specs

    @classmethod
    def from_dict(cls, values: Mapping[str, Any], presets: Mapping[str, Any] | None = None) -> Self:
        """Coerce and validate settings.

        Args:
            values: Python values or command-line strings, nested or by dotted key. These become `explicit_keys`.
            presets: Values by dotted key that take precedence over the defaults, but not over `values`.

        Raises:
            MsembError: A key is unknown, or a value has the wrong type or is out of range.
        """
        explicit_values = flatten_dict(values)
        raw_values = {**(presets or {}), **explicit_values}
        coerced_values = {key: cls.get_spec(key).coerce_value(value) for key, value in raw_values.items()}
        for key, value in coerced_values.items():
            if isinstance(value, list) and not value:
                raise MsembError(f"{key}=[]: expected at least one value")
        try:
            settings = cls.model_validate(unflatten_dict(coerced_values))
        except ValidationError as error:
            raise MsembError(cls._format_error(error.errors()[0], raw_values)) from None
        settings._explicit_keys = frozenset(explicit_values)
        return settings

    @property
    def explicit_keys(self) -> frozenset[str]:
        """The dotted keys that the user set, as opposed to those from defaults and presets."""
        return self._explicit_keys

    def get_overrides(self) -> dict[str, Any]:
        """Return the validated values of `explicit_keys`."""
        return {key: value for key, value in self.to_flat_dict().items() if key in self._explicit_keys}

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with `changes` applied, and with the same `explicit_keys`."""
        settings = self.from_dict(changes, presets=self.to_flat_dict())
        settings._explicit_keys = self._explicit_keys
        return settings

    def to_dict(self) -> dict[str, Any]:
        """Return the nested form that summary.json and evaluation.json store."""
        return self.model_dump()

    def to_flat_dict(self) -> dict[str, Any]:
        """Return all values by dotted key."""
        return flatten_dict(self.to_dict())

    @classmethod
    def get_spec(cls, key: str) -> SettingSpec:
        """Return the spec of the dotted `key`, or raise `MsembError` with the closest valid key."""
        specs = cls.get_specs()
        if key not in specs:
            matches = difflib.get_close_matches(key, specs, n=1) or [name for name in specs if name.endswith(f".{key}")]
            raise MsembError(
                f"unknown setting {key!r}; " + (f"did you mean {matches[0]}?" if matches else "see --help")
            )
        return specs[key]

    @classmethod
    def _format_error(cls, error: "ErrorDetails", raw_values: Mapping[str, Any]) -> str:
        """Return a message for a pydantic error that quotes the value as the user wrote it."""
        location = ".".join(map(str, error["loc"]))
        key = next(key for key in raw_values if f"{location}.".startswith(f"{key}."))
        spec, value = cls.get_spec(key), raw_values[key]
        if isinstance(index := error["loc"][-1], int) and isinstance(value, list | tuple | range):
            value = value[index]
        reasons = {
            "literal_error": f"expected one of {', '.join(spec.choices)}",
            "greater_than_equal": f"expected at least {spec.minimum}",
            "less_than_equal": f"expected at most {spec.maximum}",
        }
        return f"{key}={value}: {reasons.get(error['type'], f'expected {_TYPE_DESCRIPTIONS[spec.item_type]}')}"


def format_setting_value(value: Any) -> str:
    """Return `value` in command-line syntax, such as `null`, `true`, `0.0001` or `[scws,men]`."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(format_setting_value, value))}]"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def flatten_dict(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Convert nested mappings to one dict with dotted keys."""
    flat = {}
    for key, value in values.items():
        flat.update(flatten_dict(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value})
    return flat


def unflatten_dict(values: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a mapping with dotted keys to nested dicts."""
    nested: dict[str, Any] = {}
    for key, value in values.items():
        *group_names, name = key.split(".")
        group = nested
        for group_name in group_names:
            group = group.setdefault(group_name, {})
        group[name] = value
    return nested


def _walk_annotation(annotation: Any) -> Iterator[Any]:
    """Yield `annotation` and, recursively, its type arguments, `Literal` values and constraints."""
    yield annotation
    for child in annotation.metadata if isinstance(annotation, FieldInfo) else typing.get_args(annotation):
        yield from _walk_annotation(child)


def _coerce_scalar(value: Any, target_type: type) -> Any:
    """Convert `value` if possible. Unlike pydantic's lax mode, accept "1e2" as an int, and reject "yes" as a bool."""
    if target_type is str:
        return os.fspath(value) if isinstance(value, os.PathLike) else value
    if target_type is bool:
        return {"true": True, "false": False}.get(str(value).lower(), value)
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        return str(value)  # Even in strict mode, pydantic would convert any object that has __float__.
    with suppress(ValueError, OverflowError):
        number = float(value)
        return int(number) if target_type is int and number.is_integer() else number
    return str(value)
