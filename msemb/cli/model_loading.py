"""Loading of the model that a command's `ckpt` names."""

from typing import TYPE_CHECKING

from msemb.cli.runtime import freeze_new_objects
from msemb.files import validate_not_input
from msemb.settings.commands import CheckpointSettings

if TYPE_CHECKING:
    from msemb.inference import Model


def load_model(settings: CheckpointSettings, out: str | None) -> "Model":
    """Load `settings.ckpt`, and check that the command's output `out` is not a file of that model or its corpus."""
    with freeze_new_objects():
        from msemb.inference import load

        model = load(settings.ckpt, **settings.get_load_options())
    validate_not_input(out, model.list_source_files())
    return model
