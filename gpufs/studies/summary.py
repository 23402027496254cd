"""What `sweep` and `study` found, as the plain values that JSON, CSV, text and the page show."""

from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from gpufs._utils.errors import changes_answer
from gpufs._utils.names import listing
from gpufs.estimators.search import standard_error
from gpufs.evaluation.error_curve import ErrorCurve
from gpufs.evaluation.evaluate import Evaluation
from gpufs.inference.effects import effects_of
from gpufs.inputs.target import Classes, Survival, Target, describe_target
from gpufs.signature.rule import Rule
from gpufs.studies.data import StudyData
from gpufs.studies.evidence import Selection, SelectionFrequencies, run_feature_tests
from gpufs.studies.verdict import Scoring, Verdict


@dataclass(frozen=True)
class EvaluatedSearch:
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
    frequencies: SelectionFrequencies | None = None


def summarize(analysis: EvaluatedSearch) -> dict[str, Any]:
    """Return the summary of a study or a sweep, which is also its JSON output."""
    data, scoring, selection = analysis.data, analysis.scoring, analysis.selection
    summary: dict[str, Any] = {
        "data": describe_data(data),
        "verdict": asdict(analysis.verdict),
        "chosen": _numeric_params(analysis.search.best_params_)
        | {"n_features": len(selection.features)},
        "error_measure": scoring.error_name,
        "nested_error": nested_error(scoring, analysis.evaluation),
        "baseline_error": scoring.errors(scoring.of_chance(data.target)).item(),
        "p_value": analysis.evaluation.p_value,
        "features": feature_rows(data, selection),
        "candidates": _candidate_rows(analysis),
    }
    for row, feature in zip(summary["features"], selection.features, strict=True):
        row["kept"] = feature in data.kept
    if analysis.evaluation.adjusted:
        summary["note_on_adjusting"] = _explain_adjusting(data)
    if analysis.curve is not None:
        _add_details(summary, analysis, analysis.curve)
    return summary


def _explain_adjusting(data: StudyData) -> str:
    names = listing(data.adjusted_for)
    if isinstance(data.target, Classes):
        meaning = f"the samples are weighted as if {names} did not go with the class"
    else:
        meaning = f"all that {names} can explain is taken out of the predictions"
    return f"The error is adjusted: {meaning}. It credits only what the features know beyond that."


def _add_details(summary: dict[str, Any], analysis: EvaluatedSearch, curve: ErrorCurve) -> None:
    data, frequencies = analysis.data, analysis.frequencies
    summary["error_curve"] = [
        {"n_features": size} | _mean_and_error(errors)
        for size, errors in zip(curve.n_features.tolist(), curve.errors.T, strict=True)
    ]
    summary["stability"] = None
    tests, summary["note_on_tests"] = run_feature_tests(data)
    if frequencies is not None:
        summary["stability"] = number_or_none(frequencies.stability.stability_)
        chance = frequencies.chance_of_each(data.kept)
    for row, j in zip(summary["features"], analysis.selection.features, strict=True):
        row |= dict.fromkeys(
            ["frequency", "chance_frequency", "shrunk_effect", "p_value", "q_value"]
        )
        if frequencies is not None:
            row["frequency"] = float(frequencies.stability.frequencies_[j])
            row["chance_frequency"] = float(chance[j])
        if tests is not None:
            effect = _as_effect_size(tests.effects[j], row["highest_in"], data.target)
            row["shrunk_effect"] = number_or_none(effect)
            row |= {"p_value": float(tests.p_values[j]), "q_value": float(tests.q_values[j])}


def _as_effect_size(effect: float, highest_in: str | None, target: Target) -> float:
    """Put an effect of `feature_tests` on the scale and the side of the effect size beside it."""
    if isinstance(target, Survival):
        return float(np.exp(effect))
    if isinstance(target, Classes) and [highest_in] == list(map(str, target.classes[:-1])):
        return float(-effect)  # the first of two classes
    return float(effect)


