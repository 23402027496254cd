"""Scoring the best features of any selector in every fold, at several sizes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gpufs._utils.warnings import warn
from gpufs.evaluation.trial import Trial
from gpufs.resampling.folds import Resampling
from gpufs.scoring.folds import Candidates, Scored, score_folds


def score_curve(
    trial: Trial, data: Resampling, sizes: np.ndarray, *, n_jobs: int | None, progress: bool
) -> Scored:
    """Score the one order that the selector gives in each fold."""
    ranker = partial(_rank, trial, data, sizes)
    scored = score_folds(ranker, len(data.splits), sizes, trial.scorer, n_jobs, progress)
    warn_of_unconverged_folds(scored.certificates)
    return scored


def warn_of_unconverged_folds(converged: Iterable[bool]) -> None:
    if not all(converged):
        warn(
            "The selector did not converge in every fold. Raise its max_iter or tol.",
            ConvergenceWarning,
        )


def _rank(trial: Trial, data: Resampling, sizes: np.ndarray, folds: range) -> Iterator[Candidates]:
    for ranked in trial.selector.rank_folds(trial.as_selected(data), folds, sizes):
        yield Candidates(
            folds=ranked.folds,
            orders=ranked.order[:, None],
            certificates=np.full(len(ranked.folds), ranked.converged),
            data=replace(data, matrix=ranked.matrix),
            n_usable=ranked.n_usable,
        )
