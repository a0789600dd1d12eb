"""Transformer state in `Lexicon.extras`. It is indexed by word, so edits of the sense rows leave it valid."""

from dataclasses import replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from msemb.models.lexicon import Lexicon

KEY_PREFIX = "transformer."
"""Stored in checkpoints: the prefix of the classifiers' and the encoder's keys in `Lexicon.extras`."""
NO_SUBSTITUTE = -1


class WordClassifiers(NamedTuple):
    """A softmax classifier over transformer encodings for each word. The field names are stored in checkpoints."""

    word_ids: Tensor
    """`[words]`, ascending."""
    weights: Tensor
    """`[words, clusters, context_dim]`."""
    biases: Tensor
    """`[words, clusters]`."""
    senses: Tensor
    """`[words, clusters]`: each cluster's sense, or -1 for padding. A merged sense has several clusters."""
    substitute_ids: Tensor
    """`[words, clusters, substitutes]`: vocabulary ids, best first, padded with `NO_SUBSTITUTE`."""

    @classmethod
    def from_lexicon(cls, lexicon: Lexicon) -> Self | None:
        """Return the classifiers of `lexicon`, or None if no word uses the transformer."""
        if not len(lexicon.extras.get(KEY_PREFIX + "word_ids", ())):
            return None
        return cls(*(lexicon.extras[KEY_PREFIX + name] for name in cls._fields))

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        """Join the classifiers of disjoint sets of words, padding them to the largest cluster count."""
        cluster_count = max(part.senses.shape[1] for part in parts)

        def pad_clusters(tensor: Tensor) -> Tensor:
            padding = tensor.new_full((len(tensor), cluster_count - tensor.shape[1], *tensor.shape[2:]), -1)
            return torch.cat([tensor, padding], dim=1)

        word_ids, *tables = zip(*parts, strict=True)
        joined = cls(torch.cat(word_ids), *(torch.cat(list(map(pad_clusters, table))) for table in tables))
        return joined.select_words(joined.word_ids.argsort())

    def select_words(self, index: Tensor) -> Self:
        return type(self)(*(tensor[index] for tensor in self))

    def store_in(self, lexicon: Lexicon) -> Lexicon:
        """Return `lexicon` with these classifiers in place of its own."""
        tensors = {KEY_PREFIX + name: tensor.to(lexicon.device) for name, tensor in self._asdict().items()}
        return replace(lexicon, extras=lexicon.extras | tensors)

    def compute_probabilities(self, word_ids: Tensor, context_vectors: Tensor, sense_count: int) -> Tensor:
        """Return probabilities `[n, sense_count]` for `word_ids` `[n]`, all of which must have a classifier."""
        probabilities = context_vectors.new_zeros(len(word_ids), sense_count)
        for index in torch.searchsorted(self.word_ids, word_ids.unique()).tolist():
            row_mask, cluster_mask = word_ids == self.word_ids[index], self.senses[index] >= 0
            logits = context_vectors[row_mask] @ self.weights[index, cluster_mask].T + self.biases[index, cluster_mask]
            senses = self.senses[index, cluster_mask]
            probabilities[row_mask] = probabilities[row_mask].index_add_(1, senses, logits.softmax(dim=1))
        return probabilities

    def get_substitutes(self, word_id: int) -> list[list[int]]:
        """Return the substitute ids of each sense of `word_id`; an empty list if it has no classifier."""
        substitutes = []
        for index in (self.word_ids == word_id).nonzero()[:, 0].tolist():
            for sense in range(int(self.senses[index].max()) + 1):
                # The clusters of a merged sense are interleaved by rank.
                ranked_ids = self.substitute_ids[index, self.senses[index] == sense].T.flatten()
                unique_ids = list(dict.fromkeys(ranked_ids[ranked_ids != NO_SUBSTITUTE].tolist()))
                substitutes.append(unique_ids[: self.substitute_ids.shape[2]])
        return substitutes


def remove_words(lexicon: Lexicon, word_ids: Tensor | list[int]) -> Lexicon:
    """Return `lexicon` without the transformer's classifiers of `word_ids`, which then use the ridge encoder."""
    if (classifiers := WordClassifiers.from_lexicon(lexicon)) is None:
        return lexicon
    removed_ids = torch.as_tensor(word_ids, dtype=torch.long, device=lexicon.device)
    return classifiers.select_words(~torch.isin(classifiers.word_ids, removed_ids)).store_in(lexicon)


def merge_senses(lexicon: Lexicon, word_id: int, old_to_new: Tensor) -> Lexicon:
    """Renumber the transformer's senses of `word_id` by `old_to_new` `[old senses]`. Merged probabilities add up."""
    if (classifiers := WordClassifiers.from_lexicon(lexicon)) is None:
        return lexicon
    senses = classifiers.senses.clone()
    mask = (classifiers.word_ids == word_id)[:, None] & (senses >= 0)
    senses[mask] = old_to_new.to(senses)[senses[mask]]
    return classifiers._replace(senses=senses).store_in(lexicon)
