"""Stores the tokenizer's phrases as a tensor. In summary.json, which people read, they would fill megabytes."""

import json
from typing import Any

import numpy as np
import torch
from torch import Tensor

from msemb.corpus import Tokenizer
from msemb.corpus.tokenizer import PHRASES_KEY

PHRASE_TENSOR_KEY = "tokenizer.phrases"


def pack_phrases(tokenizer: Tokenizer) -> dict[str, Tensor]:
    """Return the tensor of the phrases, which is `PhraseSet.to_list` as JSON; an empty dict if there are none."""
    if not tokenizer.phrases:
        return {}
    data = bytearray(json.dumps(tokenizer.phrases.to_list()).encode())
    return {PHRASE_TENSOR_KEY: torch.from_numpy(np.frombuffer(data, np.uint8))}


def abridge_phrases(summary: dict[str, Any]) -> dict[str, Any]:
    """Return `summary`, from `Summary.to_dict`, with the number of phrases in place of their list."""
    phrases = summary["tokenizer"].get(PHRASES_KEY)
    return summary if phrases is None else _replace_phrases(summary, len(phrases))


def restore_phrases(summary: dict[str, Any], tensors: dict[str, Tensor]) -> dict[str, Any]:
    """Invert `abridge_phrases`, and remove the tensor of `pack_phrases` from `tensors`."""
    if PHRASE_TENSOR_KEY not in tensors:
        return summary
    return _replace_phrases(summary, json.loads(tensors.pop(PHRASE_TENSOR_KEY).numpy().tobytes()))


def _replace_phrases(summary: dict[str, Any], value: object) -> dict[str, Any]:
    origin = summary["corpus"]
    return summary | {
        "tokenizer": summary["tokenizer"] | {PHRASES_KEY: value},
        "corpus": origin | {"tokenizer": origin["tokenizer"] | {PHRASES_KEY: value}},
    }
