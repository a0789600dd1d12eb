"""Suggestions for a word that is not in the vocabulary: other spellings, and how to get a phrase."""

import difflib
import math
from collections.abc import Mapping, Sequence

from msemb.corpus import Tokenizer
from msemb.corpus.phrases import PHRASE_SEPARATOR

_MAX_QUERY_LENGTH = 100
_MAX_SUGGESTIONS = 3
_MIN_PHRASE_SIMILARITY = 0.85


def format_unknown_word_hint(
    query: str, tokenizer: Tokenizer, word_ranks: Mapping[str, int], *, is_imported: bool
) -> str:
    """Return the rest of the "not in the vocabulary" message for `query`, which may be empty.

    Args:
        query: The unknown word, as the user wrote it.
        tokenizer: The model's tokenizer.
        word_ranks: The frequency rank of each word of the vocabulary, in ascending order.
        is_imported: Whether the vectors come from a vector file, so that msemb can't retrain them.
    """
    query = query.strip()[:_MAX_QUERY_LENGTH]
    items = query.split(",")
    if len(items) > 1 and all(not item.isdecimal() and tokenizer.normalize(item) in word_ranks for item in items):
        return f". For several words, write a list: [{query}]"
    words = tokenizer.without_phrases().tokenize(query.replace(PHRASE_SEPARATOR, " "))
    if len(words) < 2 or (len(query.split()) < 2 and "#" in query):
        return _format_suggestions(_find_similar_words(tokenizer.normalize(query), word_ranks))
    hint = _format_suggestions(_find_similar_phrases(words, word_ranks)) or "."
    if known_words := [word for word in dict.fromkeys(words) if word in word_ranks]:
        hint += f" It has the single word{'s' * (len(known_words) > 1)} {' and '.join(map(repr, known_words))}."
    if is_imported:
        return hint.removesuffix(".")
    option = "phrases=FILE" if tokenizer.phrases else "phrases=auto, or with phrases=FILE"
    return f"{hint} To make the term one token, train with {option} and list it in FILE"


def _format_suggestions(suggestions: Sequence[str]) -> str:
    return f"; did you mean {' or '.join(map(repr, suggestions[:_MAX_SUGGESTIONS]))}?" if suggestions else ""


def _find_similar_words(query: str, word_ranks: Mapping[str, int]) -> list[str]:
    """Return the words whose spelling is close to `query`, best first."""

    def score_candidate(word: str) -> float:
        # `quick_ratio` ignores character order, so it tolerates transpositions.
        matcher = difflib.SequenceMatcher(None, word, query)
        return matcher.ratio() + matcher.quick_ratio() - 0.02 * math.log(1 + word_ranks[word])

    candidates = [word for word in word_ranks if word[:1].lower() == query[:1].lower() or word[-2:] == query[-2:]]
    matches = difflib.get_close_matches(query, candidates, n=200, cutoff=0.65)
    return sorted(matches, key=score_candidate, reverse=True)


def _find_similar_phrases(words: list[str], word_ranks: Mapping[str, int]) -> list[str]:
    """Return the compounds of `words`, the phrases with a close spelling, and the longer phrases that contain them."""
    token = PHRASE_SEPARATOR.join(words)
    phrases = [word for word in word_ranks if PHRASE_SEPARATOR in word]
    longer_phrases = [phrase for phrase in phrases if f"_{token}_" in f"_{phrase}_"]
    # A phrase that shares only some words with the query is another term, and not another spelling.
    similar_phrases = difflib.get_close_matches(token, phrases, _MAX_SUGGESTIONS, _MIN_PHRASE_SIMILARITY)
    compounds = [compound for compound in ("".join(words), "-".join(words)) if compound in word_ranks]
    return list(dict.fromkeys(compounds + similar_phrases + longer_phrases))
