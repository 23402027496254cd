"""What a back end provides: the primitives of `Backend`, their arguments and their tolerances.

The plainest version of each primitive is in `generic.py` or in the `numpy` package, so read that
one first.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Protocol

import numpy as np

from gpufs._utils.arrays import Array as Array
from gpufs._utils.arrays import take_columns
from gpufs.backends.columns import LevelLists, SampleLists, SparseFolds
from gpufs.backends.parametric import PathProblems, PathSegment

# Entropies are integers in this unit (nats). Their sums are exact, so information is symmetric
# to the bit and the same on every back end, whatever the order of rows or levels.
UNIT = 2.0**-40
# Information of at most this many units is rounding in the table, and reads as zero.
ROUNDING_UNITS = 16
# Q is not positive semidefinite, so a pair's curvature can be zero or negative.
MIN_CURVATURE = 1e-12
# Weights, gradients or scores this close are equal.
TIE = 1e-9
# A value this near a computed cut, as a fraction of the column's range, lies on it. Otherwise
# rounding, and so the order of the rows or the choice of units, would decide its level.
ON_THE_CUT = 1e-12
# To find n distinct values, `summarize` reads the first n + EXTRA_GLANCED samples. It reads the
# rest only if those have too few.
EXTRA_GLANCED = 8
MOST_WEIGHTED_ROWS = 256  # in one call of `add_weighted_rows`
SUPPORT_ATTEMPTS = 3  # of `solve_on_support`
# The floor of the divisor in OVER_MEAN. Features independent of every pick then rank by relevance.
LEAST_REDUNDANCY = 1e-12
# A sample this near the margin may count on either side, which changes no digit that matters.
MARGIN_SLACK = 1e-10
MAX_NEWTON_STEPS = 500  # about six are usual
# On the lasso path, whose Q has ones on its diagonal and whose penalty starts below 1:
SAME_PENALTY = 1e-12  # breakpoints this close are one
LAST_PENALTY = 1e-10  # a breakpoint below this is the end, where the penalty is 0
LEAST_RATE = 1e-9  # a weight or a slack that shrinks more slowly than this never reaches 0
LEAST_LASSO_PIVOT = 1e-11  # a smaller squared distance from the support's span counts as 0
PIVOTS_PER_FEATURE = 4  # a segment may take this many pivots, besides one for each breakpoint


@dataclass(frozen=True)
class FoldRows:
    """The training rows of several folds, padded to one length."""

    rows: Array  # (folds, samples) int32; entries past a fold's size are 0
    sizes: Array  # (folds,) int32
    on_host: Sequence[np.ndarray]  # each fold's rows, unpadded


@dataclass(frozen=True)
class Summary:
    """Statistics of each column in each fold, leaving out NaN.

    `distinct` starts with the least value. If it is not full, it lists every value of the column,
    so a column of NaN alone has only +inf there.
    The mean and deviation are fractions of the way from the least value to the greatest, so that
    they neither overflow nor lose digits to an offset.
    """

    distinct: Array  # (folds, n_distinct, columns): ascending, padded with +inf
    greatest: Array  # (folds, columns)
    mean: Array  # (folds, columns)
    deviation: Array  # (folds, columns), ddof 0

    def shape_of_cuts(self, method: str) -> tuple[int, int, int]:
        """Return the shape of what `fit_cuts` gives. "std" makes two cuts, even for two bins."""
        n_folds, n_distinct, n_columns = self.distinct.shape
        return n_folds, max(n_distinct - 2, 2 if method == "std" else 1), n_columns


@dataclass(frozen=True)
class Planes:
    """Discrete features as one bit mask over the samples for each level."""

    bits: Array  # (folds, levels, words, features) uint64; at least three levels
    counts: Array  # (folds, levels, features) int32
    entropy: Array  # (folds, features) int64, in UNITs
    table: Array  # (folds, samples + 1) int64: −(k/n)·ln(k/n) in UNITs, for a cell of k samples

    @property
    def n_samples(self) -> int:
        """The number of samples in the largest fold."""
        return self.table.shape[1] - 1

    def take(self, xp: Any, features: Array) -> "Planes":
        """Return the planes of features[f] in each fold f."""
        return Planes(
            bits=take_columns(xp, self.bits, features),
            counts=take_columns(xp, self.counts, features),
            entropy=take_columns(xp, self.entropy, features),
            table=self.table,
        )


@dataclass(frozen=True)
class Kinks:
    """ADMM's objective: a convex function of each coordinate, linear on both sides of a kink."""

    place: Array  # (groups, coordinates)
    left: Array  # the slope below `place`
    right: Array  # the slope above it
    n_weights: int  # the slopes of the later coordinates are multiplied by C
    Cs: Array  # (groups, problems)

    def limits(self, xp: Any, step: Array) -> tuple[Array, Array]:
        """Return both slopes times `step`, for each problem: (groups, problems, coordinates)."""
        is_weight = xp.arange(self.place.shape[1]) < self.n_weights
        scale = xp.where(is_weight, step[:, :, None], (step * self.Cs)[:, :, None])
        return scale * self.left[:, None], scale * self.right[:, None]


