"""SMO over working sets, for every fold and θ at once, without forming Q.

The optimum is sparse. Each round computes the full gradient from the support's rows, adds the
features of least gradient to the support, and solves that small problem by SMO. A problem is done
when its certificate holds over all features, so working sets change the cost and not the answer.

The problems of a fold share one block of Q, but each sees only its own working set. A problem
therefore takes the same steps alone as in a batch, which matters because Q can be indefinite.
"""

from dataclasses import dataclass, replace

import numpy as np

from gpufs import memory
from gpufs.arrays import marked_first, put_columns, take_columns
from gpufs.backends.interface import Array
from gpufs.inputs.options import positive, whole
from gpufs.qpfs.finish import solve_on_support
from gpufs.qpfs.rows import RowCache
from gpufs.similarity.interface import takes_part

_LEAST_ADDED = 64  # a working set adds as many features as its support has, and at least this many
_MAX_ROUNDS = 200  # reached only when `tol` is below the rounding in the gradient
_INNER_SHARE = 0.01  # SMO stops at this share of the last violation, since the set will change
_OBJECTIVE_ROUNDING = 1e-12
_REFINING_SHARE = 1e-4  # of `tol`; at its default, well below what counts as a tie
_REFINING_STEPS = 20_000


@dataclass(frozen=True)
class Stopping:
    tol: float
    max_iter: int

    def __post_init__(self) -> None:
        positive("tol", self.tol)
        whole("max_iter", self.max_iter, 1, 2**62)


@dataclass(frozen=True)
class Point:
    """Weights with their freshly computed gradient and certificate, on the device."""

    weights: Array  # (folds, thetas, features)
    gradient: Array  # likewise; +inf for copies and constants, which take no part
    objective: Array  # (folds, thetas)
    violation: Array  # the support's greatest gradient, minus the least of all


