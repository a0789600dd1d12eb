"""Finds the names and terms of a corpus from the statistics of its token ids and punctuation, in any language."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import regex

from msemb.corpus.corpus import Corpus
from msemb.corpus.phrase_matcher import PhraseMatcher
from msemb.corpus.phrases import Phrase, PhraseSet
from msemb.kernels import phrases as kernels

MAX_PHRASE_WORDS = 5
MIN_PHRASE_COUNT = 10
MIN_PHRASE_FREQUENCY = 3e-7
MIN_TERM_NPMI = 0.5
"""The minimum normalized pointwise mutual information of a phrase, in general."""
MIN_NAME_NPMI = 0.42
"""The minimum for a capitalized phrase, which may contain function words, as "Bank of England" does."""
FIXED_EXPRESSION_NPMI = 0.8
"""From this value, a phrase may contain any function word, and needn't precede punctuation."""
MIN_REVERSIBLE_SHARE = 0.04
FUNCTION_WORD_FREQUENCY = 2e-3
"""A word of at least this frequency starts or ends a phrase only if that has `MIN_FUNCTION_WORD_SHARE` of its count."""
MIN_FUNCTION_WORD_SHARE = 0.25
MIN_FINAL_RATIO = 0.4
"""A phrase must precede punctuation at least this often, relative to the average token. "Such as" rarely does."""
MIN_JOINED_SHARE = 0.3
"""A phrase that is joined in a smaller share of its occurrences is a fragment of longer or overlapping phrases."""

_BATCH_SIZE = 1 << 16
_MAX_SKETCH_SIZE = 1 << 26
_MAX_LOAD_FACTOR = 0.7
# No word starts with a digit or ends in punctuation, which a whitespace tokenizer leaves in its tokens.
_PHRASE_TEXT_PATTERN = regex.compile(r"\p{L}\S*(?:(?<![.,;:!?\")]) '?\p{L}\S*)+(?<![\p{P}]|'s)")

Ngram = tuple[int, ...]


class NgramStatistics(NamedTuple):
    frequency: int
    final_count: int
    """The number of occurrences before punctuation or the end of a unit."""
    first_position: int


def discover_phrases(corpus: Corpus, min_count: int) -> PhraseSet:
    """Return the phrases of `corpus`, which must have `gaps`. Each is joined at least `min_count` times."""
    candidate_min_count = max(min_count, MIN_PHRASE_COUNT, math.ceil(MIN_PHRASE_FREQUENCY * corpus.token_count))
    ngrams = count_ngrams(corpus, candidate_min_count)
    candidates = _select_candidates(corpus, ngrams, candidate_min_count)
    min_counts = {phrase.token: max(min_count, MIN_JOINED_SHARE * count) for phrase, count in candidates.items()}
    return _drop_below_min_counts(corpus, candidates, min_counts)


def drop_rare_phrases(corpus: Corpus, phrases: Iterable[Phrase], min_count: int) -> PhraseSet:
    """Return the `phrases` whose tokens would occur `min_count` times. Joining another would only lose its words."""
    phrases = list(phrases)
    return _drop_below_min_counts(corpus, phrases, {phrase.token: min_count for phrase in phrases})


def count_ngrams(corpus: Corpus, min_count: int) -> dict[Ngram, NgramStatistics]:
    """Count the n-grams of 2 to `MAX_PHRASE_WORDS` word ids, without punctuation, that occur `min_count` times.

    A first pass bounds the counts in a sketch of limited size, so that the second stores few of the rare n-grams.
    """
    ids, word_count = np.asarray(corpus.ids), int(np.count_nonzero(corpus.counts >= min_count))
    buffer = np.empty((_BATCH_SIZE, MAX_PHRASE_WORDS - 1, 3), np.int64)

    def iter_batches() -> Iterator[np.ndarray]:
        for start in range(0, len(ids), _BATCH_SIZE):
            yield buffer.reshape(-1, 3)[: kernels.hash_ngrams(ids, corpus.gaps, start, word_count, buffer)]

    sketch = np.zeros(min(1 << len(ids).bit_length(), _MAX_SKETCH_SIZE), np.uint16)
    for batch in iter_batches():
        kernels.update_sketch(batch, sketch)
    table, row_count = np.zeros((1, 5), np.int64), 0
    for batch in iter_batches():
        min_size = (row_count + len(batch)) / _MAX_LOAD_FACTOR
        if len(table) < min_size:
            previous_table, table = table, np.zeros((1 << int(min_size).bit_length(), 5), np.int64)
            kernels.copy_rows(previous_table, table)
        row_count += kernels.count_ngrams(batch, corpus.gaps, sketch, min(min_count, 0xFFFF), table)
    return {
        tuple(ids[position : position + length].tolist()): NgramStatistics(count, final_count, position)
        for _, count, final_count, position, length in table[table[:, kernels.COUNT] >= min_count].tolist()
    }


