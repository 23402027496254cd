"""A selected feature's direction and effect size as they are seen: unadjusted, and not shrunk."""

from dataclasses import dataclass

import numpy as np

from gpufs import backends
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes, Survival, Target
from gpufs.scoring.subsets import SubsetScorer


@dataclass(frozen=True)
class Effect:
    """Both are None for a feature that does not vary, and the size where it would be infinite."""

    highest_in: str | None = None
    size: float | None = None


def effects_of(matrix: Matrix, target: Target, features: np.ndarray) -> list[Effect]:
    if len(features) == 0:
        return []
    matrix, features = matrix.narrowed(features).loaded(), np.arange(len(features))
    if isinstance(target, Survival):  # the ridge of the scoring model keeps a weight finite
        weights, _ = SubsetScorer(None, None).fit_all_rows(matrix, target, features[:, None])
        return [_hazard_ratio(weight) for weight in weights.ravel()]

    effects = []
    for feature in features.tolist():
        column = matrix.read(backends.numpy_backend(), slice(feature, feature + 1))[:, 0]
        present = ~np.isnan(column)
        values, truth = column[present], target.values[present]
        if len(values) == 0 or np.ptp(values) == 0 or np.ptp(truth) == 0:
            effects.append(Effect())
        elif isinstance(target, Classes):
            effects.append(_cohens_d(values, truth, target.classes))
        else:
            correlation = float(np.corrcoef(values, truth)[0, 1])
            effects.append(Effect("high values" if correlation > 0 else "low values", correlation))
    return effects


def _cohens_d(values: np.ndarray, numbers: np.ndarray, classes: np.ndarray) -> Effect:
    sizes = np.bincount(numbers)
    present = np.flatnonzero(sizes)
    highest = present[np.argmax(np.bincount(numbers, values)[present] / sizes[present])]
    inside, outside = values[numbers == highest], values[numbers != highest]
    if np.ptp(inside) == np.ptp(outside) == 0:
        return Effect(str(classes[highest]))
    squares = len(inside) * inside.var() + len(outside) * outside.var()
    pooled_deviation = np.sqrt(squares / (len(values) - 2))
    return Effect(str(classes[highest]), float((inside.mean() - outside.mean()) / pooled_deviation))


def _hazard_ratio(weight: float) -> Effect:
    if weight == 0:
        return Effect()
    return Effect("high risk" if weight > 0 else "low risk", float(np.exp(weight)))
