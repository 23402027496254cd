"""What X may be held in besides an array: frames, Arrow tables and AnnData."""

import sys
from typing import Any

import numpy as np
import pandas as pd

from gpufs._utils.extras import is_instance
from gpufs.backends.host import is_cupy, is_cupy_sparse, is_sparse, namespace_of
from gpufs.inputs.lazy import LazyMatrix, as_lazy, is_lazy

MOST_CATEGORIES = 64  # in a column, since each is a level


def _is_anndata(X: Any) -> bool:
    return is_instance(X, "anndata", "AnnData")


def _is_arrow(X: Any) -> bool:
    return is_instance(X, "pyarrow", "Table", "RecordBatch")


def _has_polars_categories(X: Any) -> bool:
    return is_instance(X, "polars", "DataFrame") and any(
        is_instance(dtype, "polars", "Categorical", "Enum") for dtype in X.dtypes
    )


def unwrap(X: Any) -> Any:
    """Return the values of X in a container that scikit-learn can index, or as a LazyMatrix."""
    if _is_arrow(X):
        return X.to_pandas()
    if _is_anndata(X):
        values = X.X
        if values is None:
            raise ValueError(
                f"The AnnData has no X, only the layers {list(X.layers)}. Put one of them in X."
            )
        return matrix_of_anndata(values)
    return as_lazy(X) if is_lazy(X) else X


def as_pandas(X: Any) -> Any:
    """Return an Arrow table or a polars frame as one of pandas, and anything else as it is."""
    if _is_arrow(X):
        return X.to_pandas()
    return _polars_to_pandas(X) if is_instance(X, "polars", "DataFrame") else X


