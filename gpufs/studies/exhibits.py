"""What the page of a study shows beside its summary, as plain values and small arrays."""

from typing import Any

import numpy as np

from gpufs import backends
from gpufs.inference import curves
from gpufs.inputs.target import Classes, Continuous, Survival
from gpufs.studies.data import StudyData
from gpufs.studies.summary import EvaluatedSearch

MOST_IN_HEAT_MAP = 40

_MOST_COLUMNS = 1000  # of a heat map; more samples are averaged with their neighbours
_MOST_FREQUENCIES = 25
_EFFECT_NOTES = {
    Classes.kind: "The effect size is Cohen's d: by how many standard deviations the class with "
    "the highest mean exceeds the other samples.",
    Continuous.kind: "The effect size is the correlation with the target.",
    Survival.kind: "The effect size is the hazard ratio for one standard deviation more.",
}


def exhibits_of(analysis: EvaluatedSearch, *, has_probabilities: bool) -> dict[str, Any]:
    """Return what the page of any study or sweep draws."""
    data, frequencies = analysis.data, analysis.frequencies
    shown = analysis.selection.features[:MOST_IN_HEAT_MAP]
    exhibits = {
        "kind": data.target.kind,
        "scoring": analysis.scoring.name,
        "effect_note": _EFFECT_NOTES[data.target.kind],
        "n_folds": len(analysis.evaluation.splits[0]),
        "curve": analysis.curve,
        "heat_map": _heat_map(data, shown) if len(shown) else None,
        "held_out": _held_out(analysis, has_probabilities),
        "frequencies": None,
    }
    if frequencies is not None:
        stability = frequencies.stability
        leading = stability.order_[:_MOST_FREQUENCIES]
        exhibits["frequencies"] = {
            "names": list(map(str, data.names[leading])),
            "shares": stability.frequencies_[leading],
            "by_chance": frequencies.chance_of_each(data.kept)[leading],
            "n_subsamples": len(stability.splits_),
        }
    return exhibits


def _held_out(analysis: EvaluatedSearch, has_probabilities: bool) -> dict[str, Any] | None:
    """Set the first repeat's predictions against the truth, as suits the target."""
    target, evaluation = analysis.data.target, analysis.evaluation
    if evaluation.decisions is None or evaluation.predictions is None:
        return None
    decisions = evaluation.decisions[0].reshape(len(target.values), -1)
    predicted = evaluation.predictions[0]
    if isinstance(target, Classes):
        number_of = {str(name): number for number, name in enumerate(target.classes)}
        predicted = np.array([number_of[str(name)] for name in predicted])
    cut = float(np.median(decisions))
    return curves.prediction_curves(target, decisions, predicted, has_probabilities, cut)


def _heat_map(data: StudyData, features: np.ndarray) -> dict[str, Any]:
    """Standardise the values, with samples in the order of the target and features by peak."""
    target = data.target
    order = np.argsort(target.values, kind="stable")
    values = np.ma.masked_invalid(data.matrix.read(backends.numpy_backend(), features)[order])
    deviations = values.std(axis=0).filled(0.0)
    values = (values - values.mean(axis=0)) / np.where(deviations > 0, deviations, 1.0)

    classes = {}
    if isinstance(target, Classes):
        classes = dict(zip(map(str, target.classes), target.sizes.tolist(), strict=True))
        parts = np.split(values, np.cumsum(target.sizes)[:-1])
        peaks = np.argmax([part.mean(axis=0).filled(-np.inf) for part in parts], axis=0)
    else:
        peaks = np.linspace(-1, 1, len(order)) @ values.filled(0.0)
    rows = np.argsort(peaks, kind="stable")
    if len(order) > _MOST_COLUMNS:
        values = np.ma.stack([part.mean(axis=0) for part in np.array_split(values, _MOST_COLUMNS)])
    return {
        "values": values.T[rows].filled(np.nan),
        "names": list(map(str, data.names[features[rows]])),
        "n_samples": len(order),
        "classes": classes,  # with their sizes
        "sorted_by": "time of event or censoring" if isinstance(target, Survival) else "target",
    }
