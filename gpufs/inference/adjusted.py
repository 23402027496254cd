"""Scores and permutations that are adjusted, so that predicting a confounder earns nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gpufs._utils.errors import Option, OptionError
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes
from gpufs.scoring import covariates
from gpufs.scoring.metrics import needs_only_classes
from gpufs.scoring.subsets import SubsetScorer

_RUN = 5  # samples with nearly the same measured confounders, among which labels are permuted


def adjusted_scores(
    scorer: SubsetScorer,
    samples: Samples,
    tests: Sequence[np.ndarray],
    decisions: np.ndarray,
    predictions: np.ndarray,
) -> np.ndarray:
    """Return the scores (folds, candidates) of one cross-validation, adjusted for the confounders.

    `decisions` (candidates, rows, problems) and `predictions` are for the rows of all the `tests`.
    """
    tested = samples.take(np.concatenate(tests))
    target = tested.target
    assert tested.confounders is not None
    folds = np.repeat(np.arange(len(tests)), [len(test) for test in tests])

    def score(marks: np.ndarray) -> np.ndarray:
        return scorer.score_decisions(decisions[:, marks], tested.take(np.flatnonzero(marks)))

    if not isinstance(target, Classes):
        basis = covariates.basis_of(tested.confounders)
        decisions = covariates.without_covariates(basis, decisions)
        return np.array([score(folds == fold) for fold in range(len(tests))])

    tested = replace(tested, weights=covariates.balancing_weights(target, tested.confounders))
    scorer = replace(scorer, scoring=scorer.scoring or "accuracy")
    if needs_only_classes(scorer.scoring):  # an estimator's need not follow its decision values
        votes = predictions[:, :, None] == np.arange(len(target.classes))
        decisions = votes[:, :, -decisions.shape[2] :] - 0.5
    # The weights balance all the rows, and not each fold: one that happens to have only the usual
    # class of each batch would flatter the batch. So the rows are scored together, and a fold's
    # score is that plus its pull on it, which is the jackknife's pseudo-value.
    pooled = scorer.score_decisions(decisions, tested)
    if len(tests) == 1:
        return pooled[None]
    without = np.array([score(folds != fold) for fold in range(len(tests))])
    return pooled - (len(tests) - 1) * (without - np.nanmean(without, axis=0))


def exchangeable_blocks(samples: Samples) -> np.ndarray:
    """Number the sets of rows whose confounders are alike enough for them to exchange labels.

    They share every category. With a measured confounder, they are also neighbours in what the
    confounders predict. A group is one unit, whose confounders are its rows' means.
    """
    if samples.confounders is None:
        return np.zeros(len(samples), np.intp)
    units = samples.units
    Y = covariates.outcomes(samples.target)
    is_fixed = is_fixed_within(units, samples.confounders)
    labels = np.unique(samples.target.labels, return_inverse=True)[1]
    if not is_fixed.all() and not is_fixed_within(units, labels[:, None]).all():
        raise OptionError(
            "Labels cannot be permuted within the ",
            Option("confounders"),
            ", since both vary inside some of the ",
            Option("groups"),
            ". Leave out the permutations.",
        )
    first_rows = np.unique(units, return_index=True)[1]
    is_category = is_fixed & ~covariates.is_measured(samples.confounders)
    categories = samples.confounders[first_rows][:, is_category]
    cells = np.zeros(len(first_rows), np.intp)
    if is_category.any():
        cells = np.unique(categories, axis=0, return_inverse=True)[1]
    if is_category.all():
        return cells[units]

    fitted = Y - covariates.residuals(covariates.basis_of(samples.confounders), Y)
    leading = np.linalg.svd(fitted - fitted.mean(axis=0), full_matrices=False)[0][:, 0]
    places = pd.Series(leading).groupby(units).mean().groupby(cells).rank(method="first")
    runs = (places.to_numpy(np.intp) - 1) // _RUN
    return np.unique(cells * len(units) + runs, return_inverse=True)[1][units]


def is_fixed_within(units: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Mark the columns that have one value within each unit, such as a patient."""
    first_rows = np.unique(units, return_index=True)[1]
    return (columns == columns[first_rows[units]]).all(axis=0)
