"""The settings of `msemb compare` and `Model.compare_groups`."""

from typing import Any, Literal

from msemb.settings import shared
from msemb.settings.commands import ModelCommandSettings
from msemb.settings.schema import define_setting


class CompareSettings(ModelCommandSettings):
    corpus: str | list[str] | None = define_setting(
        None, "A file, directory, glob or [list], in any corpus format (null: the model's training corpus)."
    )
    overwrite: bool = define_setting(False, "Replace the files of a previous comparison in out.")
    group_by: str | None = define_setting(
        None,
        "A field or column of the records; or source (each item of corpus=[a,b]), directory or file. "
        "field:NAME always selects a field (null: source).",
    )
    bin_width: str | None = define_setting(
        None,
        "Bin numbers, or the years of dates, by this width: 10 gives decades. Dates also take decade, year, quarter, "
        "month and day (null: one group per value).",
    )
    word: list[str] | None = define_setting(None, "The word, or a [list], for which to write figures and examples.")
    out: str | None = define_setting(None, "The output directory (null: a new directory under results/).")
    top: int = define_setting(20, "Maximum number of significantly changed words to print.", ge=0)
    examples: int = define_setting(3, "Examples per sense and group of each word, in examples.csv.", ge=0, le=1000)
    resample: Literal["auto", "document", "file", "passage"] = define_setting(
        "auto",
        "The independent unit of the intervals and the test. auto: document; but file if the groups consist of many "
        "files, and passage if they consist of one document.",
    )
    seed: int = define_setting(0, "Random seed of the intervals, the test and the examples.", ge=0)
    unit: Literal["auto", "line", "paragraph"] | None = define_setting(
        None, "The text unit that bounds context windows, as in msemb tag."
    )
    text_field: str | None = shared.TEXT_FIELD
    context_encoder: Literal["ridge", "transformer"] = define_setting(
        "ridge", "model=contextual: what disambiguates its words. transformer is far slower."
    )

    def get_load_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `msemb.load`, for which `corpus` would be the training corpus."""
        return super().get_load_options() | {"corpus": None}
