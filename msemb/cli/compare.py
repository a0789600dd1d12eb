"""`msemb compare`."""

import logging
from collections.abc import Sequence

from msemb.cli.model_loading import load_model
from msemb.cli.runtime import run_command
from msemb.files import create_timestamped_directory
from msemb.settings.compare import CompareSettings

logger = logging.getLogger(__name__)

_DEFAULT_PARENT_DIRECTORY = "results"


def main(argv: Sequence[str]) -> None:
    run_command("compare", CompareSettings, _compare_groups, argv)


def _compare_groups(settings: CompareSettings) -> None:
    model = load_model(settings, None)
    from msemb.comparison import run_comparison

    comparison = run_comparison(model, settings.corpus, settings)
    out = settings.out or create_timestamped_directory(_DEFAULT_PARENT_DIRECTORY, "comparison")
    paths = comparison.save(out, settings.overwrite)
    print(comparison, flush=True)
    hint = "" if settings.word else " Add word=WORD for a figure and examples."
    logger.info("\nWrote %s in %s.%s", ", ".join(path.name for path in paths), out, hint)
