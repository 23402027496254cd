"""Cutting columns into levels. A value's level is the number of its column's cuts below it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpufs.backends.interface import Array, Backend, FoldRows, Summary
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.options import one_of, positive, whole

MAX_LEVELS = 64

# A value this near a computed cut, as a fraction of the column's range, lies on it. Otherwise
# rounding, and so the order of the rows or the choice of units, would decide its level.
_ON_THE_CUT = 1e-12


@dataclass(frozen=True)
class Binning:
    method: str = "std"
    n_bins: int = 3
    n_std: float = 1.0

    def __post_init__(self) -> None:
        one_of("binning", self.method, ("std", "quantile", "uniform", "discrete"))
        whole("n_bins", self.n_bins, 2, MAX_LEVELS)
        positive("n_std", self.n_std)

    @property
    def n_kept(self) -> int:
        """A column with at most this many distinct values keeps them as its levels."""
        return MAX_LEVELS if self.method == "discrete" else int(self.n_bins)


def binned_blocks(
    backend: Backend, matrix: Matrix, folds: FoldRows, binning: Binning
) -> Iterator[tuple[slice, Array, int]]:
    """Yield (columns, their levels in every fold, a bound on the number of levels).

    The levels are uint8 (folds, samples, columns), with cuts fitted on each fold's own rows.
    """
    n_folds, n_rows = folds.rows.shape
    bytes_per_fold = n_rows * (17 if binning.method == "quantile" else 1) + 32 * binning.n_kept
    blocks = matrix.blocks(backend, 8 * matrix.n_samples + n_folds * bytes_per_fold)
    fits_at_once = n_folds * bytes_per_fold * matrix.n_features <= backend.BATCH_BYTES // 2
    for columns in [slice(0, None)] if fits_at_once and matrix.is_ready(backend) else blocks:
        values = matrix.read(backend, columns, exact=False)
        summary = backend.summarize(values, folds, binning.n_kept + 1)
        if binning.method == "discrete":
            _refuse_many_values(backend, summary, matrix, columns.start)
        cuts = _fit_cuts(backend, values, folds, summary, binning)
        yield columns, backend.assign_levels(values, folds, cuts), cuts.shape[1] + 1


def _refuse_many_values(backend: Backend, summary: Summary, matrix: Matrix, start: int) -> None:
    too_many = backend.to_host((summary.smallest[:, -1] < np.inf).any(axis=0))
    if too_many.any():
        raise ValueError(
            f"binning='discrete' allows {MAX_LEVELS} distinct values in a column, and "
            f"{matrix.describe(start + int(too_many.argmax()))} has more. "
            "Merge its rare values, or use binning='std', 'quantile' or 'uniform'."
        )


def _fit_cuts(
    backend: Backend, values: Array, folds: FoldRows, summary: Summary, binning: Binning
) -> Array:
    """Return (folds, cuts, columns), ascending, padded with +inf."""
    xp, smallest = backend.xp, summary.smallest
    between_values = xp.where(smallest[:, 1:-1] < np.inf, smallest[:, :-2], np.inf)
    if binning.method == "discrete":
        n_cuts = int((between_values < np.inf).sum(axis=1).max())
        return xp.ascontiguousarray(between_values[:, : max(n_cuts, 1)])

    few_values = smallest[:, -1:] == np.inf
    low = xp.where(few_values, 0.0, smallest[:, :1])
    high = xp.where(few_values, 1.0, summary.greatest[:, None])
    mean, reach = summary.mean[:, None], binning.n_std * summary.deviation[:, None]

    def at(fraction: Array) -> Array:
        inside = fraction < 1
        half = (high / 2 - low / 2) * (xp.maximum(fraction, 0.0) * inside)  # the range may overflow
        return xp.where(inside, low + half + half, np.inf)

    if binning.method == "std":
        # x < mean − k·sd is the lowest level, so a value on this cut alone goes up.
        lower = xp.nextafter(at(mean - reach - _ON_THE_CUT), -np.inf)
        cuts = xp.concatenate([lower, at(mean + reach + _ON_THE_CUT)], axis=1)
    elif binning.method == "uniform":
        cuts = at(xp.arange(1, binning.n_bins)[:, None] / binning.n_bins + _ON_THE_CUT)
    else:
        cuts = _quantiles(backend, values, folds, binning.n_bins)

    splits_column = ((low <= cuts) & (cuts < high)).any(axis=1, keepdims=True)
    at_mean = xp.minimum(at(mean + _ON_THE_CUT), xp.nextafter(high, low))
    n_cuts = max(cuts.shape[1], between_values.shape[1])

    def padded(some: Array) -> Array:
        result = xp.full((len(some), n_cuts, some.shape[2]), np.inf)
        result[:, : some.shape[1]] = some
        return result

    cuts = xp.where(splits_column, padded(cuts), padded(at_mean))
    return xp.ascontiguousarray(xp.where(few_values, padded(between_values), cuts))


def _quantiles(backend: Backend, values: Array, folds: FoldRows, n_bins: int) -> Array:
    """Cut at order statistics, which splits the rows as interpolated quantiles would."""
    xp = backend.xp
    in_fold = xp.arange(folds.rows.shape[1]) < folds.sizes[:, None]
    ordered = xp.ascontiguousarray(
        xp.moveaxis(values[folds.rows], 2, 0)
    )  # (columns, folds, samples)
    absent = xp.isnan(ordered) | ~in_fold
    xp.copyto(ordered, np.inf, where=absent)
    ordered.sort(axis=2)
    last = xp.maximum((~absent).sum(axis=2, keepdims=True) - 1, 0)
    return xp.moveaxis(
        xp.take_along_axis(ordered, last * xp.arange(1, n_bins) // n_bins, axis=2), 0, 2
    )
