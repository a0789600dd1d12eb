"""`msemb report`."""

from collections.abc import Sequence

from msemb.cli.model_loading import load_model
from msemb.cli.runtime import run_command
from msemb.settings.commands import ReportSettings


def main(argv: Sequence[str]) -> None:
    run_command("report", ReportSettings, _write_report, argv)


def _write_report(settings: ReportSettings) -> None:
    model = load_model(settings, settings.out)
    from msemb.api import write_report

    write_report(model, settings)
    notice = " It contains sentences from the corpus; examples=false omits them." if settings.examples else ""
    print(f"Wrote {settings.out}.{notice}")
