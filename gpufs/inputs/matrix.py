"""X, checked once and then read in blocks of columns, whatever held it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.utils import check_array

from gpufs.backends.host import is_cupy, namespace_of, to_host
from gpufs.backends.interface import Array, Backend

_LEAST_WIDTH, _GOOD_WIDTH = 16, 64  # of a block; narrow ones waste cache lines and vector lanes
_SCANNED_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Matrix:
    """Real numbers, samples by features, with no infinity. `values` may be the caller's own."""

    values: Array  # NumPy, CuPy or SciPy CSC; any layout, any real dtype
    names: Any = None  # a frame's column labels, for messages

    @property
    def n_samples(self) -> int:
        return self.values.shape[0]

    @property
    def n_features(self) -> int:
        return self.values.shape[1]

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.values)

    def describe(self, column: int) -> str:
        return _describe_column(column, self.names)

    def is_ready(self, backend: Backend) -> bool:
        """Tell whether reading all the columns at once needs no copy."""
        values = self.values
        on_device = isinstance(values, backend.xp.ndarray)
        return on_device and values.dtype == np.float64 and values.flags.c_contiguous

    def blocks(self, backend: Backend, bytes_per_column: int) -> Iterator[slice]:
        """Cut the columns into blocks whose temporaries fit the back end's tile."""
        fitting = backend.TILE_BYTES // bytes_per_column
        width = max(fitting, min(_GOOD_WIDTH, 8 * fitting), _LEAST_WIDTH)
        return (slice(start, start + width) for start in range(0, self.n_features, width))

    def read(self, backend: Backend, columns: slice | np.ndarray, exact: bool = True) -> Array:
        """Return columns as a C-contiguous float64 array on the device. Do not write to it.

        Unless `exact`, 64-bit integers are counted from their column's least value, which keeps
        large neighbours apart in float64.
        """
        if is_cupy(self.values) and not isinstance(columns, slice):
            columns = namespace_of(self.values).asarray(columns)
        block = self.values[:, columns]
        block = backend.to_device(block.toarray(order="C") if self.is_sparse else block)
        if not exact and block.dtype.kind in "iu" and block.dtype.itemsize == 8:
            block = (block - block.min(axis=0)).view(np.uint64)
        return block.astype(np.float64, copy=False)

    def take(self, columns: np.ndarray) -> Any:
        """Return columns on the host, as they are: dense, or sparse and quick to index by row."""
        taken = self.values[:, namespace_of(self.values).asarray(columns)]
        return taken.tocsr() if self.is_sparse else to_host(taken)

    @cached_property
    def has_nan(self) -> bool:
        return self.values.dtype.kind == "f" and _find(self, "isnan") is not None

    def means(self, rows: np.ndarray) -> np.ndarray:
        """Average each column over `rows`, leaving NaN out. A column with nothing else gets 0."""
        imputer = SimpleImputer(keep_empty_features=True, copy=False)
        return imputer.fit(to_host(self.values)[rows].astype(np.float64)).statistics_

    def filled(self, means: np.ndarray) -> "Matrix":
        """Replace NaN by its column's entry of `means`."""
        if not self.has_nan:
            return self
        if not self.is_sparse:
            xp = namespace_of(self.values)
            return Matrix(
                xp.where(xp.isnan(self.values), xp.asarray(means), self.values), self.names
            )
        values = self.values.astype(np.float64)
        missing = np.isnan(values.data)
        values.data[missing] = np.repeat(means, np.diff(values.indptr))[missing]
        return Matrix(values, self.names)

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel on the host, since a worker may have another device or none."""
        return Matrix, (to_host(self.values), self.names)

    def give_back(self, result: Array) -> Array:
        """Move a result to where the caller keeps X: CuPy for CuPy, otherwise NumPy."""
        return (
            namespace_of(self.values).asarray(result) if is_cupy(self.values) else to_host(result)
        )


def check_matrix(X: Any, nan_remedy: str | None = None) -> Matrix:
    """Validate X. NaN is allowed unless `nan_remedy` gives the advice to refuse it with."""
    if type(X).__module__.startswith("cupyx.scipy.sparse"):
        X = X.get()
    names = getattr(X, "columns", None)
    matrix = Matrix(_on_device(X) if is_cupy(X) else _on_host(X, names), names)
    _refuse(matrix, "isinf", "infinity", "Replace it with a finite value.")
    if nan_remedy:
        _refuse(matrix, "isnan", "NaN", nan_remedy)
    return matrix


def repeats_names(X: Any) -> bool:
    """Gene names often repeat, which pandas allows and scikit-learn's validation does not."""
    return bool(getattr(getattr(X, "columns", None), "has_duplicates", False))


