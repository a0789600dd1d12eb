"""The definition, validation and help text of every setting. This package imports neither torch nor Hydra."""

from msemb.settings.resolution import CONFIG_DIRECTORY, list_model_names, resolve_train_settings
from msemb.settings.schema import Settings, SettingSpec, flatten_dict, format_setting_value
from msemb.settings.train import BOOKKEEPING_KEYS, RESUMABLE_KEYS, SWEEP_ERROR_FILE, ModelSettings, TrainSettings

__all__ = [
    "BOOKKEEPING_KEYS",
    "CONFIG_DIRECTORY",
    "RESUMABLE_KEYS",
    "SWEEP_ERROR_FILE",
    "ModelSettings",
    "SettingSpec",
    "Settings",
    "TrainSettings",
    "flatten_dict",
    "format_setting_value",
    "list_model_names",
    "resolve_train_settings",
]
