"""SMO over working sets, for every fold and θ at once, without forming Q.

The optimum is sparse. Each round computes the full gradient from the support's rows, adds the
features of least gradient to the support, and solves that small problem by SMO. A problem is done
when its certificate holds over all features, so working sets change the cost and not the answer.

The problems of a fold share one block of Q, but each sees only its own working set. A problem
therefore takes the same steps alone as in a batch, which matters because Q can be indefinite.

SMO leaves noise of about 1e-6 in the weights, enough to swap near-ties between back ends. So it is
followed by one linear solve on the support, which gives them to rounding.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gpufs._utils import memory
from gpufs._utils.arrays import put_columns, take_columns
from gpufs._utils.errors import Option
from gpufs._utils.options import check_integer, check_positive
from gpufs._utils.threads import n_threads
from gpufs.backends.interface import Array
from gpufs.backends.numpy.qpfs import solve_one_support
from gpufs.qpfs.rows import RowCache
from gpufs.similarity.interface import takes_part

_LEAST_ADDED = 64  # a working set adds as many features as its support has, and at least this many
_MAX_ROUNDS = 200  # reached only when `tol` is below the rounding in the gradient
_INNER_SHARE = 0.01  # SMO stops at this share of the last violation, since the set will change
_TIGHTEST_INNER_SHARE = 0.1  # and never below this share of `tol`
_OBJECTIVE_ROUNDING = 1e-12
_REFINING_SHARE = 1e-4  # of `tol`; at its default, well below what counts as a tie
_REFINING_STEPS = 20_000
_LARGEST_COPIED = 2048  # features; a larger support is solved in the memory of its block of Q
_TILES_BESIDE_BLOCK = 12  # bounds the temporaries of computing a block, and LAPACK's buffers
_MOST_STEPS = 2**62  # steps are counted in int64


@dataclass(frozen=True)
class Stopping:
    """When SMO stops: at a certificate of `tol`, or after `max_iter` steps."""

    tol: float
    max_iter: int

    def __post_init__(self) -> None:
        check_positive("tol", self.tol)
        check_integer("max_iter", self.max_iter, 1, _MOST_STEPS)


@dataclass(frozen=True)
class CertifiedPoint:
    """Weights with their freshly computed gradient and certificate, on the device."""

    weights: Array  # (folds, thetas, features)
    gradient: Array  # likewise; +inf for features that take no part
    objective: Array  # (folds, thetas)
    violation: Array  # the support's greatest gradient, minus the least of all


class SMOSolver:
    """Solves QPFS at `thetas` (folds, thetas), with the rows of Q that `cache` gives."""

    def __init__(self, cache: RowCache, thetas: np.ndarray, stopping: Stopping) -> None:
        self._cache = cache
        self._similarity = cache.similarity
        self._stopping = stopping
        self._backend = cache.similarity.backend
        self._thetas = self._backend.to_device(thetas)
        self._scales = self._backend.to_device(1 - thetas)
        self._barrier = self._backend.to_device(np.where(takes_part(cache.similarity), 0.0, np.inf))

    def solve(self, start: Array | None = None) -> tuple[CertifiedPoint, np.ndarray]:
        """Return the final point and the number of SMO steps that each problem took."""
        xp = self._backend.xp
        tol = self._stopping.tol
        allowance = xp.full(self._thetas.shape, self._stopping.max_iter, np.int64)
        start = self._most_relevant() if start is None else start
        point, n_iter = self._descend(self.evaluate(start), tol, allowance)
        converged = point.violation <= tol
        exact = self.evaluate(self._solve_on_support(point.weights))
        noisy = converged & ~self._adopt(point, exact, converged)
        # A singular support has no exact solve, so SMO must remove the noise.
        if self._backend.to_host(noisy).any():
            allowance = xp.where(noisy, xp.minimum(allowance - n_iter, _REFINING_STEPS), 0)
            copy = replace(point, weights=point.weights.copy())
            refined, n_more = self._descend(copy, _REFINING_SHARE * tol, allowance)
            n_iter += n_more
            self._adopt(point, refined, noisy)
        return point, self._backend.to_host(n_iter)

    def _descend(
        self, point: CertifiedPoint, tol: float, allowance: Array
    ) -> tuple[CertifiedPoint, Array]:
        """Run rounds of SMO until each problem is within `tol` or has used its allowance."""
        backend = self._backend
        xp = backend.xp
        n_iter = xp.zeros(allowance.shape, np.int64)
        for _ in range(_MAX_ROUNDS):
            steps_left = xp.where(point.violation > tol, allowance - n_iter, 0)
            working = backend.working_sets(
                point.gradient, point.weights, steps_left > 0, _LEAST_ADDED
            )
            members = backend.marked_first(working.any(axis=1))
            if members.shape[1] == 0:
                break
            n_iter += self._improve(point, working, members, tol, steps_left)
            point = self.evaluate(point.weights)
        return point, n_iter

    def _most_relevant(self) -> Array:
        """Return weights that are all on the most relevant feature."""
        xp = self._backend.xp
        score = self._similarity.relevance - self._barrier
        vertex = xp.arange(score.shape[1]) == score.argmax(axis=1)[:, None, None]
        return vertex * xp.ones((*self._thetas.shape, 1))

    def evaluate(self, weights: Array) -> CertifiedPoint:
        """Compute the gradient afresh, and from it the objective and the certificate."""
        gradient = self._cache.times(weights)
        objective, violation = self._backend.certify(
            gradient, weights, self._similarity.relevance, self._barrier, self._thetas
        )
        return CertifiedPoint(
            weights=weights, gradient=gradient, objective=objective, violation=violation
        )

    def _improve(
        self, point: CertifiedPoint, working: Array, members: Array, tol: float, steps_left: Array
    ) -> Array:
        """Run SMO on the `working` sets, whose union is `members`, changing `point.weights`."""
        backend = self._backend
        xp = backend.xp
        self._make_room(*members.shape)
        Q = self._cache.block(members)
        weights = take_columns(xp, point.weights, members)
        gradient = take_columns(xp, point.gradient, members)
        gradient = xp.where(take_columns(xp, working, members), gradient, np.inf)
        inner_tol = xp.maximum(_INNER_SHARE * point.violation, _TIGHTEST_INNER_SHARE * tol)
        steps = backend.smo(Q, self._scales, gradient, weights, inner_tol, steps_left)
        put_columns(xp, point.weights, members, weights)
        return steps

    def _solve_on_support(self, weights: Array) -> Array:
        """Return exact weights, or the same ones for a problem with no feasible exact solve."""
        backend = self._backend
        xp = backend.xp
        members = backend.marked_first((weights > 0).any(axis=1))
        self._make_room(*members.shape)
        if members.shape[1] > _LARGEST_COPIED:
            return self._solve_on_large_support(weights)
        relevance = take_columns(xp, self._similarity.relevance, members)
        local = take_columns(xp, weights, members)
        backend.solve_on_support(self._cache.block(members), relevance, self._thetas, local)
        solved = xp.zeros(weights.shape)
        put_columns(xp, solved, members, local)
        return solved

    def _solve_on_large_support(self, weights: Array) -> Array:
        """Solve on the host, one problem at a time, so that only one block of Q is ever held."""
        backend = self._backend
        solved = backend.to_host(weights).copy()
        relevance = backend.to_host(self._similarity.relevance)
        for (fold, problem), theta in np.ndenumerate(backend.to_host(self._thetas)):
            block_of = partial(self._block_on_host, fold)
            solve_one_support(block_of, relevance[fold], theta, solved[fold, problem])
        return backend.to_device(solved)

    def _block_on_host(self, fold: int, features: np.ndarray) -> np.ndarray:
        in_every_fold = self._backend.to_device(np.tile(features, (len(self._thetas), 1)))
        return self._backend.to_host(self._cache.block(in_every_fold)[fold])

    def _make_room(self, n_folds: int, size: int) -> None:
        """Make room to work on `size` features in each fold, or raise MemoryError."""
        n_copies = min(n_threads(), self._thetas.size) if size <= _LARGEST_COPIED else 0
        n_bytes = 8 * size**2 * (n_folds + n_copies)
        self._cache.make_room(n_bytes)
        if n_bytes > self._backend.BATCH_BYTES:
            memory.require(
                n_bytes + _TILES_BESIDE_BLOCK * self._backend.TILE_BYTES,
                self._backend.free_bytes(),
                f"A working set of {size:,} features",
                "A larger ",
                Option("theta"),
                " keeps fewer, and a lower ",
                Option("memory_limit"),
                " batches fewer folds.",
            )

    def _adopt(self, point: CertifiedPoint, other: CertifiedPoint, wanted: Array) -> Array:
        """Overwrite the wanted problems of `point` where `other` is certified and no worse.

        Returns a mask of those that were overwritten.
        """
        xp = self._backend.xp
        slack = _OBJECTIVE_ROUNDING * (1 + xp.abs(point.objective))
        adopted = wanted & (other.violation <= self._stopping.tol)
        adopted &= other.objective <= point.objective + slack
        xp.copyto(point.weights, other.weights, where=adopted[:, :, None])
        xp.copyto(point.gradient, other.gradient, where=adopted[:, :, None])
        xp.copyto(point.objective, other.objective, where=adopted)
        xp.copyto(point.violation, other.violation, where=adopted)
        return adopted
