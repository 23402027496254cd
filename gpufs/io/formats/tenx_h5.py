"""Cell Ranger's .h5 files: a group named `matrix` or, before version 3, a group for each genome."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse

from gpufs._utils.extras import optional
from gpufs._utils.names import listing
from gpufs.io.cells import as_text
from gpufs.io.contents import Contents, Request
from gpufs.io.formats.hdf5 import SIGNATURE, count_bytes
from gpufs.io.formats.tenx import IDS, SYMBOLS, TYPES, with_genes
from gpufs.io.source import Source

_PARTS = {"barcodes", "data", "indices", "indptr", "shape"}
_FEATURES = {
    IDS: "features/id",
    SYMBOLS: "features/name",
    TYPES: "features/feature_type",
    "genome": "features/genome",
}
_FEATURES_OF_A_GENOME = {IDS: "genes", SYMBOLS: "gene_names"}


def matches(source: Source) -> bool:
    if source.suffix == ".h5ad" or not source.head.startswith(SIGNATURE):
        return False
    with _open(source) as file:
        return bool(_find_matrices(file))


def read(source: Source, request: Request) -> Contents:
    request.expect_features_in("columns", "A 10x .h5 file")
    with _open(source) as file:
        matrices = _find_matrices(file)
        groups = list(matrices.values())
        request.limit.check(sum(map(_count_bytes, groups)))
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
    contents = Contents(
        X=blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, format="csr"),
        feature_names=features[SYMBOLS],
        sample_ids=barcodes,
        feature_annotations=dict(features),
    )
    return with_genes(contents, request)


@contextmanager
def _open(source: Source) -> Iterator[Any]:
    h5py = optional("h5py", "Reading .h5", "h5ad")
    with source.unpacked_path() as path, h5py.File(path, "r") as file:
        yield file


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


def _count_bytes(group: Any) -> int:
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
