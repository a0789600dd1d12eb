"""Hidden states and masked language model predictions at target spans."""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import embedding_bag
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from msemb.contexts.pretrained.sequences import SubwordSequence, build_sequences, iter_batches

MAX_SEQUENCE_LENGTH = 512
"""Also for models that accept more, because the cost of attention is quadratic."""
POST_NORM_MODEL_TYPES = frozenset({"bert", "camembert", "distilbert", "electra", "mpnet", "roberta", "xlm-roberta"})
"""Each layer of these is attention, LayerNorm, feed-forward and LayerNorm, and nothing follows the last layer."""
_CPU_BATCH_TOKEN_COUNT = 512
"""Larger batches exceed the CPU's cache."""
_GPU_BATCH_TOKEN_COUNT = 16384


class TargetEncodings(NamedTuple):
    """CPU tensors with one row per target. A target that overlaps no subword has zeros."""

    states: Tensor
    """`[n, dim]`, the mean over the selected layers and the target's subwords."""
    top_ids: Tensor
    """`[n, top_k]`, the tokenizer ids that the head ranks highest at the target's first subword, which is unmasked."""
    top_logits: Tensor
    """`[n, top_k]`, in descending order."""


class PretrainedTransformer:
    """A transformer and its tokenizer. `load_transformer` creates it. Thread-safe."""

    def __init__(self, name: str, revision: str | None, tokenizer: Any, network: Any, layers: Sequence[int]) -> None:
        self.name, self.revision, self.tokenizer, self.layers = name, revision, tokenizer, list(layers)
        self.dim: int = network.config.hidden_size
        self._network = network
        self._lock = threading.Lock()
        configuration = network.config.to_json_string() + tokenizer.backend_tokenizer.to_str()
        self.configuration_hash = hashlib.sha256(configuration.encode()).hexdigest()
        norms = [module for module in network.base_model.modules() if isinstance(module, nn.LayerNorm)]
        self._last_attention_norm = norms[-2] if network.config.model_type in POST_NORM_MODEL_TYPES else None
        # RoBERTa's positions start after the padding index.
        position_table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
        padding_index = getattr(position_table, "padding_idx", None)
        position_count = getattr(network.config, "max_position_embeddings", MAX_SEQUENCE_LENGTH)
        position_count -= 0 if padding_index is None else padding_index + 1
        self._max_length = min(MAX_SEQUENCE_LENGTH, tokenizer.model_max_length, position_count)

    def embed_targets(
        self, texts: Sequence[str], spans: Sequence[tuple[int, int]], progress_label: str | None = None
    ) -> NDArray[np.float32]:
        """Return the states `[n, dim]` of `encode_targets`."""
        return self.encode_targets(texts, spans, progress_label=progress_label).states.numpy()

    def encode_targets(
        self,
        texts: Sequence[str],
        spans: Sequence[tuple[int, int]],
        top_k: int = 0,
        candidate_ids: Sequence[int] | Tensor | None = None,
        progress_label: str | None = None,
    ) -> TargetEncodings:
        """Encode each target in its text. Targets in equal texts share a forward pass.

        Args:
            texts: Raw texts. One that exceeds the model's maximum length is cropped around the target.
            spans: Each target's `(start, end)` character offsets.
            top_k: The number of the head's predictions to return. It requires `load_transformer(with_head=True)`.
            candidate_ids: The tokenizer ids to predict among. The default is all.
            progress_label: The label of a progress bar, or None for no bar.
        """
        if top_k and self._network is self._network.base_model:
            raise ValueError(f"top_k={top_k} requires load_transformer(with_head=True)")
        device = self._network.device
        candidates = torch.arange(len(self.tokenizer)) if candidate_ids is None else torch.as_tensor(candidate_ids)
        candidates, top_k, row_count = candidates.to(device), min(top_k, len(candidates)), len(texts)
        states, top_logits = torch.zeros(row_count, self.dim), torch.zeros(row_count, top_k)
        top_ids = torch.zeros(row_count, top_k, dtype=torch.int64)
        with self._lock, torch.inference_mode():
            sequences = build_sequences(self.tokenizer, texts, spans, self._max_length)
            with _create_progress_bar(progress_label, sum(len(sequence.token_ids) for sequence in sequences)) as bar:
                max_token_count = _CPU_BATCH_TOKEN_COUNT if device.type == "cpu" else _GPU_BATCH_TOKEN_COUNT
                for batch in iter_batches(sequences, max_token_count):
                    rows = [target.row for sequence in batch for target in sequence.targets]
                    batch_states, logits = self._run_batch(batch, with_logits=top_k > 0)
                    states[rows] = batch_states.cpu()
                    if logits is not None:
                        values, indices = logits[:, candidates].topk(top_k)
                        top_logits[rows], top_ids[rows] = values.cpu(), candidates[indices].cpu()
                    bar.update(sum(len(sequence.token_ids) for sequence in batch))
        return TargetEncodings(states, top_ids, top_logits)

    def get_whole_words(self) -> dict[int, str]:
        """Return the text of each token that can start a word after a space, by id. Special tokens are excluded."""
        with self._lock:
            backend = self.tokenizer.backend_tokenizer
            token_ids = sorted(set(range(len(self.tokenizer))) - set(self.tokenizer.all_special_ids))
            words = [text.strip() for text in backend.decode_batch([[token_id] for token_id in token_ids])]
            # A round trip identifies word-initial tokens under every subword convention: "##", "Ġ" and "▁".
            encodings = self.tokenizer([f" {word}" for word in words], add_special_tokens=False)["input_ids"]
        return {
            token_id: word
            for token_id, word, encoding in zip(token_ids, words, encodings, strict=True)
            if word and encoding == [token_id]
        }

    def _run_batch(self, batch: list[SubwordSequence], with_logits: bool) -> tuple[Tensor, Tensor | None]:
        """Return the targets' states `[target_count, dim]` and, on request, logits `[target_count, vocab_size]`."""
        network, device = self._network, self._network.device
        token_ids = [torch.tensor(sequence.token_ids) for sequence in batch]
        input_ids = pad_sequence(token_ids, batch_first=True, padding_value=self.tokenizer.pad_token_id or 0)
        mask = pad_sequence([torch.ones_like(ids) for ids in token_ids], batch_first=True)
        width = input_ids.shape[1]
        ranges = [
            torch.arange(index * width + start, index * width + end)
            for index, sequence in enumerate(batch)
            for _, start, end in sequence.targets
        ]
        indices = torch.cat(ranges).to(device)
        offsets = torch.tensor([0, *map(len, ranges[:-1])]).cumsum(0).to(device)

        def select_subwords(states: Tensor) -> Tensor:
            return states.flatten(0, 1)[indices][None]

        def select_first_subwords(module: nn.Module, inputs: Any, output: Any) -> None:
            states = output.last_hidden_state
            output.last_hidden_state = (select_subwords(states) if self._last_attention_norm is None else states)[
                :, offsets
            ]

        # All that follows the last attention is position-wise, so it runs at the targets only.
        with ExitStack() as stack:
            if self._last_attention_norm is not None:
                stack.enter_context(
                    self._last_attention_norm.register_forward_hook(lambda *args: select_subwords(args[-1]))
                )
            if with_logits:
                stack.enter_context(network.base_model.register_forward_hook(select_first_subwords))
            output = (network if with_logits else network.base_model)(
                input_ids=input_ids.to(device), attention_mask=mask.to(device), output_hidden_states=True
            )
        selected_layer = None if self._last_attention_norm is None else network.config.num_hidden_layers
        layer_states = [
            output.hidden_states[layer] if layer == selected_layer else select_subwords(output.hidden_states[layer])
            for layer in self.layers
        ]
        states = embedding_bag(torch.arange(len(indices), device=device), torch.cat(layer_states).mean(0), offsets)
        return states, output.logits[0] if with_logits else None


def _create_progress_bar(label: str | None, token_count: int) -> tqdm:
    return tqdm(
        desc=label,
        total=token_count,
        unit=" subwords",
        unit_scale=True,
        bar_format="{desc} {percentage:3.0f}%|{bar}| {rate_fmt}, {remaining} left",
        disable=label is None,
        leave=False,
        delay=1,
        mininterval=0.5,
    )
