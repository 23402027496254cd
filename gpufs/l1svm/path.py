"""The public functions of the L1 discriminant."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gpufs.folds import Resampling
from gpufs.l1svm import grid
from gpufs.l1svm.batch import L1SVMPath, Plan, join, solve_folds, warn_of_faults
from gpufs.l1svm.model import Model
from gpufs.sweep import sweep

__all__ = ["L1SVMBounds", "L1SVMPath", "l1svm_bounds", "l1svm_path"]


def l1svm_path(
    X: Any,
    y: Any,
    Cs: Any = 30,
    *,
    cv: Any = None,
    groups: Any = None,
    solver: str = "auto",
    loss: str = "hinge",
    fit_intercept: bool = True,
    standardize: bool = False,
    impute: bool = False,
    class_weight: Any = None,
    finish: bool = True,
    depth: int | None = None,
    tol: float = 1e-7,
    max_iter: int | None = None,
    memory_limit: int | str | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> L1SVMPath:
    """Solve the L1 discriminant for every fold, class and C, on each fold's training rows.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    Cs : int, float or array
        An int asks for that many values, geometric from 1.01·C_min to 1.01·C_max on all the rows.
        Otherwise the values, which keep their order. `inf` is the hard margin.
    cv : int, splitter, iterable of splits, or None
        As in scikit-learn, but None is one fold of all the rows.
    groups : array of shape (n_samples,), for the splitter
    depth : int or None
        How many features `order` lists. None lists all.
    n_jobs, progress
        As in `qpfs_path`.
    solver, loss, fit_intercept, standardize, impute, class_weight
    finish, tol, max_iter, memory_limit
        As in `L1SVC`.
    """
    plan = Plan(solver, finish, tol, max_iter, depth, memory_limit)
    wanted = grid.check_Cs("Cs", Cs)
    study = Model(loss, fit_intercept, standardize, impute, class_weight).check(X, y)
    data = Resampling.by(cv, study.matrix, study.target, groups)
    job = partial(solve_folds, plan, study, data, grid.make_grid(study, wanted))
    path = join(list(sweep(job, len(data.splits), n_jobs, progress)))
    warn_of_faults(plan, study, path)
    return replace(path, splits=data.splits)


@dataclass(frozen=True, eq=False)
class L1SVMBounds:
    """Where C matters, for each one-against-the-rest problem.

    Attributes
    ----------
    C_min, C_max : arrays of shape (problems,)
        w = 0 below C_min, and w stops changing above C_max. Both are infinite if w is always 0.
    centroid : array of shape (problems, features)
        The paper's kⱼ = Σᵢ yᵢ·xᵢⱼ, with rows weighted by class, and after any standardising.
    separable : array of shape (problems,)
        Whether the loss is zero above C_max, so that C=inf has a solution.
    classes : 1-D array
    """

    C_min: np.ndarray
    C_max: np.ndarray
    centroid: np.ndarray
    separable: np.ndarray
    classes: np.ndarray


def l1svm_bounds(
    X: Any,
    y: Any,
    *,
    loss: str = "hinge",
    fit_intercept: bool = True,
    standardize: bool = False,
    impute: bool = False,
    class_weight: Any = None,
) -> L1SVMBounds:
    """Compute C_min, C_max and the centroid term. The options are those of `L1SVC`.

    The bounds come from linear programs. The paper's 1 / max|kⱼ| equals C_min only without an
    intercept, or when the classes weigh the same.
    """
    study = Model(loss, fit_intercept, standardize, impute, class_weight).check(X, y)
    programs = grid.all_rows(study)
    ends = grid.find_breakpoints(programs)
    C_min = np.array([end.C_min for end in ends])
    grid.warn_of_infinite_C_min(study, programs, np.flatnonzero(np.isinf(C_min)).tolist())

    design, weighted = programs.design, programs.saturated()
    blocks = design.correlations(programs.folds, weighted)
    centroid = np.concatenate([products[:, 0] for _, products in blocks], axis=1)
    if not standardize:
        centroid = centroid * design.scale + weighted.sum(axis=2) * design.offset
    return L1SVMBounds(
        C_min=C_min,
        C_max=np.array([end.C_max for end in ends]),
        centroid=centroid,
        separable=np.array([end.separable for end in ends]),
        classes=study.classes,
    )
