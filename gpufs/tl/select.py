"""Selecting one panel of genes that tells cell types apart, and writing it into the AnnData."""

import inspect
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import Normalizer
from sklearn.utils.validation import has_fit_parameter

from gpufs._utils.errors import Option, OptionError, OptionWarning
from gpufs._utils.extras import is_instance
from gpufs._utils.options import bad_value, check_boolean, check_choice, check_integer
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.estimators.arguments import input_rules_of, takes_confounders
from gpufs.estimators.base import BaseSelector
from gpufs.estimators.counts import CountTransformer
from gpufs.estimators.pipelines import Steps, preprocess, split_steps
from gpufs.estimators.qpfs import QPFS
from gpufs.evaluation.adapter import fit_and_order
from gpufs.inputs.counts import unequal_depths
from gpufs.inputs.lazy import load_if_small
from gpufs.inputs.matrix import Matrix
from gpufs.tl.cell_types import balanced_rows, find_markers, read_batches, read_cell_types
from gpufs.tl.genes import (
    NOT_IN_VAR,
    CandidateGenes,
    candidate_matrix,
    check_source,
    find_candidates,
    find_values,
    keeping_among,
    normalize,
)


def select_genes(
    adata: Any,
    groupby: str,
    n_genes: int | None = 50,
    *,
    selector: Any = None,
    layer: str | None = None,
    use_raw: bool | None = False,
    mask_var: Any = None,
    batch_key: str | None = None,
    class_weight: str | None = None,
    key_added: str = "gpufs",
    copy: bool = False,
) -> Any:
    """Select a panel of genes that together tell the cell types apart, and store it in `adata`.

    Parameters
    ----------
    adata : AnnData
        Normalised expression, dense or sparse, on the host or in CuPy. A large matrix that is
        backed or in Dask is read in blocks. A view becomes a copy when the results are stored.
    groupby : str
        The column of `adata.obs` that holds each cell's type.
    n_genes : int or None
        The size of the panel. It replaces a selector's `n_features_to_select` or `k`; any other
        selector gives the first `n_genes` of its order. None lets the selector decide.
    selector : selector, pipeline or None
        Any of gpufs or scikit-learn. A clone is fitted, on the genes that `mask_var` allows; a
        pipeline's leading `CountTransformer` or `Normalizer` first takes totals over all genes.
        None is `QPFS(measure="signed_correlation")`.
    layer : str or None
        Read this layer instead of X.
    use_raw : bool or None
        Read `adata.raw` instead of X, and select among its genes. They are matched to
        `adata.var` by name, with a warning if that lacks any of the panel. None reads it if there
        is one and no `layer` is given.
    mask_var : str, boolean array or None
        The genes to choose from, or the column of `adata.var` that marks them. With `use_raw`,
        it may also be of `adata.raw.var`.
    batch_key : str or None
        The column of `adata.obs` that holds each cell's batch, such as its donor. The selector
        takes the batches as confounders, so types are compared only within batches.
    class_weight : "balanced" or None
        "balanced" weighs all types equally, however rare. The selector is then fitted on rows
        among which rare types' cells are repeated, and common types' are thinned.
    key_added : str
        The name of the results.
    copy : bool
        Return a copy of `adata` with the results, and leave `adata` as it is.

    Notes
    -----
    It sets these fields, and none of them if it fails.

    `adata.var[key_added]`
        True for the genes of the panel.
    `adata.var[key_added + "_rank"]`
        Each gene's rank, from 1, or NaN if it was no candidate.
    `adata.uns[key_added]["panel"]`
        The names of the genes, best first.
    `adata.uns[key_added]["cell_types"]`
        The type that each of those marks, which is the one with the highest mean, or "" if the
        means are equal. With `batch_key`, the means are adjusted for the batches.
    `adata.uns[key_added]["markers"]`
        For `scanpy.pl.dotplot`, a dict from each type that has markers to its genes, best first.
        A key has "|" for any slash, which .h5ad files cannot hold there.
    `adata.uns[key_added]["params"]`
        The options that are not None. The selector is there as text.

    Examples
    --------
    >>> import anndata, gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> adata = anndata.AnnData(X, obs={"tumour": y})
    >>> gpufs.tl.select_genes(adata, "tumour", 20)
    >>> adata.uns["gpufs"]["panel"][:3]
    ['1954', '1388', '741']
    >>> adata[:, adata.var["gpufs"]].shape
    (83, 20)
    """
    _check_anndata(adata)
    if n_genes is not None:
        n_genes = check_integer("n_genes", n_genes)
    if use_raw is None:
        use_raw = adata.raw is not None and layer is None
    use_raw = check_boolean("use_raw", use_raw)
    copy = check_boolean("copy", copy)
    if class_weight is not None:
        check_choice("class_weight", class_weight, ("balanced",))
    if not isinstance(key_added, str) or key_added in ("", ".", "_index") or "/" in key_added:
        raise bad_value("key_added", "a name that a file can hold, without a slash", key_added)
    if selector is None:
        selector = QPFS(measure="signed_correlation", target="classes")
    steps = split_steps(selector)
    if class_weight is not None and n_genes is None:
        _check_takes_weights(steps.selector)
    check_source(adata, layer, use_raw)
    types = read_cell_types(adata.obs, groupby)
    batches = None
    if batch_key is not None:
        _check_takes_batches(steps.selector, batch_key)
        batches = read_batches(adata.obs, batch_key, types)
    candidates = find_candidates(adata, use_raw, mask_var)
    last = keeping_among(steps.selector, candidates, (adata.raw if use_raw else adata).var_names)

    memory_limit = input_rules_of(last).memory_limit
    values = load_if_small(find_values(adata, layer, use_raw), memory_limit)
    _warn_of_raw_counts(values, steps)
    values, later_steps = normalize(values, steps.before, memory_limit)
    matrix = candidate_matrix(values, candidates, memory_limit)
    del values  # which is a copy if it was normalised, or adata is backed or a view
    columns = np.arange(matrix.n_features)
    if later_steps:
        matrix, columns = preprocess(later_steps, matrix, np.arange(adata.n_obs), types.labels)
    rows = balanced_rows(types) if class_weight else None
    ranked, n_selected = _rank_genes(last, matrix, types.labels, batches, rows, n_genes)
    cell_types, markers = find_markers(matrix, ranked[:n_selected], types, batches)
    order = columns[ranked]
    panel = order[:n_selected]
    del matrix  # before a view is copied
    _warn_of_unclear_names(candidates, panel, key_added)

    params = {
        "groupby": groupby,
        "n_genes": n_genes,
        "selector": " ".join(repr(selector).split()),
        "layer": layer,
        "use_raw": use_raw,
        "mask_var": mask_var if isinstance(mask_var, str | None) else np.array(mask_var, bool),
        "batch_key": batch_key,
        "class_weight": class_weight,
    }
    ranks = _ranks_in_var(candidates.var_rows[order], adata.n_vars)
    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    adata.var[key_added] = ranks <= n_selected
    adata.var[f"{key_added}_rank"] = ranks
    adata.uns[key_added] = {
        "params": {name: value for name, value in params.items() if value is not None},
        "panel": candidates.names[panel].tolist(),
        "cell_types": cell_types,
        "markers": markers,
    }
    return adata if copy else None


