"""One group's programs by HiGHS, on the host, each solve starting from the last basis.

HiGHS is given the dual, with a row for each feature of a working set. A change of C moves only
bounds, and a new feature is a new row, so the dual simplex method continues from where it was.
The basis is as large as the working set, which suits tall data as well as wide.
"""

from dataclasses import dataclass

import numpy as np

from gpufs import backends
from gpufs._utils import threads
from gpufs.backends.interface import Backend
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.solution import Solution, amend, certify, join
from gpufs.l1svm.solvers.interface import ROUNDING_REMEDY, SolverLimits

_FEASIBLE = 1e-9
_OPTIONS: dict[str, bool | float | str] = {
    "output_flag": False,
    "presolve": "off",
    "solver": "simplex",
    "parallel": "off",
    "threads": 1,  # or each calling thread starts a pool, even with "parallel" off
    "simplex_scale_strategy": 0,  # the columns are scaled already
    "simplex_dual_edge_weight_strategy": 1,  # exact weights would be rebuilt for every new row
    "primal_feasibility_tolerance": _FEASIBLE,
    "dual_feasibility_tolerance": _FEASIBLE,
    "small_matrix_value": 1e-12,
    "infinite_bound": np.inf,
}
_NEGLIGIBLE = 1e-12  # as an error in a limit, which is at least 1
_LEAST_ADDED = 20
_SLACK = 0.8  # a feature leaves when its |aⱼᵀu| is below this share of its cost


@dataclass(frozen=True)
class SimplexSolver:
    """Solves the groups on the host, each in a thread."""

    limits: SolverLimits

    @property
    def backend(self) -> Backend:
        current = backends.current()  # whose compiled walk finds the grid, if it is on the host
        return current if current.xp is np else backends.numpy_backend()

    @property
    def remedy(self) -> str:
        return "Raise max_iter." if self.limits.max_iter else ROUNDING_REMEDY

    def solve(self, programs: Programs, Cs: np.ndarray, budget: int) -> Solution:
        programs = programs.on_host()

        def solve(group: int) -> Solution:
            return _solve_group(programs.group(group), Cs[group], self.limits.max_iter)

        return join(threads.thread_map(solve, range(len(Cs))))


def finish(
    programs: Programs,
    Cs: np.ndarray,
    rough: Solution,
    wanted: np.ndarray,
    max_iter: int | None = None,
) -> Solution:
    """Return `rough` with its `wanted` problems solved again, starting from their supports."""
    if not wanted.any():
        return rough
    programs = programs.on_host()
    entries = rough.nonzero_weights()

    def solve(group: int) -> Solution:
        first = np.where(wanted[group], Cs[group], np.inf).argmin()
        hint = entries.feature[(entries.group == group) & (entries.problem == first)]
        return _solve_group(programs.group(group), Cs[group, wanted[group]], max_iter, hint)

    groups = np.flatnonzero(wanted.any(axis=1)).tolist()
    return amend(rough, wanted, threads.thread_map(solve, groups))


@dataclass(frozen=True)
class _Vertex:
    features: np.ndarray
    weights: np.ndarray
    intercept: float
    dual: np.ndarray
    n_iter: int


