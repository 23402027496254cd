"""From the user's `cv` to checked lists of training and test rows."""

import warnings
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn import model_selection

from gpufs._utils.errors import OptionError, OptionWarning
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes

Split: TypeAlias = tuple[np.ndarray, np.ndarray]  # training rows, test rows


def make_splits(cv: Any, samples: Samples) -> tuple[Split, ...]:
    """Split by a number of folds, a scikit-learn splitter, or an iterable of splits."""
    target = samples.target
    splitter = as_splitter(cv, samples)
    if isinstance(target, Classes):
        _check_class_sizes(splitter, target)
    all_rows = np.arange(len(samples))
    y = target.values if target.strata is None else target.strata
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # said above, with its name
        given = list(splitter.split(all_rows[:, None], y, samples.groups))
    if not given:
        raise ValueError("cv gave no splits. If it is a generator, it may have been used up.")

    splits = []
    for fold, sides in enumerate(given):
        train, test = (_check_rows(side, all_rows, fold) for side in sides)
        if len(train) == 0:
            raise ValueError(f"Fold {fold} of cv has no training rows.")
        training_target = target.take(train)
        if isinstance(training_target, Classes):
            _check_two_classes(training_target, fold)
        training_target.check_varies(f" in the training rows of fold {fold}")
        samples.take(train).check_weighted_target(f" in the training rows of fold {fold}")
        splits.append((train, test))
    return tuple(splits)


def as_splitter(cv: Any, samples: Samples) -> Any:
    """Return a splitter for `cv`. A number of folds is stratified, and keeps groups together."""
    strata = samples.target.strata
    if isinstance(cv, Integral) and samples.groups is not None:  # plain folds would split groups
        if strata is None:
            return model_selection.GroupKFold(cv)
        return model_selection.StratifiedGroupKFold(cv)
    return model_selection.check_cv(cv, strata, classifier=strata is not None)


def _check_two_classes(target: Classes, fold: int) -> None:
    sizes = target.sizes
    if np.count_nonzero(sizes) == 1:
        raise ValueError(
            f"Class {target.classes[sizes.argmin()]} is missing from the training rows of fold "
            f"{fold}, which leaves only one class. Use a stratified splitter; the class needs two "
            "samples, in different groups."
        )


def _check_class_sizes(splitter: Any, target: Classes) -> None:
    """Refuse where a stratified splitter would, and warn where it would, but name the class."""
    name = type(splitter).__name__
    if "Stratified" not in name:
        return
    shuffles = isinstance(splitter, model_selection.StratifiedShuffleSplit)
    needed = 2 if shuffles else getattr(splitter, "cvargs", vars(splitter)).get("n_splits", 0)
    sizes = target.sizes
    least = sizes.min()
    if least >= needed:
        return
    remedy = f"use at most {least} folds" if least > 1 else "add samples of it"
    message = (
        f"Class {target.classes[sizes.argmin()]} has only {least} sample(s), but {name} needs "
        f"{needed} to put it in every split. Drop it, merge it with another, or {remedy}."
    )
    if shuffles or least == 1 or sizes.max() < needed:
        raise OptionError(message, option="y")
    warn(OptionWarning(message, option="y"))


def _check_rows(rows: Any, all_rows: np.ndarray, fold: int) -> np.ndarray:
    """Resolve masks and negative indices here: the compiled loops check no bounds."""
    rows = np.asarray(to_host(rows))
    try:
        return all_rows[rows].ravel() if rows.size else all_rows[:0]
    except IndexError as error:
        raise ValueError(f"Fold {fold} of cv does not index the rows of X: {error}.") from None
