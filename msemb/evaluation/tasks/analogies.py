"""Analogies, by 3CosAdd (Mikolov et al. 2013) and 3CosMul (Levy and Goldberg 2014), on the global vectors."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from msemb.contexts.windows import NO_WORD
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.evaluation.datasets.items import Analogy
from msemb.evaluation.tasks.base import Prediction, Task
from msemb.settings.evaluate import EvaluateSettings

EPSILON = 1e-6
"""Added to the denominator of 3CosMul, as in gensim."""
# A candidate's score is a sum of three terms (for 3CosMul, in log space). Each method maps cosines to the term for b
# or c, and the term for a.
METHODS: dict[str, Callable[[Tensor], tuple[Tensor, Tensor]]] = {
    "3cosadd": lambda cosines: (cosines, -cosines),
    "3cosmul": lambda cosines: ((cosines + 1).clamp_(min=0).log_(), (cosines + (1 + 2 * EPSILON)).log_().neg_()),
}
CPU_BLOCK_SHAPE = 512, 512
"""(candidates, questions) per block, so that a block's scores fit in the CPU cache."""
GPU_BLOCK_SHAPE = 8192, 32_768


class AnalogyTask(Task[Analogy]):
    """Questions and candidates are limited to the `analogy_words` most frequent words.

    Case is ignored, as in word2vec's scorer and gensim: a question uses the most frequent case variant of each word,
    no variant of those words is a candidate, and any variant of the answer is correct.
    """

    measures = tuple(METHODS)
    exclusion_note = "Analogies with a word that is not among the `analogy_words` most frequent are left out"

    def compute_covered_mask(self, model: SenseVectors, settings: EvaluateSettings) -> Tensor:
        word_ids, _ = self._lookup_ids(model, settings.analogy_words)
        return (word_ids >= 0).all(dim=1)

    def predict(self, model: SenseVectors, settings: EvaluateSettings) -> Iterator[Prediction]:
        if not model.lexicon.has_global_vectors:
            return
        word_ids, canonical_ids = self._lookup_ids(model, settings.analogy_words)
        covered_mask = (word_ids >= 0).all(dim=1)
        vectors = normalize(model.lexicon.require_global_vectors()[: settings.analogy_words], dim=1)
        answers = solve_analogies(
            vectors, word_ids[covered_mask, :3].to(vectors.device), canonical_ids.to(vectors.device)
        )
        for name, covered_answers in answers.items():
            answer_ids = torch.zeros_like(word_ids[:, 3]).masked_scatter_(covered_mask, covered_answers.cpu())
            answer_words = [model.words[word_id] for word_id in answer_ids.tolist()]
            yield Prediction(name, canonical_ids[answer_ids] == word_ids[:, 3], display_values=answer_words)

    def _lookup_ids(self, model: SenseVectors, candidate_count: int) -> tuple[Tensor, Tensor]:
        """Return the id of the most frequent case variant of each word `[items, 4]`, and of each candidate."""
        id_by_key: dict[str, int] = {}
        candidates = enumerate(model.words[:candidate_count])
        canonical_ids = [id_by_key.setdefault(word.upper(), word_id) for word_id, word in candidates]
        id_by_word = {
            word: id_by_key.get(word.upper(), id_by_key.get(model.tokenizer.normalize(word).upper(), NO_WORD))
            for word in {word for analogy in self.items for word in analogy[:4]}
        }
        word_ids = [[id_by_word[word] for word in analogy[:4]] for analogy in self.items]
        return torch.tensor(word_ids), torch.tensor(canonical_ids)


def build_section_masks(analogies: Sequence[Analogy]) -> dict[str, list[bool]]:
    """Return a mask over `analogies` for each named section, other than "all", which is the name of the whole."""
    sections = dict.fromkeys(analogy.section for analogy in analogies if analogy.section not in ("", "all"))
    return {section: [analogy.section == section for analogy in analogies] for section in sections}


def solve_analogies(vectors: Tensor, questions: Tensor, canonical_ids: Tensor) -> dict[str, Tensor]:
    """Return each method's answer ids `[questions]`. A question's own words are excluded from its candidates.

    Thousands of questions share a few hundred words, so only those words' cosines are computed, and each question
    sums three rows of them.

    Args:
        vectors: Unit vectors `[candidates, dim]`.
        questions: `[questions, 3]`: the ids of a, b and c.
        canonical_ids: `[candidates]`. Candidates with the same value are variants of the word with that id.
    """
    query_ids, term_rows = questions.unique(return_inverse=True)
    term_rows[:, 0] += len(query_ids)  # The terms for a are in the second half of `terms`.
    candidate_batch_size, question_batch_size = GPU_BLOCK_SHAPE if vectors.is_cuda else CPU_BLOCK_SHAPE
    query_vectors = vectors[query_ids]
    best_scores = {name: vectors.new_full((len(questions),), -torch.inf) for name in METHODS}
    answer_ids = {name: questions.new_zeros(len(questions)) for name in METHODS}
    for start in range(0, len(vectors) if len(questions) else 0, candidate_batch_size):
        cosines = query_vectors @ vectors[start : start + candidate_batch_size].T
        is_query_word = query_ids[:, None] == canonical_ids[start : start + candidate_batch_size]
        for name, compute_terms in METHODS.items():
            terms = torch.stack(compute_terms(cosines)).masked_fill_(is_query_word, -torch.inf).flatten(0, 1)
            block_scores = torch.cat(
                [embedding_bag(batch, terms, mode="sum").amax(dim=1) for batch in term_rows.split(question_batch_size)]
            )
            # argmax is far slower than amax, so it runs only for the questions whose best score improved.
            if len(improved := (block_scores > best_scores[name]).nonzero()[:, 0]):
                answer_ids[name][improved] = embedding_bag(term_rows[improved], terms, mode="sum").argmax(dim=1) + start
            best_scores[name] = best_scores[name].maximum(block_scores)
    return answer_ids
