"""A run's memory and disk space: validates that the model fits, and releases memory between stages."""

import ctypes
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from msemb.errors import MsembError
from msemb.models import SenseStage
from msemb.models.network import compute_table_bytes
from msemb.training.run import RunContext

REDUCE_MODEL_SIZE_HINT = "lower dim, model.senses or model.top_words, or raise min_count"
CGROUP_ROOT = Path("/sys/fs/cgroup")
PROCESS_CGROUP_FILE = Path("/proc/self/cgroup")


def validate_memory_and_disk(run: RunContext) -> None:
    """Raise `MsembError` if the estimated size of the model exceeds the free memory or the free disk space."""
    vocab_size, device = len(run.data.words), run.device
    model_bytes = compute_table_bytes(run.rule, vocab_size, len(run.data.splittable_ids))
    induces_senses = run.rule.sense_stage is SenseStage.POST_HOC
    model_description = f"for {vocab_size:,} words at dim={run.settings.dim}"

    # Each distributed process keeps a snapshot of the tables, and sense induction works on a copy.
    required_bytes = model_bytes * (2 if run.process_group.world_size > 1 or induces_senses else 1)
    torch.cuda.empty_cache()  # Memory cached by a sweep's previous run counts as free.
    free_bytes = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else min(_iter_free_memory_limits())
    if required_bytes > free_bytes:
        raise MsembError(
            f"the model needs {_format_size(required_bytes)} {model_description}, and {device} has "
            f"{_format_size(free_bytes)} free; {REDUCE_MODEL_SIZE_HINT}"
        )

    # Induced senses and their encoder about double a checkpoint, and an atomic save briefly needs two checkpoints.
    required_bytes = model_bytes * (2 if induces_senses else 1) * (1 if run.settings.resume else 2)
    directory = run.output_directory
    if directory is not None and required_bytes > (free_bytes := shutil.disk_usage(directory).free):
        raise MsembError(
            f"saving needs {_format_size(required_bytes)} {model_description}, and the disk of out={directory} has "
            f"{_format_size(free_bytes)} free; choose another out=, or {REDUCE_MODEL_SIZE_HINT}"
        )


def release_free_memory() -> None:
    """Return the free heap to the OS. glibc retains it per thread, where the next stage's tables can't reuse it."""
    if psutil.LINUX and (trim_heap := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim_heap(0)


def _iter_free_memory_limits() -> Iterator[int]:
    """Yield the bytes available under each limit: physical memory, `ulimit -v`, and the process's cgroups."""
    yield psutil.virtual_memory().available
    if not psutil.LINUX:
        return
    process = psutil.Process()
    usage, address_space_limit = process.memory_info(), process.rlimit(psutil.RLIMIT_AS)[0]
    if address_space_limit != psutil.RLIM_INFINITY:
        yield address_space_limit - usage.vms
    for line in PROCESS_CGROUP_FILE.read_text().splitlines() if PROCESS_CGROUP_FILE.exists() else ():
        cgroup = Path(line.split(":", 2)[2].lstrip("/"))
        for ancestor in (cgroup, *cgroup.parents):
            v2_file = CGROUP_ROOT / ancestor / "memory.max"
            v1_file = CGROUP_ROOT / "memory" / ancestor / "memory.limit_in_bytes"
            for limit_file in (v2_file, v1_file):
                with suppress(OSError, ValueError):  # The file is absent, or contains "max".
                    yield int(limit_file.read_text()) - (usage.rss - usage.shared)


def _format_size(byte_count: int) -> str:
    return f"{byte_count / 1e9:,.1f} GB" if byte_count >= 1e9 else f"{max(byte_count, 0) / 1e6:.1f} MB"
