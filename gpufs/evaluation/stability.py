"""How often each feature is selected when the samples change."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, check_random_state, get_tags

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import check_fraction, check_integer, check_positive
from gpufs.estimators.base import BaseSelector, check_n_features
from gpufs.estimators.pipelines import split_steps
from gpufs.estimators.protocol import FoldSelector
from gpufs.evaluation.adapter import as_fold_selector
from gpufs.evaluation.task import warn_of_unconverged_folds
from gpufs.inputs.rules import InputRules
from gpufs.inputs.samples import CONFOUNDERS_ROUTED, GROUPS_ROUTED, Samples
from gpufs.resampling.folds import Resampling
from gpufs.resampling.splits import Split
from gpufs.resampling.workers import map_folds


class StabilitySelection(BaseSelector):
    """Select the features that a selector keeps in most subsamples of the rows.

    Parameters
    ----------
    selector : a feature selector, of gpufs or scikit-learn, or a pipeline that has one
    n_subsamples : int
    sample_fraction : float
        The share of each class (for survival, of the events and of the rest), or with `groups` of
        the groups, that a subsample draws without replacement.
    threshold : float
        Keep features selected in at least this share of the subsamples.
    n_features_to_select : int or None
        Keep this many, in place of the threshold.
    max_false : float or None
        In place of the threshold, take the least one at which `expected_false_` is at most this.
    random_state : int, RandomState or None
    n_jobs, progress
        As in `QPFSCV`.

    Attributes
    ----------
    frequencies_ : array of shape (n_features,)
        The share of the subsamples that selected each feature.
    threshold_ : float
        The frequency that a selected feature has at least.
    expected_false_ : float
        Meinshausen and Bühlmann's bound on the expected number of selected features that are noise:
        q² / (p·(2·threshold_ − 1)), where a subsample selects q of the p features on average. It is
        infinite for a threshold of 0.5 or less, and for subsamples of more than half the rows.
    stability_ : float
        The index of Nogueira, Sechidis and Brown (2018): 1 if every subsample selects the same
        features, and about 0 if they choose at random. NaN if all select none, or all select all.
    splits_ : tuple of (rows drawn, rows left), one for each subsample
    order_ : array of shape (n_features,)
        By frequency, and then by mean rank over the subsamples.
    ranking_, n_features_
        As in `QPFS`.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> stable = gpufs.StabilitySelection(gpufs.QPFS(10), n_subsamples=20).fit(X, y)
    >>> float(stable.frequencies_.sum().round())
    10.0
    """

    __metadata_request__fit = GROUPS_ROUTED | CONFOUNDERS_ROUTED

    def __init__(
        self,
        selector: Any,
        *,
        n_subsamples: int = 100,
        sample_fraction: float = 0.5,
        threshold: float = 0.6,
        n_features_to_select: int | None = None,
        max_false: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.selector = selector
        self.n_subsamples = n_subsamples
        self.sample_fraction = sample_fraction
        self.threshold = threshold
        self.n_features_to_select = n_features_to_select
        self.max_false = max_false
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        steps = split_steps(self.selector)
        tags.input_tags.allow_nan = get_tags(
            [*steps.before, steps.selector][0]
        ).input_tags.allow_nan
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None, confounders: Any = None) -> Self:
        """Count selections. Rows that share a value of `groups` are drawn together."""
        n_subsamples = check_integer("n_subsamples", self.n_subsamples, 2)
        share = check_fraction("sample_fraction", self.sample_fraction)
        threshold = check_fraction("threshold", self.threshold)
        self._check_max_false(share)
        matrix, samples = self._check_data(X, y, groups=groups, confounders=confounders)
        wanted = self.n_features_to_select
        n_features = None if wanted is None else check_n_features(wanted, matrix)
        selector = as_fold_selector(self.selector)
        if (of_selector := getattr(selector, "n_features_to_select", None)) is not None:
            check_n_features(of_selector, matrix)

        rng = check_random_state(self.random_state)
        splits = [_subsample(samples, share, rng) for _ in range(n_subsamples)]
        data = Resampling.split(splits, matrix, samples)
        counts = np.zeros(matrix.n_features, np.int64)
        places = np.zeros(matrix.n_features, np.int64)
        converged = []
        job = partial(_tally_folds, selector, data)
        for tally in map_folds(job, n_subsamples, self.n_jobs, self.progress):
            counts += tally.counts
            places += tally.places
            converged.append(tally.converged)
        warn_of_unconverged_folds(converged)

        frequencies = counts / n_subsamples
        order = np.lexsort((places, -counts))
        if self.max_false is not None:
            threshold = _threshold_for(self.max_false, frequencies)
        if n_features is None:
            n_features = int(np.sum(frequencies >= threshold))
        self._set_order(X, order, n_features)
        self.frequencies_ = frequencies
        self._set_bound(threshold)
        self.splits_ = data.splits
        self.stability_ = nogueira_index(frequencies, n_subsamples)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "frequencies_" in state and "expected_false_" not in state:  # stored by 0.1.0
            self._set_bound(self.threshold)

    def _set_bound(self, threshold: float) -> None:
        if self.n_features_to_select is not None:
            threshold = self.frequencies_[self.order_[self.n_features_ - 1]]
        self.threshold_ = float(threshold)
        has_bound = threshold > 0.5 and self.sample_fraction <= 0.5
        self.expected_false_ = (
            _expected_false(self.frequencies_, threshold) if has_bound else np.inf
        )

    def _check_max_false(self, share: float) -> None:
        if self.max_false is None:
            return
        check_positive("max_false", self.max_false)
        if self.n_features_to_select is not None:
            raise OptionError(
                "Give ", Option("max_false"), " or ", Option("n_features_to_select"), ", not both."
            )
        if share > 0.5:
            raise OptionError(
                Option("max_false"),
                " has a bound only for a ",
                Option("sample_fraction"),
                f" of at most 0.5; got {share:g}.",
            )

    def input_rules(self) -> InputRules:
        """Accept what `selector` accepts. Unlike some selectors, this one fills nothing."""
        return replace(as_fold_selector(self.selector).input_rules(), fills_nan=False)


def _expected_false(frequencies: np.ndarray, threshold: float) -> float:
    """Return Meinshausen and Bühlmann's bound on false selections, q² / (p·(2·threshold − 1))."""
    return float(frequencies.sum() ** 2 / len(frequencies) / (2 * threshold - 1))


