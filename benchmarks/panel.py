"""Panels of genes: beside release 0.2.0 and scanpy's markers, under donors, and for rare types."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import gpufs
from benchmarks import studies
from benchmarks.large_studies import make_cells
from benchmarks.measuring import median_seconds
from benchmarks.release import PRESENT, VERSION_0_2, checked_out

SIZES = (10, 20, 50)

_N_FOLDS = 3
_N_SHUFFLES = 3
_REPEATS = 5

_N_DONOR_SEEDS = 5
_N_DONORS = 5
_GENES_OF_DONOR = 10
_DONOR_FOLD = 10  # by which a donor's own genes are raised
_LEAST_DETECTED = 0.5  # the share of the cells that have a gene, if it is to be a donor's

_N_RARE_SEEDS = 20
_N_RARE_TYPES = 5

_LARGE_PANEL = 300
_TIMES_RELEASE = 2  # the target
_ROUNDS = 3

# It also runs under 0.2.0, so it uses nothing else of ours.
_TIMED_PANEL = """
import pickle, sys, time
import gpufs

adata, n_genes = pickle.load(sys.stdin.buffer)
gpufs.tl.select_genes(adata, "type", 50)  # so that compiling is not timed
start = time.perf_counter()
gpufs.tl.select_genes(adata, "type", n_genes)
seconds = time.perf_counter() - start
pickle.dump((seconds, adata.uns["gpufs"]["panel"]), sys.stdout.buffer)
"""


def log_normalised(counts: Any, labels: np.ndarray) -> Any:
    """Return an AnnData of log(1 + counts per 10,000), whose genes are named by position."""
    import scanpy

    adata = annotated(counts, labels)
    scanpy.pp.normalize_total(adata, target_sum=1e4)
    scanpy.pp.log1p(adata)
    return adata


def annotated(X: Any, labels: np.ndarray) -> Any:
    import anndata

    return anndata.AnnData(sparse.csr_matrix(X), obs={"type": pd.Categorical(labels)})


def gpufs_panel(adata: Any, n_genes: int, **options: Any) -> list[str]:
    gpufs.tl.select_genes(adata, "type", n_genes, **options)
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


def timed_panel(code: Path, adata: Any) -> tuple[float, list[str]]:
    """Return the warm seconds and the large panel of the gpufs in the folder `code`."""
    command = [sys.executable, "-c", _TIMED_PANEL]
    task = pickle.dumps((adata, _LARGE_PANEL))
    return pickle.loads(subprocess.check_output(command, input=task, cwd=code))


def print_large_panels(pbmc_facs: Any) -> None:
    cells = {"pbmc_facs": pbmc_facs, "synthetic": annotated(*make_cells(20_000))}
    print(
        f"\n{_LARGE_PANEL} genes from sparse data, median of {_ROUNDS}; target {_TIMES_RELEASE}x:"
    )
    with checked_out(VERSION_0_2) as released:
        for name, adata in cells.items():
            runs = [timed_panel(code, adata) for code in (PRESENT, released) * _ROUNDS]
            seconds, panels = zip(*runs, strict=True)
            if any(panel != panels[0] for panel in panels):
                raise SystemExit(f"The panel of {name} is not that of 0.2.0.")
            ours, theirs = median(seconds[::2]), median(seconds[1::2])
            print(
                f"  {name}, {adata.n_obs:,} x {adata.n_vars:,}: {ours:.2f} s; "
                f"0.2.0 {theirs:.2f} s: {theirs / ours:.1f}x, the same panel",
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


def split_cells(adata: Any, seed: int) -> tuple[Any, Any]:
    """Return two thirds of each type's cells for training, and the rest."""
    parts = train_test_split(
        np.arange(adata.n_obs), test_size=1 / 3, stratify=adata.obs["type"], random_state=seed
    )
    return tuple(adata[cells].copy() for cells in parts)


def predict_types(training: Any, test: Any, panel: list[str], class_weight: Any = None) -> Any:
    X, X_test = (cells[:, panel].X.toarray().astype(np.float64) for cells in (training, test))
    regression = LogisticRegression(max_iter=1000, class_weight=class_weight)
    model = make_pipeline(StandardScaler(), regression)
    return model.fit(X, training.obs["type"]).predict(X_test)


def with_donors(adata: Any, own_genes: np.ndarray, tie: float, rng: np.random.Generator) -> Any:
    """Return the cells with synthetic donors, each of which raises its row of `own_genes`.

    A share `tie` of the cells go to their type's usual donor, and the rest to any donor.
    """
    usual = adata.obs["type"].cat.codes.to_numpy() % _N_DONORS
    any_donor = rng.integers(_N_DONORS, size=adata.n_obs)
    donors = np.where(rng.random(adata.n_obs) < tie, usual, any_donor)
    owners = np.full(adata.n_vars, -1)
    owners[own_genes] = np.arange(_N_DONORS)[:, None]

    changed = adata.copy()
    X = changed.X
    is_raised = owners[X.indices] == np.repeat(donors, np.diff(X.indptr))
    X.data[is_raised] = np.log1p(_DONOR_FOLD * np.expm1(X.data[is_raised]))
    changed.obs["donor"] = donors
    return changed


