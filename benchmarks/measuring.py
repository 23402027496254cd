"""Timing and memory measurement, and the record of where they were taken."""

import platform
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import joblib
import psutil

from gpufs import backends


def print_machine() -> None:
    processor = platform.processor()
    if (cpuinfo := Path("/proc/cpuinfo")).exists():
        names = (line for line in cpuinfo.read_text().splitlines() if line.startswith("model name"))
        processor = next(names, processor).rpartition(": ")[2]
    packages = ", ".join(f"{name} {version(name)}" for name in ("gpufs", "numpy", "scipy", "numba"))
    print(
        f"{processor}, {joblib.cpu_count()} cores; Python {platform.python_version()}, {packages}"
    )
    print(f"Back end {backends.get_backend()}: {backends.current().describe()}\n", flush=True)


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


def peak_megabytes(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> float:
    """Run `prepare(*arguments)()` in a new process; return the job's rise in resident memory."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(_watch, prepare, *arguments).result()


def _watch(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> float:
    job, process, done = prepare(*arguments), psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def sample() -> None:
        while not done.wait(0.001):
            samples.append(process.memory_info().rss)

    watcher = threading.Thread(target=sample)
    watcher.start()
    try:
        job()
    finally:
        done.set()
        watcher.join()
    return (max(samples) - samples[0]) / 1e6
