"""The fastest ways to do gpufs's work without it."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import entr


def information_by_matrix_products(levels: Any, xp: Any = np, tile: int = 512) -> Any:
    """Count cells by float32 products of indicators, in tiles, over one triangle of the matrix."""
    n_samples, n_features = levels.shape
    indicators = [(level == levels.T).astype(np.float32) for level in range(int(levels.max()) + 1)]
    table = xp.asarray(entr(np.arange(n_samples + 1) / n_samples).astype(np.float32))
    entropy: Any = sum(table[each.sum(axis=1).astype(np.intp)] for each in indicators)
    result = xp.empty((n_features, n_features), np.float32)
    for top in range(0, n_features, tile):
        for start in range(top, n_features, tile):
            rows, columns = slice(top, top + tile), slice(start, start + tile)
            part = entropy[rows, None] + entropy[columns]
            for left in indicators:
                for right in indicators:
                    part -= table.take((left[rows] @ right[columns].T).astype(np.intp))
            result[rows, columns], result[columns, rows] = part, part.T
    return result


def l1_objectives_by_linprog(X: np.ndarray, signs: np.ndarray, Cs: np.ndarray) -> np.ndarray:
    """Solve the paper's linear program afresh for each C."""
    n_samples, n_features = X.shape
    A = sparse.csc_array(signs[:, None] * X)
    rows = -sparse.hstack([A, -A, sparse.eye(n_samples), signs[:, None], -signs[:, None]]).tocsc()
    costs = (np.r_[np.ones(2 * n_features), np.full(n_samples, C), 0, 0] for C in Cs)
    return np.array([linprog(cost, rows, -np.ones(n_samples)).fun for cost in costs])
