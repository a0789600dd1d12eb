"""Device selection and CPU thread management."""

import logging
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import takewhile

import torch

from msemb.errors import MsembError

log = logging.getLogger(__name__)

_ARCHITECTURE_PATTERN = re.compile(r"(sm|compute)_(\d+)(\d)([af]?)")


def resolve_device(name: str) -> torch.device:
    """Return the device for the setting `device=name`. Under torchrun, the default GPU index is the local rank."""
    if name == "auto":
        name = _select_default_device()
    device_type, _, index_text = name.partition(":")
    if name == "cpu":
        return torch.device(name)
    if device_type != "cuda" or not (index_text or "0").isdecimal():
        raise MsembError(f"device={name}: expected auto, cpu, cuda or cuda:N")
    index, gpu_count = int(index_text or os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    if index >= gpu_count:
        raise MsembError(f"device={name}: GPU {index} is absent (PyTorch detects {gpu_count} GPUs); use device=cpu")
    if reason := _get_incompatibility(index):
        raise MsembError(f"device={name}: {reason}; install a PyTorch build for that GPU, or use device=cpu")
    return torch.device(device_type, index)


def _select_default_device() -> str:
    """Return the first GPU that PyTorch can run, or else "cpu". torchrun's local processes all get the same type."""
    if not torch.cuda.is_available():
        return "cpu"
    if "LOCAL_RANK" in os.environ:
        used_gpu_count = min(torch.cuda.device_count(), int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
        reasons = list(filter(None, map(_get_incompatibility, range(used_gpu_count))))
        name = "cpu" if reasons else "cuda"
    else:
        reasons = list(takewhile(bool, map(_get_incompatibility, range(torch.cuda.device_count()))))
        name = f"cuda:{len(reasons)}" if len(reasons) < torch.cuda.device_count() else "cpu"
    if reasons:
        log.warning("Using device=%s, because %s.", name, reasons[0])
    return name


def _get_incompatibility(index: int) -> str:
    """Return the reason why the installed PyTorch has no kernels for GPU `index`, or "" if it has them."""
    architectures = list(filter(None, map(_ARCHITECTURE_PATTERN.fullmatch, torch.cuda.get_arch_list())))
    if not architectures:  # A ROCm build, whose architectures have other names.
        return ""
    with warnings.catch_warnings(action="ignore"):  # Initializing CUDA warns about the same GPUs.
        major, minor = torch.cuda.get_device_capability(index)
    for architecture in architectures:
        kind, suffix = architecture[1], architecture[4]
        target = int(architecture[2]), int(architecture[3])
        # Binary code (sm) and family-specific PTX (f) run on later minor versions, and other PTX on any later version.
        # Architecture-specific code (a) runs on one version only.
        is_forward_compatible = suffix != "a" and (target[0] == major or (kind == "compute" and not suffix))
        if target == (major, minor) or (target < (major, minor) and is_forward_compatible):
            return ""
    return (
        f"GPU {index} has compute capability {major}.{minor}, "
        f"and this PyTorch build supports only {', '.join(architecture[0] for architecture in architectures)}"
    )


def move_tensors(tensors: Mapping[str, torch.Tensor], device: torch.device) -> dict[str, torch.Tensor]:
    """Move `tensors` to `device`, preserving aliasing: a tensor that has several names is copied once."""
    moved = {key: tensor.to(device) for key, tensor in {id(tensor): tensor for tensor in tensors.values()}.items()}
    return {name: moved[id(tensor)] for name, tensor in tensors.items()}


def count_usable_cores() -> int:
    """Return the number of CPU cores for this process, divided equally among torchrun's local processes."""
    from joblib import cpu_count  # Unlike os.process_cpu_count, it respects a container's CPU quota.

    return max(1, cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


@contextmanager
def use_torch_threads(thread_count: int) -> Iterator[None]:
    """Set torch's intra-op thread count for the duration of the context."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(thread_count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


@contextmanager
def open_worker_pool(worker_count: int, thread_count: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a thread pool whose workers divide torch's intra-op threads equally. Pending tasks are canceled on exit.

    Intra-op threads spin-wait at a barrier after every operation, which is slow on a loaded machine.
    """
    pool = ThreadPoolExecutor(worker_count, initializer=torch.set_num_threads, initargs=(thread_count // worker_count,))
    with use_torch_threads(thread_count // worker_count):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
