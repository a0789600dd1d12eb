"""Sense names, and references to senses by id or name."""

from collections.abc import Mapping, Sequence

from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.files.delimited import parse_number
from msemb.models.lexicon import fold_sense_name

MAX_NAME_LENGTH = 100
_JOINERS = dict.fromkeys(map(ord, "\u200c\u200d"))
"""Persian and Indic words contain these, although they are not printable."""


def validate_name(name: str, location: str) -> None:
    """Raise `MsembError`, prefixed with `location`, unless `word#name` is a label that can't be taken for an id."""
    if parse_number(name) is not None or name.isdecimal():
        raise MsembError(f'{location}: the sense name "{name}" is a number, which would be read as a sense id')
    if "#" in name or not name.translate(_JOINERS).isprintable() or len(name) > MAX_NAME_LENGTH:
        raise MsembError(
            f"{location}: expected a sense name of at most {MAX_NAME_LENGTH} printable characters and no #, "
            f"found {name!r:.120}"
        )


def remove_word_prefix(model: SenseVectors, word_id: int, label: str) -> str:
    """Return `label` without the prefix `word#`, if it has that of `word_id`."""
    word, _, suffix = label.rpartition("#")
    return suffix if suffix and word and model.find_word_id(word) == word_id else label


def resolve_sense_reference(model: SenseVectors, word_id: int, reference: str, setting: str) -> int:
    """Return the sense of `word_id` whose id or name is `reference`, a part of the value of `setting`."""
    names, reference = model.lexicon.get_sense_names(word_id), remove_word_prefix(model, word_id, reference)
    ids = {str(sense): sense for sense in range(len(names))}
    sense = ids.get(reference, model.lexicon.find_sense_id(word_id, reference))
    if sense is None:
        listing = ", ".join(f"{sense} ({name})" if name else str(sense) for sense, name in enumerate(names))
        raise MsembError(f"{setting}: {model.words[word_id]!r} has no sense {reference!r}; its senses are {listing}")
    return sense


def parse_names(model: SenseVectors, word_id: int, names: Mapping[str, str]) -> list[tuple[int, str | None]]:
    """Return (sense id, name) for each entry of the setting `names`. An empty name becomes None."""
    entries = []
    for reference, text in names.items():
        if name := " ".join(text.split()):
            validate_name(name, "names")
        entries.append((resolve_sense_reference(model, word_id, reference, "names"), name or None))
    return entries


def update_names(names: Sequence[str | None], entries: Sequence[tuple[int, str | None]]) -> list[str | None]:
    """Return `names` with `entries` applied. No sense may get two names, and no two senses one."""
    name_by_sense = dict(entries)
    for sense, name in entries:
        if name != name_by_sense[sense]:
            raise MsembError(f"names: {name!r} and {name_by_sense[sense]!r} are two names for the same sense")
    updated = [name_by_sense.get(sense, name) for sense, name in enumerate(names)]
    folded = [fold_sense_name(name) for name in updated if name]
    if repeated := [name for name in updated if name and folded.count(fold_sense_name(name)) > 1]:
        raise MsembError(f"names: two senses would be named {repeated[0]!r}; to make them one sense, use merge=")
    return updated
