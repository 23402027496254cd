"""Solving folds × classes × C values in chunks that fit a memory budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from gpufs import backends, memory
from gpufs.alerts import warn
from gpufs.arrays import join_sparse
from gpufs.folds import Resampling, Split, chunks
from gpufs.inputs.options import flag, one_of, positive, whole
from gpufs.l1svm import grid, solution
from gpufs.l1svm.admm import Admm
from gpufs.l1svm.first_order import Driver, Method
from gpufs.l1svm.model import Study
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.ranking import rank
from gpufs.l1svm.simplex import solve_group
from gpufs.l1svm.solution import Solution
from gpufs.l1svm.subgradient import Subgradient
from gpufs.threads import thread_map

_METHODS: dict[str, type[Method]] = {"admm": Admm, "subgradient": Subgradient}
_STEPS_BEFORE_FINISH, _STEPS_ALONE = 3_000, 30_000
_MOST_DIGITS = 100
_TYPICAL_WIDTH = 5  # working-set features for each sample; it only sizes chunks


@dataclass(frozen=True, eq=False)
class L1SVMPath:
    """Solutions for every fold, class and C, on the host. Axes of length one are kept.

    Two classes make one problem, whose positive class is `classes[1]`. More make one for each.

    Attributes
    ----------
    Cs, classes : 1-D arrays
    objective, intercept : arrays of shape (folds, problems, Cs)
    dual_gap : array of shape (folds, problems, Cs)
        The certificate: (objective − Σ dual) / objective.
    converged : array of shape (folds, problems, Cs)
        Whether the certificate is within `tol`.
    used_simplex : array of shape (folds, problems, Cs)
        Whether HiGHS gave the answer.
    n_iter : array of shape (folds, problems, Cs)
        First-order steps and simplex pivots.
    coef : scipy.sparse.coo_array of shape (folds, problems, Cs, features), in the units of X
    dual : array of shape (folds, problems, Cs, samples)
        A feasible λ, which proves `dual_gap`. It is zero outside the fold's training rows.
    order : array of shape (folds, depth)
        Column indices, by their order of entry along the path.
    splits : tuple of (training rows, test rows), one for each fold
    """

    Cs: np.ndarray
    classes: np.ndarray
    objective: np.ndarray
    intercept: np.ndarray
    dual_gap: np.ndarray
    converged: np.ndarray
    used_simplex: np.ndarray
    n_iter: np.ndarray
    coef: sparse.coo_array
    dual: np.ndarray
    order: np.ndarray
    splits: tuple[Split, ...] = ()


@dataclass(frozen=True)
class Plan:
    """The checked options of a run. It names no back end, so that each worker can use its own."""

    solver: str
    finish: bool
    tol: float
    max_iter: int | None
    depth: int | None
    memory_limit: Any

    def __post_init__(self) -> None:
        one_of("solver", self.solver, ("auto", "simplex", *_METHODS))
        flag("finish", self.finish)
        positive("tol", self.tol)
        if self.max_iter is not None:
            whole("max_iter", self.max_iter, 1, 2**31 - 1)
        if self.depth is not None:
            whole("depth", self.depth)
        memory.budget(self.memory_limit, backends.current())

    @property
    def method(self) -> type[Method] | None:
        """The first-order method to use here, or None for simplex."""
        return _METHODS.get(backends.current().LP_SOLVER if self.solver == "auto" else self.solver)


def solve_folds(
    plan: Plan, study: Study, data: Resampling, Cs: np.ndarray, folds: range
) -> Iterator[tuple[range, L1SVMPath]]:
    """Yield the path of each run of `folds`."""
    for run, chunk in _chunks(plan, study, data, len(Cs), folds):
        solved = chunk.solve(np.tile(Cs, (len(run), 1)))
        yield run, _as_path(plan, study, Cs, solved, chunk.rank(solved, Cs))


def solve_whole(plan: Plan, study: Study, C: float) -> tuple[L1SVMPath, np.ndarray]:
    """Return the path of one C on all the rows, and the column that stands for each copy."""
    data, Cs = Resampling.whole(study.matrix, study.target), np.array([C], np.float64)
    ((_, chunk),) = _chunks(plan, study, data, 1, range(1))
    solved = chunk.solve(Cs[None])
    return _as_path(plan, study, Cs, solved, chunk.rank(solved, Cs)), chunk.programs.design.copy_of[
        0
    ]


def rank_folds(
    plan: Plan, study: Study, data: Resampling, n_Cs: int, folds: range
) -> Iterator[tuple[range, np.ndarray, np.ndarray]]:
    """Yield each run's orders of entry and gaps, with an automatic grid fitted in each fold."""
    for run, chunk in _chunks(plan, study, data, n_Cs, folds):
        solved = chunk.solve(grid.automatic_grids(chunk.on_host(), n_Cs))
        yield run, chunk.rank(solved, np.arange(n_Cs)), solved.gap


def _chunks(
    plan: Plan, study: Study, data: Resampling, n_Cs: int, folds: range
) -> Iterator[tuple[range, "_Chunk"]]:
    backend = backends.current() if plan.method else backends.plain()
    n_samples, n_features = study.matrix.values.shape
    width = n_samples + min(n_features, _TYPICAL_WIDTH * n_samples)
    per_group = 32 * (n_features + width * (min(n_samples, n_features) + 4 * n_Cs))
    per_fold = 100 * n_features + len(study.positives) * per_group
    budget = min(memory.budget(plan.memory_limit, backend), backend.BATCH_BYTES)
    for part in chunks(len(folds), per_fold, 0 if study.fills else budget):
        trains = data.trains(folds[part])
        programs = study.programs(backend, trains)
        data.refuse_constant_folds(folds[part], programs.design.varies)
        batches = list(chunks(len(programs.folds), per_group, budget))
        yield folds[part], _Chunk(plan, study, trains, programs, batches)