def describe_data(data: StudyData) -> dict[str, Any]:
    groups = data.samples.groups
    return {
        "samples": data.matrix.n_samples,
        "features": data.matrix.n_features,
        "groups": None if groups is None else len(np.unique(groups)),
        "target": describe_target(data.target),
        "notes": list(map(str, data.notes)),
        "notes_to_check": [str(note) for note in data.notes if changes_answer(note)],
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
    low, high, error = (
        "undefined" if each is None else f"{each:.3g}"
        for each in (*estimate["interval"], estimate["standard_error"])
    )
    lines = [
        f"Chose {chosen}. Nested error ({summary['error_measure']}): {estimate['mean_error']:.3g}, "
        f"with a 95% interval from {low} to {high}, and a standard error of {error}. The baseline, "
        f"without features, is {summary['baseline_error']:.3g}."
    ]
    if "note_on_adjusting" in summary:
        lines.append(summary["note_on_adjusting"])
    if estimate["spread"] is not None:
        repeats = estimate["repeats"]
        lines.append(
            f"That is the mean of {len(repeats)} repeats, which range from {min(repeats):.3g} to "
            f"{max(repeats):.3g}, with a standard deviation of {estimate['spread']:.2g}."
        )
    if panels := summary.get("panels"):
        errors = ", ".join(f"{row['mean_error']:.3g} with {row['n_features']}" for row in panels)
        lines.append(f"Held to a small panel, the error is {errors} features at most.")
    if summary["features"] and summary["features"][0].get("p_value", 0) is None:
        lines.append(summary["note_on_tests"])
    return [*lines, f"{summary['verdict']['headline']} {summary['verdict']['reason']}"]


def with_findings(rule: Rule, summary: dict[str, Any]) -> Rule:
    """Record in a rule how its study came out."""
    provenance = {
        "error_measure": summary["error_measure"],
        "nested_error": summary["nested_error"]["mean_error"],
        "baseline_error": summary["baseline_error"],
        "verdict": summary["verdict"]["kind"],
        "beats_chance": summary["verdict"]["beats_chance"],
        "is_due_to_covariates": summary["verdict"]["is_due_to_covariates"],
        "warnings": summary["warnings"],
    }
    return replace(rule, provenance=rule.provenance | provenance)


def number_or_none(value: float) -> float | None:
    """Return a float, or None for NaN and infinity, which JSON lacks."""
    return float(value) if np.isfinite(value) else None


def nested_error(scoring: Scoring, evaluation: Evaluation) -> dict[str, Any]:
    errors = scoring.errors(evaluation.scores)
    repeats = [row[~np.isnan(row)] for row in errors if not np.isnan(row).all()]
    means = [float(row.mean()) for row in repeats]
    return {
        "mean_error": float(np.mean(means)),
        "standard_error": number_or_none(evaluation.standard_error),
        "interval": [number_or_none(each) for each in scoring.errors(evaluation.interval)[::-1]],
        "folds": np.concatenate(repeats).tolist(),
        "repeats": means,
        "spread": float(np.std(means, ddof=1)) if len(means) > 1 else None,
    }


def _candidate_rows(analysis: EvaluatedSearch) -> list[dict[str, Any]]:
    results = analysis.search.cv_results_
    rows = []
    for k, params in enumerate(results["params"]):
        row = _numeric_params(params)
        if "mean_n_features" in results:
            row["mean_n_features"] = float(results["mean_n_features"][k])
        row |= _mean_and_error(analysis.candidate_errors[:, k])
        row["chosen"] = k == analysis.search.best_index_
        rows.append(row)
    return rows


def _numeric_params(params: dict[str, Any]) -> dict[str, Any]:
    """Return a candidate's parameters without an automatic θ, which is not searched."""
    return {name: value for name, value in params.items() if not isinstance(value, str)}


def _mean_and_error(errors: np.ndarray) -> dict[str, Any]:
    return {
        "mean_error": number_or_none(errors.mean()),
        "standard_error": number_or_none(standard_error(errors).item()),
    }
