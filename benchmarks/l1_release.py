"""The job of the part `l1`, beside release 0.2.0. Each release runs in processes of its own."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.preprocessing import scale

from benchmarks import release, studies

_STUDIES = ("golub", "arcene")
_ROUNDS = 3  # in which the releases take turns
_JOB = """
import sys, time
import numpy as np
import gpufs

with np.load(sys.argv[1]) as stored:
    X, y = stored["X"], stored["y"]
seconds = []
for _ in range(11):
    start = time.perf_counter()
    path = gpufs.l1svm_path(X, y, depth=1, solver="parametric")
    seconds.append(time.perf_counter() - start)
answers = {"Cs": path.Cs, "objective": path.objective, "coef": path.coef.toarray()}
np.savez(sys.argv[2], seconds=seconds[2:], order=gpufs.l1svm_path(X, y).order, **answers)
"""


def _run(code: Path, problem: Path) -> dict[str, np.ndarray]:
    result = problem.with_name("result.npz")
    environment = os.environ | {"PYTHONPATH": str(code), "GPUFS_BACKEND": "numba"}
    command = [sys.executable, "-c", _JOB, str(problem), str(result)]
    subprocess.run(command, cwd=code, env=environment, check=True)
    with np.load(result) as stored:
        return dict(stored)


def _agree(old: dict[str, np.ndarray], new: dict[str, np.ndarray]) -> bool:
    names = ("Cs", "objective", "coef")
    are_close = all(np.allclose(old[name], new[name], rtol=1e-8, atol=1e-10) for name in names)
    return are_close and np.array_equal(old["order"], new["order"])


def main() -> None:
    if "GPUFS_DATA" not in os.environ:
        print("l1_release: left out, since GPUFS_DATA is not set.")
        return
    print("The L1 path, 30 values of C: warm s of 0.2.0, warm s now, speed")
    with release.checked_out(release.VERSION_0_2) as earlier, TemporaryDirectory() as folder:
        for name in _STUDIES:
            X, y = studies.load(name)
            y = np.unique(y, return_inverse=True)[1]
            problem = Path(folder) / "problem.npz"
            np.savez(problem, X=scale(X), y=y == np.bincount(y).argmax())
            rounds = [
                (_run(earlier, problem), _run(release.PRESENT, problem)) for _ in range(_ROUNDS)
            ]
            old, new = np.median([[run["seconds"] for run in pair] for pair in rounds], axis=(0, 2))
            speed = f"{old / new:.3g} x" if _agree(*rounds[0]) else "ANSWER DIFFERS"
            print(f"  {name:<12}{old:10.4f}{new:10.4f}{speed:>16}", flush=True)
    print()