class Solver:
    """Solves the problems `thetas` (folds, thetas) over the folds of `cache`."""

    def __init__(self, cache: RowCache, thetas: np.ndarray, stopping: Stopping) -> None:
        self._cache, self._similarity, self._stopping = cache, cache.similarity, stopping
        self._backend = cache.similarity.backend
        self._thetas = self._backend.to_device(thetas)
        self._barrier = self._backend.to_device(np.where(takes_part(cache.similarity), 0.0, np.inf))

    def solve(self, start: Array | None = None) -> tuple[Point, np.ndarray]:
        """Return the final point and the number of SMO steps that each problem took."""
        xp, tol = self._backend.xp, self._stopping.tol
        allowance = xp.full(self._thetas.shape, self._stopping.max_iter, np.int64)
        start = self._most_relevant() if start is None else start
        point, n_iter = self._descend(self._evaluate(start), tol, allowance)
        converged = point.violation <= tol
        exact = self._evaluate(solve_on_support(self._similarity, self._thetas, point.weights))
        noisy = converged & ~self._adopt(point, exact, converged)
        if noisy.any():  # a singular support has no exact solve, so SMO must remove the noise
            allowance = noisy * xp.minimum(allowance - n_iter, _REFINING_STEPS)
            copy = replace(point, weights=point.weights.copy())
            refined, n_more = self._descend(copy, _REFINING_SHARE * tol, allowance)
            n_iter += n_more
            self._adopt(point, refined, noisy)
        return point, self._backend.to_host(n_iter)

    def _descend(self, point: Point, tol: float, allowance: Array) -> tuple[Point, Array]:
        xp = self._backend.xp
        n_iter = xp.zeros(allowance.shape, np.int64)
        for _ in range(_MAX_ROUNDS):
            steps_left = xp.where(point.violation > tol, allowance - n_iter, 0)
            if not steps_left.any():
                break
            n_iter += self._improve(point, tol, steps_left)
            point = self._evaluate(point.weights)
        return point, n_iter

    def _most_relevant(self) -> Array:
        xp, score = self._backend.xp, self._similarity.relevance - self._barrier
        vertex = xp.arange(score.shape[1]) == score.argmax(axis=1)[:, None, None]
        return vertex * xp.ones((*self._thetas.shape, 1))

    def _evaluate(self, weights: Array) -> Point:
        xp, thetas = self._backend.xp, self._thetas[:, :, None]
        gradient = self._cache.times(weights)
        gradient *= 1 - thetas
        gradient -= thetas * self._similarity.relevance[:, None]

        support = marked_first(xp, (weights > 0).any(axis=1))
        its_weights, its_gradient = (take_columns(xp, a, support) for a in (weights, gradient))
        its_relevance = take_columns(xp, self._similarity.relevance, support)[:, None]
        objective = (its_weights * (its_gradient - thetas * its_relevance)).sum(axis=2) / 2
        greatest = xp.where(its_weights > 0, its_gradient, -np.inf).max(axis=2)
        gradient += self._barrier[:, None]
        return Point(weights, gradient, objective, greatest - gradient.min(axis=2))

    def _improve(self, point: Point, tol: float, steps_left: Array) -> Array:
        """Run SMO on new working sets, changing `point.weights` in place."""
        backend, xp = self._backend, self._backend.xp
        working = self._working_sets(point, steps_left > 0)
        members = marked_first(xp, working.any(axis=1))
        self._require_block(*members.shape)
        weights = take_columns(xp, point.weights, members)
        gradient = take_columns(xp, point.gradient, members)
        gradient[~take_columns(xp, working, members)] = np.inf
        inner_tol = xp.maximum(_INNER_SHARE * point.violation, tol / 10)
        Q = self._similarity.block(members)
        steps = backend.smo(Q, 1 - self._thetas, gradient, weights, inner_tol, steps_left)
        put_columns(xp, point.weights, members, weights)
        return steps

    def _working_sets(self, point: Point, unfinished: Array) -> Array:
        """Mark each unfinished problem's support, and its other features of least gradient."""
        xp = self._backend.xp
        support = point.weights[unfinished] > 0
        outside = xp.where(support, np.inf, point.gradient[unfinished])
        n_added = xp.maximum(support.sum(axis=1, keepdims=True), _LEAST_ADDED)
        last = xp.minimum(n_added, support.shape[1]) - 1
        deepest = int(last.max())
        least = xp.sort(xp.partition(outside, deepest, axis=1)[:, : deepest + 1], axis=1)
        limit = xp.take_along_axis(least, last, axis=1)
        # Sparse data can tie thousands of features at the limit; the lowest indices go first.
        below, tied = outside < limit, (outside == limit) & (limit < np.inf)
        n_below = (least < limit).sum(axis=1, keepdims=True)
        tied &= xp.cumsum(tied, axis=1, dtype=np.int32) <= n_added - n_below
        working = xp.zeros(point.weights.shape, bool)
        working[unfinished] = support | below | tied
        return working

    def _require_block(self, n_folds: int, size: int) -> None:
        n_bytes = 12 * n_folds * size**2  # as computed in float32, and in float64
        if n_bytes > self._backend.BATCH_BYTES:
            memory.require(
                n_bytes,
                self._backend.free_bytes(),
                f"A working set of {size:,} features",
                "A larger theta keeps fewer, and a lower memory_limit batches fewer folds.",
            )

    def _adopt(self, point: Point, other: Point, wanted: Array) -> Array:
        """Overwrite the wanted problems where `other` is certified and no worse, and mark them."""
        slack = _OBJECTIVE_ROUNDING * (1 + self._backend.xp.abs(point.objective))
        adopted = wanted & (other.violation <= self._stopping.tol)
        adopted &= other.objective <= point.objective + slack
        for field in ("weights", "gradient", "objective", "violation"):
            getattr(point, field)[adopted] = getattr(other, field)[adopted]
        return adopted
