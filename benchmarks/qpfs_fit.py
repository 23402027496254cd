"""A whole QPFS fit on synthetic 190 × 16,063, against the information matrix alone in NumPy."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import gpufs
from benchmarks.baselines import information_by_matrix_products
from benchmarks.measuring import median_seconds, peak_megabytes, print_machine
from gpufs import backends
from gpufs.datasets import make_microarray

BASELINE = "matrix alone, NumPy products"


def fit(backend: str, X: Any, y: np.ndarray) -> gpufs.QPFS:
    with gpufs.use_backend(backend):
        return gpufs.QPFS().fit(X, y)


def prepare_fit(backend: str) -> Callable[[], Any]:
    """Load the code on a small problem, so that only the large fit's memory is counted."""
    fit(backend, *make_microarray(28, 200))
    return partial(fit, backend, *make_microarray())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    print_machine()

    X, y = make_microarray()
    levels, own = gpufs.discretize(X), backends.get_backend()
    resident = backends.current().to_device(X)
    fits = {name: partial(fit, name, X, y) for name in ("numba", "numpy")}
    fits[own] = partial(fit, own, resident, y)

    expected = information_by_matrix_products(levels)
    theta = 1 / (1 + gpufs.mutual_info(X, y).mean() / expected.mean(dtype=np.float64))
    np.testing.assert_allclose(gpufs.mutual_info_matrix(X)[::50], expected[::50], atol=2e-6)
    del expected
    selectors = [job() for job in fits.values()]
    for selector in selectors:
        np.testing.assert_allclose(selector.theta_, theta, atol=1e-5)
        np.testing.assert_array_equal(selector.order_, selectors[0].order_)
    print(f"The answers agree: theta {theta:.4f}, {selectors[0].n_features_} non-zero weights.\n")

    jobs: dict[str, Callable[[], Any]] = {
        BASELINE: partial(information_by_matrix_products, levels),
        f"mutual_info_matrix, {own}": partial(gpufs.mutual_info_matrix, resident),
        **{f"whole fit, {name}": job for name, job in fits.items()},
    }
    times = median_seconds(jobs, repeats)
    for name, seconds in times.items():
        print(f"{name:<32}{seconds:9.4f} s {times[BASELINE] / seconds:8.1f} x the baseline's speed")
    print(f"\nPeak memory of a numba fit: {peak_megabytes(prepare_fit, 'numba'):.0f} MB")


if __name__ == "__main__":
    main()
