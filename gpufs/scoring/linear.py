"""The default model, fitted exactly on the leading features of many orders at once.

It is the QPFS papers' one: standardise, then a linear SVM with the squared hinge and C = 1, one
class against the rest. As in LIBLINEAR, the intercept is the weight of a column of ones, and is
penalised. Measurements get ridge regression with a penalty of 1 and a free intercept.

Each size adds only its new columns to the Gram matrix that all classes share.
"""

import numpy as np

from gpufs._utils.arrays import Array
from gpufs.backends.interface import LinearProblems
from gpufs.inputs.target import Classes, Target
from gpufs.scoring.designs import Designs, ScoringModels

_RIDGE_COST = 0.5  # ½‖w‖² + ½·Σ(y − w·z)² has the optimum of Ridge(alpha=1)
_TALL = 2  # samples for each column, above which the samples' side is rarely the smaller


def bytes_per_design(target: Target, depth: int) -> int:
    """Bound the working memory that one design of `depth` features needs."""
    n_samples, width = len(target.values), depth + 1
    n_problems = len(target.classes) if isinstance(target, Classes) else 1
    smaller_side = min(n_samples, width)
    gram = 2 * min(n_samples, _TALL * width) ** 2
    per_problem = smaller_side**2 // 2 + 6 * n_samples + 2 * width
    return 8 * (3 * n_samples * width + gram + n_problems * per_problem)


class LinearModels(ScoringModels):
    def __init__(self, designs: Designs, balance_classes: bool) -> None:
        backend = designs.backend
        target = designs.target
        y = target.values[designs.train_labels]
        if isinstance(target, Classes):
            targets, costs, offsets = _class_problems(
                y, designs.is_train, len(target.classes), balance_classes
            )
        else:
            targets, costs, offsets = _regression_problems(y, designs.is_train)
        super().__init__(designs, offsets)

        n_designs, n_samples, width = designs.train_samples.shape
        is_tall = n_samples > _TALL * width
        self._problems = LinearProblems(
            samples=designs.train_samples,
            gram=None if is_tall else backend.xp.zeros((n_designs, n_samples, n_samples)),
            targets=backend.to_device(targets),
            costs=backend.to_device(costs),
            hinge=isinstance(target, Classes),
        )
        self._n_used = 0

    def _fit(self, size: int) -> Array:
        if (gram := self._problems.gram) is not None:
            added = self._problems.samples[:, :, self._n_used : size + 1]
            gram += added @ added.mT
        self._n_used = size + 1
        return self.designs.backend.fit_linear(self._problems, self._n_used, self.weights)


def _regression_problems(
    y: np.ndarray, is_train: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return targets, costs and offsets. With y centred like the features, w needs no intercept."""
    means = np.mean(y, axis=1, where=is_train, keepdims=True)
    return (y - means)[:, None], _RIDGE_COST * is_train, means


def _class_problems(
    y: np.ndarray, is_train: np.ndarray, n_classes: int, balance_classes: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return targets, costs and offsets. Balancing gives every class the same total cost."""
    is_member = y[:, None] == np.arange(n_classes)[:, None]  # (designs, classes, rows)
    counts = (is_member & is_train[:, None]).sum(axis=2)
    costs = is_train.astype(np.float64)
    if balance_classes:
        mean_count = np.mean(counts, axis=1, where=counts > 0, keepdims=True)
        costs *= mean_count / np.take_along_axis(counts, y, axis=1)
    positives = slice(1, 2) if n_classes == 2 else slice(None)
    offsets = np.where(counts[:, positives] > 0, 0.0, -np.inf)
    return np.where(is_member[:, positives], 1.0, -1.0), costs, offsets
