"""Scoring the best features of any selector in every fold, at several sizes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gpufs._utils.warnings import warn
from gpufs.estimators.protocol import FoldSelector
from gpufs.inputs.target import Target
from gpufs.resampling.folds import Resampling
from gpufs.scoring.folds import Candidates, score_folds
from gpufs.scoring.subsets import SubsetScorer


def score_curve(
    selector: FoldSelector,
    data: Resampling,
    sizes: np.ndarray,
    scorer: SubsetScorer,
    *,
    selected_for: Target | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> np.ndarray:
    """Return the scores (folds, sizes). `selected_for` is y as the selector reads it, if other."""
    ranker = partial(_rank, selector, data, selected_for or data.target, sizes)
    scores, converged = score_folds(ranker, len(data.splits), sizes, scorer, n_jobs, progress)
    warn_of_unconverged_folds(converged)
    return scores[:, 0]


def warn_of_unconverged_folds(converged: Iterable[bool]) -> None:
    if not all(converged):
        warn(
            "The selector did not converge in every fold. Raise its max_iter or tol.",
            ConvergenceWarning,
        )


def _rank(
    selector: FoldSelector, data: Resampling, target: Target, sizes: np.ndarray, folds: range
) -> Iterator[Candidates]:
    as_selected = replace(data, samples=replace(data.samples, target=target))
    for ranked in selector.rank_folds(as_selected, folds, sizes):
        yield Candidates(
            folds=ranked.folds,
            orders=ranked.order[:, None],
            certificates=np.full(len(ranked.folds), ranked.converged),
            data=replace(data, matrix=ranked.matrix),
            n_usable=ranked.n_usable,
        )
