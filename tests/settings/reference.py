"""Write docs/settings.md from the settings' own help: python -m tests.settings.reference"""

import math
from pathlib import Path

from msemb.cli.arguments import show_value
from msemb.settings import TrainSettings, commands, describe, model_names
from msemb.settings.evaluate import EvaluateSettings
from msemb.settings.train import preset

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
SCHEMAS = {
    "train": TrainSettings,
    "evaluate": EvaluateSettings,
    "senses": commands.SensesSettings,
    "tag": commands.TagSettings,
    "export": commands.ExportSettings,
    "report": commands.ReportSettings,
}
OPENING = """\
<!-- Written by `python -m tests.settings.reference` from msemb/settings/ and configs/. -->
# Settings

Every command takes `key=value` arguments, and `--help` prints its table below. `train.py` and `evaluate.py` are
`msemb train` and `msemb evaluate`. In Python, the same keys are keyword arguments.

| To give | Type |
|---|---|
| A path or a word | As it is, with your shell's quoting: `corpus="my texts/a=1.txt"`, `word=2020` |
| A list | `'benchmarks=[scws,men]'`. An item with a comma goes in double quotes. |
| Nothing, where the default is `null` | `key=`. For a number `key=null` works too; for text it is a word. |

An unknown key or a value out of range is refused before any work starts.
"""


def allowed(limits):
    if limits["choices"]:
        return ", ".join(f"`{choice}`" for choice in limits["choices"])
    if limits["high"] < math.inf:
        return f"{limits['low']:,} to {limits['high']:,}"
    return f"from {limits['low']}" if limits["low"] > -math.inf else ""


def changes(values):
    return ", ".join(f"`{key}={show_value(value)}`" for key, value in values.items() if key != "model.name")


def page():
    lines = [OPENING]
    for command, schema in SCHEMAS.items():
        lines += [f"## `msemb {command}`\n", "| Setting | Default | Allowed | Meaning |", "|---|---|---|---|"]
        for key, field in describe(schema):
            meaning = field.metadata["help"].replace("|", r"\|").replace("<", r"\<")
            lines.append(f"| `{key}` | `{show_value(field.default)}` | {allowed(field.metadata)} | {meaning} |")
        lines.append("")
    presets = {f"model={name}": preset(f"model/{name}") for name in model_names()} | {"corpus=sample": preset("sample")}
    lines += [
        "## Presets\n",
        "A model changes some defaults, and the sample changes more. What you type wins over both.\n",
    ]
    lines += ["| Choice | Changes |", "|---|---|"]
    lines += [f"| `{choice}` | {changes(values)} |" for choice, values in presets.items() if changes(values)]
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
