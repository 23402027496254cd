"""The main jobs and the paper's whole study on the back end in use; a GPU beside `numba`."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from statistics import median
from typing import Any

import numpy as np

import gpufs
from benchmarks import protocol
from benchmarks.jobs import main_jobs, paper_splits
from benchmarks.measuring import timed

_N_FOLDS = 100
_SECONDS_OF_REPEATS, _MOST_REPEATS = 1.0, 15


def _warm_seconds(job: Callable[[], np.ndarray], rehearse: bool) -> tuple[np.ndarray, float]:
    """Return the answer, and the median time of as many runs as fit in about a second."""
    if rehearse:
        job()
    times: list[float] = []
    while sum(times) < _SECONDS_OF_REPEATS and len(times) < _MOST_REPEATS:
        answer, seconds = timed(job)
        times.append(seconds)
    return answer, median(times)


def _l1_sweep(solver: str) -> np.ndarray:
    X, y = gpufs.datasets.make_microarray()
    options: dict[str, Any] = {"cv": paper_splits(y, 10), "standardize": True, "depth": 1}
    return gpufs.l1svm_path(X, y, np.geomspace(0.02, 1, 30), solver=solver, **options).objective


def _compare_l1_solvers() -> None:
    """Time 14 classes × 10 folds on the GPU, by the exact path and by ADMM, beside `numba`."""
    with gpufs.use_backend("numba"):
        expected, on_cpu = _warm_seconds(partial(_l1_sweep, "parametric"), rehearse=True)
    print("L1, 14 classes x 10 folds x 30 C, warm ms")
    print(f"  {'parametric, numba':<40}{1e3 * on_cpu:10.0f}")
    for solver in ("parametric", "admm") if find_spec("highspy") else ("parametric",):
        answer, seconds = _warm_seconds(partial(_l1_sweep, solver), rehearse=True)
        if not np.allclose(answer, expected, rtol=1e-6):
            raise SystemExit(f"{solver}: its objectives differ from those of numba.")
        print(
            f"  {solver + ', cupy':<40}{1e3 * seconds:10.0f}{on_cpu / seconds:8.1f} x", flush=True
        )


def main() -> None:
    name = gpufs.get_backend()
    on_gpu = name == "cupy"
    print(f"Synthetic 190 x 16,063, from the host, warm ms: {name}" + (", numba" if on_gpu else ""))
    for title, job in main_jobs(_N_FOLDS).items():
        answer, seconds = _warm_seconds(job, rehearse=True)
        line = f"  {title:<40}{1e3 * seconds:10.2f}"
        if on_gpu:
            with gpufs.use_backend("numba"):
                expected, its_seconds = _warm_seconds(job, rehearse=seconds < 0.1)
            if not np.allclose(answer, expected, rtol=1e-12, atol=0):
                raise SystemExit(f"{title}: the answers of {name} and numba differ.")
            line += f"{1e3 * its_seconds:10.0f}{its_seconds / seconds:8.0f} x"
        print(line, flush=True)
    protocol.main()
    if on_gpu:
        _compare_l1_solvers()
