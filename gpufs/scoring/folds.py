"""The one loop over folds: something is proposed in each, and is scored on the fold's test rows.

A *proposal* holds the *candidates* of a run of folds, in one of four forms: orders of features,
subsets of them, fitted models, or the decision values that such models gave.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from gpufs._utils.arrays import Array, chunks
from gpufs.backends.host import to_host
from gpufs.inputs.target import Classes, Target
from gpufs.resampling.folds import Resampling
from gpufs.resampling.workers import map_folds
from gpufs.scoring.designs import NO_FEATURE
from gpufs.scoring.metrics import predictions_of
from gpufs.scoring.pooled import PooledLoss
from gpufs.scoring.subsets import SubsetScorer


@dataclass(frozen=True)
class FoldResult:
    """What one fold gives. The first axis of each field is the candidates."""

    scores: np.ndarray
    selected: Sequence[np.ndarray]  # columns of X, best first
    certificate: Any  # whatever tells the proposer whether its solver converged
    # These are kept on request. Only more than two classes make several problems.
    decisions: np.ndarray | None = None  # (candidates, test rows, problems)
    predictions: np.ndarray | None = None  # class numbers, measurements or risks


@dataclass(frozen=True)
class FoldScores:
    """The results of every fold, in order."""

    folds: Sequence[FoldResult]
    slopes: np.ndarray | None = None  # (candidates,), from a pooled loss

    @property
    def scores(self) -> np.ndarray:
        """Greater is better: (folds, candidates)."""
        return np.array([fold.scores for fold in self.folds])

    @property
    def certificates(self) -> np.ndarray:
        return np.array([fold.certificate for fold in self.folds])


@dataclass(frozen=True)
class OrderProposal:
    """The candidates are the leading features of each order, at each size.

    Decision values are never kept for these.
    """

    data: Resampling  # with X as the selector would pass it on
    folds: range
    orders: np.ndarray  # (folds, orders, depth)
    sizes: np.ndarray
    certificates: np.ndarray  # (folds, ...)

    def score(self, scorer: SubsetScorer, keep_decisions: bool) -> Iterator[FoldResult]:
        # The user's own estimator is slow, so its progress is reported fold by fold.
        at_once = len(self.folds) if scorer.estimator is None else 1
        for part in chunks(len(self.folds), 1, at_once):
            orders = self.orders[part, :, : self.sizes.max()].copy()
            scores = scorer.score_orders(self.data, self.folds[part], orders, self.sizes)
            for k, certificate in enumerate(self.certificates[part]):
                selected = [order[:size] for order in orders[k] for size in self.sizes]
                yield FoldResult(scores[k].ravel(), selected, certificate)


@dataclass(frozen=True)
class SubsetProposal:
    """The candidates are subsets of the features, of which every fold has as many."""

    data: Resampling
    folds: range
    subsets: Sequence[Sequence[np.ndarray]]  # by fold
    certificates: np.ndarray

    def score(self, scorer: SubsetScorer, keep_decisions: bool) -> Iterator[FoldResult]:
        if scorer.estimator is None:
            yield from self._score_by_default_model(scorer, keep_decisions)
            return
        for fold, own, certificate in zip(self.folds, self.subsets, self.certificates, strict=True):
            if keep_decisions:
                fits = scorer.fit_subsets(self.data, fold, own)
                yield from ModelProposal(self.data, fold, fits, own, certificate).score(
                    scorer, True
                )
            else:
                yield FoldResult(scorer.score_subsets(self.data, fold, own), own, certificate)

    def _score_by_default_model(
        self, scorer: SubsetScorer, keep_decisions: bool
    ) -> Iterator[FoldResult]:
        subsets = [subset for own in self.subsets for subset in own]
        n_candidates = len(self.subsets[0])
        folds = np.repeat(self.folds, n_candidates).tolist()
        depth = max(1, *map(len, subsets))
        orders = np.full((len(subsets), depth), NO_FEATURE)
        for order, subset in zip(orders, subsets, strict=True):
            order[: len(subset)] = subset

        scores = np.empty(len(subsets))
        decisions = []
        for part, models in scorer.default_models(self.data, folds, orders):
            found = scorer.score_models(
                models, self.data, folds[part], orders[part], np.array([depth])
            )
            scores[part] = found[:, 0]
            if keep_decisions:
                decisions += list(to_host(models.decisions()))
        for k, fold in enumerate(self.folds):
            own = slice(k * n_candidates, (k + 1) * n_candidates)
            result = FoldResult(scores[own], self.subsets[k], self.certificates[k])
            if keep_decisions:
                n_rows = len(self.data.splits[fold][1])
                unpadded = np.array([each[:n_rows] for each in decisions[own]])
                result = _with_decisions(result, unpadded, self.data.target)
            yield result


@dataclass(frozen=True)
class ModelProposal:
    """The candidates of one fold are fitted estimators, each with the X that it is tested on."""

    data: Resampling
    fold: int
    fits: Iterable[tuple[Any, Any]]
    selected: Sequence[np.ndarray]
    certificate: Any = True

    def score(self, scorer: SubsetScorer, keep_decisions: bool) -> Iterator[FoldResult]:
        tested = self.data.test_samples(self.fold)
        scores = []
        outputs = []
        for model, X in self.fits:
            scores.append(scorer.score_fitted(model, X, tested))
            if keep_decisions:
                outputs.append(_outputs(model, X, tested.target))
        result = FoldResult(np.array(scores), self.selected, self.certificate)
        if keep_decisions:
            predictions, decisions = map(np.array, zip(*outputs, strict=True))
            result = replace(result, decisions=decisions, predictions=predictions)
        yield result


@dataclass(frozen=True)
class DecisionProposal:
    """The candidates of one fold have given their decision values for its test rows."""

    data: Resampling
    fold: int
    decisions: Array  # (candidates, test rows, problems), on the device
    selected: Sequence[np.ndarray]
    certificate: Any = True

    def score(self, scorer: SubsetScorer, keep_decisions: bool) -> Iterator[FoldResult]:
        decisions = to_host(self.decisions)
        scores = scorer.score_decisions(decisions, self.data.test_samples(self.fold))
        result = FoldResult(scores, self.selected, self.certificate)
        yield _with_decisions(result, decisions, self.data.target) if keep_decisions else result


# Given the data and some of its folds, it yields proposals that cover them in order.
Proposer: TypeAlias = Callable[[Resampling, range], Iterator[Any]]


def score_folds(
    propose: Proposer,
    data: Resampling,
    scorer: SubsetScorer | PooledLoss,
    *,
    keep_decisions: bool = False,
    n_jobs: int | None = None,
    progress: bool = False,
) -> FoldScores:
    """Score what `propose` yields in every fold of `data`.

    A pooled loss needs all the folds at once, so it takes only `DecisionProposal`, and uses no
    workers.
    """
    n_folds = len(data.splits)
    if isinstance(scorer, SubsetScorer):
        job = partial(_propose_and_score, propose, data, scorer, keep_decisions)
        return FoldScores(list(map_folds(job, n_folds, n_jobs, progress)))

    proposals = list(propose(data, range(n_folds)))
    scores, slopes = scorer.score(data, [each.decisions for each in proposals])
    results = [
        FoldResult(its_scores, each.selected, each.certificate)
        for its_scores, each in zip(scores, proposals, strict=True)
    ]
    return FoldScores(results, slopes)


def _propose_and_score(
    propose: Proposer, data: Resampling, scorer: SubsetScorer, keep_decisions: bool, folds: range
) -> Iterator[tuple[range, FoldResult]]:
    proposals = propose(data, folds)
    results = (result for each in proposals for result in each.score(scorer, keep_decisions))
    for fold, result in zip(folds, results, strict=True):
        yield range(fold, fold + 1), result


def _with_decisions(result: FoldResult, decisions: np.ndarray, target: Target) -> FoldResult:
    return replace(result, decisions=decisions, predictions=predictions_of(decisions, target))


def _outputs(model: Any, X: Any, target: Target) -> tuple[np.ndarray, np.ndarray]:
    """Return a fitted estimator's predictions and decision values, as `FoldResult` has them."""
    predictions = np.asarray(model.predict(X))
    if not isinstance(target, Classes):
        return predictions.ravel(), predictions.reshape(-1, 1)
    predictions = _class_numbers(predictions, target)
    known = _class_numbers(model.classes_, target)
    if hasattr(model, "decision_function"):
        values = np.asarray(model.decision_function(X))
        values = np.column_stack([-values, values]) if values.ndim == 1 else values
    elif hasattr(model, "predict_proba"):
        values = model.predict_proba(X)
    else:
        values = predictions[:, None] == known
    decisions = np.full((len(predictions), len(target.classes)), -np.inf)
    decisions[:, known] = values
    return predictions, decisions[:, 1:] if len(target.classes) == 2 else decisions


def _class_numbers(labels: Sequence[Any] | np.ndarray, target: Classes) -> np.ndarray:
    number_of = {name: number for number, name in enumerate(target.names.tolist())}
    return np.array([number_of[label] for label in np.asarray(labels).tolist()])
