"""The public functions of the L1 discriminant."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gpufs import backends
from gpufs._utils import counters, memory
from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import check_boolean
from gpufs._utils.pickles import Versioned
from gpufs.l1svm import grid
from gpufs.l1svm.batch import solve_folds, warn_of_faults, warn_of_infinite_C_min
from gpufs.l1svm.grid import find_bounds, is_separable
from gpufs.l1svm.options import L1ModelOptions, L1SolverOptions
from gpufs.l1svm.result import L1SVMPath, join
from gpufs.l1svm.training import TrainingSet
from gpufs.resampling.folds import Resampling
from gpufs.resampling.workers import map_folds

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
    rank_by: str = "entry",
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
    Cs : int, "breakpoints", float or array
        An int asks for that many values, geometric from 1.01·C_min to 1.01·C_max on all the rows.
        "breakpoints" asks for the exact path of two classes. Otherwise the values, which keep their
        order, and along which features are then ranked. `inf` is the hard margin.
    cv : int, splitter, iterable of splits, or None
        As in scikit-learn, but None is one fold of all the rows.
    groups : array of shape (n_samples,), for the splitter
    depth : int or None
        How many features `order` lists. None lists all.
    n_jobs, progress
        As in `qpfs_path`.
    solver, loss, fit_intercept, standardize, impute, class_weight
    finish, rank_by, tol, max_iter, memory_limit
        As in `L1SVC`.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.make_microarray(40, 200, n_classes=2)
    >>> path = gpufs.l1svm_path(X, y, 10, standardize=True)
    >>> path.coef.shape, bool(path.converged.all())
    ((1, 1, 10, 200), True)
    """
    options = L1SolverOptions(
        solver=solver,
        finish=finish,
        tol=tol,
        max_iter=max_iter,
        depth=depth,
        memory_limit=memory_limit,
        rank_by=rank_by,
    )
    wanted = grid.check_Cs(Cs, may_be_breakpoints=True)
    at_breakpoints = isinstance(wanted, str)
    if at_breakpoints and cv is not None:
        raise OptionError(Option("Cs", wanted), " takes no cv, since each fold has its own.")
    if at_breakpoints and solver not in ("auto", "parametric"):
        # Two vertices are optimal at a breakpoint, and only the walk knows which comes after it.
        raise OptionError(Option("Cs", wanted), " needs ", Option("solver", "parametric"), ".")
    model = L1ModelOptions(
        loss=loss,
        fit_intercept=fit_intercept,
        standardize=standardize,
        impute=impute,
        class_weight=class_weight,
    )
    training = TrainingSet.check(model, X, y, groups=groups)
    data = Resampling.split(cv, training.matrix, training.samples)
    with counters.shown(check_boolean("progress", progress)):
        values = grid.make_grid(options, training, wanted)
        exact_order = not isinstance(wanted, np.ndarray)
        job = partial(solve_folds, options, training, data, values, exact_order=exact_order)
        path = join(list(map_folds(job, len(data.splits), n_jobs, progress)))
    warn_of_faults(options, training, path)
    return replace(path, splits=data.splits, at_breakpoints=at_breakpoints)


@dataclass(frozen=True, eq=False)
class L1SVMBounds(Versioned):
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

    Examples
    --------
    >>> import gpufs
    >>> gpufs.l1svm_bounds([[-2.0], [-1.0], [1.0], [2.0]], [0, 0, 1, 1]).centroid
    array([[6.]])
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

    The bounds come from the exact path. The paper's 1 / max|kⱼ| equals C_min only without an
    intercept, or when the classes weigh the same.

    Examples
    --------
    >>> import gpufs
    >>> bounds = gpufs.l1svm_bounds([[-2.0], [-1.0], [1.0], [2.0]], [0, 0, 1, 1])
    >>> bounds.C_min.round(3), bounds.C_max.round(3), bounds.separable
    (array([0.167]), array([0.5]), array([ True]))
    """
    model = L1ModelOptions(
        loss=loss,
        fit_intercept=fit_intercept,
        standardize=standardize,
        impute=impute,
        class_weight=class_weight,
    )
    training = TrainingSet.check(model, X, y)
    backend = backends.current()
    budget = min(memory.budget(None, backend), backend.BATCH_BYTES)
    programs = training.programs_of_all_rows(backend)
    bounds = find_bounds(programs, budget)
    warn_of_infinite_C_min(training, programs, np.isinf(bounds.C_min))

    design, weighted = programs.design, programs.saturated()
    blocks = design.correlations(programs.folds, weighted)
    centroid = np.concatenate([backend.to_host(products[:, 0]) for _, products in blocks], axis=1)
    if not standardize:
        centroid = centroid * design.scale + backend.to_host(weighted.sum(axis=2)) * design.offset
    return L1SVMBounds(
        C_min=bounds.C_min,
        C_max=bounds.C_max,
        centroid=centroid,
        separable=is_separable(programs, bounds, budget),
        classes=training.classes,
    )
