"""The default model, fitted exactly on the leading features of many orders at once.

It is the QPFS papers' one: standardise, then a linear SVM with the squared hinge and C = 1, one
class against the rest. As in LIBLINEAR, the intercept is the weight of a column of ones, and is
penalised. Measurements get ridge regression with a penalty of 1 and a free intercept.

A *design* is one order of features in one fold. Its subsets are nested, so each size starts from
the weights of the last, and adds only its new columns to the Gram matrix that all classes share.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gpufs._utils.arrays import Array
from gpufs._utils.threads import one_blas_thread
from gpufs.backends.interface import Backend, FoldRows, LinearProblems
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes, Target
from gpufs.resampling.splits import Split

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


class LinearModels:
    """The models of some designs. Arrays are on the device, and their first axis is the design.

    Attributes
    ----------
    test_samples : (designs, test rows, 1 + depth): ones, and then the standardised features
    test_targets : (designs, test rows): class numbers, or measurements
    is_test : (designs, test rows); False where a row only pads
    weights : (designs, problems, 1 + depth); two classes make one problem
    offsets : (designs, problems): added to w·z; −inf for a class that the training rows lack
    solved : (designs, problems): whether every fit so far has reached its optimum
    """

    def __init__(
        self,
        backend: Backend,
        matrix: Matrix,
        target: Target,
        splits: Sequence[Split],
        orders: np.ndarray,
        balance_classes: bool,
    ) -> None:
        """Design d has the rows splits[d] and the features orders[d]."""
        xp, to_device = backend.xp, backend.to_device
        self.backend = backend
        train, is_train = _padded([split[0] for split in splits])
        test, is_test = _padded([split[1] for split in splits])
        samples, self.test_samples = _standardized(backend, matrix, orders, train, is_train, test)
        self.test_targets, self.is_test = to_device(target.values[test]), to_device(is_test)

        y = target.values[train]
        if isinstance(target, Classes):
            n_classes = len(target.classes)
            targets, costs, offsets = _class_problems(y, is_train, n_classes, balance_classes)
        else:
            targets, costs, offsets = _regression_problems(y, is_train)
        n_designs, n_samples, width = samples.shape
        is_tall = n_samples > _TALL * width
        self._problems = LinearProblems(
            samples=samples,
            gram=None if is_tall else xp.zeros((n_designs, n_samples, n_samples)),
            targets=to_device(targets),
            costs=to_device(costs),
            hinge=isinstance(target, Classes),
        )
        self.weights = xp.zeros((*offsets.shape, width))
        self.offsets, self.solved = to_device(offsets), xp.ones(offsets.shape, bool)

    def fit_each(self, sizes: np.ndarray) -> Iterator[int]:
        """Fit on each of the ascending numbers of features in turn, and yield that number."""
        samples, gram, n_used = self._problems.samples, self._problems.gram, 0
        for size in sizes.tolist():
            with one_blas_thread:
                if gram is not None:
                    added = samples[:, :, n_used : size + 1]
                    gram += added @ added.mT
                n_used = size + 1
                self.solved &= self.backend.fit_linear(self._problems, n_used, self.weights)
            yield size

    def decisions(self) -> Array:
        """Return the decision values of the last fit: (designs, test rows, problems)."""
        with one_blas_thread:
            return self.test_samples @ self.weights.mT + self.offsets[:, None]


def _padded(row_lists: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Stack lists of rows, each padded with its own first row, and mark the true entries."""
    lengths = np.array([len(rows) for rows in row_lists])
    is_true = np.arange(lengths.max()) < lengths[:, None]
    stacked = np.zeros(is_true.shape, np.int64)
    stacked[is_true] = np.concatenate(row_lists)
    return np.where(is_true, stacked, stacked[:, :1]), is_true


def _standardized(
    backend: Backend,
    matrix: Matrix,
    orders: np.ndarray,
    train: np.ndarray,
    is_train: np.ndarray,
    test: np.ndarray,
) -> list[Array]:
    """Return the training and the test samples, scaled by the former: (designs, rows, 1 + depth).

    A missing value takes the mean, and a column that is constant in training becomes zero.
    """
    xp, to_device = backend.xp, backend.to_device
    is_used = np.zeros(matrix.n_features, bool)
    is_used[orders] = True
    values = matrix.read(backend, np.flatnonzero(is_used), exact=False)
    with_room_for_ones = np.column_stack([orders[:, 0], orders])
    columns = to_device((np.cumsum(is_used) - 1)[with_room_for_ones])[:, None]
    parts = [values[to_device(rows)[:, :, None], columns] for rows in (train, test)]

    # Stacked on each other, the designs are the folds of one matrix.
    own_rows, sizes = (
        np.arange(train.size, dtype=np.int32).reshape(train.shape),
        is_train.sum(axis=1),
    )
    unpadded = [rows[:size] for rows, size in zip(own_rows, sizes, strict=True)]
    folds = FoldRows(to_device(own_rows), to_device(sizes.astype(np.int32)), unpadded)
    summary = backend.summarize(parts[0].reshape(train.size, -1), folds, 1)

    half_low, varies = summary.distinct / 2, summary.deviation[:, None] > 0
    half_range = xp.where(varies, summary.greatest[:, None] / 2 - half_low, np.nan)
    for part in parts:  # NaN marks all that will become zero
        part /= 2
        part -= half_low
        part /= half_range
        part -= summary.mean[:, None]
        part /= summary.deviation[:, None]
        xp.copyto(part, 0.0, where=xp.isnan(part))
        part[:, :, 0] = 1.0
    return parts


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
