"""The settings of `msemb download`."""

from msemb.settings.schema import Settings, define_setting


class DownloadSettings(Settings):
    benchmarks: list[str] | None = define_setting(
        None, "A [list] of benchmark names; all for every built-in one (null: the default set of msemb evaluate)."
    )
    data_dir: str | None = define_setting(
        None, "The directory to fill, for msemb evaluate (null: $MSEMB_DATA if set, otherwise the cache)."
    )
