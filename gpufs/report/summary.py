"""A selection or an analysis as plain values, which JSON, CSV and the page all show."""

import platform
from collections import defaultdict
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

import gpufs
from gpufs.estimators.search import standard_error
from gpufs.io import Dataset
from gpufs.report.analysis import Analysis, Details
from gpufs.report.methods.interface import Selection

_PACKAGES = ("numpy", "scipy", "scikit-learn", "numba", "highspy", "pandas")


def feature_rows(dataset: Dataset, selection: Selection) -> list[dict[str, Any]]:
    """Return a row of a table for each selected feature."""
    copies = defaultdict(list)
    if selection.copy_of is not None:
        for copy in np.flatnonzero(selection.copy_of >= 0):
            copies[selection.copy_of[copy]].append(dataset.feature_names[copy])
    return [
        {
            "rank": rank,
            "feature": dataset.feature_names[feature],
            "weight": None if selection.weights is None else float(selection.weights[feature]),
            "relevance": float(selection.relevance[feature]),
            "copies": copies[feature],
        }
        for rank, feature in enumerate(selection.features, start=1)
    ]


def summarize(
    analysis: Analysis, details: Details | None, provenance: dict[str, Any]
) -> dict[str, Any]:
    dataset, search, nested = analysis.dataset, analysis.search, analysis.nested_errors
    n_samples, n_features = dataset.X.shape
    selection = analysis.method.describe_choice(dataset, search)
    summary: dict[str, Any] = {
        "data": {"samples": n_samples, "features": n_features, "notes": dataset.notes},
        "chosen": _numeric(search.best_params_) | {"n_features": search.n_features_},
        "error_measure": analysis.measure.name,
        "nested_error": _mean_and_error(nested) | {"folds": nested.tolist()},
        "baseline_error": float(analysis.measure.baseline(analysis.data.target.values)),
        "features": feature_rows(dataset, selection),
        "candidates": _candidate_rows(analysis),
        "provenance": provenance | {"backend": gpufs.get_backend(), "versions": _versions()},
    }
    if details:
        curve, stability = details.curve, details.stability
        summary["error_curve"] = [
            {"n_features": size} | _mean_and_error(errors)
            for size, errors in zip(curve.n_features.tolist(), curve.errors.T, strict=True)
        ]
        summary["stability"] = None if np.isnan(stability.stability_) else stability.stability_
        for row, feature in zip(summary["features"], selection.features, strict=True):
            row["frequency"] = float(stability.frequencies_[feature])
    return summary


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
    return {"mean_error": float(errors.mean()), "standard_error": float(standard_error(errors))}


def _versions() -> dict[str, str]:
    versions = {"gpufs": gpufs.__version__, "python": platform.python_version()}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):  # a method may not need them all
            versions[name] = version(name)
    return versions
