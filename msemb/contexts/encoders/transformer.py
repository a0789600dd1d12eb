"""The transformer encoder: the target's hidden state, joined with a bag of its substitutes."""

import hashlib
import math
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from msemb.contexts import encoding_cache
from msemb.contexts.batch import ContextBatch, TargetText
from msemb.contexts.pretrained import crop_words, load_transformer, resolve_model
from msemb.errors import MsembError

CONTEXT_WIDTH = 15
MAX_SHARED_WORD_COUNT = 40
"""A text with at most this many words is not cropped, so that all of its targets share one forward pass."""
MAX_SIDE_CHARACTERS = 400
"""Bounds the context in scripts that have no spaces."""
SUBSTITUTE_COUNT = 90
CANDIDATE_COUNT = 100
"""The predictions that are read, of which the target's own forms are dropped."""
SUBSTITUTE_TEMPERATURE = 4.0
SUBSTITUTE_WEIGHT = 0.6
"""The substitutes' fraction of a context vector's squared norm."""
MAX_SUFFIX_LENGTH = 3
HASH_DIM = 1024
_HASH_MODULUS, _HASH_MULTIPLIERS = 2**31 - 1, (742938285, 950706376, 1226874159, 62089911)
_CACHE_FORMAT_VERSION = 3
_DEFAULT_STATE = {"substitute_count": torch.tensor([50]), "substitute_temperature": torch.tensor([3.0])}
"""The values of a checkpoint that does not store them."""
_DIRECTORY_REVISION_PREFIX = "sha256:"
_WORD_CHARACTER = re.compile(r"\w")


class TransformerSpec(NamedTuple):
    """The settings that determine a transformer's encodings."""

    name: str
    revision: str | None
    """A Hub commit, or a hash of a directory's weights."""
    layer: int
    has_substitutes: bool
    is_quantized: bool


