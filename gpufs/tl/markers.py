"""The cell type that each gene of a panel marks: the one in which its mean is highest."""

import re

import numpy as np

from gpufs import backends
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes

_NO_TYPE = -1
_SAME_MEAN = 1e-9  # relative; the means of a constant differ by rounding


def find_markers(
    matrix: Matrix, panel: np.ndarray, types: Classes
) -> tuple[list[str], dict[str, list[str]]]:
    """Return the type that each gene marks or "", and the genes of each type that has any."""
    marked = np.array([_highest_type(matrix, gene, types) for gene in panel.tolist()])
    names = [str(name) for name in types.classes]
    markers = {
        key: matrix.names[panel[marked == code]].tolist()
        for code, key in enumerate(_storable_keys(names))
        if code in marked  # scanpy would draw an empty list's label over its neighbour's
    }
    return ["" if code == _NO_TYPE else names[code] for code in marked], markers


def _highest_type(matrix: Matrix, gene: int, types: Classes) -> int:
    values = matrix.read(backends.numpy_backend(), slice(gene, gene + 1))[:, 0]
    is_present = ~np.isnan(values)
    codes = types.values[is_present]
    sizes = np.bincount(codes)
    seen = np.flatnonzero(sizes)
    if len(seen) < 2:
        return _NO_TYPE
    means = np.bincount(codes, values[is_present])[seen] / sizes[seen]
    if np.ptp(means) <= _SAME_MEAN * np.abs(means).max():
        return _NO_TYPE
    return int(seen[means.argmax()])


def _storable_keys(names: list[str]) -> list[str]:
    """Return distinct keys that neither HDF5 nor Zarr reads as paths. Other names are kept."""
    keys: list[str] = []
    for name in names:
        stem = f"({name})" if name in (".", "..") else re.sub(r"[/\\]", "|", name)
        key = stem
        number = 1
        while key in keys or (key != name and key in names):
            number += 1
            key = f"{stem} ({number})"
        keys.append(key)
    return keys
