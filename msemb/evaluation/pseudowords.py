"""Pseudoword disambiguation: how well a model's senses recover the original words of each merged pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from msemb.clustering.metrics import compute_adjusted_rand_index
from msemb.contexts.sampling import sample_positions
from msemb.contexts.stream import make_corpus_text_reader
from msemb.corpus import Corpus
from msemb.embeddings import SenseVectors
from msemb.models import Lexicon, SenseRule
from msemb.tagging.assignment import assign_senses
from msemb.training.pseudowords import COUNT_RATIOS, merge_vocabulary

OCCURRENCES_PER_PAIR = 2000


@dataclass(frozen=True)
class SeparationScores:
    """How well predicted senses separate two words, on held-out occurrences."""

    accuracy: float
    majority_accuracy: float
    """The accuracy of always predicting the more frequent word."""
    adjusted_rand_index: float

    def to_dict(self) -> dict[str, float]:
        return {"accuracy": self.accuracy, "majority": self.majority_accuracy, "ari": self.adjusted_rand_index}


@dataclass(frozen=True)
class PairScores:
    """The scores of one pseudoword. `words` and `counts` are those of its two words, the more frequent first."""

    words: list[str]
    counts: list[int]
    count_ratio: int
    sense_count: int
    separation: SeparationScores

    def to_dict(self) -> dict[str, Any]:
        description = {
            "words": self.words,
            "counts": self.counts,
            "ratio": self.count_ratio,
            "senses": self.sense_count,
        }
        return description | self.separation.to_dict()


@dataclass(frozen=True)
class PseudowordScores:
    pairs: list[PairScores]

    def to_dict(self) -> dict[str, list[dict[str, Any]]]:
        """Return the "pseudowords" entry of summary.json: the mean scores by count ratio, and each pair's scores."""
        groups = ([pair for pair in self.pairs if pair.count_ratio == ratio] for ratio in COUNT_RATIOS)
        return {
            "by_ratio": [_summarize_group(group) for group in groups if group],
            "pairs": [pair.to_dict() for pair in self.pairs],
        }


def score_pseudowords(pairs: Tensor, corpus: Corpus, rule: SenseRule, lexicon: Lexicon) -> PseudowordScores:
    """Disambiguate a sample of each pseudoword's occurrences, and compare the senses with the original words.

    Args:
        pairs: `[pairs, 3]`, the `Pseudowords.pairs` that the model was trained with.
        corpus: The training corpus, before merging.
        rule: The model's rule. Its settings give `seed` and `min_count`.
        lexicon: The trained lexicon, over the merged vocabulary.
    """
    rng = np.random.default_rng(rule.settings.seed)
    words, counts = corpus.vocabulary(rule.settings.min_count)
    pseudowords, merged_words, _ = merge_vocabulary(words, counts, pairs)
    model = SenseVectors(merged_words, lexicon, rule, corpus.tokenizer, rule.settings.model.name)
    token_ids, member_ids = np.asarray(corpus.ids), pairs[:, :2].numpy()
    keep_probabilities = np.zeros(len(words))
    keep_probabilities[member_ids] = OCCURRENCES_PER_PAIR / counts[member_ids].sum(axis=1, keepdims=True)
    sample = sample_positions(token_ids, keep_probabilities, rng)
    pair_scores = []
    for pair_ids, ratio, pseudoword_id in zip(
        member_ids, pairs[:, 2].tolist(), pseudowords.word_ids.tolist(), strict=True
    ):
        positions = rng.permutation(np.concatenate([sample.get_positions(word_id) for word_id in pair_ids]))
        text_reader = make_corpus_text_reader(corpus, positions, rule.width)
        assignment = assign_senses(model, token_ids, positions, id_map=pseudowords.id_map, text_reader=text_reader)
        separation = score_separation(assignment.senses, token_ids[positions] == pair_ids[1])
        pair_words, sense_count = [words[word_id] for word_id in pair_ids], int(lexicon.sense_counts[pseudoword_id])
        pair_scores.append(PairScores(pair_words, counts[pair_ids].tolist(), ratio, sense_count, separation))
    return PseudowordScores(pair_scores)


def score_separation(sense_ids: np.ndarray, is_second_word: np.ndarray) -> SeparationScores:
    """Map each sense to its majority word on the first half of the occurrences `[n]`, and score the second half."""
    split_index = len(sense_ids) // 2
    votes = np.bincount(sense_ids[:split_index], 2 * is_second_word[:split_index] - 1, minlength=sense_ids.max() + 1)
    majority_label = votes.sum() > 0
    sense_labels = np.where(votes == 0, majority_label, votes > 0)
    test_senses, test_labels = sense_ids[split_index:], is_second_word[split_index:]
    return SeparationScores(
        float(np.mean(sense_labels[test_senses] == test_labels)),
        float(np.mean(majority_label == test_labels)),
        compute_adjusted_rand_index(torch.from_numpy(test_senses), torch.from_numpy(test_labels).long()),
    )


def format_pseudoword_rows(stored_scores: Mapping[str, Any]) -> list[dict[str, str]]:
    """Format the mean scores in `PseudowordScores.to_dict()` as table rows, from column name to cell text."""
    return [
        {
            "ratio": f"{means['ratio']}:1",
            "pairs": str(means["pairs"]),
            "senses": f"{means['senses']:.1f}",
            "accuracy": f"{means['accuracy']:.3f}",
            "majority": f"{means['majority']:.3f}",
            "ARI": f"{means['ari']:.3f}",
        }
        for means in stored_scores["by_ratio"]
    ]


def _summarize_group(pairs: Sequence[PairScores]) -> dict[str, Any]:
    rows = [pair.to_dict() for pair in pairs]
    means = {key: float(np.mean([row[key] for row in rows])) for key in ("senses", "accuracy", "majority", "ari")}
    return {"ratio": pairs[0].count_ratio, "pairs": len(pairs)} | means