def annotations_of(X: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the `obs` and `var` of an AnnData, and two empty frames for any other X."""
    if not _is_anndata(X):
        return pd.DataFrame(), pd.DataFrame()
    return annotations_in_memory(X.obs), annotations_in_memory(X.var)


def matrix_of_anndata(values: Any) -> Any:
    """Return X or a layer of an AnnData, without moving it from its store or its device."""
    if is_lazy(values):
        return as_lazy(values)
    return values if is_sparse(values) or is_cupy(values) else np.asarray(values)


def annotations_in_memory(table: Any) -> pd.DataFrame:
    """Return `obs` or `var` as a frame. Those of `read_lazy` are still in their file."""
    return table if isinstance(table, pd.DataFrame) else table.to_memory()


def with_names(X: Any) -> Any:
    """Return X, or a frame of no rows if scikit-learn could not read the names from X itself."""
    if is_instance(X, "polars", "LazyFrame"):
        raise TypeError("X is a LazyFrame, which has no values yet. Call its collect() first.")
    if _is_arrow(X):
        return X.slice(0, 0).to_pandas()
    if _is_anndata(X):
        return pd.DataFrame(np.empty((0, X.n_vars)), columns=X.var_names)
    return X


def column_names(X: Any) -> Any:
    """Return the labels of X's columns, or None if it has none."""
    return getattr(with_names(X), "columns", None)


def row_names(X: Any) -> pd.Index | None:
    """Return the labels of the rows of X, y or groups, or None if it has none."""
    if _is_anndata(X):
        return X.obs_names
    return X.index if isinstance(X, pd.DataFrame | pd.Series) else None


def repeats_names(X: Any) -> bool:
    """Tell whether X is a frame with a repeated name, which scikit-learn's validation refuses."""
    return isinstance(X, pd.DataFrame) and X.columns.has_duplicates


def is_beyond_sklearn(X: Any) -> bool:
    """Tell whether scikit-learn's own `transform` could refuse or misread X."""
    if _is_anndata(X) or _is_arrow(X) or repeats_names(X) or _has_polars_categories(X):
        return True
    if is_cupy(X) or is_cupy_sparse(X) or is_lazy(X) or is_instance(X, "polars", "LazyFrame"):
        return True
    return isinstance(X, pd.DataFrame) and any(
        isinstance(dtype, pd.CategoricalDtype) and not are_numbers(dtype.categories)
        for dtype in X.dtypes
    )


def without_repeated_names(X: Any) -> Any:
    return X.set_axis(range(X.shape[1]), axis=1) if repeats_names(X) else X


def with_nan_for_missing(X: Any) -> Any:
    """Rewrite the markers of a missing value that scikit-learn would ignore or refuse."""
    if np.ma.isMaskedArray(X) and X.dtype.kind in "biuf":
        return np.ma.filled(X.astype(np.float64), np.nan)
    if isinstance(X, pd.DataFrame):
        dtypes = set(X.dtypes)
        if any(getattr(dtype, "fill_value", 0) != 0 for dtype in dtypes):  # sparse, but not in 0
            return pd.DataFrame(X.to_numpy(), index=X.index, columns=X.columns)
        if np.dtype(object) in dtypes:
            return X.where(X.notna(), np.nan)
    return X


def select_columns(X: Any, columns: np.ndarray, as_frame: bool) -> Any:
    """Return some columns of X as an array, or if asked and X is dense, as a frame."""
    values = with_nan_for_missing(unwrap(X))
    if isinstance(values, LazyMatrix):
        values, columns = values.load_columns(columns), np.arange(len(columns))
        values = values.tocsr() if is_sparse(values) else values
    if isinstance(values, np.ndarray) and as_frame:
        return pd.DataFrame(values[:, columns], index=row_names(X))
    if isinstance(values, pd.DataFrame):
        kept = values.iloc[:, columns]
    elif is_cupy_sparse(values):
        kept = values.tocsr()[:, namespace_of(values.data).asarray(columns)]
    else:
        kept = values[:, namespace_of(values).asarray(columns)]
    return kept.to_numpy() if hasattr(kept, "columns") and not as_frame else kept


def are_numbers(categories: pd.Index) -> bool:
    """Tell whether categories are numbers, which are kept as they are, and not given codes."""
    return categories.dtype.kind in "biuf"


def encode_categories(X: Any) -> tuple[Any, dict[int, pd.Index]]:
    """Return X with numbers in its categorical columns, and the categories of each by position."""
    if _has_polars_categories(X):
        X = _polars_to_pandas(X)
    if not isinstance(X, pd.DataFrame):
        return X, {}
    columns = [k for k, dtype in enumerate(X.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
    if not columns:
        return X, {}

    X = X.set_axis(range(X.shape[1]), axis=1)
    categories = {}
    encoded = np.empty((len(X), len(columns)), order="F")
    for place, column in enumerate(columns):
        values = X[column].array
        its_categories = _as_numbers_if_all_are(values.categories)
        if are_numbers(its_categories):
            numbers = its_categories.to_numpy(np.float64)
        else:
            numbers = np.arange(len(its_categories))
        if len(numbers) <= MOST_CATEGORIES or not are_numbers(its_categories):
            categories[column] = its_categories  # more numbers than that are a measurement
        encoded[:, place] = np.append(numbers, np.nan)[values.codes]  # a gap has the code −1
    parts = [X.drop(columns=columns), pd.DataFrame(encoded, index=X.index, columns=columns)]
    return pd.concat(parts, axis=1).sort_index(axis=1), categories


def _as_numbers_if_all_are(categories: pd.Index) -> pd.Index:
    """Read categories such as "0" and "1" as the numbers that they spell."""
    if not all(isinstance(category, str) for category in categories):
        return categories
    try:
        numbers = pd.Index([float(category) for category in categories])
    except ValueError:
        return categories
    return numbers if numbers.is_unique and np.isfinite(numbers).all() else categories


def decode_categories(values: Any, categories: dict[int, pd.Index]) -> Any:
    """Undo `encode_categories` for any of the rows, as a frame if there are any categories."""
    if not categories:
        return values
    columns: dict[int, Any] = dict(enumerate(values.T))
    for column, its_categories in categories.items():
        if are_numbers(its_categories):
            codes = its_categories.astype(np.float64).get_indexer(columns[column])
        else:
            codes = np.nan_to_num(columns[column], nan=-1).astype(np.intp)
        columns[column] = pd.Categorical.from_codes(codes, its_categories)
    return pd.DataFrame(columns)


def _polars_to_pandas(X: Any) -> Any:
    polars = sys.modules["polars"]
    columns = {}
    for column in X:  # `to_pandas` would need pyarrow
        if isinstance(column.dtype, polars.Enum):
            categories = column.dtype.categories.to_list()
            columns[column.name] = pd.Categorical(column.to_list(), categories)
        elif isinstance(column.dtype, polars.Categorical):
            columns[column.name] = pd.Categorical(column.to_list())
        else:
            columns[column.name] = column.to_numpy()
    return pd.DataFrame(columns)
