"""How the columns of X reach the primitives, and what those return for sparse data.

**Dense.** All folds share X as it is stored. A fold holds a *scaling* for each column: six numbers,
by which a value x becomes an entry z of a centred column of length one.

    position = (x/2 − half_low)·factor − mean, or 0 if x is NaN
    z = (position clipped to ±bound − clipped_mean)·inverse_length

The first step maps the column's range to [0, 1], so that nothing overflows, no digits are lost to
an offset, and a constant is exactly zero. Every back end finds scalings and columns by the same
operations in the same order, since rounding decides SMO's steps where the optimum is not unique.

**Sparse.** All folds share X's own compressed columns. A fold is known by how often it has each
row, so nothing is copied for it, and rows keep their numbers in X. A sparse column's scaling has
six other numbers, which `scale_values` defines.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpufs._utils.arrays import Array

# The types in which X reaches a primitive. A kernel is told the index of the type in its tuple.
VALUE_TYPES = (np.int8, np.int32, np.float32, np.float64)  # of a sparse matrix's stored values
DENSE_TYPES = (*VALUE_TYPES, np.uint8)
SCALING_LENGTH = 6
LEAST_RANGE = 1e-300  # its inverse is finite


@dataclass(frozen=True)
class SparseFolds:
    """A CSC matrix, and the training rows of several folds."""

    starts: Array  # (features + 1) int64
    rows: Array  # (entries,) int32, ascending within each column
    values: Array  # (entries,), of one of VALUE_TYPES; they may be zero or NaN
    repeats: Array  # (folds, samples) int32: how often each row is among the fold's training rows
    sizes: Array  # (folds,) int32: the sum of `repeats`

    @property
    def n_features(self) -> int:
        return len(self.starts) - 1


@dataclass(frozen=True)
class LevelLists:
    """Discrete features as a list of rows for each level but one, which holds all other rows.

    The unlisted level is that of zero. Here it is numbered 0, and the others follow in order.
    """

    starts: Array  # (folds × features × (levels − 1) + 1) int64
    rows: Array  # (entries,) int32; a row that its fold repeats is listed once
    counts: Array  # (folds, levels, features) int32, with repeats
    repeats: Array  # as in SparseFolds

    @property
    def n_listed_levels(self) -> int:
        return self.counts.shape[1] - 1

    def numbers(self, xp: Any, features: Array) -> Array:
        """Return the numbers of the lists of features[f] in each fold f: (folds, m, levels − 1)."""
        n_folds, _, n_features = self.counts.shape
        columns = features + n_features * xp.arange(n_folds)[:, None]
        return self.n_listed_levels * columns[:, :, None] + xp.arange(self.n_listed_levels)


@dataclass(frozen=True)
class SampleLists:
    """The LevelLists of m features in each fold, transposed into a list for each row."""

    starts: Array  # (folds × samples + 1) int64
    cells: Array  # (entries,) int32: (level − 1)·m + the feature's place among the m
    counts: Array  # (folds, levels, m)


def entries_of(xp: Any, starts: Array, lists: Array) -> tuple[Array, Array]:
    """Return the indices of the entries of some compressed `lists`, and the owner of each.

    An owner is an index into `lists`.
    """
    lengths = starts[lists + 1] - starts[lists]
    ends = xp.cumsum(lengths)
    places = xp.arange(int(ends[-1]))
    owners = xp.searchsorted(ends, places, side="right")
    return places + (starts[lists + 1] - ends)[owners], owners


def scale_values(xp: Any, values: Array, owners: Array, scalings: Array) -> Array:
    """Map each value by its owner's row of `scalings`: origin, factor, offset, fill, low and high.

    They are chosen so that a zero that is not stored would stay zero.
    """
    origin, factor, offset, fill, low, high = (part[owners] for part in scalings.T)
    with np.errstate(over="ignore", invalid="ignore"):  # a row outside the fold may hold anything
        scaled = (values.astype(np.float64) / 2 - origin) * factor + offset
    return xp.minimum(xp.maximum(xp.where(xp.isnan(scaled), fill, scaled), low), high)
