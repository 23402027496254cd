"""Who competes at the jobs of the L1 discriminant."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.preprocessing import scale

import gpufs
from benchmarks import baselines
from benchmarks.contenders import Answer, Contenders, Study, ours
from benchmarks.jobs import paper_splits


def _path(X: Any, y: np.ndarray, **options: Any) -> Answer:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "C_min is infinite")
        path = gpufs.l1svm_path(X, y, depth=1, **options)
    remark = f"gap {path.dual_gap.max():.0e}; {path.used_simplex.mean():.0%} by simplex"
    return Answer("objective", path.objective.ravel(), remark=remark)


def l1_path(study: Study) -> Contenders:
    """The commonest class against the rest, standardised, over the automatic grid of 30."""
    X, y = scale(study.X), study.y == np.bincount(study.y).argmax()
    Cs = gpufs.l1svm_path(X, y).Cs
    study = Study.of(X, y)
    by_linprog = partial(baselines.l1_objectives_by_linprog, X, 2.0 * y - 1, Cs)
    yield "simplex", partial(_path, X, y, solver="simplex")
    yield from ours(
        "parametric", partial(_path, solver="parametric"), study, "numpy", "numba", "cupy"
    )
    yield "linprog, given the grid", lambda: Answer("objective", by_linprog())
    yield from ours("admm, given the grid", partial(_path, Cs=Cs, solver="admm"), study)
    yield from ours(
        "subgradient, given the grid", partial(_path, Cs=Cs, solver="subgradient"), study
    )


def _solvers(study: Study, *, with_admm: bool = False, **options: Any) -> Contenders:
    job = partial(_path, standardize=True, **options)
    yield "simplex", partial(job, study.X, study.y, solver="simplex")
    yield from ours("parametric", partial(job, solver="parametric"), study)
    if with_admm:
        yield from ours("admm", partial(job, solver="admm"), study, "cupy")


def l1_classes(study: Study) -> Contenders:
    """Every class, over the automatic grid of 30."""
    return _solvers(study)


def l1_tall(study: Study) -> Contenders:
    """Ten values of C up to 0.1, where hundreds of features have weight."""
    return _solvers(study, Cs=np.geomspace(0.002, 0.1, 10))


def l1_sweep(study: Study) -> Contenders:
    """Every class, 30 values of C and 10 folds."""
    return _solvers(
        study, with_admm=True, Cs=np.geomspace(0.02, 1, 30), cv=paper_splits(study.y, 10)
    )
