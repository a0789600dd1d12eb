"""Resolution of training settings from the defaults, the presets in configs/, and the user's overrides."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msemb.errors import MsembError
from msemb.settings.schema import Settings, flatten_dict, format_setting_value
from msemb.settings.train import DEFAULT_MODEL, SAMPLE_CORPUS, TrainSettings

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# configs/ is inside the package in a wheel, and next to it in a checkout.
CONFIG_DIRECTORY = (
    _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "configs").is_dir() else _PACKAGE_DIRECTORY.parent
) / "configs"


def list_model_names() -> list[str]:
    """Return the valid values of `model=`, one per preset in configs/model/."""
    return sorted(path.stem for path in (CONFIG_DIRECTORY / "model").glob("*.yaml"))


def validate_model_name(name: str) -> None:
    if name not in list_model_names():
        raise MsembError(f"model={name}: expected one of {', '.join(list_model_names())}")


def load_preset(name: str) -> dict[str, Any]:
    """Return the values in configs/`name`.yaml by dotted key."""
    import yaml

    return flatten_dict(yaml.safe_load((CONFIG_DIRECTORY / f"{name}.yaml").read_text(encoding="utf-8")))


def format_default(settings_class: type[Settings], key: str) -> str:
    """Return the default of `key` for help texts. The default model's preset takes precedence, so it comes first."""
    default = format_setting_value(settings_class.get_spec(key).default)
    preset = load_preset(f"model/{DEFAULT_MODEL}") if settings_class is TrainSettings else {}
    preset_value = format_setting_value(preset[key]) if key in preset else default
    return default if preset_value == default else f"{preset_value} ({default} without a preset)"


def resolve_train_settings(overrides: Mapping[str, Any], *, in_memory_corpus: bool = False) -> TrainSettings:
    """Combine, in increasing precedence, the defaults, the model's preset, the sample preset and `overrides`.

    Args:
        overrides: The values that the user set, by dotted key. They become the result's `explicit_keys`.
        in_memory_corpus: Whether the corpus is a Python iterable, in which case the sample preset doesn't apply.
    """
    model_name = overrides.get("model.name", DEFAULT_MODEL)
    validate_model_name(model_name)
    presets = load_preset(f"model/{model_name}")
    # With `init`, the default corpus is that of the initial checkpoint.
    if not in_memory_corpus and not overrides.get("init") and overrides.get("corpus", SAMPLE_CORPUS) == SAMPLE_CORPUS:
        presets |= load_preset("sample")
    if "model.name" in overrides:  # A preset's file name may differ from the name of the model that it configures.
        overrides = {**overrides, "model.name": presets.get("model.name", model_name)}
    return TrainSettings.from_dict(overrides, presets)