def donor_trial(adata: Any, tie: float, seed: int) -> dict[str | None, tuple[float, ...]]:
    """Return, for each `batch_key`, the donors' genes in a panel of 50 and two per cent errors.

    Those are on held-out cells of the same donors, and of other donors, who raise other sets of
    the same genes and do not go with the types.
    """
    rng = np.random.default_rng(seed)
    common = np.flatnonzero(adata.X.getnnz(axis=0) >= _LEAST_DETECTED * adata.n_obs)
    own_genes = rng.choice(common, (_N_DONORS, _GENES_OF_DONOR), replace=False)
    training, test = split_cells(adata, seed)
    training = with_donors(training, own_genes, tie, rng)
    tests = (
        with_donors(test, own_genes, tie, rng),
        with_donors(test, rng.permuted(own_genes), 0.0, rng),
    )
    results = {}
    for batch_key in (None, "donor"):
        panel = gpufs_panel(training, 50, batch_key=batch_key)
        wrong = [predict_types(training, cells, panel) != cells.obs["type"] for cells in tests]
        n_of_donors = adata.var_names[own_genes.ravel()].isin(panel).sum()
        results[batch_key] = (n_of_donors, *(100 * np.mean(wrong, axis=1)))
    return results


def print_donors(cells: dict[str, Any]) -> None:
    print(
        f"\nReal cells with {_N_DONORS} synthetic donors, who each raise {_GENES_OF_DONOR} genes "
        f"{_DONOR_FOLD}-fold. The mean of {_N_DONOR_SEEDS} seeds, and its standard error:\n"
    )
    print(
        "| cells | tied to a donor by type | batch_key | donors' genes of 50 "
        "| per cent error, same donors | other donors |"
    )
    print("| --- " * 6 + "|")
    for (name, adata), tie in product(cells.items(), (0.0, 0.8, 0.95)):
        trials = [donor_trial(adata, tie, seed) for seed in range(_N_DONOR_SEEDS)]
        for batch_key in trials[0]:
            figures = mean_cells([trial[batch_key] for trial in trials])
            print(f"| {name} | {tie:.0%} | {batch_key} |", *figures, flush=True)


def mean_cells(by_seed: Any) -> list[str]:
    """Return a table's cell for each column of figures (seeds, columns)."""
    return [f"{each.mean():.1f} ± {stats.sem(each):.1f} |" for each in np.transpose(by_seed)]


def rare_type_trial(adata: Any, n_rare_cells: int | None, seed: int) -> np.ndarray:
    """Return the balanced per cent error (2, sizes) without `class_weight`, and with it.

    Some types are first cut to `n_rare_cells` for training.
    """
    rng = np.random.default_rng(seed)
    training, test = split_cells(adata, seed)
    of_types = list(training.obs.groupby("type", observed=True).indices.values())
    for rare in rng.choice(len(of_types), _N_RARE_TYPES, replace=False):
        of_types[rare] = of_types[rare][:n_rare_cells]
    training = training[np.concatenate(of_types)].copy()

    recalls = []
    for class_weight in (None, "balanced"):
        panel = gpufs_panel(training, max(SIZES), class_weight=class_weight)
        predictions = (predict_types(training, test, panel[:size], "balanced") for size in SIZES)
        recalls.append([balanced_accuracy_score(test.obs["type"], each) for each in predictions])
    return 100 * (1 - np.array(recalls))


def print_rare_types(cells: dict[str, Any]) -> None:
    print(f"\nRare types. The mean of {_N_RARE_SEEDS} seeds, and its standard error:\n")
    print("| cells | balanced error, per cent |", *(f"{size} genes |" for size in SIZES))
    print("| --- " * (len(SIZES) + 2) + "|")
    for name, n_rare_cells in [("pbmc_facs", 15), ("pbmc_facs", 50), *product(cells, [None])]:
        trials = [rare_type_trial(cells[name], n_rare_cells, seed) for seed in range(_N_RARE_SEEDS)]
        plain, equal = np.swapaxes(trials, 0, 1)
        title = f"{name}, {_N_RARE_TYPES} types cut to {n_rare_cells}" if n_rare_cells else name
        print(f"| {title} | select_genes |", *mean_cells(plain))
        print("| | change with class_weight='balanced' |", *mean_cells(equal - plain), flush=True)


def main() -> None:
    if "GPUFS_DATA" not in os.environ:
        print("panel: left out, since GPUFS_DATA is not set.")
        return
    if find_spec("scanpy") is None:
        print("panel: left out, since scanpy is not installed.")
        return
    adata = log_normalised(*studies.load_cells())
    print_seconds(adata)
    print_large_panels(adata)
    print_errors(adata)
    cells = {"pbmc_facs": adata, "pbmc68k_reduced": annotated(*studies.load("pbmc68k_reduced"))}
    with threadpool_limits(1):
        print_donors(cells)
        print_rare_types(cells)
