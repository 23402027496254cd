"""A selector with its checked data and its scorer: what every way of judging it starts from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils import check_random_state

from gpufs._utils.options import check_integer
from gpufs._utils.warnings import warn
from gpufs.estimators.base import check_n_features
from gpufs.estimators.l1svc import has_own_rule
from gpufs.estimators.pipelines import Steps, split_steps
from gpufs.estimators.protocol import FoldModel, FoldSelector, Ranked
from gpufs.evaluation.adapter import as_fold_selector, fit_steps
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.rules import InputRules
from gpufs.inputs.samples import Samples, check_samples, warn_if_reordered
from gpufs.inputs.target import Classes, Continuous, Target
from gpufs.inputs.target_checks import check_target, guess_target
from gpufs.resampling.folds import Resampling
from gpufs.resampling.splits import repeated_splitters
from gpufs.scoring.folds import (
    FoldScores,
    ModelProposal,
    OrderProposal,
    Proposer,
    SubsetProposal,
    score_folds,
)
from gpufs.scoring.metrics import check_scoring_is_possible, is_balanced, is_for_measurements
from gpufs.scoring.subsets import SubsetScorer


@dataclass(frozen=True)
class EvaluationTask:
    """A selector, the checked data, and the model and score that its features are judged by."""

    steps: Steps  # as the user gave them
    selector: FoldSelector | FoldModel
    scorer: SubsetScorer
    matrix: Matrix
    samples: Samples  # with y as the model reads it
    selected_for: Target  # y as the selector reads it, which may be grades as a measurement

    @classmethod
    def check(
        cls, selector: Any, X: Any, y: Any, *, estimator: Any, scoring: Any, **known: Any
    ) -> Self:
        """Validate the user's arguments. `known` are the groups and the confounders."""
        is_model = isinstance(selector, FoldModel)
        if is_model and estimator is not None:
            name = type(selector).__name__
            raise ValueError(f"{name} fits a model of its own, so estimator must be None.")
        fold_selector = selector if is_model else as_fold_selector(selector)
        steps = Steps([], selector, []) if is_model else split_steps(selector)
        rules = fold_selector.input_rules()
        matrix = rules.check_matrix(X)
        warn_if_reordered(X, y=y, **known)

        final_step = steps.after[-1] if steps.after else estimator
        if is_model:
            target = rules.check_target(y, matrix.n_samples)
        else:
            regresses = is_for_measurements(scoring) or _is_regressor(final_step)
            target = _target_of_model(rules, y, matrix.n_samples, regresses)
        model = _with_later_steps(steps.after, estimator, target, scoring)
        scorer = SubsetScorer(model, scoring, getattr(selector, "memory_limit", None))
        scorer.check_suits(target)
        check_scoring_is_possible(scoring, target, is_model or hasattr(model, "predict_proba"))
        is_told = rules.target in ("classes", "continuous")
        return cls(
            steps=steps,
            selector=fold_selector,
            scorer=scorer,
            matrix=matrix,
            samples=check_samples(target, **known),
            selected_for=rules.check_target(y, matrix.n_samples) if is_told else target,
        )

    def score_sizes(
        self, data: Resampling, sizes: np.ndarray, *, n_jobs: int | None, progress: bool
    ) -> FoldScores:
        """Score the selector's best features in every fold, at each of `sizes`."""
        propose = partial(self.propose_orders, sizes)
        scored = score_folds(propose, data, self.scorer, n_jobs=n_jobs, progress=progress)
        warn_of_unconverged_folds(scored.certificates)
        return scored

    def hold_out(self, data: Resampling, *, n_jobs: int | None, progress: bool) -> FoldScores:
        """In every fold, select with the selector's own settings, and predict the test rows."""
        propose: Proposer = self._propose_selections
        if isinstance(self.selector, FoldModel):
            propose = self.selector.predict_folds
        elif self.scorer.estimator is None and has_own_rule(self.steps.selector):
            propose = self._propose_discriminants
        scored = score_folds(
            propose, data, self.scorer, keep_decisions=True, n_jobs=n_jobs, progress=progress
        )
        warn_of_unconverged_folds(scored.certificates)
        return scored

    def propose_orders(
        self, sizes: np.ndarray, data: Resampling, folds: range
    ) -> Iterator[OrderProposal]:
        """Yield the selector's order in each fold, to be scored at each of `sizes`."""
        for ranked in self._rank(data, folds, sizes):
            usable = sizes if ranked.n_usable is None else np.minimum(sizes, ranked.n_usable)
            if usable.max() < sizes.max():
                warn(
                    "The steps before the selector keep fewer features than the greatest size, "
                    f"{sizes.max()}, so the larger sizes use only those."
                )
            converged = np.full(len(ranked.folds), ranked.converged)
            passed_on = replace(data, matrix=ranked.matrix)
            yield OrderProposal(passed_on, ranked.folds, ranked.order[:, None], usable, converged)

    def _propose_selections(self, data: Resampling, folds: range) -> Iterator[SubsetProposal]:
        # A selector that batches its folds is spared the rest of the order if it is told its size.
        wanted = getattr(self.selector, "n_features_to_select", None)
        sizes = None if wanted is None else np.array([check_n_features(wanted, self.matrix)])
        for ranked in self._rank(data, folds, sizes):
            by_fold = zip(ranked.order, ranked.n_selected, strict=True)
            subsets = [[order[:n_selected].copy()] for order, n_selected in by_fold]
            converged = np.full(len(ranked.folds), ranked.converged)
            yield SubsetProposal(
                replace(data, matrix=ranked.matrix), ranked.folds, subsets, converged
            )

    def _propose_discriminants(self, data: Resampling, folds: range) -> Iterator[ModelProposal]:
        for fold in folds:
            train, test = data.splits[fold]
            found = fit_steps(self.steps, data.matrix, train, data.training_samples(fold), None)
            X_test = found.passed_on.take_rows(test).take(np.arange(len(found.columns)))
            yield ModelProposal(
                data, fold, [(found.selector, X_test)], [found.order[: found.n_selected]]
            )

    def _rank(self, data: Resampling, folds: range, sizes: np.ndarray | None) -> Iterator[Ranked]:
        assert isinstance(self.selector, FoldSelector)
        as_selected = replace(data, samples=replace(data.samples, target=self.selected_for))
        return self.selector.rank_folds(as_selected, folds, sizes)

    def scored_by(self, scoring: Any) -> Self:
        return replace(self, scorer=replace(self.scorer, scoring=scoring))

    def with_labels_of(self, rows: np.ndarray) -> Self:
        """Give row i the label of row rows[i]."""
        samples = replace(self.samples, target=self.samples.target.take(rows))
        return replace(self, samples=samples, selected_for=self.selected_for.take(rows))

    def split(self, cv: Any) -> Resampling:
        return Resampling.split(cv, self.matrix, self.samples).for_scoring()


