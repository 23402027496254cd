"""The driver of the first-order methods: advance, certify, drop what is done, add features.

A group's problems share one working set, which only grows. Each problem keeps the best primal and
the best dual vector that any round has offered; they need not come from the same one.
"""

from typing import Protocol, Self

import numpy as np

from gpufs.arrays import marked_first
from gpufs.backends.interface import Array, Backend
from gpufs.l1svm.certificate import lower_bound, relative_gap, upper_bound
from gpufs.l1svm.iterate import Candidate, Iterate
from gpufs.l1svm.programs import Programs, WorkingSet
from gpufs.l1svm.solution import Solution, certify

_FIRST_ROUND, _ROUND_SHARE = 50, 0.25  # a round is this share of the steps so far, or the first
_LEAST_ADDED = 32
_SAME = 1e-12  # a vertex replaces an iterate that is this little better


class Method(Protocol):
    @property
    def working(self) -> WorkingSet: ...

    @classmethod
    def prepare(cls, backend: Backend, working: WorkingSet) -> Self: ...

    def take(self, groups: Array) -> Self: ...

    def advance(
        self, programs: Programs, Cs: Array, start: Iterate, n_steps: int
    ) -> list[Candidate]: ...


class Driver:
    def __init__(self, kind: type[Method], programs: Programs, Cs: np.ndarray) -> None:
        """`Cs` is (groups, problems), in the user's units."""
        self._kind, self._programs, self._backend = kind, programs, programs.design.backend
        xp, n_samples = programs.xp, programs.signs.shape[1]
        self._Cs = self._backend.to_device(Cs * programs.gain[:, None])
        self._features = xp.zeros((len(Cs), 0), np.int64)
        lone = programs.lone_intercept()[:, None, None] * xp.ones((*Cs.shape, 1))
        self._now = Iterate(lone.copy(), xp.zeros((*Cs.shape, n_samples)), xp.ones(Cs.shape))
        nothing = programs.restrict(self._features)
        self._primal, self._objective = upper_bound(programs, nothing, self._Cs, lone)
        self._is_vertex = xp.ones(Cs.shape, bool)
        saturated = self._Cs[:, :, None] * programs.saturated()
        self._dual, self._bound, self._pull = lower_bound(programs, self._Cs, saturated)

    def solve(self, tol: float, max_iter: int) -> tuple[Solution, np.ndarray]:
        """Return the best answers, and which of them are vertices."""
        xp, programs = self._programs.xp, self._programs
        n_iter, n_steps = xp.zeros(self._Cs.shape, np.int64), 0
        groups, method = xp.arange(len(self._Cs)), None
        while n_steps < max_iter:
            unfinished = ~(relative_gap(programs, self._objective, self._bound) <= tol)
            (kept,) = xp.nonzero(unfinished[groups].any(axis=1))
            if len(kept) == 0:
                break
            dropped, groups = len(kept) < len(groups), groups[kept]
            if self._grow(groups) or method is None:
                working = programs.take(groups).restrict(self._features[groups])
                method = self._kind.prepare(self._backend, working)
            elif dropped:
                method = method.take(kept)
            count = min(max(_FIRST_ROUND, int(_ROUND_SHARE * n_steps)), max_iter - n_steps)
            self._round(method, groups, marked_first(xp, unfinished[groups]), unfinished, count)
            n_steps += count
            n_iter += count * unfinished
        to_host = self._backend.to_host
        best = self._features, self._primal, self._dual, to_host(n_iter)
        return certify(programs, self._Cs, *best, used_simplex=False), to_host(self._is_vertex)

    def _round(
        self, method: Method, groups: Array, problems: Array, unfinished: Array, n_steps: int
    ) -> None:
        """Advance problems[g] of groups[g]. Finished ones only pad, and keep their answers."""
        xp, programs, now = self._programs.xp, self._programs.take(groups), self._now
        at = groups[:, None], problems
        Cs, live = self._Cs[at], unfinished[at]
        iterate = Iterate(now.primal[at], now.dual[at], now.step[at])
        candidates = method.advance(programs, Cs, iterate, n_steps)
        now.primal[at], now.dual[at], now.step[at] = iterate.primal, iterate.dual, iterate.step

        for candidate in candidates:
            primal, objective = upper_bound(programs, method.working, Cs, candidate.primal)
            better = live & (
                objective < self._objective[at] * (1 + (_SAME if candidate.is_vertex else -_SAME))
            )
            self._is_vertex[at] = xp.where(better, candidate.is_vertex, self._is_vertex[at])
            self._objective[at] = xp.where(better, objective, self._objective[at])
            self._primal[at] = xp.where(better[:, :, None], primal, self._primal[at])
            dual, bound, pull = lower_bound(programs, Cs, candidate.dual * live[:, :, None])
            better = live & (bound > self._bound[at])
            self._bound[at] = xp.where(better, bound, self._bound[at])
            self._dual[at] = xp.where(better[:, :, None], dual, self._dual[at])
            if candidate is candidates[0]:
                self._pull[groups] = pull

    def _grow(self, groups: Array) -> bool:
        """Add the features that violate the dual most, equally many to every group."""
        xp, (n_groups, size) = self._programs.xp, self._features.shape
        usable = self._programs.design.cost[self._programs.folds] < np.inf
        pull = xp.where(usable, self._pull, -1.0)
        pull[xp.arange(n_groups)[:, None], self._features] = -2.0
        n_violators = int((pull[groups] > 1).sum(axis=1).max())
        if n_violators == 0:
            return False
        n_added = min(
            n_violators + _LEAST_ADDED, max(_LEAST_ADDED, size // 2), pull.shape[1] - size
        )
        added = xp.argsort(-pull, axis=1, kind="stable")[:, :n_added]
        self._features = xp.concatenate([self._features, added], axis=1)
        zeros = xp.zeros((*self._Cs.shape, n_added))
        self._primal = xp.concatenate([self._primal, zeros], axis=2)
        self._now.primal = xp.concatenate([self._now.primal, zeros], axis=2)
        return True
