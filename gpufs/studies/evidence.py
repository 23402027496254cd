"""The chosen features, and what is known of each: its test, and how often it is selected."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from gpufs.backends.host import to_host
from gpufs.evaluation.evaluate import CrossValidation
from gpufs.evaluation.stability import StabilitySelection
from gpufs.inference.adjusted import exchangeable_blocks, is_fixed_within
from gpufs.inference.features import FeatureTests, feature_tests
from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.inputs.repeats import average_repeats
from gpufs.resampling.permutations import permute_once
from gpufs.studies.data import StudyData


@dataclass(frozen=True)
class Selection:
    """The best features of a data set, with what the selector found of every column."""

    features: np.ndarray  # column indices, best first
    relevance: np.ndarray | None = None  # this and the next two have an entry for every column
    weights: np.ndarray | None = None
    copy_of: np.ndarray | None = None
    remark: str | None = None  # for the user, on how they were chosen


@dataclass(frozen=True)
class SelectionFrequencies:
    """How often each feature is selected in random halves of the samples."""

    stability: StabilitySelection  # fitted
    # Under permuted labels, in descending order. Noise has favourites too, since halves overlap.
    by_chance: np.ndarray

    def chance_of_each(self, kept: list[int]) -> np.ndarray:
        """Return for each feature what the one of its rank gets by chance, or 1 if it is kept."""
        order = self.stability.order_
        chance = np.ones(len(order))
        chance[order[~np.isin(order, kept)]] = self.by_chance
        return chance


def count_selections(
    selector: Any, data: StudyData, validation: CrossValidation, n_subsamples: int
) -> SelectionFrequencies:
    """Count selections in random halves of the samples, with true and with permuted labels."""
    stability = StabilitySelection(
        selector,
        n_subsamples=n_subsamples,
        random_state=validation.random_state,
        n_jobs=validation.n_jobs,
        progress=validation.progress,
    )
    samples = data.samples
    if samples.groups is not None and not _are_fixed_within_groups(data):
        samples = replace(samples, confounders=None)  # labels then move within their groups
    rng = np.random.RandomState(validation.random_state)
    permuted = permute_once(samples, exchangeable_blocks(samples), rng).target
    by_chance = clone(stability).fit(data.matrix, permuted, **data.fit_arguments).frequencies_
    stability.fit(data.matrix, data.target, **data.fit_arguments)
    return SelectionFrequencies(stability, -np.sort(-np.delete(by_chance, data.kept)))


def run_feature_tests(data: StudyData) -> tuple[FeatureTests | None, str]:
    """Return every feature's test, or None if there can be none, and a sentence that explains."""
    samples, matrix = data.samples, data.matrix
    note = "Each feature is tested alone, which is no test of the selection."
    if len(np.unique(samples.units)) < len(samples):
        if not _are_fixed_within_groups(data):
            return None, (
                "Features have no p-values, since those need independent samples, and the target "
                "or a confounder varies within groups."
            )
        matrix, first_rows = _means_of_groups(matrix, list(map(str, samples.units)))
        samples = samples.take(first_rows)
        note += " The tests are on each group's mean."
    try:
        return feature_tests(matrix, samples.target, confounders=samples.confounders), note
    except ValueError as error:
        return None, f"Features have no p-values. {error}"


def _means_of_groups(matrix: Matrix, groups: list[str]) -> tuple[Matrix, np.ndarray]:
    """Return a row for each group, and the first of that group's own rows."""
    parts = []
    for _, part in matrix.loaded_columns():
        means, first_rows = average_repeats(to_host(part.values).T, groups, {})
        parts.append(means)
    joined = sparse.vstack(parts) if matrix.is_sparse else np.vstack(parts)
    return check_matrix(joined.T), first_rows


def _are_fixed_within_groups(data: StudyData) -> bool:
    columns = [np.unique(data.target.labels, return_inverse=True)[1]]
    if data.samples.confounders is not None:
        columns.append(data.samples.confounders)
    return bool(is_fixed_within(data.samples.units, np.column_stack(columns)).all())
