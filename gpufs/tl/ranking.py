"""Ranking genes with any selector."""

import inspect
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from gpufs._utils.errors import Option, OptionError, OptionWarning
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.estimators.arguments import takes_confounders
from gpufs.estimators.base import BaseSelector
from gpufs.evaluation.adapter import fit_and_order
from gpufs.inputs.matrix import Matrix


def check_takes_batches(selector: Any, batch_key: str) -> None:
    if not takes_confounders(selector):
        raise OptionError(
            Option("batch_key", batch_key),
            f" needs a selector that takes confounders, and this {type(selector).__name__} does "
            "not. Use the default, or QPFS or MRMR with ",
            Option("measure", "signed_correlation"),
            ".",
        )


def check_takes_weights(selector: Any) -> None:
    """Another library's selector would count a repeated cell as new evidence."""
    if not isinstance(selector, BaseSelector):
        raise OptionError(
            Option("class_weight", "balanced"),
            f" repeats cells, so {type(selector).__name__} would select far too many genes. Pass ",
            Option("n_genes"),
            ".",
        )


def rank_genes(
    selector: Any,
    matrix: Matrix,
    labels: np.ndarray,
    batches: pd.Series | None,
    rows: np.ndarray | None,
    n_genes: int | None,
) -> tuple[np.ndarray, int]:
    """Return the columns, best first, and how many make the panel.

    The selector is fitted on `rows`, which may repeat, or on all the cells for None.
    """
    known: dict[str, Any] = {}
    if rows is not None:
        matrix, labels = matrix.take_rows(rows), labels[rows]
        if has_fit_parameter(selector, "groups"):  # so that no fold tests a cell that it trains on
            known["groups"] = rows
    if batches is not None:
        known["confounders"] = batches if rows is None else batches.iloc[rows]
    X = matrix if isinstance(selector, BaseSelector) else to_host(matrix.loaded().values)

    if n_genes is None:
        found = fit_and_order(selector, X, labels, **known)
        if found.n_selected == 0:
            raise ValueError(
                f"{type(selector).__name__} selected no genes. Relax it, or pass n_genes to take "
                "the first of its order."
            )
        return found.order, found.n_selected

    _warn_if_overruled(selector, n_genes)
    if n_genes > matrix.n_features:
        message = f" is more than the {matrix.n_features:,} genes to choose from, so all are kept."
        warn(OptionWarning(Option("n_genes", n_genes), message))
        n_genes = matrix.n_features
    found = fit_and_order(selector, X, labels, np.array([n_genes]), **known)
    return found.order, n_genes


def _warn_if_overruled(selector: Any, n_genes: int) -> None:
    """Warn if the selector was given another size, since `n_genes` may be only the default."""
    options = selector.get_params(deep=False)
    parameters = inspect.signature(type(selector)).parameters
    for name in ("n_features_to_select", "k", "percentile", "max_features", "max_false"):
        if name not in options or name not in parameters:
            continue
        if options[name] not in (n_genes, parameters[name].default):
            warn(
                OptionWarning(
                    Option("n_genes", n_genes),
                    f" overrules the selector's {name}={options[name]!r}. Pass n_genes=None to "
                    "let the selector decide.",
                )
            )
