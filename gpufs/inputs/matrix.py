"""X, checked once and then read in blocks of columns, whatever held it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from gpufs import backends
from gpufs._utils import counters
from gpufs._utils.arrays import chunks
from gpufs.backends.columns import VALUE_TYPES
from gpufs.backends.host import is_cupy, is_cupy_sparse, is_sparse, namespace_of, to_host
from gpufs.backends.interface import Array, Backend
from gpufs.inputs import containers
from gpufs.inputs.lazy import Block, LazyMatrix, load_if_small

# Columns in a block. Narrow blocks waste cache lines and vector lanes, so a few tiles may be spent
# to reach a good width.
_LEAST_WIDTH = 16
_GOOD_WIDTH = 64
_MOST_TILES = 8
_SCANNED_AT_ONCE = 1 << 22
_INFINITY_REMEDY = "Replace it with a finite value."


@dataclass(frozen=True)
class Matrix:
    """Real numbers, samples by features, with no infinity. `values` may be the caller's own."""

    values: Array  # dense or CSC, on the host or on a GPU, or a LazyMatrix; of any real dtype
    names: Any = None  # a frame's column labels, for messages
    # The categories of each categorical column. Its values are those categories if they are
    # numbers, and otherwise their positions, which are called codes.
    categories: dict[int, pd.Index] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def n_samples(self) -> int:
        return self.values.shape[0]

    @property
    def n_features(self) -> int:
        return self.values.shape[1]

    @property
    def is_sparse(self) -> bool:
        return self.values.is_sparse if self.is_lazy else is_sparse(self.values)

    @property
    def is_lazy(self) -> bool:
        return isinstance(self.values, LazyMatrix)

    @property
    def is_stored_by_rows(self) -> bool:
        """Whether reading a column takes a pass over all of a store."""
        return self.is_lazy and self.values.store.by_rows

    def loaded(self) -> Self:
        """Return the matrix in memory, or refuse with its size."""
        return replace(self, values=self.values.load()) if self.is_lazy else self

    def loaded_unless_packed(self) -> Self:
        """Return the matrix in memory, unless it is a .bed file, which is quick to read."""
        return self if self.is_lazy and self.values.store.is_packed else self.loaded()

    def loaded_columns(self) -> Iterator[tuple[slice, "Matrix"]]:
        """Yield runs of whole columns in memory, each within the budget."""
        if not self.is_lazy:
            yield slice(0, self.n_features), self
            return
        for columns, values in self.values.loaded_columns():
            yield columns, Matrix(values)

    def coded_columns(self, least_categories: int = 1) -> list[int]:
        """List the columns whose values are codes, among those with enough categories."""
        return [
            column
            for column, categories in self.categories.items()
            if len(categories) >= least_categories and not containers.are_numbers(categories)
        ]

    def describe(self, column: int) -> str:
        """Name a column, for a message."""
        return _describe_column(column, self.names)

    def is_ready(self, backend: Backend) -> bool:
        """Tell whether reading all the columns at once needs no copy."""
        values = self.values
        on_device = isinstance(values, backend.xp.ndarray)
        return on_device and values.dtype == np.float64 and values.flags.c_contiguous

    def blocks(self, backend: Backend, bytes_per_column: int) -> Iterator[slice]:
        """Cut the columns into blocks whose temporaries fit the back end's tile."""
        fitting = backend.TILE_BYTES // bytes_per_column
        width = max(fitting, min(_GOOD_WIDTH, _MOST_TILES * fitting), _LEAST_WIDTH)
        starts = range(0, self.n_features, width)
        with counters.bar("Reading", len(starts), is_wanted=self.is_lazy) as bar:
            for start in starts:
                yield slice(start, start + width)
                bar.update()

    def read(
        self,
        backend: Backend,
        columns: slice | np.ndarray,
        exact: bool = True,
        keep_bytes: bool = False,
    ) -> Array:
        """Return columns as a C-contiguous float64 array on the device. Do not write to it.

        Unless `exact`, 64-bit integers are counted from their column's least value, which keeps
        large neighbours apart in float64. With `keep_bytes`, one-byte values become int8 or uint8.
        """
        index = columns if isinstance(columns, slice) else self._as_index(columns)
        block = self.values.load_columns(index) if self.is_lazy else self.values[:, index]
        block = backend.to_device(block.toarray(order="C") if self.is_sparse else block)
        if keep_bytes and block.dtype.itemsize == 1:
            return block.view(np.int8 if block.dtype.kind == "i" else np.uint8)
        if not exact and block.dtype.kind in "iu" and block.dtype.itemsize == 8:
            block = (block - block.min(axis=0)).view(np.uint64)
        return block.astype(np.float64, copy=False)

    def take(self, columns: np.ndarray) -> Any:
        """Return columns on the host, as they are: dense, or sparse and quick to index by row."""
        taken = to_host(self.narrowed(columns).loaded().values)
        return taken.tocsr() if self.is_sparse else taken

    def narrowed(self, columns: np.ndarray) -> "Matrix":
        """Return a matrix of some columns, without names, on the same device or in the store."""
        return Matrix(self.values[:, self._as_index(columns)])

    def take_rows(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[self._as_index(rows)])

    def with_sparse_on_host(self) -> Self:
        """Return the matrix with sparse values on the host. Dense ones stay where they are."""
        return replace(self, values=to_host(self.values)) if self.is_sparse else self

    def _as_index(self, places: np.ndarray) -> Array:
        stored = self.values.data if is_sparse(self.values) else self.values
        return namespace_of(stored).asarray(places)

    @cached_property
    def has_nan(self) -> bool:
        if self.is_lazy:
            return self.values.survey.n_missing > 0
        return find_value(self.values, "isnan") is not None

    def means(self, rows: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Average each column over `rows`, leaving NaN out. A column with nothing else gets 0.

        `weights` has an entry for every row of X.
        """
        weights = np.ones(self.n_samples) if weights is None else weights
        rows = rows[weights[rows] > 0]
        values, weights = to_host(self.values)[rows].astype(np.float64), weights[rows]
        if self.is_sparse:
            low, high = (each.toarray().ravel() for each in (values.nanmin(0), values.nanmax(0)))
        else:
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        present = weights.sum() - weights @ (values != values)
        sums = weights @ Matrix(values).filled(np.zeros(self.n_features)).values
        means = np.divide(sums, present, out=np.zeros(len(sums)), where=~np.isnan(low))
        # Rounding could put the mean of a constant beside it, and filling would then make it vary.
        return np.nan_to_num(np.clip(means, low, high))

    def filled(self, means: np.ndarray) -> Self:
        """Replace NaN by its column's entry of `means`."""
        if not self.has_nan:
            return self
        if self.is_sparse:
            values = to_host(self.values).astype(np.float64)
            missing = np.isnan(values.data)
            values.data[missing] = np.repeat(means, np.diff(values.indptr))[missing]
        else:
            xp = namespace_of(self.values)
            values = xp.where(xp.isnan(self.values), xp.asarray(means), self.values)
        return replace(self, values=values, categories={})  # a mean is none of the categories

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the values from the host, since a worker may have another device or none."""
        return Matrix, (to_host(self.values), self.names, self.categories)

    def give_back(self, result: Array) -> Array:
        """Move a result to where the caller keeps X: CuPy for CuPy, otherwise NumPy."""
        if is_cupy(self.values):
            return namespace_of(self.values).asarray(result)
        return to_host(result)


def check_matrix(X: Any, nan_remedy: str | None = None, memory_limit: Any = None) -> Matrix:
    """Validate X. NaN is allowed, unless `nan_remedy` is given as the advice for that error.

    A matrix that is not in memory is loaded if it fits easily within `memory_limit`.
    """
    if isinstance(X, Matrix):  # a fold of what is checked already
        matrix = X
    else:
        matrix = _as_matrix(X, memory_limit)
        _refuse_value(matrix, test="isinf", what="infinity", remedy=_INFINITY_REMEDY)
    if nan_remedy:
        _refuse_value(matrix, test="isnan", what="NaN", remedy=nan_remedy)
    return matrix


def refuse_infinity(X: Any) -> None:
    """Raise if X is a matrix of numbers with infinity in it, and leave any other fault alone."""
    if sparse.issparse(X) and X.format == "csr" and not np.isinf(X.data).any():
        return  # without the cost of turning it into columns
    try:
        matrix = _as_matrix(X)
    except (TypeError, ValueError):  # such as a row of names, which `transform` may select from
        return
    _refuse_value(matrix, test="isinf", what="infinity", remedy=_INFINITY_REMEDY)


def _as_matrix(X: Any, memory_limit: Any = None) -> Matrix:
    names = containers.column_names(X)
    values, categories = containers.encode_categories(containers.unwrap(X))
    if isinstance(values, LazyMatrix):
        return Matrix(load_if_small(values, memory_limit), names)
    if is_cupy_sparse(values):
        values = _check_on_device(values).tocsc()
    else:
        values = _check_on_device(values) if is_cupy(values) else _check_on_host(values, names)
    matrix = Matrix(values=values, names=names, categories=categories)
    if matrix.is_sparse and not values.has_canonical_format:
        matrix = replace(matrix, values=values.copy())
        matrix.values.sum_duplicates()
    return matrix


def _check_on_device(X: Array) -> Array:
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"X must be 2-D, with at least one row and column; got shape {X.shape}.")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers; got dtype {X.dtype}.")
    return X


def _check_on_host(X: Any, names: Any) -> Array:
    _refuse_times(X, names)
    X = containers.with_nan_for_missing(containers.without_repeated_names(X))
    if sparse.issparse(X) and X.format == "csr" and X.ndim == 2 and X.dtype in VALUE_TYPES:
        X = backends.current().to_csc(X)
    try:
        values = check_array(X, accept_sparse="csc", ensure_all_finite=False, input_name="X")
        dtype = values.dtype
        if not (dtype.kind in "biuf" and dtype.itemsize <= 8 and dtype.isnative):
            with np.errstate(over="ignore"):  # overflow makes infinity, which is then reported
                values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        if place := _first_non_number(X, names):
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(
                f"X must hold numbers, but has {place}. Drop it, encode it, or give it a frame's "
                f"categorical dtype. ({error})"
            ) from None
        raise
    return values


def _refuse_times(X: Any, names: Any) -> None:
    """Raise for dates and durations, which would be read as numbers, and NaT as a huge one."""
    dtypes = list(X.dtypes) if hasattr(X, "columns") else [getattr(X, "dtype", None)]
    times = {d for d in set(dtypes) if str(d).lower().startswith(("date", "time", "duration"))}
    if times:
        column = next(k for k, dtype in enumerate(dtypes) if dtype in times)
        raise ValueError(
            f"X must hold numbers, but {_describe_column(column, names)} has dtype "
            f"{dtypes[column]}. Convert or drop it."
        )


def _first_non_number(X: Any, names: Any) -> str | None:
    """Describe the first cell that is neither a number nor missing, and where it is."""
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


def _refuse_value(matrix: Matrix, test: str, what: str, remedy: str) -> None:
    place = find_value(matrix.values, test)
    if place is not None:
        row, column = place
        raise ValueError(f"X has {what} in row {row}, {matrix.describe(column)}. {remedy}")


def find_value(values: Any, test: str) -> tuple[int, int] | None:
    """Return the row and column of a value that passes NumPy's or CuPy's function `test`."""
    if values.dtype.kind != "f":
        return None
    if isinstance(values, LazyMatrix):
        survey = values.survey
        extremes = [survey.least, survey.greatest, np.nan if survey.n_missing else 0.0]
        if not getattr(np, test)(extremes).any():
            return None
        return min(values.reduce("Searching", partial(_find_in_block, test)))
    if is_sparse(values):
        for part in chunks(len(values.data), 1, _SCANNED_AT_ONCE):
            found = getattr(namespace_of(values.data), test)(values.data[part])
            if found.any():
                entry = part.start + int(found.argmax())
                column = np.searchsorted(to_host(values.indptr), entry, "right") - 1
                return int(values.indices[entry]), int(column)
        return None
    passes = getattr(namespace_of(values), test)
    height = max(1, _SCANNED_AT_ONCE // values.shape[1])
    for top in range(0, values.shape[0], height):
        found = passes(values[top : top + height])
        if found.any():
            row, column = np.argwhere(to_host(found))[0]
            return top + int(row), int(column)
    return None


def _find_in_block(test: str, block: Block) -> list[tuple[int, int]]:
    place = find_value(block.values, test)
    return [] if place is None else [(int(block.rows[place[0]]), int(block.columns[place[1]]))]


def _describe_column(column: int, names: Any) -> str:
    if names is None:
        return f"column {column}"
    name = names[column]
    return f"column {column} ({name.item() if isinstance(name, np.generic) else name!r})"
