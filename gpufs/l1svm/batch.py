"""Solving folds × classes × C values within a memory budget, and warning of what failed."""

from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gpufs._utils.arrays import chunks
from gpufs._utils.errors import Option, OptionError, OptionWarning
from gpufs._utils.warnings import warn
from gpufs.l1svm.grid import replace_infinite_Cs, stays_empty
from gpufs.l1svm.options import L1SolverOptions
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.ranking import rank_along_grid, rank_exactly
from gpufs.l1svm.result import L1SVMPath  # pickles of 0.1.0 look for it in this module
from gpufs.l1svm.solution import Solution
from gpufs.l1svm.solvers.interface import bytes_per_group
from gpufs.l1svm.training import TrainingSet
from gpufs.resampling.folds import Resampling

_MOST_DIGITS = 100  # of C in the solvers' units
_DESIGN_BYTES = 100  # for each feature of a fold


def solve_folds(
    options: L1SolverOptions,
    training: TrainingSet,
    data: Resampling,
    Cs: np.ndarray,
    folds: range,
    *,
    exact_order: bool = False,
) -> Iterator[tuple[range, L1SVMPath]]:
    """Yield each run of `folds` with its solutions at `Cs`.

    Features are ranked by their exact order of entry if `exact_order`, and otherwise along `Cs`.
    """
    budget = options.budget
    for run, programs in _runs(options, training, data, len(Cs), folds, budget):
        solved = _solve(options, training, programs, Cs, budget)
        if exact_order:
            order, _ = rank_exactly(options, programs, options.depth, budget)
        else:
            order = rank_along_grid(options, programs, solved, Cs)
        yield run, _as_path(options, training, Cs, solved, order)


def rank_folds(
    options: L1SolverOptions, training: TrainingSet, data: Resampling, n_entries: int, folds: range
) -> Iterator[tuple[range, np.ndarray, np.ndarray]]:
    """Yield each run of folds with its orders and Cs of entry, as `rank_exactly` gives them.

    The paths are walked only until `n_entries` features have entered.
    """
    budget = options.budget
    for run, programs in _runs(options, training, data, 1, folds, budget):
        yield run, *rank_exactly(options, programs, n_entries, budget)


def _runs(
    options: L1SolverOptions,
    training: TrainingSet,
    data: Resampling,
    n_Cs: int,
    folds: range,
    budget: int,
) -> Iterator[tuple[range, Programs]]:
    """Yield runs of folds that fit `budget`, with their programs on the solver's back end."""
    backend = options.backend
    n_samples, n_features = training.matrix.values.shape
    per_fold = _DESIGN_BYTES * n_features
    per_fold += len(training.positives) * bytes_per_group(n_samples, n_features, n_Cs)
    for part in chunks(len(folds), per_fold, 0 if training.fills else budget):
        programs = training.programs(backend, data.trains(folds[part]))
        data.refuse_constant_folds(folds[part], programs.design.varies)
        yield folds[part], programs


def _solve(
    options: L1SolverOptions, training: TrainingSet, programs: Programs, Cs: np.ndarray, budget: int
) -> Solution:
    """Solve every group at each of `Cs`, which may include the hard margin."""
    by_group = np.tile(Cs, (len(programs.folds), 1))
    if np.isinf(by_group).any():
        by_group = replace_infinite_Cs(options, training, programs, by_group)
    if np.log10(by_group.max()) + np.log10(programs.C_scale.max()) > _MOST_DIGITS:
        raise OptionError(
            Option("C", float(by_group.max())),
            " overflows on this X. The hard margin is ",
            Option("C", np.inf),
            ".",
        )
    return options.make_solver(programs).solve(programs, by_group, budget)


def _as_path(
    options: L1SolverOptions,
    training: TrainingSet,
    Cs: np.ndarray,
    solved: Solution,
    order: np.ndarray,
) -> L1SVMPath:
    shape = (len(order), len(training.positives), len(Cs))
    return L1SVMPath(
        Cs=Cs,
        classes=training.classes,
        objective=solved.objective.reshape(shape),
        intercept=solved.intercept.reshape(shape),
        dual_gap=solved.gap.reshape(shape),
        converged=solved.gap.reshape(shape) <= options.tol,
        used_simplex=solved.used_simplex.reshape(shape),
        n_iter=solved.n_iter.reshape(shape),
        coef=solved.coef.reshape((*shape, training.matrix.n_features)),
        dual=solved.dual.reshape(*shape, -1),
        order=order,
    )


def warn_of_faults(options: L1SolverOptions, training: TrainingSet, path: L1SVMPath) -> None:
    """Warn once of problems that did not converge, and of those that can use no feature."""
    warn_if_unconverged(options, path.dual_gap)
    is_suspect = np.asarray(path.converged.all(axis=(0, 2)))
    for fold in range(len(path.order)):
        if is_suspect.any():
            is_suspect &= ~path.active(fold)[1].any(axis=(1, 2))
    if is_suspect.any():
        programs = training.programs_of_all_rows(options.backend)
        warn_of_infinite_C_min(
            training, programs, stays_empty(programs, is_suspect, options.budget)
        )


def warn_if_unconverged(options: L1SolverOptions, gaps: np.ndarray) -> None:
    """Warn if any of the duality `gaps` is above the tolerance, or is NaN."""
    n_failed = np.sum(~(gaps <= options.tol))
    if n_failed:
        warn(
            f"The L1 discriminant did not converge on {n_failed} of {gaps.size} problems: the "
            f"duality gap is as high as {gaps.max():.1e}, against tol={options.tol:g}. "
            f"{options.make_solver().remedy}",
            ConvergenceWarning,
        )


def warn_of_infinite_C_min(training: TrainingSet, programs: Programs, is_empty: np.ndarray) -> None:
    """Warn of the one-against-the-rest problems in `is_empty`, for which w = 0 at every C."""
    if not is_empty.any():
        return
    labels = ", ".join(map(str, training.classes[training.positives[is_empty]]))
    parts: list[str | Option] = [
        f"C_min is infinite for class {labels}: no weights lower the loss of a constant answer, "
        "so w = 0 at every C."
    ]
    if programs.design.backend.to_host(programs.lone_intercept())[is_empty].any():
        parts += [" One class outweighs the other; try ", Option("class_weight", "balanced"), "."]
    warn(OptionWarning(*parts))


def warn_of_empty_folds() -> None:
    """Warn that in some folds no feature enters the path."""
    warn(
        OptionWarning(
            "C_min is infinite in some folds: no feature enters the path there, so their order "
            "means nothing. If one class outweighs the other, try ",
            Option("class_weight", "balanced"),
            ".",
        )
    )
