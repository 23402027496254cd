"""What the kept and the adjusted-for variables predict alone, and what the features add."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpufs import backends
from gpufs.evaluation.evaluate import Evaluation
from gpufs.inputs.matrix import check_matrix
from gpufs.report.cohort import Cohort
from gpufs.resampling.folds import Resampling
from gpufs.resampling.splits import Split
from gpufs.scoring.subsets import SubsetScorer


@dataclass(frozen=True)
class CovariateScores:
    """The scoring model's scores (folds,)."""

    alone: np.ndarray
    with_features: np.ndarray  # those that each fold selected
    splits: tuple[Split, ...]


def covariate_names(cohort: Cohort) -> list[str]:
    return [*cohort.dataset.feature_names[cohort.kept], *cohort.adjusted_for]


def score_covariates(cohort: Cohort, evaluation: Evaluation) -> CovariateScores:
    """Score the variables on the folds of an evaluation. A model sees the confounders only here."""
    splits = tuple(split for repeat in evaluation.splits for split in repeat)
    scorer = SubsetScorer(None, evaluation.scoring)

    def score(split: Split, features: Sequence[int] | np.ndarray) -> float:
        parts = []
        if len(features):
            parts.append(cohort.matrix.read(backends.numpy_backend(), np.array(features)))
        if cohort.samples.confounders is not None:
            parts.append(cohort.samples.confounders)
        matrix = check_matrix(np.hstack(parts))
        data = Resampling(matrix, cohort.samples, (split,))
        order = np.arange(matrix.n_features)
        return scorer.score_orders(data, range(1), order[None, None], np.array([len(order)])).item()

    return CovariateScores(
        alone=np.array([score(split, cohort.kept) for split in splits]),
        with_features=np.array(list(map(score, splits, evaluation.selected))),
        splits=splits,
    )
