"""Data with its cross-validation splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpufs._utils.warnings import warn
from gpufs.backends.interface import Backend, FoldRows
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes, Survival, Target
from gpufs.resampling.splits import Split, make_splits


@dataclass(frozen=True)
class Resampling:
    """X, the samples and their splits: all the data that a worker needs for any fold."""

    matrix: Matrix
    samples: Samples
    splits: tuple[Split, ...]
    # In a permutation test, row i has the label of row permutations[fold][i].
    permutations: tuple[np.ndarray, ...] | None = None

    @classmethod
    def all_rows(cls, matrix: Matrix, samples: Samples) -> Self:
        """Make one fold that trains on all the rows."""
        rows = np.arange(matrix.n_samples)
        return cls(matrix, samples, splits=((rows, rows[:0]),))

    @classmethod
    def split(cls, cv: Any, matrix: Matrix, samples: Samples) -> Self:
        """Split by anything that scikit-learn's `cv` takes. None is one fold of all the rows."""
        if cv is not None:
            return cls(matrix, samples, splits=make_splits(cv, samples))
        if samples.groups is not None:
            raise ValueError("groups has no effect without cv. Pass a splitter such as GroupKFold.")
        return cls.all_rows(matrix, samples)

    @property
    def target(self) -> Target:
        return self.samples.target

    def trains(self, folds: range) -> list[np.ndarray]:
        """Return the training rows of each of `folds`."""
        return [self.splits[fold][0] for fold in folds]

    def samples_in(self, fold: int) -> Samples:
        """Return all the samples, with the labels that they have in a fold."""
        if self.permutations is None:
            return self.samples
        return replace(self.samples, target=self.target.take(self.permutations[fold]))

    @property
    def tests_lone_classes(self) -> bool:
        """Whether most folds test only one class, as in leave-one-out."""
        is_lone = [np.ptp(self.target.values[test]) == 0 for _, test in self.splits]
        return isinstance(self.target, Classes) and bool(np.mean(is_lone) > 0.5)

    def training_samples(self, fold: int) -> Samples:
        return self.samples_in(fold).take(self.splits[fold][0])

    def test_samples(self, fold: int) -> Samples:
        return self.samples_in(fold).take(self.splits[fold][1])

    def training_targets(self, folds: range) -> list[Target]:
        return [self.samples_in(fold).target.take(self.splits[fold][0]) for fold in folds]

    def sources_of_labels(self, folds: Sequence[int], rows: np.ndarray) -> np.ndarray:
        """Return where in `target` the labels of rows[k] are, in each fold folds[k]."""
        if self.permutations is None:
            return rows
        return np.array([self.permutations[f][own] for f, own in zip(folds, rows, strict=True)])

    def refuse_constant_folds(self, folds: range, varies: np.ndarray) -> None:
        """Raise if no feature varies in one of `folds`. `varies` is (folds, features)."""
        for fold, its_features in zip(folds, varies, strict=True):
            if not its_features.any():
                where = f" in the training rows of fold {fold}" if len(self.splits) > 1 else ""
                raise ValueError(f"No column of X varies{where}, so there is nothing to select.")

    def for_scoring(self) -> Self:
        """Require test rows, and leave out the folds whose survival times cannot be compared."""
        for fold, (_, test) in enumerate(self.splits):
            if len(test) == 0:
                raise ValueError(f"Fold {fold} of cv has no test rows, so it cannot be scored.")
        target = self.target
        if not isinstance(target, Survival):
            return self
        usable = tuple(split for split in self.splits if target.take(split[1]).has_comparable_pair)
        cause = "no sample outlasts an event among the test rows. Use fewer, larger folds."
        if not usable:
            raise ValueError(f"No fold of cv can be scored, since {cause}")
        if len(usable) < len(self.splits):
            n_left_out = len(self.splits) - len(usable)
            warn(f"{n_left_out} of {len(self.splits)} folds are left out, since {cause}")
        return replace(self, splits=usable)


def fold_rows(backend: Backend, trains: Sequence[np.ndarray]) -> FoldRows:
    """Put the training rows of some folds on the device, padded to one length."""
    sizes = np.array([len(train) for train in trains], np.int32)
    rows = np.zeros((len(trains), sizes.max()), np.int32)
    for padded, train in zip(rows, trains, strict=True):
        padded[: len(train)] = train
    return FoldRows(backend.to_device(rows), backend.to_device(sizes), trains)
