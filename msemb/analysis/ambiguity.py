"""Ranking of polysemous words by how clearly ambiguous they are."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from msemb.analysis.function_words import compute_content_weights
from msemb.models import Lexicon

HALF_WEIGHT_COUNT = 200
"""Corpus count at which a rare word's score is halved, since small samples of contexts differ by chance."""
HALF_WEIGHT_FREQUENCY = 2e-3
"""Relative frequency at which a frequent word's score is halved: function words split clearly, but not by meaning."""
_WORD_BATCH_SIZE = 2048


def rank_ambiguous_words(lexicon: Lexicon, word_counts: Tensor | None, words: list[str]) -> tuple[Tensor, Tensor]:
    """Return the ids `[n]` of the polysemous words, most ambiguous first, and their scores `[n]`.

    A word's score is the maximum, over its sense pairs, of `cosine distance * sqrt(smaller share)`.

    Args:
        lexicon: The senses to score.
        word_counts: Corpus counts `[vocab_size]`. If given, very rare and very frequent words are down-weighted.
        words: The vocabulary. Function words and numbers are down-weighted.
    """
    word_ids = lexicon.is_polysemous.nonzero()[:, 0]
    weights = torch.ones_like(lexicon.stored_sense_counts)
    if word_counts is not None:
        frequency_penalty = 1 + word_counts / word_counts.sum() / HALF_WEIGHT_FREQUENCY
        weights = word_counts / (word_counts + HALF_WEIGHT_COUNT) / frequency_penalty
    word_vectors = lexicon.word_vectors if lexicon.global_vectors is None else lexicon.global_vectors
    weights = weights * compute_content_weights(words, word_vectors)
    scores = []
    for id_batch in word_ids.split(_WORD_BATCH_SIZE):
        vectors, shares = (
            normalize(lexicon.get_all_sense_vectors(id_batch)[0], dim=2),
            lexicon.compute_sense_shares(id_batch),
        )
        pair_scores = (1 - vectors @ vectors.mT) * shares[:, None].minimum(shares[..., None]).sqrt()
        scores.append(pair_scores.amax(dim=(1, 2)) * weights[id_batch])
    sorted_scores, order = torch.cat(scores).sort(descending=True, stable=True)
    return word_ids[order], sorted_scores
