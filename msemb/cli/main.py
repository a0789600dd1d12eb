"""The `msemb` entry point, which dispatches to one module per subcommand."""

import importlib
import sys

from msemb import __version__

COMMANDS = {
    "train": "Train a model on plain text.",
    "evaluate": "Score checkpoints or vector files on benchmarks.",
    "senses": "Show a word's senses, or list the most ambiguous words.",
    "compare": "Compare sense shares across time or groups, and rank the words that changed.",
    "tag": "Tag each word of a text with its sense.",
    "edit": "Merge, name, split or relabel a word's senses, in a new checkpoint.",
    "export": "Export a compact model, or the vectors in another tool's format.",
    "report": "Write a single-page HTML report on a model.",
    "download": "Download benchmarks, for use on a machine with no network.",
    "cache": "List the corpus cache, or empty it.",
}


def main() -> None:
    command = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if command in COMMANDS:
        importlib.import_module(f"msemb.cli.{command}").main(sys.argv[2:])
    elif command == "--version":
        print(f"msemb {__version__}")
    elif command in ("--help", "-h", "help"):
        print("Usage: msemb COMMAND [key=value ...]\n")
        print("\n".join(f"  {name:10}{description}" for name, description in COMMANDS.items()))
        print("\n`msemb COMMAND --help` explains its settings.")
    else:
        sys.exit(f"error: unknown command {command!r}; expected one of {', '.join(COMMANDS)}")
