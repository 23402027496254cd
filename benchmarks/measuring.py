"""Timing and memory measurement, and the record of where they were taken."""

import ctypes
import platform
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import joblib
import psutil

import gpufs
from gpufs import backends

_PACKAGES = ("numpy", "scipy", "numba", "scikit-learn", "highspy", "pandas", "fast-select", "torch")


def machine() -> dict[str, Any]:
    processor = platform.processor()
    if (cpuinfo := Path("/proc/cpuinfo")).exists():
        lines = cpuinfo.read_text().splitlines()
        named = (line.rpartition(": ")[2] for line in lines if line.startswith("model name"))
        processor = next(named, processor) + ", AVX-512" * any("avx512f" in line for line in lines)
    versions = {"gpufs": gpufs.__version__, "python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    device = backends.current().describe()
    return {"processor": processor, "cores": joblib.cpu_count(), "back end": device, **versions}


def print_machine() -> None:
    print("; ".join(f"{name} {value}" for name, value in machine().items()), end="\n\n", flush=True)


def timed(job: Callable[[], Any]) -> tuple[Any, float]:
    """Return the job's result, and its seconds."""
    start = perf_counter()
    result = job()
    if backends.get_backend() == "cupy":
        backends.current().xp.cuda.Device().synchronize()
    return result, perf_counter() - start


def median_seconds(jobs: Mapping[str, Callable[[], Any]], repeats: int) -> dict[str, float]:
    """Time the jobs in turn, so that a change in the machine's load touches all of them."""
    rounds = [{name: timed(job)[1] for name, job in jobs.items()} for _ in range(repeats)]
    return {name: median(times[name] for times in rounds) for name in jobs}


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> float:
    """Run `prepare(*arguments)()` in a new process; return the job's rise in resident memory."""
    return in_new_process(_prepare_and_watch, prepare, *arguments)


def _prepare_and_watch(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> float:
    return watched(prepare(*arguments))[1]


def watched(job: Callable[[], Any]) -> tuple[Any, float]:
    """Return the job's result, and the rise in this process's resident memory, in MB."""
    with suppress(OSError, AttributeError):  # or the job would reuse freed memory, uncounted
        ctypes.CDLL("libc.so.6").malloc_trim(0)
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def sample() -> None:
        while not done.wait(0.002):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=sample)
    watcher.start()
    try:
        result = job()
    finally:
        done.set()
        watcher.join()
    return result, (max(samples) - samples[0]) / 1e6
