"""Each feature's direction and effect size, taken by itself on all the samples."""

from dataclasses import dataclass

import numpy as np

from gpufs import backends
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes, Continuous, Survival
from gpufs.report.cohort import Cohort
from gpufs.resampling.folds import Resampling
from gpufs.scoring.subsets import SubsetScorer

EFFECT_NOTES = {
    Classes.kind: "The effect size is Cohen's d: by how many standard deviations the class with "
    "the highest mean exceeds the other samples.",
    Continuous.kind: "The effect size is the correlation with the target.",
    Survival.kind: "The effect size is the hazard ratio for one standard deviation more.",
}


@dataclass(frozen=True)
class Effect:
    """Both are None for a feature that does not vary, and the size where it would be infinite."""

    highest_in: str | None = None
    size: float | None = None


def effects_of(cohort: Cohort, features: np.ndarray) -> list[Effect]:
    target = cohort.samples.target
    if len(features) == 0:
        return []
    if isinstance(target, Survival):
        return [_hazard_ratio(weight) for weight in _cox_weights(cohort, features)]

    effects = []
    for feature in features.tolist():
        column = cohort.matrix.read(backends.numpy_backend(), slice(feature, feature + 1))[:, 0]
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


def _cox_weights(cohort: Cohort, features: np.ndarray) -> np.ndarray:
    """Fit the scoring model on each standardised feature alone. Its ridge keeps weights finite."""
    rows = np.arange(len(cohort.samples))
    data = Resampling(cohort.matrix, Samples(cohort.samples.target), splits=((rows, rows[:1]),))
    batches = SubsetScorer(None, None).default_models(data, [0] * len(features), features[:, None])
    weights = np.empty(len(features))
    for part, models in batches:
        for _ in models.fit_each(np.array([1])):
            weights[part] = models.designs.backend.to_host(models.weights)[:, 0, 1]
    return weights


def _hazard_ratio(weight: float) -> Effect:
    if weight == 0:
        return Effect()
    return Effect("high risk" if weight > 0 else "low risk", float(np.exp(weight)))
