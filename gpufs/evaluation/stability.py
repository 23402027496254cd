"""How often each feature is selected when the samples change."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, check_random_state, get_tags

from gpufs.estimators.selector import (
    Selector,
    check_n_features,
    check_selector,
    warn_of_unconverged_folds,
)
from gpufs.folds import Resampling, Split, check_groups
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.options import fraction, whole
from gpufs.inputs.target import Target
from gpufs.sweep import sweep


class StabilitySelection(Selector):
    """Select the features that a selector keeps in most subsamples of the rows.

    Parameters
    ----------
    selector : a gpufs selector
    n_subsamples : int
    sample_fraction : float
        The share of each class, or with `groups` of the groups, that a subsample draws without
        replacement.
    threshold : float
        Keep features selected in at least this share of the subsamples.
    n_features_to_select : int or None
        Keep this many, in place of the threshold.
    random_state : int, RandomState or None
    n_jobs, progress
        As in `QPFSCV`.

    Attributes
    ----------
    frequencies_ : array of shape (n_features,)
        The share of the subsamples that selected each feature.
    stability_ : float
        The index of Nogueira, Sechidis and Brown (2018): 1 if every subsample selects the same
        features, and about 0 if they choose at random. NaN if all select none, or all select all.
    splits_ : tuple of (rows drawn, rows left), one for each subsample
    order_ : array of shape (n_features,)
        By frequency, and then by mean rank over the subsamples.
    ranking_, n_features_
        As in `QPFS`.
    """

    def __init__(
        self,
        selector: Any,
        *,
        n_subsamples: int = 100,
        sample_fraction: float = 0.5,
        threshold: float = 0.6,
        n_features_to_select: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.selector = selector
        self.n_subsamples = n_subsamples
        self.sample_fraction = sample_fraction
        self.threshold = threshold
        self.n_features_to_select = n_features_to_select
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self.selector).input_tags.allow_nan
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Count selections. Rows that share a value of `groups` are drawn together."""
        n_subsamples = whole("n_subsamples", self.n_subsamples, 2)
        share = fraction("sample_fraction", self.sample_fraction)
        threshold, matrix = fraction("threshold", self.threshold), self._matrix(X)
        target, groups = self._target(y, matrix.n_samples), check_groups(groups, matrix.n_samples)
        wanted = self.n_features_to_select
        n_features = None if wanted is None else check_n_features(wanted, matrix)
        if (inner := getattr(self.selector, "n_features_to_select", None)) is not None:
            check_n_features(inner, matrix)

        rng = check_random_state(self.random_state)
        splits = [_subsample(target, groups, share, rng) for _ in range(n_subsamples)]
        data = Resampling.by(splits, matrix, target, groups)
        counts, places, converged = *np.zeros((2, matrix.n_features), np.int64), []
        job = partial(_tally_folds, self.selector, data)
        for tally in sweep(job, n_subsamples, self.n_jobs, self.progress):
            counts += tally.counts
            places += tally.places
            converged.append(tally.converged)
        warn_of_unconverged_folds(converged)

        frequencies = counts / n_subsamples
        self._keep(
            X, np.lexsort((places, -counts)), n_features or int(np.sum(frequencies >= threshold))
        )
        self.frequencies_, self.splits_ = frequencies, data.splits
        self.stability_ = _nogueira(frequencies, n_subsamples)
        return self

    def _matrix(self, X: Any) -> Matrix:
        return check_selector(self.selector)._matrix(X)

    def _target(self, y: Any, n_samples: int) -> Target:
        return check_selector(self.selector)._target(y, n_samples)


@dataclass(frozen=True)
class _Tally:
    counts: np.ndarray  # (features,): times selected
    places: np.ndarray  # the sum of each feature's ranks
    converged: bool


def _tally_folds(
    selector: Selector, data: Resampling, folds: range
) -> Iterator[tuple[range, _Tally]]:
    for run, ranked in selector._rank_folds(data, folds):
        places = np.argsort(ranked.order, axis=1)
        counts = (places < ranked.n_selected[:, None]).sum(axis=0)
        yield run, _Tally(counts, places.sum(axis=0), ranked.converged)


def _subsample(
    target: Target, groups: np.ndarray | None, share: float, rng: np.random.RandomState
) -> Split:
    """Draw a share of the units of each stratum, and at least one.

    A unit is a group or a row. Its stratum is the rarest class in it.
    """
    unit = (
        np.arange(len(target.values))
        if groups is None
        else np.unique(groups, return_inverse=True)[1]
    )
    stratum = np.zeros(unit.max() + 1, np.intp)
    if target.classes is not None:
        by_rarity = np.argsort(np.argsort(-np.bincount(target.values), kind="stable"))
        np.maximum.at(stratum, unit, by_rarity[target.values])
    drawn = np.zeros(len(stratum), bool)
    for members in (np.flatnonzero(stratum == each) for each in np.unique(stratum)):
        drawn[rng.permutation(members)[: max(1, round(share * len(members)))]] = True
    return np.flatnonzero(drawn[unit]), np.flatnonzero(~drawn[unit])


def _nogueira(frequencies: np.ndarray, n_subsamples: int) -> float:
    """One minus the variance of the selections, relative to that of random ones of their size."""
    variance = np.mean(frequencies * (1 - frequencies)) * n_subsamples / (n_subsamples - 1)
    by_chance = frequencies.mean() * (1 - frequencies.mean())
    return float(1 - variance / by_chance) if by_chance > 0 else np.nan
