"""Models that have no senses, and encode each target in its raw text: `ckpt=hf:NAME`, or a user's object."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, runtime_checkable

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from tqdm import tqdm

from msemb.contexts.pretrained import crop_words, load_transformer
from msemb.devices import resolve_device
from msemb.embeddings.measures import CONTROL_WINDOW
from msemb.embeddings.targets import Context
from msemb.errors import MsembError
from msemb.evaluation.custom_model import convert_to_tensor
from msemb.settings.evaluate import EvaluateSettings

ENCODER_MEASURE = "encoder_sim"
CUSTOM_BATCH_SIZE = 256

type _Spans = Sequence[tuple[int, int]]


@runtime_checkable
class TargetEncoder(Protocol):
    """The member that `msemb.evaluate` requires of a contextual model. These are optional:

    - `context_window`: the number of whitespace-separated words kept on each side of a target (default: 20).
    - `name`: the name in results (default: the class name).
    """

    def embed_targets(self, texts: Sequence[str], spans: _Spans) -> ArrayLike:
        """Return one vector per target, `[n, dim]`. Target `i` is `texts[i][start:end]` for `spans[i]`."""


@dataclass
class BenchmarkEncoder:
    """Encodes the contexts of a benchmark's items."""

    embed_targets: Callable[[Sequence[str], _Spans, str], ArrayLike | Tensor]
    """Takes texts, spans and the label of a progress bar."""
    default_window: int = CONTROL_WINDOW
    metadata: dict[str, Any] = field(default_factory=dict)
    """Identifies the model in evaluation.json."""
    progress_label: str = "Encoding"

    @classmethod
    def from_pretrained(cls, name: str, settings: EvaluateSettings) -> Self:
        model = load_transformer(name, layers=settings.layers, device=resolve_device(settings.device))
        return cls(model.embed_targets, metadata={"revision": model.revision, "layers": model.layers})

    @classmethod
    def from_custom_model(cls, model: TargetEncoder) -> Self:
        def embed_in_batches(texts: Sequence[str], spans: _Spans, label: str) -> Tensor:
            batches: list[Tensor] = []
            for start in tqdm(range(0, len(texts), CUSTOM_BATCH_SIZE), label, leave=False, delay=1, disable=None):
                batch = slice(start, start + CUSTOM_BATCH_SIZE)
                batch_texts, batch_spans = texts[batch], spans[batch]
                vectors = convert_to_tensor(model.embed_targets(batch_texts, batch_spans))
                _validate_vectors(vectors, len(batch_texts), batches[0].shape[1] if batches else None)
                batches.append(vectors)
            return torch.cat(batches)

        return cls(embed_in_batches, getattr(model, "context_window", CONTROL_WINDOW))

    def list_windows(self, settings: EvaluateSettings) -> list[int]:
        """Return the distinct values of `settings.context_window`, or else the default window."""
        return list(dict.fromkeys(settings.context_window or [self.default_window]))

    def encode_contexts(self, contexts: Sequence[Context], window: int) -> Tensor:
        """Return CPU vectors `[contexts, dim]`, from up to `window` words on each side of each target."""
        targets = [
            crop_words(left + target + right, len(left), len(left) + len(target), window)
            for left, right, target in contexts
        ]
        # Equal inputs must have bitwise equal vectors, whatever their batches, so that they tie.
        rows = {target: row for row, target in enumerate(dict.fromkeys(targets))}
        texts, spans = [target.text for target in rows], [(target.start, target.end) for target in rows]
        vectors = torch.as_tensor(self.embed_targets(texts, spans, self.progress_label))
        return vectors if len(rows) == len(targets) else vectors[[rows[target] for target in targets]]

    def compute_cosines(self, context_pairs: Sequence[tuple[Context, Context]], window: int) -> Tensor:
        """Return the float64 cosine `[pairs]` of each pair's targets; 0 if either vector is zero."""
        vectors = self.encode_contexts([context for pair in context_pairs for context in pair], window)
        batches = (batch.double() for batch in vectors.unflatten(0, (-1, 2)).split(CUSTOM_BATCH_SIZE))
        return torch.cat([torch.cosine_similarity(batch[:, 0], batch[:, 1], eps=1e-30) for batch in batches])


def _validate_vectors(vectors: Tensor, text_count: int, dim: int | None) -> None:
    if vectors.ndim != 2 or not vectors.numel() or vectors.shape != (text_count, dim or vectors.shape[1]):
        raise MsembError(
            f"embed_targets returned shape {list(vectors.shape)} for {text_count} texts; "
            f"expected [{text_count}, {dim or 'dim'}]"
        )
    if not vectors.isfinite().all():
        raise MsembError("embed_targets returned NaN or infinity")
