"""Solving folds × classes × C values, in runs of folds that fit a memory budget."""

from collections.abc import Iterator

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs._utils.errors import Option, OptionError
from gpufs.l1svm import grid
from gpufs.l1svm.plan import Plan
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.ranking import rank_along_grid, rank_exactly
from gpufs.l1svm.result import L1SVMPath
from gpufs.l1svm.solution import Solution
from gpufs.l1svm.solvers.interface import bytes_per_group
from gpufs.l1svm.training import TrainingSet
from gpufs.resampling.folds import Resampling

_MOST_DIGITS = 100  # of C in the solvers' units
_DESIGN_BYTES = 100  # for each feature of a fold


def solve_folds(
    plan: Plan,
    training: TrainingSet,
    data: Resampling,
    Cs: np.ndarray,
    folds: range,
    *,
    exact_order: bool = False,
) -> Iterator[tuple[range, L1SVMPath]]:
    """Yield the path of each run of `folds`. Its order of entry is exact, or else along `Cs`."""
    budget = plan.budget
    for run, programs in _runs(plan, training, data, len(Cs), folds, budget):
        solved = _solve(plan, training, programs, Cs, budget)
        if exact_order:
            order, _ = rank_exactly(plan, programs, plan.depth, budget)
        else:
            order = rank_along_grid(plan, programs, solved, Cs)
        yield run, _as_path(plan, training, Cs, solved, order)


def rank_folds(
    plan: Plan, training: TrainingSet, data: Resampling, n_entries: int, folds: range
) -> Iterator[tuple[range, np.ndarray, np.ndarray]]:
    """Yield each run's orders and Cs of entry, walking only until `n_entries` have entered."""
    budget = plan.budget
    for run, programs in _runs(plan, training, data, 1, folds, budget):
        yield run, *rank_exactly(plan, programs, n_entries, budget)


def _runs(
    plan: Plan, training: TrainingSet, data: Resampling, n_Cs: int, folds: range, budget: int
) -> Iterator[tuple[range, Programs]]:
    """Yield runs of folds with their programs, where the solver needs them."""
    backend = plan.backend
    n_samples, n_features = training.matrix.values.shape
    per_fold = _DESIGN_BYTES * n_features
    per_fold += len(training.positives) * bytes_per_group(n_samples, n_features, n_Cs)
    for part in chunks(len(folds), per_fold, 0 if training.fills else budget):
        programs = training.programs(backend, data.trains(folds[part]))
        data.refuse_constant_folds(folds[part], programs.design.varies)
        yield folds[part], programs


def _solve(
    plan: Plan, training: TrainingSet, programs: Programs, Cs: np.ndarray, budget: int
) -> Solution:
    by_group = np.tile(Cs, (len(programs.folds), 1))
    if np.isinf(by_group).any():
        by_group = grid.finite_stand_ins(plan, training, programs, by_group)
    if np.log10(by_group.max()) + np.log10(programs.C_scale.max()) > _MOST_DIGITS:
        raise OptionError(
            Option("C", float(by_group.max())),
            " overflows on this X. The hard margin is ",
            Option("C", np.inf),
            ".",
        )
    return plan.make_solver(programs).solve(programs, by_group, budget)


def _as_path(
    plan: Plan, training: TrainingSet, Cs: np.ndarray, solved: Solution, order: np.ndarray
) -> L1SVMPath:
    shape = (len(order), len(training.positives), len(Cs))
    return L1SVMPath(
        Cs=Cs,
        classes=training.classes,
        objective=solved.objective.reshape(shape),
        intercept=solved.intercept.reshape(shape),
        dual_gap=solved.gap.reshape(shape),
        converged=solved.gap.reshape(shape) <= plan.tol,
        used_simplex=solved.used_simplex.reshape(shape),
        n_iter=solved.n_iter.reshape(shape),
        coef=solved.coef.reshape((*shape, training.matrix.n_features)),
        dual=solved.dual.reshape(*shape, -1),
        order=order,
    )
