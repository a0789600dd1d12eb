"""Train and evaluate multi-sense word embeddings.

>>> model = msemb.train("wiki.txt")
>>> model.senses("bank")
"""

import importlib
import os
from typing import TYPE_CHECKING

__version__ = "0.2.0"

__all__ = ["Model", "MsembError", "SenseVectorizer", "UnknownWordError", "evaluate", "load", "report", "train"]

# Numba caches compiled code in the package or in the home directory. In a container, both may be read-only.
if os.environ.get("MSEMB_CACHE") and not os.access(__path__[0], os.W_OK):
    os.environ.setdefault("NUMBA_CACHE_DIR", os.path.expanduser(f"{os.environ['MSEMB_CACHE']}/numba"))  # noqa: PTH111

if TYPE_CHECKING:
    from msemb.api import evaluate, report, train
    from msemb.errors import MsembError, UnknownWordError
    from msemb.inference import Model, load
    from msemb.inference.vectorizer import SenseVectorizer
else:
    # Importing torch takes a second or more, so each name is imported on first access.
    _MODULE_BY_NAME = {
        "Model": "inference",
        "MsembError": "errors",
        "SenseVectorizer": "inference.vectorizer",
        "UnknownWordError": "errors",
        "evaluate": "api",
        "load": "inference",
        "report": "api",
        "train": "api",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module 'msemb' has no attribute {name!r}")
        return getattr(importlib.import_module(f"msemb.{_MODULE_BY_NAME[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
