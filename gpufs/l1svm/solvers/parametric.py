"""Solving by the exact path: walk it as far as the greatest C, and read off the vertices."""

from dataclasses import dataclass

import numpy as np

from gpufs import backends
from gpufs.backends.interface import Backend
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.solution import Solution, prefer_primal
from gpufs.l1svm.solvers import simplex
from gpufs.l1svm.solvers.interface import ROUNDING_REMEDY, SolverLimits
from gpufs.l1svm.vertices import solve_vertices
from gpufs.l1svm.walk import walk

_PAST = 1 + 1e-9  # a C may lie on a breakpoint, whose pivots should then be made


@dataclass(frozen=True)
class ParametricSolver:
    """Walks each group's exact path, and hands what it cannot certify to simplex."""

    limits: SolverLimits

    @property
    def backend(self) -> Backend:
        return backends.current()

    @property
    def remedy(self) -> str:
        if self.limits.max_iter:
            return "Raise max_iter."
        return ROUNDING_REMEDY if self.limits.finish else "Raise tol, or leave finish=True."

    def solve(self, programs: Programs, Cs: np.ndarray, budget: int) -> Solution:
        limits = self.limits
        stops = _PAST * Cs.max(axis=1) * programs.C_scale
        most_pivots = limits.max_iter and limits.max_iter * Cs.shape[1]
        history = walk(programs, lambda _: stops, budget, most_pivots=most_pivots)
        solved = solve_vertices(programs, history, Cs, budget)
        has_failed = ~(solved.gap <= limits.tol)
        if not (limits.finish and has_failed.any()):
            return solved
        # Often rounding has spoiled only the dual. The walk's vertex is then the better one to
        # keep, since at a breakpoint HiGHS may return the one from before it.
        finished = simplex.finish(programs, Cs, solved, has_failed, limits.max_iter)
        return prefer_primal(solved, finished, limits.tol)
