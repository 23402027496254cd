"""`study`: from data to a signature, with all that says how far to trust it.

`study` and `gpufs study` each prepare a `StudyData`, and then call `run_study`. That fits a
`SignatureCV`, repeats its search inside each fold (`evaluate_candidates`), judges the result
(`verdict.py`), and turns it into plain values (`summary.py`, `exhibits.py`).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from gpufs._utils.pickles import Versioned
from gpufs._utils.saving import provenance, write_atomically
from gpufs._utils.warnings import muted, recorded, warn
from gpufs.estimators.qpfs import NearConstantWarning
from gpufs.evaluation.error_curve import ErrorCurve
from gpufs.evaluation.evaluate import CrossValidation, Evaluation, evaluate_candidates
from gpufs.evaluation.task import EvaluationTask
from gpufs.inputs.rules import InputRules
from gpufs.inputs.target import Classes
from gpufs.io import Dataset
from gpufs.resampling.folds import Resampling
from gpufs.resampling.splits import seed_of
from gpufs.scoring.folds import DecisionProposal
from gpufs.scoring.metrics import is_balanced, is_for_measurements
from gpufs.scoring.pooled import LOSSES
from gpufs.signature.cv import SignatureCV
from gpufs.signature.estimator import fit_checked, rule_of, set_rule, steps_of
from gpufs.signature.fitting import LinearFit
from gpufs.studies.data import (
    StudyData,
    data_of_arrays,
    data_of_dataset,
)
from gpufs.studies.evidence import Selection, SelectionFrequencies, count_selections
from gpufs.studies.exhibits import exhibits_of
from gpufs.studies.summary import (
    EvaluatedSearch,
    findings,
    nested_error,
    summarize,
    with_findings,
)
from gpufs.studies.verdict import Scoring, Verdict, judge

N_SUBSAMPLES = 20  # for the selection frequencies

_PANELS = (5, 10, 20)
_FIRST_COLUMNS = (
    *("feature", "rank", "weight", "highest_in", "effect_size", "shrunk_effect"),
    *("p_value", "q_value", "frequency", "chance_frequency", "kept"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Study(Versioned):
    """A signature, with the evidence for it. Print it for a summary.

    Attributes
    ----------
    signature : SignatureCV
        Fitted on all the samples.
    evaluation : Evaluation
        Nested: the whole search was repeated without the samples that it is tested on.
    verdict
        Its `kind` is "better than chance", "inconclusive" or "no better than chance", and
        `beats_chance` is true for the first. As text it says why.
    features : frame
        A row for each of the signature's features, best first, with its weight, effect and q-value.
    panels : frame
        The nested error of a signature that is held to at most 5, 10 or 20 features.
    warnings : list of str
        Those that gpufs gave during the study, such as of raw counts or repeated patients.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> study = gpufs.study(X, y, n_features=20)
    >>> study.features.columns[0], study.panels.n_features.tolist()
    ('feature', [5, 10, 20])
    """

    signature: SignatureCV
    evaluation: Evaluation
    verdict: Verdict
    summary: dict[str, Any] = field(default_factory=dict)  # what the command writes as JSON
    exhibits: dict[str, Any] = field(default_factory=dict)  # what else the page shows

    @property
    def features(self) -> pd.DataFrame:
        return pd.DataFrame(self.summary["features"])

    @property
    def panels(self) -> pd.DataFrame:
        columns = ["n_features", "mean_error", "standard_error", "cost"]
        return pd.DataFrame(self.summary["panels"], columns=columns)

    @property
    def warnings(self) -> list[str]:
        return list(self.summary["warnings"])

    def to_frame(self) -> pd.DataFrame:
        """Return the table of features."""
        return self.features

    def save_report(self, path: str | PathLike[str]) -> None:
        """Write one HTML page that needs no other file."""
        from gpufs.report.page import render_study  # matplotlib is slow to import

        write_atomically(Path(path), render_study(self.summary, self.exhibits))

    def __repr__(self) -> str:
        data = self.summary["data"]
        size = f"A study of {data['samples']:,} samples and {data['features']:,} features."
        warnings = [f"Warning: {text}" for text in self.warnings]
        return "\n".join([f"{size} {data['target']}", *findings(self.summary), *warnings])

    def _repr_html_(self) -> str:
        from gpufs.report.page import render_for_notebook

        return render_for_notebook(self.summary, self.exhibits)


def study(
    X: Any,
    y: Any = None,
    *,
    selector: Any = None,
    n_features: Any = None,
    cv: Any = 5,
    groups: Any = None,
    confounders: Any = None,
    scoring: str | None = None,
    class_weight: Any = None,
    n_repeats: int = 1,
    n_permutations: int = 0,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Study:
    """Fit a `SignatureCV`, estimate its error by nested cross-validation, and judge it.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_samples, n_features), or a `Dataset`
    y : classes, measurements or survival; None takes the labels of a `Dataset`
    selector, n_features
        As in `SignatureCV`. Options such as `keep`, `target` and `memory_limit` are the selector's.
    cv : int, splitter or iterable of splits
        A number of folds is shuffled, and is the search's too. Otherwise the search takes five.
    groups, confounders
        As in `evaluate`. With a `Dataset`, these and `keep` may also name its annotations. With
        confounders, the search and the evaluation are `adjusted` for them.
    scoring : str or None
        What the signature is judged by. None is accuracy, the root mean squared error or
        concordance. It does not choose the signature.
    class_weight : "balanced", a dict from class to weight, or None
        None is "balanced" if `scoring` is balanced accuracy or a macro average.
    n_repeats, n_permutations, random_state, n_jobs, progress
        As in `evaluate`.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> study = gpufs.study(X, y)
    >>> study.verdict.beats_chance, study.signature.predict_proba(X[:2]).shape
    (True, (2, 4))
    """
    seed = seed_of(random_state)
    given = clone(SignatureCV(selector, n_features=n_features, class_weight=class_weight))
    last_step = steps_of(given)[1].selector
    if is_for_measurements(scoring) and getattr(last_step, "target", None) == "auto":
        last_step.set_params(target="continuous")
        given.set_params(selector=given.selector or last_step)
    validation = CrossValidation(cv, n_repeats, n_permutations, seed, n_jobs, progress)
    with recorded() as warnings:
        data, signature = _prepare_data(given, X, y, groups, confounders)
        result = run_study(data, signature, scoring, validation)

    options = {"selector": selector, "n_features": n_features, "scoring": scoring}
    options |= {"class_weight": class_weight, "cv": cv if isinstance(cv, Integral) else "given"}
    options |= {"n_repeats": n_repeats, "n_permutations": n_permutations, "seed": seed}
    made_by = provenance({name: str(each) for name, each in options.items() if each is not None})
    result.signature.set_params(selector=given.selector)  # so that a clone refits on X as given
    return with_record(result, list(map(str, warnings)), made_by)


def run_study(
    data: StudyData,
    signature: SignatureCV,
    scoring_name: str | None,
    validation: CrossValidation,
    n_subsamples: int = N_SUBSAMPLES,
) -> Study:
    """Fit and judge `signature`, whose folds are set here. `data` has had any transform."""
    scoring = Scoring.check(scoring_name, data.target, has_probabilities=True)
    signature = clone(signature).set_params(random_state=validation.random_state)
    if isinstance(validation.cv, Integral):
        signature.set_params(cv=validation.cv)
        folds = scoring.folds(data.samples, int(validation.cv), validation.random_state)
        validation = replace(validation, cv=folds)
    # The area under a ROC curve does not depend on a threshold, so it needs no weights.
    if signature.class_weight is None and is_balanced(scoring.name) and "auc" not in scoring.name:
        signature.set_params(class_weight="balanced")
    validation = replace(validation, adjusted=data.samples.confounders is not None)

    # Fit on all the samples.
    unfitted = clone(signature)
    fit = fit_checked(signature, data.matrix, data.samples, data.preprocessing)
    # Kept features rank first. Steps before the selector may have changed which columns they are.
    data = replace(data, kept=fit.columns.features[: len(data.kept)].tolist())
    results = signature.cv_results_
    sizes = np.unique(results["param_n_features"])
    panels = [size for size in _PANELS if sizes[0] <= size <= sizes[-1]]

    # Estimate the error by repeating the whole search inside each fold.
    task = EvaluationTask.check(
        _WithPanels(unfitted, panels),
        data.matrix,
        data.target,
        estimator=None,
        scoring=scoring.name,
        **data.fit_arguments,
    )
    with muted(NearConstantWarning):  # the fit on all the rows has given it
        evaluation, *of_panels = evaluate_candidates(task, validation)

    # Judge it, and gather the evidence on its features.
    losses = -np.array([row for key, row in results.items() if key.startswith("split")])
    analysis = EvaluatedSearch(
        data=data,
        scoring=scoring,
        search=signature,
        candidate_errors=losses,
        selection=_selection_of(fit, data),
        evaluation=evaluation,
        verdict=judge(data, scoring, evaluation),
        curve=_curve_of_search(losses, sizes, data),
        frequencies=_selection_frequencies(signature, data, validation, n_subsamples),
    )

    summary = summarize(analysis)
    summary["features"] = [_feature_row(row) for row in summary["features"]]
    summary["panels"] = _panel_rows(panels, of_panels, scoring, summary)
    exhibits = exhibits_of(analysis, has_probabilities=isinstance(data.target, Classes))
    exhibits["is_weighted"] = signature.class_weight is not None
    return Study(signature, evaluation, analysis.verdict, summary, exhibits)


def with_record(result: Study, warnings: list[str], provenance: dict[str, Any]) -> Study:
    """Complete a study with its warnings, and with how it was made."""
    summary = result.summary | {"warnings": warnings, "provenance": provenance}
    set_rule(result.signature, with_findings(rule_of(result.signature), summary))
    return replace(result, summary=summary)


@dataclass(frozen=True)
class _WithPanels:
    """A `FoldModel` whose further candidates are the signature held to small panels."""

    signature: SignatureCV
    panels: Sequence[int]

    def input_rules(self) -> InputRules:
        return replace(self.signature.input_rules(), target=None)  # y has been read

    def predict_folds(self, data: Resampling, folds: range) -> Iterator[DecisionProposal]:
        return self.signature.predict_folds(data, folds, self.panels)


def _prepare_data(
    signature: SignatureCV, X: Any, y: Any, groups: Any, confounders: Any
) -> tuple[StudyData, SignatureCV]:
    """Check and transform the data. Also return the signature, without its transform."""
    transform, steps = steps_of(signature)
    prepare = data_of_dataset if isinstance(X, Dataset) else data_of_arrays
    data, steps = prepare(X, y, groups, confounders, transform, steps)
    rest = make_pipeline(*steps.before, steps.selector) if steps.before else steps.selector
    return data, clone(signature).set_params(selector=rest)


def _selection_of(fit: LinearFit, data: StudyData) -> Selection:
    """Return the signature's features, each with its weight in the class where that is largest."""
    features = fit.columns.features
    weights = np.zeros(data.matrix.n_features)
    strongest = np.abs(fit.weights).argmax(axis=0)
    weights[features] = fit.weights[strongest, np.arange(len(features))]
    copy_of: Any = getattr(fit.selector, "copy_of_", [])
    saw_every_column = len(copy_of) == data.matrix.n_features
    return Selection(features, weights=weights, copy_of=copy_of if saw_every_column else None)


