"""What can be scored without any features."""

import warnings
from collections.abc import Sequence

import numpy as np

from gpufs.inputs.target import Classes, Target
from gpufs.report.cohort import Cohort
from gpufs.resampling.folds import Resampling
from gpufs.scoring.metrics import find_metric
from gpufs.scoring.stand_ins import as_fitted
from gpufs.scoring.subsets import SubsetScorer

_ROWS_GUESSED = 5000  # over all the draws, which settles a share to about 0.01
_LEAST_DRAWS = 10
_QUANTILES = np.linspace(0, 1, 21)  # of a measurement, which are tried as constant answers


def score_chance(scoring: str, cohort: Cohort, tests: Sequence[np.ndarray]) -> np.ndarray:
    """Score the best way to guess without features on each set of test rows.

    One way serves for them all. Between classes of nearly equal size, the commonest in a fold's
    training rows is the rarest in its test rows, which would be too easy to beat.
    """
    samples = cohort.samples
    scorer = SubsetScorer(None, scoring)
    with warnings.catch_warnings():  # such as that a class is never predicted
        warnings.simplefilter("ignore")
        if find_metric(scoring, samples.target):  # nothing beats the commonest class or the mean
            rows = np.arange(len(samples))
            data = Resampling(cohort.matrix, samples, tuple((rows, test) for test in tests))
            return np.array([scorer.score_subsets(data, k, [[]]).item() for k in range(len(tests))])
        n_draws = max(_LEAST_DRAWS, _ROWS_GUESSED // sum(map(len, tests)))
        scores = np.array([_score_each_way(scorer, cohort, test, n_draws) for test in tests])
        return scores[:, np.nan_to_num(np.nanmean(scores, axis=0), nan=-np.inf).argmax()]


def _score_each_way(
    scorer: SubsetScorer, cohort: Cohort, test: np.ndarray, n_draws: int
) -> list[float]:
    target = cohort.samples.target
    tested = cohort.samples.take(test)
    ways = _ways_to_guess(target, len(test), n_draws)
    n_problems = ways[0].shape[2]
    model = as_fitted(target, np.eye(n_problems), np.zeros(n_problems))  # which passes them on
    scores = [[scorer.score_fitted(model, draw, tested) for draw in way] for way in ways]
    return [float(np.nanmean(of_way)) for of_way in scores]


def _ways_to_guess(target: Target, n_rows: int, n_draws: int) -> list[np.ndarray]:
    """Return decision values (draws, rows, problems) for each constant answer.

    Classes are also guessed at random, as often as they occur.
    """
    values = target.values
    if not isinstance(target, Classes):
        middle = (values.min() + values.max()) / 2
        constants = [values.mean(), middle, *np.quantile(values, _QUANTILES)]
        return [np.full((1, n_rows, 1), constant) for constant in constants]
    votes = np.eye(len(target.classes))
    if len(votes) == 2:
        votes = np.array([[-1.0], [1.0]])
    ways = [np.tile(vote, (1, n_rows, 1)) for vote in votes]
    rng = np.random.default_rng(0)
    guesses = votes[rng.choice(values, (n_draws, n_rows))]
    return [*ways, guesses + rng.uniform(0, 0.5, guesses.shape)]  # a guessed order has no ties
