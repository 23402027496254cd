"""`Signature` and `load_signature`."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gpufs._utils.errors import OptionError
from gpufs._utils.options import check_choice
from gpufs._utils.pickles import Versioned
from gpufs._utils.saving import write_atomically
from gpufs.estimators.arguments import (
    input_rules_of,
    kept_by,
    target_option_of,
)
from gpufs.estimators.counts import CountTransformer
from gpufs.estimators.l1svc import has_own_rule
from gpufs.estimators.pipelines import Steps, flatten, split_steps
from gpufs.evaluation.adapter import fit_steps
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.rules import InputRules
from gpufs.inputs.samples import (
    CONFOUNDERS_ROUTED,
    GROUPS_ROUTED,
    Samples,
    check_samples,
    warn_if_reordered,
)
from gpufs.inputs.target import Classes, Continuous, Target
from gpufs.inputs.target_checks import as_vector, check_survival
from gpufs.scoring.metrics import is_balanced, probabilities_of
from gpufs.scoring.subsets import SubsetScorer
from gpufs.signature import file
from gpufs.signature.adapting import adapt_rule
from gpufs.signature.checks import check_values
from gpufs.signature.cohort import read_cohort
from gpufs.signature.fitting import (
    LinearFit,
    Preprocessing,
    check_training_data,
    fit_selected,
    make_rule,
)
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
    n_features_in_ : int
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
        if self._kind() == Classes.kind:
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags()
        elif self._kind() == Continuous.kind:
            tags.estimator_type = "regressor"
            tags.regressor_tags = RegressorTags()
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_rule")

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training. A new cohort with names needs only `features_`."""
        return self._rule.n_columns

    def fit(self, X: Any, y: Any, groups: Any = None, confounders: Any = None) -> Self:
        """Select and fit. `groups` and `confounders` are for the selector and for any search."""
        transform, steps = self._steps()
        checked = check_training_data(X, steps)
        matrix, preprocessing = checked.to_matrix(transform)
        steps = checked.steps
        del checked  # which may hold a copy of X from before the transform
        warn_if_reordered(X, y=y, groups=groups, confounders=confounders)
        target = check_target_of_selector(input_rules_of(steps.selector), y, matrix.n_samples)
        samples = check_samples(target, groups=groups, confounders=confounders)
        self._fit_checked(steps, matrix, samples, preprocessing)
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

    @available_if(lambda signature: signature._has_probabilities())
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability: (n_samples, n_classes). Only `SignatureCV` fits them."""
        return probabilities_of(self._decisions(X))

    def score(self, X: Any, y: Any) -> float:
        """Return the accuracy, R² or concordance on X and y."""
        warn_if_reordered(X, y=y)
        predictions = self.predict(X)
        if self._rule.kind == Classes.kind:
            return float(np.mean(predictions == as_vector(y, len(predictions))))
        if self._rule.kind == Continuous.kind:
            return float(r2_score(as_vector(y, len(predictions)), predictions))
        samples = Samples(check_survival(y, len(predictions)))
        return SubsetScorer(None, None).score_decisions(predictions[None, :, None], samples).item()

    def adapt(self, X: Any, *, shares: Any = None) -> "Signature":
        """Return a signature whose means and scales are those of X, a cohort from elsewhere.

        X needs no labels, but at least ten samples. Features that it lacks are left out, with a
        warning. Kept variables, such as age, keep their training means and scales. This signature
        stays as it is, and the new one can be saved and used on one sample.

        Adapting assumes that X has the training mix of classes, and does harm if it has not. Then
        give `shares`, a dict or Series from class to its expected share of X.
        """
        check_is_fitted(self)
        adapted = Signature(None)
        adapted._set_rule(adapt_rule(self._rule, read_cohort(self._rule, X, may_lack=True), shares))
        return adapted

    def save(self, path: str | PathLike[str]) -> None:
        """Write a JSON file, which `load_signature` and `gpufs predict` read."""
        check_is_fitted(self)
        write_atomically(Path(path), file.to_json(self._rule))

    def _fit_checked(
        self, steps: Steps, matrix: Matrix, samples: Samples, preprocessing: Preprocessing
    ) -> LinearFit:
        """Fit `steps` and the rule on data that has been checked, and has had any transform."""
        fit = self._fit_weights(steps, matrix, samples)
        rule = make_rule(fit, matrix, samples.target, preprocessing)
        if n_kept := len(kept_by(steps.selector, matrix)):  # a selector ranks them first
            kept = {"kept_features": list(rule.names[:n_kept])}
            rule = replace(rule, provenance=rule.provenance | kept)
        self._set_rule(rule)
        self.selector_ = fit.selector
        return fit

    def _fit_weights(self, steps: Steps, matrix: Matrix, samples: Samples) -> LinearFit:
        balanced = self._is_balanced(steps.selector, samples.target)
        found = fit_steps(steps, matrix, np.arange(len(samples)), samples, sizes=None)
        return fit_selected(found, matrix, samples.target, balanced)

    def _steps(self) -> tuple[str | None, Steps]:
        transform, steps = split_off_transform(self.selector)
        refuse_steps([step for step in steps.before if not hasattr(step, "get_support")])
        return transform, steps

    def _kind(self) -> str:
        """Return the kind of target that was fitted, or before a fit the kind that is expected."""
        if hasattr(self, "_rule"):
            return self._rule.kind
        return target_option_of(self.selector) or Classes.kind

    def _has_probabilities(self) -> bool:
        return hasattr(self, "_rule") and self._rule.has_probabilities

    def _decisions(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        cohort = read_cohort(self._rule, X)
        check_values(self._rule, cohort.values, cohort.reference, cohort.depths)
        return self._rule.decisions(cohort.values)

    def _is_balanced(self, selector: Any, target: Target) -> bool:
        if self.class_weight is None:
            return is_balanced(getattr(selector, "scoring", None))
        check_choice("class_weight", self.class_weight, ["balanced"])
        if not isinstance(target, Classes):
            raise ValueError(f"class_weight is for classes, but the target is {target.kind}.")
        if has_own_rule(selector):
            raise ValueError("The discriminant keeps its own rule, so give class_weight to it.")
        return True

    def _set_rule(self, rule: Rule) -> None:
        self._rule = rule
        self.features_ = np.array(rule.names, object if rule.has_names else np.intp)
        if rule.classes is not None:
            self.classes_ = rule.classes
        elif hasattr(self, "classes_"):  # of an earlier fit
            del self.classes_


# The next four serve the rest of gpufs. They are no methods, since those of a Signature are public.


def steps_of(signature: Signature) -> tuple[str | None, Steps]:
    """Return a signature's transform of counts, if any, and the steps that select its features."""
    return signature._steps()


