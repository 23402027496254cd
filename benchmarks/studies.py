"""The data sets. The real ones are not part of the repository."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from gpufs import io
from gpufs.datasets import make_microarray


def load(name: str, training_rows: bool = False) -> tuple[np.ndarray, np.ndarray]:
    if name == "synthetic":
        X, y = make_microarray()
        return X, y
    file = Path(os.environ.get("GPUFS_DATA", ".")) / f"{name}.npz"
    if not file.exists():
        raise SystemExit(f"Set GPUFS_DATA to a folder that holds {name}.npz, with X and y.")
    with np.load(file) as stored:
        rows = stored["is_train"] if training_rows else slice(None)
        y = stored["y"] if "y" in stored else survival(stored["event"], stored["time"])
        return stored["X"][rows].astype(np.float64), y[rows]


def load_cells() -> tuple[sparse.csr_matrix, np.ndarray]:
    """Return pbmc_facs (Zheng et al. 2017): raw counts as float32, and each cell's sorted type."""
    file = Path(os.environ.get("GPUFS_DATA", ".")) / "pbmc_facs.npz"
    if not file.exists():
        raise SystemExit("Set GPUFS_DATA to a folder that holds pbmc_facs.npz.")
    with np.load(file) as stored:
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
