"""The contextual model: the anchored model, with a pretrained transformer as the context encoder of some words."""

from msemb.models.contextual.rule import ContextualRule

__all__ = ["ContextualRule"]
