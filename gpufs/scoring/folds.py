"""The one loop that ranks the features in every fold, and scores the best of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.resampling.folds import Resampling
from gpufs.resampling.workers import map_folds
from gpufs.scoring.subsets import SubsetScorer


@dataclass(frozen=True)
class Candidates:
    """The orders of features that a run of folds puts forward."""

    folds: range
    orders: np.ndarray  # (folds, orders, depth)
    certificates: np.ndarray  # (folds, ...): whatever tells the caller if the selector converged
    data: Resampling  # with X as the selector would pass it on
    n_usable: int | None = None  # a larger size stops at so many features


@dataclass(frozen=True)
class Scored:
    scores: np.ndarray  # (folds, orders, sizes)
    orders: np.ndarray  # (folds, orders, the greatest size)
    certificates: np.ndarray


Ranker: TypeAlias = Callable[[range], Iterator[Candidates]]


def score_folds(
    ranker: Ranker,
    n_folds: int,
    sizes: np.ndarray,
    scorer: SubsetScorer,
    n_jobs: int | None,
    progress: bool,
) -> Scored:
    job = partial(_rank_and_score, ranker, sizes, scorer)
    runs = list(map_folds(job, n_folds, n_jobs, progress))
    return Scored(
        scores=np.concatenate([run.scores for run in runs]),
        orders=np.concatenate([run.orders for run in runs]),
        certificates=np.concatenate([run.certificates for run in runs]),
    )


def _rank_and_score(
    ranker: Ranker, sizes: np.ndarray, scorer: SubsetScorer, folds: range
) -> Iterator[tuple[range, Scored]]:
    for run in ranker(folds):
        # The user's own estimator is slow, so its progress is reported fold by fold.
        at_once = len(run.folds) if scorer.estimator is None else 1
        its_sizes = sizes if run.n_usable is None else np.minimum(sizes, run.n_usable)
        for part in chunks(len(run.folds), 1, at_once):
            scores = scorer.score_orders(run.data, run.folds[part], run.orders[part], its_sizes)
            orders = run.orders[part, :, : sizes.max()].copy()
            yield run.folds[part], Scored(scores, orders, run.certificates[part])
