"""Coercion, validation and resolution of settings."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from msemb import MsembError
from msemb.cli.main import COMMANDS
from msemb.settings import (
    BOOKKEEPING_KEYS,
    CONFIG_DIRECTORY,
    RESUMABLE_KEYS,
    TrainSettings,
    flatten_dict,
    format_setting_value,
    list_model_names,
    resolution,
    resolve_train_settings,
)
from msemb.settings.commands import SensesSettings
from msemb.settings.evaluate import EvaluateSettings, resolve_evaluate_settings
from tests.settings import reference

SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)


def test_resolve_sample_preset_applies_only_to_sample_and_yields_to_overrides():
    sample_dim, default_dim = resolution.load_preset("sample")["dim"], TrainSettings().dim
    assert resolve_train_settings({}).dim == sample_dim != default_dim
    assert resolve_train_settings({"dim": default_dim}).dim == default_dim
    assert (
        resolve_train_settings({"corpus": "wiki.txt"}).dim
        == resolve_train_settings({}, in_memory_corpus=True).dim
        == default_dim
    )


def test_resolve_explicit_keys_exclude_defaults_and_presets():
    settings = resolve_train_settings({"model.name": "mssg", "window": "5"})
    assert settings.model.senses == 3
    assert settings.explicit_keys == {"model.name", "window"}
    assert settings.get_overrides() == {"model.name": "mssg", "window": 5}


def test_resolve_preset_with_custom_file_name_selects_its_model(tmp_path, monkeypatch):
    shutil.copytree(CONFIG_DIRECTORY, tmp_path / "configs")
    (tmp_path / "configs/model/wide.yaml").write_text("window: 9\nmodel:\n  name: mssg\n")
    monkeypatch.setattr(resolution, "CONFIG_DIRECTORY", tmp_path / "configs")
    settings = resolve_train_settings({"model.name": "wide"})
    assert (settings.model.name, settings.window) == ("mssg", 9)


def test_resolve_evaluation_paper_experiment_yields_to_overrides_and_lists_paper_window_first():
    settings = resolve_evaluate_settings({"experiment": "paper", "context_window": [2, 5, 3], "benchmarks": None})
    assert settings.context_window == [5, 2, 3] and settings.benchmarks[0] == "scws"


def test_settings_assignment_raises():
    settings = resolve_train_settings({})
    with pytest.raises(ValidationError, match="frozen"):
        settings.dim = 8
    with pytest.raises(ValidationError, match="frozen"):
        settings.model.senses = 2


def test_replace_returns_validated_copy_with_same_explicit_keys():
    settings = resolve_train_settings({"dim": 8})
    changed = settings.replace(sample=0.5, **{"model.senses": 2})
    assert changed.to_flat_dict() == settings.to_flat_dict() | {"sample": 0.5, "model.senses": 2}
    assert changed.explicit_keys == {"dim"} and settings.sample != 0.5
    with pytest.raises(MsembError, match=r"^sample=2: expected at most 1$"):
        settings.replace(sample=2)


@pytest.mark.parametrize("name", list_model_names())
def test_to_dict_round_trips_through_json(name):
    settings = resolve_train_settings({"model.name": name})
    assert settings.model.name == name
    assert TrainSettings.from_dict(json.loads(json.dumps(settings.to_dict()))).to_dict() == settings.to_dict()


def test_to_dict_matches_format_1_keys_order_and_types():
    paths = list((Path(__file__).parents[1]).glob("*/format-1/*/summary.json"))
    assert paths
    for path in paths:
        stored = json.loads(path.read_text(encoding="utf-8"))["settings"]
        stored_values, values = flatten_dict(stored), flatten_dict(TrainSettings.from_dict(stored).to_dict())
        # Settings that were added after format 1 are not compared.
        shared_values = {key: value for key, value in values.items() if key in stored_values}
        assert json.dumps(shared_values) == json.dumps(stored_values)
        assert list(values) == list(TrainSettings.get_specs())


def test_field_metadata_defines_resumable_and_bookkeeping_keys():
    storage_keys = {"out", "resume", "overwrite", "save_every", "progress"}
    assert storage_keys | {"keep_examples", "benchmarks", "data_dir", "objective"} == BOOKKEEPING_KEYS
    assert BOOKKEEPING_KEYS | {"corpus", "threads", "device", "engine", "batch", "merge_every"} == RESUMABLE_KEYS


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("dim", "1e2", 100),
        ("dim", np.int32(7), 7),
        ("lr", "1", 1.0),
        ("resume", "True", True),
        ("threads", "null", None),
        ("out", "null", "null"),
        ("out", "", None),
        ("out", Path("run"), "run"),
        ("text_field", "2020", "2020"),
        ("benchmarks", "scws", ["scws"]),
        ("corpus", "a.txt", "a.txt"),
        ("corpus", (Path("a.txt"), "b.txt"), ["a.txt", "b.txt"]),
    ],
)
def test_from_dict_coerces_value_to_setting_type(key, value, expected):
    assert repr(getattr(TrainSettings.from_dict({key: value}), key)) == repr(expected)


@pytest.mark.parametrize("word", ["null", "nan", "2020", "true"])
def test_from_dict_string_setting_keeps_keyword_like_text(word):
    assert SensesSettings.from_dict({"word": word}).word == [word]


@pytest.mark.parametrize(
    ("settings_class", "key", "value", "message"),
    [
        (TrainSettings, "dim", 2.5, "dim=2.5: expected an integer"),
        (TrainSettings, "dim", True, "dim=True: expected an integer"),
        (TrainSettings, "dim", None, "dim=None: expected an integer"),
        (TrainSettings, "dim", 5000, "dim=5000: expected at most 4096"),
        (TrainSettings, "model.senses", "0", "model.senses=0: expected at least 1"),
        (TrainSettings, "lr", "inf", "lr=inf: expected a number"),
        (TrainSettings, "sample", "nan", "sample=nan: expected a number"),
        (TrainSettings, "resume", "yes", "resume=yes: expected true or false"),
        (TrainSettings, "unit", "page", "unit=page: expected one of auto, line, paragraph"),
        (TrainSettings, "corpus", [], "corpus=[]: expected at least one value"),
        (TrainSettings, "corpus", 3, "corpus=3: expected a string"),
        (EvaluateSettings, "context_window", [1, 0], "context_window=0: expected at least 1"),
        (EvaluateSettings, "cosine_range", "flip", "cosine_range=flip: expected one of raw, shift, mirror"),
    ],
)
def test_from_dict_invalid_value_error_names_key_and_value(settings_class, key, value, message):
    with pytest.raises(MsembError) as raised:
        settings_class.from_dict({key: value})
    assert str(raised.value) == message


@given(st.sampled_from(list(TrainSettings.get_specs())), SCALARS | st.lists(SCALARS, max_size=2))
def test_from_dict_arbitrary_value_is_rejected_or_round_trips(key, value):
    settings = TrainSettings()
    with contextlib.suppress(MsembError):
        settings = TrainSettings.from_dict({key: value})
    assert TrainSettings.from_dict(settings.to_flat_dict()).to_dict() == settings.to_dict()


def test_format_setting_value_uses_command_line_syntax():
    values = [None, True, 1e-4, "a b", ["scws", "men"]]
    assert list(map(format_setting_value, values)) == ["null", "true", "0.0001", "a b", "[scws,men]"]


def test_reference_page_is_up_to_date():
    assert reference.SETTINGS_CLASSES.keys() == COMMANDS.keys()
    page = reference.PAGE_PATH.read_text(encoding="utf-8")
    assert page == reference.render_page(), "run python -m tests.settings.reference"
