"""An edit from end to end: validate it, change the words' senses, and write the new checkpoint."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from msemb.checkpoint import Checkpoint
from msemb.corpus import Corpus
from msemb.editing import output
from msemb.editing.label_files import read_word_labels
from msemb.editing.merging import compute_merged_senses
from msemb.editing.names import parse_names, resolve_sense_reference, update_names
from msemb.editing.occurrences import iter_word_occurrences
from msemb.editing.relabeling import label_by_clustering, label_by_examples
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.models.anchored.refit import LabeledContexts, refit_senses, sort_by_share
from msemb.models.anchored.rule import AnchoredRule
from msemb.models.contextual import state as transformer_state
from msemb.models.lexicon import Lexicon
from msemb.settings.edit import EditSettings
from msemb.settings.mappings import format_mapping, parse_mapping
from msemb.training.context_space import estimate_context_space
from msemb.training.row_training import SenseRowTrainer

logger = logging.getLogger(__name__)


class EditResult(NamedTuple):
    checkpoint: Checkpoint
    old_sense_counts: dict[int, int]
    """By the id of each edited word."""
    labels: dict[int, list[str | None]]
    """By word id: each new sense's label in the file `labels`, or None."""


def edit_senses(model: SenseVectors, values: Mapping[str, Any]) -> EditResult:
    """Apply the edit whose settings are the Python `values`. It is saved only if they include `out`."""
    values = {key: value for key, value in values.items() if value is not None}
    for key in ("names", "columns"):
        if isinstance(mapping := values.get(key), Mapping):
            values[key] = format_mapping({name: "" if value is None else value for name, value in mapping.items()})
        elif not isinstance(mapping, str | None):
            raise MsembError(f"{key}={mapping!r:.60}: expected a dict")
    if (merge := values.get("merge")) is not None:
        is_list = isinstance(merge, Iterable) and not isinstance(merge, str)
        values["merge"] = list(map(str, merge if is_list else [merge]))
    settings = EditSettings.from_dict(values)
    if load_keys := sorted(settings.explicit_keys & {"ckpt", "corpus"}):
        raise MsembError(f"{load_keys[0]}= selects the model to edit, so it belongs in msemb.load")
    settings.validate_operations()
    return apply_edit(model, settings)


def apply_edit(model: SenseVectors, settings: EditSettings, default_parent: Path | None = None) -> EditResult:
    """Return the edited checkpoint. `model` and its checkpoint are not modified.

    Args:
        model: The model to edit.
        settings: Settings that passed `validate_operations`.
        default_parent: If `settings.out` is None, the checkpoint goes to a new directory under this one. If both are
            None, nothing is saved.
    """
    source, model = _require_editable(model, settings), model.to(torch.device("cpu"))
    output.validate_output_directory(source, settings)
    word_ids = list(dict.fromkeys(map(model.require_word_id, settings.word or ())))
    names = parse_mapping("names", settings.names or "")
    if settings.names is not None and not names:
        raise MsembError(f"names={settings.names}: expected at least one name, as in names='{{0:finance}}'")
    lexicon, corpus = model.lexicon, None
    labels: dict[int, list[str | None]] = {}
    if settings.merge:
        lexicon, corpus = _merge_senses(model, word_ids[0], settings.merge, names)
    else:
        if settings.threshold is not None or settings.labels is not None:
            lexicon, labels = _relabel_words(model, source, settings, word_ids)
            word_ids, corpus = list(labels), model.corpus
        if names:
            entries = parse_names(replace(model, lexicon=lexicon), word_ids[0], names)
            new_names = update_names(lexicon.get_sense_names(word_ids[0]), entries)
            lexicon = lexicon.replace_sense_names({word_ids[0]: new_names})
    checkpoint = output.build_checkpoint(source, lexicon, settings, word_ids)
    if settings.merge or labels:
        output.replace_examples(checkpoint, word_ids, corpus)
    old_sense_counts = {word_id: int(model.lexicon.sense_counts[word_id]) for word_id in word_ids}
    return EditResult(output.save_checkpoint(checkpoint, settings, default_parent), old_sense_counts, labels)