class GreedyRule(IntEnum):
    """How a feature's score follows from its relevance and its redundancy with each pick."""

    MINUS_MEAN = 0
    OVER_MEAN = 1
    MINUS_GREATEST = 2  # the greatest is at least 0


@dataclass(frozen=True)
class GreedySearch:
    """The state of greedy selection in each fold, which `greedy_step` updates."""

    relevance: Array  # (folds, features); −inf for a feature that is picked or takes no part
    redundancy: Array  # (folds, features): the sum of the picks' rows, or the greatest
    scores: Array  # (folds, features)
    picks: Array  # (steps, folds, 1) int64
    scores_of_picks: Array  # (steps, folds)
    workspace: Any  # from `greedy_workspace`


@dataclass(frozen=True)
class LinearProblems:
    """Problems of the form: minimise ½‖w‖² + Σᵢ costᵢ·loss(targetᵢ, w·sampleᵢ).

    The loss is max(0, 1 − t·x)² if `hinge`, with targets of ±1, and otherwise (t − x)².
    """

    samples: Array  # (designs, samples, width)
    gram: Array | None  # (designs, samples, samples), of the columns in use; None for tall data
    targets: Array  # (designs, problems, samples)
    costs: Array  # (designs, samples); zero for a sample that only pads
    hinge: bool


@dataclass(frozen=True)
class LassoSegment:
    """Successive breakpoints of each fold's lasso path. A path that ends repeats its last one."""

    penalties: Array  # (folds, breakpoints)
    weights: Array  # (folds, breakpoints, m)


