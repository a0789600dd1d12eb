"""Base classes of sense rules. A model is an objective plus a rule that assigns a sense to each token."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, embedding

from msemb.contexts.batch import ContextBatch
from msemb.contexts.encoders import ContextEncoder, MeanEncoder
from msemb.contexts.vectors import ContextVectors
from msemb.contexts.windows import NO_WORD
from msemb.errors import MsembError
from msemb.models.lexicon import WORD_WEIGHTS_KEY, Lexicon
from msemb.models.objectives import Objective, SkipGram
from msemb.settings import TrainSettings

if TYPE_CHECKING:
    from msemb.corpus import Corpus

RULES: dict[str, type["SenseRule"]] = {}
"""The rule class of each model name."""
CONTEXT_ENCODER_NAMES = ("auto", "transformer", "ridge")


class SenseStage(Enum):
    """When a model learns its senses."""

    NONE = auto()
    """Never: a single-sense model, or vectors that msemb did not train."""
    ONLINE = auto()
    """While its vectors train. The rule is an `OnlineSenseRule`."""
    POST_HOC = auto()
    """After its vectors are trained. The rule implements `create_inducer`."""


@dataclass(frozen=True)
class InferenceConfig:
    """How text is divided into contexts at inference. The defaults are those of imported vectors."""

    window: int = 5
    """Context words per side."""
    unit: str = "line"
    """The unit of text that windows do not cross: "line" or "paragraph"."""


@dataclass
class Evidence:
    """The contexts of `n` tokens and the candidate senses of their words, in training or at inference."""

    context_ids: Tensor
    """`[n, 2 * width]`: the context word ids."""
    contexts: ContextVectors
    rows: Tensor
    """`[n, senses]`: each sense's row in `centroids` and `sense_vectors`."""
    counts: Tensor
    """`[n, senses]`: proportional to the number of tokens assigned to each sense; 0 for a padding sense."""
    centroids: Tensor
    sense_vectors: Tensor

    @cached_property
    def match(self) -> Tensor:
        """`[n, senses]`: the cosine of each context with each centroid; -inf for a padding sense."""
        return self.contexts.compute_cosines(self.centroids, self.rows).masked_fill(self.counts == 0, -torch.inf)

    @cached_property
    def dot_product_sums(self) -> Tensor:
        """`[n, senses]`: the sum of each sense vector's dot products with the context words' vectors."""
        return self.contexts.compute_dot_products(self.sense_vectors, self.rows) * self.context_sizes

    @cached_property
    def context_sizes(self) -> Tensor:
        """`[n, 1]`: the number of context words."""
        return (self.context_ids != NO_WORD).sum(dim=1, keepdim=True)


@dataclass(frozen=True, eq=False)
class SenseInductionInputs:
    """Trained single-sense vectors and their corpus, from which a post-hoc rule induces senses."""

    token_ids: np.ndarray
    """int32 `[length]`. A negative id ends a line or a document, and an id past `words` is out of vocabulary."""
    words: list[str]
    counts: Tensor
    """`[vocab_size]`."""
    load_input_vectors: Callable[[], Tensor]
    load_output_vectors: Callable[[], Tensor]
    """Both return `[vocab_size, dim]`, on the training device. A table is in memory only while it is referenced."""
    splittable_ids: Tensor
    """The ascending ids of the words that `model.words` or `model.top_words` allow to have several senses."""
    corpus: "Corpus | None" = None
    """The source of raw text for the positions of `token_ids`. Only an encoder that reads text requires it."""


class SenseInducer(Protocol):
    """Induces senses in batches, so that the work can be checkpointed and resumed.

    It must not modify its `SenseInductionInputs`, and a batch's result must depend only on those and the settings.
    """

    batch_groups: list[range]
    """All batch indices, in the groups that are efficient to fit together on the device."""

    def fit_batches(self, batch_indices: range) -> list[dict[str, Tensor]]:
        """Fit one of `batch_groups`, or its tail. Unfinished checkpoints store the keys. Must be thread-safe."""

    def can_resume(self, fitted_batches: Sequence[Mapping[str, Tensor]]) -> bool:
        """Return whether batches from a checkpoint fit with this inducer's. If not, they are fitted again."""

    def build_lexicon(self, fitted_batches: Sequence[Mapping[str, Tensor]]) -> Lexicon:
        """Assemble the results of all batches, given in batch order."""