def without_repeated_names(X: Any) -> Any:
    return X.set_axis(range(X.shape[1]), axis=1) if repeats_names(X) else X


def with_nan_for_missing(X: Any) -> Any:
    """Rewrite the markers of a missing value that scikit-learn would ignore or refuse."""
    if np.ma.isMaskedArray(X) and X.dtype.kind in "biuf":
        return np.ma.filled(X.astype(np.float64), np.nan)
    if hasattr(X, "iloc") and X.ndim == 2:
        dtypes = set(X.dtypes)
        if any(getattr(dtype, "fill_value", 0) != 0 for dtype in dtypes):  # sparse, but not in 0
            return type(X)(X.to_numpy(), index=X.index, columns=X.columns)
        if np.dtype(object) in dtypes:
            return X.where(X.notna(), np.nan)
    return X


def _on_device(X: Array) -> Array:
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be 2-D, with at least one row and column; got shape {X.shape}.")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers; got dtype {X.dtype}.")
    return X


def _on_host(X: Any, names: Any) -> Array:
    _refuse_times(X, names)
    X = with_nan_for_missing(without_repeated_names(X))
    try:
        values = check_array(X, accept_sparse="csc", ensure_all_finite=False, input_name="X")
        native = (
            values.dtype.kind in "biuf" and values.dtype.itemsize <= 8 and values.dtype.isnative
        )
        with np.errstate(over="ignore"):  # overflow makes infinity, which is then reported
            values = values if native else values.astype(np.float64)
    except (TypeError, ValueError) as error:
        if place := _first_non_number(X, names):
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(
                f"X must hold numbers, but has {place}. Encode or drop it. ({error})"
            ) from None
        raise
    if sparse.issparse(values) and not values.has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    return values


def _refuse_times(X: Any, names: Any) -> None:
    """Dates would otherwise be read as numbers in silence, and NaT as a huge negative one."""
    dtypes = list(X.dtypes) if names is not None else [getattr(X, "dtype", None)]
    times = {d for d in set(dtypes) if str(d).lower().startswith(("date", "time", "duration"))}
    if times:
        column = next(k for k, dtype in enumerate(dtypes) if dtype in times)
        raise ValueError(
            f"X must hold numbers, but {_describe_column(column, names)} has dtype "
            f"{dtypes[column]}. Convert or drop it."
        )


def _first_non_number(X: Any, names: Any) -> str | None:
    cells = np.asarray(X, dtype=object)
    if cells.ndim != 2:
        return None
    for (column, row), cell in np.ndenumerate(cells.T):
        try:
            complex(cell)
        except (TypeError, ValueError):
            if str(cell) not in ("None", "<NA>"):
                return f"{cell!r} in row {row}, {_describe_column(column, names)}"
    return None


def _refuse(matrix: Matrix, test: str, what: str, remedy: str) -> None:
    if matrix.values.dtype.kind == "f" and (place := _find(matrix, test)):
        raise ValueError(f"X has {what} in row {place[0]}, {matrix.describe(place[1])}. {remedy}")


def _find(matrix: Matrix, test: str) -> tuple[int, int] | None:
    """Return the row and column of a value that passes NumPy's or CuPy's function `test`."""
    values = matrix.values
    passes = getattr(namespace_of(values), test)
    if matrix.is_sparse:
        for entry in np.flatnonzero(passes(values.data))[:1]:
            return values.indices[entry], int(np.searchsorted(values.indptr, entry, "right")) - 1
        return None
    height = max(1, _SCANNED_AT_ONCE // matrix.n_features)
    for top in range(0, matrix.n_samples, height):
        found = passes(values[top : top + height])
        if found.any():
            row, column = np.argwhere(to_host(found))[0]
            return top + int(row), int(column)
    return None


def _describe_column(column: int, names: Any) -> str:
    return f"column {column}" if names is None else f"column {column} ({names[column]!r})"
