"""Trains a few words' sense vectors, as the last stage of training does, but against frozen output vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from msemb.checkpoint import schema
from msemb.contexts.encoders.ridge import STATISTICS_VOCAB_SIZE
from msemb.contexts.windows import NO_WORD
from msemb.models.anchored.global_vectors import center_vectors
from msemb.models.anchored.refit import LabeledContexts, sort_by_share
from msemb.models.anchored.sense_vectors import blend_sense_vectors
from msemb.models.anchored.word_forms import MIN_STEM_LENGTH
from msemb.models.lexicon import Lexicon
from msemb.models.objectives import BlockBatch, SkipGram
from msemb.settings import TrainSettings
from msemb.training.engines.torch_engine import DAMPING_LIMIT
from msemb.training.sampling import WordSampler
from msemb.training.sense_training import INITIAL_ROW_SCALE

BATCH_SIZE = 16
MIN_EPOCH_COUNT = 2


class SenseRowTrainer:
    """Trains the senses of words of a trained model, whose tensors are on the CPU."""

    def __init__(
        self, settings: TrainSettings, words: list[str], word_counts: Tensor, skipgram_vectors: Mapping[str, Tensor]
    ) -> None:
        self._words = words
        self._settings, self._epoch_count = settings, max(settings.model.sense_epochs, MIN_EPOCH_COUNT)
        self._sampler = WordSampler(word_counts, settings, torch.device("cpu"))
        self._input_vectors, self._output_vectors = (skipgram_vectors[key] for key in schema.SKIPGRAM_VECTOR_KEYS)

    def train_sense_vectors(self, lexicon: Lexicon, words: Sequence[LabeledContexts]) -> Lexicon:
        """Replace, in place, the estimated vectors that `refit_senses` gave `words` by a blend with trained rows."""
        words = [word for word in words if lexicon.is_polysemous[word.word_id]]
        if not words:
            return lexicon
        rows = lexicon.get_sense_rows(torch.tensor([word.word_id for word in words]))
        edited_rows = rows[0][rows[1]]
        trained_rows = center_vectors(torch.cat(list(map(self._train_rows, words))), self._input_vectors)
        lexicon.sense_vectors[edited_rows] = self._blend_rows(lexicon, words, edited_rows, trained_rows)
        return lexicon

    def _train_rows(self, word: LabeledContexts) -> Tensor:
        """Return input rows `[senses, dim]`, which start from the word's row."""
        settings, generator = self._settings, self._sampler.create_generator(self._settings.seed)
        memberships = sort_by_share(word.memberships)[0]
        labels = memberships.argmax(dim=1)
        rows = INITIAL_ROW_SCALE * self._input_vectors[word.word_id].repeat(memberships.shape[1], 1)
        indices = torch.cat([torch.randperm(len(labels), generator=generator) for _ in range(self._epoch_count)])
        context_ids, weights = self._sample_windows(word.context_ids[indices], generator)
        batches = torch.arange(len(indices)).split(BATCH_SIZE)
        for step, batch in enumerate(batches):
            negative_ids = self._sampler.sample_negatives(len(batch) * settings.negatives, generator)
            output_ids = torch.cat([context_ids[batch], negative_ids.view(len(batch), -1)], dim=1)
            # The step also updates its output table, which is a temporary copy.
            objective = SkipGram(rows, self._output_vectors[output_ids.flatten()], settings.negatives)
            output_rows = torch.arange(output_ids.numel()).view_as(output_ids)
            context_rows, negative_rows = output_rows.tensor_split([context_ids.shape[1]], dim=1)
            blocks = BlockBatch(labels[indices[batch], None], context_rows, negative_rows, weights[batch, None])
            objective.step(blocks, settings.lr * (1 - step / len(batches)), DAMPING_LIMIT)
        return rows

    def _sample_windows(self, context_ids: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Subsample contexts `[n, 2 * width]`. Return the ids of each dynamic window, and their weights."""
        window, width = self._settings.window, context_ids.shape[1] // 2
        keep_probabilities = self._sampler.get_keep_probabilities(context_ids)
        is_kept = self._sampler.sample_uniform(context_ids.shape, generator) < keep_probabilities
        distances = torch.cat([is_kept[:, :width].flip(1).cumsum(1).flip(1), is_kept[:, width:].cumsum(1)], dim=1)
        weights, columns = ((window + 1 - distances).clamp(min=0) * is_kept / window).topk(2 * min(window, width))
        return context_ids.gather(1, columns).clamp(min=NO_WORD + 1), weights

    def _blend_rows(
        self, lexicon: Lexicon, words: Sequence[LabeledContexts], edited_rows: Tensor, trained_rows: Tensor
    ) -> Tensor:
        """Run `blend_sense_vectors` on the part of the lexicon that it needs: frequent words, and the words' forms.

        Other words' trained rows are not stored, so their final vectors stand in for them.
        """
        stems = {self._words[word.word_id][:MIN_STEM_LENGTH] for word in words}
        is_form = torch.tensor([word[:MIN_STEM_LENGTH] in stems for word in self._words])
        word_ids = (is_form | (torch.arange(len(is_form)) < STATISTICS_VOCAB_SIZE)).nonzero()[:, 0]
        sense_rows = is_form.repeat_interleave(lexicon.stored_sense_counts).nonzero()[:, 0]
        assert lexicon.centroids is not None and lexicon.sense_token_counts is not None
        part = replace(
            Lexicon.from_single_sense_vectors(lexicon.word_vectors[word_ids]),
            stored_sense_counts=(lexicon.stored_sense_counts * is_form)[word_ids],
            sense_vectors=lexicon.sense_vectors[sense_rows],
            centroids=lexicon.centroids[sense_rows],
            sense_token_counts=lexicon.sense_token_counts[sense_rows],
        )
        edited_indices = torch.searchsorted(sense_rows, edited_rows)
        rows = torch.cat([part.word_vectors, part.sense_vectors.index_copy(0, edited_indices, trained_rows)])
        part_words = [self._words[word_id] for word_id in word_ids.tolist()]
        return blend_sense_vectors(part, rows, part_words, self._sampler.kept_counts[word_ids])[edited_indices]
