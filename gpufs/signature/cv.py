"""`SignatureCV`: a signature whose size, penalty and probabilities come from cross-validation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from gpufs import backends
from gpufs._utils import memory
from gpufs._utils.arrays import Array, chunks
from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import bad_value, check_integer, check_positive
from gpufs._utils.threads import one_blas_thread
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.estimators.arguments import input_rules_of, kept_by
from gpufs.estimators.pipelines import Steps
from gpufs.estimators.qpfs import QPFS
from gpufs.estimators.search import Search, run_search, sizes_with_kept
from gpufs.evaluation.adapter import as_fold_selector, fit_steps
from gpufs.evaluation.task import warn_of_unconverged_folds
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.rules import InputRules
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes, Survival, Target
from gpufs.resampling.folds import Resampling
from gpufs.resampling.splits import Folds, seed_of
from gpufs.scoring.designs import NO_FEATURE, Designs
from gpufs.scoring.folds import DecisionProposal
from gpufs.scoring.pooled import PooledLoss
from gpufs.scoring.ridge import RidgeFits, bytes_per_design, fit_ridges
from gpufs.signature.estimator import Signature, split_off_transform
from gpufs.signature.fitting import LinearFit, SelectedColumns, apply_transform

_SIZES = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200)
_PENALTIES = np.logspace(-2, 1, 7)
# A rule fills and scales for itself, so it loses nothing if these steps serve only the selector.
_FILL_OR_SCALE = (MaxAbsScaler, MinMaxScaler, RobustScaler, SimpleImputer, StandardScaler)


class SignatureCV(Signature):
    """A signature whose number of features and ridge penalty are chosen by cross-validation.

    Each fold ranks the features once, and fits every size and penalty. The candidate with the least
    held-out loss is fitted again on all the rows. For classes, its decision values are scaled to be
    log odds, which `predict_proba` turns into probabilities.

    Parameters
    ----------
    selector : a feature selector, of gpufs or scikit-learn, or a pipeline that ends in one
        None is `QPFS(measure="signed_correlation")`. Its own number of features is ignored. A
        leading `CountTransformer` becomes part of the signature; other steps only serve to select.
    n_features : int, list of ints, or None
        None tries 14 sizes from 1 to 200. An int is a ceiling on those, and a list replaces them.
    penalties : list of floats, or None
        The ridge penalties to try, each for one sample. None is 7 values from 0.01 to 10.
    cv : int, splitter or iterable of splits
        A number of folds is shuffled and stratified, keeps groups whole, and is lowered if the
        samples are too few.
    class_weight : "balanced", a dict from class to weight, or None
        The probabilities are then those of a population whose classes are so weighted.
    random_state : int, RandomState or None
        Shuffles the rows into folds.

    Attributes
    ----------
    cv_results_, best_index_, best_params_, best_score_
        As in scikit-learn's GridSearchCV, with the parameters "n_features" and "penalty". A score
        is the negated loss. It chose the winner, so it is optimistic: `study` estimates the error.
    features_, classes_, n_features_in_, selector_
        As in `Signature`.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> signature = gpufs.SignatureCV(n_features=20).fit(X[::2], y[::2])
    >>> signature.predict_proba(X[1::2]).shape, signature.score(X[1::2], y[1::2]) > 0.8
    ((41, 4), True)
    """

    def __init__(
        self,
        selector: Any = None,
        *,
        n_features: Any = None,
        penalties: Any = None,
        cv: Any = 5,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        super().__init__(selector, class_weight=class_weight)
        self.n_features = n_features
        self.penalties = penalties
        self.cv = cv
        self.random_state = random_state

    def input_rules(self) -> InputRules:
        """Say what X and y it accepts. See `gpufs.estimators.protocol`."""
        return input_rules_of(self._steps()[1].selector)

    def predict_folds(
        self, data: Resampling, folds: range, ceilings: Sequence[int] = ()
    ) -> Iterator[DecisionProposal]:
        """Search and fit in each fold. See `gpufs.estimators.protocol`.

        Further candidates are what it would choose with at most each of `ceilings` features.
        """
        transform, steps = self._steps()
        data = replace(data, matrix=apply_transform(data.matrix, transform)[0])
        for fold in folds:
            samples = data.training_samples(fold)
            ridge = self._ridge_search(steps, data.matrix, samples.target)
            search = ridge.search(data.matrix.take_rows(data.splits[fold][0]), samples)
            chosen = [search.choose("n_features", most=most) for most in (np.inf, *ceilings)]
            _, designs, fits = ridge.refit(search, chosen, data, fold)
            decisions = [fit.fits.decisions(designs)[0] for fit in fits]
            selected = [fit.features for fit in fits]
            yield DecisionProposal(data, fold, designs.backend.xp.concatenate(decisions), selected)

    def _fit_weights(self, steps: Steps, matrix: Matrix, samples: Samples) -> LinearFit:
        target = samples.target
        _refuse_lone_class(target)
        ridge = self._ridge_search(steps, matrix, target)
        search = ridge.search(matrix, samples)
        chosen = search.choose("n_features")
        selector, designs, (fit,) = ridge.refit(
            search, [chosen], Resampling.all_rows(matrix, samples), 0
        )
        search.record(self, chosen)
        # A size can reach past the last feature that varies.
        weights = to_host(fit.fits.weights)[0, 0].T
        is_used = to_host(designs.train_samples[0, :, 1:].any(axis=0))
        is_used[: max(len(kept_by(steps.selector, matrix)), 1)] = True
        return LinearFit(
            selector=selector,
            columns=SelectedColumns.read(matrix, fit.features[is_used]),
            weights=weights[:, is_used],
            intercepts=to_host(fit.fits.intercepts)[0, 0, 0],
            model="ridge Cox model" if isinstance(target, Survival) else "ridge regression",
            has_probabilities=isinstance(target, Classes),
        )

    def _steps(self) -> tuple[str | None, Steps]:
        if self.selector is None:
            return None, Steps([], QPFS(measure="signed_correlation"), [])
        return split_off_transform(self.selector)

    def _has_probabilities(self) -> bool:
        return self._kind() == Classes.kind

    def _ridge_search(self, steps: Steps, matrix: Matrix, target: Target) -> "_RidgeSearch":
        for step in steps.before:
            if not (hasattr(step, "get_support") or isinstance(step, _FILL_OR_SCALE)):
                warn(
                    f"The step {type(step).__name__} serves only to select features. The rule is "
                    "fitted on their values in X, so transform X itself to change those."
                )
        cv = 5 if self.cv is None else self.cv
        if isinstance(cv, Integral):
            cv = Folds(int(cv), seed_of(self.random_state), is_lenient=True)
        return _RidgeSearch(
            steps=steps,
            sizes=self._sizes(matrix, len(kept_by(steps.selector, matrix))),
            penalties=_check_penalties(self.penalties),
            cv=cv,
            class_weight=_check_class_weight(self.class_weight, target),
        )

    def _sizes(self, matrix: Matrix, n_kept: int) -> np.ndarray:
        """Return the ascending numbers of features to try, which count the kept ones."""
        wanted = self.n_features
        if isinstance(wanted, Integral):
            ceiling = min(check_integer("n_features", wanted), matrix.n_features)
            wanted = np.minimum(np.maximum(_SIZES, n_kept), ceiling)
        return np.unique(sizes_with_kept(wanted, _SIZES, matrix.n_features, n_kept))


@dataclass(frozen=True)
class _Refit:
    """One chosen candidate, fitted again on all the rows that its search saw."""

    features: np.ndarray
    fits: RidgeFits  # of one penalty and one design, times the slope


@dataclass(frozen=True)
class _RidgeSearch:
    """The search of a `SignatureCV`, with checked options. Candidates go by size, then penalty."""

    steps: Steps
    sizes: np.ndarray
    penalties: np.ndarray  # descending, since the first of equal candidates wins
    cv: Any
    class_weight: np.ndarray | str | None

    def search(self, matrix: Matrix, samples: Samples) -> Search:
        candidates = {
            "n_features": np.repeat(self.sizes, len(self.penalties)),
            "penalty": np.tile(self.penalties, len(self.sizes)),
        }
        loss = PooledLoss(self.class_weight)
        search = run_search(self._propose, candidates, matrix, samples, cv=self.cv, scorer=loss)
        warn_of_unconverged_folds(search.scored.certificates)
        return search

    def refit(
        self, search: Search, chosen: Sequence[int], data: Resampling, fold: int
    ) -> tuple[Any, Designs, list[_Refit]]:
        """Fit the selector and the `chosen` candidates on the training rows of one fold."""
        assert search.scored.slopes is not None
        sizes = search.candidates["n_features"][chosen]
        rows = data.splits[fold][0]
        found = fit_steps(self.steps, data.matrix, rows, data.training_samples(fold), sizes)
        order = found.order[: sizes.max()]
        designs = Designs(backends.current(), data, [fold], order[None])
        refits = {}
        for candidate in dict.fromkeys(chosen):
            features = order[: search.candidates["n_features"][candidate]]
            penalty = search.candidates["penalty"][[candidate]]
            (fits,) = fit_ridges(designs, np.array([len(features)]), penalty, self.class_weight)
            slope = float(search.scored.slopes[candidate])
            scaled = RidgeFits(slope * fits.weights, slope * fits.intercepts)
            refits[candidate] = _Refit(features, scaled)
        return found.selector, designs, [refits[candidate] for candidate in chosen]

    def _propose(self, data: Resampling, folds: range) -> Iterator[DecisionProposal]:
        orders, converged = self._rank(data, folds)
        backend = backends.current()
        limit = getattr(self.steps.selector, "memory_limit", None)
        budget = min(memory.budget(limit, backend), backend.BATCH_BYTES)
        n_bytes = bytes_per_design(data.target, orders.shape[1], len(self.penalties))
        for part in chunks(len(folds), n_bytes, budget):
            decisions = self._held_out_decisions(Designs(backend, data, folds[part], orders[part]))
            for k, (fold, order) in enumerate(zip(folds[part], orders[part], strict=True)):
                n_rows = len(data.splits[fold][1])
                selected = [order[:size] for size in self.sizes for _ in self.penalties]
                yield DecisionProposal(data, fold, decisions[:, k, :n_rows], selected, converged)

    def _rank(self, data: Resampling, folds: range) -> tuple[np.ndarray, bool]:
        """Return each fold's best features (folds, greatest size), and whether all converged."""
        selector = as_fold_selector(make_pipeline(*self.steps.before, self.steps.selector))
        depth = int(self.sizes[-1])
        orders = np.full((len(folds), depth), NO_FEATURE)
        converged = True
        for ranked in selector.rank_folds(data, folds, self.sizes):
            n_usable = min(depth, ranked.n_usable or depth)
            orders[np.array(ranked.folds) - folds.start, :n_usable] = ranked.order[:, :n_usable]
            converged &= ranked.converged
        return orders, converged

    def _held_out_decisions(self, designs: Designs) -> Array:
        """Return the test rows' decision values: (candidates, designs, rows, problems)."""
        by_size = fit_ridges(designs, self.sizes, self.penalties, self.class_weight)
        with one_blas_thread:  # once for all the sizes, since setting the limit is slow
            return designs.backend.xp.concatenate([fits.decisions(designs) for fits in by_size])


def _check_penalties(penalties: Any) -> np.ndarray:
    if penalties is None:
        return _PENALTIES[::-1]
    listed = [check_positive("penalties", each) for each in np.ravel(np.array(penalties, object))]
    if not listed:
        raise OptionError(Option("penalties"), " must list at least one penalty.")
    return np.unique(listed)[::-1]


def _check_class_weight(class_weight: Any, target: Target) -> np.ndarray | str | None:
    """Return None, "balanced", or a weight for each class."""
    if class_weight is None:
        return None
    if not isinstance(target, Classes):
        raise OptionError(
            Option("class_weight"), f" is for classes, but the target is {target.kind}."
        )
    if isinstance(class_weight, str) and class_weight == "balanced":
        return class_weight
    if not isinstance(class_weight, Mapping):
        raise bad_value("class_weight", "'balanced' or a dict from class to weight", class_weight)
    return target.weights_by_class(class_weight)


def _refuse_lone_class(target: Target) -> None:
    if isinstance(target, Classes) and target.sizes.min() == 1:
        raise OptionError(
            f"Class {target.classes[target.sizes.argmin()]} has only 1 sample, which cannot be "
            "both learnt from and tested. Drop it, merge it with another, or add samples of it.",
            option="y",
        )
