"""How a report measures error, for each kind of target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpufs.inputs.target import Classes, Continuous, Survival


@dataclass(frozen=True)
class ErrorMeasure:
    name: str
    scoring: str  # scikit-learn's name for the score behind it
    perfect_score: float
    is_share: bool
    baseline: Callable[[np.ndarray], float]  # the error of always giving the same answer

    def of_scores(self, scores: Any) -> np.ndarray:
        return self.perfect_score - np.asarray(scores)

    def spell(self, error: float) -> str:
        return f"{error:.1%}" if self.is_share else f"{error:.3g}"


ERROR_MEASURES = {
    Classes.kind: ErrorMeasure(
        name="share misclassified",
        scoring="accuracy",
        perfect_score=1,
        is_share=True,
        baseline=lambda classes: 1 - np.bincount(classes).max() / len(classes),
    ),
    Continuous.kind: ErrorMeasure(
        name="root mean squared error",
        scoring="neg_root_mean_squared_error",
        perfect_score=0,
        is_share=False,
        baseline=np.std,
    ),
    Survival.kind: ErrorMeasure(
        name="1 − concordance",
        scoring="concordance",
        perfect_score=1,
        is_share=True,
        baseline=lambda times: 0.5,
    ),
}
