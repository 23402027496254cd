"""Taking a new cohort's container apart: its measured columns, and its kept variables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs._utils.names import find, listing, unnumbered
from gpufs.inputs import containers
from gpufs.inputs.covariates import as_numbers, as_texts, indicator, warn_of_missing_kept
from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.io import Dataset
from gpufs.io.variables import has_feature_names, with_features
from gpufs.signature import matching
from gpufs.signature.matching import ABSENT
from gpufs.signature.rule import Rule


@dataclass(frozen=True)
class CohortTable:
    """A cohort's measured columns, and what else it says of its samples and its features."""

    matrix: Matrix
    variables: dict[str, Any]
    annotations: dict[str, Any]

    @property
    def names(self) -> list[str]:
        return [] if self.matrix.names is None else list(map(str, self.matrix.names))


def as_table(rule: Rule, X: Any) -> CohortTable:
    if isinstance(X, Dataset):
        return _of_dataset(rule, X)
    X = containers.as_pandas(X)
    if isinstance(X, pd.DataFrame):
        return _of_frame(rule, X)
    obs, var = containers.annotations_of(X)
    annotations = {
        str(key): as_texts(cells) for key, cells in var.items() if cells.dtype.kind == "O"
    }
    return CohortTable(check_matrix(X), dict(obs.items()), annotations)


def _of_dataset(rule: Rule, dataset: Dataset) -> CohortTable:
    is_named = rule.has_names or has_feature_names(dataset)
    variables = dict(dataset.annotations)
    names = dataset.feature_names.tolist()
    if dropped := _find_other_columns(rule, names):
        cells = take_numbers(Matrix(dataset.X), np.array(dropped))
        variables = dict(zip((names[j] for j in dropped), cells.T, strict=True)) | variables
        dataset = with_features(dataset, np.delete(np.arange(len(names)), dropped))
    matrix = Matrix(dataset.X) if dataset.X.shape[1] == 0 else check_matrix(dataset.X)
    matrix = replace(matrix, names=dataset.feature_names if is_named else None)
    return CohortTable(matrix, variables, dataset.feature_annotations)


def _of_frame(rule: Rule, frame: pd.DataFrame) -> CohortTable:
    """A frame may hold ids, labels and kept variables beside the features."""
    names = list(map(str, frame.columns))
    is_numeric = np.array([pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes], bool)
    is_measured = np.ones(len(names), bool)
    is_measured[_find_other_columns(rule, names)] = False
    is_measured[~is_numeric & np.isin(names, rule.recorded("added_features", list))] = False
    variables = {names[j]: frame.iloc[:, j] for j in np.flatnonzero(~is_measured)}
    if not rule.has_names:
        return CohortTable(check_matrix(frame.loc[:, is_measured]), variables, {})

    # Under logcpm every gene adds to a sample's total. Otherwise only the wanted columns matter.
    wanted = [*rule.names, *(rule.reference or ())]
    matches = matching.match(wanted, names, {}, matching.wanted_alleles(rule))
    stems = {unnumbered(name) for name in wanted}
    is_wanted = np.array([unnumbered(name) in stems for name in names], bool)
    is_wanted[matches.columns[matches.columns != ABSENT]] = True
    is_own = np.isin(names, rule.names)
    others = {}
    for j in np.flatnonzero(is_measured & ~is_numeric & ~is_own):
        numbers = (
            _read_gene(names[j], frame.iloc[:, j])
            if is_wanted[j] or rule.transform == "logcpm"
            else None
        )
        is_measured[j] = numbers is not None
        others[j] = numbers
    if (
        rule.transform != "logcpm"
        and matches.n_recognised
        and not (matches.ambiguous or matches.conflicts)
    ):
        is_measured &= is_wanted
    frame = frame.copy(deep=False)
    for j, numbers in others.items():
        if numbers is not None:
            frame.isetitem(j, numbers)
    if not is_measured.any():
        return CohortTable(Matrix(np.empty((len(frame), 0)), []), variables, {})
    return CohortTable(check_matrix(frame.loc[:, is_measured]), variables, {})