def _curve_of_search(losses: np.ndarray, sizes: np.ndarray, data: StudyData) -> ErrorCurve:
    """Return the loss (folds, candidates) of each size, at its best penalty."""
    by_size = losses.reshape(len(losses), len(sizes), -1)
    best = by_size.mean(axis=0).argmin(axis=1)
    return ErrorCurve(sizes, by_size[:, np.arange(len(sizes)), best], (), LOSSES[data.target.kind])


def _selection_frequencies(
    signature: SignatureCV, data: StudyData, validation: CrossValidation, n_subsamples: int
) -> SelectionFrequencies | None:
    """Count how often random halves select each feature, unless they are too small to try."""
    selector = make_pipeline(*steps_of(signature)[1].before, clone(signature.selector_))
    try:
        with muted():
            return count_selections(selector, data, validation, n_subsamples)
    except ValueError as error:
        warn(f"There are no selection frequencies, since half the samples are too few. {error}")
        return None


def _feature_row(row: dict[str, Any]) -> dict[str, Any]:
    """Return a row with its main columns first, and no relevance, which a selector may lack."""
    first = {key: row.get(key) for key in _FIRST_COLUMNS}
    return first | {key: value for key, value in row.items() if key != "relevance"}


def _panel_rows(
    panels: list[int], evaluations: list[Evaluation], scoring: Scoring, summary: dict[str, Any]
) -> list[dict[str, Any]]:
    rows = []
    for size, evaluation in zip(panels, evaluations, strict=True):
        estimate = nested_error(scoring, evaluation)
        row = {
            "n_features": size,
            "mean_error": estimate["mean_error"],
            "standard_error": estimate["standard_error"],
            "cost": estimate["mean_error"] - summary["nested_error"]["mean_error"],
        }
        rows.append(row)
    return rows