def fit_checked(
    signature: Signature, matrix: Matrix, samples: Samples, preprocessing: Preprocessing
) -> LinearFit:
    """Fit a signature on data that is already checked and transformed, and return its model."""
    return signature._fit_checked(signature._steps()[1], matrix, samples, preprocessing)


def rule_of(signature: Signature) -> Rule:
    return signature._rule


def set_rule(signature: Signature, rule: Rule) -> None:
    signature._set_rule(rule)


def split_off_transform(selector: Any) -> tuple[str | None, Steps]:
    """Return the method of a pipeline's leading `CountTransformer`, if any, and its other steps.

    An L1 discriminant at the end is the selector, since its rule may be kept.
    """
    steps = split_steps(selector)
    *before, last = flatten(selector)
    if not hasattr(last, "get_support"):
        refuse_steps(steps.after)
    transform = None
    if before and isinstance(before[0], CountTransformer):
        transform = before.pop(0).method
    return transform, Steps(before=before, selector=last, after=[])


def refuse_steps(steps: Sequence[Any]) -> None:
    if steps:
        raise ValueError(
            f"A signature cannot hold the step {type(steps[0]).__name__}. It takes a "
            "CountTransformer and then selectors, and does its own filling, scaling and fitting."
        )


def check_target_of_selector(rules: InputRules, y: Any, n_samples: int) -> Target:
    """Validate y for a caller that has no option `target`, though its selector may."""
    try:
        return rules.check_target(y, n_samples)
    except OptionError as error:
        if error.option != "target":
            raise
        remedy = (
            " That is an option of the selector, as in "
            "selector=QPFS(measure='signed_correlation', target='continuous')."
        )
        raise OptionError(*error.parts, remedy) from None


def load_signature(path: str | PathLike[str]) -> Signature:
    """Read a signature that `Signature.save` or `gpufs study --save` wrote.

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
    signature._set_rule(file.read_rule(Path(path)))
    return signature