@dataclass(frozen=True)
class RepeatedFolds:
    """The folds of each repeat of a cross-validation."""

    each: tuple[Resampling, ...]
    first_splitter: Any
    rng: np.random.RandomState  # which goes on to draw any permutations

    @classmethod
    def split(cls, task: EvaluationTask, cv: Any, n_repeats: int, random_state: Any) -> Self:
        rng = check_random_state(random_state)
        n_repeats = check_integer("n_repeats", n_repeats)
        splitters = repeated_splitters(5 if cv is None else cv, n_repeats, rng)
        repeats = cls(tuple(map(task.split, splitters)), splitters[0], rng)
        if task.scorer.scoring == "balanced_accuracy" and repeats.joined().tests_lone_classes:
            warn(
                "Most folds test only one class, so their balanced accuracy is plain accuracy. Use "
                "fewer folds."
            )
        return repeats

    def joined(self) -> Resampling:
        """Return all the folds as one batch."""
        splits = tuple(split for data in self.each for split in data.splits)
        return replace(self.each[0], splits=splits)

    def by_repeat(self, values: Sequence[Any] | np.ndarray, missing: float) -> np.ndarray:
        """Arrange a value for each fold of `joined` as (repeats, folds), padded with `missing`."""
        counts = np.array([len(data.splits) for data in self.each])
        table = np.full((len(counts), counts.max()), missing)
        table[np.arange(counts.max()) < counts[:, None]] = values
        return table


def warn_of_unconverged_folds(converged: Iterable[bool]) -> None:
    if not all(converged):
        warn(
            "The selector did not converge in every fold. Raise its max_iter or tol.",
            ConvergenceWarning,
        )


def _is_regressor(step: Any) -> bool:
    return hasattr(step, "__sklearn_tags__") and is_regressor(step)


def _target_of_model(rules: InputRules, y: Any, n_samples: int, regresses: bool) -> Target:
    """Return y as the scoring model reads it, which is mostly as the selector does.

    A few whole numbers are classes to the model, even if the selector takes them for a measurement,
    unless `regresses` says that the scorer or the estimator is one for measurements.
    """
    if isinstance(y, Target):
        return y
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
