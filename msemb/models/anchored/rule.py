"""The anchored model's sense rule: a linear softmax classifier over encoded contexts."""

import warnings
from dataclasses import replace
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from msemb.contexts.batch import ContextBatch
from msemb.contexts.encoders import ContextEncoder, FittableContextEncoder, RidgeEncoder
from msemb.models.anchored.inducer import CLASSIFIER_BIASES_KEY, CLASSIFIER_WEIGHTS_KEY, AnchoredSenseInducer
from msemb.models.anchored.sense_vectors import blend_sense_vectors
from msemb.models.base import SenseInducer, SenseInductionInputs, SenseRule, SenseStage
from msemb.models.lexicon import Lexicon
from msemb.quantization import select_dense_rows

CPU_BATCH_SIZE = 4096
"""Tokens per batch on a CPU, so that their context vectors stay in its cache."""


class AnchoredRule(SenseRule, name="anchored"):
    """A sense's logit is its classifier weights times the encoded context, plus its bias.

    To use another context encoder, subclass this rule and set `encoder_type`.
    """

    sense_stage = SenseStage.POST_HOC
    averages_global_vectors = False
    encoder_type: ClassVar[type[FittableContextEncoder]] = RidgeEncoder

    @property
    def width(self) -> int:
        return self.encoder_type.width

    def create_inducer(self, inputs: SenseInductionInputs) -> SenseInducer:
        return AnchoredSenseInducer(inputs, self.settings, self.encoder_type)

    def apply_trained_rows(self, lexicon: Lexicon, rows: Tensor, words: list[str], kept_counts: Tensor) -> Lexicon:
        return replace(lexicon, sense_vectors=blend_sense_vectors(lexicon, rows, words, kept_counts))

    def load_encoder(self, lexicon: Lexicon) -> ContextEncoder:
        return self.encoder_type.from_state_dict(lexicon.extras)

    def compute_probabilities(self, lexicon: Lexicon, word_ids: Tensor, contexts: ContextBatch) -> Tensor:
        if not len(word_ids) or not len(lexicon.sense_vectors):
            return lexicon.compute_sense_shares(word_ids)
        encoder = self.load_encoder(lexicon)
        # The senses of all tokens are one flat list, without padding. Those of token `i` start at `offsets[i]`.
        sense_counts = lexicon.sense_counts.index_select(0, word_ids)
        offsets, token_indices = pad(sense_counts.cumsum(0), (1, 0)), torch.repeat_interleave(sense_counts)
        sense_ids = torch.arange(len(token_indices), device=offsets.device) - offsets.index_select(0, token_indices)
        rows = lexicon.sense_offsets.index_select(0, word_ids).index_select(0, token_indices).add_(sense_ids)
        rows.clamp_(max=len(lexicon.sense_vectors) - 1)  # An unsplit word has no row, and any row gives it 1.0.
        batch_size = len(word_ids) if word_ids.is_cuda else CPU_BATCH_SIZE
        batch_logits = [
            _compute_logits(lexicon, encoder.encode(batch), rows, offsets[index * batch_size :][: len(batch) + 1])
            for index, batch in enumerate(contexts.split(batch_size))
        ]
        # Softmax over dim 0 of `[senses, n]` takes an eighth of the time of softmax over dim 1 of `[n, senses]`.
        logits = batch_logits[0].new_full((int(sense_counts.max()), len(word_ids)), -torch.inf)
        logits.view(-1).index_copy_(0, token_indices.add(sense_ids, alpha=len(word_ids)), torch.cat(batch_logits))
        probabilities = logits.softmax(dim=0).T
        if len(empty_indices := (~contexts.has_context).nonzero()[:, 0]):
            shares = lexicon.compute_sense_shares(word_ids[empty_indices])
            probabilities[empty_indices] = pad(shares, (0, len(logits) - shares.shape[1]))
        return probabilities


def _compute_logits(lexicon: Lexicon, context_vectors: Tensor, rows: Tensor, offsets: Tensor) -> Tensor:
    """Return the flat logits of each of `context_vectors` `[n, dim]` for its `rows[offsets[i] : offsets[i + 1]]`."""
    rows = rows[int(offsets[0]) : int(offsets[-1])]
    biases = lexicon.extras[CLASSIFIER_BIASES_KEY].index_select(0, rows)
    weights, rows = select_dense_rows(lexicon.extras[CLASSIFIER_WEIGHTS_KEY], rows)
    with warnings.catch_warnings(action="ignore"):  # torch warns that CSR tensors are in beta.
        sparse_biases = torch.sparse_csr_tensor(
            offsets - offsets[0], rows, biases, (len(context_vectors), len(weights)), check_invariants=False
        )
    return torch.sparse.sampled_addmm(sparse_biases, context_vectors, weights.T).values()
