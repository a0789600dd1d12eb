"""Multiple-choice synonym questions."""

from collections.abc import Iterator

import torch
from torch import Tensor

from msemb.embeddings.measures import MEASURES, compute_similarities
from msemb.embeddings.sense_vectors import SenseVectors
from msemb.evaluation.datasets.items import SynonymQuestion
from msemb.evaluation.tasks.base import Prediction, Task
from msemb.settings.evaluate import EvaluateSettings


class SynonymTask(Task[SynonymQuestion]):
    """The answer is the choice most similar to the prompt, by the mean similarity over their pairs of known words.

    A question is covered if the prompt and every choice contain a known word.
    """

    measures = tuple(name for name, measure in MEASURES.items() if not (measure.needs_contexts or measure.needs_gold))
    baseline = "global_sim"

    def list_target_words(self) -> list[str]:
        return [word for item in self.items for phrase in (item.prompt, *item.choices) for word in phrase.split()]

    def compute_covered_mask(self, model: SenseVectors, settings: EvaluateSettings) -> Tensor:
        return torch.tensor(
            [all(_encode_phrase(model, phrase) for phrase in (item.prompt, *item.choices)) for item in self.items]
        )

    def predict(self, model: SenseVectors, settings: EvaluateSettings) -> Iterator[Prediction]:
        max_choice_count = max(len(question.choices) for question in self.items)
        word_pairs = [
            (question_index * max_choice_count + choice_index, prompt_id, choice_id)
            for question_index, question in enumerate(self.items)
            for prompt_id in _encode_phrase(model, question.prompt)
            for choice_index, choice in enumerate(question.choices)
            for choice_id in _encode_phrase(model, choice)
        ]
        pair_table = torch.tensor(word_pairs, dtype=torch.long, device=model.lexicon.device).view(-1, 3)
        score_indices, prompt_ids, choice_ids = pair_table.unbind(dim=1)
        for name in (name for name in self.measures if MEASURES[name].is_defined(model)):
            similarities = compute_similarities(model, name, prompt_ids, choice_ids).cpu()
            scores = torch.full((len(self.items) * max_choice_count,), -torch.inf, dtype=torch.double)
            scores.scatter_reduce_(0, score_indices.cpu(), similarities, "mean", include_self=False)
            best_indices = scores.view(-1, max_choice_count).argmax(dim=1).tolist()
            answers = [question.choices[index] for question, index in zip(self.items, best_indices, strict=True)]
            is_correct = [answer == question.gold for question, answer in zip(self.items, answers, strict=True)]
            yield Prediction(name, torch.tensor(is_correct), display_values=answers)


def _encode_phrase(model: SenseVectors, phrase: str) -> list[int]:
    """Return the ids of the known words of `phrase`, including those of `oov=infer`, which `encode_text` omits."""
    other_ids = (model.find_word_id(word) for word in phrase.split() if not model.encode_text(word))
    return model.encode_text(phrase) + [word_id for word_id in other_ids if word_id >= 0]