def _threshold_for(max_false: float, frequencies: np.ndarray) -> float:
    """Return the least threshold whose bound is at most `max_false`."""
    at_threshold_one = _expected_false(frequencies, 1.0)
    if at_threshold_one > max_false:
        raise OptionError(
            "No threshold reaches ",
            Option("max_false", max_false),
            f", since even 1 gives a bound of {at_threshold_one:.3g}. Let the selector keep fewer "
            f"than {(max_false * len(frequencies)) ** 0.5:.3g} features, or allow more false ones.",
        )
    threshold = (1 + at_threshold_one / max_false) / 2
    while (
        threshold <= 0.5 or _expected_false(frequencies, threshold) > max_false
    ):  # only by rounding
        threshold = np.nextafter(threshold, 1.0)
    return float(threshold)


@dataclass(frozen=True)
class _Tally:
    counts: np.ndarray  # (features,): times selected
    places: np.ndarray  # the sum of each feature's ranks
    converged: bool


def _tally_folds(
    selector: FoldSelector, data: Resampling, folds: range
) -> Iterator[tuple[range, _Tally]]:
    for ranked in selector.rank_folds(data, folds):
        places = np.argsort(ranked.order, axis=1)
        counts = (places < ranked.n_selected[:, None]).sum(axis=0)
        yield ranked.folds, _Tally(counts, places.sum(axis=0), ranked.converged)


def _subsample(samples: Samples, share: float, rng: np.random.RandomState) -> Split:
    """Draw a share of the units of each stratum, and at least one.

    A unit is a group, or without groups a row. Its stratum is the rarest among its rows.
    """
    if samples.groups is None:
        unit_of_row = np.arange(len(samples))
    else:
        unit_of_row = np.unique(samples.groups, return_inverse=True)[1]
    stratum_of_unit = np.zeros(unit_of_row.max() + 1, np.intp)
    strata = samples.target.strata
    if strata is not None:
        rarity = np.argsort(np.argsort(-np.bincount(strata), kind="stable"))
        np.maximum.at(stratum_of_unit, unit_of_row, rarity[strata])

    is_drawn = np.zeros(len(stratum_of_unit), bool)
    for stratum in np.unique(stratum_of_unit):
        units = np.flatnonzero(stratum_of_unit == stratum)
        is_drawn[rng.permutation(units)[: max(1, round(share * len(units)))]] = True
    return np.flatnonzero(is_drawn[unit_of_row]), np.flatnonzero(~is_drawn[unit_of_row])


def nogueira_index(frequencies: np.ndarray, n_subsamples: int) -> float:
    """Return one minus the selections' variance, relative to that of random ones of their size."""
    variance = np.mean(frequencies * (1 - frequencies)) * n_subsamples / (n_subsamples - 1)
    by_chance = frequencies.mean() * (1 - frequencies.mean())
    return float(1 - variance / by_chance) if by_chance > 0 else np.nan
