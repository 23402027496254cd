"""Data with its cross-validation splits, and chunks of them that fit a memory budget."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn import model_selection

from gpufs.alerts import warn
from gpufs.backends.host import to_host
from gpufs.backends.interface import Backend, FoldRows
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Target

Split: TypeAlias = tuple[np.ndarray, np.ndarray]  # training rows, test rows


@dataclass(frozen=True)
class Resampling:
    """All that a worker needs to know about the data."""

    matrix: Matrix
    target: Target
    splits: tuple[Split, ...]
    groups: np.ndarray | None = None

    @classmethod
    def whole(cls, matrix: Matrix, target: Target) -> Self:
        """Make one fold of all the rows."""
        everything = np.arange(matrix.n_samples)
        return cls(matrix, target, ((everything, everything[:0]),))

    @classmethod
    def by(cls, cv: Any, matrix: Matrix, target: Target, groups: Any) -> Self:
        """Split by anything that scikit-learn's `cv` takes. None is one fold of all the rows."""
        groups = check_groups(groups, matrix.n_samples)
        if cv is not None:
            return cls(matrix, target, _make_splits(cv, target, groups), groups)
        if groups is not None:
            raise ValueError("groups has no effect without cv. Pass a splitter such as GroupKFold.")
        return cls.whole(matrix, target)

    def trains(self, folds: range) -> list[np.ndarray]:
        return [self.splits[fold][0] for fold in folds]

    def refuse_constant_folds(self, folds: range, varies: np.ndarray) -> None:
        for k in np.flatnonzero(~varies.any(axis=1)):
            where = f" in the training rows of fold {folds[k]}" if len(self.splits) > 1 else ""
            raise ValueError(f"No column of X varies{where}, so there is nothing to select.")

    def require_test_rows(self) -> None:
        for fold, (_, test) in enumerate(self.splits):
            if len(test) == 0:
                raise ValueError(f"Fold {fold} of cv has no test rows, so it cannot be scored.")


def check_groups(groups: Any, n_samples: int) -> np.ndarray | None:
    if groups is None:
        return None
    groups = np.asarray(to_host(groups))
    if groups.shape != (n_samples,):
        raise ValueError(
            f"groups must have an entry for each of {n_samples} rows; got shape {groups.shape}."
        )
    for row in np.flatnonzero(pd.isna(groups))[:1]:
        raise ValueError(f"groups has no value in row {row}. Give that row a group of its own.")
    return groups


def _make_splits(cv: Any, target: Target, groups: np.ndarray | None) -> tuple[Split, ...]:
    everything, has_classes = np.arange(len(target.values)), target.classes is not None
    if isinstance(cv, Integral) and groups is not None:  # plain folds would split the groups
        kind = model_selection.StratifiedGroupKFold if has_classes else model_selection.GroupKFold
        cv = kind(cv)
    splitter = model_selection.check_cv(cv, target.values, classifier=has_classes)
    _check_class_sizes(splitter, target)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # said above, with its name
        given = list(splitter.split(everything[:, None], target.values, groups))

    splits = []
    for fold, sides in enumerate(given):
        train, test = (_check_rows(side, everything, fold) for side in sides)
        if len(train) == 0:
            raise ValueError(f"Fold {fold} of cv has no training rows.")
        _check_two_classes(target, train, fold)
        target.check_varies(train, f" in the training rows of fold {fold}")
        splits.append((train, test))
    if not splits:
        raise ValueError("cv gave no splits. If it is a generator, it may have been used up.")
    return tuple(splits)


def _check_two_classes(target: Target, train: np.ndarray, fold: int) -> None:
    present = np.unique(target.values[train])
    if target.classes is not None and len(present) == 1:
        absent = np.delete(target.classes, present)[0]
        raise ValueError(
            f"Class {absent} is missing from the training rows of fold {fold}, which leaves "
            "only one "
            "class. Use a stratified splitter; the class needs two samples, in different groups."
        )


def _check_class_sizes(splitter: Any, target: Target) -> None:
    """Refuse where a stratified splitter would, and warn where it would, but name the class."""
    kind = type(splitter).__name__
    if target.classes is None or "Stratified" not in kind:
        return
    sizes = np.bincount(target.values)
    shuffles = isinstance(splitter, model_selection.StratifiedShuffleSplit)
    needed = 2 if shuffles else getattr(splitter, "cvargs", vars(splitter)).get("n_splits", 0)
    if sizes.min() < needed:
        fewer = f"use at most {sizes.min()} folds" if sizes.min() > 1 else "add samples of it"
        message = (
            f"Class {target.classes[sizes.argmin()]} has only {sizes.min()} sample(s), but {kind} "
            f"needs {needed} to put it in every split. Drop it, merge it with another, or {fewer}."
        )
        if shuffles or sizes.min() == 1 or sizes.max() < needed:
            raise ValueError(message)
        warn(message)


def _check_rows(rows: Any, everything: np.ndarray, fold: int) -> np.ndarray:
    """Resolve masks and negative indices here: the compiled loops check no bounds."""
    rows = np.asarray(to_host(rows))
    try:
        return everything[rows].ravel() if rows.size else everything[:0]
    except IndexError as error:
        raise ValueError(f"Fold {fold} of cv does not index the rows of X: {error}.") from None


def fold_rows(backend: Backend, trains: Sequence[np.ndarray]) -> FoldRows:
    sizes = np.array([len(train) for train in trains], np.int32)
    rows = np.zeros((len(trains), sizes.max()), np.int32)
    for padded, train in zip(rows, trains, strict=True):
        padded[: len(train)] = train
    return FoldRows(backend.to_device(rows), backend.to_device(sizes))


def chunks(n_items: int, bytes_each: int, budget: int) -> Iterator[slice]:
    """Cut items into nearly equal runs within `budget`. A run has at least one item."""
    n_chunks = -(-n_items // max(1, budget // bytes_each))
    for k in range(n_chunks):
        yield slice(n_items * k // n_chunks, n_items * (k + 1) // n_chunks)
