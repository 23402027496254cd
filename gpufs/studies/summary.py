"""What `sweep` and `study` found, as the plain values that JSON, CSV, text and the page show."""

from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from gpufs.estimators.search import standard_error
from gpufs.evaluation.error_curve import ErrorCurve
from gpufs.evaluation.evaluate import Evaluation
from gpufs.evaluation.stability import StabilitySelection
from gpufs.inference.features import effects_of
from gpufs.inputs.target import describe_target
from gpufs.signature.rule import Rule
from gpufs.studies.data import StudyData
from gpufs.studies.methods.interface import Selection
from gpufs.studies.verdict import Scoring, Verdict


@dataclass(frozen=True)
class Analysis:
    """A search on all the samples, and its evaluation on folds that had no part in it."""

    data: StudyData
    scoring: Scoring
    search: Any  # fitted, with `cv_results_`
    candidate_errors: np.ndarray  # (folds, candidates), from the folds that chose
    selection: Selection
    evaluation: Evaluation
    verdict: Verdict
    # These are at the values that the search chose, and only the page needs them.
    curve: ErrorCurve | None = None
    stability: StabilitySelection | None = None


def summarize(analysis: Analysis) -> dict[str, Any]:
    data, scoring, selection = analysis.data, analysis.scoring, analysis.selection
    summary: dict[str, Any] = {
        "data": describe_data(data),
        "verdict": asdict(analysis.verdict),
        "chosen": _numeric(analysis.search.best_params_) | {"n_features": len(selection.features)},
        "error_measure": scoring.error_name,
        "nested_error": nested_error(scoring, analysis.evaluation),
        "baseline_error": scoring.errors(scoring.of_chance(data.target)).item(),
        "p_value": analysis.evaluation.p_value,
        "features": feature_rows(data, selection),
        "candidates": _candidate_rows(analysis),
    }
    curve, stability = analysis.curve, analysis.stability
    for row, feature in zip(summary["features"], selection.features, strict=True):
        row["kept"] = feature in data.kept
        if stability is not None:
            row["frequency"] = float(stability.frequencies_[feature])
    if curve is not None:
        summary["error_curve"] = [
            {"n_features": size} | _mean_and_error(errors)
            for size, errors in zip(curve.n_features.tolist(), curve.errors.T, strict=True)
        ]
        summary["stability"] = None if stability is None else number_or_none(stability.stability_)
    return summary


def describe_data(data: StudyData) -> dict[str, Any]:
    groups = data.samples.groups
    return {
        "samples": data.matrix.n_samples,
        "features": data.matrix.n_features,
        "groups": None if groups is None else len(np.unique(groups)),
        "target": describe_target(data.target),
        "notes": data.notes,
    }


def feature_rows(data: StudyData, selection: Selection) -> list[dict[str, Any]]:
    """Return a row of a table for each selected feature."""
    copies = defaultdict(list)
    if selection.copy_of is not None:
        for copy in np.flatnonzero(selection.copy_of >= 0):
            copies[selection.copy_of[copy]].append(data.names[copy])
    effects = effects_of(data.matrix, data.target, selection.features)
    weights, relevance = selection.weights, selection.relevance
    return [
        {
            "rank": rank,
            "feature": data.names[feature],
            "weight": None if weights is None else float(weights[feature]),
            "relevance": None if relevance is None else float(relevance[feature]),
            "copies": copies[feature],
            "description": data.descriptions[feature],
            "highest_in": effect.highest_in,
            "effect_size": effect.size,
        }
        for rank, (feature, effect) in enumerate(zip(selection.features, effects, strict=True), 1)
    ]


def findings(summary: dict[str, Any]) -> list[str]:
    """Say in sentences what was chosen, how well it predicts, and what that shows."""
    chosen = ", ".join(f"{name} = {value:.4g}" for name, value in summary["chosen"].items())
    estimate = summary["nested_error"]
    lines = [
        f"Chose {chosen}. Nested error ({summary['error_measure']}): {estimate['mean_error']:.3g}, "
        f"with a standard error of {estimate['standard_error']:.2g}. The baseline, without "
        f"features, is {summary['baseline_error']:.3g}."
    ]
    if estimate["spread"] is not None:
        repeats = estimate["repeats"]
        lines.append(
            f"That is the mean of {len(repeats)} repeats, which range from {min(repeats):.3g} to "
            f"{max(repeats):.3g}, with a standard deviation of {estimate['spread']:.2g}."
        )
    if panels := summary.get("panels"):
        errors = ", ".join(f"{row['mean_error']:.3g} with {row['n_features']}" for row in panels)
        lines.append(f"Held to a small panel, the error is {errors} features at most.")
    return [*lines, f"{summary['verdict']['headline']} {summary['verdict']['reason']}"]


def with_findings(rule: Rule, summary: dict[str, Any]) -> Rule:
    """Record in a rule how its study came out."""
    provenance = {
        "error_measure": summary["error_measure"],
        "nested_error": summary["nested_error"]["mean_error"],
        "baseline_error": summary["baseline_error"],
        "beats_chance": summary["verdict"]["beats_chance"],
        "is_due_to_covariates": summary["verdict"]["is_due_to_covariates"],
        "warnings": summary["warnings"],
    }
    return replace(rule, provenance=rule.provenance | provenance)


def number_or_none(value: float) -> float | None:
    """JSON has no NaN."""
    return None if np.isnan(value) else float(value)


def nested_error(scoring: Scoring, evaluation: Evaluation) -> dict[str, Any]:
    """Repeats add no samples, so the standard error is that of one, averaged over them."""
    errors = scoring.errors(evaluation.scores)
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
