"""Batched sweeps against separate fits, and mRMR against praznik's, on synthetic 190 × 16,063."""

from functools import partial

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

import gpufs
from benchmarks import peers
from benchmarks.measuring import median_seconds, peak_megabytes, print_machine, timed
from gpufs.datasets import make_microarray

THETAS = np.linspace(0.1, 0.9, 16)


def prepare_sweep(n_folds: int) -> partial[gpufs.QPFSPath]:
    X, y = make_microarray()
    gpufs.qpfs_path(X[:, :200], y, THETAS)
    cv = StratifiedShuffleSplit(n_folds, test_size=0.1, random_state=0)
    return partial(gpufs.qpfs_path, X, y, THETAS, cv=cv, depth=400)


def compare_sweep(X: np.ndarray, y: np.ndarray) -> None:
    batched = partial(gpufs.qpfs_path, X, y, THETAS, cv=10)
    path = batched()

    def separate() -> list[np.ndarray]:
        folds = ((X[train], y[train]) for train, _ in path.splits)
        return [gpufs.QPFS(theta=theta).fit(*fold).order_ for fold in folds for theta in THETAS]

    np.testing.assert_array_equal(separate(), path.order.reshape(160, -1))
    times = median_seconds({"batched": batched, "separate": separate}, 3)
    print(
        f"10 folds x 16 thetas: {times['batched']:.2f} s, against {times['separate']:.2f} s for "
        f"160 fits: {times['separate'] / times['batched']:.1f} x"
    )
    print(f"100 folds x 16 thetas, to a depth of 400: {timed(prepare_sweep(100))[1]:.2f} s")
    for n_folds in (10, 100):
        print(f"Peak memory with {n_folds} folds: {peak_megabytes(prepare_sweep, n_folds):.0f} MB")


def compare_mrmr(X: np.ndarray, y: np.ndarray) -> None:
    fit = partial(gpufs.MRMR(400).fit, X, y)
    picks, ours = fit().order_[:400], median_seconds({"": fit}, 5)[""]
    print(f"MRMR(400): {ours:.3f} s")
    if version := peers.praznik_version():
        theirs, seconds = peers.praznik("mrmr", gpufs.discretize(X), y)
        np.testing.assert_array_equal(picks, theirs)
        print(f"praznik {version} makes the same picks in {seconds:.2f} s: {seconds / ours:.0f} x")
    else:
        print("praznik is not installed for the Rscript on PATH, so there is no comparison.")


def main() -> None:
    print_machine()
    compare_sweep(*make_microarray())
    compare_mrmr(*make_microarray())


if __name__ == "__main__":
    main()
