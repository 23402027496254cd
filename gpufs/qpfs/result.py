"""The QPFS path as users get it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from gpufs._utils.arrays import active_columns, join_sparse
from gpufs._utils.options import check_integer
from gpufs._utils.pickles import Versioned
from gpufs.resampling.splits import Split


@dataclass(frozen=True, eq=False)
class QPFSPath(Versioned):
    """Solutions for every fold and θ, on the host. Axes of length one are kept.

    Attributes
    ----------
    thetas, objective : arrays of shape (folds, thetas)
    kkt_violation : array of shape (folds, thetas)
        The certificate: the support's greatest gradient, minus the least gradient of any feature.
    n_iter : array of shape (folds, thetas)
        SMO steps.
    converged : array of shape (folds, thetas)
        Whether the certificate is within `tol`.
    order : array of shape (folds, thetas, depth)
        Column indices, best first.
    weights : scipy.sparse.coo_array of shape (folds, thetas, features)
    splits : tuple of (training rows, test rows), one for each fold; empty from `solve_qpfs`

    Examples
    --------
    >>> import numpy as np, gpufs
    >>> path = gpufs.solve_qpfs(np.eye(3), [0.5, 0.0, 0.3], theta=[0.5, 1.0])
    >>> path.n_active
    array([[3, 1]])
    """

    thetas: np.ndarray
    objective: np.ndarray
    kkt_violation: np.ndarray
    n_iter: np.ndarray
    converged: np.ndarray
    order: np.ndarray
    weights: sparse.coo_array
    splits: tuple[Split, ...] = ()

    def active(self, fold: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Return the features that have weight at any θ of a fold, and their dense weights.

        The features ascend, and the weights are (thetas, those features).
        """
        return active_columns(self.weights, check_integer("fold", fold, 0, len(self.order) - 1))

    @property
    def n_active(self) -> np.ndarray:
        """How many features have weight: (folds, thetas)."""
        by_fold = (self.active(fold)[1] for fold in range(len(self.order)))
        return np.array([np.count_nonzero(weights, axis=1) for weights in by_fold])


def join(paths: Sequence[QPFSPath], axis: int) -> QPFSPath:
    """Concatenate paths along the folds (axis 0) or the θ values (axis 1)."""
    dense = ("thetas", "objective", "kkt_violation", "n_iter", "converged", "order")
    joined: Any = {name: np.concatenate([getattr(p, name) for p in paths], axis) for name in dense}
    return replace(paths[0], **joined, weights=join_sparse([p.weights for p in paths], axis))
