"""A 30-value path of the L1 discriminant by each solver, against `linprog` for each C."""

import argparse
import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import scale

import gpufs
from benchmarks import studies
from benchmarks.baselines import l1_objectives_by_linprog
from benchmarks.measuring import median_seconds, peak_megabytes, print_machine, timed

VARIANTS: dict[str, dict[str, Any]] = {
    "simplex": {"solver": "simplex"},
    "admm": {"solver": "admm"},
    "admm, no finish": {"solver": "admm", "finish": False},
    "subgradient": {"solver": "subgradient"},
    "subgradient, no finish": {"solver": "subgradient", "finish": False},
}


def prepare_path(name: str) -> partial[gpufs.L1SVMPath]:
    X, y = studies.load(name)
    gpufs.l1svm_path(X[:, :20], y, [0.1])
    return partial(gpufs.l1svm_path, X, y, standardize=True, solver="simplex")


def compare(name: str, repeats: int) -> None:
    X, y = studies.load(name)
    X = scale(X)
    Cs, signs = gpufs.l1svm_path(X, y).Cs, np.where(y == np.unique(y)[1], 1.0, -1.0)
    expected, baseline = timed(partial(l1_objectives_by_linprog, X, signs, Cs))
    jobs = {key: partial(gpufs.l1svm_path, X, y, Cs, **how) for key, how in VARIANTS.items()}
    jobs["simplex, finding the grid too"] = partial(gpufs.l1svm_path, X, y, solver="simplex")
    paths = {key: job() for key, job in jobs.items()}
    print(f"{name} {X.shape}: linprog for each C takes {baseline:.1f} s")
    for key, seconds in median_seconds(jobs, repeats).items():
        path = paths[key]
        np.testing.assert_allclose(
            path.objective[path.converged], expected[path.converged[0, 0]], rtol=1e-6
        )
        print(
            f"  {key:<30}{seconds:8.3f} s {baseline / seconds:7.1f} x   worst gap "
            f"{path.dual_gap.max():.0e}, {path.used_simplex.sum():2} of 30 by simplex"
        )
    peak = peak_megabytes(prepare_path, name)
    print(f"  peak memory of simplex {peak:.0f} MB; X is {X.nbytes / 1e6:.0f} MB", flush=True)


def compare_sweeps() -> None:
    X, y = gpufs.datasets.make_microarray()
    Cs = np.geomspace(0.02, 1, 30)
    sweep = partial(gpufs.l1svm_path, X, y, Cs, cv=StratifiedKFold(10), standardize=True, depth=1)
    gpufs.l1svm_path(X[:, :50], y, Cs, solver="admm")
    (expected, baseline), (found, seconds) = (
        timed(partial(sweep, solver=s)) for s in ("simplex", "admm")
    )
    np.testing.assert_allclose(found.objective, expected.objective, rtol=1e-6)
    print(
        f"synthetic {X.shape}, 14 classes x 30 C x 10 folds: simplex {baseline:.1f} s, admm "
        f"{seconds:.1f} s ({baseline / seconds:.2f} x; {found.used_simplex.mean():.0%} finished)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["colon", "golub", "arcene"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--sweep", action="store_true", help="time a large sweep instead")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print_machine()
    if options.sweep:
        compare_sweeps()
    else:
        for name in options.names:
            compare(name, options.repeats)


if __name__ == "__main__":
    main()
