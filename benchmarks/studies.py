"""The real data sets, which are not part of the repository."""

import os
from pathlib import Path

import numpy as np


def load(name: str, training_rows: bool = False) -> tuple[np.ndarray, np.ndarray]:
    file = Path(os.environ.get("GPUFS_DATA", ".")) / f"{name}.npz"
    if not file.exists():
        raise SystemExit(f"Set GPUFS_DATA to a folder that holds {name}.npz, with X and y.")
    with np.load(file) as stored:
        rows = stored["is_train"] if training_rows else slice(None)
        return stored["X"][rows].astype(np.float64), stored["y"][rows]
