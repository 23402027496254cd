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
from gpufs.backends.interface import Backend
from gpufs.folds import Split, chunks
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
    """The checked options of a run."""

    backend: Backend
    solver: str
    finish: bool
    tol: float
    max_iter: int | None
    depth: int | None
    budget: int


def make_plan(
    backend: Backend,
    *,
    solver: str,
    finish: bool,
    tol: float,
    max_iter: int | None,
    depth: int | None,
    memory_limit: Any,
) -> Plan:
    if one_of("solver", solver, ("auto", "simplex", *_METHODS)) == "auto":
        solver = backend.LP_SOLVER
    backend = backends.plain() if solver == "simplex" else backend
    return Plan(
        backend,
        solver,
        flag("finish", finish),
        positive("tol", tol),
        None if max_iter is None else whole("max_iter", max_iter, 1, 2**31 - 1),
        None if depth is None else whole("depth", depth),
        memory.budget(memory_limit, backend),
    )


def solve_folds(
    plan: Plan, study: Study, splits: Sequence[Split], Cs: np.ndarray
) -> Iterator[L1SVMPath]:
    """Yield the path of each chunk of folds, in order."""
    n_samples, n_features = study.matrix.values.shape
    width = n_samples + min(n_features, _TYPICAL_WIDTH * n_samples)
    per_group = 32 * (n_features + width * (min(n_samples, n_features) + 4 * len(Cs)))
    per_fold = 100 * n_features + len(study.positives) * per_group
    budget = min(plan.budget, plan.backend.BATCH_BYTES)
    for part in chunks(len(splits), per_fold, budget):
        trains = [train for train, _ in splits[part]]
        programs = study.programs(plan.backend, trains)
        for fold in part.start + np.flatnonzero(~programs.design.varies.any(axis=1)):
            where = f" in the training rows of fold {fold}" if len(splits) > 1 else ""
            raise ValueError(f"No column of X varies{where}, so there is nothing to select.")
        runs = list(chunks(len(programs.folds), per_group, budget))
        solved = _Chunk(plan, study, trains, programs).solve(Cs, runs)
        order = rank(programs, solved, Cs, study.model.standardize, plan.depth)
        yield _as_path(plan, study, Cs, solved, order)


class _Chunk:
    def __init__(
        self, plan: Plan, study: Study, trains: Sequence[np.ndarray], programs: Programs
    ) -> None:
        self._plan, self._study, self._trains, self._programs = plan, study, trains, programs
        self._host_programs = programs if programs.xp is np else None

    def solve(self, Cs: np.ndarray, runs: Sequence[slice]) -> Solution:
        plan, programs = self._plan, self._programs
        if np.isinf(Cs).any():
            grids = grid.finite_stand_ins(self._study, self._on_host(), Cs)
        else:
            grids = np.tile(Cs, (len(programs.folds), 1))
        if np.log10(grids.max()) + np.log10(programs.gain.max()) > _MOST_DIGITS:
            raise ValueError(f"C={grids.max():g} overflows on this X. The hard margin is C=inf.")
        if plan.solver == "simplex":
            everything = np.ones(grids.shape, bool)
            return solution.join(self._by_simplex(grids, everything, plan.max_iter, None))

        n_steps = plan.max_iter or (_STEPS_BEFORE_FINISH if plan.finish else _STEPS_ALONE)
        drivers = (Driver(_METHODS[plan.solver], programs.take(run), grids[run]) for run in runs)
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

    def _on_host(self) -> Programs:
        if self._host_programs is None:
            self._host_programs = self._study.programs(backends.plain(), self._trains)
        return self._host_programs

    def _by_simplex(
        self,
        grids: np.ndarray,
        wanted: np.ndarray,
        max_iter: int | None,
        rough: sparse.coo_array | None,
    ) -> list[Solution]:
        """Solve the wanted problems, starting each group from the support of a rough answer."""
        programs = self._on_host()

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


def conclude(
    plan: Plan, study: Study, path: L1SVMPath, splits: tuple[Split, ...] = ()
) -> L1SVMPath:
    """Attach the splits, and warn once of problems that did not converge or use no feature."""
    warn_if_unconverged(plan, path)
    unused = np.setdiff1d(np.flatnonzero(path.converged.all(axis=(0, 2))), path.coef.coords[1])
    grid.warn_if_never_used(study, unused.tolist())
    return replace(path, splits=splits)


def warn_if_unconverged(plan: Plan, path: L1SVMPath) -> None:
    if not path.converged.all():
        if plan.solver != "simplex" and not plan.finish:
            remedy = "Raise max_iter or tol, or leave finish=True."
        elif plan.solver == "simplex" and plan.max_iter and path.n_iter.max() >= plan.max_iter:
            remedy = "Raise max_iter."
        else:
            remedy = "Rounding limits the proof: use standardize=True, a smaller C or a larger tol."
        warn(
            f"The L1 discriminant did not converge on {np.sum(~path.converged)} of "
            f"{path.converged.size} problems: the duality gap is as high as "
            f"{path.dual_gap.max():.1e}, against tol={plan.tol:g}. {remedy}",
            ConvergenceWarning,
        )
