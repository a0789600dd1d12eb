"""The settings of `msemb evaluate`. Field names and their order are the stored format in evaluation.json."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from msemb.errors import MsembError
from msemb.settings import shared
from msemb.settings.mappings import format_mapping, parse_mapping
from msemb.settings.schema import Settings, define_setting, flatten_dict, format_setting_value

PAPER_WINDOW = 5
PRETRAINED_PREFIX = "hf:"
_PAPER_PRESET = {
    "benchmarks": ["scws", "ws353", "ws353-sim", "ws353-rel"],
    "context_window": list(range(1, 11)),
    "cosine_range": ["raw", "shift", "mirror"],
}
_MIN_BOOTSTRAP_RESAMPLES = 100


class EvaluateSettings(Settings):
    ckpt: str | list[str] | None = define_setting(
        None,
        "A checkpoint, a vector file or hf:NAME for a Hugging Face transformer, or a [list] or glob of them (null: the "
        "newest finished checkpoint under checkpoints/).",
    )
    benchmarks: list[str] | None = define_setting(
        None,
        "A [list] of benchmark names or paths to custom files; all for every built-in one (null: a quick English set).",
    )
    experiment: Literal["paper"] | None = define_setting(
        None, "paper: sweep context windows and cosine ranges, and generate the paper's tables and figures."
    )
    data_dir: str | None = define_setting(
        None, "A directory with one subdirectory per benchmark (null: $MSEMB_DATA if set, otherwise download them)."
    )
    context_window: list[Annotated[int, Field(ge=1, le=1000)]] | None = define_setting(
        None, "In-vocabulary tokens on each side of a target, or a [list] (null: the model's window; 20 for hf:NAME)."
    )
    cosine_range: list[Literal["raw", "shift", "mirror"]] | None = define_setting(
        None, "Transform of a cosine d, or a [list]. raw: d. shift: (d + 1) / 2. mirror: |d|. (null: raw)."
    )
    as_printed: bool = define_setting(
        False, "Apply the extra factor 1/(K1 K2) in the paper's formulas for avg_sim_c and fake_sim."
    )
    columns: str | None = define_setting(
        None,
        "The header or column number of each role in custom benchmark files, as in {word:lemma,context:sentence,"
        "sense:label} (null: known headers).",
    )
    scale: list[float] | None = define_setting(
        None, "The [min,max] rating scale of custom benchmark files (null: unknown, so no mse or fake_sim)."
    )
    analogy_words: int = define_setting(
        30_000, "Restrict analogy questions and candidate answers to this many most frequent words.", ge=4
    )
    bootstrap: int = define_setting(
        1000, "Bootstrap resamples for confidence intervals and significance tests (0: skip both).", ge=0, le=10_000
    )
    objective: str | None = define_setting(
        None, "The score that ranks models: benchmark[/subset[/measure[/metric]]] (null: the first headline score)."
    )
    predictions: bool = define_setting(False, "Also write per-item predictions.")
    out: str | None = define_setting(None, "The output directory (null: a new one under results/).")
    overwrite: bool = define_setting(
        False, "Overwrite existing results in out. Otherwise they move to the subdirectory earlier-DATE."
    )
    device: str = define_setting("auto", "auto (a GPU if available), cpu, cuda, cuda:1, ...")
    encoding: str = define_setting("utf-8", "Text encoding of vector files and custom benchmark files.")
    ckpt_encoding: str | None = shared.CKPT_ENCODING
    max_words: int | None = shared.MAX_WORDS
    sense_separator: str | None = shared.SENSE_SEPARATOR
    oov: Literal["skip", "infer"] = define_setting(
        "skip", "Out-of-vocabulary words. skip: leave out their items. infer: infer vectors from character n-grams."
    )
    layers: list[int] | None = define_setting(
        None, "The layer of ckpt=hf:NAME, or a [list] to average. 0: the embeddings. -1: the last. (null: the last 4)."
    )
    context_encoder: Literal["auto", "transformer", "ridge"] = shared.CONTEXT_ENCODER


def resolve_evaluate_settings(overrides: Mapping[str, Any]) -> EvaluateSettings:
    """Combine, in increasing precedence, the defaults, the experiment's preset and `overrides`.

    Args:
        overrides: The values that the user set. A value of None is ignored.
    """
    overrides = {key: value for key, value in flatten_dict(overrides).items() if value is not None}
    # A mapping from Python or from a config file has been flattened to dotted keys.
    if column_keys := [key for key in overrides if key.startswith("columns.")]:
        overrides["columns"] = format_mapping({key.removeprefix("columns."): overrides.pop(key) for key in column_keys})
    settings = EvaluateSettings.from_dict(overrides, _PAPER_PRESET if overrides.get("experiment") == "paper" else {})
    parse_mapping("columns", settings.columns or "")
    if settings.scale and not (len(settings.scale) == 2 and settings.scale[0] < settings.scale[1]):
        raise MsembError(
            f"scale={format_setting_value(settings.scale)}: expected the lowest and then the highest possible score, "
            "as in scale=[0,10]"
        )
    if 0 < settings.bootstrap < _MIN_BOOTSTRAP_RESAMPLES:
        raise MsembError(
            f"bootstrap={settings.bootstrap}: too few resamples for a 95% interval; "
            f"use at least {_MIN_BOOTSTRAP_RESAMPLES}, or 0 for none"
        )
    if settings.experiment and settings.context_window:  # Tables show the first window.
        return settings.replace(context_window=sorted(settings.context_window, key=lambda size: size != PAPER_WINDOW))
    return settings
