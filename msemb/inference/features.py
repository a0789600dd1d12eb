"""Token and text vectors, built from the senses that the tagger assigns."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from msemb.contexts.windows import NO_WORD
from msemb.corpus.chunking import iter_blocks
from msemb.embeddings.sense_vectors import SenseVectors, TextOrTokens
from msemb.errors import MsembError
from msemb.tagging.batches import BATCH_CHARACTERS, CHARACTERS_PER_TOKEN, TextBatch, iter_text_batches
from msemb.tagging.tagger import tag_batches

_MAX_CACHED_WORDS = 50_000


class _UnknownTokenEmbedder:
    """Infers the vectors of unknown tokens, and caches those of recent words."""

    def __init__(self, model: SenseVectors, use_senses: bool) -> None:
        self._model, self._use_senses = model, use_senses
        self._vector_by_word: dict[str, np.ndarray] = {}

    def embed_tokens(self, batch: TextBatch) -> np.ndarray:
        """Return the vectors `[unknown tokens, dim]` of `batch`; zeros where no n-gram is in the vocabulary."""
        model, cache = self._model, self._vector_by_word
        tokens = [batch.spans.forms[form_id] for form_id in batch.spans.form_ids[~batch.known_mask].tolist()]
        words = model.tokenizer.normalize_all(tokens)
        if len(cache) > _MAX_CACHED_WORDS:
            cache.clear()
        new_words = [word for word in dict.fromkeys(words) if word not in cache]
        vectors = model.subword_regression.infer_vectors(new_words, [NO_WORD] * len(new_words), self._use_senses)
        cache.update(zip(new_words, vectors.cpu().numpy(), strict=True))
        return np.array([cache[word] for word in words], np.float32).reshape(-1, model.dim)


def compute_token_vectors(model: SenseVectors, text: TextOrTokens, infer: bool) -> np.ndarray:
    """Return the vector `[tokens, dim]` of each token's assigned sense; zeros for unknown words, unless `infer`."""
    (batch,) = tag_batches(model, iter_text_batches(model, [text]))
    vectors = np.zeros((len(batch.word_ids), model.dim), np.float32)
    vectors[batch.known_mask] = model.lexicon.get_sense_vectors(*_get_known_tokens(batch)).cpu().numpy()
    if infer:
        vectors[~batch.known_mask] = _UnknownTokenEmbedder(model, use_senses=True).embed_tokens(batch)
    return vectors


def compute_text_vectors(
    model: SenseVectors, texts: Iterable[TextOrTokens], use_senses: bool, infer: bool
) -> np.ndarray:
    """Return the mean `[texts, dim]` of the known and inferred tokens' sense vectors, or else global vectors."""
    if not use_senses and not model.lexicon.has_global_vectors:
        raise MsembError(f"senses=False: {model.name} has no global vectors")
    batches = iter_text_batches(model, texts, partial(_split_long_text, model))
    means = bytearray()  # Grows in place. Concatenating arrays would double the memory of the result.
    unfinished_sum, unfinished_count = np.zeros(model.dim), 0
    embedder = _UnknownTokenEmbedder(model, use_senses)
    for batch in tag_batches(model, batches) if use_senses else batches:
        boundaries = np.append(0, batch.known_mask.cumsum())[np.append(0, batch.text_lengths.cumsum())]
        sums, counts = _sum_token_vectors(batch, boundaries[:-1], use_senses).cpu().float().numpy(), np.diff(boundaries)
        if infer:
            inferred_vectors = embedder.embed_tokens(batch)
            text_indices = np.arange(len(counts)).repeat(batch.text_lengths)[~batch.known_mask]
            np.add.at(sums, text_indices, inferred_vectors)
            np.add.at(counts, text_indices, inferred_vectors.any(axis=1))
        sums[0] += unfinished_sum
        counts[0] += unfinished_count
        unfinished_sum, unfinished_count = (
            (np.zeros(model.dim), 0) if batch.ends_context[-1] else (sums[-1].copy(), counts[-1])
        )
        sums /= counts.clip(min=1).astype(np.float32)[:, None]
        means += sums[: batch.ends_context.sum()].data
    return np.frombuffer(means, np.float32).reshape(-1, model.dim)


def _get_known_tokens(batch: TextBatch) -> list[Tensor]:
    """Return the word ids and the senses of the known tokens, on the model's device."""
    device = batch.model.lexicon.device
    return [torch.from_numpy(values[batch.known_mask]).to(device) for values in (batch.word_ids, batch.senses)]


def _sum_token_vectors(batch: TextBatch, first_tokens: np.ndarray, use_senses: bool) -> Tensor:
    """Return the sum `[texts, dim]` of each text's vectors. `first_tokens` `[texts]` indexes the known tokens."""
    lexicon, (word_ids, senses) = batch.model.lexicon, _get_known_tokens(batch)
    offsets = torch.from_numpy(first_tokens).to(lexicon.device)
    if not use_senses:
        return embedding_bag(word_ids, lexicon.require_global_vectors(), offsets, mode="sum")
    is_stored = lexicon.stored_sense_counts[word_ids] > 0
    stored_offsets = pad(is_stored.cumsum(0), (1, 0))[offsets]
    sums = embedding_bag(word_ids[~is_stored], lexicon.word_vectors, offsets - stored_offsets, mode="sum")
    sense_rows = (lexicon.sense_offsets[word_ids] + senses)[is_stored]
    return sums.add_(embedding_bag(sense_rows, lexicon.sense_vectors, stored_offsets, mode="sum"))


def _split_long_text(model: SenseVectors, text: TextOrTokens) -> Iterable[TextOrTokens]:
    """Return one or more consecutive segments of `text`, split between tokens."""
    if isinstance(text, str) and len(text) > BATCH_CHARACTERS:
        chunks = (text[start : start + BATCH_CHARACTERS] for start in range(0, len(text), BATCH_CHARACTERS))
        return iter_blocks(chunks, model.tokenizer, "texts")
    max_tokens = BATCH_CHARACTERS // CHARACTERS_PER_TOKEN
    if isinstance(text, list | tuple | np.ndarray) and len(text) > max_tokens:
        return (text[start : start + max_tokens] for start in range(0, len(text), max_tokens))
    return [text]
