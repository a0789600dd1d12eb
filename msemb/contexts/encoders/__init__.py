"""Context encoders: each maps a `ContextBatch` to one vector per context."""

from msemb.contexts.encoders.base import ContextEncoder, ContextSpace, FittableContextEncoder
from msemb.contexts.encoders.mean import MeanEncoder
from msemb.contexts.encoders.ridge import RidgeEncoder
from msemb.contexts.encoders.sif import SIFEncoder

__all__ = ["ContextEncoder", "ContextSpace", "FittableContextEncoder", "MeanEncoder", "RidgeEncoder", "SIFEncoder"]