def _select_candidates(corpus: Corpus, ngrams: dict[Ngram, NgramStatistics], min_count: int) -> dict[Phrase, int]:
    """Return the count of each of `ngrams` that is cohesive, and that starts and ends as a term does."""
    words, word_counts = corpus.vocabulary(min_count)
    token_count, counts = corpus.token_count, word_counts.tolist()
    min_final_rate = MIN_FINAL_RATIO * _compute_final_rate(corpus)
    min_function_count = FUNCTION_WORD_FREQUENCY * token_count
    function_ids = set(np.flatnonzero(word_counts >= min_function_count).tolist())
    conjunction_ids = _find_conjunctions(ngrams, function_ids)

    def get_count(ngram: Ngram) -> int:
        return counts[ngram[0]] if len(ngram) == 1 else ngrams[ngram].frequency

    def score_ngram(ngram: Ngram) -> float:
        """Return the NPMI at the weakest split of `ngram`, or -1 if it doesn't start and end as a term does."""
        count, final_count, _ = ngrams[ngram]
        expected_count = max(get_count(ngram[:i]) * get_count(ngram[i:]) for i in range(1, len(ngram))) / token_count
        npmi = math.log(count / expected_count) / math.log(token_count / count)
        is_valid = (
            npmi >= MIN_NAME_NPMI
            and all(
                counts[word_id] < min_function_count or count >= MIN_FUNCTION_WORD_SHARE * counts[word_id]
                for word_id in (ngram[0], ngram[-1])
            )
            and (final_count >= int(min_final_rate * count) or npmi >= FIXED_EXPRESSION_NPMI)
            and _PHRASE_TEXT_PATTERN.fullmatch(" ".join(words[word_id] for word_id in ngram))
        )
        return npmi if is_valid else -1

    term_ngrams, possible_names, rejected_bigrams = [], [], []
    for ngram in ngrams:
        npmi = score_ngram(ngram)
        if npmi >= (MIN_TERM_NPMI if function_ids.isdisjoint(ngram[1:-1]) else FIXED_EXPRESSION_NPMI):
            term_ngrams.append(ngram)
        elif npmi >= MIN_NAME_NPMI and conjunction_ids.isdisjoint(ngram):
            possible_names.append(ngram)
        elif len(ngram) == 2:
            rejected_bigrams.append(ngram)
    # A dominant phrase hides its words' other associations, as "United States" does that of "United Nations".
    for ngram in sorted(term_ngrams, key=get_count):
        for word_id in ngram:
            counts[word_id] = max(int(word_counts[word_id]) - get_count(ngram), 1)
    possible_names += [
        ngram
        for ngram in rejected_bigrams
        if min(counts[word_id] for word_id in ngram) >= get_count(ngram) and score_ngram(ngram) >= MIN_TERM_NPMI
    ]
    return {
        Phrase.from_words([words[word_id] for word_id in ngram]): get_count(ngram)
        for ngram in term_ngrams + _select_names(corpus, possible_names, ngrams)
    }


def _find_conjunctions(ngrams: Collection[Ngram], function_ids: set[int]) -> set[int]:
    """Return the function words whose two neighbors often occur in either order, as those of "and" do."""
    totals, reversible_counts = Counter[int](), Counter[int]()
    for ngram in ngrams:
        if len(ngram) == 3 and ngram[1] in function_ids and function_ids.isdisjoint(ngram[::2]):
            totals[ngram[1]] += 1
            reversible_counts[ngram[1]] += ngram[0] != ngram[2] and ngram[::-1] in ngrams
    return {word_id for word_id, total in totals.items() if reversible_counts[word_id] > MIN_REVERSIBLE_SHARE * total}


def _select_names(corpus: Corpus, candidates: list[Ngram], ngrams: dict[Ngram, NgramStatistics]) -> list[Ngram]:
    """Return the `candidates` whose first and last words are capitalized at their first occurrence."""
    passages = corpus.passages([ngrams[ngram].first_position for ngram in candidates], MAX_PHRASE_WORDS - 1)
    names = []
    for ngram, passage in zip(candidates, passages, strict=True):
        words = corpus.tokenizer.split(passage.word + passage.right)[1::2][: len(ngram)]
        # In text of all capitals, case says nothing.
        if words and words[0][0].isupper() and words[-1][0].isupper() and not "".join(words).isupper():
            names.append(ngram)
    return names


def _compute_final_rate(corpus: Corpus) -> float:
    """Return the fraction of tokens that precede punctuation or the end of a unit."""
    ids, gaps = np.asarray(corpus.ids)[:-1], corpus.gaps[1:]
    batches = (slice(start, start + _BATCH_SIZE) for start in range(0, len(ids), _BATCH_SIZE))
    return sum(np.count_nonzero(gaps[batch][ids[batch] >= 0]) for batch in batches) / corpus.token_count


def _drop_below_min_counts(corpus: Corpus, phrases: Iterable[Phrase], min_counts: dict[str, float]) -> PhraseSet:
    """Drop phrases until each token is joined `min_counts[token]` times. Dropping one changes the others' counts."""
    words, word_counts = corpus.vocabulary(1)
    written_counts = {word: int(word_counts[index]) for index, word in enumerate(words) if word in min_counts}
    phrases = list(phrases)
    while True:
        counts = Counter(written_counts)
        joined_counts = PhraseMatcher(phrases).count_matches(words, np.asarray(corpus.ids), corpus.gaps)
        for phrase, count in zip(phrases, joined_counts.tolist(), strict=True):
            counts[phrase.token] += count
        kept_phrases = [phrase for phrase in phrases if counts[phrase.token] >= min_counts[phrase.token]]
        if len(kept_phrases) == len(phrases):
            return PhraseSet(phrases)
        phrases = kept_phrases