class Backend(Protocol):
    """A module of primitives. Arrays passed to them are C-contiguous and on its device."""

    xp: Any
    TILE_BYTES: int  # a good size for a temporary array
    BATCH_BYTES: int  # batching folds beyond this much memory gains no speed
    IS_COMPILED: bool  # whether a primitive that loops over many small steps is quick
    SCALES_IN_CACHE: bool  # whether a few calls of `dense_products` cost less than holding columns

    def probe(self) -> None:
        """Raise if this back end cannot run."""

    def describe(self) -> str:
        """Name the hardware that does the work."""

    def current_device(self) -> int:
        """Return the number of the calling thread's device. A CPU is 0."""

    def use_device(self, device: int) -> AbstractContextManager[Any]:
        """Make a device the calling thread's, inside a `with` block."""

    def free_bytes(self) -> int:
        """Return the memory that can still be allocated."""

    def to_device(self, array: Array) -> Array:
        """Return a C-contiguous array of `xp`, copying only when needed."""

    def to_host(self, array: Array) -> np.ndarray:
        """Return an array of `xp` as a NumPy array."""

    def to_csc(self, X: Any) -> Any:
        """Return a SciPy CSR matrix of numbers as CSC, on the host."""

    def summarize(self, values: Array, folds: FoldRows, n_distinct: int) -> Summary:
        """Summarise `values` (all samples, columns), of float64, int8 or uint8, in each fold."""

    def fit_cuts(
        self, summary: Summary, method: str, n_std: float, quantiles: Array | None
    ) -> Array:
        """Return each column's cuts, ascending and padded with +inf: (folds, cuts, columns).

        `method` is "std", "uniform" or "quantile", whose `quantiles` may be overwritten. There is
        one bin fewer than `summary` has room for distinct values. A column with no more values than
        bins keeps them as levels, and one that its cuts do not split is cut at its mean.
        """

    def assign_levels(self, values: Array, folds: FoldRows, cuts: Array) -> Array:
        """Count the `cuts` (folds, cuts, columns) below each value of each fold.

        NaN joins the commonest level, the lowest of equals. Returns uint8 (folds, samples,
        columns), unspecified past a fold's size.
        """

    def pack(self, levels: Array, sizes: Array, n_levels: int) -> tuple[Array, Array]:
        """Turn `levels` (folds, samples, columns) into the `bits` and `counts` of Planes."""

    def information(self, left: Planes, right: Planes, dtype: type) -> Array:
        """Return the mutual information of every pair in nats: (folds, left, right)."""

    def information_rows(self, planes: Planes, features: Array, dtype: type) -> Array:
        """Return the rows `features` (folds, k) of `information(planes, planes, dtype)`."""

    def shared_information(
        self, planes: Planes, of_classes: Planes, shares: Array
    ) -> Callable[[Array, Array | None], Array]:
        """Return a function that gives rows of I(i; j) − I(i; j | class), for JMI and CMIM.

        `shares` (folds, classes) weights the classes, and `of_classes` has the planes of each class
        of each fold. `planes` has each fold, or a single one that they all share.

        The function takes one feature i in each fold (folds, 1), and floors (folds, features) or
        None. It returns float64 (folds, 1, features). An entry that is at most its floor may be
        replaced by any other value that is at most that floor.
        """

    def joint_entropy_sum(self, planes: Planes) -> Array:
        """Sum the joint entropy over all ordered pairs, in UNITs: float64 (folds,)."""

    def marked_first(self, marks: Array) -> Array:
        """List each row's marked columns in order, padded to one length with unmarked ones."""

    def add_weighted_rows(self, total: Array, weights: Array, features: Array, rows: Array) -> None:
        """Add `weights[..., features] @ rows` to `total`, in float64 even if `rows` is float32.

        `total` and `weights` are (folds, problems, features), `rows` is (folds, k, features), and
        `features` (folds, k) says whose rows they are, with −1 for one that only pads.
        """

    def certify(
        self, gradient: Array, weights: Array, relevance: Array, barrier: Array, thetas: Array
    ) -> tuple[Array, Array]:
        """Turn Qa, in `gradient`, into (1−θ)·Qa − θ·s + barrier.

        Returns the objective and the certificate, both (folds, problems) like `thetas`. `relevance`
        and `barrier`, which is 0 or +inf, are (folds, features).
        """

    def working_sets(
        self, gradient: Array, weights: Array, wanted: Array, least_added: int
    ) -> Array:
        """Mark the support of each `wanted` problem, and its other features of least gradient.

        As many are added as the support has, and at least `least_added`, but none whose gradient
        is +inf. Ties go by index. `wanted` is (folds, problems).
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

    def solve_on_support(self, Q: Array, relevance: Array, thetas: Array, weights: Array) -> None:
        """Replace each problem's `weights` by the exact ones on their support, if feasible.

        If a solve leaves some features without weight, they are dropped and it is repeated. Q is
        (folds, m, m), `relevance` (folds, m) and `weights` (folds, problems, m).
        """

    def walk_lasso(
        self, Q: Array, relevance: Array, weights: Array, penalties: Array, n_breakpoints: int
    ) -> LassoSegment:
        """Lower λ in: minimise ½βᵀQβ − sᵀβ + λ·Σβ over β ≥ 0, from breakpoint to breakpoint.

        Each fold starts from the optimum `weights` (folds, m) at λ = `penalties` (folds,). Q is
        (folds, m, m) and positive semidefinite. A feature of `relevance` −inf never enters.
        """

    def matmul(self, left: Array, right: Array) -> Array:
        """Return left[f] @ right[f] for each fold f, in float64. Either may be transposed.

        A threaded back end shares out the folds, for callers that hold BLAS to one thread.
        """

    def solve_shifted(self, matrices: Array, shifts: Array, sides: Array) -> Array:
        """Solve (matrices[f] + shifts[p, f]·I)·u = sides[f], using threads as `matmul` does.

        `matrices` (folds, m, m) are positive semidefinite, `shifts` (penalties, folds) are
        positive, and `sides` is (folds, m, k). Returns (penalties, folds, m, k).
        """

    def dense_scalings(self, values: Array, folds: FoldRows, clip: float) -> Array:
        """Find the scaling of each column in each fold: (folds, SCALING_LENGTH, columns).

        `values` is (all samples, columns), of one of DENSE_TYPES. Columns are clipped to `clip`
        standard deviations, which may be +inf. `gpufs.backends.columns` defines a scaling.
        """

    def dense_columns(
        self, values: Array, folds: FoldRows, scalings: Array, features: Array
    ) -> Array:
        """Return the scaled columns `features` (folds, m), in int64, over each fold's rows.

        Returns (folds, samples, m), with zeros past a fold's size.
        """

    def dense_products(
        self, values: Array, folds: FoldRows, scalings: Array, features: Array, vectors: Array
    ) -> Array:
        """Multiply centred `vectors` (folds, samples, k) with what `dense_columns` gives.

        Returns (folds, k, m). Only a tile of the scaled columns exists at a time. A fold whose
        vectors are all 0 may cost nothing, and so may repeats of a fold's last feature.
        """

    def summarize_sparse(self, X: SparseFolds, n_distinct: int) -> Summary:
        """Summarise a sparse X as `summarize` would, reading only its stored values."""

    def list_levels(self, X: SparseFolds, cuts: Array) -> LevelLists:
        """List the rows of the levels that `assign_levels` would give."""

    def list_by_sample(self, lists: LevelLists, features: Array) -> SampleLists:
        """Transpose the lists of `features` (folds, m). A sample's cells may be in any order."""

    def listed_information(
        self, left: LevelLists, features: Array, right: SampleLists, table: Array, dtype: type
    ) -> Array:
        """Return the mutual information of `features` (folds, k) of `left` with all of `right`.

        Returns (folds, k, m), in nats. `table` is as in Planes.
        """

    def sparse_moments(self, X: SparseFolds, scalings: Array) -> tuple[Array, Array]:
        """Return each column's mean, and its length once centred: both (folds, features).

        Values are first mapped by `scalings` (folds, features, 6), as `scale_values` does.
        """

    def sparse_columns(
        self, X: SparseFolds, scalings: Array, features: Array, means: Array, factors: Array
    ) -> Array:
        """Return the scaled columns `features`, less `means` and times `factors`, all (folds, m).

        Returns (folds, all samples, m).
        """

    def sparse_products(
        self, X: SparseFolds, scalings: Array, features: Array, vectors: Array
    ) -> Array:
        """Multiply `vectors` (folds, all samples, k) with the scaled columns `features` (folds, m).

        Returns (folds, k, m).
        """

    def greedy_workspace(self, n_folds: int, n_features: int) -> Any:
        """Return whatever `greedy_step` needs besides the search's own arrays."""

    def greedy_step(
        self, search: GreedySearch, rows: Array, n_picked: int, rule: GreedyRule, forced: int
    ) -> None:
        """Add float64 `rows` (folds, 1, features) to the redundancy, and make pick `n_picked`.

        The pick is `forced`, unless that is −1. Otherwise, of the features that tie for the best
        score, it is the first that ties for their greatest relevance.
        """

    def fit_linear(self, problems: LinearProblems, n_columns: int, weights: Array) -> Array:
        """Solve each problem on the first `n_columns` columns of its samples.

        `weights` (designs, problems, width) holds the starting point and receives the solution.
        Returns whether each problem was solved, which fails only if rounding stalls it.
        """

    def walk(self, problems: PathProblems, segment: PathSegment) -> None:
        """Follow the L1 SVM's paths by the parametric simplex method, and fill in `segment`.

        Each path factors its vertex afresh, and pivots until it reaches its C in `segment.stop`
        or has used all the pivots that `segment` has room for.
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
        """Take the elementwise part of an ADMM step, overwriting `state` and `reflected`.

        kernels/admm.cu derives it and defines each argument.
        `step` and `age` are (groups, problems); the others add an axis of coordinates.
        """
