"""Cutting columns into levels. A value's level is the number of its column's cuts below it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpufs._utils import memory
from gpufs._utils.arrays import chunks
from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import check_choice, check_integer, check_positive
from gpufs.backends.columns import LevelLists, SparseFolds, entries_of
from gpufs.backends.interface import Array, Backend, FoldRows, Summary
from gpufs.inputs.containers import MOST_CATEGORIES
from gpufs.inputs.matrix import Matrix
from gpufs.similarity.sparse import sparse_folds

METHODS = ("std", "quantile", "uniform", "discrete")
MAX_LEVELS = MOST_CATEGORIES

# What a fold needs for each column while it is binned.
_BYTES_PER_LEVEL = 32  # its summary and cuts
_BYTES_PER_SORTED_VALUE = 16  # for quantiles
_BYTES_PER_ENTRY = 8  # of sparse X, in its lists
_BYTES_PER_SPREAD_LEVEL = 8  # with the temporaries of its entries
_BYTES_PER_SORTED_ENTRY = 64  # for quantiles of sparse X

_LARGEST_SORT = 32 << 20  # bytes; a device's tile would dwarf the lists that the quantiles are for


@dataclass(frozen=True)
class Binning:
    """The checked options that say how columns are cut."""

    method: str = "std"
    n_bins: int = 3
    n_std: float = 1.0

    def __post_init__(self) -> None:
        check_choice("binning", self.method, METHODS)
        check_integer("n_bins", self.n_bins, 2, MAX_LEVELS)
        check_positive("n_std", self.n_std)

    def most_levels(self, matrix: Matrix) -> int:
        """Bound the number of values that a column of `matrix` keeps as its levels."""
        if self.method == "discrete":
            return MAX_LEVELS
        n_categories = max(map(len, matrix.categories.values()), default=0)
        return max(int(self.n_bins), min(n_categories, MAX_LEVELS))


def binned_blocks(
    backend: Backend, matrix: Matrix, folds: FoldRows, binning: Binning
) -> Iterator[tuple[slice, Array, int]]:
    """Yield (columns, their levels in every fold, a bound on the number of levels).

    The levels are uint8 (folds, samples, columns), with cuts fitted on each fold's own rows.
    """
    if matrix.is_sparse:
        yield from _blocks_from_lists(backend, matrix, folds, binning)
        return
    n_folds, n_rows = folds.rows.shape
    n_summarized = MAX_LEVELS if matrix.categories else binning.most_levels(matrix)
    bytes_per_fold = n_rows + _BYTES_PER_LEVEL * n_summarized
    if binning.method == "quantile":
        bytes_per_fold += _BYTES_PER_SORTED_VALUE * n_rows
    fits_at_once = n_folds * bytes_per_fold * matrix.n_features <= backend.BATCH_BYTES // 2
    if fits_at_once and matrix.is_ready(backend):
        blocks = [slice(0, None)]
    else:
        blocks = list(matrix.blocks(backend, 8 * matrix.n_samples + n_folds * bytes_per_fold))

    for columns in blocks:
        values = matrix.read(backend, columns, exact=False, keep_bytes=True)
        cuts = _cuts_of_block(backend, matrix, columns, values, folds, binning)
        yield columns, backend.assign_levels(values, folds, cuts), cuts.shape[1] + 1


def list_levels(
    backend: Backend, matrix: Matrix, folds: FoldRows, binning: Binning
) -> tuple[LevelLists, Array]:
    """Bin sparse X from its stored values, and return its lists and their cuts."""
    n_entries = len(folds.on_host) * matrix.values.nnz
    n_bytes = _BYTES_PER_ENTRY * n_entries
    if not isinstance(matrix.values.data, backend.xp.ndarray):  # so X must be sent first
        n_bytes += matrix.values.data.nbytes + matrix.values.indices.nbytes
    if n_bytes > backend.BATCH_BYTES:
        memory.require(
            n_bytes,
            backend.free_bytes(),
            f"Binning {n_entries:,} stored values",
            "Use a sample of the rows, or ",
            Option("measure", "signed_correlation"),
            ", which needs no levels.",
        )
    X = sparse_folds(backend, matrix, folds.on_host)
    cuts = _cuts_of_block(backend, matrix, slice(None), X, folds, binning)
    return backend.list_levels(X, cuts), cuts


def spread_levels(backend: Backend, lists: LevelLists, folds: FoldRows, features: Array) -> Array:
    """Return the levels of features[f] as `lists` numbers them: uint8 (folds, samples, k)."""
    xp = backend.xp
    n_folds, n_samples = lists.repeats.shape
    width = features.shape[1]
    entries, owners = entries_of(xp, lists.starts, lists.numbers(xp, features).ravel())
    numbers = xp.arange(features.size * lists.n_listed_levels)
    columns = numbers // lists.n_listed_levels
    in_first_row = columns // width * n_samples * width + columns % width

    levels = xp.zeros(n_folds * n_samples * width, np.uint8)
    places = in_first_row[owners] + lists.rows[entries].astype(np.int64) * width
    levels[places] = (1 + numbers % lists.n_listed_levels).astype(np.uint8)[owners]
    rows = folds.rows + n_samples * xp.arange(n_folds)[:, None]
    return levels.reshape(-1, width).take(rows, axis=0)


def _blocks_from_lists(
    backend: Backend, matrix: Matrix, folds: FoldRows, binning: Binning
) -> Iterator[tuple[slice, Array, int]]:
    """Yield what `binned_blocks` does for sparse X, by spreading its lists into dense levels."""
    lists, cuts = list_levels(backend, matrix, folds, binning)
    of_zero = (cuts < 0).sum(axis=1, keepdims=True).astype(np.uint8)
    all_features = np.tile(np.arange(matrix.n_features), (len(cuts), 1))
    for columns in matrix.blocks(backend, _BYTES_PER_SPREAD_LEVEL * lists.repeats.size):
        levels = spread_levels(backend, lists, folds, backend.to_device(all_features[:, columns]))
        unlisted = of_zero[:, :, columns]
        levels = backend.xp.where(levels == 0, unlisted, levels - (levels <= unlisted))
        yield columns, levels, cuts.shape[1] + 1


def _cuts_of_block(
    backend: Backend,
    matrix: Matrix,
    columns: slice,
    values: Array,
    folds: FoldRows,
    binning: Binning,
) -> Array:
    """Return (folds, cuts, columns), ascending, padded with +inf. `values` may be SparseFolds."""
    xp = backend.xp
    in_block = range(matrix.n_features)[columns]
    if binning.method == "discrete":
        return _cuts_between_values(backend, matrix, in_block, values, folds)
    cuts = _fit_cuts(backend, values, folds, binning)
    categorical = [column for column in matrix.categories if column in in_block]
    if not categorical:
        return cuts

    places = backend.to_device(np.array(categorical) - in_block.start)
    its_values = xp.ascontiguousarray(values[:, places])
    its_cuts = _cuts_between_values(backend, matrix, categorical, its_values, folds)
    merged = xp.full((len(cuts), max(cuts.shape[1], its_cuts.shape[1]), len(in_block)), np.inf)
    merged[:, : cuts.shape[1]] = cuts
    merged[:, :, places] = np.inf
    merged[:, : its_cuts.shape[1], places] = its_cuts
    return merged


def _cuts_between_values(
    backend: Backend, matrix: Matrix, columns: Sequence[int], values: Array, folds: FoldRows
) -> Array:
    """Return cuts that give each distinct value a level. `values` are those of `columns`."""
    xp = backend.xp
    distinct = _summarize(backend, values, folds, MAX_LEVELS + 1).distinct
    has_too_many = backend.to_host((distinct[:, -1] < np.inf).any(axis=0))
    if has_too_many.any():
        raise _too_many_values(matrix, columns[int(has_too_many.argmax())])
    has_next = distinct[:, 1:-1] < np.inf
    cuts = xp.where(has_next, distinct[:, :-2], np.inf)
    n_cuts = int(has_next.sum(axis=1).max())
    return xp.ascontiguousarray(cuts[:, : max(n_cuts, 1)])


def _too_many_values(matrix: Matrix, column: int) -> ValueError:
    if column in matrix.categories:
        return ValueError(
            f"A categorical column may have {MAX_LEVELS} distinct values, and "
            f"{matrix.describe(column)} has more. Merge its rare values, or drop it."
        )
    return OptionError(
        Option("binning", "discrete"),
        f" allows {MAX_LEVELS} distinct values in a column, and {matrix.describe(column)} has "
        "more. Merge its rare values, or use ",
        Option("binning", "std"),
        ", 'quantile' or 'uniform'.",
    )


def _fit_cuts(backend: Backend, values: Array, folds: FoldRows, binning: Binning) -> Array:
    """Return the cuts of numeric columns, by deviations, quantiles or equal widths."""
    xp = backend.xp
    summary = _summarize(backend, values, folds, int(binning.n_bins) + 1)
    quantiles = None
    if binning.method == "quantile":
        quantiles = xp.ascontiguousarray(_quantiles(backend, values, folds, binning.n_bins))
    return backend.fit_cuts(summary, binning.method, binning.n_std, quantiles)


def _summarize(backend: Backend, values: Array, folds: FoldRows, n_distinct: int) -> Summary:
    if isinstance(values, SparseFolds):
        return backend.summarize_sparse(values, n_distinct)
    return backend.summarize(values, folds, n_distinct)


def _quantiles(backend: Backend, values: Array, folds: FoldRows, n_bins: int) -> Array:
    """Cut at order statistics, which splits the rows as interpolated quantiles would."""
    if isinstance(values, SparseFolds):
        return _sparse_quantiles(backend, values, n_bins)
    xp = backend.xp
    in_fold = xp.arange(folds.rows.shape[1]) < folds.sizes[:, None]
    # The samples go last, since that is the axis along which a sort is quick.
    ordered = xp.ascontiguousarray(xp.moveaxis(values[folds.rows], 2, 0), np.float64)
    absent = xp.isnan(ordered) | ~in_fold
    xp.copyto(ordered, np.inf, where=absent)
    ordered.sort(axis=2)
    last = xp.maximum((~absent).sum(axis=2, keepdims=True) - 1, 0)
    places = last * xp.arange(1, n_bins) // n_bins
    return xp.moveaxis(xp.take_along_axis(ordered, places, axis=2), 0, 2)


def _sparse_quantiles(backend: Backend, X: SparseFolds, n_bins: int) -> Array:
    """Return the order statistics that cut each column into equal counts: (folds, cuts, columns).

    A column's zeros are one more entry, with many repeats. One sort serves all the folds.
    """
    xp = backend.xp
    quantiles = xp.empty((len(X.sizes), n_bins - 1, X.n_features))
    bytes_per_column = _BYTES_PER_SORTED_ENTRY * (1 + len(X.rows) // X.n_features)
    for part in chunks(X.n_features, bytes_per_column, min(backend.TILE_BYTES, _LARGEST_SORT)):
        columns = xp.arange(part.stop - part.start)
        entries, owners = entries_of(xp, X.starts, part.start + columns)
        values = xp.concatenate([X.values[entries].astype(np.float64), xp.zeros(len(columns))])
        is_missing = xp.isnan(values)
        values = xp.where(is_missing, np.inf, values)
        owners_with_zeros = xp.concatenate([owners, columns])
        order = xp.lexsort(xp.stack([values, owners_with_zeros.astype(np.float64)]))
        edges = X.starts[part.start : part.stop + 1] - X.starts[part.start]

        for fold in range(len(X.sizes)):
            repeats = X.repeats[fold][X.rows[entries]]
            n_zeros = X.sizes[fold] - xp.diff(sums_before(backend, repeats)[edges])
            repeats = xp.where(is_missing, 0, xp.concatenate([repeats, n_zeros]))
            ranks = sums_before(backend, repeats[order])
            at_edges = ranks[edges + xp.arange(len(edges))]
            last = xp.maximum(xp.diff(at_edges) - 1, 0)
            wanted = at_edges[:-1] + last * xp.arange(1, n_bins)[:, None] // n_bins
            places = xp.searchsorted(ranks[:-1], wanted, side="right") - 1
            quantiles[fold, :, part] = values[order[places]]
    return quantiles


def sums_before(backend: Backend, numbers: Array) -> Array:
    """Return the sum of the numbers before each place, and last the sum of all."""
    sums = backend.xp.cumsum(numbers)
    return backend.xp.concatenate([backend.xp.zeros(1, sums.dtype), sums])
