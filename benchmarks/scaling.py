"""How a QPFS fit grows with the width and the height of synthetic data."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

import gpufs
from benchmarks.baselines import information_by_matrix_products
from benchmarks.measuring import median_seconds, peak_megabytes, timed
from gpufs.datasets import make_microarray


def prepare_fit(n_features: int) -> Callable[[], Any]:
    gpufs.QPFS().fit(*make_microarray(28, 200))
    return partial(gpufs.QPFS().fit, *make_microarray(n_features=n_features))


def width() -> None:
    jobs = {"narrow": prepare_fit(50_000), "wide": prepare_fit(500_000)}
    n_narrow, n_wide = (job().n_features_ for job in jobs.values())
    times = median_seconds(jobs, 3)
    print(
        f"190 x 50,000: {times['narrow']:.2f} s. 190 x 500,000: {times['wide']:.2f} s "
        f"({times['wide'] / times['narrow']:.1f} x). "
        f"{n_narrow} and {n_wide} features get weight, so their rows of Q have "
        f"{10 * n_wide / n_narrow:.1f} x the entries. "
        f"190 x 1,000,000: {peak_megabytes(prepare_fit, 1_000_000):.0f} MB beyond its input."
    )


def height(is_sparse: bool, n_levels: int) -> None:
    X, y = make_microarray(50_000, 500)
    options: dict[str, Any] = {} if n_levels == 3 else {"binning": "quantile", "n_bins": n_levels}
    if is_sparse:  # counts, of which one in twenty is not zero
        rng = np.random.default_rng(0)
        X = sparse.csr_array(rng.integers(1, n_levels, X.shape) * (rng.random(X.shape) < 0.05))
        options = {"binning": "discrete"}

    jobs = {
        "matrix": partial(gpufs.mutual_info_matrix, X, **options),
        "fit": partial(gpufs.QPFS(**options).fit, X, y),
        "tenth": partial(gpufs.QPFS(**options).fit, X[:5000], y[:5000]),
    }
    levels = gpufs.discretize(X, **options)
    expected, baseline = timed(partial(information_by_matrix_products, levels))
    answers = {name: job() for name, job in jobs.items()}
    np.testing.assert_allclose(answers["matrix"], expected, atol=2e-5)
    times = median_seconds(jobs, 3)
    print(
        f"50,000 x 500, {'sparse' if is_sparse else 'dense'}, {n_levels} levels: NumPy products "
        f"{baseline:.2f} s; matrix {times['matrix']:.2f} s; fit {times['fit']:.2f} s, which is "
        f"{times['fit'] / times['tenth']:.1f} x that of 5,000 rows.",
        flush=True,
    )


def main() -> None:
    warnings.filterwarnings("ignore", ".*near-constant")
    width()
    for n_levels in (3, 16):
        height(False, n_levels)
        height(True, n_levels)
