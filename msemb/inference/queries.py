"""Resolving the arguments of `Model.vector` and `Model.neighbors` to vectors."""

import math
import numbers
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from msemb.contexts.batch import ContextBatch
from msemb.contexts.encoders import SIFEncoder
from msemb.contexts.windows import NO_WORD
from msemb.embeddings.model_state import Array
from msemb.embeddings.neighbors import Neighbor, Query
from msemb.embeddings.sense_vectors import NoContextWarning, SenseVectors, TextOrTokens
from msemb.embeddings.targets import Context, find_target
from msemb.errors import MsembError, UnknownWordError

type Term = str | Array | Sequence[float]
"""A word, a sense label or a vector."""
type AnalogyTerms = Term | Sequence[Term | tuple[Term, float]]
"""One term, or several. A `(term, weight)` pair sets a term's weight, as in gensim."""
type QueryBatch = Iterable[Term | Mapping[str, Any]]

UNSEEN_CONTEXT_WINDOW = 10
UNSEEN_CONTEXT_WEIGHT = 0.7
"""The weight of the unit context vector in an unseen word's vector; its spelling has weight 1."""
_QUERY_KEYS = ("word", "sense", "context", "positive", "negative")


def compute_sense_probabilities(model: SenseVectors, word_id: int, context: TextOrTokens) -> Tensor:
    """Return the probability `[senses]` of each sense of a word in `context`."""
    model.validate_can_disambiguate()
    contexts = model.build_context_batch([model.locate_target(word_id, context)])
    warn_if_no_context(model, word_id, contexts)
    return model.compute_probabilities(model.build_id_tensor(word_id), contexts)[0]


def warn_if_no_context(model: SenseVectors, word_id: int, contexts: ContextBatch) -> None:
    if model.lexicon.is_polysemous[word_id] and not contexts.has_context.any():
        warnings.warn(
            f"the context of {model.words[word_id]!r} has no in-vocabulary word, so its sense probabilities are "
            "the sense shares",
            NoContextWarning,
            skip_file_prefixes=(str(Path(__file__).parent),),
        )


def resolve_word(
    model: SenseVectors, word: str, sense: int | str | None, context: TextOrTokens | None, infer: bool
) -> Query:
    """Return the query for a word or a sense label. Its vector is a copy. See `Model.vector` for the arguments."""
    if infer and isinstance(word, str) and model.find_word_id(model.split_sense_label(word)[0]) == NO_WORD:
        if sense not in (None, 0):
            raise MsembError(f"sense={sense!r}: {word!r} is not in the vocabulary, so it has one sense, sense=0")
        return Query(_infer_unseen_vector(model, word, context, use_senses=sense == 0), frozenset(), sense == 0)
    if context is None:
        word_id, sense_id = model.resolve_sense(word, sense)
    elif sense is not None or model.split_sense_label(word)[1] is not None:
        raise MsembError(f"{word!r}: expected a sense or a context, found both; the context selects the sense")
    else:
        word_id = model.require_word_id(word)
        sense_id = int(compute_sense_probabilities(model, word_id, context).argmax())
    lexicon, is_sense = model.lexicon, sense_id is not None
    if infer and not (is_sense and lexicon.stored_sense_counts[word_id]):
        vector = model.subword_regression.infer_vectors([model.words[word_id]], [word_id], is_sense)[0]
    elif sense_id is None:
        vector = lexicon.require_global_vectors()[word_id].clone()
    else:
        vector = lexicon.get_sense_vectors(model.build_id_tensor(word_id), model.build_id_tensor(sense_id))[0]
    return Query(vector, {word_id}, is_sense)


def find_neighbors(
    model: SenseVectors, arguments: Mapping[str, Any], count: int, infer: bool, vectors: str | None
) -> list[Neighbor] | list[list[Neighbor]]:
    """Implement `Model.neighbors`. `arguments` has its arguments that define a query: the keys `_QUERY_KEYS`."""
    if not isinstance(count, numbers.Integral) or count < 0:
        raise MsembError(f"n={count!r}: expected a non-negative integer")
    if vectors not in (None, "global", "senses"):
        raise MsembError(f"vectors={vectors!r}: expected global or senses")
    if vectors == "global" and not model.lexicon.has_global_vectors:
        raise MsembError(f"vectors='global': {model.name} has no global vectors")
    is_batch = _is_batch(arguments["word"])
    queries = [_resolve_query(model, infer, **each) for each in (_split_batch(arguments) if is_batch else [arguments])]
    if vectors is not None or not model.lexicon.has_global_vectors:
        queries = [query._replace(searches_senses=vectors != "global") for query in queries]
    results = model.neighbor_search.find_neighbors(queries, count)
    return results if is_batch else results[0]


def _is_batch(value: object) -> bool:
    """Whether `value` is a collection of terms, and not one word or one vector."""
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return False
    if isinstance(value, Tensor):
        return value.ndim > 1
    if hasattr(value, "__array__"):
        return (array := np.asarray(value)).ndim > 1 or (array.ndim == 1 and array.dtype.kind in "OUT")
    return not (isinstance(value, Sequence) and value and isinstance(value[0], numbers.Number))