@dataclass
class _Chunk:
    """The programs of some folds."""

    plan: Plan
    study: Study
    trains: Sequence[np.ndarray]
    programs: Programs
    batches: Sequence[slice]  # of groups that a first-order method can hold at once
    _on_host: Programs | None = None

    def solve(self, Cs: np.ndarray) -> Solution:
        """Solve `Cs` (folds, Cs) for every class."""
        plan, programs, method = self.plan, self.programs, self.plan.method
        grids = np.repeat(Cs, len(self.study.positives), axis=0)
        if np.isinf(grids).any():
            grids = grid.finite_stand_ins(self.study, self.on_host(), grids)
        if np.log10(grids.max()) + np.log10(programs.gain.max()) > _MOST_DIGITS:
            raise ValueError(f"C={grids.max():g} overflows on this X. The hard margin is C=inf.")
        if method is None:
            everything = np.ones(grids.shape, bool)
            return solution.join(self._by_simplex(grids, everything, plan.max_iter, None))

        n_steps = plan.max_iter or (_STEPS_BEFORE_FINISH if plan.finish else _STEPS_ALONE)
        drivers = (Driver(method, programs.take(part), grids[part]) for part in self.batches)
        parts, is_vertex = zip(
            *(driver.solve(plan.tol, n_steps) for driver in drivers), strict=True
        )
        solved = solution.join(parts)
        # A point near the optimum, or between tied ones, may use features that no vertex needs.
        stragglers = ~((solved.gap <= plan.tol) & np.concatenate(is_vertex))
        if plan.finish and stragglers.any():
            finished = self._by_simplex(grids, stragglers, None, solved.coef)
            solved = solution.amend(solved, stragglers, finished)
        return solved

    def rank(self, solved: Solution, Cs: np.ndarray) -> np.ndarray:
        return rank(self.programs, solved, Cs, self.study.model.standardize, self.plan.depth)

    def on_host(self) -> Programs:
        if self._on_host is None and self.programs.xp is not np:
            self._on_host = self.study.programs(backends.plain(), self.trains)
        return self._on_host or self.programs

    def _by_simplex(
        self,
        grids: np.ndarray,
        wanted: np.ndarray,
        max_iter: int | None,
        rough: sparse.coo_array | None,
    ) -> list[Solution]:
        """Solve the wanted problems, starting each group from the support of a rough answer."""
        programs = self.on_host()

        def solve(group: int) -> Solution:
            hint = None
            if rough is not None:
                first = np.where(wanted[group], grids[group], np.inf).argmin()
                hint = rough.coords[2][(rough.coords[0] == group) & (rough.coords[1] == first)]
            program = programs.take(slice(group, group + 1))
            return solve_group(program, grids[group, wanted[group]], max_iter, hint)

        return thread_map(solve, np.flatnonzero(wanted.any(axis=1)).tolist())


def _as_path(
    plan: Plan, study: Study, Cs: np.ndarray, solved: Solution, order: np.ndarray
) -> L1SVMPath:
    shape = (len(order), len(study.positives), len(Cs))
    return L1SVMPath(
        Cs=Cs,
        classes=study.classes,
        objective=solved.objective.reshape(shape),
        intercept=solved.intercept.reshape(shape),
        dual_gap=solved.gap.reshape(shape),
        converged=solved.gap.reshape(shape) <= plan.tol,
        used_simplex=solved.used_simplex.reshape(shape),
        n_iter=solved.n_iter.reshape(shape),
        coef=solved.coef.reshape((*shape, study.matrix.n_features)),
        dual=solved.dual.reshape(*shape, -1),
        order=order,
    )


def join(paths: Sequence[L1SVMPath]) -> L1SVMPath:
    """Concatenate paths along the folds."""
    dense = {field.name for field in fields(L1SVMPath)} - {"Cs", "classes", "coef", "splits"}
    joined: Any = {name: np.concatenate([getattr(p, name) for p in paths]) for name in dense}
    return replace(paths[0], **joined, coef=join_sparse([p.coef for p in paths], axis=0))


def warn_of_faults(plan: Plan, study: Study, path: L1SVMPath) -> None:
    """Warn once of problems that did not converge, and of those that can use no feature."""
    warn_if_unconverged(plan, path.dual_gap)
    unused = np.setdiff1d(np.flatnonzero(path.converged.all(axis=(0, 2))), path.coef.coords[1])
    grid.warn_if_never_used(study, unused.tolist())


def warn_if_unconverged(plan: Plan, gaps: np.ndarray) -> None:
    if n_failed := np.sum(~(gaps <= plan.tol)):
        if plan.method and not plan.finish:
            remedy = "Raise max_iter or tol, or leave finish=True."
        elif plan.max_iter and not plan.method:
            remedy = "Raise max_iter."
        else:
            remedy = "Rounding limits the proof: use standardize=True, a smaller C or a larger tol."
        warn(
            f"The L1 discriminant did not converge on {n_failed} of {gaps.size} problems: the "
            f"duality gap is as high as {gaps.max():.1e}, against tol={plan.tol:g}. {remedy}",
            ConvergenceWarning,
        )
