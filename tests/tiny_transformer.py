"""A randomly initialized BERT and its tokenizer, built without a network."""

from collections.abc import Iterable
from pathlib import Path
from string import ascii_lowercase

import pytest
import torch


def save_tiny_transformer(
    directory: Path, words: Iterable[str], layer_count: int = 4, dim: int = 16, max_length: int = 32, seed: int = 0
) -> Path:
    """Save an uncased masked language model. Each of `words` is one token, and other words split into letters."""
    transformers = pytest.importorskip("transformers")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *ascii_lowercase, ".", ","]
    tokens += [f"##{letter}" for letter in ascii_lowercase]
    vocabulary = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=dim,
        num_hidden_layers=layer_count,
        num_attention_heads=2,
        intermediate_size=2 * dim,
        max_position_embeddings=max_length,
        initializer_range=0.2,  # With the default, 0.02, hidden states barely depend on the context.
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        transformers.BertForMaskedLM(config).save_pretrained(directory)
    transformers.BertTokenizer(vocab=vocabulary, model_max_length=max_length).save_pretrained(directory)
    return directory
