"""The driver of the first-order methods: advance, certify, drop what is done, add features.

A group's problems share one working set, which only grows. Each problem keeps the best primal and
the best dual vector that any round has offered; they need not come from the same one.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from gpufs import backends
from gpufs._utils.arrays import chunks
from gpufs.backends.interface import Array, Backend
from gpufs.l1svm.certificate import lower_bound, relative_gap, upper_bound
from gpufs.l1svm.programs import Programs, WorkingSet
from gpufs.l1svm.solution import Solution, certify, join
from gpufs.l1svm.solvers import simplex
from gpufs.l1svm.solvers.interface import ROUNDING_REMEDY, SolverLimits, bytes_per_group

_STEPS_BEFORE_FINISH, _STEPS_ALONE = 3_000, 30_000
_FIRST_ROUND = 50  # steps
_ROUND_SHARE = 0.25  # a later round has this share of the steps so far
_UNUSABLE, _ALREADY_IN = -1.0, -2.0  # they rank features below any dual correlation
_LEAST_ADDED = 32
_SAME = 1e-12  # a vertex replaces an iterate that is this little better


@dataclass
class Iterate:
    """What a first-order method carries from one round to the next."""

    primal: Array  # (groups, problems, 1 + k)
    dual: Array  # (groups, problems, samples)
    step: Array  # (groups, problems): the method's own step size, starting at 1


@dataclass(frozen=True)
class PrimalDualPair:
    """An answer that a method offers after a round, to be judged by the certificate."""

    primal: Array
    dual: Array
    is_vertex: bool = False


class FirstOrderMethod(Protocol):
    """A first-order method, prepared for the working sets of some groups."""

    @property
    def working(self) -> WorkingSet: ...

    @classmethod
    def prepare(cls, backend: Backend, working: WorkingSet) -> Self:
        """Do the work that depends only on the working sets, such as a factorisation."""

    def take(self, groups: Array) -> Self:
        """Return the method for some of its groups."""

    def advance(
        self, programs: Programs, Cs: Array, start: Iterate, n_steps: int
    ) -> list[PrimalDualPair]:
        """Move `start` by `n_steps`, and return answers. The first one's dual prices features."""


@dataclass(frozen=True)
class FirstOrderSolver:
    """Runs a method on the current back end, and hands what it cannot certify to simplex."""

    method: type[FirstOrderMethod]
    limits: SolverLimits

    @property
    def backend(self) -> Backend:
        return backends.current()

    @property
    def remedy(self) -> str:
        if self.limits.finish:
            return ROUNDING_REMEDY
        return "Raise max_iter or tol, or leave finish=True."

    def solve(self, programs: Programs, Cs: np.ndarray, budget: int) -> Solution:
        limits, data = self.limits, programs.design.data
        n_steps = limits.max_iter or (_STEPS_BEFORE_FINISH if limits.finish else _STEPS_ALONE)
        per_group = bytes_per_group(data.n_samples, data.n_features, Cs.shape[1])
        parts, is_vertex = [], np.empty(Cs.shape, bool)
        for groups in chunks(len(Cs), per_group, budget):
            batch = _FirstOrderBatch(self.method, programs.take(groups), Cs[groups])
            part, is_vertex[groups] = batch.solve(limits.tol, n_steps)
            parts.append(part)
            del batch  # or it would be held while the next is built
        solved = join(parts)
        if not limits.finish:
            return solved
        # A point near the optimum, or between tied ones, may use features that no vertex needs.
        return simplex.finish(programs, Cs, solved, ~((solved.gap <= limits.tol) & is_vertex))


