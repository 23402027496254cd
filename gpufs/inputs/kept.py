"""The option `keep`: features that are selected whatever the data say."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import bad_value
from gpufs._utils.warnings import warn
from gpufs.inputs.covariates import LEAST_ROWS_PER_CATEGORY, indicator, warn_of_spellings
from gpufs.inputs.matrix import Matrix


def check_keep(keep: Any, matrix: Matrix, n_selected: int | None = None) -> tuple[int, ...]:
    """Return the columns that `keep` gives by index or by name, once each and in its order."""
    if keep is None:
        return ()
    if isinstance(keep, str) or not isinstance(keep, Iterable):
        keep = [keep]
    columns = [_find_column(feature, matrix) for feature in keep]
    if isinstance(keep, set | frozenset):
        columns.sort()
    kept = tuple(dict.fromkeys(columns))
    if n_selected is not None and n_selected < len(kept):
        raise OptionError(
            Option("keep"),
            f" lists {len(kept)} features, which count toward the {n_selected} that ",
            Option("n_features_to_select"),
            " asks for. Ask for more.",
        )
    return kept


def lead_with(kept: tuple[int, ...], order: np.ndarray) -> np.ndarray:
    """Put the kept features at the head of each order (..., depth), which stays as deep."""
    if not kept:
        return order
    others_first = np.argsort(np.isin(order, kept), axis=-1, kind="stable")
    leaders = np.broadcast_to(np.array(kept, order.dtype), (*order.shape[:-1], len(kept)))
    joined = np.concatenate([leaders, np.take_along_axis(order, others_first, axis=-1)], axis=-1)
    return joined[..., : order.shape[-1]]


def encode_kept(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns of numbers, by name, that stand for a kept variable.

    Numbers stay as they are. Text becomes indicators named like "stage=II", one for each category
    but the first.
    """
    if values.dtype != object:
        return {name: values}
    categories = categories_of(values)
    if not 1 <= len(categories) <= len(values) / LEAST_ROWS_PER_CATEGORY:
        raise refusal_of_kept(name)
    warn_of_spellings(values, f"values of {name!r}")
    return {f"{name}={each}": indicator(values, each) for each in categories[1:] or categories}


def categories_of(texts: np.ndarray) -> list[str]:
    return sorted(set(texts[~pd.isna(texts)]))


def refusal_of_kept(name: str) -> OptionError:
    return OptionError(
        Option("keep"), f" names {name!r}, which holds neither numbers nor a few categories."
    )


def warn_of_missing_kept(name: str, values: Any) -> None:
    """Warn of the gaps in a kept variable, which every model uses."""
    if n_missing := int(pd.isna(values).sum()):
        warn(
            f"The kept variable {name!r} is missing for {n_missing:,} of {len(values):,} samples. "
            "A model fills in its training mean for them."
        )


def _find_column(feature: Any, matrix: Matrix) -> int:
    if isinstance(feature, str):
        return _find_name(str(feature), matrix)
    if not isinstance(feature, Integral) or isinstance(feature, bool):
        raise bad_value("keep", "column indices or names", feature)
    if not 0 <= int(feature) < matrix.n_features:
        raise OptionError(
            Option("keep"),
            f" has the index {feature}, but the columns of X are 0 to {matrix.n_features - 1}.",
        )
    return int(feature)


def _find_name(name: str, matrix: Matrix) -> int:
    if matrix.names is None:
        raise OptionError(
            Option("keep"),
            f" names {name!r}, but the columns of X have no names. Give indices, or pass a frame.",
        )
    names = list(map(str, matrix.names))
    if names.count(name) > 1:
        raise OptionError(
            Option("keep"), f" names {name!r}, as several columns are. Give an index."
        )
    if name not in names:
        similar = get_close_matches(name, names, n=1)
        hint = f" Did you mean {similar[0]!r}?" if similar else ""
        raise OptionError(Option("keep"), f" names {name!r}, which is no feature.{hint}")
    return names.index(name)
