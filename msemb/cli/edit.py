"""`msemb edit`."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msemb.cli.model_loading import load_model
from msemb.cli.runtime import run_command
from msemb.settings.edit import EditSettings

if TYPE_CHECKING:
    from msemb.editing.editor import EditResult

_MAX_DESCRIBED_WORDS = 20
_NEIGHBOR_COUNT = 6


def main(argv: Sequence[str]) -> None:
    run_command("edit", EditSettings, _edit_checkpoint, argv)


def _edit_checkpoint(settings: EditSettings) -> None:
    settings.validate_operations()
    model = load_model(settings, settings.out)
    from msemb.editing.editor import apply_edit
    from msemb.inference.loading import DEFAULT_CHECKPOINT_DIRECTORY

    result = apply_edit(model, settings, DEFAULT_CHECKPOINT_DIRECTORY)
    _print_senses(result)
    directory, word = str(result.checkpoint.directory), model.words[next(iter(result.old_sense_counts))]
    command = shlex.join(["msemb", "senses", f"ckpt={directory}", f"word={word}"])
    print(f"Wrote {directory}. To read examples, run: {command}")


def _print_senses(result: "EditResult") -> None:
    import torch

    from msemb.analysis.glosses import find_gloss_neighbors
    from msemb.inference import Model

    model = Model.from_checkpoint(result.checkpoint)
    for word_id, old_count in list(result.old_sense_counts.items())[:_MAX_DESCRIBED_WORDS]:
        word, names = model.words[word_id], model.lexicon.get_sense_names(word_id)
        print(
            f"{word}: {len(names)} sense{'s' * (len(names) > 1)}" + f" ({old_count} before)" * (old_count != len(names))
        )
        word_ids = torch.full((len(names),), word_id)
        shares = model.lexicon.compute_sense_shares(word_ids)[0].tolist()
        labels = result.labels.get(word_id) or [None] * len(names)
        titles = [name or (f"label {label}" if label else "") for name, label in zip(names, labels, strict=True)]
        for sense, neighbors in enumerate(
            find_gloss_neighbors(model, word_ids, torch.arange(len(names)), _NEIGHBOR_COUNT)
        ):
            title = f"{word}#{sense} {titles[sense]:{max(map(len, titles))}}"
            print(f"  {title} {shares[sense]:6.1%}  {', '.join(neighbor.word for neighbor in neighbors)}")
    if (remaining_count := len(result.old_sense_counts) - _MAX_DESCRIBED_WORDS) > 0:
        print(f"{remaining_count:,} more words were edited.")
