"""The L1 path as users get it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import sparse

from gpufs._utils.arrays import active_columns, join_sparse
from gpufs._utils.options import check_integer
from gpufs._utils.pickles import Versioned
from gpufs.resampling.splits import Split


@dataclass(frozen=True, eq=False)
class L1SVMPath(Versioned):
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
    at_breakpoints : bool
        Whether `Cs` are all the breakpoints. Each solution then holds from its C up to the next.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.make_microarray(40, 200, n_classes=3)
    >>> path = gpufs.l1svm_path(X, y, [0.1, 1.0], cv=5)
    >>> features, coef = path.active(fold=0)
    >>> coef.shape == (3, 2, len(features))
    True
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
    at_breakpoints: bool = False

    def active(self, fold: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return the features that have weight anywhere in a fold, and their dense coefficients.

        The features ascend, and the coefficients are (problems, Cs, those features).
        """
        return active_columns(self.coef, check_integer("fold", fold, 0, len(self.order) - 1))

    @property
    def n_active(self) -> np.ndarray:
        """How many features have weight in any class: (folds, Cs)."""
        by_fold = (self.active(fold)[1] for fold in range(len(self.order)))
        return np.array([coef.any(axis=0).sum(axis=1) for coef in by_fold])


def join(paths: Sequence[L1SVMPath]) -> L1SVMPath:
    """Concatenate paths along the folds."""
    shared = {"Cs", "classes", "splits", "at_breakpoints"}
    dense = {field.name for field in fields(L1SVMPath)} - shared - {"coef"}
    joined: Any = {name: np.concatenate([getattr(p, name) for p in paths]) for name in dense}
    return replace(paths[0], **joined, coef=join_sparse([p.coef for p in paths], axis=0))
