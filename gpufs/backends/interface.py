"""What a back end provides. `gpufs.backends.numpy` is the readable statement of each primitive."""

from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a NumPy or a CuPy array, according to the back end

# Entropies are integers in this unit (nats). Their sums are exact, so information is symmetric
# to the bit and the same on every back end, whatever the order of rows or levels.
UNIT = 2.0**-40
# Information of at most this many units is rounding in the table, and reads as zero.
ROUNDING_UNITS = 16
# Q is not positive semidefinite, so a pair's curvature can be zero or negative.
MIN_CURVATURE = 1e-12


@dataclass(frozen=True)
class FoldRows:
    """The training rows of several folds, padded to one length."""

    rows: Array  # (folds, samples) int32; entries past a fold's size are 0
    sizes: Array  # (folds,) int32


@dataclass(frozen=True)
class Summary:
    """Each column's present values in each fold. All-NaN columns have only +inf in `smallest`.

    The mean and deviation are fractions of the way from the least value to the greatest, so that
    they neither overflow nor lose digits to an offset.
    """

    smallest: Array  # (folds, n_distinct, columns): distinct values, ascending, padded with +inf
    greatest: Array  # (folds, columns)
    mean: Array  # (folds, columns)
    deviation: Array  # (folds, columns), ddof 0


@dataclass(frozen=True)
class Planes:
    """Discrete features as one bit mask over the samples for each level."""

    bits: Array  # (folds, levels, words, features) uint64; at least three levels
    counts: Array  # (folds, levels, features) int32
    entropy: Array  # (folds, features) int64, in UNITs
    table: Array  # (folds, samples + 1) int64: −(k/n)·ln(k/n) in UNITs, for a cell of k samples


@dataclass(frozen=True)
class Kinks:
    """A sum of convex functions of one coordinate each, linear on both sides of a kink."""

    place: Array  # (groups, coordinates)
    left: Array  # the slope below `place`
    right: Array
    n_weights: int  # the slopes of the later coordinates are multiplied by C
    Cs: Array  # (groups, problems)

    def limits(self, xp: Any, step: Array) -> tuple[Array, Array]:
        """Return both slopes times `step`, for each problem: (groups, problems, coordinates)."""
        is_weight = xp.arange(self.place.shape[1]) < self.n_weights
        scale = xp.where(is_weight, step[:, :, None], (step * self.Cs)[:, :, None])
        return scale * self.left[:, None], scale * self.right[:, None]


class Backend(Protocol):
    """A module of primitives. Arrays passed to them are C-contiguous and on its device."""

    xp: Any
    TILE_BYTES: int  # a good size for a temporary array
    BATCH_BYTES: int  # batching folds beyond this much memory gains no speed
    LP_SOLVER: str  # what solver="auto" means for the L1 discriminant

    def probe(self) -> None:
        """Raise if this back end cannot run."""

    def describe(self) -> str:
        """Name the hardware that does the work."""

    def free_bytes(self) -> int:
        """Return the memory that can still be allocated."""

    def to_device(self, array: Array) -> Array:
        """Return a C-contiguous array of `xp`, copying only when needed."""

    def to_host(self, array: Array) -> np.ndarray:
        """Return an array of `xp` as a NumPy array."""

    def summarize(self, values: Array, folds: FoldRows, n_distinct: int) -> Summary:
        """Summarise float64 `values` (all samples, columns) in each fold."""

    def assign_levels(self, values: Array, folds: FoldRows, cuts: Array) -> Array:
        """Count the `cuts` (folds, cuts, columns) below each value of each fold.

        NaN joins the commonest level, the lowest of equals. Returns uint8 (folds, samples,
        columns), unspecified past a fold's size.
        """

    def pack(self, levels: Array, sizes: Array, n_levels: int) -> tuple[Array, Array]:
        """Turn `levels` (folds, samples, columns) into the `bits` and `counts` of Planes."""

    def information(self, left: Planes, right: Planes, dtype: type) -> Array:
        """Return the mutual information of every pair in nats: (folds, left, right)."""

    def joint_entropy_sum(self, planes: Planes) -> Array:
        """Sum the joint entropy over all ordered pairs, in UNITs: float64 (folds,)."""

    def add_weighted_rows(self, total: Array, weights: Array, rows: Array) -> None:
        """Add `weights @ rows` to `total`, in float64 even if `rows` is float32.

        The shapes are (folds, problems, features), (folds, problems, k), (folds, k, features).
        """

    def smo(
        self, Q: Array, scale: Array, gradient: Array, weights: Array, tol: Array, max_steps: Array
    ) -> Array:
        """Improve `weights` in place on the simplex, and return the steps taken (int64).

        Problem (f, t) has the Hessian scale[f, t]·Q[f] and starts with gradient[f, t], which is
        overwritten. A variable whose gradient is +inf stays at zero. It stops when no weighted
        variable's gradient exceeds the least by more than tol[f, t], or after max_steps[f, t].
        Q is (folds, m, m), gradient and weights (folds, problems, m), all float64.
        """

    def admm_step(
        self,
        kinks: Kinks,
        step: Array,
        age: Array,
        done: int,
        sign: float,
        anchor: Array,
        projected: Array,
        reflected: Array,
        state: Array,
    ) -> None:
        """Overwrite `state` and `reflected`, as kernels/admm.cu derives.

        `step` and `age` are (groups, problems); the others add an axis of coordinates.
        """
