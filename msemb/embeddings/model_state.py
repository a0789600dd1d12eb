"""The state of a loaded model: how it is built, pickled and copied, and the values derived from it."""

import copy
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from msemb.checkpoint import Checkpoint
from msemb.checkpoint.phrase_storage import abridge_phrases
from msemb.checkpoint.storage import find_checkpoint_files
from msemb.corpus import Tokenizer
from msemb.embeddings.neighbors import NeighborSearch
from msemb.embeddings.pickling import PackedTensors
from msemb.embeddings.subwords import SubwordRegression
from msemb.models import InferenceRule, Lexicon, make_rule

Array = np.ndarray | Tensor


@dataclass(eq=False, repr=False)
class ModelState:
    """A model's vocabulary, vectors and sense rule, and where they come from."""

    words: list[str]
    lexicon: Lexicon
    rule: InferenceRule
    tokenizer: Tokenizer
    name: str
    """The name in tables and messages: the model's path, if it has one."""
    summary: dict[str, Any] = field(default_factory=dict)
    """The contents of summary.json, with the settings under "settings". Empty for imported vectors."""
    checkpoint: Checkpoint | None = None
    """None for imported vectors."""
    source_path: Path | None = None
    """The absolute path of the vector file, if the model was loaded from one."""

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        """Build a model that shares the tensors of `checkpoint`, and has a snapshot of its summary."""
        summary = checkpoint.summary
        name = summary.settings.model.name if checkpoint.directory is None else str(checkpoint.directory)
        rule = make_rule(summary.settings)
        snapshot = abridge_phrases(summary.to_dict())
        return cls(checkpoint.words, checkpoint.lexicon, rule, summary.tokenizer, name, snapshot, checkpoint)

    @classmethod
    def from_arrays(
        cls,
        words: list[str],
        *,
        name: str,
        word_vectors: Array,
        global_vectors: Array | None,
        stored_sense_counts: Array,
        sense_vectors: Array,
        centroids: Array | None = None,
        sense_token_counts: Array | None = None,
        rule: InferenceRule | None = None,
    ) -> Self:
        """Build an imported model from arrays in the layout of `Lexicon`, without copying them.

        Texts are split at whitespace, and lowercased if no word has an uppercase letter.

        Args:
            words: The vocabulary, most frequent first.
            name: The name in tables and messages.
            word_vectors: `[vocab_size, dim]`; the only sense of each unsplit word.
            global_vectors: `[vocab_size, dim]`. Pass `word_vectors` itself if the two are one table.
            stored_sense_counts: `[vocab_size]`; each word's number of rows in `sense_vectors`, 0 if it is unsplit.
            sense_vectors: `[stored senses, dim]`.
            centroids: `[stored senses, dim]`; each sense's mean context vector. Defaults to `sense_vectors`.
            sense_token_counts: `[stored senses]`, proportional to the senses' shares. Defaults to uniform shares.
            rule: Computes sense probabilities. Defaults to the nearest-centroid rule.
        """
        word_table = torch.as_tensor(word_vectors)
        lexicon = Lexicon(
            word_table,
            word_table if global_vectors is word_vectors else _to_optional_tensor(global_vectors),
            torch.as_tensor(stored_sense_counts),
            torch.as_tensor(sense_vectors),
            _to_optional_tensor(centroids),
            _to_optional_tensor(sense_token_counts),
        )
        tokenizer = Tokenizer.from_vocabulary(words)
        return cls(words, lexicon, rule or InferenceRule(), tokenizer, name)

    def __getstate__(self) -> dict[str, Any]:
        """Return only the fields. Cached properties hold indices and open files, which a copy rebuilds on demand."""
        state = {attribute.name: getattr(self, attribute.name) for attribute in fields(self)}
        tensor_dicts = [state.pop("lexicon").state_dict()]
        if self.checkpoint is not None:
            tensor_dicts.append(self.checkpoint.tensors)
            state["checkpoint"] = copy.copy(self.checkpoint)
            state["checkpoint"].tensors = {}
        return {"fields": state, "tensors": PackedTensors.from_dicts(tensor_dicts)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        tensor_dicts = state["tensors"].to_dicts()
        vars(self).update(state["fields"], lexicon=Lexicon.from_state_dict(tensor_dicts[0]))
        if self.checkpoint is not None:
            self.checkpoint.tensors = tensor_dicts[1]

    @property
    def is_imported(self) -> bool:
        """Whether the vectors come from a vector file or a custom model, and not from msemb's training."""
        return self.checkpoint is None

    @property
    def dim(self) -> int:
        return self.lexicon.word_vectors.shape[1]

    @property
    def can_disambiguate(self) -> bool:
        return self.rule.can_disambiguate(self.lexicon)

    @cached_property
    def word_to_id(self) -> dict[str, int]:
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def word_counts(self) -> Tensor | None:
        """Counts `[vocab_size]` in the training corpus; None for imported vectors."""
        return None if self.checkpoint is None else self.checkpoint.word_counts.to(self.lexicon.device)

    @cached_property
    def neighbor_search(self) -> NeighborSearch:
        return NeighborSearch(self.words, self.lexicon)

    @cached_property
    def subword_regression(self) -> SubwordRegression:
        return SubwordRegression(self.words, self.lexicon, self.word_counts)

    def list_source_files(self) -> list[Path]:
        """Return the files of the model and of its corpus, which no output may replace."""
        if self.checkpoint is not None:
            return self.checkpoint.list_source_files()
        if self.source_path is not None and self.source_path.is_dir():  # imported vectors in the compact format
            return find_checkpoint_files(self.source_path)
        return [] if self.source_path is None else [self.source_path]

    def to(self, device: torch.device) -> Self:
        return self if device == self.lexicon.device else replace(self, lexicon=self.lexicon.to(device))

    def with_context_encoder(self, name: str) -> Self:
        """Return a model that shares this one's tensors, and disambiguates with another context encoder.

        Args:
            name: For the transformer words of `model=contextual`: "transformer"; "ridge", which is far faster and
                less accurate; or "auto", the transformer if the `transformers` extra is installed. Other models
                ignore it.
        """
        rule = self.rule.with_context_encoder(name)
        return self if rule is self.rule else replace(self, rule=rule)


def _to_optional_tensor(array: Array | None) -> Tensor | None:
    return None if array is None else torch.as_tensor(array)
