"""The contents of a checkpoint: typed records, and the keys under which they and the tensors are stored.

The key strings are the file format. Changing one needs a new `storage.FORMAT_VERSION`.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    model_validator,
)
from torch import Tensor

from msemb.checkpoint.paths import serialize_score, serialize_settings
from msemb.corpus import Tokenizer
from msemb.corpus.locations import strip_local_paths
from msemb.errors import MsembError
from msemb.models.base import RULES
from msemb.settings import TrainSettings

# In every checkpoint.
WORD_COUNTS_KEY = "word_counts"
# With pseudowords > 0.
PSEUDOWORD_PAIRS_KEY = "planted"
# In an unfinished checkpoint.
SPLITTABLE_IDS_KEY = "splittable"
# In Stage.TRAINING_VECTORS and Stage.TRAINING_SENSES: the keys of `Network.get_state`.
NETWORK_PREFIX = "network."
# In the later stages: the keys of the `Lexicon`, of which three are required.
LEXICON_PREFIX = "lexicon."
WORD_VECTORS_KEY = "lexicon.word_vectors"
SENSE_VECTORS_KEY = "lexicon.sense_vectors"
STORED_SENSE_COUNTS_KEY = "lexicon.listed"
# In the later stages, if the vectors were trained by single-sense skip-gram. `init=` starts from these.
INPUT_VECTORS_KEY = "vectors.input"
OUTPUT_VECTORS_KEY = "vectors.output"
SKIPGRAM_VECTOR_KEYS = (INPUT_VECTORS_KEY, OUTPUT_VECTORS_KEY)
# With keep_examples=true: one JSON fragment per word as UTF-8, and the end offset of each.
EXAMPLE_TEXT_KEY = "examples.text"
EXAMPLE_END_OFFSETS_KEY = "examples.ends"
# In Stage.INDUCING_SENSES: the sense inducer's result for each batch fitted so far.
FITTED_BATCH_PREFIX = "fitted.{batch_index}."


def stored_as(key: str, default: Any = ...) -> Any:
    """Declare a model field whose key in summary.json is `key`. It is required unless it has a `default`."""
    return Field(default, alias=key)


class Stage(Enum):
    """The pipeline stage in which a checkpoint was saved. It determines which tensors the checkpoint holds."""

    TRAINING_VECTORS = auto()
    INDUCING_SENSES = auto()
    TRAINING_SENSES = auto()
    FINISHED = auto()


class TrainingProgress(BaseModel):
    """The counters that an unfinished run resumes from."""

    model_config = ConfigDict(validate_by_name=True, extra="forbid")

    position: NonNegativeInt = stored_as("position")
    """Number of chunks trained, over all epochs."""
    senses_started: bool = stored_as("senses_started")
    """Whether the warm-up is over and the online senses are initialized."""
    fitted_batch_count: NonNegativeInt = stored_as("fitted_batches")
    """Number of batches that post-hoc sense induction has completed."""
    elapsed_seconds: float = stored_as("seconds")
    epoch_losses: list[float] = stored_as("loss")
    """Mean loss of each completed epoch."""
    epoch_loss_sum: float = stored_as("epoch_loss")
    """Weighted loss accumulated in the current epoch."""
    epoch_weight_sum: float = stored_as("epoch_weight")
    """Total weight of the positive pairs in `epoch_loss_sum`."""
    has_trained_pairs: bool = stored_as("met_a_pair")
    sense_training: "TrainingProgress | None" = stored_as("sense_training", None)
    """The counters of `Stage.TRAINING_SENSES`, once it has started."""

    @classmethod
    def create_initial(cls, epoch_losses: Sequence[float] = ()) -> Self:
        """Return the progress of a new run. With `init=`, `epoch_losses` are those of the reused vectors."""
        return cls(
            position=0,
            senses_started=False,
            fitted_batch_count=0,
            elapsed_seconds=0.0,
            epoch_losses=list(epoch_losses),
            epoch_loss_sum=0.0,
            epoch_weight_sum=0.0,
            has_trained_pairs=False,
        )


def _parse_object[T](parse: Callable[[dict[str, Any]], T], value: object) -> T:
    """Return `parse(value)`. Invalid input raises ValueError, which pydantic reports with the field's key."""
    if not isinstance(value, dict):
        raise ValueError("expected a JSON object")
    try:
        return parse(value)
    except MsembError as error:
        raise ValueError(str(error)) from error


