"""Engines: interchangeable implementations of the training step. Each is imported only when it is selected."""

import os
from importlib import import_module

import torch

from msemb.errors import MsembError
from msemb.training.engines.base import Engine

__all__ = ["Engine", "get_default_device", "get_engine_class"]

ENGINE_CLASSES = {
    "fused": ("numba_engine", "FusedEngine"),
    "torch": ("torch_engine", "TorchEngine"),
    "triton": ("triton_engine", "TritonEngine"),
}
"""The module and class for each value of `engine=`."""
MIN_TRITON_MAJOR_CAPABILITY = 8


def get_default_device(engine: str, device: str) -> str:
    """Return the `device=` value to use: `engine=fused` turns "auto" into "cpu"."""
    return "cpu" if engine == "fused" and device == "auto" else device


def get_engine_class(name: str, device: torch.device) -> type[Engine]:
    """Return the engine class that `engine=name` selects on `device`.

    Raises:
        MsembError: If that engine cannot run on `device`.
    """
    if name == "auto":  # "triton" has not been validated on a GPU.
        name = "fused" if device.type == "cpu" else "torch"
    elif name == "fused" and device.type != "cpu":
        raise MsembError(f"engine=fused runs on a CPU, not on device={device}")
    elif name == "triton" and (error := _get_triton_error(device)):
        raise MsembError(f"engine=triton cannot run on device={device}: {error}. Use engine=auto")
    module_name, class_name = ENGINE_CLASSES[name]
    return getattr(import_module(f"{__name__}.{module_name}"), class_name)


def _get_triton_error(device: torch.device) -> str | None:
    """Return the reason why Triton kernels cannot run on `device`, or None if they can."""
    if device.type == "cpu":
        return None if os.environ.get("TRITON_INTERPRET") == "1" else "it requires a CUDA device"
    major, minor = torch.cuda.get_device_capability(device)
    if major < MIN_TRITON_MAJOR_CAPABILITY:
        return f"it requires compute capability {MIN_TRITON_MAJOR_CAPABILITY}.0 or later, found {major}.{minor}"
    try:
        from triton.runtime import driver

        driver.active.get_current_target()  # Builds Triton's C extension, which needs a compiler and Python.h.
    except Exception as error:  # The type depends on which build tool is missing.
        return f"Triton failed to initialize ({error})"
    return None
