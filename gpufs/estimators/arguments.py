"""Finding out what any selector takes, even another library's, and handing it checked data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from gpufs.estimators.base import BaseSelector
from gpufs.estimators.pipelines import flatten, split_steps
from gpufs.estimators.protocol import FoldModel
from gpufs.inputs.containers import decode_categories
from gpufs.inputs.covariates import refusal_of_confounders
from gpufs.inputs.kept import check_keep
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.rules import InputRules, selector_needs_residuals
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Survival, Target


def input_rules_of(selector: Any) -> InputRules:
    """Return what a selector accepts. For one of another library, y is left unchecked."""
    return selector.input_rules() if isinstance(selector, BaseSelector) else InputRules(target=None)


def target_option_of(selector: Any) -> str | None:
    """Return the kind of target that a selector is set to, also in a pipeline or a wrapper."""
    for step in reversed(flatten(selector)):
        if isinstance(step, BaseSelector):
            kind = getattr(step, "target", "auto")
            return target_option_of(getattr(step, "selector", None)) if kind == "auto" else kind
    return None


def as_input_of(selector: Any, matrix: Matrix) -> Any:
    """Return X for `selector.fit`. Our own selectors take it with its names and its device."""
    if isinstance(selector, BaseSelector):
        return matrix
    return decode_categories(matrix.take(np.arange(matrix.n_features)), matrix.categories)


def labels_for(steps: Sequence[Any], target: Target) -> Target | np.ndarray:
    """Return y for some steps: the Target itself if all are of gpufs, and otherwise an array.

    Survival becomes martingale residuals if another library's step can only take a measurement.
    """
    others = [step for step in steps if not isinstance(step, BaseSelector)]
    if not others:
        return target
    if isinstance(target, Survival):
        needs_residuals = [selector_needs_residuals(step) for step in others]  # any may raise
        if any(needs_residuals):
            return target.measurement
    return target.labels


def kept_by(selector: Any, matrix: Matrix) -> tuple[int, ...]:
    """Return the columns of a selector's option `keep`, also in a pipeline or a wrapper."""
    selector = split_steps(selector).selector
    if not isinstance(selector, BaseSelector):
        return ()
    if hasattr(selector, "selector"):
        return kept_by(selector.selector, matrix)
    return check_keep(getattr(selector, "keep", None), matrix)


def takes_confounders(selector: Any) -> bool:
    """Tell whether a selector can adjust for confounders, also in a pipeline or a wrapper."""
    if selector is None:  # which is the default of SignatureCV
        return True
    if not isinstance(selector, FoldModel):
        selector = split_steps(selector).selector
    if isinstance(selector, BaseSelector | FoldModel) and hasattr(selector, "selector"):
        return takes_confounders(selector.selector)
    if isinstance(selector, BaseSelector) and hasattr(selector, "binning"):  # it has a measure
        return getattr(selector, "measure", None) == "signed_correlation"
    return has_fit_parameter(selector, "confounders")


def fit_arguments_of(selector: Any, samples: Samples) -> dict[str, Any]:
    """Return the keywords for `selector.fit`, among the groups, weights and confounders.

    A selector that splits by group gets the groups even if its `fit` does not name them, since
    RFECV hands whatever it is given to its splitter.
    """
    if samples.confounders is not None and not has_fit_parameter(selector, "confounders"):
        raise refusal_of_confounders(type(selector).__name__)
    splits_by_group = "Group" in type(getattr(selector, "cv", None)).__name__
    return {
        name: value
        for name, value in samples.fit_arguments().items()
        if has_fit_parameter(selector, name) or (name == "groups" and splits_by_group)
    }