def _check_anndata(adata: Any) -> None:
    if not is_instance(adata, "anndata", "AnnData"):
        raise TypeError(
            f"adata must be an AnnData; got {type(adata).__name__}. For a matrix or a frame, use "
            "QPFS(50, measure='signed_correlation').fit(X, y)."
        )
    if adata.is_view and adata.isbacked:
        raise ValueError(
            "adata is a view of a backed file, which cannot hold results. Load it first, with "
            "`adata = adata.to_memory()`."
        )


def _warn_of_raw_counts(values: Any, steps: Steps) -> None:
    if any(map(_removes_depth, steps.before)):
        return
    depths = unequal_depths(values)
    if depths is not None:
        warn(
            f"The values look like counts, and the cells' totals run from {depths.min():,.0f} to "
            f"{depths.max():,.0f}. Genes will be ranked by the depth of sequencing. Remove it with "
            "scanpy.pp.normalize_total and scanpy.pp.log1p, or name a normalised layer."
        )


def _removes_depth(step: Any) -> bool:
    is_per_million = isinstance(step, CountTransformer) and step.method == "logcpm"
    return is_per_million or isinstance(step, Normalizer)


def _warn_of_unclear_names(candidates: CandidateGenes, panel: np.ndarray, key_added: str) -> None:
    absent = candidates.names[panel[candidates.var_rows[panel] == NOT_IN_VAR]]
    if len(absent):
        warn(
            f"{len(absent)} of the panel's {len(panel)} genes cannot be matched by name from "
            f"adata.raw to adata.var, first {absent[0]!r}, so adata.var[{key_added!r}] marks only "
            f"{len(panel) - len(absent)}. The whole panel is adata.uns[{key_added!r}]['panel']. "
            "To choose among the genes of adata.var, pass mask_var=np.ones(adata.n_vars, bool)."
        )
    repeated = candidates.names[panel[candidates.is_repeated[panel]]]
    if len(repeated):
        warn(
            f"{len(repeated)} of the panel's genes share a name with another gene, first "
            f"{repeated[0]!r}, so the names in adata.uns[{key_added!r}] are ambiguous. Call "
            "var_names_make_unique() and select again."
        )


def _ranks_in_var(var_rows: np.ndarray, n_vars: int) -> np.ndarray:
    """Return the rank of each row of `var`, given the rows best first. The rest get NaN."""
    ranks = np.full(n_vars, np.nan)
    places = np.flatnonzero(var_rows != NOT_IN_VAR)
    ranks[var_rows[places]] = places + 1
    return ranks


def _check_takes_batches(selector: Any, batch_key: str) -> None:
    if not takes_confounders(selector):
        raise OptionError(
            Option("batch_key", batch_key),
            f" needs a selector that takes confounders, and this {type(selector).__name__} does "
            "not. Use the default, or QPFS or MRMR with ",
            Option("measure", "signed_correlation"),
            ".",
        )


def _check_takes_weights(selector: Any) -> None:
    """Raise for another library's selector, which would count a repeated cell as new evidence."""
    if not isinstance(selector, BaseSelector):
        raise OptionError(
            Option("class_weight", "balanced"),
            f" repeats cells, so {type(selector).__name__} would select far too many genes. Pass ",
            Option("n_genes"),
            ".",
        )


def _rank_genes(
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
