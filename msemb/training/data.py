"""The training data: the corpus as token ids, its vocabulary, and the words that may be split into senses."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from msemb.checkpoint import schema
from msemb.corpus import Corpus
from msemb.errors import MsembError
from msemb.files import open_text
from msemb.settings import TrainSettings
from msemb.training.pseudowords import Pseudowords, choose_pairs, merge_ids, merge_vocabulary

logger = logging.getLogger(__name__)

_MAX_MISSING_WORDS_SHOWN = 10


@dataclass(frozen=True)
class TrainingData:
    corpus: Corpus
    token_ids: np.ndarray
    words: list[str]
    word_counts: Tensor
    splittable_ids: Tensor
    """The ids of the words that may be split, ascending."""
    pseudowords: Pseudowords | None = None
    """If set, `token_ids`, `words` and `word_counts` are those after merging."""

    @property
    def token_count(self) -> int:
        return self.corpus.token_count

    def get_stored_tensors(self) -> dict[str, Tensor]:
        """Return the tensors that a checkpoint of any stage holds, by stored key."""
        tensors = {schema.WORD_COUNTS_KEY: self.word_counts}
        if self.pseudowords is not None:
            tensors[schema.PSEUDOWORD_PAIRS_KEY] = self.pseudowords.pairs
        return tensors


def prepare_training_data(corpus: Corpus, settings: TrainSettings, saved_tensors: Mapping[str, Tensor]) -> TrainingData:
    """Build the vocabulary, merge any pseudowords, and select the splittable words.

    Args:
        corpus: The tokenized corpus.
        settings: The run's settings.
        saved_tensors: The tensors of the checkpoint that the run starts from, or an empty mapping. Its pseudoword
            pairs and splittable ids are reused, as copies, so that its file can be unmapped.
    """
    words, counts = corpus.vocabulary(settings.min_count)
    if len(words) < 2:
        raise MsembError(
            f"the vocabulary is {'one word' if words else 'empty'}: of the corpus's {corpus.token_count:,} tokens, "
            f"too few occur min_count={settings.min_count} times; lower min_count, or use a larger corpus"
        )
    token_ids, pseudowords = np.asarray(corpus.ids), None
    if settings.pseudowords:
        if schema.PSEUDOWORD_PAIRS_KEY in saved_tensors:
            pairs = saved_tensors[schema.PSEUDOWORD_PAIRS_KEY].clone()
        else:
            pairs = choose_pairs(words, counts, settings.pseudowords, settings.seed)
        pseudowords, words, counts = merge_vocabulary(words, counts, pairs)
        token_ids = merge_ids(corpus, pseudowords)
    if schema.SPLITTABLE_IDS_KEY in saved_tensors:
        splittable_ids = saved_tensors[schema.SPLITTABLE_IDS_KEY].clone()
    else:
        splittable_ids = _select_splittable_ids(corpus, words, settings)
    if pseudowords is not None:
        splittable_ids = torch.from_numpy(np.union1d(splittable_ids.numpy(), pseudowords.word_ids))
    return TrainingData(corpus, token_ids, words, torch.tensor(counts), splittable_ids, pseudowords)


def _select_splittable_ids(corpus: Corpus, words: list[str], settings: TrainSettings) -> Tensor:
    path = settings.model.words
    if path is None:
        return torch.arange(min(settings.model.top_words or len(words), len(words)))
    with open_text(path, settings.encoding) as file:
        requested_words = {corpus.tokenizer.normalize(line) for line in map(str.strip, file) if line}
    word_ids = [word_id for word_id, word in enumerate(words) if word in requested_words]
    if not word_ids:
        raise MsembError(
            f"model.words={path}: none of its {len(requested_words)} words is in the vocabulary; "
            "expected one word per line"
        )
    if missing_words := sorted(requested_words - {words[word_id] for word_id in word_ids}):
        logger.warning(
            "model.words=%s: skipped %d of its words, which are rarer than min_count=%d or not a single token: %s",
            path,
            len(missing_words),
            settings.min_count,
            ", ".join(missing_words[:_MAX_MISSING_WORDS_SHOWN])
            + (", ..." if len(missing_words) > _MAX_MISSING_WORDS_SHOWN else ""),
        )
    return torch.tensor(word_ids)
