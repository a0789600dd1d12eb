"""The PyTorch side of every model: objectives, sense rules, trainable tables and the trained lexicon."""

from msemb.models import anchored, contextual, rules  # noqa: F401  (importing a rule registers it)
from msemb.models.base import RULES, InferenceConfig, InferenceRule, SenseRule, SenseStage
from msemb.models.lexicon import Lexicon
from msemb.models.network import Network
from msemb.settings import TrainSettings

__all__ = ["InferenceConfig", "InferenceRule", "Lexicon", "Network", "SenseRule", "SenseStage", "make_rule"]


def make_rule(settings: TrainSettings) -> SenseRule:
    """Instantiate the rule that is registered under `settings.model.name`."""
    return RULES[settings.model.name](settings)
