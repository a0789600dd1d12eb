"""The in-memory form of a checkpoint, finished or not: reading, validating and saving it."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path, PureWindowsPath

import torch
from torch import Tensor

from msemb.checkpoint import paths, schema, storage
from msemb.checkpoint.compact import ImportedVectors, build_compact_tensors, has_imported_vectors
from msemb.checkpoint.phrase_storage import abridge_phrases, pack_phrases, restore_phrases
from msemb.checkpoint.schema import Stage, Summary, add_prefix, select_by_prefix
from msemb.checkpoint.validation import (
    InvalidContentError,
    require_keys,
    translate_load_errors,
    validate_lexicon_tensors,
    validate_word_tensors,
)
from msemb.corpus import locations
from msemb.corpus.loading import read_matching_corpus
from msemb.corpus.sources import CorpusSource
from msemb.errors import MsembError
from msemb.files.atomic import is_same_file
from msemb.models import Lexicon, Network, make_rule
from msemb.settings.train import AUTO_PHRASES, TrainSettings

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Checkpoint:
    stage: Stage
    summary: Summary
    words: list[str]
    tensors: dict[str, Tensor]
    """By stored key. `schema` lists the keys that each stage has."""
    directory: Path | None
    """None if the run wasn't saved."""
    storage_index: storage.StorageIndex | None = None
    """The data files in `directory` that hold `words` and `tensors`."""
    _absolute_directory: Path | None = field(init=False)

    def __post_init__(self) -> None:
        self._absolute_directory = self.directory and self.directory.absolute()  # The working directory may change.

    @property
    def settings(self) -> TrainSettings:
        return self.summary.settings

    @property
    def lexicon(self) -> Lexicon:
        """The model's tensors. In `Stage.TRAINING_VECTORS`, only `load_checkpoint` provides them."""
        return Lexicon.from_state_dict(select_by_prefix(schema.LEXICON_PREFIX, self.tensors))

    @property
    def word_counts(self) -> Tensor:
        return self.tensors[schema.WORD_COUNTS_KEY]

    @property
    def pseudoword_pairs(self) -> Tensor | None:
        """`[pair_count, 3]`, as in `Pseudowords.pairs`; None unless the checkpoint is diagnostic."""
        return self.tensors.get(schema.PSEUDOWORD_PAIRS_KEY)

    @property
    def is_compact(self) -> bool:
        return self.summary.is_compact

    def to_compact(self, word_count: int) -> "Checkpoint":
        """Return the unsaved compact form of this finished checkpoint, with its first `word_count` words."""
        tensors = build_compact_tensors(self.tensors, word_count)
        checkpoint = Checkpoint(self.stage, self.summary, self.words[:word_count], tensors, None)
        lexicon = checkpoint.lexicon
        changes = {
            "is_compact": True,
            "vocab_size": word_count,
            "split_word_count": int(lexicon.is_polysemous.sum()),
            "largest_share": lexicon.compute_mean_largest_share(),
        }
        checkpoint.summary = self.summary.model_copy(update=changes)
        # These scores were measured on the full model. Unset fields are not stored.
        checkpoint.summary.benchmark_scores = checkpoint.summary.objective_score = None
        checkpoint.summary.model_fields_set.difference_update({"benchmark_scores", "objective_score"})
        return checkpoint

    def set_corpus(self, source: CorpusSource) -> None:
        """Use `source` as the training corpus from here on. Raises `MsembError` unless it has the same fingerprint."""
        self.summary.corpus_origin = read_matching_corpus(self.summary.corpus_origin, source).origin

    def list_source_files(self) -> list[Path]:
        """Return the checkpoint's own files, and those that it was trained from. Some may not exist."""
        files = [path for candidate in locations.iter_candidate_paths(self.summary.corpus_origin) for path in candidate]
        if self.settings.model.words:
            files.append(Path(self.settings.model.words))
        if self.settings.phrases and self.settings.phrases != AUTO_PHRASES:
            files.append(Path(self.settings.phrases))
        if self._absolute_directory and self.storage_index:
            files += storage.list_checkpoint_files(self._absolute_directory, self.storage_index)
        return files

    def save(self, directory: Path, overwrite: bool = False) -> None:
        """Lock `directory` and write the checkpoint to it. An existing checkpoint is an error unless `overwrite`."""
        with storage.lock_directory(directory, overwrite=overwrite):
            self.write_files(directory)

    def write_files(self, directory: Path) -> None:
        """Write the checkpoint to `directory`, whose lock the caller holds."""
        hints = paths.create_hints(self.settings, self.summary.corpus_origin, directory)
        summary, tensors = abridge_phrases(self.summary.to_dict()), self.tensors | pack_phrases(self.summary.tokenizer)
        index = storage.write_checkpoint_files(directory, summary, self.words, tensors, hints)
        if self._absolute_directory and is_same_file(directory, self._absolute_directory):
            self.storage_index = index

    def save_summary(self) -> None:
        """Atomically update the summary in `self.directory`, if there is one, without rewriting the tensors."""
        if self.directory is None:
            return
        with storage.lock_directory(self.directory, overwrite=True):
            index = self.storage_index
            if index and index.has_portable_data and storage.has_data_files(self.directory, index):
                index.corpus_hints = paths.create_hints(self.settings, self.summary.corpus_origin, self.directory)
                storage.replace_manifest(self.directory, abridge_phrases(self.summary.to_dict()), index)
            else:  # The data files hold absolute paths, or another writer has replaced them.
                self.write_files(self.directory)


