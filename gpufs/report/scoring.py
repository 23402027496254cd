"""The score that a command optimises, and the error that it shows for it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpufs._utils.errors import Option, OptionError
from gpufs.inputs.target import Classes
from gpufs.report.chance import score_chance
from gpufs.report.cohort import Cohort
from gpufs.resampling.splits import Split
from gpufs.scoring import metrics
from gpufs.scoring.subsets import SubsetScorer
from gpufs.scoring.suitability import check_scoring_is_possible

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
        SubsetScorer(None, name).check_suits(target)
        check_scoring_is_possible(name, target, has_probabilities=False)
        if isinstance(target, Classes) and metrics.is_for_measurements(name):
            raise OptionError(
                Option("scoring", name),
                " is for measurements, but the target is classes. Use accuracy, for example.",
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
        """Score the best guess without features on each split's test rows, or on all the rows."""
        tests = [np.arange(len(cohort.samples))] if splits is None else [test for _, test in splits]
        return score_chance(self.name, cohort, tests)
