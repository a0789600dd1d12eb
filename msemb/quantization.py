"""Tables that are stored with 8 bits per value, and used as float32 tensors."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_map_only

_MAX_CODE = 127
_BLOCK_ROW_COUNT = 4096


class QuantizedTensor(Tensor):
    """A read-only float32 CPU tensor whose values are `codes * scales`.

    Indexing, `embedding` and `embedding_bag` dequantize only the rows that they read, and `split` and `flatten` return
    quantized views, so `codes` can remain memory-mapped. Any other operation runs on a temporary float32 copy.
    """

    codes: Tensor
    """int8 `[..., dim]`."""
    scales: Tensor
    """float32 `[..., 1]`."""

    def __new__(cls, codes: Tensor | np.ndarray, scales: Tensor | np.ndarray) -> Self:
        tensor = Tensor._make_wrapper_subclass(cls, codes.shape, dtype=torch.float32)
        tensor.codes, tensor.scales = to_writable_tensor(codes), to_writable_tensor(scales)
        return tensor

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        # NumPy arrays, because torch's multiprocessing pickler would move tensors to shared memory.
        return type(self), (self.codes.numpy(), self.scales.numpy())

    def dequantize(self) -> Tensor:
        return self.codes.float().mul_(self.scales)

    def numpy(self, *, force: bool = False) -> np.ndarray:
        return self.dequantize().numpy()

    def tolist(self) -> list[Any]:
        return self.dequantize().tolist()

    def __getitem__(self, index: Any) -> Tensor:
        # Only a tuple can index the last dimension.
        scales = self.scales.expand_as(self.codes) if isinstance(index, tuple) else self.scales
        return self.codes[index].float().mul_(scales[index])

    def split(self, split_size: Any, dim: int = 0) -> tuple[Tensor, ...]:
        if dim:
            return self.dequantize().split(split_size, dim)
        return tuple(map(QuantizedTensor, self.codes.split(split_size), self.scales.split(split_size)))

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Tensor:  # type: ignore[override]
        if end_dim % self.ndim == self.ndim - 1:
            return self.dequantize().flatten(start_dim, end_dim)
        return QuantizedTensor(self.codes.flatten(start_dim, end_dim), self.scales.flatten(start_dim, end_dim))

    @classmethod
    def __torch_function__(cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in (functional.embedding, functional.embedding_bag):
            table, rows = select_dense_rows(args[1], args[0])
            args = (rows, table, *args[2:])
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **kwargs or {})

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        if func._schema.is_mutable and isinstance(args[0], cls):
            raise TypeError(f"{func} can't modify a QuantizedTensor; call dequantize() first")
        args, kwargs = tree_map_only(cls, cls.dequantize, (args, kwargs or {}))
        return func(*args, **kwargs)


def quantize_rows(table: Tensor) -> QuantizedTensor:
    """Round `table` `[..., dim]` to int8, with one scale per row, which maps its largest magnitude to 127."""
    if isinstance(table, QuantizedTensor):
        return table
    codes, scales = torch.empty(table.shape, dtype=torch.int8), torch.empty(*table.shape[:-1], 1)
    for start in range(0, len(table), _BLOCK_ROW_COUNT):
        rows = slice(start, start + _BLOCK_ROW_COUNT)
        block = table[rows].cpu().float()
        scales[rows] = block.abs().amax(dim=-1, keepdim=True) / _MAX_CODE
        codes[rows] = (block / scales[rows].clamp(min=torch.finfo(torch.float32).tiny)).round()
    return QuantizedTensor(codes, scales)


def select_dense_rows(table: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return an unquantized table that includes `table[rows]`, and their indices in it, in the same relative order."""
    if not isinstance(table, QuantizedTensor):
        return table, rows
    unique_rows, indices = rows.unique(return_inverse=True)
    return table[unique_rows], indices


def split_for_scan(table: Tensor) -> tuple[Tensor, ...]:
    """Return `table` as blocks of rows, so that a scan dequantizes one at a time. An unquantized table is one block."""
    return table.split(_BLOCK_ROW_COUNT) if isinstance(table, QuantizedTensor) else (table,)


def to_writable_tensor(array: Tensor | np.ndarray) -> Tensor:
    """Copy a read-only array, such as joblib's temporary memory map, since torch has no read-only tensors."""
    return array if isinstance(array, Tensor) else torch.from_numpy(np.require(array, requirements="W"))
