"""What can be scored without any features, and whether a lead over that is noise."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpufs.inference.intervals import margin_of_noise
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes, Target
from gpufs.resampling.splits import Split
from gpufs.scoring.metrics import find_metric, rounded
from gpufs.scoring.subsets import SubsetScorer

LEVEL = 0.05  # of a test

_ROWS_GUESSED = 5000  # over all the draws, which settles a share to about 0.01
# Under these scores, no guess without features beats the commonest class or the mean.
_USUAL_GUESS_IS_BEST = (
    *(None, "accuracy", "balanced_accuracy", "roc_auc", "concordance"),
    *("r2", "neg_mean_squared_error", "neg_root_mean_squared_error"),
)
_LEAST_DRAWS = 10
_NO_SAMPLES = 1e-9  # the size of a class that is absent, whose logarithm must be finite
_QUANTILES = np.linspace(0, 1, 21)  # of a measurement, which are tried as constant answers


def gains_over(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return each fold's score less its score in `others`. A difference of rounding becomes 0."""
    ours, theirs = rounded(np.array([scores, others]))
    return ours - theirs


def is_beyond_noise(gains: np.ndarray, splits: Sequence[Split]) -> bool:
    """Test that the mean of `gains` (folds,) is positive, by a corrected one-sided t-test."""
    return bool(np.nanmean(gains) > margin_of_noise(gains, splits, 1 - LEVEL))


def score_chance(scoring: str, target: Target, tests: Sequence[np.ndarray]) -> np.ndarray:
    """Return the score of the best guess without features, on each set of test rows.

    The guess is chosen once, and not from each fold's training rows. Between classes of nearly
    equal size, the commonest there is the rarest in the test rows, which would be too easy to beat.
    """
    scorer = SubsetScorer(None, scoring)
    tested = [Samples(target.take(test)) for test in tests]
    if scoring in _USUAL_GUESS_IS_BEST and find_metric(scoring, target):
        guess = usual_guess(target)
        guesses = (np.tile(guess, (1, len(each), 1)) for each in tested)
        return np.concatenate(list(map(scorer.score_decisions, guesses, tested)))
    n_draws = max(_LEAST_DRAWS, _ROWS_GUESSED // sum(map(len, tests)))
    scores = np.array([_score_each_way(scorer, target, each, n_draws) for each in tested])
    return scores[:, pd.DataFrame(scores).mean().fillna(-np.inf).argmax()]


def usual_guess(target: Target) -> np.ndarray:
    """Return the decision values (problems,) that predict the classes' shares, or the mean."""
    if not isinstance(target, Classes):
        return target.values.mean(keepdims=True)
    log_sizes = np.log(np.maximum(target.sizes, _NO_SAMPLES))
    return np.diff(log_sizes) if len(log_sizes) == 2 else log_sizes


def _score_each_way(
    scorer: SubsetScorer, target: Target, tested: Samples, n_draws: int
) -> list[float]:
    ways = _ways_to_guess(target, len(tested), n_draws)
    return [pd.Series(scorer.score_decisions(way, tested)).mean() for way in ways]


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
    ways = [np.tile(vote, (1, n_rows, 1)) for vote in [*votes, usual_guess(target)]]
    rng = np.random.default_rng(0)
    guesses = votes[rng.choice(values, (n_draws, n_rows))]
    return [*ways, guesses + rng.uniform(0, 0.5, guesses.shape)]  # a guessed order has no ties
