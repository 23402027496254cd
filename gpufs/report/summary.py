"""A selection or an analysis as plain values, which JSON, CSV and the page all show."""

import platform
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

import gpufs
from gpufs.estimators.search import standard_error
from gpufs.inputs.target import Classes, Survival, Target
from gpufs.report.analysis import Analysis, Details
from gpufs.report.cohort import Cohort
from gpufs.report.effects import effects_of
from gpufs.report.methods.interface import Selection
from gpufs.report.verdict import judge

_PACKAGES = ("numpy", "scipy", "scikit-learn", "numba", "highspy", "pandas")
_MOST_CLASSES_SHOWN = 30


def describe_target(target: Target) -> str:
    if isinstance(target, Survival):
        return (
            f"The target is survival: {target.events.sum():,} events and "
            f"{(~target.events).sum():,} censored, at times up to {target.values.max():g}."
        )
    if not isinstance(target, Classes):
        return f"The target is continuous, from {target.values.min():g} to {target.values.max():g}."
    counted = [f"{name} ({n})" for name, n in zip(target.classes, target.sizes, strict=True)]
    if len(counted) > _MOST_CLASSES_SHOWN:
        counted[_MOST_CLASSES_SHOWN:] = ["..."]
    return f"{len(target.classes)} classes: {', '.join(counted)}."


def describe_data(cohort: Cohort) -> dict[str, Any]:
    n_samples, n_features = cohort.dataset.X.shape
    groups = cohort.samples.groups
    return {
        "samples": n_samples,
        "features": n_features,
        "groups": None if groups is None else len(np.unique(groups)),
        "target": describe_target(cohort.samples.target),
        "notes": cohort.dataset.notes,
    }


def feature_rows(cohort: Cohort, selection: Selection) -> list[dict[str, Any]]:
    """Return a row of a table for each selected feature."""
    names = cohort.dataset.feature_names
    copies = defaultdict(list)
    if selection.copy_of is not None:
        for copy in np.flatnonzero(selection.copy_of >= 0):
            copies[selection.copy_of[copy]].append(names[copy])
    effects = effects_of(cohort, selection.features)
    return [
        {
            "rank": rank,
            "feature": names[feature],
            "weight": None if selection.weights is None else float(selection.weights[feature]),
            "relevance": float(selection.relevance[feature]),
            "copies": copies[feature],
            "description": cohort.descriptions[feature],
            "highest_in": effect.highest_in,
            "effect_size": effect.size,
        }
        for rank, (feature, effect) in enumerate(zip(selection.features, effects, strict=True), 1)
    ]


def summarize(analysis: Analysis, details: Details | None) -> dict[str, Any]:
    cohort, search, scoring = analysis.cohort, analysis.search, analysis.scoring
    selection = analysis.method.describe_choice(cohort.dataset, search)
    summary: dict[str, Any] = {
        "data": describe_data(cohort),
        "verdict": asdict(judge(analysis)),
        "chosen": _numeric(search.best_params_) | {"n_features": search.n_features_},
        "error_measure": scoring.error_name,
        "nested_error": _nested_error(scoring.errors(analysis.evaluation.scores)),
        "baseline_error": scoring.errors(scoring.of_chance(cohort)).item(),
        "p_value": analysis.evaluation.p_value,
        "features": feature_rows(cohort, selection),
        "candidates": _candidate_rows(analysis),
    }
    for row, feature in zip(summary["features"], selection.features, strict=True):
        row["kept"] = feature in cohort.kept
    if details:
        curve, stability = details.curve, details.stability
        summary["error_curve"] = [
            {"n_features": size} | _mean_and_error(errors)
            for size, errors in zip(curve.n_features.tolist(), curve.errors.T, strict=True)
        ]
        summary["stability"] = number_or_none(stability.stability_)
        for row, feature in zip(summary["features"], selection.features, strict=True):
            row["frequency"] = float(stability.frequencies_[feature])
    return summary


def number_or_none(value: float) -> float | None:
    """JSON has no NaN."""
    return None if np.isnan(value) else float(value)


def _nested_error(errors: np.ndarray) -> dict[str, Any]:
    """Repeats add no samples, so the standard error is that of one, averaged over them."""
    repeats = [row[~np.isnan(row)] for row in errors if not np.isnan(row).all()]
    means = [float(row.mean()) for row in repeats]
    return {
        "mean_error": float(np.mean(means)),
        "standard_error": float(np.mean([standard_error(row) for row in repeats])),
        "folds": np.concatenate(repeats).tolist(),
        "repeats": means,
        "spread": float(np.std(means, ddof=1)) if len(means) > 1 else None,
    }


def _candidate_rows(analysis: Analysis) -> list[dict[str, Any]]:
    results = analysis.search.cv_results_
    rows = []
    for k, params in enumerate(results["params"]):
        row = _numeric(params)
        if "mean_n_features" in results:
            row["mean_n_features"] = float(results["mean_n_features"][k])
        row |= _mean_and_error(analysis.candidate_errors[:, k])
        row["chosen"] = k == analysis.search.best_index_
        rows.append(row)
    return rows


def _numeric(params: dict[str, Any]) -> dict[str, Any]:
    """Leave out an automatic θ, which is not searched."""
    return {name: value for name, value in params.items() if not isinstance(value, str)}


def _mean_and_error(errors: np.ndarray) -> dict[str, Any]:
    return {
        "mean_error": number_or_none(errors.mean()),
        "standard_error": number_or_none(standard_error(errors).item()),
    }


def versions() -> dict[str, str]:
    found = {"gpufs": gpufs.__version__, "python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):  # a method may not need them all
            found[name] = version(name)
    return found
