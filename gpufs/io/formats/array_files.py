"""Files of named arrays: the .npz of NumPy or SciPy, and MATLAB's .mat up to version 7.

Nothing is ever unpickled.
"""

import io
import math
import re
import struct
import zipfile
import zlib
from typing import Any

import numpy as np
from scipy import sparse

from gpufs.io.arrays import read_arrays
from gpufs.io.contents import FileContents, ReadRequest
from gpufs.io.source import BYTES_PER_NUMBER, SizeLimit, SourceFile

_MAT_HEADER_BYTES = 128
_TAG_BYTES = 8  # a variable's type and size
_COMPRESSED = 15
_ENOUGH_FOR_A_TAG = 4096  # compressed bytes
# The entries of a sparse matrix, which may be logical too, are counted by its tag.
_BYTES_PER_VALUE = {"sparse": 0, "logical": 0, "int8": 1, "uint8": 1, "int16": 2, "uint16": 2}
_BYTES_PER_VALUE |= {"int32": 4, "uint32": 4, "single": 4}
_NOT_ARRAYS = ("struct", "object", "function", "opaque")


def is_npz(source: SourceFile) -> bool:
    return source.archive is not None


def read_npz(source: SourceFile, request: ReadRequest) -> FileContents:
    archive = source.archive
    assert archive is not None
    members = [name for name in archive.namelist() if name.endswith(".npy")]
    if not members:
        raise ValueError("it is a zip archive, but neither .xlsx nor .npz. Unpack it first.")
    request.limit.check(sum(_npy_bytes(archive, member) for member in members))
    if {"format.npy", "shape.npy", "data.npy"} <= set(members):
        arrays = {"X": _read_sparse(source, _read_npy(archive, "shape.npy"), request)}
    else:
        arrays = {member.removesuffix(".npy"): _read_npy(archive, member) for member in members}
    return read_arrays(arrays, request, usual_side="columns")


def _read_sparse(source: SourceFile, shape: np.ndarray, request: ReadRequest) -> Any:
    if shape.shape != (2,):
        raise ValueError("its sparse array is not a matrix.")
    request.limit.check_matrix(*shape)
    X = sparse.load_npz(io.BytesIO(source.data))
    if hasattr(X, "check_format"):  # before any routine follows its indices
        X.check_format()
    return X.tocsr()


def _npy_bytes(archive: zipfile.ZipFile, member: str) -> int:
    with archive.open(member) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    return abs(math.prod(shape)) * dtype.itemsize


def _read_npy(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    try:
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        raise ValueError(
            f"its array {member.removesuffix('.npy')!r} cannot be read ({error}). Python objects "
            "are never unpickled; save text with .astype(str)."
        ) from None


def is_mat(source: SourceFile) -> bool:
    return re.match(rb"MATLAB \d\.\d MAT-file", source.data) is not None


def read_mat(source: SourceFile, request: ReadRequest) -> FileContents:
    from scipy.io import loadmat, whosmat

    if source.data.startswith(b"MATLAB 7.3"):
        raise ValueError("it is a MAT-file of version 7.3. Save it with save(..., '-v7').")
    request.limit.check(_unpacked_mat_bytes(source.data))
    variables = [each for each in whosmat(io.BytesIO(source.data)) if each[2] not in _NOT_ARRAYS]
    request.limit.check(sum(_dense_bytes(shape, kind) for _, shape, kind in variables))
    names = [name for name, _, _ in variables]
    stored = loadmat(io.BytesIO(source.data), variable_names=names, spmatrix=False)
    arrays = {name: _from_matlab(stored[name], request.limit) for name in names}
    return read_arrays(arrays, request, usual_side="columns")


def _dense_bytes(shape: tuple[int, ...], kind: str) -> int:
    return math.prod(shape) * _BYTES_PER_VALUE.get(kind, BYTES_PER_NUMBER)


def _unpacked_mat_bytes(data: bytes) -> int:
    """Add up the sizes that the variables' tags declare."""
    tag = struct.Struct(
        "<II" if data[_MAT_HEADER_BYTES - 2 : _MAT_HEADER_BYTES] == b"IM" else ">II"
    )
    total = 0
    start = _MAT_HEADER_BYTES
    while start + _TAG_BYTES <= len(data):
        kind, size = tag.unpack_from(data, start)
        start += _TAG_BYTES
        unpacked = size
        if kind == _COMPRESSED:
            packed = data[start : start + _ENOUGH_FOR_A_TAG]
            _, unpacked = tag.unpack(zlib.decompressobj().decompress(packed, _TAG_BYTES))
        total += unpacked
        start += size
    return total


def _from_matlab(array: Any, limit: SizeLimit) -> Any:
    """Return a variable as SciPy or NumPy would hold it. A cell array holds names or labels."""
    if sparse.issparse(array):
        if hasattr(array, "check_format"):  # before any routine follows its indices
            array.check_format()
        limit.check_matrix(*array.shape)
        return array.toarray() if 1 in array.shape else array  # labels may be sparse too
    if array.dtype == object:
        cells = [np.ravel(cell) for cell in array.ravel()]
        return np.array([cell[0] if cell.size == 1 else "" for cell in cells], object)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