class InferenceRule:
    """Computes sense probabilities from contexts, by default from the cosine with each sense's centroid.

    Imported vectors use this class directly. In its methods, `word_ids` `[n]` are the targets of `contexts`.
    """

    sense_stage: ClassVar[SenseStage] = SenseStage.NONE
    requires_global_vectors: ClassVar[bool] = True
    """Whether the rule cannot disambiguate with a lexicon that has no global vectors."""
    averages_global_vectors: ClassVar[bool] = True
    """Whether context vectors, and thus centroids, are means of global vectors, as the MSSG file format assumes."""

    def __init__(self, config: InferenceConfig | None = None) -> None:
        self.config = config or InferenceConfig()

    @property
    def width(self) -> int:
        """Context words per side."""
        return self.config.window

    def can_disambiguate(self, lexicon: Lexicon) -> bool:
        return lexicon.has_global_vectors or not self.requires_global_vectors

    def with_context_encoder(self, name: str) -> Self:
        """Return the rule that disambiguates with the encoder `name`. Only the contextual model has a choice."""
        if name not in CONTEXT_ENCODER_NAMES:
            raise MsembError(f"context_encoder={name}: expected one of {', '.join(CONTEXT_ENCODER_NAMES)}")
        return self

    def get_substitutes(self, lexicon: Lexicon, word_id: int) -> list[list[int]]:
        """Return the vocabulary ids of each sense's best substitutes; an empty list if the model has none."""
        return []

    def load_encoder(self, lexicon: Lexicon) -> ContextEncoder:
        """Return the context encoder whose state `lexicon` holds."""
        vectors = lexicon.word_vectors if lexicon.global_vectors is None else lexicon.global_vectors
        return MeanEncoder(vectors, self.width, lexicon.extras.get(WORD_WEIGHTS_KEY))

    def encode_contexts(self, lexicon: Lexicon, contexts: ContextBatch) -> Tensor:
        """Return context vectors `[n, context_dim]`, in the space of the lexicon's centroids."""
        return self.load_encoder(lexicon).encode(contexts)

    def posterior(self, evidence: Evidence) -> Tensor:
        """Return unnormalized sense probabilities `[n, senses]`; 0 for a padding sense."""
        return 1 / (1 - evidence.match).clamp(min=1e-7)

    def compute_probabilities(self, lexicon: Lexicon, word_ids: Tensor, contexts: ContextBatch) -> Tensor:
        """Return sense probabilities `[n, senses]`. A token with an empty context gets its word's sense shares."""
        probabilities = lexicon.compute_sense_shares(word_ids)
        indices = self.find_disambiguable_tokens(lexicon, word_ids, contexts)
        if len(indices):
            weights = self.posterior(self._build_evidence(lexicon, word_ids[indices], contexts[indices]))
            probabilities[indices, : weights.shape[1]] = weights / weights.sum(dim=1, keepdim=True)
        return probabilities

    def prefers_global_vector(self, lexicon: Lexicon, word_ids: Tensor, contexts: ContextBatch) -> Tensor:
        """Return a mask `[n]` of the contexts that are nearer to the mean of their word's centroids than to any one."""
        mask = torch.zeros_like(word_ids, dtype=torch.bool)
        indices = self.find_disambiguable_tokens(lexicon, word_ids, contexts)
        if len(indices):
            evidence = self._build_evidence(lexicon, word_ids[indices], contexts[indices])
            centroid_sums = (embedding(evidence.rows, evidence.centroids) * (evidence.counts > 0)[..., None]).sum(dim=1)
            mask[indices] = cosine_similarity(centroid_sums, evidence.contexts.vectors) > evidence.match.amax(dim=1)
        return mask

    @staticmethod
    def find_disambiguable_tokens(lexicon: Lexicon, word_ids: Tensor, contexts: ContextBatch) -> Tensor:
        """Return the indices of the tokens that have a polysemous word and a non-empty context."""
        return (lexicon.is_polysemous[word_ids] & contexts.has_context).nonzero()[:, 0]

    def _build_evidence(self, lexicon: Lexicon, word_ids: Tensor, contexts: ContextBatch) -> Evidence:
        centroids = lexicon.sense_vectors if lexicon.centroids is None else lexicon.centroids
        context_vectors = ContextVectors(self.encode_contexts(lexicon, contexts))
        rows, shares = lexicon.get_sense_rows(word_ids)[0], lexicon.compute_sense_shares(word_ids)
        return Evidence(contexts.word_ids, context_vectors, rows, shares, centroids, lexicon.sense_vectors)


class SenseRule(InferenceRule):
    """The rule of a trainable model. This base class gives each word one sense.

    To add a model, define `class MyRule(SenseRule, name="NAME")` and configs/model/NAME.yaml.
    """

    objective: ClassVar[type[Objective]] = SkipGram
    requires_global_vectors = False

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name:
            RULES[name] = cls

    def __init__(self, settings: TrainSettings) -> None:
        super().__init__(InferenceConfig(settings.window, settings.unit))
        self.settings = settings

    def create_inducer(self, inputs: SenseInductionInputs) -> SenseInducer:
        """Create the sense inducer of a `SenseStage.POST_HOC` rule."""
        raise NotImplementedError

    def apply_trained_rows(self, lexicon: Lexicon, rows: Tensor, words: list[str], kept_counts: Tensor) -> Lexicon:
        """Return a post-hoc rule's final lexicon, after `model.sense_epochs` of training on its senses.

        Args:
            lexicon: The inducer's lexicon.
            rows: `[vocab_size + stored senses, dim]`, the trained input rows. They may be overwritten.
            words: The vocabulary.
            kept_counts: `[vocab_size]`, each word's expected tokens per epoch after subsampling.
        """
        raise NotImplementedError
