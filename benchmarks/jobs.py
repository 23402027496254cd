"""The main jobs at GCM's size, on synthetic data that starts on the host."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

import gpufs

THETAS = np.linspace(0.1, 0.9, 16)


def paper_splits(y: np.ndarray, n_splits: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return stratified 90/10 splits, with a test sample for each class if a tenth is fewer."""
    n_tested = max(len(np.unique(y)), -(-len(y) // 10))
    return list(StratifiedShuffleSplit(n_splits, test_size=n_tested, random_state=0).split(y, y))


def main_jobs(n_folds: int) -> dict[str, Callable[[], np.ndarray]]:
    """Each job returns an answer on the host, on which the back ends must agree."""
    X, y = gpufs.datasets.make_microarray()
    splits = paper_splits(y, n_folds)

    def fit(selector: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*near-constant")
            return selector.fit(X, y)

    def search() -> np.ndarray:
        return fit(gpufs.QPFSCV(splits, thetas=THETAS)).cv_results_["mean_test_score"]

    def study() -> np.ndarray:
        found = gpufs.study(X, y)
        return np.append(found.evaluation.scores, found.signature.features_)

    signed = gpufs.QPFS(50, measure="signed_correlation")
    folds = f"{n_folds} folds x {len(THETAS)} thetas"
    return {
        "matrix": lambda: gpufs.mutual_info_matrix(X)[0].copy(),
        "fit": lambda: fit(gpufs.QPFS()).order_,
        "fit, sampled theta": lambda: fit(gpufs.QPFS(theta="sampled")).order_,
        "fit, signed, 50 features": lambda: fit(signed).order_[:50],
        "MRMR(400)": lambda: fit(gpufs.MRMR(400)).order_,
        "JMI(100)": lambda: fit(gpufs.JMI(100)).order_[:100],
        folds: lambda: gpufs.qpfs_path(X, y, THETAS, cv=splits, depth=400).order,
        f"{folds}, with scoring": search,
        "SignatureCV": lambda: fit(gpufs.SignatureCV()).features_,
        "study": study,
    }
