"""The features of a 10x Genomics matrix, in a folder or an .h5 file alike."""

from collections import Counter
from dataclasses import replace
from itertools import compress

import numpy as np

from gpufs._utils.names import find
from gpufs.io.contents import Contents, Request

# The names that scanpy gives these columns of `var`.
IDS = "gene_ids"
SYMBOLS = "gene_symbols"
TYPES = "feature_types"

_GENES = "Gene Expression"


def with_genes(contents: Contents, request: Request) -> Contents:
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