def read_checkpoint(directory: Path) -> Checkpoint:
    """Read and validate the full checkpoint in `directory`, with its tensors as they were saved."""
    files = storage.read_checkpoint_files(directory)
    if files.summary.get(storage.COMPACT_KEY):
        raise MsembError(
            f"{directory} is a compact model, which has no training state; resume= or init= needs the full checkpoint "
            "that it was exported from"
        )
    return _parse_checkpoint(files, directory)


def _parse_checkpoint(files: storage.CheckpointFiles, directory: Path) -> Checkpoint:
    with translate_load_errors(directory):
        summary = Summary.from_dict(restore_phrases(files.summary, files.tensors))
        stored_origin = locations.strip_local_paths(summary.corpus_origin)
        summary.settings, summary.corpus_origin = paths.restore_paths(
            summary.settings, stored_origin, files.storage_index.corpus_hints, directory
        )
        if schema.EXAMPLE_TEXT_KEY in files.tensors and not files.storage_index.has_portable_data:
            files.tensors.update(_rename_example_files(files.tensors, stored_origin, summary.corpus_origin))
        stage = _get_saved_stage(summary, files.tensors)
        checkpoint = Checkpoint(stage, summary, files.words, files.tensors, directory, files.storage_index)
        _validate_tensors(checkpoint)
    return checkpoint


def load_checkpoint(directory: Path) -> Checkpoint | ImportedVectors:
    """Read the checkpoint in `directory` for inference. An unfinished one gives the model as of its last save."""
    files = storage.read_checkpoint_files(directory)
    if has_imported_vectors(files.summary):
        return ImportedVectors.from_files(files, directory)
    checkpoint = _parse_checkpoint(files, directory)
    if checkpoint.stage is Stage.TRAINING_VECTORS:
        checkpoint = _convert_network_to_lexicon(checkpoint)
    if checkpoint.stage is not Stage.FINISHED:
        logger.warning("%s is unfinished: this is the model as of its last save.", directory)
    if checkpoint.summary.is_diagnostic:
        logger.warning("%s is a diagnostic checkpoint: some words are merged in pairs, named first+second.", directory)
    return checkpoint


def restore_network(network: Network, tensors: Mapping[str, Tensor]) -> None:
    """Copy a checkpoint's `tensors` into `network`. Raises `InvalidContentError` for a missing key or wrong shape."""
    for key, expected in add_prefix(schema.NETWORK_PREFIX, network.get_state()).items():
        require_keys(tensors, [key])
        if tensors[key].shape != expected.shape:
            raise InvalidContentError(f"{key} has shape {list(tensors[key].shape)}, expected {list(expected.shape)}")
    network.load_state(select_by_prefix(schema.NETWORK_PREFIX, tensors))


def _rename_example_files(
    tensors: Mapping[str, Tensor], stored_origin: locations.Origin, origin: locations.Origin
) -> dict[str, Tensor]:
    """Return the example tensors of a format 1 checkpoint, without their absolute paths."""
    sources = origin.get("sources")
    names = dict(zip(stored_origin["sources"], sources, strict=True)) if isinstance(sources, list) else {}
    fragments = []
    for fragment in schema.unpack_example_fragments(tensors):
        senses = json.loads(fragment or b"[]")
        for row in chain.from_iterable(senses):
            row[0] = names.get(row[0]) or PureWindowsPath(row[0]).name
            row[-1] = f"{row[0]}, line {row[1]}"
        fragments.append(json.dumps(senses, ensure_ascii=False).encode() if senses else b"")
    return schema.pack_example_fragments(fragments)


def _get_saved_stage(summary: Summary, tensors: Mapping[str, Tensor]) -> Stage:
    """No key stores the stage, but the input vectors are saved only once their training is complete."""
    if summary.is_finished:
        return Stage.FINISHED
    if summary.progress is not None and summary.progress.sense_training is not None:
        return Stage.TRAINING_SENSES
    return Stage.INDUCING_SENSES if schema.INPUT_VECTORS_KEY in tensors else Stage.TRAINING_VECTORS


def _validate_tensors(checkpoint: Checkpoint) -> None:
    tensors, vocab_size = checkpoint.tensors, len(checkpoint.words)
    validate_word_tensors(tensors, [schema.WORD_COUNTS_KEY], vocab_size)
    if checkpoint.stage is Stage.TRAINING_VECTORS:
        require_keys(tensors, [schema.SPLITTABLE_IDS_KEY])
        ids = tensors[schema.SPLITTABLE_IDS_KEY]
        if ids.dtype != torch.long or ids.ndim != 1 or not len(ids) or ids.min() < 0 or ids.max() >= vocab_size:
            raise InvalidContentError(f"{schema.SPLITTABLE_IDS_KEY}: expected int64 word ids below {vocab_size}")
    else:
        validate_lexicon_tensors(tensors, vocab_size)
    if checkpoint.summary.is_diagnostic:
        require_keys(tensors, [schema.PSEUDOWORD_PAIRS_KEY])


def _convert_network_to_lexicon(checkpoint: Checkpoint) -> Checkpoint:
    assert checkpoint.summary.progress is not None
    splittable_ids = checkpoint.tensors[schema.SPLITTABLE_IDS_KEY]
    network = Network(make_rule(checkpoint.settings), checkpoint.word_counts, splittable_ids, torch.device("cpu"))
    with translate_load_errors(checkpoint.directory):
        restore_network(network, checkpoint.tensors)
    lexicon, _ = network.extract_lexicon_in_place(checkpoint.summary.progress.senses_started)
    tensors = {schema.WORD_COUNTS_KEY: checkpoint.word_counts} | add_prefix(schema.LEXICON_PREFIX, lexicon.state_dict())
    return replace(checkpoint, tensors=tensors)
