"""Chooses the transformer for a corpus, if `model.encoder` is null."""

import logging
from collections.abc import Sequence

from torch import Tensor

from msemb.contexts.pretrained import load_tokenizer, resolve_model
from msemb.settings import TrainSettings

logger = logging.getLogger(__name__)

ENGLISH_ENCODER = "distilbert/distilbert-base-uncased"
MULTILINGUAL_ENCODER = "google-bert/bert-base-multilingual-cased"
MIN_ENGLISH_COVERAGE = 0.8
"""English prose and manuals have 0.91 to 1; Dutch, French, German, Italian and Spanish ones 0.43 to 0.68."""


def choose_encoder(settings: TrainSettings, words: Sequence[str], word_counts: Tensor) -> TrainSettings:
    """Return `settings` with a `model.encoder` for the corpus that has this vocabulary, unless it names one."""
    if settings.model.encoder is not None:
        return settings
    english_words = load_tokenizer(resolve_model(ENGLISH_ENCODER)).get_vocab()
    covered_count = total_count = 0
    for token, count in zip(words, word_counts.tolist(), strict=True):
        for word in token.lower().split("_"):  # A phrase is several words.
            if word[:1].isalpha():
                total_count += count
                # The English vocabulary also has single letters and characters of other scripts.
                covered_count += count * (word.isascii() and word in english_words)
    coverage = covered_count / max(total_count, 1)
    name = ENGLISH_ENCODER if coverage >= MIN_ENGLISH_COVERAGE else MULTILINGUAL_ENCODER
    logger.info("model.encoder=%s: %.0f%% of the corpus's words are in an English vocabulary.", name, 100 * coverage)
    return settings.replace(**{"model.encoder": name})
