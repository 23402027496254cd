"""Layer 2: the emulator runs the kernels, and notices the faults that it is there to notice."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gpufs.backends import cuda_sources
from gpufs.cli import agreement
from tests.cuda import device, emulator

ROOT = Path(__file__).parents[2]
TOYS = """
__global__ void reverse(int* values) {
    __shared__ int held[64];
    held[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = held[63 - threadIdx.x];
}
__global__ void diverge(int* values) { if (threadIdx.x < 40) __syncthreads(); }
"""
# Run in a process of its own, with the stand-in in place even if there is a GPU.
CHILD = """
import sys
from gpufs import cli
from gpufs.backends import cuda_sources
from tests.cuda import emulator, standin

standin.compiler_flags += emulator.SANITIZE
original = cuda_sources.source
cuda_sources.source = lambda file: original(file).replace(*sys.argv[1:])
with standin.installed():
    sys.exit(cli.main(["check"]))
"""
WITHOUT_A_BARRIER = """
import pathlib, sys
from gpufs.cli import agreement
from gpufs.backends import cuda_sources, interface
from tests.cuda import emulator, standin

interface.MAX_NEWTON_STEPS = 25  # a broken kernel would take them all
cuda_sources.folder = lambda: pathlib.Path(sys.argv[1])
# A failure to compile must not pass for a finding. Every file includes the headers.
file = sys.argv[2] if sys.argv[2] in cuda_sources.KERNELS else "linear.cu"
emulator.Module(cuda_sources.source(file), cuda_sources.OPTIONS, cuda_sources.KERNELS[file])
print("compiled", flush=True)
# The problems that use the kernel come first, which only saves time.
word = {"lasso.cu": "signed", "linear.cu": "scoring", "parametric.cu": "exact"}.get(file, "")
names = sorted(agreement.PROBLEMS, key=lambda name: sys.argv[2] == file and word not in name)
with standin.installed():
    found = (agreement.difference(agreement.PROBLEMS[name], "cupy") for name in names)
    print(next(filter(None, found), "unnoticed"))
"""


@pytest.fixture(autouse=True)
def compiler():
    device.need_compiler()


@pytest.fixture
def toys():
    return emulator.Module(TOYS, ["-std=c++17"], ["reverse", "diverge"])


def test_threads_meet_at_a_barrier(toys):
    values = np.arange(64, dtype=np.int32)
    toys.launch("reverse", 1, 64, [values])
    assert values.tolist() == list(range(63, -1, -1))


def test_a_barrier_for_only_some_threads_is_an_error(toys):
    with pytest.raises(RuntimeError, match="only some threads"):
        toys.launch("diverge", 1, 64, [np.zeros(1, np.int32)])


def test_an_argument_of_the_wrong_type_is_an_error(toys):
    with pytest.raises(RuntimeError, match="types of the kernel's parameters"):
        toys.launch("reverse", 1, 64, [np.zeros(64, np.int64)])


def check_under_sanitizer(old="", new=""):
    pytest.importorskip("cupy")
    libraries = [
        subprocess.check_output([emulator.COMPILER, f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    if not Path(libraries[0]).is_absolute():
        pytest.skip("the compiler has no AddressSanitizer")
    settings = {"LD_PRELOAD": " ".join(libraries), "ASAN_OPTIONS": "detect_leaks=0"}
    return subprocess.run(
        [sys.executable, "-c", CHILD, old, new],
        cwd=ROOT,
        env={**os.environ, **settings, "GPUFS_BACKEND": "cupy"},
        capture_output=True,
        text=True,
        timeout=600,
    )


@pytest.mark.slow
def test_no_kernel_leaves_its_arrays():
    done = check_under_sanitizer()
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"{len(agreement.PROBLEMS)} of {len(agreement.PROBLEMS)} problems agree" in done.stdout


@pytest.mark.slow
def test_the_sanitizer_sees_a_missing_bounds_check():
    done = check_under_sanitizer("if (row + k >= stop) continue;", "")
    assert "heap-buffer-overflow" in done.stderr


def barriers():
    """Yield each plain barrier's file and line."""
    for path in sorted(cuda_sources.folder().iterdir()):
        for number, line in enumerate(path.read_text("utf-8").splitlines(), start=1):
            if "__syncthreads();" in line:
                yield path.name, number


@pytest.mark.slow
@pytest.mark.parametrize(("file", "line"), list(barriers()))
def test_removing_any_barrier_is_noticed(file, line, tmp_path):
    pytest.importorskip("cupy")
    folder = shutil.copytree(cuda_sources.folder(), tmp_path / "kernels")
    lines = (folder / file).read_text("utf-8").splitlines(keepends=True)
    lines[line - 1] = lines[line - 1].replace("__syncthreads();", "")
    (folder / file).write_text("".join(lines), "utf-8")
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_A_BARRIER, folder, file],
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.stdout.startswith("compiled\n"), done.stderr
    assert done.returncode in (0, -signal.SIGSEGV), done.stderr  # a stale index can lead anywhere
    assert "unnoticed" not in done.stdout
