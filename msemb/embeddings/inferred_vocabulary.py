"""A view of a model whose vocabulary is extended with inferred vectors, for the evaluator's `oov=infer`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from msemb.contexts.batch import ContextBatch
from msemb.contexts.windows import NO_WORD
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.embeddings.targets import TargetContext


@dataclass(eq=False, repr=False, kw_only=True)
class _ExtendedSenseVectors(SenseVectors):
    """Only `find_word_id` returns the added words: the context encoders have no rows for them."""

    base_model: SenseVectors

    def convert_tokens_to_ids(self, tokens: Sequence[str]) -> list[int]:
        return self.base_model.convert_tokens_to_ids(tokens)

    def encode_context(self, left: str, right: str, target: str = "") -> TargetContext:
        return self.base_model.encode_context(left, right, target)

    def compute_probabilities(self, word_ids: Tensor, contexts: ContextBatch) -> Tensor:
        probabilities = self.lexicon.compute_sense_shares(word_ids)
        if len(rows := self.lexicon.is_polysemous[word_ids].nonzero()[:, 0]):
            probabilities[rows] = self.base_model.compute_probabilities(word_ids[rows], contexts[rows])
        return probabilities


def extend_vocabulary(model: SenseVectors, words: Iterable[str]) -> SenseVectors:
    """Return a model in which `words` have their inferred vectors, and `model` itself if there are no `words`.

    An unseen word gets one sense, or stays unknown if none of its n-grams is in the vocabulary. A rare known word is
    smoothed. Contexts, and the senses of split words, are those of `model`.
    """
    id_by_word = {word: model.find_word_id(word) for word in words}
    if not id_by_word:
        return model
    known_ids = sorted({*id_by_word.values()} - {NO_WORD})
    unseen_words = [word for word, word_id in id_by_word.items() if word_id == NO_WORD]
    queries = [model.words[word_id] for word_id in known_ids] + [*map(model.tokenizer.normalize, unseen_words)]
    query_ids = known_ids + [NO_WORD] * len(unseen_words)

    lexicon, regression = model.lexicon, model.subword_regression
    inferred_globals = inferred_senses = regression.infer_vectors(queries, query_ids)
    if lexicon.has_global_vectors and not lexicon.shares_global_vectors:
        inferred_senses = regression.infer_vectors(queries, query_ids, use_senses=True)
    is_inferred = inferred_globals[len(known_ids) :].any(dim=1)
    added_words = [word for word, has_vector in zip(unseen_words, is_inferred.tolist(), strict=True) if has_vector]

    def extend_table(table: Tensor, inferred_vectors: Tensor) -> Tensor:
        extended_table = torch.cat([table, inferred_vectors[len(known_ids) :][is_inferred]])
        extended_table[model.build_id_tensor(*known_ids)] = inferred_vectors[: len(known_ids)]
        return extended_table

    word_vectors = extend_table(lexicon.word_vectors, inferred_senses)
    global_vectors = word_vectors if lexicon.shares_global_vectors else lexicon.global_vectors
    if global_vectors is not None and global_vectors is not word_vectors:
        global_vectors = extend_table(global_vectors, inferred_globals)
    extended_lexicon = replace(
        lexicon,
        word_vectors=word_vectors,
        global_vectors=global_vectors,
        stored_sense_counts=pad(lexicon.stored_sense_counts, (0, len(added_words))),
    )
    state = {attribute.name: getattr(model, attribute.name) for attribute in fields(SenseVectors)}
    state |= {"words": model.words + added_words, "lexicon": extended_lexicon}
    return _ExtendedSenseVectors(**state, base_model=model)
