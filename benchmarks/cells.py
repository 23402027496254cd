"""How the time and memory of a panel of 50 genes grow with the cells, on synthetic data.

The cells start as a SciPy CSR matrix on every back end, so a GPU's time includes their
transposition and their upload.
"""

import numpy as np
from scipy import sparse

import gpufs
from benchmarks.large_studies import make_cells
from benchmarks.measuring import in_new_process, median_seconds, watched


def _panel(X: sparse.csr_array, y: np.ndarray) -> np.ndarray:
    # A new matrix on the same arrays has none of what SciPy remembers from an earlier fit.
    unseen = sparse.csr_array((X.data, X.indices, X.indptr), X.shape)
    return gpufs.QPFS(50, measure="signed_correlation").fit(unseen, y).order_[:50]


def measure(n_cells: int) -> tuple[float, float, float]:
    """Return the input's MB, the rise in host memory during the first fit, and the warm seconds."""
    _panel(*make_cells(5000))  # so that compiling is not counted
    X, y = make_cells(n_cells)
    size = (X.data.nbytes + X.indices.nbytes + X.indptr.nbytes) / 1e6
    genes, rise = watched(lambda: _panel(X, y))
    seconds = median_seconds({"fit": lambda: _panel(X, y)}, 3)["fit"]
    if gpufs.get_backend() == "cupy":
        with gpufs.use_backend("numba"):
            if not np.array_equal(genes, _panel(X, y)):
                raise RuntimeError("The panels of cupy and numba differ.")
    return size, rise, seconds


def main() -> None:
    print("A panel from 20,000 genes at 5%, from CSR on the host: MB of X, MB beyond it, warm s")
    seconds = []
    for n_cells in (20_000, 200_000):
        size, rise, taken = in_new_process(measure, n_cells)
        seconds.append(taken)
        growth = taken / seconds[0]
        print(
            f"  {n_cells:>7,} cells{size:8,.0f}{rise:8,.0f}{taken:8.2f} ({growth:.1f}x)", flush=True
        )
