"""The protocol for evaluating a user's model, and its conversion to `SenseVectors`."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from msemb.contexts.batch import ContextBatch
from msemb.contexts.windows import NO_WORD
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.errors import MsembError
from msemb.models import InferenceConfig, InferenceRule, Lexicon

DEFAULT_CONTEXT_WINDOW = 100


@runtime_checkable
class SenseModel(Protocol):
    """The members that `msemb.evaluate` requires of a custom model. These are optional:

    - `global_vector(word)`: `[dim]`. If it is missing and no word has several senses, the sense vector is used.
    - `sense_probabilities(word, left, right)`: `[senses]`, given the known words on each side, in text order.
    - `sense_shares(word)`: `[senses]`, the prior probability of each sense.
    - `context_window`: the maximum length of `left` and `right` (default: 100).
    - `name`: the name in results (default: the class name).
    """

    words: Sequence[str]
    """The vocabulary, most frequent first."""

    def sense_vectors(self, word: str) -> ArrayLike:
        """Return the vectors `[senses, dim]` of `word`."""


class _DelegatingRule(InferenceRule):
    """Delegates to a custom model's `sense_probabilities`, which takes each context as vocabulary words."""

    requires_global_vectors = False

    def __init__(self, model: Any, words: list[str]) -> None:
        super().__init__(InferenceConfig(window=getattr(model, "context_window", DEFAULT_CONTEXT_WINDOW)))
        self._model, self._words = model, words

    def compute_probabilities(self, lexicon: Lexicon, word_ids: Tensor, contexts: ContextBatch) -> Tensor:
        probabilities, sense_counts = (
            lexicon.compute_sense_shares(word_ids).cpu(),
            lexicon.sense_counts[word_ids].tolist(),
        )
        indices = self.find_disambiguable_tokens(lexicon, word_ids, contexts)
        side_ids = contexts.word_ids[indices].unflatten(1, (2, contexts.word_ids.shape[1] // 2)).tolist()
        for index, target_id, sides in zip(indices.tolist(), word_ids[indices].tolist(), side_ids, strict=True):
            word, sense_count = self._words[target_id], sense_counts[index]
            left, right = ([self._words[word_id] for word_id in side if word_id != NO_WORD] for side in sides)
            weights = self._model.sense_probabilities(word, left, right)
            probabilities[index, :sense_count] = _to_distribution(weights, "sense_probabilities", word, sense_count)
        return probabilities.to(word_ids.device)


def get_model_name(model: object) -> str:
    return str(getattr(model, "name", type(model).__name__))


def convert_custom_model(model: SenseModel) -> SenseVectors:
    """Copy the vectors of `model` into `SenseVectors`. Raise `MsembError` if a method returns invalid values."""
    words = list(model.words)
    if not words or len(set(words)) < len(words):
        raise MsembError("the model's `words` must be non-empty and contain no duplicates")
    senses_by_word = {word: torch.atleast_2d(convert_to_tensor(model.sense_vectors(word))) for word in words}
    dim = senses_by_word[words[0]].shape[-1]
    for word, senses in senses_by_word.items():
        _validate_output(senses, "sense_vectors", word, (max(len(senses), 1), dim))
    polysemous = {word: senses for word, senses in senses_by_word.items() if len(senses) > 1}
    word_vectors = torch.stack([senses[0] for senses in senses_by_word.values()])

    global_vectors, sense_shares = None if polysemous else word_vectors, None
    if hasattr(model, "global_vector"):
        global_vectors = torch.stack(
            [
                _validate_output(convert_to_tensor(model.global_vector(word)), "global_vector", word, (dim,))
                for word in words
            ]
        )
    if polysemous and hasattr(model, "sense_shares"):
        sense_shares = torch.cat(
            [
                _to_distribution(model.sense_shares(word), "sense_shares", word, len(senses))
                for word, senses in polysemous.items()
            ]
        )
    return SenseVectors.from_arrays(
        words,
        name=get_model_name(model),
        word_vectors=word_vectors,
        global_vectors=global_vectors,
        stored_sense_counts=torch.tensor([len(polysemous.get(word, ())) for word in words]),
        sense_vectors=torch.cat([word_vectors[:0], *polysemous.values()]),
        sense_token_counts=sense_shares,
        rule=_DelegatingRule(model, words) if hasattr(model, "sense_probabilities") else None,
    )


def convert_to_tensor(values: ArrayLike | Tensor) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach().cpu().float()
    return torch.from_numpy(np.array(values, np.float32))


def _validate_output(values: Tensor, method_name: str, word: str, expected_shape: tuple[int, ...]) -> Tensor:
    """Return `values`, the output of `method_name(word)`, if they are finite and have `expected_shape`."""
    if values.shape != expected_shape:
        raise MsembError(
            f"{method_name}({word!r}) returned shape {list(values.shape)}; expected {list(expected_shape)}"
        )
    if not values.isfinite().all():
        raise MsembError(f"{method_name}({word!r}) returned NaN or infinity")
    return values


def _to_distribution(values: ArrayLike, method_name: str, word: str, sense_count: int) -> Tensor:
    """Validate the non-negative weights `values` `[sense_count]`, and normalize them to sum to 1."""
    weights = _validate_output(convert_to_tensor(values), method_name, word, (sense_count,))
    if weights.min() < 0 or weights.sum() <= 0:
        raise MsembError(f"{method_name}({word!r}) returned {weights.tolist()}; expected probabilities, not logits")
    return weights / weights.sum()
