"""The contextual model's sense rule: the transformer's classifiers for its words, and the ridge ones for the rest."""

import logging
from copy import copy
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Self

import torch
from torch import Tensor

from msemb.contexts.batch import ContextBatch
from msemb.contexts.encoders.transformer import (
    TransformerEncoder,
    TransformerSpec,
    load_feature_extractor,
    resolve_revision,
)
from msemb.contexts.pretrained.loading import INSTALL_HINT
from msemb.devices import resolve_device
from msemb.errors import MsembError
from msemb.models.anchored import AnchoredRule
from msemb.models.base import SenseInducer, SenseInductionInputs
from msemb.models.contextual.state import KEY_PREFIX, WordClassifiers
from msemb.models.lexicon import Lexicon

logger = logging.getLogger(__name__)


class ContextualRule(AnchoredRule, name="contextual"):
    """Contexts that have no raw text always use the ridge classifiers, which are fitted to the same senses."""

    context_encoder = "auto"
    device: torch.device | None = None
    """The transformer's device. None selects a GPU if there is one, wherever the lexicon is."""

    @property
    def spec(self) -> TransformerSpec:
        model = self.settings.model
        if model.encoder is None:
            raise MsembError("model=contextual requires model.encoder, a Hugging Face model name or a directory")
        return TransformerSpec(
            model.encoder, model.encoder_revision, model.encoder_layer, model.substitutes, model.quantize
        )

    def with_context_encoder(self, name: str) -> Self:
        rule = copy(super().with_context_encoder(name))
        rule.context_encoder = name
        if name == "transformer":
            resolve_revision(self.spec.name, self.spec.revision)
        return rule

    def to(self, device: torch.device) -> Self:
        rule = copy(self)
        rule.device = device
        return rule

    def create_inducer(self, inputs: SenseInductionInputs) -> SenseInducer:
        """Return the ridge encoder's inducer. `model.words` and `model.threshold` are for the transformer only."""
        ridge_rule = AnchoredRule(self.settings.replace(**{"model.threshold": None}))
        return ridge_rule.create_inducer(replace(inputs, splittable_ids=torch.arange(len(inputs.words))))

    def get_substitutes(self, lexicon: Lexicon, word_id: int) -> list[list[int]]:
        classifiers = WordClassifiers.from_lexicon(lexicon)
        return [] if classifiers is None else classifiers.get_substitutes(word_id)

    def load_transformer_encoder(self, lexicon: Lexicon) -> TransformerEncoder:
        state = {
            key.removeprefix(KEY_PREFIX): value for key, value in lexicon.extras.items() if key.startswith(KEY_PREFIX)
        }
        extractor = load_feature_extractor(self.spec, self.device or resolve_device("auto"))
        return TransformerEncoder.from_state_dict(state, extractor)

    def compute_probabilities(self, lexicon: Lexicon, word_ids: Tensor, contexts: ContextBatch) -> Tensor:
        probabilities = super().compute_probabilities(lexicon, word_ids, contexts)
        classifiers = WordClassifiers.from_lexicon(lexicon)
        if classifiers is None or contexts.text_reader is None or self.context_encoder == "ridge":
            return probabilities
        indices = (torch.isin(word_ids, classifiers.word_ids) & lexicon.is_polysemous[word_ids]).nonzero()[:, 0]
        if not len(indices) or (self.context_encoder == "auto" and not self._is_extra_installed):
            return probabilities
        vectors = self.load_transformer_encoder(lexicon).encode(contexts[indices])
        has_context = vectors.any(dim=1)
        indices = indices[has_context]
        probabilities[indices] = classifiers.compute_probabilities(
            word_ids[indices], vectors[has_context], probabilities.shape[1]
        )
        return probabilities

    @cached_property
    def _is_extra_installed(self) -> bool:
        if find_spec("transformers") is None:
            logger.warning(
                "Using the ridge encoder in place of %s, which is more accurate; %s", self.spec.name, INSTALL_HINT
            )
            return False
        return True
