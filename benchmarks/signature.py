"""The time and memory of `SignatureCV` and of `study`, beside cv.glmnet and release 0.2.0."""

import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

import gpufs
from benchmarks import peers, studies
from benchmarks.glmnet import cv_glmnet
from benchmarks.measuring import peak_megabytes, timed
from benchmarks.release import VERSION_0_2, checked_out
from gpufs._utils.threads import n_threads, single_threaded

_TIMES_GLMNET = {"colon": 2, "gordon": 5, "gcm_desouto_1363": 20, "nakayama": 20}  # targets
_TIMES_RELEASE = {"gordon": 3, "nakayama": 3}
_MOST_COPIES_OF_X = 4
_MOST_FITS_IN_A_STUDY = 2
_REPEATS = 3

# It runs under 0.2.0, so it uses nothing else of ours.
_SEARCH = """
import pickle, sys, time, warnings
import gpufs

warnings.simplefilter("ignore")
X, y = pickle.load(sys.stdin.buffer)
search = gpufs.QPFSCV(thetas="auto", measure="signed_correlation")
search.fit(X, y)  # so that compiling is not timed
start = time.perf_counter()
search.fit(X, y)
print(time.perf_counter() - start)
"""

Timer = Callable[[np.ndarray, np.ndarray], float]  # runs a job on X and y, and gives its seconds


def _fit(X: np.ndarray, y: np.ndarray) -> float:
    return timed(lambda: gpufs.SignatureCV().fit(X, y))[1]


def _study(X: np.ndarray, y: np.ndarray) -> float:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The classes are unbalanced")
        return timed(lambda: gpufs.study(X, y))[1]


def _on_one_thread(timer: Timer, X: np.ndarray, y: np.ndarray) -> float:
    with single_threaded():
        return timer(X, y)


def _glmnet(X: np.ndarray, y: np.ndarray) -> float:
    return cv_glmnet(X, y, X[:1]).seconds


def _released_search(code: Path, X: np.ndarray, y: np.ndarray) -> float:
    command = [sys.executable, "-c", _SEARCH]
    return float(subprocess.check_output(command, input=pickle.dumps((X, y)), cwd=code))


def _race(name: str, ours: Timer, theirs: Timer) -> list[float]:
    """Return the warm median seconds of ours, of ours on one thread, and of theirs, by turns."""
    X, y = studies.load(name)
    ours(X, y)
    timers: list[Timer] = [ours, partial(_on_one_thread, ours), theirs]
    rounds = [[timer(X, y) for timer in timers] for _ in range(_REPEATS)]
    return [median(times) for times in zip(*rounds, strict=True)]


def _print_races(title: str, ours: Timer, theirs: Timer, targets: Mapping[str, float]) -> None:
    print(f"{title}: warm s on {n_threads()} threads and on one, their s, and our speeds")
    for name, target in targets.items():
        threaded, alone, their_seconds = _race(name, ours, theirs)
        print(
            f"  {name:<18}{threaded:8.3f}{alone:8.3f}{their_seconds:8.2f}"
            f"{their_seconds / threaded:8.2f} x{their_seconds / alone:8.2f} x  (target {target} x)",
            flush=True,
        )


def _prepare_fit(name: str) -> Callable[[], float]:
    X, y = studies.load(name)
    _fit(np.ascontiguousarray(X[:, :1000]), y)  # so that loading code is not counted
    return partial(_fit, X, y)


def _print_memory() -> None:
    print("SignatureCV().fit: MB of X, peak MB beyond it, and their ratio")
    for name in _TIMES_RELEASE:
        size, rise = studies.load(name)[0].nbytes / 1e6, peak_megabytes(_prepare_fit, name)
        ratio = f"{rise / size:8.1f}  (target at most {_MOST_COPIES_OF_X})"
        print(f"  {name:<18}{size:8.1f}{rise:8.1f}{ratio}", flush=True)


def main() -> None:
    if "GPUFS_DATA" not in os.environ:
        print("signature: left out, since GPUFS_DATA is not set.")
        return
    if version := peers.r_package_version("glmnet"):
        rival = f"the lasso of cv.glmnet {version}"
        _print_races(f"SignatureCV().fit against {rival}", _fit, _glmnet, _TIMES_GLMNET)
        target = {"gordon": 1 / _MOST_FITS_IN_A_STUDY}
        _print_races(f"A whole study against {rival}", _study, _glmnet, target)
    else:
        print("signature: cv.glmnet is left out, since no Rscript on the path has glmnet.")
    _print_memory()
    with checked_out(VERSION_0_2) as released:
        title = "SignatureCV().fit against 0.2.0's signed QPFSCV"
        _print_races(title, _fit, partial(_released_search, released), _TIMES_RELEASE)
