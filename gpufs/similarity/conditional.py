"""What two features share about the target: I(i; j) − I(i; j | y), which JMI and CMIM are made of.

It is negative where two features tell more together than apart. I(i; j | y) is the information
within each class, weighted by its share. The classes of all folds are packed as so many folds of
their own, with their fold's cuts, so one call serves them all. The levels of a binned target are
its classes.
"""

import numpy as np

from gpufs.backends.interface import Array, FoldRows
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes, Target
from gpufs.resampling.folds import fold_rows
from gpufs.similarity import planes
from gpufs.similarity.binning import Binning
from gpufs.similarity.information import Information, Relabeled


def bytes_per_feature(matrix: Matrix, target: Target, binning: Binning) -> int:
    """Bound the size of a feature's planes, and of its entry in a row, for one fold's classes."""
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
        classes, shares = _split_by_class(information)
        of_classes = planes.feature_planes(backend, matrix, information.folds, binning, classes)
        self._rows_within = backend.information_within(of_classes, backend.to_device(shares))

    def rows(self, features: Array) -> Array:
        """Return what each fold's one feature (folds, 1) shares with all: (folds, 1, features)."""
        rows = self._information.rows(features)
        rows -= self._rows_within(features)
        return rows


def _split_by_class(information: Information | Relabeled) -> tuple[FoldRows, np.ndarray]:
    """Return each class's places among all folds' padded rows, and its share (folds, classes)."""
    backend = information.backend
    n_folds, n_rows = information.folds.rows.shape
    words = np.ascontiguousarray(backend.to_host(information.target_planes.bits)[..., 0])
    is_member = np.unpackbits(words.view(np.uint8), axis=2, count=n_rows, bitorder="little")
    is_member = is_member[:, is_member.any(axis=(0, 2))]
    sizes = is_member.sum(axis=2)
    places = [
        fold * n_rows + np.flatnonzero(rows) if rows.any() else np.zeros(1, np.intp)  # no share
        for fold in range(n_folds)
        for rows in is_member[fold]
    ]
    return fold_rows(backend, places), sizes / sizes.sum(axis=1, keepdims=True)
