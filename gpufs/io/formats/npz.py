"""NumPy's .npz archives, and SciPy's sparse ones. Nothing is ever unpickled."""

import io
import math
import zipfile
from typing import Any

import numpy as np
from scipy import sparse

from gpufs.io.arrays import read_arrays
from gpufs.io.contents import Contents, Request
from gpufs.io.source import Source


def matches(source: Source) -> bool:
    return source.archive is not None


def read(source: Source, request: Request) -> Contents:
    archive = source.archive
    assert archive is not None
    members = [name for name in archive.namelist() if name.endswith(".npy")]
    if not members:
        raise ValueError("it is a zip archive, but neither .xlsx nor .npz. Unpack it first.")
    request.limit.check(sum(_declared_bytes(archive, member) for member in members))
    if {"format.npy", "shape.npy", "data.npy"} <= set(members):
        arrays = {"X": _read_sparse(source, _read_array(archive, "shape.npy"), request)}
    else:
        arrays = {member.removesuffix(".npy"): _read_array(archive, member) for member in members}
    return read_arrays(arrays, request, usual_side="columns")


def _read_sparse(source: Source, shape: np.ndarray, request: Request) -> Any:
    if shape.shape != (2,):
        raise ValueError("its sparse array is not a matrix.")
    request.limit.check_matrix(*shape)
    X = sparse.load_npz(io.BytesIO(source.data))
    if hasattr(X, "check_format"):  # before any routine follows its indices
        X.check_format()
    return X.tocsr()


def _declared_bytes(archive: zipfile.ZipFile, member: str) -> int:
    with archive.open(member) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    return abs(math.prod(shape)) * dtype.itemsize


def _read_array(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    try:
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        raise ValueError(
            f"its array {member.removesuffix('.npy')!r} cannot be read ({error}). Python objects "
            "are never unpickled; save text with .astype(str)."
        ) from None
