"""Cross-validation splits, and chunks of them that fit a memory budget."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import check_cv

from gpufs.backends.host import to_host
from gpufs.backends.interface import Backend, FoldRows
from gpufs.inputs.target import Target

Split: TypeAlias = tuple[np.ndarray, np.ndarray]  # training rows, test rows


def make_splits(cv: Any, target: Target, groups: Any) -> tuple[Split, ...]:
    """List the splits of anything that scikit-learn's `cv` takes. None is one fold of all rows."""
    everything = np.arange(len(target.values))
    if cv is None:
        if groups is not None:
            raise ValueError("groups has no effect without cv. Pass a splitter such as GroupKFold.")
        return ((everything, everything[:0]),)

    labels = target.values
    splitter = check_cv(cv, labels, classifier=target.classes is not None)
    splits = []
    for fold, sides in enumerate(splitter.split(everything[:, None], labels, to_host(groups))):
        train, test = (_check_rows(side, everything, fold) for side in sides)
        if len(train) == 0:
            raise ValueError(f"Fold {fold} of cv has no training rows.")
        target.check_varies(train, f" in the training rows of fold {fold}")
        splits.append((train, test))
    if not splits:
        raise ValueError("cv gave no splits. If it is a generator, it may have been used up.")
    return tuple(splits)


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
