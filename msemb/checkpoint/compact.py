"""The contents of a compact checkpoint: only the tensors that inference needs, with the large ones quantized."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from torch import Tensor

from msemb.checkpoint import schema, storage
from msemb.checkpoint.schema import add_prefix, select_by_prefix
from msemb.checkpoint.validation import translate_load_errors, validate_lexicon_tensors
from msemb.corpus import Tokenizer
from msemb.models import Lexicon
from msemb.models.contextual.state import NO_SUBSTITUTE, WordClassifiers
from msemb.quantization import quantize_rows

_WORD_TABLE_KEYS = (schema.WORD_VECTORS_KEY, "lexicon.global_vectors", "lexicon.extras.wide")
_SENSE_TABLE_KEYS = (schema.SENSE_VECTORS_KEY, "lexicon.centres", "lexicon.extras.scorers")
_POSITIONAL_TABLE_KEY = "lexicon.extras.near"
_QUANTIZED_KEYS = (*_WORD_TABLE_KEYS, *_SENSE_TABLE_KEYS, _POSITIONAL_TABLE_KEY)
# Truncation preserves word ids and sense rows, so a tensor that is not listed here remains valid.
_PER_WORD_KEYS = (
    *_WORD_TABLE_KEYS,
    schema.WORD_COUNTS_KEY,
    schema.STORED_SENSE_COUNTS_KEY,
    schema.EXAMPLE_END_OFFSETS_KEY,
    "lexicon.extras.examined",
    "lexicon.extras.word_weights",
)
_PER_SENSE_KEYS = (*_SENSE_TABLE_KEYS, "lexicon.counts", "lexicon.extras.biases")


class ImportedVectors(NamedTuple):
    """A compact checkpoint of imported vectors, which have no training settings, counts or corpus."""

    words: list[str]
    lexicon: Lexicon
    tokenizer: Tokenizer

    @classmethod
    def from_files(cls, files: storage.CheckpointFiles, directory: Path) -> "ImportedVectors":
        with translate_load_errors(directory):
            tokenizer = schema.ImportedSummary.model_validate(files.summary).tokenizer
            validate_lexicon_tensors(files.tensors, len(files.words))
        lexicon = Lexicon.from_state_dict(select_by_prefix(schema.LEXICON_PREFIX, files.tensors))
        return cls(files.words, lexicon, tokenizer)

    def save(self, directory: Path, word_count: int, overwrite: bool) -> None:
        """Write the first `word_count` words to `directory`."""
        tensors = add_prefix(schema.LEXICON_PREFIX, self.lexicon.state_dict())
        summary = schema.ImportedSummary(vocabulary=word_count, tokenizer=self.tokenizer).model_dump()
        with storage.lock_directory(directory, overwrite=overwrite):
            tensors = build_compact_tensors(tensors, word_count)
            storage.write_checkpoint_files(directory, summary, self.words[:word_count], tensors)


def has_imported_vectors(summary: Mapping[str, Any]) -> bool:
    """Return whether the unvalidated `summary` is an `ImportedSummary`."""
    return summary.get(storage.COMPACT_KEY) is True and summary.get("settings") is None


def build_compact_tensors(tensors: Mapping[str, Tensor], word_count: int) -> dict[str, Tensor]:
    """Return the compact form of a finished checkpoint's `tensors`, for its first `word_count` words."""
    compact_tensors = {key: tensor for key, tensor in tensors.items() if key not in schema.SKIPGRAM_VECTOR_KEYS}
    if word_count < len(tensors[schema.WORD_VECTORS_KEY]):
        compact_tensors = _truncate_vocabulary(compact_tensors, word_count)
    # A tensor with several keys remains one object, so that it is stored once.
    tables = {id(tensor): tensor for key, tensor in compact_tensors.items() if key in _QUANTIZED_KEYS}
    quantized_tables = {table_id: quantize_rows(table) for table_id, table in tables.items()}
    return {key: quantized_tables.get(id(tensor), tensor) for key, tensor in compact_tensors.items()}


def _truncate_vocabulary(tensors: dict[str, Tensor], word_count: int) -> dict[str, Tensor]:
    lexicon = Lexicon.from_state_dict(select_by_prefix(schema.LEXICON_PREFIX, tensors))
    lexicon = lexicon.replace_sense_names({word_id: () for word_id in lexicon.sense_names if word_id >= word_count})
    if (classifiers := WordClassifiers.from_lexicon(lexicon)) is not None:
        classifiers = classifiers.select_words(classifiers.word_ids < word_count)
        substitute_ids = classifiers.substitute_ids.masked_fill(classifiers.substitute_ids >= word_count, NO_SUBSTITUTE)
        lexicon = classifiers._replace(substitute_ids=substitute_ids).store_in(lexicon)
    tensors = {key: tensor for key, tensor in tensors.items() if not key.startswith(schema.LEXICON_PREFIX)}
    tensors |= add_prefix(schema.LEXICON_PREFIX, lexicon.state_dict())

    row_counts = dict.fromkeys(_PER_WORD_KEYS, word_count)
    row_counts |= dict.fromkeys(_PER_SENSE_KEYS, int(lexicon.sense_offsets[word_count]))
    if schema.EXAMPLE_TEXT_KEY in tensors:
        row_counts[schema.EXAMPLE_TEXT_KEY] = int(tensors[schema.EXAMPLE_END_OFFSETS_KEY][word_count - 1])
    truncated = {id(tensor): tensor[: row_counts[key]].clone() for key, tensor in tensors.items() if key in row_counts}
    if (table := tensors.get(_POSITIONAL_TABLE_KEY)) is not None and word_count < len(table) - 1:
        truncated[id(table)] = table[[*range(word_count), -1]]  # The last row is for padding.
    return {key: truncated.get(id(tensor), tensor) for key, tensor in tensors.items()}