def _parse_settings(value: object) -> TrainSettings:
    settings = value if isinstance(value, TrainSettings) else _parse_object(TrainSettings.from_dict, value)
    if settings.model.name not in RULES:
        raise ValueError(f"unknown model {settings.model.name!r}")
    return settings


def _parse_tokenizer(value: object) -> Tokenizer:
    return value if isinstance(value, Tokenizer) else _parse_object(Tokenizer.from_dict, value)


def _validate_origin(origin: dict[str, Any]) -> dict[str, Any]:
    sources = origin.get("sources")
    if isinstance(sources, list) and not all(isinstance(source, str) and source for source in sources):
        raise ValueError('expected file names in "sources"')
    return origin


_StoredSettings = Annotated[TrainSettings, PlainValidator(_parse_settings), PlainSerializer(serialize_settings)]
_StoredOrigin = Annotated[dict[str, Any], AfterValidator(_validate_origin), PlainSerializer(strip_local_paths)]
_StoredScore = Annotated[dict[str, Any], PlainSerializer(serialize_score)]
_StoredTokenizer = Annotated[Tokenizer, PlainValidator(_parse_tokenizer), PlainSerializer(Tokenizer.to_dict)]


class Summary(BaseModel):
    """The contents of summary.json, other than `format_version` and `storage`. Unknown keys are preserved."""

    model_config = ConfigDict(validate_by_name=True, extra="allow")

    is_finished: bool = stored_as("finished")
    token_count: int = stored_as("tokens")
    """Corpus tokens per epoch."""
    vocab_size: int = stored_as("vocabulary")
    train_seconds: float = stored_as("train_seconds")
    """Time spent training and inducing senses; excludes corpus reading, compilation and the final save."""
    words_per_second: float = stored_as("words_per_second")
    epoch_losses: list[float] = stored_as("loss")
    split_word_count: int = stored_as("split_words")
    """Number of words with more than one sense."""
    largest_share: float | None = stored_as("largest_share")
    """Mean share of a split word's most frequent sense; None if no word is split."""
    is_diagnostic: bool = stored_as("diagnostic")
    """Whether pairs of words were merged into pseudowords."""
    settings: _StoredSettings = stored_as("settings")
    tokenizer: _StoredTokenizer = stored_as("tokenizer")
    corpus_origin: _StoredOrigin = stored_as("corpus")
    """The argument of `reopen_corpus`."""
    progress: TrainingProgress | None = stored_as("progress")
    """None once the run is finished."""
    is_compact: bool = stored_as("compact", False)
    """Whether `export format=compact` wrote the checkpoint. Stored only if true."""
    # Added after training, and stored only once assigned.
    pseudoword_scores: dict[str, Any] | None = stored_as("pseudowords", None)
    benchmark_scores: list[_StoredScore] | None = stored_as("scores", None)
    """The headline score of each benchmark."""
    objective_score: _StoredScore | None = stored_as("objective", None)

    @model_validator(mode="after")
    def _require_progress_if_unfinished(self) -> Self:
        if not self.is_finished and self.progress is None:
            raise ValueError('"progress" is null, but "finished" is false')
        return self

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, which use the stored keys. Raises `pydantic.ValidationError`."""
        return cls.model_validate(values, by_name=False)

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON values under the stored keys. Unlike the fields, they contain no absolute path."""
        return self.model_dump(by_alias=True, exclude_unset=True)


class ImportedSummary(BaseModel):
    """The summary of a compact checkpoint of imported vectors. The field names are the stored keys."""

    finished: bool = True
    compact: bool = True
    vocabulary: int
    settings: None = None
    tokenizer: _StoredTokenizer


def pack_example_fragments(fragments: Sequence[bytes]) -> dict[str, Tensor]:
    """Return the example tensors for one JSON fragment per word; empty for a word without examples."""
    return {
        EXAMPLE_TEXT_KEY: torch.from_numpy(np.array(bytearray().join(fragments), np.uint8)),
        EXAMPLE_END_OFFSETS_KEY: torch.tensor(list(map(len, fragments))).cumsum(0),
    }


def unpack_example_fragments(tensors: Mapping[str, Tensor]) -> list[bytes]:
    """The inverse of `pack_example_fragments`."""
    text = tensors[EXAMPLE_TEXT_KEY].numpy().tobytes()
    return [text[start:end] for start, end in pairwise([0, *tensors[EXAMPLE_END_OFFSETS_KEY].tolist()])]


def add_prefix(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {prefix + key: tensor for key, tensor in tensors.items()}


def select_by_prefix(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the tensors whose keys start with `prefix`, with the prefix removed."""
    return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}
