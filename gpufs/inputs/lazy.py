"""A matrix that stays in its store, and passes over the blocks of any matrix."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import add, iadd
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from gpufs import backends
from gpufs._utils import memory
from gpufs._utils.errors import Option, OptionError
from gpufs.backends import host
from gpufs.backends.columns import VALUE_TYPES
from gpufs.inputs.stores import BYTES_PER_INDEX, BlockPass, Result, Store, is_stored, store_of

# It takes a block's values and their rows in the store, and returns new values. Zero stays zero.
BlockTransform = Callable[[Any, np.ndarray], Any]

_COPIES_TO_LOAD = 3  # of sparse values, while their blocks are joined and turned into columns

_VALUES_SAMPLED = 1 << 20


class Block(NamedTuple):
    """Whole rows or whole columns of a matrix. Those of a store are dense or CSC, on the host."""

    rows: np.ndarray
    columns: np.ndarray
    values: Any


@dataclass(frozen=True)
class ValueSurvey:
    """What one pass learns of a matrix's values. The extremes count 0, and leave NaN out."""

    least: float
    greatest: float
    n_missing: int
    samples: list[np.ndarray]  # of stored values, evenly from all over the matrix

    def __add__(self, other: "ValueSurvey") -> "ValueSurvey":
        return ValueSurvey(
            least=min(self.least, other.least),
            greatest=max(self.greatest, other.greatest),
            n_missing=self.n_missing + other.n_missing,
            samples=self.samples + other.samples,
        )


