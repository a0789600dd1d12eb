"""Collective operations among the processes that torchrun starts."""

import atexit
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any

import torch
import torch.distributed as distributed
from torch import Tensor

from msemb.errors import MsembError

SYNC_TIMEOUT = timedelta(seconds=45)
"""The timeout of tensor collectives. A rank that delays a synchronization this long is assumed to have failed."""
PROCESS_GROUP_TIMEOUT = timedelta(hours=12)
"""The timeout of barriers, which may wait for reading the corpus, initializing senses or saving."""
BROADCAST_BATCH_SIZE = 1 << 22
"""Tensor elements per broadcast."""


class ProcessGroup:
    """The processes of one run, from WORLD_SIZE and RANK. With one process, every collective returns its input.

    Every rank must call the same collectives in the same order. A failed collective raises `MsembError`.

    Args:
        device: This rank's device. Tensor collectives use NCCL for CUDA, and gloo otherwise.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.world_size, self.rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
        self.is_main_process = self.rank == 0
        if self.world_size > 1:
            if device.type == "cuda":
                torch.cuda.set_device(device)
            with self._translate_distributed_errors():
                self._sync_group = _get_sync_group("nccl" if device.type == "cuda" else "gloo")

    def barrier(self) -> None:
        """Block until every rank has made this call."""
        self.broadcast_object(None)

    def broadcast_object[T](self, value: T) -> T:
        """Return rank 0's `value`, which must be picklable, once every rank has made this call."""
        values = [value]
        if self.world_size > 1:
            with self._translate_distributed_errors():
                distributed.broadcast_object_list(values, src=0)
                distributed.barrier()
        return values[0]

    def all_gather_object[T](self, value: T) -> list[T]:
        """Return every rank's `value`, which must be picklable, in rank order."""
        values = [value] * self.world_size
        if self.world_size > 1:
            with self._translate_distributed_errors():
                distributed.all_gather_object(values, value)
        return values

    def broadcast_tensor(self, tensor: Tensor) -> None:
        """Overwrite the contiguous `tensor` with rank 0's."""
        if self.world_size > 1:
            with self._translate_distributed_errors():
                for batch in tensor.view(-1).split(BROADCAST_BATCH_SIZE):
                    distributed.broadcast(batch, src=0, group=self._sync_group)

    def all_reduce_sum(self, tensor: Tensor) -> Tensor:
        """Sum `tensor` over the ranks in place, and return it."""
        return self._all_reduce(tensor, "SUM")

    def all_reduce_max(self, tensor: Tensor) -> Tensor:
        """Replace `tensor` in place with its elementwise maximum over the ranks, and return it."""
        return self._all_reduce(tensor, "MAX")

    def all_reduce_max_ints(self, *values: int) -> list[int]:
        """Return the maximum of each of `values` over the ranks."""
        if self.world_size == 1:
            return list(values)
        return self.all_reduce_max(torch.tensor(values, dtype=torch.long, device=self.device)).tolist()

    def _all_reduce(self, tensor: Tensor, operation: str) -> Tensor:
        if self.world_size > 1:
            with self._translate_distributed_errors():
                distributed.all_reduce(tensor, getattr(distributed.ReduceOp, operation), group=self._sync_group)
        return tensor

    @contextmanager
    def _translate_distributed_errors(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            cause = re.sub(r"^\[.*?\] ", "", str(error)).split(". ")[0]  # drops gloo's source location and advice
            raise MsembError(
                f"distributed operation failed on rank {self.rank} of {self.world_size}: {cause}. "
                "Resume from the last checkpoint with resume=true"
            ) from None


@cache
def _get_sync_group(backend: str) -> Any:
    """Return the group for tensor collectives. It is cached, because torchrun's processes can rendezvous only once."""
    if not distributed.is_initialized():
        distributed.init_process_group("gloo", timeout=PROCESS_GROUP_TIMEOUT)
        atexit.register(distributed.destroy_process_group)
    return distributed.new_group(timeout=SYNC_TIMEOUT, backend=backend)
