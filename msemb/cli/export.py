"""`msemb export`."""

from collections.abc import Sequence

from msemb.cli.model_loading import load_model
from msemb.cli.runtime import run_command
from msemb.errors import MsembError
from msemb.settings.commands import ExportSettings


def main(argv: Sequence[str]) -> None:
    run_command("export", ExportSettings, _export_vectors, argv)


def _export_vectors(settings: ExportSettings) -> None:
    if not settings.out:
        raise MsembError("out is required: set the output file, as in out=vectors.txt")
    model = load_model(settings, settings.out)
    # A vector file was already truncated when it was loaded.
    max_words = None if model.is_imported and settings.format != "compact" else settings.max_words
    model.export(settings.out, settings.format, settings.vectors, settings.overwrite, max_words=max_words)
    print(f"Wrote {model.name} to {settings.out}.")