@dataclass(frozen=True, eq=False)
class _View:
    """How a matrix is made of its store. Columns past the store's own are those of `added`."""

    rows: np.ndarray
    columns: np.ndarray
    dtype: np.dtype
    added: np.ndarray  # with a row for each of `rows`
    steps: tuple[BlockTransform, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class LazyMatrix:
    """A matrix that stays in its file or in Dask, and is read in blocks when it is used.

    `X[rows]` and `X[:, columns]` are views that read nothing, and `load` gives the values.
    """

    store: Store
    view: _View
    max_bytes: int | None = None  # of what may be loaded
    memory_limit: Any = None  # which bounds the blocks that are in memory at once

    ndim = 2

    @classmethod
    def of(cls, store: Store, max_bytes: int | None = None) -> Self:
        if len(store.shape) != 2 or 0 in store.shape:
            raise ValueError(
                f"X must be 2-D, with at least one row and column; got shape {store.shape}."
            )
        if store.dtype.kind not in "biuf":
            raise ValueError(f"X must hold real numbers; got dtype {store.dtype}.")
        rows, columns = map(np.arange, store.shape)
        dtype = store.dtype.newbyteorder("=") if store.dtype.itemsize <= 8 else np.dtype(float)
        return cls(store, _View(rows, columns, dtype, np.empty((len(rows), 0))), max_bytes)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.view.rows), len(self.view.columns)

    @property
    def dtype(self) -> np.dtype:
        return self.view.dtype

    @property
    def is_sparse(self) -> bool:
        return self.store.is_sparse

    @property
    def nbytes(self) -> int:
        """What the values would take in memory. For a view of sparse ones it is an estimate."""
        if not self.is_sparse:
            return self.shape[0] * self.shape[1] * self.dtype.itemsize
        store = self.store
        across = 1 if store.by_rows else 0
        of_lines = store.line_bytes.take(self._lines(), mode="clip").sum()
        return int(of_lines * self.shape[across] / store.shape[across])

    @property
    def budget(self) -> int:
        return memory.budget(self.memory_limit, backends.numpy_backend())

    def __repr__(self) -> str:
        kind = "sparse" if self.is_sparse else "dense"
        return f"<LazyMatrix of shape {self.shape}, {kind} {self.dtype}, in {self.store.name}>"

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the survey, whose samples are far larger than all else."""
        return {name: value for name, value in vars(self).items() if name != "survey"}

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Self:
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        view = self.view
        rows, columns = np.atleast_1d(np.arange(len(self))[rows], view.columns[columns])
        view = replace(view, rows=view.rows[rows], columns=columns, added=view.added[rows])
        return replace(self, view=view)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if self.is_sparse:
            raise TypeError("X is sparse and not in memory. Pass X.load(), which is still sparse.")
        return self.load().astype(dtype or self.dtype, copy=False)

    def mapped(self, step: BlockTransform, dtype: Any) -> Self:
        """Return a view whose values have gone through `step`, which gives that `dtype`."""
        view = self.view
        added = step(view.added, view.rows)
        view = replace(view, steps=(*view.steps, step), dtype=np.dtype(dtype), added=added)
        return replace(self, view=view)

    def with_columns(self, added: np.ndarray) -> Self:
        """Return a view that ends with some columns which are in memory."""
        view = self.view
        first = self.store.shape[1] + view.added.shape[1]
        view = replace(
            view,
            columns=np.append(view.columns, first + np.arange(added.shape[1])),
            dtype=np.promote_types(view.dtype, added.dtype),
            added=np.hstack([view.added, added]),
        )
        return replace(self, view=view)

    def reduce(
        self,
        title: str,
        compute: Callable[[Block], Result],
        combine: Callable[[Result, Result], Result] = iadd,
    ) -> Result:
        """Make a pass, and combine the results of its blocks, which come in the store's order."""
        return self._reduce(title, compute, combine, wants_csc=True)

    def _reduce(
        self,
        title: str,
        compute: Callable[[Block], Result],
        combine: Callable[[Result, Result], Result],
        wants_csc: bool,
    ) -> Result:
        store = self.store
        wanted = self._lines()
        order = np.argsort(wanted, kind="stable")
        ascending = np.minimum(wanted[order], len(store.line_bytes) - 1)
        # Rows are read in unbroken runs. Columns are few and long, so only the wanted are read.
        lines = np.arange(len(store.line_bytes)) if store.by_rows else np.unique(ascending)
        runs, places = [], []
        for run in store.cut(lines):
            start, stop = np.searchsorted(ascending, [run[0], run[-1] + 1])
            if start < stop:
                runs.append(run)
                places.append(order[start:stop])
        prepare = partial(
            _make_block, self.view, store.by_rows, store.shape[1], wants_csc, runs, places
        )
        return store.run(BlockPass(title, runs, prepare, compute, combine, self.budget))

    def reduce_along(
        self,
        axis: int,
        title: str,
        compute: Callable[[Block], np.ndarray],
        combine: Callable[[np.ndarray, np.ndarray], np.ndarray] = iadd,
    ) -> np.ndarray:
        """Make a pass whose results end in an axis for a block's rows (0) or its columns (1).

        They are combined if every block has all of those, and are otherwise put side by side.
        """
        if self.store.by_rows == (axis == 1):
            return self.reduce(title, compute, combine)
        places, parts = zip(*self.reduce(title, partial(_with_places, axis, compute)), strict=True)
        return _take(np.concatenate(parts, axis=-1), np.argsort(np.concatenate(places)), axis=-1)

    def load(self) -> Any:
        """Return the values as a NumPy array or a SciPy CSC matrix, unless they do not fit."""
        if 0 in self.shape:
            empty = np.empty(self.shape, self.dtype)
            return sparse.csc_matrix(empty) if self.is_sparse else empty
        self._require_room()
        if not self.is_sparse and not self.store.is_on_cluster():
            values = np.empty(self.shape, self.dtype)
            self.reduce("Loading", partial(_put_block, values, self.store.by_rows))
            return values
        blocks = self.reduce("Loading", _as_list)
        axis = 0 if self.store.by_rows else 1
        order = np.argsort(np.concatenate([block[axis] for block in blocks]))
        joined = _join([block.values for block in blocks], axis)
        del blocks
        joined = _take(joined, order, axis)
        return joined.sorted_indices() if self.is_sparse and not _is_range(order) else joined

    def load_columns(self, columns: slice | np.ndarray) -> Any:
        """Load the few columns that a method works on, which `max_bytes` does not count."""
        return replace(self[:, columns], max_bytes=None).load()

    def loaded_columns(self) -> Iterator[tuple[slice, Any]]:
        """Yield runs of whole columns with their values. A store of rows takes a pass for each."""
        budget = min(self.budget // 2, self.max_bytes or self.budget)
        if not self.store.by_rows:
            sizes = self.store.line_bytes.take(self.view.columns, mode="clip")
            budget = min(budget, host.BATCH_BYTES)
        elif self.is_sparse:
            n_stored = self.reduce_along(1, "Counting", _count_stored)
            sizes = _COPIES_TO_LOAD * n_stored * (self.dtype.itemsize + BYTES_PER_INDEX)
        else:
            sizes = np.full(self.shape[1], self.shape[0] * self.dtype.itemsize)
        firsts = np.unique((np.cumsum(sizes) - sizes) // budget, return_index=True)[1].tolist()
        for start, stop in zip(firsts, [*firsts[1:], len(sizes)], strict=True):
            yield slice(start, stop), self.load_columns(slice(start, stop))

    @cached_property
    def survey(self) -> ValueSurvey:
        n_values = self.nbytes // (self.dtype.itemsize + BYTES_PER_INDEX * self.is_sparse)
        share = min(_VALUES_SAMPLED / max(n_values, 1), 1.0)
        return self._reduce("Checking", partial(_survey_block, share), add, wants_csc=False)

    def _lines(self) -> np.ndarray:
        return self.view.rows if self.store.by_rows else self.view.columns

    def fits(self) -> bool:
        """Tell whether `load` would give the values, and not refuse."""
        try:
            self._require_room()
        except (MemoryError, OptionError):
            return False
        return True

    def _require_room(self) -> None:
        size = f"{self.shape[0]:,} × {self.shape[1]:,} values of {self.store.name}"
        remedy = ("QPFS with ", Option("measure", "signed_correlation"), " reads them in blocks.")
        n_bytes = self.nbytes
        if self.max_bytes is not None and n_bytes > self.max_bytes:
            raise OptionError(
                f"This needs {size} in memory, which is {n_bytes / 1e6:,.6g} MB, more than the "
                f"limit of {self.max_bytes / 1e6:,.6g} MB. ",
                *remedy,
                " If the memory is there, raise ",
                Option("max_size"),
                ".",
            )
        if n_bytes > host.BATCH_BYTES:
            n_copies = _COPIES_TO_LOAD if self.is_sparse else 1
            memory.require(n_copies * n_bytes, host.free_bytes(), f"Loading {size}", *remedy)


def is_lazy(X: Any) -> bool:
    return isinstance(X, LazyMatrix) or is_stored(X)


def as_lazy(X: Any) -> LazyMatrix:
    return X if isinstance(X, LazyMatrix) else LazyMatrix.of(store_of(X))


def load_if_small(X: Any, memory_limit: Any) -> Any:
    """Load a LazyMatrix that fits easily in `memory_limit`, and hold a larger one's passes to it.

    A limit of None keeps the one that the matrix has. Any other matrix is returned as it is.
    """
    if not isinstance(X, LazyMatrix):
        return X
    if memory_limit not in (None, X.memory_limit):
        X = replace(X, memory_limit=memory_limit)
    return X.load() if _is_worth_loading(X) else X


def _is_worth_loading(X: LazyMatrix) -> bool:
    room = X.budget // _COPIES_TO_LOAD
    return not X.store.is_packed and X.nbytes <= min(room, X.max_bytes or room)


def loaded(X: Any) -> Any:
    """Return the values of a LazyMatrix, and anything else as it is."""
    return X.load() if isinstance(X, LazyMatrix) else X


def reduce_blocks(
    X: Any,
    title: str,
    compute: Callable[[Block], Result],
    combine: Callable[[Result, Result], Result] = iadd,
) -> Result:
    """Apply `LazyMatrix.reduce` to any matrix. One that is in memory makes a single block."""
    if isinstance(X, LazyMatrix):
        return X.reduce(title, compute, combine)
    return compute(Block(np.arange(X.shape[0]), np.arange(X.shape[1]), X))


def _make_block(
    view: _View,
    by_rows: bool,
    n_stored_columns: int,
    wants_csc: bool,
    runs: Sequence[np.ndarray],
    places: Sequence[np.ndarray],
    number: int,
    values: Any,
) -> Block:
    """Return a block of the view, from the `values` that were read for the lines runs[number].

    places[number] says which of the view's rows, or columns, those lines are.
    """
    if by_rows:
        rows, columns = places[number], np.arange(len(view.columns))
    else:
        rows, columns = np.arange(len(view.rows)), places[number]
    stored_rows, stored_columns = view.rows[rows], view.columns[columns]
    is_added = stored_columns >= n_stored_columns
    picks = [stored_rows, stored_columns[~is_added]]
    along = 0 if by_rows else 1
    picks[along] = np.searchsorted(runs[number], picks[along])
    values = _take(_take(values, picks[1], axis=1), picks[0], axis=0)

    if sparse.issparse(values) and wants_csc:
        values = _as_canonical_csc(values)
    for step in view.steps:
        values = step(values, stored_rows)
    if is_added.any():
        added = view.added[rows][:, stored_columns[is_added] - n_stored_columns]
        added = added.astype(view.dtype)
        values = _join([values, sparse.csc_matrix(added) if sparse.issparse(values) else added], 1)
        values = _take(values, np.argsort(np.argsort(is_added, kind="stable")), axis=1)
    return Block(rows, columns, values.astype(view.dtype, casting="same_kind", copy=False))


def _as_canonical_csc(values: Any) -> Any:
    if values.format == "csr" and values.dtype in VALUE_TYPES:
        values = backends.current().to_csc(values)
    values = values.tocsc()
    if not values.has_canonical_format:
        values = values.copy()  # since a chunk of Dask may be the caller's own
        values.sum_duplicates()
    return values


def _is_range(places: np.ndarray) -> bool:
    return np.array_equal(places, np.arange(len(places)))


def _take(values: Any, places: np.ndarray, axis: int) -> Any:
    if len(places) == values.shape[axis] and _is_range(places):
        return values
    if not sparse.issparse(values):
        return values.take(places, axis=axis)
    return values[places] if axis == 0 else values[:, places]


def _join(parts: Sequence[Any], axis: int) -> Any:
    if not sparse.issparse(parts[0]):
        return np.concatenate(parts, axis=axis)
    return (sparse.vstack if axis == 0 else sparse.hstack)(parts, format="csc")


def _as_list(block: Block) -> list[Block]:
    return [block]


def _with_places(axis: int, compute: Callable[[Block], Any], block: Block) -> list[tuple[Any, Any]]:
    return [(block[axis], compute(block))]


def _count_stored(block: Block) -> np.ndarray:
    return np.diff(block.values.indptr).astype(np.int64)


def _put_block(values: np.ndarray, by_rows: bool, block: Block) -> int:
    places = block.rows if by_rows else block.columns
    is_unbroken = _is_range(places - places[0])
    index = slice(places[0], places[-1] + 1) if is_unbroken else places
    values[(index, ...) if by_rows else (..., index)] = block.values
    return 0


def _survey_block(share_sampled: float, block: Block) -> ValueSurvey:
    stored = block.values.data if sparse.issparse(block.values) else block.values.ravel()
    if share_sampled < 1:
        rng = np.random.default_rng(0)
        sample = stored[rng.integers(max(len(stored), 1), size=int(share_sampled * len(stored)))]
    else:
        sample = stored.copy()
    return ValueSurvey(
        least=float(np.fmin.reduce(stored, initial=0)),
        greatest=float(np.fmax.reduce(stored, initial=0)),
        n_missing=int(np.count_nonzero(stored != stored)),
        samples=[sample],
    )
