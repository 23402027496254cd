"""The data sets and their folds. The real ones are not part of the repository."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

from gpufs import io
from gpufs.datasets import make_microarray
from gpufs.resampling.splits import Split

CLASSES, MEASUREMENT, SURVIVAL = "classes", "measurement", "survival"
N_FOLDS = 5


def kind_of(y: np.ndarray) -> str:
    """Return the kind of target: survival is structured, and a measurement is floating-point."""
    if y.dtype.names:
        return SURVIVAL
    return MEASUREMENT if y.dtype.kind == "f" else CLASSES


def splits_of(y: np.ndarray, n_repeats: int = 1) -> list[Split]:
    """Return five shuffled folds for each repeat, stratified by class or by event."""
    options = {"n_splits": N_FOLDS, "n_repeats": n_repeats, "random_state": 0}
    if kind_of(y) == MEASUREMENT:
        return list(RepeatedKFold(**options).split(y))
    strata = y["event"] if kind_of(y) == SURVIVAL else y
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(RepeatedStratifiedKFold(**options).split(strata, strata))


def _file_of(name: str) -> Path:
    file = Path(os.environ.get("GPUFS_DATA", ".")) / f"{name}.npz"
    if not file.exists():
        raise SystemExit(f"Set GPUFS_DATA to a folder that holds {name}.npz.")
    return file


def load(name: str, training_rows: bool = False) -> tuple[np.ndarray, np.ndarray]:
    if name == "synthetic":
        X, y = make_microarray()
        return X, y
    with np.load(_file_of(name)) as stored:
        rows = stored["is_train"] if training_rows else slice(None)
        y = stored["y"] if "y" in stored else survival(stored["event"], stored["time"])
        return stored["X"][rows].astype(np.float64), y[rows]


def load_survival(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a study with its survival as the target, where `load` would give its classes."""
    with np.load(_file_of(name)) as stored:
        return stored["X"].astype(np.float64), survival(stored["event"], stored["time"])


def load_cells() -> tuple[sparse.csr_matrix, np.ndarray]:
    """Return pbmc_facs (Zheng et al. 2017): raw counts as float32, and each cell's sorted type."""
    with np.load(_file_of("pbmc_facs")) as stored:
        arrays = (
            stored["data"].astype(np.float32),
            stored["indices"].astype(np.int32),
            stored["indptr"].astype(np.int32),
        )
        return sparse.csr_matrix(arrays, shape=tuple(stored["shape"])), stored["y"]


def survival(events: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the structured array that gpufs and scikit-survival take as y."""
    y = np.empty(len(times), [("event", bool), ("time", np.float64)])
    y["event"] = events
    y["time"] = times
    return y


def load_gcm(files: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Stack pairs of a GenePattern .res or .gct file and its .cls file."""
    if len(files) % 2:
        raise SystemExit("Follow each of GCM's data files with its .cls file.")
    parts = [
        io.read(data, labels=labels) for data, labels in zip(files[::2], files[1::2], strict=True)
    ]
    return np.vstack([part.X for part in parts]), np.hstack([np.asarray(part.y) for part in parts])
