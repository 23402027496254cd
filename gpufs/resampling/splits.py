"""From the user's `cv` to checked lists of training and test rows."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn import model_selection
from sklearn.utils import check_random_state

from gpufs._utils.errors import Option, OptionError, OptionWarning
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes, Survival

Split: TypeAlias = tuple[np.ndarray, np.ndarray]  # training rows, test rows

_MOST_SEEDS = 2**31 - 1
_TOO_FEW = (
    "Each class, and for survival the events, needs two samples in different groups. A nested "
    "search needs three samples or groups of each class, or four with two folds."
)


@dataclass(frozen=True)
class Folds:
    """A number of folds, which are stratified if the target has strata, and keep groups whole.

    There are fewer if the groups are too few, or if the score is not defined on so many.
    """

    n_folds: int
    seed: int | None = None  # shuffles the rows; None leaves them in order
    needs_varied_targets: bool = False  # in each fold's test rows, as ROC AUC needs both classes
    # A search inside training rows takes as many folds as those allow, without a word.
    is_lenient: bool = False

    def __post_init__(self) -> None:
        if self.n_folds < 2:
            raise OptionError(Option("cv"), f" must be at least 2 folds; got {self.n_folds}.")

    def split(self, samples: Samples) -> list[Split]:
        target = samples.target
        n_folds = self._most_folds(samples)
        while True:
            splits = _split_into(n_folds, samples, self.seed)
            if not self.needs_varied_targets:
                break
            if all(np.ptp(target.values[test]) > 0 for _, test in splits):
                break
            n_folds -= 1
            if n_folds < 2:
                raise OptionError(
                    "This ",
                    Option("scoring"),
                    " needs samples with different targets in every fold, also inside a search, "
                    "and they are too few. Each class needs three samples or groups with three or "
                    "more folds, and four with two.",
                )
        if not self.is_lenient:
            self._explain(splits, samples)
        return splits

    def _most_folds(self, samples: Samples) -> int:
        strata = samples.target.strata
        most = self.n_folds
        if samples.groups is not None:
            n_groups = len(np.unique(samples.groups))
            if n_groups < 2:
                raise OptionError(
                    "All the rows to be split are in one of the ",
                    Option("groups"),
                    ". Folds need two groups, and a search inside each fold needs three.",
                )
            most = min(most, n_groups)
        if self.is_lenient or self.needs_varied_targets:
            most = min(most, len(samples) if strata is None else int(np.bincount(strata).max()))
        elif isinstance(samples.target, Classes) and samples.target.sizes.max() < most:
            _check_class_sizes(samples.target, most, "StratifiedKFold")
        elif most > len(samples):
            raise OptionError(Option("cv", most), f" is more than the {len(samples)} samples.")
        if most < 2:
            raise ValueError(f"There are too few samples to split into folds. {_TOO_FEW}")
        return most

    def _explain(self, splits: list[Split], samples: Samples) -> None:
        """Warn of fewer folds than were asked for, and of a class that some folds lack."""
        n_folds = len(splits)
        if n_folds < self.n_folds:
            cause = "the score needs samples with different targets in each"
            if samples.groups is not None and n_folds == len(np.unique(samples.groups)):
                cause = "each needs a group of its own"
            warn(f"There are {n_folds} folds in place of {self.n_folds}, since {cause}.")
        if isinstance(samples.target, Classes):
            name = "StratifiedKFold" if samples.groups is None else "StratifiedGroupKFold"
            _check_class_sizes(samples.target, n_folds, name)
            least = np.min([samples.target.take(train).sizes for train, _ in splits], axis=0)
            if len(least) > 2 and least.min() == 0:
                warn(
                    f"All of class {samples.target.classes[least.argmin()]} is in one fold, so it "
                    "is never learnt where it is tested. It needs samples in several groups."
                )


def seed_of(random_state: Any) -> int:
    """Return a whole number as it is, and otherwise draw one from the user's `random_state`."""
    rng = check_random_state(random_state)
    return int(random_state) if isinstance(random_state, Integral) else rng.randint(_MOST_SEEDS)


def as_splitter(cv: Any) -> Any:
    """Return `Folds` or one of scikit-learn's splitters. A number of folds is not shuffled."""
    if isinstance(cv, Integral):
        return Folds(int(cv))
    return cv if isinstance(cv, Folds) else model_selection.check_cv(cv)


def repeated_splitters(cv: Any, n_repeats: int, rng: np.random.RandomState) -> list[Any]:
    """Return a splitter for each repeat. The first is `cv`, and the others shuffle anew."""
    first = as_splitter(cv)
    if n_repeats > 1 and not (isinstance(first, Folds) or hasattr(first, "random_state")):
        raise OptionError(
            Option("n_repeats"),
            " needs a cv that can shuffle: a number of folds, or a splitter with a random_state.",
        )
    splitters = [first]
    for _ in range(n_repeats - 1):
        seed = rng.randint(_MOST_SEEDS)
        if isinstance(first, Folds):
            splitters.append(replace(first, seed=seed))
            continue
        splitter = copy(first)
        splitter.random_state = seed
        if hasattr(splitter, "shuffle"):
            splitter.shuffle = True
        splitters.append(splitter)
    return splitters


