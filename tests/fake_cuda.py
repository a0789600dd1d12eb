"""A fake CUDA device. It computes on the CPU, but rejects what CUDA would: mixed devices, and `.numpy()` calls.

It checks tensor placement only, not CUDA kernels, graphs or speed.
"""

import contextlib
import threading

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from msemb.training.engines.torch_engine import TorchEngine

CUDA_DEVICE = torch.device("cuda", 0)
INDEXING_FUNCTIONS = (Tensor.__getitem__, Tensor.__setitem__)


class FakeGenerator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.is_fake_cuda = is_cuda_device(device)


def is_cuda_device(device):
    return device is not None and str(device).startswith("cuda")


def is_fake_cuda(value):
    return getattr(value, "is_fake_cuda", False)


def mark_tensors(result, is_cuda):
    for tensor in tree_leaves(result):
        if is_cuda and isinstance(tensor, Tensor):
            tensor.is_fake_cuda = True
    return result


class FakeCudaMode(TorchFunctionMode):
    """Treats a tensor as a CUDA tensor if it has the attribute `is_fake_cuda`."""

    operation_count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        kwargs.pop("pin_memory", None)
        receiver = args[0] if args else None
        if function in (Tensor.device.__get__, Tensor.is_cuda.__get__) and is_fake_cuda(receiver):
            return CUDA_DEVICE if function == Tensor.device.__get__ else True
        if function in (Tensor.numpy, Tensor.__array__) and is_fake_cuda(receiver):
            raise TypeError("can't convert a GPU tensor to NumPy")
        if function in (Tensor.to, Tensor.cpu, Tensor.cuda):
            return self._move_tensor(function, receiver, [*args[1:], *kwargs.values()])
        if function is Tensor.copy_:
            return function(*args, **kwargs)

        tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, Tensor)]
        is_cuda = any(map(is_fake_cuda, tensors))
        if kwargs.get("device") is not None:
            is_cuda, kwargs["device"] = is_cuda_device(kwargs["device"]), "cpu"
        elif is_cuda:
            # CUDA accepts CPU indices for a CUDA tensor, and 0-dimensional CPU tensors in any operation.
            operands = [receiver, *args[2:]] if function in INDEXING_FUNCTIONS and is_fake_cuda(receiver) else tensors
            if any(isinstance(value, Tensor) and not is_fake_cuda(value) and value.dim() for value in operands):
                raise RuntimeError(f"{function.__name__} got tensors on two devices")
        if kwargs.get("generator") is not None and is_fake_cuda(kwargs["generator"]) != is_cuda:
            raise RuntimeError(f"{function.__name__} got a generator of another device")
        self.operation_count += is_cuda
        return mark_tensors(function(*args, **kwargs), is_cuda)

    def _move_tensor(self, function, tensor, targets):
        is_cuda, dtype = is_fake_cuda(tensor) if function is Tensor.to else function is Tensor.cuda, tensor.dtype
        for target in targets:
            if isinstance(target, Tensor):
                is_cuda, dtype = is_fake_cuda(target), target.dtype
            elif isinstance(target, torch.dtype):
                dtype = target
            elif isinstance(target, str | torch.device):
                is_cuda = is_cuda_device(target)
        return mark_tensors(tensor.to(dtype, copy=is_cuda != is_fake_cuda(tensor)), is_cuda)


@contextlib.contextmanager
def enable_fake_cuda(monkeypatch):
    mode, run_thread = FakeCudaMode(), threading.Thread.run

    def run_thread_in_mode(thread):
        with mode:
            run_thread(thread)

    monkeypatch.setattr(threading.Thread, "run", run_thread_in_mode)
    monkeypatch.setattr(torch, "Generator", FakeGenerator)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (1 << 34, 1 << 34))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 5))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75"])
    monkeypatch.setattr(TorchEngine, "_capture_graph", lambda _, run_step: run_step)
    with mode:
        yield mode
