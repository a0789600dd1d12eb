"""The public `Model`, and loading one from a checkpoint or a vector file."""

from msemb.inference.loading import find_models, load
from msemb.inference.model import Model

__all__ = ["Model", "find_models", "load"]