def make_splits(cv: Any, samples: Samples) -> tuple[Split, ...]:
    """Split by `Folds` or their number, a scikit-learn splitter, or an iterable of splits."""
    target = samples.target
    splitter = as_splitter(cv)
    all_rows = np.arange(len(samples))
    if isinstance(splitter, Folds):
        given = splitter.split(samples)
    else:
        name = type(splitter).__name__
        if isinstance(target, Classes) and "Stratified" in name:
            options = getattr(splitter, "cvargs", vars(splitter))
            needed = 2 if name == "StratifiedShuffleSplit" else options.get("n_splits", 0)
            _check_class_sizes(target, needed, name)
        given = _call_splitter(splitter, samples)
    if not given:
        raise ValueError("cv gave no splits. If it is a generator, it may have been used up.")

    splits = []
    for fold, sides in enumerate(given):
        train, test = (_check_rows(side, all_rows, fold) for side in sides)
        if len(train) == 0:
            raise ValueError(f"Fold {fold} of cv has no training rows.")
        training_target = target.take(train)
        if isinstance(training_target, Classes):
            _check_two_classes(training_target, fold, is_stratified=isinstance(splitter, Folds))
        elif isinstance(training_target, Survival) and not training_target.events.any():
            raise ValueError(f"y has no events in the training rows of fold {fold}. {_TOO_FEW}")
        training_target.check_varies(f" in the training rows of fold {fold}")
        samples.take(train).check_weighted_target(f" in the training rows of fold {fold}")
        splits.append((train, test))
    if samples.groups is not None and not isinstance(splitter, Folds):
        _warn_of_divided_groups(splits, samples.groups)
    return tuple(splits)


def fold_of_each_row(splits: Sequence[Split], n_samples: int) -> np.ndarray | None:
    """Return the fold that tests each row, or None unless every row is tested exactly once."""
    tested = np.concatenate([test for _, test in splits])
    if len(tested) != n_samples or len(np.unique(tested)) != n_samples:
        return None
    folds = np.empty(n_samples, np.intp)
    folds[tested] = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    return folds


def _split_into(n_folds: int, samples: Samples, seed: int | None) -> list[Split]:
    strata = samples.target.strata
    if samples.groups is None and strata is not None:
        return _deal(strata, n_folds, seed)
    kind = model_selection.KFold
    if samples.groups is not None:
        kind = (
            model_selection.GroupKFold if strata is None else model_selection.StratifiedGroupKFold
        )
    splits = _call_splitter(kind(n_folds, shuffle=seed is not None, random_state=seed), samples)
    if samples.groups is None or all(len(test) for _, test in splits):
        return splits

    # With few and uneven groups, a fold can come out empty. It takes a group from the fullest.
    groups = np.unique(samples.groups, return_inverse=True)[1]
    groups_of_folds = [np.unique(groups[test]).tolist() for _, test in splits]
    for own in groups_of_folds:
        if not own:
            own.append(max(groups_of_folds, key=len).pop())
    is_tested = [np.isin(groups, own) for own in groups_of_folds]
    return [(np.flatnonzero(~marks), np.flatnonzero(marks)) for marks in is_tested]


def _deal(strata: np.ndarray, n_folds: int, seed: int | None) -> list[Split]:
    """Deal the rows out like cards, one stratum after another.

    These are `StratifiedKFold`'s folds, without its warning of a class that it does not name.
    """
    rng = np.random.RandomState(seed)
    folds = np.empty(len(strata), np.intp)
    n_dealt = 0
    for stratum in dict.fromkeys(strata.tolist()):
        rows = np.flatnonzero(strata == stratum)
        hand = np.sort((n_dealt + np.arange(len(rows))) % n_folds)
        folds[rows] = hand if seed is None else rng.permutation(hand)
        n_dealt += len(rows)
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(n_folds)]


def _call_splitter(splitter: Any, samples: Samples) -> list[Split]:
    target = samples.target
    y = target.values if target.strata is None else target.strata
    # Most of scikit-learn's own would warn that they ignore groups, even if they divide none.
    kind = type(splitter)
    ignores_groups = kind.__module__.startswith("sklearn.") and "Group" not in kind.__name__
    groups = None if ignores_groups else samples.groups
    return list(splitter.split(np.arange(len(y))[:, None], y, groups))


def _warn_of_divided_groups(splits: Sequence[Split], groups: np.ndarray) -> None:
    for train, test in splits:
        if len(divided := np.intersect1d(groups[train], groups[test])):
            warn(
                f"cv puts the group {divided[0]} among both the training and the test rows, which "
                "flatters the score. Give a number of folds, or a splitter that takes groups."
            )
            return


def _check_two_classes(target: Classes, fold: int, is_stratified: bool) -> None:
    sizes = target.sizes
    if np.count_nonzero(sizes) == 1:
        remedy = _TOO_FEW if is_stratified else f"Use a stratified splitter. {_TOO_FEW}"
        raise ValueError(
            f"Class {target.classes[sizes.argmin()]} is missing from the training rows of fold "
            f"{fold}, which leaves only one class. {remedy}"
        )


def _check_class_sizes(target: Classes, needed: int, name: str) -> None:
    """Raise or warn of a class with under `needed` samples, as the splitter `name` would.

    Unlike scikit-learn's message, this one names the class.
    """
    sizes = target.sizes
    least = sizes.min()
    if least >= needed:
        return
    remedy = f"use at most {least} folds" if least > 1 else "add samples of it"
    message = (
        f"Class {target.classes[sizes.argmin()]} has only {least} sample(s), but {name} needs "
        f"{needed} to put it in every split. Drop it, merge it with another, or {remedy}."
    )
    if least <= 1 or sizes.max() < needed:
        raise OptionError(message, option="y")
    warn(OptionWarning(message, option="y"))


def _check_rows(rows: Any, all_rows: np.ndarray, fold: int) -> np.ndarray:
    """Return one side of a split as plain row numbers, since compiled loops check no bounds."""
    rows = np.asarray(to_host(rows))
    try:
        return all_rows[rows].ravel() if rows.size else all_rows[:0]
    except IndexError as error:
        raise ValueError(f"Fold {fold} of cv does not index the rows of X: {error}.") from None
