"""Pretrained Hugging Face transformers as encoders of a target in its text.

`transformers` is an optional dependency, which is imported only when a model is resolved or loaded.
"""

from msemb.contexts.pretrained.loading import ModelSource, load_tokenizer, load_transformer, resolve_model
from msemb.contexts.pretrained.sequences import crop_words
from msemb.contexts.pretrained.transformer import PretrainedTransformer, TargetEncodings

__all__ = [
    "ModelSource",
    "PretrainedTransformer",
    "TargetEncodings",
    "crop_words",
    "load_tokenizer",
    "load_transformer",
    "resolve_model",
]
