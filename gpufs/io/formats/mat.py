"""MATLAB's .mat files, up to version 7, with a matrix X and labels Y."""

import io
import math
import re
import struct
import zlib
from typing import Any

import numpy as np
from scipy import sparse

from gpufs.io.arrays import read_arrays
from gpufs.io.contents import Contents, Request
from gpufs.io.limits import BYTES_PER_NUMBER, Limit
from gpufs.io.source import Source

_HEADER_BYTES = 128
_TAG_BYTES = 8  # a variable's type and size
_COMPRESSED = 15
_ENOUGH_FOR_A_TAG = 4096  # compressed bytes
# The entries of a sparse matrix, which may be logical too, are counted by its tag.
_BYTES_PER_VALUE = {"sparse": 0, "logical": 0, "int8": 1, "uint8": 1, "int16": 2, "uint16": 2}
_BYTES_PER_VALUE |= {"int32": 4, "uint32": 4, "single": 4}
_NOT_ARRAYS = ("struct", "object", "function", "opaque")


def matches(source: Source) -> bool:
    return re.match(rb"MATLAB \d\.\d MAT-file", source.data) is not None


def read(source: Source, request: Request) -> Contents:
    from scipy.io import loadmat, whosmat

    if source.data.startswith(b"MATLAB 7.3"):
        raise ValueError("it is a MAT-file of version 7.3. Save it with save(..., '-v7').")
    request.limit.check(_unpacked_bytes(source.data))
    variables = [each for each in whosmat(io.BytesIO(source.data)) if each[2] not in _NOT_ARRAYS]
    request.limit.check(sum(_dense_bytes(shape, kind) for _, shape, kind in variables))
    names = [name for name, _, _ in variables]
    stored = loadmat(io.BytesIO(source.data), variable_names=names, spmatrix=False)
    arrays = {name: _plain(stored[name], request.limit) for name in names}
    return read_arrays(arrays, request, usual_side="columns")


def _dense_bytes(shape: tuple[int, ...], kind: str) -> int:
    return math.prod(shape) * _BYTES_PER_VALUE.get(kind, BYTES_PER_NUMBER)


def _unpacked_bytes(data: bytes) -> int:
    """Add up the sizes that the variables' tags declare."""
    tag = struct.Struct("<II" if data[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">II")
    total = 0
    start = _HEADER_BYTES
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


def _plain(array: Any, limit: Limit) -> Any:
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
