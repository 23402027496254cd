"""How the time and memory of a panel of 50 genes grow with the cells, on synthetic data."""

from functools import partial
from importlib import import_module

import gpufs
from benchmarks.large_studies import make_cells
from benchmarks.measuring import in_new_process, median_seconds, watched


def measure(n_cells: int) -> tuple[float, float, float]:
    """Return the input's MB, the rise in host memory during the first fit, and the warm seconds."""
    selector = gpufs.QPFS(50, measure="signed_correlation")
    selector.fit(*make_cells(5000))  # so that compiling is not counted
    X, y = make_cells(n_cells)
    size = (X.data.nbytes + X.indices.nbytes + X.indptr.nbytes) / 1e6
    if gpufs.get_backend() == "cupy":
        X = import_module("cupyx.scipy.sparse").csr_matrix(X)
    fit = partial(selector.fit, X, y)
    rise = watched(fit)[1]
    return size, rise, median_seconds({"fit": fit}, 3)["fit"]


def main() -> None:
    print("A panel from 20,000 genes at 5%: MB of X, MB beyond it, warm s")
    seconds = []
    for n_cells in (20_000, 200_000):
        size, rise, taken = in_new_process(measure, n_cells)
        seconds.append(taken)
        growth = taken / seconds[0]
        print(
            f"  {n_cells:>7,} cells{size:8,.0f}{rise:8,.0f}{taken:8.2f} ({growth:.1f}x)", flush=True
        )
