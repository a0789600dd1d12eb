"""Numba decorators and array types for the training kernels."""

import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from msemb.kernels import locks, simd

FloatArray = NDArray[np.float32]
IntArray = NDArray[np.integer]
BoolArray = NDArray[np.bool_]

# Only "contract": with more fastmath flags, a loop's vector and scalar versions would round differently, and the
# addresses of the arrays decide which version runs.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy"}
_INLINE_OPTIONS: dict[str, Any] = _OPTIONS | {"forceinline": True, "_nrt": False}

jit_inline = njit(**_INLINE_OPTIONS)
"""For a kernel's helpers, which must not allocate: they skip Numba's atomic reference counting of array arguments."""


def jit_kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, and cache it on disk until its file, the intrinsics or this file change."""
    # Numba checks only the function's own file for changes, but names the cache files after `__qualname__`. The
    # function's file is hashed too, because Numba unpickles a stale index, with its classes, before that check.
    paths = inspect.getfile(function), simd.__file__, locks.__file__, __file__
    digest = hashlib.sha256(b"".join(Path(path).read_bytes() for path in paths)).hexdigest()
    function.__qualname__ += f"_{digest[:16]}"
    return njit(nogil=True, cache=True, **_OPTIONS)(function)
