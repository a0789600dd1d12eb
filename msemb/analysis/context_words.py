"""The context words that distinguish each sense of a word."""

from collections.abc import Iterator

import numpy as np

from msemb.analysis.occurrences import OccurrenceSample
from msemb.contexts.windows import NO_WORD


def rank_discriminative_words(sample: OccurrenceSample, sense_count: int, max_count: int) -> Iterator[list[int]]:
    """Yield, for each sense, the ids of up to `max_count` context words that are most characteristic of it.

    A word scores `p * log(p / q)`, where `p` is the fraction of the sense's contexts that contain it. `q` is the larger
    of that fraction for the other senses and the fraction expected from the word's corpus frequency.
    """
    windows, senses = np.sort(sample.context_ids[sample.distinct_indices]), sample.senses[sample.distinct_indices]
    counted_mask = (windows != NO_WORD) & (windows != sample.word_id) & (np.diff(windows, axis=1, prepend=NO_WORD) != 0)
    # Packing (word, sense) into one integer counts all the pairs with one sort.
    pair_keys, pair_counts = np.unique((windows * sense_count + senses[:, None])[counted_mask], return_counts=True)
    word_ids, columns = np.unique(pair_keys // sense_count, return_inverse=True)
    cooccurrences = np.zeros((sense_count, len(word_ids)), np.int64)
    cooccurrences[pair_keys % sense_count, columns] = pair_counts
    total_counts = cooccurrences.sum(axis=0)
    mean_length = np.count_nonzero(windows != NO_WORD) / len(windows)
    expected_rates = -np.expm1(-mean_length * sample.source.word_counts[word_ids] / sample.source.corpus.token_count)
    for counts, context_count in zip(cooccurrences, np.bincount(senses, minlength=sense_count).tolist(), strict=True):
        other_rates = (total_counts - counts) / max(len(windows) - context_count, 1)
        background_rates = np.maximum(other_rates, expected_rates) + 1 / len(windows)
        candidates = np.flatnonzero(counts > 1)
        rates = counts[candidates] / context_count
        scores = rates * np.log(rates / background_rates[candidates])
        top_indices = np.argsort(-scores, kind="stable")[:max_count]
        yield word_ids[candidates[top_indices[scores[top_indices] > 0]]].tolist()
