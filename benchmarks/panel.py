"""A panel of genes for pbmc_facs, beside scanpy's Wilcoxon markers: seconds, and test error."""

import os
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import gpufs
from benchmarks import studies
from benchmarks.measuring import median_seconds

SIZES = (10, 20, 50)

_N_FOLDS = 3
_N_SHUFFLES = 3
_REPEATS = 5


def log_normalised(counts: Any, labels: np.ndarray) -> Any:
    """Return an AnnData of log(1 + counts per 10,000), whose genes are named by position."""
    import scanpy

    adata = scanpy.AnnData(counts, obs={"type": pd.Categorical(labels)})
    scanpy.pp.normalize_total(adata, target_sum=1e4)
    scanpy.pp.log1p(adata)
    return adata


def gpufs_panel(adata: Any, n_genes: int) -> list[str]:
    gpufs.tl.select_genes(adata, "type", n_genes)
    return adata.uns["gpufs"]["panel"]


def rank_by_wilcoxon(adata: Any) -> None:
    import scanpy

    scanpy.tl.rank_genes_groups(adata, "type", method="wilcoxon")


def wilcoxon_panel(adata: Any, n_genes: int) -> list[str]:
    rank_by_wilcoxon(adata)
    return take_turns(adata.uns["rank_genes_groups"]["names"][:n_genes].tolist(), n_genes)


def take_turns(rows: list[tuple[str, ...]], n_genes: int) -> list[str]:
    """Take every class's best gene, then every class's second, and so on, skipping repeats."""
    return list(dict.fromkeys(gene for row in rows for gene in row))[:n_genes]


METHODS = {"gpufs.tl.select_genes": gpufs_panel, "scanpy's Wilcoxon markers": wilcoxon_panel}


def errors(adata: Any, seed: int) -> dict[str, np.ndarray]:
    """Return each method's per cent error at each size, selecting inside each of three folds."""
    y = adata.obs["type"].to_numpy()
    n_wrong = {name: np.zeros(len(SIZES)) for name in METHODS}
    for train, test in StratifiedKFold(_N_FOLDS, shuffle=True, random_state=seed).split(y, y):
        training = adata[train].copy()
        for name, select in METHODS.items():
            panel = select(training, max(SIZES))
            X = adata[:, panel].X.toarray().astype(np.float64)
            for place, size in enumerate(SIZES):
                model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
                model.fit(X[train, :size], y[train])
                n_wrong[name][place] += np.sum(model.predict(X[test, :size]) != y[test])
    return {name: 100 * counts / len(y) for name, counts in n_wrong.items()}


def print_seconds(adata: Any) -> None:
    jobs: dict[str, Callable[[], object]] = {
        "gpufs": partial(gpufs_panel, adata, 50),
        "scanpy": partial(rank_by_wilcoxon, adata),
    }
    for job in jobs.values():  # so that compiling is not timed
        job()
    ours, theirs = median_seconds(jobs, _REPEATS).values()
    print(
        f"pbmc_facs, {adata.n_obs:,} cells x {adata.n_vars:,} genes: a panel of 50 {ours:.2f} s; "
        f"Wilcoxon markers by scanpy {version('scanpy')} {theirs:.2f} s: {theirs / ours:.1f}x",
        flush=True,
    )


def print_errors(adata: Any) -> None:
    with threadpool_limits(1):  # threads only slow down such small regressions
        shuffles = [errors(adata, seed) for seed in range(_N_SHUFFLES)]
    print(f"\nThe mean of {_N_SHUFFLES} shuffles into {_N_FOLDS} folds, and their range:\n")
    print("| test error, per cent |", *(f"{size} genes |" for size in SIZES))
    print("| --- " * (len(SIZES) + 1) + "|")
    for name in METHODS:
        by_size = np.transpose([shuffle[name] for shuffle in shuffles])
        cells = (f"{e.mean():.1f} ({e.min():.1f} to {e.max():.1f}) |" for e in by_size)
        print(f"| {name} |", *cells)


def main() -> None:
    if "GPUFS_DATA" not in os.environ:
        print("panel: left out, since GPUFS_DATA is not set.")
        return
    if find_spec("scanpy") is None:
        print("panel: left out, since scanpy is not installed.")
        return
    adata = log_normalised(*studies.load_cells())
    print_seconds(adata)
    print_errors(adata)
