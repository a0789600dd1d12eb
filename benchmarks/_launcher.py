"""Run a command, and print its time, peak memory and output as JSON. `_common.measure_command` calls this script.

A child's `ru_maxrss` starts at its parent's peak. This process imports little, so the benchmark's own memory does not
affect the measurement.
"""

import json
import resource
import subprocess
import sys
import time
from contextlib import suppress

import psutil

SAMPLING_INTERVAL_SECONDS = 0.01


def get_peak_megabytes(usage: resource.struct_rusage) -> float:
    """Return the peak resident set size, which macOS reports in bytes and Linux in KiB."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def sample_anonymous_megabytes(process: psutil.Popen) -> tuple[float, str]:
    """Wait for `process`. Return the peak of its resident memory that no file backs, and its output. Linux only."""
    peak_bytes = 0
    while True:
        memory = process.memory_info()
        peak_bytes = max(peak_bytes, memory.rss - memory.shared)
        with suppress(subprocess.TimeoutExpired):
            return peak_bytes / 1e6, process.communicate(timeout=SAMPLING_INTERVAL_SECONDS)[0]


def main() -> None:
    exclude_mapped_files, command = json.loads(sys.argv[1]), sys.argv[2:]
    start = time.perf_counter()
    process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    sampled_peak, output = (
        sample_anonymous_megabytes(process) if exclude_mapped_files else (0, process.communicate()[0])
    )
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if process.returncode:
        sys.exit(f"{output}\ncommand failed with exit code {process.returncode}: {' '.join(command)}")
    peak_megabytes = sampled_peak if exclude_mapped_files else get_peak_megabytes(usage)
    print(json.dumps([seconds, usage.ru_utime + usage.ru_stime, peak_megabytes, output]))


if __name__ == "__main__":
    main()
