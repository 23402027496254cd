"""The .h5 files of 10x Genomics, and choosing the genes of any 10x matrix.

Cell Ranger writes a group named `matrix` or, before version 3, a group for each genome. Its folders
hold Matrix Market files, which `mtx` reads.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from gpufs._utils.names import find, listing
from gpufs.io.cells import as_text
from gpufs.io.contents import FileContents, ReadRequest
from gpufs.io.formats.h5ad import HDF5_SIGNATURE, count_bytes, open_hdf5
from gpufs.io.source import SourceFile

# The names that scanpy gives these columns of `var`.
IDS = "gene_ids"
SYMBOLS = "gene_symbols"
TYPES = "feature_types"

_GENES = "Gene Expression"

_PARTS = {"barcodes", "data", "indices", "indptr", "shape"}
_FEATURES = {
    IDS: "features/id",
    SYMBOLS: "features/name",
    TYPES: "features/feature_type",
    "genome": "features/genome",
}
_FEATURES_OF_A_GENOME = {IDS: "genes", SYMBOLS: "gene_names"}


def with_genes(contents: FileContents, request: ReadRequest) -> FileContents:
    """Leave out the features that are no genes, and name the rest by symbol or by `id_column`."""
    X = contents.X
    features = dict(contents.feature_annotations)
    types = features.get(TYPES, [])
    others = Counter(kind for kind in types if kind != _GENES)
    shown = ", ".join(f"{n:,} of {kind[:60]!r}" for kind, n in others.most_common(8))
    if others and _GENES in types:
        is_gene = [kind == _GENES for kind in types]
        X = X[:, np.flatnonzero(is_gene)]
        features = {name: list(compress(cells, is_gene)) for name, cells in features.items()}
        request.notes.append(
            f"Left out the features that are not {_GENES!r}, as scanpy does: {shown}."
        )
    elif others:
        request.notes.append(f"No feature is {_GENES!r}, so all are read: {shown}.")

    if IDS in features:
        pairs = zip(features[SYMBOLS], features[IDS], strict=True)
        features[SYMBOLS] = [symbol or gene_id for symbol, gene_id in pairs]
    columns = list(features)
    chosen = find(request.id_column, columns)
    names = features.pop(columns[chosen[0]] if chosen else SYMBOLS)
    return replace(
        contents, X=X, feature_names=names, feature_annotations=features, other_columns=columns
    )


def is_tenx_h5(source: SourceFile) -> bool:
    if source.suffix == ".h5ad" or not source.head.startswith(HDF5_SIGNATURE):
        return False
    with open_hdf5(source, "Reading .h5") as file:
        return bool(_find_matrices(file))


def read_tenx_h5(source: SourceFile, request: ReadRequest) -> FileContents:
    request.expect_features_in("columns", "A 10x .h5 file")
    with open_hdf5(source, "Reading .h5") as file:
        matrices = _find_matrices(file)
        groups = list(matrices.values())
        request.limit.check(sum(map(_count_matrix_bytes, groups)))
        barcodes = _texts(groups[0]["barcodes"])
        if any(_texts(group["barcodes"]) != barcodes for group in groups[1:]):
            raise ValueError(
                f"its genomes, {listing(list(matrices))}, have different cells. Name the folder of "
                "one, which Cell Ranger writes beside this file."
            )
        blocks = [_read_matrix(group) for group in groups]
        features: dict[str, list[str]] = {}
        for genome, group in matrices.items():
            for name, cells in _read_features(group, genome).items():
                features.setdefault(name, []).extend(cells)
    contents = FileContents(
        X=blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr"),
        feature_names=features[SYMBOLS],
        sample_ids=barcodes,
        feature_annotations=dict(features),
    )
    return with_genes(contents, request)


def _find_matrices(file: Any) -> dict[str, Any]:
    groups = {name: node for name, node in file.items() if hasattr(node, "keys")}
    matrices = {name: group for name, group in groups.items() if _PARTS.issubset(group)}
    return {"matrix": matrices["matrix"]} if "matrix" in matrices else matrices


def _feature_lists(group: Any) -> dict[str, Any]:
    """Return the datasets that describe the features."""
    paths = _FEATURES if "features" in group else _FEATURES_OF_A_GENOME
    if paths[SYMBOLS] not in group:
        raise ValueError(f"its group {group.name!r} lacks the names of its features.")
    return {name: group[path] for name, path in paths.items() if path in group}


def _index_dtype(group: Any) -> np.dtype:
    """Return the narrowest type for the indices, which Cell Ranger writes in 64 bits."""
    return np.dtype(np.int32 if group["data"].size < 2**31 else np.int64)


def _count_matrix_bytes(group: Any) -> int:
    nodes = [group["data"], group["barcodes"], group["shape"], *_feature_lists(group).values()]
    n_indices = group["indices"].size + group["indptr"].size
    return sum(map(count_bytes, nodes)) + n_indices * _index_dtype(group).itemsize


def _read_matrix(group: Any) -> Any:
    """Return cells by features. The file's compressed columns are its compressed rows."""
    n_features, n_cells = group["shape"][:].tolist()
    lengths = [(group["barcodes"], n_cells)]
    lengths += [(node, n_features) for node in _feature_lists(group).values()]
    for node, length in lengths:
        if node.shape != (length,):
            raise ValueError(
                f"its matrix has {n_features:,} features and {n_cells:,} cells, but "
                f"{node.name!r} has {node.size:,} entries."
            )
    indices, starts = (group[name].astype(_index_dtype(group))[:] for name in ("indices", "indptr"))
    X = sparse.csr_array((group["data"][:], indices, starts), shape=(n_cells, n_features))
    X.check_format()  # before any routine follows its indices
    X.sum_duplicates()  # which also sorts each cell's genes, in place
    return X


def _read_features(group: Any, genome: str) -> dict[str, Sequence[str]]:
    features = {name: _texts(node) for name, node in _feature_lists(group).items()}
    if "features" not in group:
        features["genome"] = [genome] * len(features[SYMBOLS])
    return features


def _texts(dataset: Any) -> Sequence[str]:
    return [as_text(value) for value in dataset[:].tolist()]
