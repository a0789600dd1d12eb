"""The last stage of a post-hoc model: continue skip-gram training with one input row per induced sense."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from msemb.checkpoint import Stage, TrainingProgress, schema
from msemb.contexts.batch import ContextBatch, TargetText
from msemb.contexts.compaction import CompactedTokens
from msemb.contexts.stream import make_corpus_text_reader
from msemb.models import Lexicon, Network, make_rule
from msemb.models.rules import draw
from msemb.training.checkpointer import Checkpointer
from msemb.training.chunks import CorpusChunks
from msemb.training.resources import release_free_memory
from msemb.training.run import RunContext
from msemb.training.sampling import SampledTokens
from msemb.training.schedule import derive_seed
from msemb.training.temporary_files import TensorOffloader
from msemb.training.trainer import Trainer

MAX_LABELED_COUNT = 3000
"""Expected labeled tokens per word and epoch. The other tokens train the word's row, since senses need no more."""
INITIAL_ROW_SCALE = 0.4
"""A sense starts as its word's row times this, so that even a few tokens outweigh the word's other meanings."""
LABELING_BATCH_SIZE = 1 << 19
_SEED_KEY = 1


class SenseVectorTrainer(Trainer):
    """Trains the sense rows, which start from their words' rows. Context words remain words.

    Tokens are labeled after subsampling, chunk by chunk, so no labels are stored and each rank labels its own share.

    Args:
        run: The run, whose `progress.sense_training` counts this stage's chunks.
        checkpointer: The run's checkpointer.
        lexicon: The induced senses.
        skipgram_vectors: The first stage's tables, under `schema.SKIPGRAM_VECTOR_KEYS`.
        offloader: Stores the lexicon's word vectors and centroids, which labeling does not read.
    """

    stage: ClassVar[Stage] = Stage.TRAINING_SENSES
    title: ClassVar[str] = "Training senses"

    def __init__(
        self,
        run: RunContext,
        checkpointer: Checkpointer,
        lexicon: Lexicon,
        skipgram_vectors: Mapping[str, Tensor],
        offloader: TensorOffloader,
    ) -> None:
        assert lexicon.shares_global_vectors and lexicon.centroids is not None
        self._unused_tables = offloader.offload({"word_vectors": lexicon.word_vectors, "centroids": lexicon.centroids})
        self._lexicon = replace(lexicon, word_vectors=torch.empty(0), global_vectors=None, centroids=None)
        self._skipgram_vectors, self._rule = skipgram_vectors, run.rule
        settings = run.settings.replace(
            epochs=run.settings.model.sense_epochs,
            seed=derive_seed(run.settings.seed, _SEED_KEY),
        )
        if run.progress.sense_training is None:
            run.progress.sense_training = TrainingProgress.create_initial()
        stage_run = replace(run, settings=settings, rule=make_rule(settings), progress=run.progress.sense_training)
        sense_word_ids = torch.repeat_interleave(lexicon.stored_sense_counts)
        network = Network(stage_run.rule, run.data.word_counts, run.data.splittable_ids, run.device, sense_word_ids)
        super().__init__(stage_run, checkpointer, network, self._label_tokens)
        label_probabilities = MAX_LABELED_COUNT / self._sampler.kept_counts.to(run.device)
        self._label_probabilities = label_probabilities * lexicon.is_polysemous

    def initialize_weights(self) -> None:
        # In this order, each loaded table is freed before the last rows become resident.
        network, vectors = self._network, self._skipgram_vectors
        network.objective.output_table[:, : network.dim] = vectors[schema.OUTPUT_VECTORS_KEY]
        word_rows, sense_rows = network.objective.input_table.tensor_split([network.vocab_size])
        word_rows[:, : network.dim] = vectors[schema.INPUT_VECTORS_KEY]
        torch.index_select(word_rows, 0, network.sense_word_ids, out=sense_rows).mul_(INITIAL_ROW_SCALE)

    def state_dict(self) -> dict[str, Tensor]:
        lexicon_state = schema.add_prefix(schema.LEXICON_PREFIX, self._load_whole_lexicon().state_dict())
        return super().state_dict() | lexicon_state | dict(self._skipgram_vectors)

    def build_lexicon(self) -> Lexicon:
        """Return the lexicon with its vectors derived from the trained rows. The trainer can't be used afterwards."""
        rows = self._network.objective.input_table[:, : self._network.dim]
        kept_counts = self._sampler.kept_counts.to(rows.device)
        # Free the output table. The sampler's labeler refers to this trainer, so the caller can't.
        del self._network, self._engine, self._replica, self._sampler
        release_free_memory()
        return self._rule.apply_trained_rows(self._load_whole_lexicon(), rows, self._run.data.words, kept_counts)

    def _load_whole_lexicon(self) -> Lexicon:
        vectors, centroids = self._unused_tables.values()
        return replace(self._lexicon, word_vectors=vectors, global_vectors=vectors, centroids=centroids)

    def _label_tokens(
        self, chunks: CorpusChunks, indices: Tensor, tokens: SampledTokens, generator: torch.Generator
    ) -> Tensor:
        """A `TokenLabeler`. Contexts come from the text before subsampling, as they do at inference."""
        lexicon, vocab_size, width = self._lexicon, self._network.vocab_size, self._rule.width
        known_tokens, rows = CompactedTokens(chunks.token_ids, vocab_size), tokens.word_ids.clone()
        uniform_samples = self._sampler.sample_uniform(rows.shape, generator)
        label_mask = tokens.target_mask & (uniform_samples < self._label_probabilities.index_select(0, rows))
        target_indices = label_mask.nonzero()[:, 0]
        for batch in target_indices.split(LABELING_BATCH_SIZE):
            batch_indices, target_ids = indices[batch], tokens.word_ids[batch].long()
            if self._run.settings.model.random_senses:
                senses = draw(
                    lexicon.compute_sense_shares(target_ids), self._sampler.sample_uniform(batch.shape, generator)
                )
            else:
                context_ids = known_tokens.extract_windows(batch_indices, width)
                contexts = ContextBatch(context_ids, partial(self._read_texts, chunks, batch_indices))
                senses = self._rule.compute_probabilities(lexicon, target_ids, contexts).argmax(dim=1)
            rows[batch] = (vocab_size + lexicon.sense_offsets[target_ids] + senses).int()
        return rows

    def _read_texts(self, chunks: CorpusChunks, indices: Tensor, rows: Sequence[int]) -> list[TargetText]:
        return make_corpus_text_reader(self._run.data.corpus, chunks.find_positions(indices), self._rule.width)(rows)
