"""The score that a command optimises, and the error that it shows for it."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpufs._utils.errors import Option, OptionError
from gpufs.inputs.target import Classes, Continuous, Target
from gpufs.report.cohort import Cohort
from gpufs.resampling.folds import Resampling
from gpufs.resampling.splits import Split
from gpufs.scoring import metrics
from gpufs.scoring.stand_ins import as_fitted
from gpufs.scoring.subsets import SubsetScorer

_SHARES = ("accuracy", "balanced_accuracy", "concordance")


@dataclass(frozen=True)
class Scoring:
    name: str  # scikit-learn's, or "concordance"

    @classmethod
    def check(cls, name: str | None, cohort: Cohort) -> Self:
        """Take the usual score for None, and refuse one that the linear models cannot give."""
        target = cohort.samples.target
        if name is None:
            return cls(metrics.usual_scoring(target))
        scorer = SubsetScorer(None, name)
        scorer.check_suits(target)
        is_classes = isinstance(target, Classes)
        if (is_classes and metrics.is_for_measurements(name)) or not _can_score(scorer, cohort):
            raise OptionError(
                Option("scoring", name), f" does not suit this target. Use {_suitable(target)}."
            )
        return cls(name)

    @property
    def error_name(self) -> str:
        return metrics.describe_error(self.name)

    @property
    def is_share(self) -> bool:
        return self.name in _SHARES

    def errors(self, scores: Any) -> np.ndarray:
        return metrics.as_errors(self.name, scores)

    def spell(self, error: float | None) -> str:
        if error is None:
            return "undefined"
        return f"{error:.1%}" if self.is_share else f"{error:.3g}"

    def of_chance(self, cohort: Cohort, splits: tuple[Split, ...] | None = None) -> np.ndarray:
        """Score the best constant answer on each split's test rows, or once on all the rows.

        It is chosen on all the rows. Between classes of nearly equal size, the commonest in a
        fold's training rows is the rarest in its test rows, which would be too easy to beat.
        """
        rows = np.arange(len(cohort.samples))
        tests = [rows] if splits is None else [test for _, test in splits]
        data = Resampling(cohort.matrix, cohort.samples, tuple((rows, test) for test in tests))
        scorer = SubsetScorer(None, self.name)
        with warnings.catch_warnings():  # such as that a class is never predicted
            warnings.simplefilter("ignore")
            return np.array([scorer.score_subsets(data, k, [[]]).item() for k in range(len(tests))])


def _can_score(scorer: SubsetScorer, cohort: Cohort) -> bool:
    """Try the scorer on a constant linear model, which like ours has no probabilities."""
    target = cohort.samples.target
    if metrics.find_metric(scorer.scoring, target) is not None:
        return True
    n_classes = len(target.classes) if isinstance(target, Classes) else 0
    n_problems = n_classes if n_classes > 2 else 1
    model = as_fitted(target, np.zeros((n_problems, 1)), np.full(n_problems, target.values.mean()))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            scorer.score_fitted(model, np.zeros((len(cohort.samples), 1)), cohort.samples)
    except (AttributeError, ValueError):
        return False
    return True


def _suitable(target: Target) -> str:
    if isinstance(target, Continuous):
        return "neg_root_mean_squared_error, neg_mean_absolute_error or r2"
    if isinstance(target, Classes) and len(target.classes) == 2:
        return "accuracy, balanced_accuracy, f1_macro or roc_auc"
    return "accuracy, balanced_accuracy or f1_macro"
