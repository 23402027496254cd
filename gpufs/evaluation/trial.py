"""A selector with its checked data and its scorer: what every way of judging it starts from."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import is_regressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils import check_random_state

from gpufs._utils.options import check_integer
from gpufs._utils.warnings import warn
from gpufs.estimators.base import check_n_features
from gpufs.estimators.l1svc_base import has_own_rule
from gpufs.estimators.pipelines import Steps, split_steps
from gpufs.estimators.protocol import FoldSelector
from gpufs.evaluation.adapter import as_fold_selector
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.rules import InputRules
from gpufs.inputs.samples import Samples, check_samples, warn_if_reordered
from gpufs.inputs.target import Classes, Continuous, Target
from gpufs.inputs.target_checks import check_target, guess_target
from gpufs.resampling.folds import Resampling
from gpufs.resampling.repeats import repeated_splitters
from gpufs.scoring.metrics import is_balanced, is_for_measurements
from gpufs.scoring.subsets import SubsetScorer
from gpufs.scoring.suitability import check_scoring_is_possible


@dataclass(frozen=True)
class Trial:
    steps: Steps  # as the user gave them
    selector: FoldSelector
    scorer: SubsetScorer
    matrix: Matrix
    samples: Samples  # with y as the model reads it
    selected_for: Target  # y as the selector reads it, which may be grades as a measurement

    @classmethod
    def check(
        cls, selector: Any, X: Any, y: Any, *, estimator: Any, scoring: Any, **known: Any
    ) -> Self:
        """Validate the user's arguments. `known` are the groups and the confounders."""
        fold_selector = as_fold_selector(selector)
        steps = split_steps(selector)
        rules = fold_selector.input_rules()
        matrix = rules.check_matrix(X)
        warn_if_reordered(X, y=y, **known)

        final_step = steps.after[-1] if steps.after else estimator
        regresses = is_for_measurements(scoring) or _is_regressor(final_step)
        target = _target_of_model(rules, y, matrix.n_samples, regresses)
        model = _with_later_steps(steps.after, estimator, target, scoring)
        scorer = SubsetScorer(model, scoring, getattr(selector, "memory_limit", None))
        scorer.check_suits(target)
        check_scoring_is_possible(scoring, target, model)
        is_told = rules.target in ("classes", "continuous")
        return cls(
            steps=steps,
            selector=fold_selector,
            scorer=scorer,
            matrix=matrix,
            samples=check_samples(target, **known),
            selected_for=rules.check_target(y, matrix.n_samples) if is_told else target,
        )

    @property
    def has_own_rule(self) -> bool:
        """Whether the selector makes the predictions itself."""
        return self.scorer.estimator is None and has_own_rule(self.steps.selector)

    @cached_property
    def own_size(self) -> np.ndarray | None:
        """The number of features that a batching selector is set to, which spares it the rest."""
        wanted = getattr(self.selector, "n_features_to_select", None)
        return None if wanted is None else np.array([check_n_features(wanted, self.matrix)])

    def scored_by(self, scoring: Any) -> Self:
        return replace(self, scorer=replace(self.scorer, scoring=scoring))

    def with_labels_of(self, rows: np.ndarray) -> Self:
        """Give row i the label of row rows[i]."""
        samples = replace(self.samples, target=self.samples.target.take(rows))
        return replace(self, samples=samples, selected_for=self.selected_for.take(rows))

    def split(self, cv: Any) -> Resampling:
        return Resampling.split(cv, self.matrix, self.samples).for_scoring()

    def as_selected(self, data: Resampling) -> Resampling:
        """Return `data` as the selector sees it."""
        return replace(data, samples=replace(data.samples, target=self.selected_for))


@dataclass(frozen=True)
class Repeats:
    """The folds of each repeat of a cross-validation."""

    each: tuple[Resampling, ...]
    first_splitter: Any
    rng: np.random.RandomState  # for whatever else is drawn

    @classmethod
    def split(cls, trial: Trial, cv: Any, n_repeats: int, random_state: Any) -> Self:
        rng = check_random_state(random_state)
        n_repeats = check_integer("n_repeats", n_repeats)
        splitters = repeated_splitters(5 if cv is None else cv, trial.samples, n_repeats, rng)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")  # said below
            repeats = cls(tuple(map(trial.split, splitters)), splitters[0], rng)
        _warn_of_divided_groups(repeats.joined())
        if trial.scorer.scoring == "balanced_accuracy":
            _warn_of_lone_classes(repeats.joined())
        return repeats

    def joined(self) -> Resampling:
        """Return all the folds as one batch."""
        splits = tuple(split for data in self.each for split in data.splits)
        return replace(self.each[0], splits=splits)

    def by_repeat(self, values: Sequence[Any], missing: float) -> np.ndarray:
        """Arrange a value for each joined fold as (repeats, folds). A repeat may lack some."""
        counts = np.array([len(data.splits) for data in self.each])
        table = np.full((len(counts), counts.max()), missing)
        table[np.arange(counts.max()) < counts[:, None]] = values
        return table


def _warn_of_divided_groups(data: Resampling) -> None:
    groups = data.samples.groups
    if groups is None:
        return
    for train, test in data.splits:
        if len(divided := np.intersect1d(groups[train], groups[test])):
            warn(
                f"cv puts the group {divided[0]} among both the training and the test rows, which "
                "flatters the score. Give a number of folds, or a splitter that takes groups."
            )
            return


def _warn_of_lone_classes(data: Resampling) -> None:
    is_lone = [len(np.unique(data.target.values[test])) == 1 for _, test in data.splits]
    if np.mean(is_lone) > 0.5:
        warn(
            "Most folds test only one class, so their balanced accuracy is plain accuracy. Use "
            "fewer folds."
        )


def _is_regressor(step: Any) -> bool:
    return hasattr(step, "__sklearn_tags__") and is_regressor(step)


def _target_of_model(rules: InputRules, y: Any, n_samples: int, regresses: bool) -> Target:
    """Read y as the selector does, except that a few whole numbers are classes to the model.

    It `regresses` on them only if the scorer or the estimator is one for measurements.
    """
    if rules.classes_only or rules.target in ("classes", "survival"):
        return rules.check_target(y, n_samples)
    guessed = guess_target(y, n_samples)
    if not isinstance(guessed, Classes | Continuous):
        return guessed
    if regresses:
        return check_target(y, n_samples, "continuous")
    if rules.target == "continuous" or isinstance(guessed, Classes):
        return guessed
    values, counts = np.unique(guessed.values, return_counts=True)
    if counts.min() > 1 and not (values % 1).any():  # many classes, each with a few samples
        return check_target(y, n_samples, "classes")
    return rules.check_target(y, n_samples)


def _with_later_steps(steps: Sequence[Any], estimator: Any, target: Target, scoring: Any) -> Any:
    """Return the model that is fitted on the selected features; None is the default one."""
    if not steps:
        return estimator
    if hasattr(steps[-1], "predict"):
        if estimator is not None:
            raise ValueError(
                f"The pipeline ends in {type(steps[-1]).__name__}, so estimator must be None."
            )
        return make_pipeline(*steps)
    if estimator is not None:
        return make_pipeline(*steps, estimator)
    if isinstance(target, Classes):
        class_weight = "balanced" if is_balanced(scoring) else None
        svm = LinearSVC(tol=1e-8, max_iter=1_000_000, random_state=0, class_weight=class_weight)
        return make_pipeline(*steps, StandardScaler(), svm)
    if isinstance(target, Continuous):
        return make_pipeline(*steps, StandardScaler(), Ridge())
    raise ValueError("For survival, end the pipeline with its selector or with a model of risk.")
