"""What the cross-validated selectors share: their table of results, and choosing from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import rankdata

from gpufs._utils.errors import Option, OptionError, OptionWarning
from gpufs._utils.options import check_integer
from gpufs._utils.warnings import warn
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.samples import Samples
from gpufs.resampling.folds import Resampling
from gpufs.scoring.folds import FoldScores, Proposer, score_folds
from gpufs.scoring.metrics import rounded
from gpufs.scoring.pooled import PooledLoss
from gpufs.scoring.subsets import SubsetScorer

_SEARCHED_SIZES = (1, 2, 5, 10, 20, 50, 100, 200)

_N_FOLDS = 5


@dataclass(frozen=True)
class Search:
    """The cross-validated scores of some candidates, from which one is chosen."""

    candidates: Mapping[str, np.ndarray]  # each parameter's value, for each candidate
    data: Resampling
    scored: FoldScores

    @cached_property
    def scores(self) -> np.ndarray:
        """Each candidate's score in each fold, where greater is better: (folds, candidates)."""
        return self.scored.scores

    def choose(
        self, simplicity: str, one_standard_error: bool = False, most: float = np.inf
    ) -> int:
        """Return the index of the simplest candidate among those with the best mean score.

        `simplicity` names the parameter whose least value is simplest, and candidates in which it
        is above `most` are left out. With `one_standard_error`, all within one standard error of
        the best count as best. Among equals, the first wins.
        """
        mean = self._mean()
        if np.isinf(mean).all():
            raise ValueError(
                "Every candidate has a score of NaN in some fold. Use a scorer that is defined on "
                "each fold's test rows, or fewer folds."
            )
        if np.isinf(mean).any():
            warn(f"{np.isinf(mean).sum()} of {len(mean)} candidates scored NaN, and are left out.")
        mean[self.candidates[simplicity] > most] = -np.inf
        best = mean.argmax()
        slack = standard_error(self.scores[:, best]) if one_standard_error else 0
        is_worse = mean < mean[best] - slack
        return int(np.lexsort((-mean, self.candidates[simplicity], is_worse))[0])

    def table(self) -> dict[str, Any]:
        """Return `cv_results_`, with the keys of scikit-learn's searches."""
        settings = zip(*(values.tolist() for values in self.candidates.values()), strict=True)
        return {
            **{f"param_{name}": values for name, values in self.candidates.items()},
            "params": [dict(zip(self.candidates, each, strict=True)) for each in settings],
            **{f"split{fold}_test_score": row for fold, row in enumerate(self.scores)},
            "mean_test_score": self.scores.mean(axis=0),
            "std_test_score": self.scores.std(axis=0),
            "rank_test_score": rankdata(-self._mean(), "min").astype(int),
        }

    def record(self, estimator: Any, chosen: int, **more: np.ndarray) -> None:
        """Give `estimator` the attributes of a fitted search, with `more` in its table."""
        table = self.table() | more
        estimator.cv_results_ = table
        estimator.best_index_ = chosen
        estimator.best_params_ = table["params"][chosen]
        estimator.best_score_ = float(table["mean_test_score"][chosen])

    def _mean(self) -> np.ndarray:
        mean = rounded(self.scores.mean(axis=0))
        return np.where(np.isnan(mean), -np.inf, mean)


def run_search(
    propose: Proposer,
    candidates: Mapping[str, np.ndarray],
    matrix: Matrix,
    samples: Samples,
    *,
    cv: Any,
    scorer: SubsetScorer | PooledLoss,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Search:
    """Split the rows, and score what is proposed for `candidates`. A `cv` of None is five folds."""
    data = Resampling.split(_N_FOLDS if cv is None else cv, matrix, samples)
    if isinstance(scorer, SubsetScorer):
        data = data.for_scoring()
    scored = score_folds(propose, data, scorer, n_jobs=n_jobs, progress=progress)
    return Search(candidates, data, scored)


def standard_error(scores: np.ndarray) -> np.ndarray:
    """Return the standard error of the mean over folds, the first axis, as if independent."""
    return scores.std(axis=0) / max(len(scores) - 1, 1) ** 0.5


def searched_sizes(sizes: Any, matrix: Matrix, kept: tuple[int, ...]) -> np.ndarray:
    """Return the numbers of features that a search tries, which must hold the kept ones."""
    return np.unique(sizes_with_kept(sizes, _SEARCHED_SIZES, matrix.n_features, len(kept)))


def sizes_with_kept(
    sizes: Any, default: tuple[int, ...], n_features: int, n_kept: int
) -> np.ndarray:
    """Validate the option `n_features`, whose sizes include the `n_kept` features of `keep`.

    The `default` sizes are raised to that number, and a smaller size from the user is an error.
    """
    checked = check_sizes(sizes, default, n_features)
    if sizes is None:
        return np.unique(np.maximum(checked, n_kept))
    if checked.min() < n_kept:
        raise OptionError(
            Option("n_features"),
            f" goes down to {checked.min()}, but must count the {n_kept} features of ",
            Option("keep"),
            ".",
        )
    return checked


def check_sizes(sizes: Any, default: tuple[int, ...], n_features: int) -> np.ndarray:
    """Validate the option `n_features`, and lower sizes above the width of X to it."""
    if sizes is None:
        return np.unique(np.minimum(default, n_features))
    listed = [check_integer("n_features", size) for size in np.ravel(np.array(sizes, object))]
    if not listed:
        raise OptionError(Option("n_features"), " must list at least one number of features.")
    if max(listed) > n_features:
        message = f" goes up to {max(listed)}, but X has {n_features}, so all are kept there."
        warn(OptionWarning(Option("n_features"), message))
    return np.minimum(listed, n_features)
