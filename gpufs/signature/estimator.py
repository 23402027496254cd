"""`Signature` and `load_signature`."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpufs._utils.files import write_atomically
from gpufs._utils.options import check_choice
from gpufs._utils.pickles import Versioned
from gpufs.estimators.arguments import as_input_of, fit_arguments_of, input_rules_of, labels_for
from gpufs.estimators.counts import CountTransformer
from gpufs.estimators.l1svc_base import has_own_rule
from gpufs.estimators.pipelines import Steps, flatten, preprocess, split_steps
from gpufs.inputs.matrix import check_matrix
from gpufs.inputs.samples import (
    CONFOUNDERS_ROUTED,
    GROUPS_ROUTED,
    check_samples,
    warn_if_reordered,
)
from gpufs.inputs.target import Classes, Target
from gpufs.scoring.metrics import is_balanced
from gpufs.signature import file
from gpufs.signature.cohort import values_of
from gpufs.signature.fitting import make_rule
from gpufs.signature.rule import Rule


class Signature(Versioned, BaseEstimator):
    """Selected features with a linear rule on them, which can be saved and applied to a new cohort.

    `fit` selects, and then fits the scoring model: a linear SVM, ridge regression or a ridge Cox
    model. An L1 discriminant that is not given a number of features keeps its own rule. Features
    are found by name, so a new cohort may have them in any order, and need have no others.

    Parameters
    ----------
    selector : a feature selector, of gpufs or scikit-learn, or a pipeline that ends in one
        A pipeline may start with a `CountTransformer`. Its other steps must be selectors.
    class_weight : "balanced" or None
        Whether the SVM weighs the classes equally. It does so anyway if `selector` is a search
        under a balanced metric, since that is the model which the search judged.

    Attributes
    ----------
    features_ : array of shape (n_selected,)
        Their names, best first; or if X had none, their column indices.
    classes_ : array, for a target of classes
    selector_ : the fitted selector. A loaded signature has none.

    Examples
    --------
    >>> import pandas as pd, gpufs
    >>> srbct = gpufs.datasets.load_srbct()
    >>> X, y, train = pd.DataFrame(srbct.data).add_prefix("g"), srbct.target, srbct.is_train
    >>> signature = gpufs.Signature(gpufs.QPFS(20)).fit(X[train], y[train])
    >>> cohort = X.loc[~train, signature.features_]
    >>> bool((signature.predict(cohort) == y[~train]).mean() > 0.8)
    True
    """

    __metadata_request__fit = GROUPS_ROUTED | CONFOUNDERS_ROUTED

    def __init__(self, selector: Any, *, class_weight: str | None = None) -> None:
        self.selector = selector
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_rule")

    def fit(self, X: Any, y: Any, groups: Any = None, confounders: Any = None) -> Self:
        """Select and fit. `groups` and `confounders` are for the selector."""
        steps = _split_at_last_selector(self.selector)
        transform, filters = _transform_and_filters(steps)
        rules = input_rules_of(steps.selector)
        matrix = rules.check_matrix(X)
        warn_if_reordered(X, y=y, groups=groups, confounders=confounders)
        target = rules.check_target(y, matrix.n_samples)
        samples = check_samples(target, groups=groups, confounders=confounders)
        balanced = self._is_balanced(steps.selector, target)

        if transform is not None:
            logs = CountTransformer(transform).transform(matrix)
            matrix = replace(check_matrix(logs), names=matrix.names)
        seen, columns = matrix, np.arange(matrix.n_features)
        if filters:
            rows = np.arange(len(samples))
            seen, columns = preprocess(filters, matrix, rows, labels_for(filters, target))
        fitted = clone(steps.selector)
        labels = labels_for([fitted], target)
        fitted.fit(as_input_of(fitted, seen), labels, **fit_arguments_of(fitted, samples))
        self._adopt(
            make_rule(fitted, matrix, samples, columns, balanced=balanced, transform=transform)
        )
        self.selector_ = fitted
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the rule's values: (n_samples,), or for over two classes (n_samples, n_classes).

        For two classes, a positive value favours `classes_[1]`.
        """
        decisions = self._decisions(X)
        return decisions[:, 0] if decisions.shape[1] == 1 else decisions

    def predict(self, X: Any) -> np.ndarray:
        """Return classes, measurements, or for survival the logarithm of the relative hazard."""
        decisions = self._decisions(X)
        return self._rule.predictions(decisions)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a JSON file, which `load_signature` and `gpufs predict` read."""
        check_is_fitted(self)
        write_atomically(Path(path), file.to_json(self._rule))

    def _decisions(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._rule.decisions(values_of(self._rule, X))

    def _is_balanced(self, selector: Any, target: Target) -> bool:
        if self.class_weight is None:
            return is_balanced(getattr(selector, "scoring", None))
        check_choice("class_weight", self.class_weight, ["balanced"])
        if not isinstance(target, Classes):
            raise ValueError(f"class_weight is for classes, but the target is {target.kind}.")
        if has_own_rule(selector):
            raise ValueError("The discriminant keeps its own rule, so give class_weight to it.")
        return True

    def _adopt(self, rule: Rule) -> None:
        self._rule = rule
        self.features_ = np.array(rule.names, object if rule.has_names else np.intp)
        if rule.classes is not None:
            self.classes_ = rule.classes
        elif hasattr(self, "classes_"):  # of an earlier fit
            del self.classes_


def _split_at_last_selector(selector: Any) -> Steps:
    """Cut a pipeline. An L1 discriminant at its end selects too, since its rule may be kept."""
    steps = split_steps(selector)
    *others, last = flatten(selector)
    return Steps(before=others, selector=last, after=[]) if hasattr(last, "get_support") else steps


def _transform_and_filters(steps: Steps) -> tuple[str | None, list[Any]]:
    """Split the steps before the selector into the two kinds that a signature file can hold."""
    filters = list(steps.before)
    transform = None
    if filters and isinstance(filters[0], CountTransformer):
        transform = filters.pop(0).method
    others = [step for step in filters if not hasattr(step, "get_support")] + list(steps.after)
    if others:
        raise ValueError(
            f"A signature cannot hold the step {type(others[0]).__name__}. It takes a "
            "CountTransformer and then selectors, and does its own filling, scaling and fitting."
        )
    return transform, filters


def read_rule(path: Path) -> Rule:
    with path.open("rb") as stream:
        data = stream.read(file.MOST_BYTES + 1)
    if len(data) > file.MOST_BYTES:
        raise ValueError(
            f"{path.name} is no signature file: it has over {file.MOST_BYTES:,} bytes."
        )
    return file.from_json(data, path.name)


def load_signature(path: str | PathLike[str]) -> Signature:
    """Read a signature that `Signature.save` or `gpufs sweep --save` wrote.

    The file is JSON, and nothing in it is run. One that is damaged, or of a newer format, raises
    ValueError.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> gpufs.Signature(gpufs.QPFS(20)).fit(X, y).save("signature.json")
    >>> len(gpufs.load_signature("signature.json").features_)
    20
    """
    signature = Signature(None)
    signature._adopt(read_rule(Path(path)))
    return signature
