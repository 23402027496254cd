"""Taking a new cohort's container apart: its measured columns, and its kept variables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs._utils.names import find, listing
from gpufs.inputs import containers
from gpufs.inputs.covariates import as_numbers, as_texts, indicator
from gpufs.inputs.kept import warn_of_missing_kept
from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.io import Dataset
from gpufs.io.variables import has_feature_names, with_features
from gpufs.signature import matching
from gpufs.signature.rule import Rule


@dataclass(frozen=True)
class CohortTable:
    """A cohort's measured columns, and what else it says of its samples and its features."""

    matrix: Matrix
    variables: dict[str, Any]
    annotations: dict[str, Any]
    header: list[str] | None = None  # of a frame, whose matrix leaves out what the rule cannot use

    @property
    def names(self) -> list[str]:
        return [] if self.matrix.names is None else list(map(str, self.matrix.names))

    @property
    def all_names(self) -> list[str]:
        return self.names if self.header is None else self.header


def as_table(rule: Rule, X: Any) -> CohortTable:
    if isinstance(X, Dataset):
        return _table_of_dataset(rule, X)
    X = containers.as_pandas(X)
    if isinstance(X, pd.DataFrame):
        return _table_of_frame(rule, X)
    obs, var = containers.annotations_of(X)
    annotations = {
        str(key): as_texts(cells) for key, cells in var.items() if cells.dtype.kind == "O"
    }
    return CohortTable(check_matrix(X), dict(obs.items()), annotations)


def _table_of_dataset(rule: Rule, dataset: Dataset) -> CohortTable:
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


def _table_of_frame(rule: Rule, frame: pd.DataFrame) -> CohortTable:
    """Part a frame's features from any ids, labels and kept variables beside them."""
    names = list(map(str, frame.columns))
    is_numeric = np.array([pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes], bool)
    is_measured = np.ones(len(names), bool)
    is_measured[_find_other_columns(rule, names)] = False
    is_measured[~is_numeric & np.isin(names, rule.recorded("added_features", list))] = False
    variables = {names[j]: frame.iloc[:, j] for j in np.flatnonzero(~is_measured)}
    if not rule.has_names:
        return CohortTable(check_matrix(frame.loc[:, is_measured]), variables, {})

    # Under logcpm every gene adds to a sample's total. Otherwise only the wanted columns matter.
    if rule.transform != "logcpm":
        variants = [each.variant for each in matching.wanted_alleles(rule).values()]
        wanted = [*rule.names, *(rule.reference or ()), *variants]
        is_measured &= matching.mark_similar(wanted, names)
    frame = frame.copy(deep=False)
    for j in np.flatnonzero(is_measured & ~is_numeric & ~np.isin(names, rule.names)):
        numbers = _read_gene(names[j], frame.iloc[:, j])
        if numbers is None:
            is_measured[j] = False
        else:
            frame.isetitem(j, numbers)
    if not is_measured.any():
        return CohortTable(Matrix(np.empty((len(frame), 0)), []), variables, {}, names)
    return CohortTable(check_matrix(frame.loc[:, is_measured]), variables, {}, names)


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


def find_kept_variables(rule: Rule, table: CohortTable) -> dict[str, Any]:
    """Return the cells of the variable that gives each kept feature, where the cohort has one.

    No other feature may come from a variable, since a mutation status can have a gene's name. For
    the same reason, a column that was kept from among the features is looked for there first.
    """
    keys = list(map(str, table.variables))
    cells = list(table.variables.values())
    added = rule.added_variables()
    found = {}
    for feature, variable in rule.kept_variables().items():
        if feature not in added and (not rule.has_names or feature in table.names):
            continue
        places = find(variable, keys)
        if len(places) == 1:
            found[feature] = cells[places[0]]
    return found


def make_kept_features(rule: Rule, table: CohortTable) -> dict[str, np.ndarray]:
    """Encode the kept variables as in training, under the names that the rule has for them."""
    variables = rule.kept_variables()
    added = map(str, rule.recorded("added_features", list))
    titles = dict(zip(rule.added_variables(), added, strict=False))  # also of those by position
    made = {}
    for feature, cells in find_kept_variables(rule, table).items():
        name, title = variables[feature], titles.get(feature, feature)
        if title == name:
            made[feature] = _as_measurement(name, pd.Series(cells))
            continue
        categories = rule.recorded("categories", dict)[name]
        if isinstance(categories, list):
            texts = _as_categories(name, cells, categories)
            made[feature] = indicator(texts, title.removeprefix(f"{name}="))
    return made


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
