"""The variables of a data set that the user names, such as a batch or a time of survival.

A variable is an annotation of the samples, or else a column that was read as a feature.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.names import find, listing
from gpufs.inputs.lazy import LazyMatrix
from gpufs.io.arrays import flatten
from gpufs.io.dataset import Dataset

_MOST_LISTED = 30
_PLACE_OF_A_ROW = re.compile(r"(line|row) \d+")


def has_feature_names(dataset: Dataset) -> bool:
    """Tell whether the features have the file's own names, and not numbers that a reader made up.

    Made-up numbers ascend without a gap: from 0 for an array, and from 1 for LIBSVM text or a table
    without a header. Such a table's other columns, like its ids, become annotations whose numbers
    fill the gaps.

    Real probes may be numbered from 1 too. They are recognised by standing in a header, or by
    sample ids that come from no numbered column.
    """
    names = dataset.feature_names
    if all(_PLACE_OF_A_ROW.fullmatch(name) for name in names):
        return False
    if not all(name.isdecimal() for name in names):
        return True
    numbers = [int(name) for name in names]
    others = [int(name) for name in dataset.annotations if name.isdecimal()]
    columns = sorted({*numbers, *others})
    is_unbroken = columns[0] <= 1 and columns[-1] - columns[0] == len(columns) - 1
    if not is_unbroken or numbers != sorted(numbers):
        return True
    return columns[0] == 1 and (
        dataset.has_header or (dataset.sample_ids is not None and not others)
    )


def take_variable(dataset: Dataset, name: str, option: str) -> tuple[Dataset, np.ndarray]:
    """Return the data set without any feature of that name, and the variable's values."""
    annotated = find_annotation(dataset, name)
    features = find(name, list(dataset.feature_names))
    if annotated is not None:  # a gene may differ from it only by case, as AGE from age
        features = [j for j in features if dataset.feature_names[j] == annotated]
        values = dataset.annotations[annotated]
    elif len(features) == 1:
        values = flatten(dataset.X[:, features]).astype(np.float64)
    else:
        raise not_found(dataset, name, option)
    if features:
        others = np.delete(np.arange(dataset.X.shape[1]), features)
        dataset = replace(
            with_features(dataset, others),
            annotations={str(dataset.feature_names[features[0]]): values} | dataset.annotations,
        )
    return dataset, values


def find_annotation(dataset: Dataset, name: str) -> str | None:
    """Return the annotation that `name` means, unless a feature has exactly that name."""
    names = list(dataset.annotations)
    if name in names:
        return name
    found = find(name, names)
    return names[found[0]] if len(found) == 1 and name not in dataset.feature_names else None


def not_found(dataset: Dataset, name: str, option: str) -> OptionError:
    """Return the error for an option that names no variable."""
    parts: list[str | Option] = [
        Option(option),
        f" names {name!r}, which is no column of the data or of the label file.",
    ]
    if "," in name:
        parts += [" To name several, repeat ", Option(option, in_python="them in a list"), "."]
    if dataset.annotations:
        others = listing([*dataset.annotations], _MOST_LISTED)
        parts.append(f" Beside the features, there are {others}.")
    return OptionError(*parts)


def refusal_of_variable(name: str, option: str, *fault: str | Option) -> OptionError:
    """Return an error that starts with a variable's name, and the option that named it."""
    return OptionError(f"{name!r} (", Option(option), ") ", *fault)


def require_values(dataset: Dataset, values: np.ndarray, name: str, option: str) -> None:
    """Raise if a variable is missing for any sample."""
    missing = np.flatnonzero(pd.isna(values))
    if len(missing):
        raise refusal_of_variable(
            name,
            option,
            f"is missing for {len(missing):,} sample(s): {name_samples(dataset, missing)}. Fill "
            "it in, or leave them out with ",
            Option("ignore"),
            ".",
        )


def name_samples(dataset: Dataset, rows: np.ndarray) -> str:
    """List some samples for a message, by their ids or else by their numbers."""
    ids = dataset.sample_ids
    return listing([f"sample {row + 1}" if ids is None else ids[row] for row in rows])


def with_features(dataset: Dataset, columns: np.ndarray) -> Dataset:
    return replace(
        dataset,
        X=dataset.X[:, columns],
        feature_names=dataset.feature_names[columns],
        feature_annotations={
            name: texts[columns] for name, texts in dataset.feature_annotations.items()
        },
    )


def with_samples(dataset: Dataset, rows: np.ndarray) -> Dataset:
    return replace(
        dataset,
        X=dataset.X[rows],
        y=None if dataset.y is None else dataset.y[rows],
        sample_ids=None if dataset.sample_ids is None else dataset.sample_ids[rows],
        annotations={name: values[rows] for name, values in dataset.annotations.items()},
    )


def with_more_features(dataset: Dataset, columns: dict[str, np.ndarray]) -> Dataset:
    """Append features, each with its name."""
    if not columns:
        return dataset
    added = np.column_stack(list(columns.values())).astype(np.float64)
    for dtype in (np.float32, np.int8):  # or they would widen all of a narrow X
        with np.errstate(invalid="ignore", over="ignore"):
            narrow: np.ndarray = added.astype(dtype)
        if np.array_equal(narrow, added, equal_nan=True):
            added = narrow
    if isinstance(dataset.X, LazyMatrix):
        X: Any = dataset.X.with_columns(added)
    elif sparse.issparse(dataset.X):
        X = sparse.hstack([dataset.X, sparse.csr_array(added)], format="csr")
    else:
        X = np.hstack([dataset.X, added])
    names = np.array([*dataset.feature_names, *columns], object)
    annotations = {
        name: np.append(texts, np.full(len(columns), None))
        for name, texts in dataset.feature_annotations.items()
    }
    return replace(dataset, X=X, feature_names=names, feature_annotations=annotations)