class _FirstOrderBatch:
    """Takes one batch of groups through rounds of a method."""

    def __init__(self, kind: type[FirstOrderMethod], programs: Programs, Cs: np.ndarray) -> None:
        """Start from w = 0. `Cs` is (groups, problems), in the user's units."""
        self._kind = kind
        self._programs = programs
        self._backend = programs.design.backend
        xp = programs.xp
        n_samples = programs.signs.shape[1]
        self._Cs = self._backend.to_device(Cs * programs.C_scale[:, None])
        self._features = xp.zeros((len(Cs), 0), np.int64)
        lone = programs.lone_intercept()[:, None, None] * xp.ones((*Cs.shape, 1))
        self._now = Iterate(lone.copy(), xp.zeros((*Cs.shape, n_samples)), xp.ones(Cs.shape))
        nothing = programs.restrict(self._features)
        self._primal, self._objective = upper_bound(programs, nothing, self._Cs, lone)
        self._is_vertex = xp.ones(Cs.shape, bool)
        saturated = self._Cs[:, :, None] * programs.saturated()
        self._dual, self._bound, self._dual_correlation = lower_bound(programs, self._Cs, saturated)

    def solve(self, tol: float, max_iter: int) -> tuple[Solution, np.ndarray]:
        """Return the best answers, and which of them are vertices."""
        xp, programs = self._programs.xp, self._programs
        n_iter = xp.zeros(self._Cs.shape, np.int64)
        n_steps = 0
        groups = xp.arange(len(self._Cs))
        method = None
        while n_steps < max_iter:
            unfinished = ~(relative_gap(programs, self._objective, self._bound) <= tol)
            (kept,) = xp.nonzero(unfinished[groups].any(axis=1))
            if len(kept) == 0:
                break
            dropped = len(kept) < len(groups)
            groups = groups[kept]
            if self._grow(groups) or method is None:
                working = programs.take(groups).restrict(self._features[groups])
                method = self._kind.prepare(self._backend, working)
            elif dropped:
                method = method.take(kept)
            count = min(max(_FIRST_ROUND, int(_ROUND_SHARE * n_steps)), max_iter - n_steps)
            problems = self._backend.marked_first(unfinished[groups])
            self._round(method, groups, problems, unfinished, count)
            n_steps += count
            n_iter += count * unfinished
        to_host = self._backend.to_host
        best = self._features, self._primal, self._dual, to_host(n_iter)
        return certify(programs, self._Cs, *best, used_simplex=False), to_host(self._is_vertex)

    def _round(
        self,
        method: FirstOrderMethod,
        groups: Array,
        problems: Array,
        unfinished: Array,
        n_steps: int,
    ) -> None:
        """Advance problems[g] of groups[g] by one round, and keep any better answers.

        Finished problems only pad the batch, and their answers do not change.
        """
        xp, programs, now = self._programs.xp, self._programs.take(groups), self._now
        at = groups[:, None], problems
        Cs, live = self._Cs[at], unfinished[at]
        iterate = Iterate(now.primal[at], now.dual[at], now.step[at])
        candidates = method.advance(programs, Cs, iterate, n_steps)
        now.primal[at], now.dual[at], now.step[at] = iterate.primal, iterate.dual, iterate.step

        for candidate in candidates:
            primal, objective = upper_bound(programs, method.working, Cs, candidate.primal)
            allowance = 1 + _SAME if candidate.is_vertex else 1 - _SAME
            better = live & (objective < self._objective[at] * allowance)
            self._is_vertex[at] = xp.where(better, candidate.is_vertex, self._is_vertex[at])
            self._objective[at] = xp.where(better, objective, self._objective[at])
            self._primal[at] = xp.where(better[:, :, None], primal, self._primal[at])
            dual, bound, dual_correlation = lower_bound(
                programs, Cs, candidate.dual * live[:, :, None]
            )
            better = live & (bound > self._bound[at])
            self._bound[at] = xp.where(better, bound, self._bound[at])
            self._dual[at] = xp.where(better[:, :, None], dual, self._dual[at])
            if candidate is candidates[0]:
                self._dual_correlation[groups] = dual_correlation

    def _grow(self, groups: Array) -> bool:
        """Add the features that violate the dual most, and tell whether there were any.

        Every group gets equally many.
        """
        xp = self._programs.xp
        n_groups, size = self._features.shape
        usable = self._programs.design.cost[self._programs.folds] < np.inf
        dual_correlation = xp.where(usable, self._dual_correlation, _UNUSABLE)
        dual_correlation[xp.arange(n_groups)[:, None], self._features] = _ALREADY_IN
        n_violators = int((dual_correlation[groups] > 1).sum(axis=1).max())
        if n_violators == 0:
            return False
        n_added = min(
            n_violators + _LEAST_ADDED,
            max(_LEAST_ADDED, size // 2),
            dual_correlation.shape[1] - size,
        )
        added = xp.argsort(-dual_correlation, axis=1, kind="stable")[:, :n_added]
        self._features = xp.concatenate([self._features, added], axis=1)
        zeros = xp.zeros((*self._Cs.shape, n_added))
        self._primal = xp.concatenate([self._primal, zeros], axis=2)
        self._now.primal = xp.concatenate([self._now.primal, zeros], axis=2)
        return True