def _require_editable(model: SenseVectors, settings: EditSettings) -> Checkpoint:
    if (checkpoint := model.checkpoint) is None:
        raise MsembError(f"{model.name} is a vector file, and only a checkpoint can be edited")
    if not checkpoint.summary.is_finished:
        raise MsembError(f"{model.name} is unfinished; finish its training with resume=true, and then edit it")
    if checkpoint.summary.is_diagnostic:
        raise MsembError(f"{model.name} was trained with pseudowords, so it can't be edited")
    changes_senses = (settings.merge, settings.threshold, settings.labels) != (None, None, None)
    if changes_senses and not isinstance(model.rule, AnchoredRule):
        raise MsembError(
            f"{model.name} has model={checkpoint.settings.model.name}, for which only names= can be edited; "
            "merge, threshold and labels need model=anchored (the default) or model=contextual"
        )
    if changes_senses and checkpoint.is_compact:
        raise MsembError(
            f"{model.name} is a compact checkpoint, for which only names= can be edited; "
            "edit the full checkpoint, and then export it again"
        )
    return checkpoint


def _merge_senses(
    model: SenseVectors, word_id: int, references: list[str], names: Mapping[str, str]
) -> tuple[Lexicon, Corpus | None]:
    """Return the new lexicon, and the corpus if it is available. The keys of `names` refer to the old senses."""
    senses = sorted({resolve_sense_reference(model, word_id, reference, "merge") for reference in references})
    if len(senses) < 2:
        raise MsembError(f"merge=[{','.join(references)}]: expected two or more distinct senses, as in merge=[0,2]")
    entries = parse_names(model, word_id, names)
    corpus: Corpus | None
    try:
        corpus, occurrences = model.corpus, next(iter_word_occurrences(model, [word_id]))
    except MsembError as error:
        logger.warning("The merged sense's classifier is estimated from its centroid alone, since %s", error)
        corpus = occurrences = None
    merged, old_to_new = compute_merged_senses(model.lexicon, word_id, senses, occurrences)
    new_names: list[str | None] = [None] * len(merged.token_counts)
    for sense, name in zip(old_to_new.tolist(), model.lexicon.get_sense_names(word_id), strict=True):
        new_names[sense] = new_names[sense] or name
    new_names = update_names(new_names, [(int(old_to_new[sense]), name) for sense, name in entries])
    lexicon = model.lexicon.replace_senses({word_id: merged}).replace_sense_names({word_id: new_names})
    if len(new_names) == 1:
        return transformer_state.remove_words(lexicon, [word_id]), corpus
    return transformer_state.merge_senses(lexicon, word_id, old_to_new), corpus


def _relabel_words(
    model: SenseVectors, source: Checkpoint, settings: EditSettings, word_ids: list[int]
) -> tuple[Lexicon, dict[int, list[str | None]]]:
    """Refit words at `settings.threshold` or from `settings.labels`. Return the lexicon, and `EditResult.labels`."""
    labels_by_word = {} if settings.labels is None else read_word_labels(model, settings, word_ids)
    space = estimate_context_space(model.corpus, model.rule.load_encoder(model.lexicon), model.lexicon.word_vectors)
    words, inventories = [], {}
    for occurrences in iter_word_occurrences(model, word_ids or list(labels_by_word)):
        word_id = occurrences.word_id
        if settings.threshold is None:
            relabeling = label_by_examples(model, occurrences, labels_by_word[word_id])
        else:
            max_senses = max(source.settings.model.senses, 2)
            relabeling = label_by_clustering(model, occurrences, space, settings.threshold, max_senses)
        context_ids, memberships, targets, inventory = relabeling
        words.append(LabeledContexts(word_id, context_ids, memberships, float(source.word_counts[word_id]), targets))
        inventories[word_id] = [inventory[index] for index in sort_by_share(memberships)[1].tolist()]
        if lost_names := set(model.lexicon.get_sense_names(word_id)) - {None, *(sense.name for sense in inventory)}:
            listing = ", ".join(sorted(map(repr, lost_names)))
            logger.warning("The new senses of %r replace those named %s.", model.words[word_id], listing)
    trainer = SenseRowTrainer(source.settings, source.words, source.word_counts, source.tensors)
    lexicon = trainer.train_sense_vectors(refit_senses(model.lexicon, words, space), words)
    lexicon = transformer_state.remove_words(lexicon, list(inventories)).replace_sense_names(
        {word_id: [sense.name for sense in inventory] for word_id, inventory in inventories.items()}
    )
    return lexicon, {word_id: [sense.label for sense in inventory] for word_id, inventory in inventories.items()}
