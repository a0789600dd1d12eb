"""Recovers the `ContextSpace` of a finished anchored model."""

import numpy as np
import torch
from torch import Tensor

from msemb.contexts.batch import ContextBatch
from msemb.contexts.encoders.base import ContextEncoder, ContextSpace
from msemb.contexts.encoders.ridge import MAX_TARGET_FREQUENCY, MIN_TARGET_COUNT_CAP
from msemb.contexts.windows import extract_stream_windows
from msemb.corpus import Corpus

SPACE_CANDIDATE_COUNT = 80_000


def estimate_context_space(corpus: Corpus, encoder: ContextEncoder, word_vectors: Tensor) -> ContextSpace:
    """Recover the linear maps of the context space, which a checkpoint does not store.

    The encoder was fitted to predict the target's vector, so a regression of that on the encoded context gives the map.
    """
    token_ids, vocab_size, rng = np.asarray(corpus.ids), len(word_vectors), np.random.default_rng(0)
    positions = np.arange(0, len(token_ids), 1 + len(token_ids) // SPACE_CANDIDATE_COUNT)
    positions = positions[(token_ids[positions] >= 0) & (token_ids[positions] < vocab_size)]
    count_cap = max(MAX_TARGET_FREQUENCY * len(token_ids), MIN_TARGET_COUNT_CAP)
    positions = positions[rng.random(len(positions)) * corpus.counts[token_ids[positions]] < count_cap]
    batch = ContextBatch(torch.from_numpy(extract_stream_windows(token_ids, positions, vocab_size, encoder.width)[0]))
    contexts = encoder.encode(batch)
    contexts -= contexts.mean(dim=0)
    targets = word_vectors[torch.from_numpy(token_ids[positions]).long()]
    context_to_word = torch.linalg.solve(contexts.T @ contexts + torch.eye(contexts.shape[1]), contexts.T @ targets)
    context_to_word *= contexts.norm() / (contexts @ context_to_word).norm().clamp(min=1e-9)
    return ContextSpace(encoder, torch.linalg.pinv(context_to_word, rtol=1e-2), context_to_word)
