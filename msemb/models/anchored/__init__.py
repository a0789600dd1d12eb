"""The anchored model: skip-gram vectors, with senses induced after training as offsets from them."""

from msemb.models.anchored.rule import AnchoredRule

__all__ = ["AnchoredRule"]
