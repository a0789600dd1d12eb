import os
import shutil
import subprocess
import sys
from pathlib import Path

import msemb

RUN_KERNEL = """
import numpy as np
from msemb.kernels.context_sums import accumulate_contexts

words, sums = np.full((1, 16), 3, np.float32), np.zeros((1, 16), np.float32)
context_ids, weights = np.zeros((1, 2), np.int32), np.ones((1, 2), np.float32)
rows, token_indices = np.zeros((1, 1), np.int64), np.zeros(1, np.int64)
accumulate_contexts(words, context_ids, weights, sums, rows, token_indices, np.zeros(1, np.int32))
print(int(sums[0, 0]), "cached" if accumulate_contexts.stats.cache_hits else "compiled")
"""
PRINT_CACHE_FILES = """
from msemb.kernels import context_sums, cpu

for kernel in (cpu.train_tokens, context_sums.accumulate_contexts, context_sums.score_contexts):
    print(kernel._cache._cache_file._index_path)
"""


def copy_kernels(directory):
    shutil.copytree(Path(msemb.__file__).parent / "kernels", directory / "msemb" / "kernels")
    (directory / "msemb" / "__init__.py").touch()


def run_script(script, directory):
    environment = {"PYTHONPATH": str(directory), "NUMBA_CACHE_DIR": str(directory / "cache")}
    result = subprocess.run(
        [sys.executable, "-B", "-c", script],
        env=os.environ | environment,
        cwd=directory,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def negate_gathered_sums(directory):
    path = directory / "msemb" / "kernels" / "simd.py"
    source = path.read_text("utf-8")
    assert source.count("builder.fadd(total,") == 1
    path.write_text(source.replace("builder.fadd(total,", "builder.fsub(total,"), "utf-8")


def test_jit_kernel_after_simd_edit_runs_the_new_code(tmp_path):
    copy_kernels(tmp_path)
    assert run_script(RUN_KERNEL, tmp_path) == ["6 compiled"]
    assert run_script(RUN_KERNEL, tmp_path) == ["6 cached"]
    negate_gathered_sums(tmp_path)
    assert run_script(RUN_KERNEL, tmp_path) == ["-6 compiled"]


def test_jit_kernel_after_simd_edit_gives_every_kernel_a_new_cache_file(tmp_path):
    copy_kernels(tmp_path)
    paths_before = set(run_script(PRINT_CACHE_FILES, tmp_path))
    negate_gathered_sums(tmp_path)
    assert len(paths_before) == 3 and paths_before.isdisjoint(run_script(PRINT_CACHE_FILES, tmp_path))
