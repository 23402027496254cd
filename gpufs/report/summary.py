"""An analysis as plain values, which JSON, CSV and the page all show."""

import platform
from importlib.metadata import version
from typing import Any

import numpy as np

import gpufs
from gpufs.estimators.search import standard_error
from gpufs.report.analysis import Analysis, Details
from gpufs.report.ranking import selector_rows

_PACKAGES = ("numpy", "scipy", "scikit-learn", "numba", "highspy", "pandas")


def summarize(
    analysis: Analysis, details: Details | None, provenance: dict[str, Any]
) -> dict[str, Any]:
    search, study = analysis.search, analysis.study
    summary: dict[str, Any] = {
        "data": {"samples": study.X.shape[0], "features": study.X.shape[1], "notes": study.notes},
        "chosen": search.best_params_ | {"n_features": search.n_features_},
        "error_measure": "root mean squared error"
        if analysis.is_continuous
        else "share misclassified",
        "nested_error": _spread(analysis.nested_errors)
        | {"folds": analysis.nested_errors.tolist()},
        "baseline_error": float(analysis.baseline_error),
        "features": selector_rows(study, search, search.order_[: search.n_features_]),
        "candidates": _candidates(analysis),
        "provenance": provenance
        | {
            "backend": gpufs.get_backend(),
            "versions": {"gpufs": gpufs.__version__, "python": platform.python_version()}
            | {name: version(name) for name in _PACKAGES},
        },
    }
    if details:
        curve, stability = details.curve, details.stability
        by_size = zip(curve.n_features.tolist(), curve.errors.T, strict=True)
        summary["error_curve"] = [
            {"n_features": size} | _spread(errors) for size, errors in by_size
        ]
        summary["stability"] = None if np.isnan(stability.stability_) else stability.stability_
        for row, j in zip(summary["features"], search.order_, strict=False):
            row["frequency"] = float(stability.frequencies_[j])
    return summary


def _candidates(analysis: Analysis) -> list[dict[str, Any]]:
    results, rows = analysis.search.cv_results_, []
    for k, params in enumerate(results["params"]):
        size = {"mean_n_features": float(results["mean_n_features"][k])} if "C" in params else {}
        chosen = {"chosen": k == analysis.search.best_index_}
        rows.append(params | size | _spread(analysis.candidate_errors[:, k]) | chosen)
    return rows


def _spread(errors: np.ndarray) -> dict[str, Any]:
    return {"mean_error": float(errors.mean()), "standard_error": float(standard_error(errors))}