class TargetFeatures(NamedTuple):
    """A transformer's outputs for `n` targets, on the CPU. Without substitutes, the last two have no columns."""

    states: Tensor
    """float16 `[n, dim]`; zero for an empty context."""
    substitute_ids: Tensor
    """`[n, substitutes]`: tokenizer ids."""
    substitute_weights: Tensor
    """`[n, substitutes]`: probabilities at `SUBSTITUTE_TEMPERATURE`, in descending order."""

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def select_rows(self, index: Tensor) -> Self:
        return type(self)(*(tensor[index] for tensor in self))

    def hash_substitutes(self, count: int = SUBSTITUTE_COUNT, temperature: float = SUBSTITUTE_TEMPERATURE) -> Tensor:
        """Return each target's best `count` substitutes as a unit vector `[n, HASH_DIM]`; `[n, 0]` without any.

        Signed feature hashing approximately preserves cosines, and depends on no corpus and no word vectors.
        """
        bags = torch.zeros(len(self.states), HASH_DIM if self.substitute_ids.shape[1] else 0)
        weights = self.substitute_weights[:, :count] ** (SUBSTITUTE_TEMPERATURE / temperature)
        for multiplier in _HASH_MULTIPLIERS:
            hashes = (self.substitute_ids[:, :count] + 1) * multiplier % _HASH_MODULUS
            hashes = hashes * hashes % _HASH_MODULUS
            bags.scatter_add_(1, hashes // 2 % HASH_DIM, weights * (1 - 2 * (hashes % 2)))
        return normalize(bags, dim=1)


class FeatureExtractor:
    """A loaded transformer that extracts `TargetFeatures`. Use `load_feature_extractor`, which shares instances."""

    def __init__(self, spec: TransformerSpec, device: torch.device) -> None:
        self.spec = spec
        self._model = load_transformer(
            spec.name, spec.revision, [spec.layer], spec.has_substitutes, device, spec.is_quantized
        )

    @cached_property
    def candidate_words(self) -> dict[int, str]:
        """The words that may be substitutes, by tokenizer id."""
        whole_words = self._model.get_whole_words() if self.spec.has_substitutes else {}
        return {token_id: word for token_id, word in whole_words.items() if word[0].isalpha()}

    def extract_features(self, texts: Sequence[TargetText], progress_label: str | None = None) -> TargetFeatures:
        """Run the transformer on `texts`. Without a `progress_label`, there is no progress bar."""
        spans = [
            (start, end) if _WORD_CHARACTER.search(text[:start] + text[end:]) else (0, 0) for text, start, end in texts
        ]
        states, top_ids, top_logits = self._model.encode_targets(
            [text.text for text in texts],
            spans,
            CANDIDATE_COUNT * self.spec.has_substitutes,
            list(self.candidate_words) or None,
            progress_label,
        )
        own_form_rows = [
            [_is_same_lemma(text[start:end], self.candidate_words.get(token_id, "")) for token_id in row]
            for (text, start, end), row in zip(texts, top_ids.tolist(), strict=True)
        ]
        logits = top_logits.masked_fill(torch.tensor(own_form_rows, dtype=torch.bool).view_as(top_ids), -1e4)
        logits, columns = logits.topk(min(SUBSTITUTE_COUNT, logits.shape[1]))
        return TargetFeatures(states.half(), top_ids.gather(1, columns), (logits / SUBSTITUTE_TEMPERATURE).softmax(1))

    def extract_cached_features(self, texts: Sequence[TargetText]) -> TargetFeatures:
        """As `extract_features`, through the disk cache. The revision identifies the weights, wherever they are."""
        description = [_CACHE_FORMAT_VERSION, self.spec[1:], self._model.configuration_hash, texts]
        return TargetFeatures(
            **encoding_cache.get_or_compute(description, lambda: self.extract_features(texts)._asdict())
        )


@dataclass(frozen=True, eq=False)
class TransformerEncoder:
    """A `ContextEncoder` of raw text. Its state is statistics of the corpus, and has no weights of the transformer."""

    width: ClassVar[int] = CONTEXT_WIDTH
    STATE_KEYS: ClassVar[tuple[str, ...]] = ("state_mean", "state_std", "substitute_mean", *_DEFAULT_STATE)

    extractor: FeatureExtractor
    state_mean: Tensor
    state_std: Tensor
    """`[dim]`. A few dimensions of a hidden state are far larger than the rest, and would dominate a cosine."""
    substitute_mean: Tensor
    substitute_count: Tensor
    substitute_temperature: Tensor

    @classmethod
    def fit(cls, extractor: FeatureExtractor, reference: TargetFeatures) -> Self:
        """Estimate the statistics from the features of random tokens."""
        states = reference.states[reference.states.any(dim=1)].float()
        if len(states) < 2:
            raise MsembError(f"model.encoder={extractor.spec.name}: the corpus has too few words with a context")
        return cls(
            extractor,
            states.mean(dim=0),
            states.std(dim=0).clamp(min=1e-6),
            reference.hash_substitutes().mean(dim=0),
            torch.tensor([SUBSTITUTE_COUNT]),
            torch.tensor([SUBSTITUTE_TEMPERATURE]),
        )

    def encode(self, batch: ContextBatch) -> Tensor:
        width = min(self.width, batch.word_ids.shape[1] // 2)
        texts = [crop_text(text, width) for text in batch.read_texts()]
        progress_label = "Encoding contexts" if sys.stderr is not None and sys.stderr.isatty() else None
        return self.encode_features(self.extractor.extract_features(texts, progress_label)).to(batch.word_ids.device)

    def encode_features(self, features: TargetFeatures) -> Tensor:
        """Return unit vectors `[n, context_dim]` on the CPU; zero for an empty context."""
        states = normalize((features.states - self.state_mean) / self.state_std, dim=1)
        bags = features.hash_substitutes(int(self.substitute_count), float(self.substitute_temperature))
        substitutes = normalize(bags - self.substitute_mean, dim=1)
        vectors = torch.cat([states * math.sqrt(1 - SUBSTITUTE_WEIGHT), substitutes * math.sqrt(SUBSTITUTE_WEIGHT)], 1)
        return normalize(vectors, dim=1) * features.states.any(dim=1, keepdim=True)

    def state_dict(self) -> dict[str, Tensor]:
        return {key: getattr(self, key) for key in self.STATE_KEYS}

    @classmethod
    def from_state_dict(cls, state: Mapping[str, Tensor], extractor: FeatureExtractor) -> Self:
        return cls(extractor, *({**_DEFAULT_STATE, **state}[key].cpu() for key in cls.STATE_KEYS))


def resolve_revision(name: str, revision: str | None) -> str:
    """Return the Hub commit of a model, or the hash of a directory's weights. Both must agree with `revision`."""
    is_directory_revision = (revision or "").startswith(_DIRECTORY_REVISION_PREFIX)
    if is_directory_revision and not Path(name).expanduser().is_dir():
        raise MsembError(f"model.encoder={name}: no such directory; restore it, or set context_encoder=ridge")
    source = resolve_model(name, revision)
    if source.revision is not None:
        return source.revision
    digest = hashlib.sha256()
    for path in sorted(Path(source.name).glob("*.safetensors")):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    actual = _DIRECTORY_REVISION_PREFIX + digest.hexdigest()[:40]
    if revision not in (None, actual):
        raise MsembError(f"model.encoder={name}: expected the weights of revision {revision}, found {actual}")
    return actual


@lru_cache(maxsize=1)
def load_feature_extractor(spec: TransformerSpec, device: torch.device) -> FeatureExtractor:
    """Load the transformer of `spec`, or reuse the last one."""
    return FeatureExtractor(spec._replace(revision=resolve_revision(spec.name, spec.revision)), device)


def crop_text(target_text: TargetText, width: int) -> TargetText:
    """Keep `width` words on each side of the target. At the default width, a short text is kept whole."""
    text, start, end = target_text
    offset = max(0, start - MAX_SIDE_CHARACTERS)
    text, start, end = text[offset : end + MAX_SIDE_CHARACTERS], start - offset, end - offset
    if width == CONTEXT_WIDTH and len(text.split()) <= MAX_SHARED_WORD_COUNT:
        return TargetText(text, start, end)
    return crop_words(text, start, end, width)


def _is_same_lemma(target: str, substitute: str) -> bool:
    """Return whether one word is the other plus a short suffix, ignoring case."""
    shorter, longer = sorted((target.casefold(), substitute.casefold()), key=len)
    return longer.startswith(shorter) and len(longer) - len(shorter) <= min(MAX_SUFFIX_LENGTH, len(shorter) - 1)
