"""What the primitives on sparse data take and give.

All folds share X's own compressed columns. A fold is known by how often it has each row, so nothing
is copied for it, and rows keep their numbers in X.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpufs._utils.arrays import Array

# The types in which stored values reach a primitive. A kernel is told the place in this list.
VALUE_TYPES = (np.int8, np.int32, np.float32, np.float64)


@dataclass(frozen=True)
class SparseFolds:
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
    """The LevelLists of m features in each fold, turned into a list for each row."""

    starts: Array  # (folds × samples + 1) int64
    cells: Array  # (entries,) int32: (level − 1)·m + the feature's place among the m
    counts: Array  # (folds, levels, m)


def entries_of(xp: Any, starts: Array, lists: Array) -> tuple[Array, Array]:
    """Return the entries of some compressed `lists`, and the place in `lists` that each is from."""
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
