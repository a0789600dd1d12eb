"""Reads a `word, context, sense` file into each word's inventory of senses."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from msemb.editing.names import remove_word_prefix, validate_name
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.embeddings.targets import Context
from msemb.errors import MsembError, UnknownWordError
from msemb.evaluation.datasets.user_files import UserFile
from msemb.files import expand_home
from msemb.files.delimited import parse_number
from msemb.models.lexicon import fold_sense_name
from msemb.settings.edit import EditSettings
from msemb.settings.mappings import parse_mapping

logger = logging.getLogger(__name__)

MAX_LABELS_PER_WORD = 64


class InventorySense(NamedTuple):
    label: str | None
    """As in the file; None for a sense that is kept from the model."""
    name: str | None
    old_sense: int | None
    """The model's sense that the label refers to, if any."""


class WordLabels(NamedTuple):
    """One word's labeled, non-empty contexts."""

    context_ids: Tensor
    """`[n, 2 * width]`."""
    senses: Tensor
    """`[n]`: indices into `inventory`."""
    inventory: list[InventorySense]
    """The labeled senses, and then the kept ones."""


class _LabeledRow(NamedTuple):
    location: str
    context: Context
    label: str


def read_word_labels(model: SenseVectors, settings: EditSettings, word_ids: Sequence[int]) -> dict[int, WordLabels]:
    """Return the labels in `settings.labels` by word id: those of `word_ids`, or all if that is empty."""
    assert settings.labels is not None
    file = UserFile(expand_home(settings.labels), settings.encoding, parse_mapping("columns", settings.columns or ""))
    rows_by_word: defaultdict[int, list[_LabeledRow]] = defaultdict(list)
    for instance, (line_number, label) in zip(file.parse_instances(), file.get_sense_labels(), strict=True):
        location = f"{settings.labels}, line {line_number}"
        try:
            word_id = model.find_word_id(instance.word) if word_ids else model.require_word_id(instance.word)
        except UnknownWordError as error:
            raise UnknownWordError(f"{location}: {error}") from None
        rows_by_word[word_id].append(_LabeledRow(location, instance.context, label))
    for word_id in word_ids:
        if word_id not in rows_by_word:
            raise MsembError(f"{settings.labels} has no row for word={model.words[word_id]}")
    is_concordance = file.get_predicted_labels() is not None
    return {
        word_id: _build_word_labels(model, word_id, rows_by_word[word_id], is_concordance, settings.keep_senses)
        for word_id in word_ids or rows_by_word
    }


def _build_word_labels(
    model: SenseVectors, word_id: int, rows: list[_LabeledRow], is_concordance: bool, keep_senses: bool | None
) -> WordLabels:
    word, old_names = model.words[word_id], model.lexicon.get_sense_names(word_id)
    row_senses = [_parse_label(model, word_id, row) for row in rows]
    keys = [fold_sense_name(sense.label or "") if sense.old_sense is None else sense.old_sense for sense in row_senses]
    index_by_key = {key: index for index, key in enumerate(dict.fromkeys(keys))}
    if len(index_by_key) > MAX_LABELS_PER_WORD:
        raise MsembError(
            f"{rows[0].location}: {word!r} has {len(index_by_key):,} distinct labels, expected at most "
            f"{MAX_LABELS_PER_WORD}; if that is the wrong column, set columns="
        )
    first_indices = list(map(keys.index, index_by_key))
    inventory = [row_senses[index] for index in first_indices]
    if keep_senses is None:
        keep_senses = len(inventory) == 1 and not is_concordance
    if keep_senses:
        inventory += [InventorySense(None, name, old) for old, name in enumerate(old_names) if old not in index_by_key]
    elif not is_concordance:  # In a new inventory, a number is only a label, so it must not inherit a name.
        inventory = [
            sense._replace(name=None) if parse_number(sense.label or "") is not None else sense for sense in inventory
        ]

    batch = model.build_context_batch([model.encode_context(*row.context) for row in rows])
    senses, has_context = torch.tensor([index_by_key[key] for key in keys]), batch.has_context
    for sense, index in enumerate(first_indices):
        if not has_context[senses == sense].any():
            raise MsembError(
                f'{rows[index].location}: no context of {word!r} labeled "{rows[index].label}" has another word that '
                "the model knows; give whole sentences"
            )
    if empty_indices := (~has_context).nonzero()[:, 0].tolist():
        message = "%s: skipped, since the context of %r has no known word (%d such rows in all)"
        logger.warning(message, rows[empty_indices[0]].location, word, len(empty_indices))
    return WordLabels(batch.word_ids[has_context], senses[has_context], inventory)


def _parse_label(model: SenseVectors, word_id: int, row: _LabeledRow) -> InventorySense:
    """A label is a number, which a spreadsheet may write as `1.0`, or a name. Either may have the prefix `word#`."""
    label, old_names = remove_word_prefix(model, word_id, row.label), model.lexicon.get_sense_names(word_id)
    if (number := parse_number(label)) is None:
        validate_name(label, row.location)
        old_sense = model.lexicon.find_sense_id(word_id, label)
    else:
        label = str(int(number)) if number.is_integer() else label
        old_sense = int(number) if number in range(len(old_names)) else None
    if old_sense is not None:
        return InventorySense(label, old_names[old_sense], old_sense)
    return InventorySense(label, label if number is None else None, None)