def _list_items(batch: Iterable[Any]) -> list[Any]:
    # Iterating over a data frame would yield its column names.
    return list(np.asarray(batch) if hasattr(batch, "columns") else batch)


def _split_batch(arguments: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the arguments of each query of a batch. All but `word` and `context` apply to every query."""
    items, contexts = _list_items(arguments["word"]), arguments["context"]
    if contexts is None:
        contexts = [None] * len(items)
    elif isinstance(contexts, str) or not isinstance(contexts, Iterable) or len(contexts := [*contexts]) != len(items):
        raise MsembError(f"context: expected a list of {len(items)} contexts, one for each query")
    queries = []
    for item, context in zip(items, contexts, strict=True):
        overrides = dict(item) if isinstance(item, Mapping) else {"word": item}
        if invalid_keys := [key for key in overrides if key not in _QUERY_KEYS]:
            raise MsembError(f"a query has the key {invalid_keys[0]!r}; expected {', '.join(_QUERY_KEYS)}")
        queries.append({**arguments, "word": None, "context": context, **overrides})
    return queries


def _resolve_query(
    model: SenseVectors,
    infer: bool,
    word: Term | None,
    sense: int | str | None,
    context: TextOrTokens | None,
    positive: AnalogyTerms | None,
    negative: AnalogyTerms | None,
) -> Query:
    """Return the weighted sum of the terms. As in gensim, words count as unit vectors, and arrays as they are."""
    if not isinstance(word, str) and (sense is not None or context is not None):
        raise MsembError("sense and context apply only to a word in the first argument")
    terms = [(word, 1.0, sense, context)] if word is not None else []
    terms += [(term, weight, None, None) for term, weight in _list_weighted_terms(positive, 1.0)]
    terms += [(term, weight, None, None) for term, weight in _list_weighted_terms(negative, -1.0)]
    if not terms:
        raise MsembError("expected a word, a vector, or positive= and negative= terms")
    total = torch.zeros(model.dim, dtype=torch.double)
    excluded_ids: set[int] = set()
    searches_senses = False
    for term, weight, term_sense, term_context in terms:
        if isinstance(term, str):
            query = resolve_word(model, term, term_sense, term_context, infer)
            total += weight * normalize(query.vector.cpu().double(), dim=0)
            excluded_ids |= query.excluded_word_ids
            searches_senses |= query.searches_senses
        else:
            total += weight * _validate_vector(term, model.dim)
    if not total.any() and not (len(terms) == 1 and isinstance(word, str)):
        raise MsembError("the query vector is zero, so it has no cosine similarity with any word")
    return Query(normalize(total, dim=0, eps=1e-300).float(), excluded_ids, searches_senses)


def _list_weighted_terms(terms: AnalogyTerms | None, sign: float) -> list[tuple[Term, float]]:
    if terms is None:
        return []
    weighted_terms: list[tuple[Term, float]] = []
    for item in _list_items(terms) if _is_batch(terms) else [terms]:
        has_weight = isinstance(item, tuple) and len(item) == 2 and not isinstance(item[0], numbers.Number)
        term, weight = cast(tuple[Term, float], item if has_weight else (item, sign))
        if not (isinstance(weight, numbers.Real) and math.isfinite(weight)):
            raise MsembError(f"{item!r:.60}: expected a (term, weight) pair with a finite weight")
        weighted_terms.append((term, float(weight)))
    return weighted_terms


def _validate_vector(value: object, dim: int) -> Tensor:
    """Return `value` as a float64 CPU tensor `[dim]`."""
    try:
        vector = value.detach().cpu().double() if isinstance(value, Tensor) else torch.tensor(np.array(value, float))
    except (TypeError, ValueError) as error:
        raise MsembError(f"expected a word or a vector, found {value!r:.60}") from error
    if vector.shape != (dim,):
        actual = f"shape {tuple(vector.shape)}" if vector.ndim else f"{value!r:.60}"
        raise MsembError(f"expected a word or a vector of shape ({dim},), found {actual}")
    if not vector.isfinite().all():
        raise MsembError("the query vector has a NaN or infinite value")
    return vector


def _infer_unseen_vector(model: SenseVectors, word: str, context: TextOrTokens | None, use_senses: bool) -> Tensor:
    """Return the vector `[dim]` that the spelling of an unseen word suggests, plus its context's."""
    vector = model.subword_regression.infer_vectors([model.tokenizer.normalize(word)], [NO_WORD], use_senses)[0]
    if context is not None:
        text = "".join(model.split_text(context))
        sides = find_target(word, text) or Context(text, "")
        batch = model.build_context_batch([model.encode_context(*sides)], UNSEEN_CONTEXT_WINDOW)
        table = model.lexicon.global_vectors
        table = model.lexicon.word_vectors if table is None or use_senses else table
        context_vector = SIFEncoder.from_ranks(table, UNSEEN_CONTEXT_WINDOW).encode(batch)[0].to(vector)
        norm = vector.norm() if vector.any() else 1.0
        vector = norm * normalize(normalize(vector, dim=0) + UNSEEN_CONTEXT_WEIGHT * context_vector, dim=0)
    if not vector.any():
        raise UnknownWordError(f"{word!r} shares no character n-gram with the vocabulary of {model.name}")
    return vector
