"""Seeded problems on which every back end must agree with NumPy's. They use every kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

import gpufs
from gpufs._utils.warnings import muted
from gpufs.datasets import make_microarray
from gpufs.estimators.qpfs import NearConstantWarning

# A problem returns named results, each with the absolute difference that it may show.
Results: TypeAlias = dict[str, tuple[np.ndarray, float]]


def difference(problem: Callable[[], Results], backend: str) -> str | None:
    """Describe how a back end departs from NumPy's on a problem, or return None."""
    with gpufs.use_backend("numpy"):
        expected = problem()
    try:
        with gpufs.use_backend(backend):
            found = problem()
    except Exception as error:  # a crash is a finding, and the other problems should still run
        return f"{type(error).__name__}: {error}"
    for name, (values, allowed) in expected.items():
        gap = np.abs(found[name][0].astype(np.float64) - values).max()
        if not gap <= allowed:
            return f"{name} differs by {gap:.3g}, and {allowed:g} is allowed"
    return None


def _awkward_data(n_samples: int, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """Return data with a constant, a mirrored, a rounded and a partly missing feature."""
    X, y = make_microarray(n_samples, n_features, n_classes=4, n_informative=n_features // 5)
    X[:, 1], X[:, 2], X[:, 3] = 1.0, -X[:, 0], X[:, 3].round()
    X[::7, 4] = np.nan
    return X, y


def _sparse_data(n_samples: int, n_features: int) -> tuple[sparse.csr_array, np.ndarray]:
    X, y = _awkward_data(n_samples, n_features)
    threshold = np.nanquantile(X, 0.7, axis=0)
    return sparse.csr_array(np.where(threshold > X, 0.0, X)), y


def _information(n_samples: int, n_features: int, **binning: Any) -> Results:
    X, y = _awkward_data(n_samples, n_features)
    X = X.round() if binning.get("binning") == "discrete" else X
    return {
        "discretize": (gpufs.discretize(X, **binning), 0),
        "mutual_info": (gpufs.mutual_info(X, y, **binning), 0),
        "mutual_info_matrix": (gpufs.mutual_info_matrix(X, **binning), 0),
    }


def _qpfs(n_samples: int, n_features: int, continuous: bool = False, **options: Any) -> Results:
    X, y = _awkward_data(n_samples, n_features)
    return _of_path(gpufs.qpfs_path(X, y + X[:, 5] if continuous else y, **options), 1e-12)


def _of_path(path: "gpufs.QPFSPath", theta_tolerance: float) -> Results:
    return {
        "thetas": (path.thetas, theta_tolerance),
        "converged": (path.converged, 0),
        "objective": (path.objective, 1e-10),
        "weights": (path.weights.toarray(), 1e-8),
        "order": (path.order, 0),
    }


def _signed_path(n_samples: int, n_features: int, **options: Any) -> Results:
    """Solve for features with shared factors, which make them leave the path as well as enter."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_samples, 8)) @ rng.normal(size=(8, n_features))
    X += rng.normal(size=X.shape)
    y = X @ rng.random(n_features)
    return _of_path(gpufs.qpfs_path(X, y, measure="signed_correlation", **options), 1e-9)


def _signed_genotypes(n_samples: int, n_features: int) -> Results:
    """Solve for one-byte values, since a dense X reaches the kernels in its own type."""
    X, y = _awkward_data(n_samples, n_features)
    calls = np.digitize(X, np.nanquantile(X, [0.6, 0.95])).astype(np.uint8)
    return _of_path(gpufs.qpfs_path(calls, y, measure="signed_correlation", depth=10, cv=2), 1e-9)


def _sparse_qpfs(n_samples: int, n_features: int, **options: Any) -> Results:
    X, y = _sparse_data(n_samples, n_features)
    return _of_path(gpufs.qpfs_path(X, y, **options), 1e-9)


def _cells(n_samples: int, n_features: int, dtype: type) -> tuple[sparse.csr_array, np.ndarray]:
    """Return values that are sparse and tall enough to be held as lists of levels."""
    X, y = _awkward_data(n_samples, n_features)
    X = np.where(np.nanquantile(X, 0.9, axis=0) > X, 0.0, 4 * X)
    if np.dtype(dtype).kind != "f":
        X = np.nan_to_num(X)
    return sparse.csr_array(X.astype(dtype)), y


def _qpfs_of_cells(dtype: type, **options: Any) -> Results:
    return _of_path(gpufs.qpfs_path(*_cells(600, 40, dtype), **options), 1e-9)


def _sparse_mrmr(n_samples: int, n_features: int) -> Results:
    X, y = _sparse_data(n_samples, n_features)
    return {"order": (gpufs.MRMR(12, measure="correlation").fit(X, y).order_, 0)}


def _conditional(selector: str, n_samples: int, n_features: int, **options: Any) -> Results:
    X, y = _awkward_data(n_samples, n_features)
    return {"order": (getattr(gpufs, selector)(12, **options).fit(X, y).order_, 0)}


def _mrmr(n_samples: int, n_features: int, **options: Any) -> Results:
    X, y = _awkward_data(n_samples, n_features)
    return {"order": (gpufs.MRMR(12, **options).fit(X, y).order_, 0)}


def _scoring(n_samples: int, sizes: list[int], continuous: bool = False) -> Results:
    """Score subsets. Arbitrary labels keep many samples in the margin, so the systems are large."""
    X, _ = _awkward_data(n_samples, max(sizes) + 10)
    y = X[:, 5] + X[:, 6] ** 2 if continuous else np.arange(n_samples) % 2
    scoring = "neg_root_mean_squared_error" if continuous else "roc_auc"
    search = gpufs.QPFSCV(2, thetas=[0.9], n_features=sizes, scoring=scoring)
    with muted(NearConstantWarning):
        return {"scores": (search.fit(X, y).cv_results_["mean_test_score"], 1e-9)}


def _l1svm(n_samples: int, n_features: int, **options: Any) -> Results:
    """Solve by ADMM alone, since the exact finish would hide a faulty kernel."""
    X, y = make_microarray(n_samples, n_features, n_classes=3, n_informative=n_features // 2)
    path = gpufs.l1svm_path(X, y, [0.2, 1.0], solver="admm", finish=False, **options)
    return {
        "converged": (path.converged, 0),
        "objective": (path.objective, 1e-6),
        "coef": (path.coef.toarray(), 1e-4),
    }


def _exact_path(n_samples: int, n_features: int, Cs: Any, **options: Any) -> Results:
    X, y = make_microarray(n_samples, n_features, n_classes=2, n_informative=n_features // 2)
    path = gpufs.l1svm_path(X, y, Cs, solver="parametric", finish=False, depth=20, **options)
    return {
        "Cs": (np.log(path.Cs), 1e-8),
        "converged": (path.converged, 0),
        "coef": (path.coef.toarray(), 1e-8),
        "order": (path.order, 0),
    }


PROBLEMS: dict[str, Callable[[], Results]] = {
    "information, three levels": partial(_information, 190, 300),
    "information, quantile bins": partial(_information, 65, 70, binning="quantile", n_bins=5),
    "information, uniform bins": partial(_information, 64, 70, binning="uniform", n_bins=2),
    "information, categories": partial(_information, 63, 70, binning="discrete"),
    "information, many samples": partial(_information, 3000, 70),
    "QPFS, automatic theta": partial(_qpfs, 60, 700),
    "QPFS, folds and thetas": partial(_qpfs, 80, 300, thetas=[0.2, 0.5, 1.0], cv=3),
    "QPFS, five levels": partial(_qpfs, 100, 150, binning="quantile", n_bins=5),
    "QPFS, continuous target": partial(_qpfs, 100, 150, continuous=True),
    "QPFS, correlation": partial(_qpfs, 100, 150, measure="correlation"),
    "QPFS, a large support": partial(_qpfs, 130, 330, thetas=[0.0], depth=120),
    "signed QPFS, with folds": partial(_signed_path, 90, 600, depth=45, cv=2),
    "signed QPFS, to the end of the path": partial(_signed_path, 120, 50),
    "signed QPFS, one-byte values": partial(_signed_genotypes, 71, 300),
    "signed QPFS, sparse": partial(_sparse_qpfs, 80, 300, measure="signed_correlation", depth=15),
    "QPFS, sparse correlation": partial(_sparse_qpfs, 80, 70, measure="correlation", cv=2),
    "QPFS, sparse float32, with folds": partial(_qpfs_of_cells, np.float32, cv=2),
    "QPFS, sparse int8, five levels": partial(_qpfs_of_cells, np.int8, binning="uniform", n_bins=5),
    "QPFS, sparse int32, quantiles": partial(
        _qpfs_of_cells, np.int32, binning="quantile", n_bins=30
    ),
    "mRMR, by difference": partial(_mrmr, 60, 700),
    "mRMR, five levels and many ties": partial(_mrmr, 8, 700, binning="quantile", n_bins=5),
    "mRMR, by quotient of correlations": partial(
        _mrmr, 60, 300, criterion="quotient", measure="correlation"
    ),
    "mRMR, sparse correlation": partial(_sparse_mrmr, 150, 70),
    "JMI": partial(_conditional, "JMI", 60, 700),
    "CMIM, five levels": partial(_conditional, "CMIM", 130, 300, binning="quantile", n_bins=5),
    "scoring, classes": partial(_scoring, 280, [2, 40, 110, 170]),
    "scoring, tall measurements": partial(_scoring, 600, [1, 12], continuous=True),
    "scoring, tall classes": partial(_scoring, 2400, [3, 14]),
    "exact L1 path, wide": partial(_exact_path, 40, 4000, Cs=4, standardize=True),
    "exact L1 path, tall, with folds": partial(
        _exact_path, 90, 8, Cs=[0.1, 9.0], cv=2, loss="absolute"
    ),
    "L1 by ADMM, wide, with folds": partial(_l1svm, 24, 60, cv=2, standardize=True),
    "L1 by ADMM, tall": partial(_l1svm, 45, 6, loss="absolute", class_weight="balanced"),
}
