"""Time senses, report, compare, edit, export and phrases, as commands and as Python calls.

    python benchmarks/feature_speed.py CHECKPOINT --word bank --group-by year --text wiki16.txt

Each measurement is a new process, so both interfaces include the imports and the loading of the model. "Call" is the
Python call alone. `compare` needs --group-by, and the rows that train need --text.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from _common import TRAIN_SCRIPT, create_argument_parser, format_overrides, measure_command, print_table

PYTHON_PROGRAM = """
import json, sys, time
import msemb
checkpoint, settings = sys.argv[1], json.loads(sys.argv[2])
model = None if "corpus" in settings else msemb.load(checkpoint)
train = msemb.train if model is None else None
start = time.process_time()
{call}
print(time.process_time() - start)
"""
PYTHON_CALLS = {
    "senses": "repr(model.senses(**settings))",
    "report": "msemb.report(model, **settings)",
    "compare": "str(model.compare_groups(**settings))",
    "edit": "model.edit_senses(**settings)",
    "export": "model.export(settings.pop('out'), **settings)",
    "train": "train(**settings)",
}
TRAIN_SETTINGS = {"model": "skipgram", "dim": 16, "epochs": 1, "threads": 1}
"""Training is as short as possible, so that the cost of phrases is visible."""


def list_operations(arguments: Any) -> dict[str, tuple[str, dict[str, Any]]]:
    """Return the command and the settings of each operation that `arguments` allow, by name."""
    operations = {
        "senses": ("senses", {"word": arguments.word}),
        "report": ("report", {}),
        "edit": ("edit", {"word": arguments.word, "threshold": 0.7}),
        "export": ("export", {"format": "word2vec"}),
        "export-compact": ("export", {"format": "compact"}),
    }
    if arguments.group_by:
        settings = {"group_by": arguments.group_by, "bin_width": arguments.bin_width, "word": arguments.word}
        operations["compare"] = ("compare", settings)
    if arguments.text:
        operations["no-phrases"] = ("train", TRAIN_SETTINGS | {"corpus": arguments.text})
        operations["phrases"] = ("train", TRAIN_SETTINGS | {"corpus": arguments.text, "phrases": "auto"})
    return {name: operation for name, operation in operations.items() if name in (arguments.operations or [name])}


def measure_operation(checkpoint: str, command: str, settings: dict[str, Any], interface: str) -> dict[str, float]:
    with TemporaryDirectory() as directory:
        environment = {}
        if command != "senses":
            settings = settings | {"out": str(Path(directory, "out"))}
        if command == "train":  # Otherwise a later interface would find the phrases in the cache.
            environment["MSEMB_CACHE"] = Path(directory, "cache")
        overrides = format_overrides(settings if command == "train" else settings | {"ckpt": checkpoint})
        argv = {
            "command": ["-m", "msemb", command, *overrides],
            "script": [TRAIN_SCRIPT, *overrides],
            "python": ["-c", PYTHON_PROGRAM.format(call=PYTHON_CALLS[command]), checkpoint, json.dumps(settings)],
        }[interface]
        measurement = measure_command([sys.executable, *argv], **environment)
    row = {"Wall, s": measurement.seconds, "CPU, s": measurement.cpu_seconds, "Peak MB": measurement.peak_megabytes}
    return row | ({"Call, CPU s": float(measurement.output.split()[-1])} if interface == "python" else {})


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("checkpoint", help="a full checkpoint of the default model, whose corpus is available")
    parser.add_argument("--word", default="bank", help="a word with several senses")
    parser.add_argument("--group-by", help="a field of the training corpus's records")
    parser.add_argument("--bin-width", default="10")
    parser.add_argument("--text", help="a corpus on which to train with and without phrases=auto")
    parser.add_argument("--operations", nargs="+", help="the rows to measure (default: all)")
    interfaces = ["command", "script", "python"]
    parser.add_argument("--interfaces", nargs="+", choices=interfaces, default=interfaces)
    arguments = parser.parse_args()
    print_table(
        {"Operation": name, "Interface": interface}
        | measure_operation(arguments.checkpoint, command, settings, interface)
        for name, (command, settings) in list_operations(arguments).items()
        for interface in arguments.interfaces
        if interface != "script" or command == "train"
    )


if __name__ == "__main__":
    main()
