"""Choosing by cross-validation how many features any selector should keep."""

from functools import partial
from typing import Any, Self

import numpy as np

from gpufs.estimators.base import BaseSelector
from gpufs.estimators.pipelines import split_steps
from gpufs.estimators.search import run_search, searched_sizes
from gpufs.evaluation.adapter import as_fold_selector, fit_steps
from gpufs.evaluation.task import EvaluationTask, warn_of_unconverged_folds
from gpufs.inputs.kept import check_keep
from gpufs.scoring.subsets import SubsetScorer


class SizeSearch(BaseSelector):
    """Choose any selector's number of features by cross-validation, with the options of `QPFSCV`.

    Besides the attributes of a search it has `selector_`, which is fitted on all the rows.
    """

    def __init__(
        self,
        selector: Any,
        *,
        cv: Any = 5,
        n_features: Any = None,
        scoring: Any = None,
        one_standard_error: bool = False,
        target: str = "auto",
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> None:
        self.selector = selector
        self.cv = cv
        self.n_features = n_features
        self.scoring = scoring
        self.one_standard_error = one_standard_error
        self.target = target
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, groups: Any = None, confounders: Any = None) -> Self:
        matrix, samples = self._check_data(X, y, groups=groups, confounders=confounders)
        kept = check_keep(getattr(self.selector, "keep", None), matrix)
        sizes = searched_sizes(self.n_features, matrix, kept)
        task = EvaluationTask(
            steps=split_steps(self.selector),
            selector=as_fold_selector(self.selector),
            scorer=SubsetScorer(None, self.scoring),
            matrix=matrix,
            samples=samples,
            selected_for=samples.target,
        )
        search = run_search(
            partial(task.propose_orders, sizes),
            {"n_features": sizes},
            matrix,
            samples,
            cv=self.cv,
            scorer=task.scorer,
            n_jobs=self.n_jobs,
            progress=self.progress,
        )
        warn_of_unconverged_folds(search.scored.certificates)
        chosen = search.choose("n_features", self.one_standard_error)
        all_rows = np.arange(matrix.n_samples)
        refit = fit_steps(task.steps, matrix, all_rows, samples, sizes[[chosen]])
        self._set_order(X, refit.order, int(sizes[chosen]))
        self.selector_ = refit.selector
        search.record(self, chosen)
        return self
