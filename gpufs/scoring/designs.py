"""What the default models are fitted on, and what they all give.

A *design* is one order of features in one fold, standardised on the fold's training rows. Its
subsets are nested, so the model of each size starts from the weights of the last.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gpufs._utils.arrays import Array
from gpufs._utils.threads import one_blas_thread
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.backends.interface import Backend, FoldRows
from gpufs.inputs.matrix import Matrix
from gpufs.resampling.folds import Resampling

NO_FEATURE = -1  # pads an order that is shorter than the others


class Designs:
    """Design d has the features orders[d] in the fold folds[d]. That is each array's first axis.

    Attributes
    ----------
    train_samples, test_samples : (designs, rows, 1 + depth), on the device
        Ones, and then the standardised features.
    is_train, is_test : (designs, rows), on the host; False where a row only pads
    train_labels, test_labels : (designs, rows), on the host: where in `target` each row's label is
    """

    def __init__(
        self, backend: Backend, data: Resampling, folds: Sequence[int], orders: np.ndarray
    ) -> None:
        self.backend = backend
        self.target = data.target
        train, self.is_train = _padded([data.splits[fold][0] for fold in folds])
        test, self.is_test = _padded([data.splits[fold][1] for fold in folds])
        self.train_labels = data.sources_of_labels(folds, train)
        self.test_labels = data.sources_of_labels(folds, test)
        self.train_samples, self.test_samples = _standardized(
            backend, data.matrix, orders, train, self.is_train, test
        )


class ScoringModels(ABC):
    """The linear models of some designs. Arrays are on the device.

    Attributes
    ----------
    weights : (designs, problems, 1 + depth); only more than two classes make several problems
    offsets : (designs, problems): added to w·z; −inf for a class that the training rows lack
    solved : (designs, problems): whether every fit so far has reached its optimum
    """

    def __init__(self, designs: Designs, offsets: np.ndarray) -> None:
        xp = designs.backend.xp
        self.designs = designs
        self.weights = xp.zeros((*offsets.shape, designs.train_samples.shape[2]))
        self.offsets = designs.backend.to_device(offsets)
        self.solved = xp.ones(offsets.shape, bool)

    @abstractmethod
    def _fit(self, size: int) -> Array:
        """Fit on more features than the last time, and return whether each problem was solved."""

    def fit_each(self, sizes: np.ndarray) -> Iterator[int]:
        """Fit on each of the ascending numbers of features in turn, and yield that number."""
        for size in sizes.tolist():
            with one_blas_thread:
                self.solved &= self._fit(size)
            yield size

    def decisions(self) -> Array:
        """Return the decision values of the last fit: (designs, test rows, problems)."""
        with one_blas_thread:
            return self.designs.test_samples @ self.weights.mT + self.offsets[:, None]


def warn_unless_solved(solved: Array) -> None:
    if not to_host(solved).all():
        warn("The scoring model did not reach its optimum in every fit.", ConvergenceWarning)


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
    own_rows = np.arange(train.size, dtype=np.int32).reshape(train.shape)
    sizes = is_train.sum(axis=1)
    unpadded = [rows[:size] for rows, size in zip(own_rows, sizes, strict=True)]
    folds = FoldRows(to_device(own_rows), to_device(sizes.astype(np.int32)), unpadded)
    summary = backend.summarize(parts[0].reshape(train.size, -1), folds, 1)

    half_low = summary.distinct / 2
    varies = (summary.deviation > 0) & to_device(with_room_for_ones != NO_FEATURE)
    varies = varies[:, None]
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
