"""Moving a model between processes.

torch's multiprocessing pickler moves a tensor to shared memory in place, from a background thread. That frees the
memory under any NumPy view or running operation, and can exhaust /dev/shm. Models therefore pickle NumPy arrays.
"""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from msemb.quantization import QuantizedTensor, to_writable_tensor

# OpenMP's threads don't survive a fork, so a child's first parallel operation would wait for them forever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


class PackedTensors(NamedTuple):
    """Several dicts of tensors, as arrays. A tensor with several keys is stored once, and remains one object."""

    arrays: list[np.ndarray | QuantizedTensor]
    """A `QuantizedTensor` pickles its own arrays."""
    index_dicts: list[dict[str, int]]

    @classmethod
    def from_dicts(cls, tensor_dicts: Sequence[Mapping[str, Tensor]]) -> Self:
        unique_tensors = {id(tensor): tensor for tensors in tensor_dicts for tensor in tensors.values()}
        indices = {tensor_id: index for index, tensor_id in enumerate(unique_tensors)}
        return cls(
            [
                tensor if isinstance(tensor, QuantizedTensor) else tensor.numpy(force=True)
                for tensor in unique_tensors.values()
            ],
            [{key: indices[id(tensor)] for key, tensor in tensors.items()} for tensors in tensor_dicts],
        )

    def to_dicts(self) -> list[dict[str, Tensor]]:
        """Return CPU tensors."""
        tensors = [to_writable_tensor(array) for array in self.arrays]
        return [{key: tensors[index] for key, index in indices.items()} for indices in self.index_dicts]
