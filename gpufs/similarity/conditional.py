"""What two features share about the target: I(i; j) − I(i; j | y), which JMI and CMIM are made of.

It is negative where two features tell more together than apart. I(i; j | y) is the information
within each class, weighted by its share. The classes of all folds are packed as so many folds of
their own, with their fold's cuts, so one call serves them all. The levels of a binned target are
its classes.

Lists of levels are not split by class. There I(i; j | y) = I(i, y; j) − I(y; j), by the chain rule.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpufs.backends.interface import Array, FoldRows
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes, Target
from gpufs.resampling.folds import fold_rows
from gpufs.similarity import planes
from gpufs.similarity.binning import Binning
from gpufs.similarity.information import Information, Relabeled
from gpufs.similarity.levels import is_listed
from gpufs.similarity.listed import ListedLevels
from gpufs.similarity.sparse_folds import bytes_of_rows


def bytes_per_feature(matrix: Matrix, target: Target, binning: Binning) -> int:
    """Bound the size of a feature's planes, and of its entry in a row, for one fold's classes."""
    if is_listed(matrix):
        return 24 + bytes_of_rows(matrix)
    n_classes, largest = max(binning.n_bins, 3), matrix.n_samples
    if isinstance(target, Classes):
        n_classes, largest = len(target.classes), int(target.sizes.max())
    return n_classes * (planes.bytes_per_feature(largest, binning.most_levels(matrix)) + 24)


class SharedInformation:
    def __init__(
        self, information: Information | Relabeled, matrix: Matrix, binning: Binning
    ) -> None:
        backend = information.backend
        self._information = information
        labels = planes.levels_of_planes(backend, information.target_planes)[:, :, 0]
        self._rows_within: Callable[[Array], Array]
        if isinstance(information.levels, ListedLevels):
            self._rows_within = partial(
                _by_chain_rule, information.levels, labels, information.relevance
            )
            return
        classes, shares = _split_by_class(information, labels)
        of_classes = planes.feature_planes(backend, matrix, information.folds, binning, classes)
        self._rows_within = backend.information_within(of_classes, backend.to_device(shares))

    def rows(self, features: Array) -> Array:
        """Return what each fold's one feature (folds, 1) shares with all: (folds, 1, features)."""
        rows = self._information.rows(features)
        rows -= self._rows_within(features)
        return rows


def _by_chain_rule(
    levels: ListedLevels, labels: np.ndarray, relevance: Array, features: Array
) -> Array:
    """`labels` is (folds, samples). The folds may be so many targets of one fold of `levels`."""
    n_binned, n_levels, _ = levels.counts.shape
    labels = labels.reshape(n_binned, -1, labels.shape[1]).mT
    pairs = labels * n_levels + levels.levels_of(features.reshape(n_binned, -1))
    return levels.information_with_levels(pairs).reshape(len(features), 1, -1) - relevance[:, None]


def _split_by_class(
    information: Information | Relabeled, labels: np.ndarray
) -> tuple[FoldRows, np.ndarray]:
    """Return each class's places among all folds' padded rows, and its share (folds, classes)."""
    backend = information.backend
    n_folds, n_rows = labels.shape
    is_member = labels[:, None] == np.unique(labels)[:, None]
    is_member &= np.arange(n_rows) < information.n_rows[:, None, None]
    is_member = is_member[:, is_member.any(axis=(0, 2))]
    sizes = is_member.sum(axis=2)
    places = [
        fold * n_rows + np.flatnonzero(rows) if rows.any() else np.zeros(1, np.intp)  # no share
        for fold in range(n_folds)
        for rows in is_member[fold]
    ]
    return fold_rows(backend, places), sizes / sizes.sum(axis=1, keepdims=True)