class _DualSimplex:
    """One group's dual program in HiGHS, with a row for each feature of a working set."""

    def __init__(self, program: Programs, max_iter: int | None = None) -> None:
        import highspy  # here, so that all else runs where it is not installed

        self._program = program
        self._max_iter = max_iter or highspy.kHighsIInf
        self._rows = np.flatnonzero(program.upper[0] > program.lower[0])
        self._indices = np.arange(len(self._rows), dtype=np.int32)
        self._box = program.lower[0, self._rows], program.upper[0, self._rows]
        self._cost = program.design.cost[program.folds[0]]
        self._features = np.empty(0, np.intp)
        # Up to this C no |aⱼᵀu| can reach 1, so the primal solution stays what it is there.
        steepest = program.design.length[program.folds[0]] * np.linalg.norm(
            program.upper - program.lower
        )
        self._least_C = 0.5 / max(steepest, np.finfo(float).tiny)

        self._highs = highspy.Highs()
        for name, value in _OPTIONS.items():
            self._highs.setOptionValue(name, value)
        self._highs.addVars(len(self._rows), *self._box)
        self._highs.changeColsCost(len(self._rows), self._indices, -program.signs[0, self._rows])
        limit = np.array([0.0 if program.has_intercept else np.inf])
        self._add_rows(np.ones((1, len(self._rows))), limit)  # Σu = 0

    def solve(self, C: float) -> _Vertex:
        """Return the optimal vertex at C, adding features until none violates the dual."""
        reach = max(C, self._least_C)  # smaller bounds would drown in HiGHS's tolerances
        self._highs.changeColsBounds(
            len(self._rows), self._indices, *(reach * b for b in self._box)
        )
        dual = np.zeros(self._program.signs.shape[1])
        n_iter = 0
        while True:
            threads.stop_if_cancelled()
            self._highs.setOptionValue("simplex_iteration_limit", self._max_iter - n_iter)
            self._run()
            n_iter += max(self._highs.getInfo().simplex_iteration_count, 0)
            found = self._highs.getSolution()
            dual[self._rows] = found.col_value or 0.0
            # Any other status is left to the certificate: with large bounds, HiGHS can fail to
            # meet its absolute tolerances at the optimal basis.
            if n_iter >= self._max_iter or not self._add_violators(dual):
                break

        primal = -np.array(found.row_dual or np.zeros(1 + len(self._features)))
        support = np.flatnonzero(primal[1:])
        features, weights = self._features[support], primal[1 + support]
        vertex = _Vertex(
            features=features,
            weights=weights,
            intercept=primal[0] if len(support) else self._program.lone_intercept()[0],
            dual=self._inside(dual, reach) * (C / reach),
            n_iter=n_iter,
        )
        if found.row_value:
            self._drop_slack(np.array(found.row_value[1:]))
        return vertex

    def _run(self) -> None:
        """Run HiGHS without disturbing any other use of it in this thread.

        HiGHS keeps a pool for each calling thread, and refuses a run that asks for another number
        of threads. So the pool is dropped before, for this run's sake, and after, for the caller's.
        """
        self._highs.resetGlobalScheduler(True)
        try:
            self._highs.run()
        finally:
            self._highs.resetGlobalScheduler(True)

    def _inside(self, dual: np.ndarray, C: float) -> np.ndarray:
        """Move a large dual inside the limits that it meets, by more than its rounding.

        Otherwise the certificate shrinks all of it by the worst error relative to a limit.
        """
        rounding = 4 * np.finfo(float).eps * np.abs(dual).sum()
        if rounding < _NEGLIGIBLE:
            return dual
        working = self._program.restrict(self._features[None])
        columns = working.columns[0]
        limits = np.maximum(working.cost[0] - rounding, 0)
        dual_correlation = columns @ dual
        active = np.abs(dual_correlation) >= limits - 1e3 * rounding
        free = (dual > C * self._program.lower[0]) & (dual < C * self._program.upper[0])
        excess = dual_correlation - np.clip(dual_correlation, -limits, limits)
        dual[free] -= np.linalg.lstsq(columns[np.ix_(active, free)], excess[active])[0]
        return dual

    def _add_violators(self, dual: np.ndarray) -> bool:
        """Add the features whose limits `dual` passes most, and tell whether there were any."""
        blocks = self._program.design.correlations(self._program.folds, dual[None, None])
        dual_correlation = np.abs(np.concatenate([products[0, 0] for _, products in blocks]))
        dual_correlation[self._features] = 0
        violators = np.flatnonzero(
            dual_correlation > self._cost + _FEASIBLE * np.maximum(self._cost, 1)
        )
        most = max(_LEAST_ADDED, len(self._features) // 4)
        worst_first = np.argsort(
            -dual_correlation[violators] / self._cost[violators], kind="stable"
        )
        self.add(violators[worst_first[:most]])
        return len(violators) > 0

    def add(self, features: np.ndarray) -> None:
        """Add features to the working set. None may be in it already."""
        if len(features):
            columns = self._program.design.columns(self._program.folds, features[None])[0]
            self._add_rows(columns[:, self._rows], self._cost[features])
            self._features = np.concatenate([self._features, features])

    def _add_rows(self, rows: np.ndarray, limits: np.ndarray) -> None:
        starts = np.arange(len(rows), dtype=np.int32) * np.int32(rows.shape[1])
        indices = np.tile(self._indices, len(rows))
        self._highs.addRows(len(rows), -limits, limits, rows.size, starts, indices, rows.ravel())

    def _drop_slack(self, dual_correlation: np.ndarray) -> None:
        """Drop the rows that are far from their bounds. They are basic, so the basis holds."""
        slack = np.abs(dual_correlation) < _SLACK * self._cost[self._features]
        if slack.sum() > _LEAST_ADDED:
            self._highs.deleteRows(int(slack.sum()), 1 + np.flatnonzero(slack).astype(np.int32))
            self._features = self._features[~slack]


def _solve_group(
    program: Programs, Cs: np.ndarray, max_iter: int | None = None, hint: np.ndarray | None = None
) -> Solution:
    """Solve one group for each of `Cs`, in the user's units. `hint` lists likely features."""
    simplex = _DualSimplex(program, max_iter)
    Cs = Cs * program.C_scale
    if hint is not None:
        simplex.add(hint)
    solved = {k: simplex.solve(Cs[k]) for k in np.argsort(Cs)}
    vertices = [solved[k] for k in range(len(Cs))]

    features = np.unique(np.concatenate([vertex.features for vertex in vertices]))
    primal = np.zeros((len(Cs), 1 + len(features)))
    for row, vertex in zip(primal, vertices, strict=True):
        row[0] = vertex.intercept
        row[1 + np.searchsorted(features, vertex.features)] = vertex.weights
    dual = np.array([vertex.dual for vertex in vertices])
    n_iter = np.array([[vertex.n_iter for vertex in vertices]])
    return certify(
        program, Cs[None], features[None], primal[None], dual[None], n_iter, used_simplex=True
    )
