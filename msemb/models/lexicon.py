"""A trained model as plain tensors, indexed by word id."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple
from unicodedata import normalize

import torch
from torch import Tensor
from torch.nn.functional import embedding

from msemb.devices import move_tensors

# Keys of `Lexicon.extras`. They are stored in checkpoints.
WORD_WEIGHTS_KEY = "word_weights"
EXAMINED_MASK_KEY = "examined"
SENSE_NAMES_KEY = "sense_names"

_EXTRAS_PREFIX = "extras."


class WordSenses(NamedTuple):
    """One word's rows of the sense tables, largest share first."""

    sense_vectors: Tensor
    centroids: Tensor
    token_counts: Tensor
    extras: dict[str, Tensor]
    """Its rows of each of `Lexicon.extras` that has one row per stored sense."""


def fold_sense_name(name: str) -> str:
    """Return the form in which sense names are compared: without case, and with underscores for spaces."""
    return "_".join(normalize("NFC", name).casefold().split())


@dataclass(frozen=True, eq=False)
class Lexicon:
    """Word vectors, and the senses of the words that were split.

    Most words have one sense, so the sense tables have rows only for split words: in word order, largest share first.
    """

    word_vectors: Tensor
    """`[vocab_size, dim]`: the only sense of each unsplit word."""
    global_vectors: Tensor | None
    """`[vocab_size, dim]`; None if an imported file has none. It may be `word_vectors`: see `shares_global_vectors`."""
    stored_sense_counts: Tensor
    """`[vocab_size]`: each word's number of rows in the sense tables; 0 for an unsplit word."""
    sense_vectors: Tensor
    """`[stored senses, dim]`."""
    centroids: Tensor | None = None
    """`[stored senses, context_dim]`: the mean context vector of each sense."""
    sense_token_counts: Tensor | None = None
    """`[stored senses]`: the number of training tokens assigned to each sense."""
    extras: dict[str, Tensor] = field(default_factory=dict)
    """Rule-specific tensors, such as the state of the context encoder."""

    @classmethod
    def from_single_sense_vectors(cls, vectors: Tensor) -> "Lexicon":
        """Build a lexicon in which `vectors` `[vocab_size, dim]` are the global vectors and the only senses."""
        return cls(vectors, vectors, vectors.new_zeros(len(vectors), dtype=torch.long), vectors[:0].clone())

    @classmethod
    def from_state_dict(cls, state: dict[str, Tensor]) -> "Lexicon":
        """Rebuild a lexicon from `state_dict()`, without copying tensors."""
        extras = {
            key.removeprefix(_EXTRAS_PREFIX): tensor for key, tensor in state.items() if key.startswith(_EXTRAS_PREFIX)
        }
        return cls(
            state["word_vectors"],
            state.get("global_vectors"),
            state["listed"],
            state["sense_vectors"],
            state.get("centres"),
            state.get("counts"),
            extras,
        )

    def state_dict(self) -> dict[str, Tensor]:
        """Return the tensors by their checkpoint keys, which are part of the documented file format."""
        state = {
            "word_vectors": self.word_vectors,
            "global_vectors": self.global_vectors,
            "listed": self.stored_sense_counts,
            "sense_vectors": self.sense_vectors,
            "centres": self.centroids,
            "counts": self.sense_token_counts,
        } | {_EXTRAS_PREFIX + key: tensor for key, tensor in self.extras.items()}
        return {key: tensor for key, tensor in state.items() if tensor is not None}

    def to(self, device: torch.device) -> "Lexicon":
        return self.from_state_dict(move_tensors(self.state_dict(), device))

    @property
    def device(self) -> torch.device:
        return self.stored_sense_counts.device

    @property
    def has_global_vectors(self) -> bool:
        return self.global_vectors is not None

    @property
    def shares_global_vectors(self) -> bool:
        """Whether an unsplit word's only sense is its global vector. Saving, loading and `to` preserve this."""
        return self.global_vectors is self.word_vectors

    def require_global_vectors(self) -> Tensor:
        """Return `global_vectors`. The caller must have checked `has_global_vectors`."""
        assert self.global_vectors is not None
        return self.global_vectors

    @property
    def examined_mask(self) -> Tensor | None:
        """Mask `[vocab_size]` of the words whose contexts were clustered, if the model recorded it."""
        return self.extras.get(EXAMINED_MASK_KEY)

    @cached_property
    def is_polysemous(self) -> Tensor:
        """Mask `[vocab_size]` of the words that have several senses."""
        return self.stored_sense_counts > 1

    @cached_property
    def sense_offsets(self) -> Tensor:
        """`[vocab_size]`: each word's first row in the sense tables."""
        return self.stored_sense_counts.cumsum(0) - self.stored_sense_counts

    @cached_property
    def sense_counts(self) -> Tensor:
        """`[vocab_size]`: each word's number of senses, at least 1."""
        return self.stored_sense_counts.clamp(min=1)

    def get_sense_rows(self, word_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return the sense table rows `[n, senses]` of `word_ids` `[n]`, and a mask that is False for padding.

        `senses` is the maximum number of senses among these words. The rows of an unsplit word are arbitrary.
        """
        sense_counts = self.sense_counts[word_ids]
        sense_ids = torch.arange(int(sense_counts.max()) if len(word_ids) else 1, device=self.device)
        sense_mask = sense_ids < sense_counts[:, None]
        rows = self.sense_offsets[word_ids, None] + sense_ids * sense_mask
        return rows.clamp(max=max(len(self.sense_vectors) - 1, 0)), sense_mask

    def get_sense_vectors(self, word_ids: Tensor, sense_ids: Tensor) -> Tensor:
        """Return the vectors `[..., dim]` of the senses `sense_ids` of `word_ids`. The two are broadcast."""
        word_ids, sense_ids = torch.broadcast_tensors(word_ids, sense_ids)
        vectors = embedding(word_ids, self.word_vectors)
        is_stored = self.stored_sense_counts[word_ids] > 0
        vectors[is_stored] = self.sense_vectors[(self.sense_offsets[word_ids] + sense_ids)[is_stored]]
        return vectors

    def get_all_sense_vectors(self, word_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Return all sense vectors `[n, senses, dim]` of `word_ids` `[n]`, padded with sense 0, and the sense mask."""
        sense_mask = self.get_sense_rows(word_ids)[1]
        sense_ids = torch.arange(sense_mask.shape[1], device=self.device) * sense_mask
        return self.get_sense_vectors(word_ids[:, None], sense_ids), sense_mask

    def compute_sense_shares(self, word_ids: Tensor) -> Tensor:
        """Return each sense's fraction `[n, senses]` of its word's tokens: uniform without counts, 0 for padding."""
        rows, sense_mask = self.get_sense_rows(word_ids)
        weights = sense_mask.float()
        if self.sense_token_counts is not None and len(self.sense_token_counts):
            weights *= self.sense_token_counts[rows].clamp(min=1e-9)
        return weights / weights.sum(dim=1, keepdim=True)

    def compute_mean_largest_share(self) -> float | None:
        """Return the mean share of a polysemous word's largest sense. A value near 1 means that senses collapsed."""
        word_ids = self.is_polysemous.nonzero()[:, 0]
        return (
            float(self.compute_sense_shares(word_ids).amax(dim=1).mean())
            if len(word_ids) and self.sense_token_counts is not None
            else None
        )

    @cached_property
    def sense_names(self) -> dict[int, tuple[str | None, ...]]:
        """The name, or None, of each sense, by word id. Words with no named sense are omitted."""
        if SENSE_NAMES_KEY not in self.extras:
            return {}
        stored_names = json.loads(self.extras[SENSE_NAMES_KEY].cpu().numpy().tobytes())
        return {int(word_id): tuple(names) for word_id, names in stored_names.items()}

    def get_sense_names(self, word_id: int) -> tuple[str | None, ...]:
        """Return the user's name, or None, for each sense of `word_id`."""
        return self.sense_names.get(int(word_id)) or (None,) * int(self.sense_counts[word_id])

    def find_sense_id(self, word_id: int, name: str) -> int | None:
        """Return the sense of `word_id` that is named `name`, or None."""
        folded_names = [each and fold_sense_name(each) for each in self.get_sense_names(word_id)]
        return folded_names.index(key) if (key := fold_sense_name(name)) in folded_names else None

    def replace_sense_names(self, names_by_word: Mapping[int, Sequence[str | None]]) -> "Lexicon":
        """Return a lexicon in which these words have these names, one per sense. The tables are shared."""
        all_names = {**self.sense_names, **names_by_word}
        stored_names = {word_id: list(names) for word_id, names in sorted(all_names.items()) if any(names)}
        extras = {key: tensor for key, tensor in self.extras.items() if key != SENSE_NAMES_KEY}
        if stored_names:
            encoded = json.dumps(stored_names, ensure_ascii=False).encode()
            extras[SENSE_NAMES_KEY] = torch.tensor(list(encoded), dtype=torch.uint8, device=self.device)
        return replace(self, extras=extras)

    def replace_senses(self, senses_by_word: Mapping[int, WordSenses]) -> "Lexicon":
        """Return a lexicon in which these words have these senses, unnamed. Other words' rows are copied bitwise.

        A word that is given one sense becomes unsplit.
        """
        if not senses_by_word:
            return self
        assert self.centroids is not None and self.sense_token_counts is not None
        word_ids, all_senses = zip(*sorted(senses_by_word.items(), key=lambda item: item[0]), strict=True)
        row_counts = [len(senses.token_counts) * (len(senses.token_counts) > 1) for senses in all_senses]
        starts = self.sense_offsets[list(word_ids)]
        boundaries = torch.stack([starts, starts + self.stored_sense_counts[list(word_ids)]], dim=1).flatten().tolist()

        def splice_rows(table: Tensor, new_rows: Sequence[Tensor]) -> Tensor:
            parts = list(table.tensor_split(boundaries))
            parts[1::2] = [rows[:row_count].to(table) for rows, row_count in zip(new_rows, row_counts, strict=True)]
            return torch.cat(parts)

        stored_sense_counts = self.stored_sense_counts.clone()
        stored_sense_counts[list(word_ids)] = stored_sense_counts.new_tensor(row_counts)
        extras = self.extras | {
            key: splice_rows(self.extras[key], [senses.extras[key] for senses in all_senses])
            for key in all_senses[0].extras
        }
        if self.examined_mask is not None:
            extras[EXAMINED_MASK_KEY] = self.examined_mask.index_fill(0, starts.new_tensor(word_ids), True)
        return replace(
            self,
            stored_sense_counts=stored_sense_counts,
            sense_vectors=splice_rows(self.sense_vectors, [senses.sense_vectors for senses in all_senses]),
            centroids=splice_rows(self.centroids, [senses.centroids for senses in all_senses]),
            sense_token_counts=splice_rows(self.sense_token_counts, [senses.token_counts for senses in all_senses]),
            extras=extras,
        ).replace_sense_names(dict.fromkeys(word_ids, ()))
