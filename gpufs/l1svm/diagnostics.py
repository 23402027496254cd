"""Warnings about a solved path."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gpufs._utils.errors import Option, OptionWarning
from gpufs._utils.warnings import warn
from gpufs.l1svm.bounds import stays_empty
from gpufs.l1svm.plan import Plan
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.result import L1SVMPath
from gpufs.l1svm.training import TrainingSet


def warn_of_faults(plan: Plan, training: TrainingSet, path: L1SVMPath) -> None:
    """Warn once of problems that did not converge, and of those that can use no feature."""
    warn_if_unconverged(plan, path.dual_gap)
    is_suspect = np.asarray(path.converged.all(axis=(0, 2)))
    for fold in range(len(path.order)):
        if is_suspect.any():
            is_suspect &= ~path.active(fold)[1].any(axis=(1, 2))
    if is_suspect.any():
        programs = training.programs_of_all_rows(plan.backend)
        warn_of_infinite_C_min(training, programs, stays_empty(programs, is_suspect, plan.budget))


def warn_if_unconverged(plan: Plan, gaps: np.ndarray) -> None:
    n_failed = np.sum(~(gaps <= plan.tol))
    if n_failed:
        warn(
            f"The L1 discriminant did not converge on {n_failed} of {gaps.size} problems: the "
            f"duality gap is as high as {gaps.max():.1e}, against tol={plan.tol:g}. "
            f"{plan.make_solver().remedy}",
            ConvergenceWarning,
        )


def warn_of_infinite_C_min(training: TrainingSet, programs: Programs, is_empty: np.ndarray) -> None:
    """Name the one-against-the-rest problems for which w = 0 at every C."""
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
    warn(
        OptionWarning(
            "C_min is infinite in some folds: no feature enters the path there, so their order "
            "means nothing. If one class outweighs the other, try ",
            Option("class_weight", "balanced"),
            ".",
        )
    )
