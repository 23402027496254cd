"""Every reference study that has a target, prepared alike for `SignatureCV` and for glmnet."""

from collections.abc import Callable

import numpy as np

from benchmarks import studies
from benchmarks.studies import CLASSES, N_FOLDS, SURVIVAL, kind_of

NAMES = [
    *("colon", "colon_discrete", "golub", "gordon", "pickrell", "vdx", "nki", "crc"),
    *("arcene", "madelon", "pcmac"),
    *("srbct", "gcm_desouto_1363", "nakayama", "pbmc68k_reduced", "pbmc_facs", "arrhythmia"),
    "riboflavin",
    *("dlbcl_survival", "vdv_survival", "chop", "rchop", "vdx:survival", "nki:survival"),
]
_N_CELLS, _N_GENES = 1000, 1000  # of pbmc_facs, the whole of which is too slow for glmnet


def _log_intensities(X: np.ndarray) -> np.ndarray:
    return np.log2(np.maximum(X, 10))  # older Affymetrix values can be negative


def _log_per(total: float, counts: np.ndarray) -> np.ndarray:
    return np.log1p(total * counts / counts.sum(axis=1, keepdims=True))


# Each uses one sample at a time, so nothing passes from test rows to training rows.
_LOGARITHMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "colon": _log_intensities,
    "golub": _log_intensities,
    "gordon": _log_intensities,
    "gcm_desouto_1363": _log_intensities,
    "nakayama": _log_intensities,
    "srbct": np.log2,
    "pickrell": lambda counts: _log_per(1e6, counts),
    "crc": lambda shares: np.log10(shares + 1e-5),
    "pcmac": np.log1p,
}


def load(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a study's usable samples, on the scale on which such data is usually modelled."""
    if name == "pbmc_facs":
        X, y = _some_cells()
    elif name.endswith(":survival"):
        X, y = studies.load_survival(name.removesuffix(":survival"))
    else:
        X, y = studies.load(name)
    if name in _LOGARITHMS:
        X = _LOGARITHMS[name](X)
    rows = usable_rows(y)
    return X[rows], y[rows]


def _some_cells() -> tuple[np.ndarray, np.ndarray]:
    """Return random cells of pbmc_facs, log-normalised, with their genes of greatest variance."""
    counts, y = studies.load_cells()
    cells = np.sort(np.random.default_rng(0).choice(len(y), _N_CELLS, replace=False))
    X = _log_per(1e4, counts[cells].toarray().astype(np.float64))
    genes = np.sort(np.argsort(-X.var(axis=0), kind="stable")[:_N_GENES])
    return X[:, genes], y[cells]


def usable_rows(y: np.ndarray) -> np.ndarray:
    """Return a mask without unknown times, and without classes too small to be in every fold."""
    if kind_of(y) == SURVIVAL:
        return ~np.isnan(y["time"])
    if kind_of(y) == CLASSES:
        _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        return counts[codes] >= N_FOLDS
    return np.ones(len(y), bool)


def fill_missing(X: np.ndarray, X_test: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return both with the training rows' medians in place of NaN, which glmnet refuses."""
    medians = np.nanmedian(X, axis=0)
    return np.where(np.isnan(X), medians, X), np.where(np.isnan(X_test), medians, X_test)
