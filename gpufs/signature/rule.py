"""All that a signature knows, and applying it to a new cohort."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpufs.scoring.metrics import predicted_classes


@dataclass(frozen=True, eq=False)
class Rule:
    """Decision values are weights·(x − mean)/scale + intercepts, where a missing x is the mean."""

    kind: str  # of the target
    classes: np.ndarray | None
    # Each of these has an entry for each feature. The numbers are of the training samples, after
    # any transform.
    names: tuple[str, ...]
    is_count: np.ndarray  # whether the transform applies to it
    mean: np.ndarray
    scale: np.ndarray  # the standard deviation; 1 for a constant
    least: np.ndarray
    greatest: np.ndarray
    least_deviation: np.ndarray  # within one class; for other targets, that of all the samples
    weights: np.ndarray  # (problems, features); only more than two classes make several
    intercepts: np.ndarray  # (problems,)
    transform: str | None
    n_columns: int  # of the training data
    has_names: bool  # if not, `names` are the positions of the columns
    provenance: dict[str, Any]
    # The pickles of earlier releases lack the fields below, and find their defaults here.
    has_probabilities: bool = False  # whether the decision values are log odds

    def standardized(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), 0.0, (values - self.mean) / self.scale)

    def decisions(self, values: np.ndarray) -> np.ndarray:
        """Return (samples, problems) for the transformed `values` (samples, features)."""
        return self.standardized(values) @ self.weights.T + self.intercepts

    def predictions(self, decisions: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return decisions[:, 0]
        return self.classes[predicted_classes(decisions[None])[0]]
