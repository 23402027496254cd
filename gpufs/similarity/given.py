"""Q and s as the user supplies them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from gpufs._utils.arrays import chunks
from gpufs.backends.host import is_cupy
from gpufs.backends.interface import Array, Backend
from gpufs.similarity.copies import find_copies, fingerprint

_ASYMMETRY = 1e-6  # relative to Q's largest entry; float32 rounding stays below it


class GivenSimilarity:
    """A Similarity over a batch of matrices. Either of Q and s may be shared by the batch."""

    def __init__(self, backend: Backend, Q: Any, s: Any) -> None:
        xp = backend.xp
        Q = _as_batch(backend, "Q", Q, n_axes=2)
        s = _as_batch(backend, "s", s, n_axes=1).astype(np.float64)
        n_features = s.shape[1]
        if Q.shape[1:] != (n_features, n_features):
            raise ValueError(
                f"Q must be {n_features} × {n_features}, to match the {n_features} entries of s; "
                f"got {Q.shape[1]} × {Q.shape[2]}."
            )
        if len(Q) != len(s) and 1 not in (len(Q), len(s)):
            raise ValueError(f"The batch has {len(Q)} matrices Q, but {len(s)} vectors s.")
        n_problems = max(len(Q), len(s))
        shape = (n_problems, n_features)

        self.backend = backend
        self._Q = Q
        self._matrix_of = xp.arange(n_problems) % len(Q)  # for each problem
        self.relevance = xp.ascontiguousarray(xp.broadcast_to(s, shape))
        self.n_rows = np.ones(n_problems, np.intp)
        features = xp.arange(n_features)
        self.diagonal = Q[self._matrix_of[:, None], features, features].astype(np.float64)

        names = [f"Q[{k}]" for k in range(len(Q))] if len(Q) > 1 else ["Q"]
        scanned = [_scan_rows(backend, Q[k], name) for k, name in enumerate(names)]
        keys, nonzero = (np.broadcast_to(field, shape) for field in zip(*scanned, strict=True))
        relevance = backend.to_host(self.relevance)
        self.varies = nonzero | (relevance != 0)
        is_empty = ~self.varies.any(axis=1)
        if is_empty.any():
            raise ValueError(
                f"Q and s are all zero in problem {is_empty.argmax()}; there is nothing to select."
            )
        self.copy_of = np.array(
            [find_copies([keys[k], relevance[k]], self.varies[k]) for k in range(n_problems)]
        )
        self.alike_to = self.copy_of  # Q and s are all that is known of the features

    def rows(self, features: Array) -> Array:
        return self.backend.xp.ascontiguousarray(self._Q[self._matrix_of[:, None], features])

    def block(self, features: Array) -> Array:
        block = self.backend.xp.empty((*features.shape, features.shape[1]))
        for rows, band in self._bands(features):
            block[:, rows] = band
        return block

    def block_sums(self, groups: Array) -> np.ndarray:
        total = self.backend.xp.zeros(len(groups))
        for k in range(groups.shape[1]):
            for _, band in self._bands(groups[:, k]):
                total += band.sum(axis=(1, 2), dtype=np.float64)
        return self.backend.to_host(total)

    def _bands(self, features: Array) -> Iterator[tuple[slice, Array]]:
        """Yield Q among `features` (problems, k), a band of rows at a time."""
        matrices = self._matrix_of[:, None, None]
        for rows in chunks(features.shape[1], 8 * features.size, self.backend.TILE_BYTES):
            yield rows, self._Q[matrices, features[:, rows, None], features[:, None]]


def _as_batch(backend: Backend, name: str, array: Any, n_axes: int) -> Array:
    """Validate Q or s, and return it on the device with a leading axis for the batch."""
    if sparse.issparse(array):
        raise ValueError(f"{name} must be dense; got a sparse matrix. Pass {name}.toarray().")
    array = array if is_cupy(array) else np.asarray(array)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers; got dtype {array.dtype}.")
    if array.ndim not in (n_axes, n_axes + 1) or array.size == 0:
        raise ValueError(
            f"{name} must be {n_axes}-D, or {n_axes + 1}-D for a batch, and not empty; "
            f"got shape {array.shape}."
        )
    if array.dtype != np.float32:
        array = array.astype(np.float64, copy=False)
    array = backend.to_device(array)
    if not (backend.xp.isfinite(array.min()) and backend.xp.isfinite(array.max())):
        place = np.argwhere(backend.to_host(~backend.xp.isfinite(array)))[0].tolist()
        raise ValueError(f"{name}{place} is NaN or infinite; every entry must be finite.")
    return array if array.ndim > n_axes else array[None]


def _scan_rows(backend: Backend, Q: Array, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the fingerprints of Q's rows and which are not zero, or raise if Q is asymmetric."""
    xp = backend.xp
    keys = []
    nonzero = []
    limit = _ASYMMETRY * max(float(Q.max()), -float(Q.min()))
    for part in chunks(len(Q), 32 * len(Q), backend.TILE_BYTES):
        rows = Q[part].astype(np.float64) + 0.0  # the sum turns −0.0 into 0.0
        skewed = xp.abs(rows - Q[:, part].T) > limit
        if skewed.any():
            i, j = np.argwhere(backend.to_host(skewed))[0] + (part.start, 0)
            raise ValueError(
                f"Q must be symmetric, but {name}[{i}, {j}] is {float(Q[i, j]):.7g} and "
                f"{name}[{j}, {i}] is {float(Q[j, i]):.7g}. (Q + Q.T) / 2 has the same optimum."
            )
        keys.append(backend.to_host(fingerprint(xp, rows.view(np.uint64), axis=1)))
        nonzero.append(backend.to_host(rows.any(axis=1)))
    return np.concatenate(keys), np.concatenate(nonzero)