def _read_gene(name: str, cells: pd.Series) -> np.ndarray | None:
    """Return numbers that are held as text, objects or categories, or None for words and dates."""
    if cells.dtype.kind in "mM":
        return None
    numbers = as_numbers(cells)
    is_stray = np.isnan(numbers) & cells.notna().to_numpy()
    is_dated = not np.isnan(numbers).all() and cells.astype(str).str.match(r"\s*\d{4}-").any()
    if is_dated or 2 * is_stray.sum() >= cells.notna().sum():
        return None
    if is_stray.any():
        raise ValueError(
            f"The column {name!r} is mostly numbers, but has {cells[is_stray].iloc[0]!r}. Put a "
            "number there if it is a gene, and otherwise drop the column."
        )
    return numbers


def _find_other_columns(rule: Rule, names: Sequence[str]) -> list[int]:
    """Return the columns that were no features in training, such as labels and kept categories."""
    others = [*rule.recorded("not_features", list), *rule.recorded("categories", dict)]
    found = {column for name in others for column in find(str(name), names)}
    return sorted(column for column in found if names[column] not in rule.names)


def make_kept_features(rule: Rule, table: CohortTable) -> dict[str, np.ndarray]:
    """Encode the kept variables as in training, under the names that the rule has for them."""
    keys = [*map(str, table.variables)]
    variables = list(table.variables.values())
    added = list(map(str, rule.recorded("added_features", list)))
    made: dict[str, np.ndarray] = {}
    for name, categories in rule.recorded("categories", dict).items():
        found = find(name, keys)
        has_indicators = any(each.startswith(f"{name}=") for each in added)  # unlike a date
        if has_indicators and isinstance(categories, list) and len(found) == 1:
            texts = _as_categories(name, variables[found[0]], categories)
            made |= {f"{name}={each}": indicator(texts, each) for each in categories}
    for name in added if not rule.has_names else rule.names:
        found = (
            find(name, keys) if name in added else [k for k, key in enumerate(keys) if key == name]
        )
        if name not in made and len(found) == 1:
            made[name] = _as_measurement(name, pd.Series(variables[found[0]]))
    if rule.has_names:
        return made
    first = rule.n_columns - len(added)
    return {str(first + k): made[name] for k, name in enumerate(added) if name in made}


def _as_categories(name: str, cells: Any, categories: list[str]) -> np.ndarray:
    texts = as_texts(cells)
    if unknown := sorted(text for text in set(texts) - {None} if text not in categories):
        raise ValueError(
            f"{name!r} has {listing(unknown)}, but the signature knows only {listing(categories)}."
        )
    warn_of_missing_kept(name, texts)
    return texts


def _as_measurement(name: str, cells: pd.Series) -> np.ndarray:
    numbers = as_numbers(cells)
    is_stray = ~np.isfinite(numbers) & cells.notna().to_numpy()
    if is_stray.any():
        raise ValueError(
            f"{name!r} has {str(cells[is_stray].iloc[0])!r}, but the signature needs a number "
            "there, or a date written as in 2021-03-15."
        )
    warn_of_missing_kept(name, numbers)
    return numbers


def take_numbers(
    matrix: Matrix, columns: np.ndarray, is_needed: np.ndarray | None = None
) -> np.ndarray:
    """Return dense columns. Those that are needed must be numbers, and not codes of categories."""
    needed = columns if is_needed is None else columns[is_needed]
    for column in matrix.coded_columns():
        if column in needed:
            raise ValueError(
                f"X must hold numbers, but {matrix.describe(column)} holds categories."
            )
    taken = matrix.take(columns)
    return (taken.toarray() if sparse.issparse(taken) else taken).astype(np.float64)
