"""Q and s as the user supplies them."""

from typing import Any

import numpy as np
from scipy import sparse

from gpufs.backends.host import is_cupy
from gpufs.backends.interface import Array, Backend
from gpufs.folds import chunks
from gpufs.similarity.copies import find_copies, fingerprint

_ASYMMETRY = 1e-6  # relative to Q's largest entry; float32 rounding stays below it


class Given:
    """A Similarity over a batch of matrices. Either of Q and s may be shared by the batch."""

    def __init__(self, backend: Backend, Q: Any, s: Any) -> None:
        xp = backend.xp
        Q, s = _as_batch(backend, "Q", Q, 2), _as_batch(backend, "s", s, 1).astype(np.float64)
        n_features = s.shape[1]
        if Q.shape[1:] != (n_features, n_features):
            raise ValueError(
                f"Q must be {n_features} × {n_features}, to match the {n_features} entries of s; "
                f"got {Q.shape[1]} × {Q.shape[2]}."
            )
        if len(Q) != len(s) and 1 not in (len(Q), len(s)):
            raise ValueError(f"The batch has {len(Q)} matrices Q, but {len(s)} vectors s.")
        shape = (max(len(Q), len(s)), n_features)

        self.backend, self._Q = backend, Q
        self._which = xp.arange(shape[0]) % len(Q)  # each problem's matrix
        self.relevance = xp.ascontiguousarray(xp.broadcast_to(s, shape))
        every = xp.arange(n_features)
        self.diagonal = Q[self._which[:, None], every, every].astype(np.float64)

        scanned = [_scan(backend, matrix, k if len(Q) > 1 else None) for k, matrix in enumerate(Q)]
        keys, nonzero = (np.broadcast_to(field, shape) for field in zip(*scanned, strict=True))
        relevance = backend.to_host(self.relevance)
        self.varies = nonzero | (relevance != 0)
        for problem in np.flatnonzero(~self.varies.any(axis=1)):
            raise ValueError(
                f"Q and s are all zero in problem {problem}; there is nothing to select."
            )
        self.copy_of = np.array(
            [find_copies([keys[k], relevance[k]], self.varies[k]) for k in range(shape[0])]
        )

    def rows(self, features: Array) -> Array:
        return self.backend.xp.ascontiguousarray(self._Q[self._which[:, None], features])

    def block(self, features: Array) -> Array:
        block = self._Q[self._which[:, None, None], features[:, :, None], features[:, None]]
        return self.backend.xp.ascontiguousarray(block, dtype=np.float64)

    def block_sums(self, groups: Array) -> np.ndarray:
        total = self.backend.xp.zeros(len(groups))
        width = groups.shape[2]
        for group in (groups[:, k] for k in range(groups.shape[1])):
            for part in chunks(width, 8 * len(groups) * width, self.backend.TILE_BYTES):
                block = self._Q[self._which[:, None, None], group[:, part, None], group[:, None]]
                total += block.sum(axis=(1, 2), dtype=np.float64)
        return self.backend.to_host(total)


def _as_batch(backend: Backend, name: str, array: Any, n_axes: int) -> Array:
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
    array = backend.to_device(
        array if array.dtype == np.float32 else array.astype(float, copy=False)
    )
    if not (backend.xp.isfinite(array.min()) and backend.xp.isfinite(array.max())):
        place = np.argwhere(backend.to_host(~backend.xp.isfinite(array)))[0].tolist()
        raise ValueError(f"{name}{place} is NaN or infinite; every entry must be finite.")
    return array if array.ndim > n_axes else array[None]


def _scan(backend: Backend, Q: Array, number: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Check that Q is symmetric. Return its rows' fingerprints, and which rows are not zero."""
    xp, keys, nonzero = backend.xp, [], []
    limit = _ASYMMETRY * max(float(Q.max()), -float(Q.min()))
    for part in chunks(len(Q), 32 * len(Q), backend.TILE_BYTES):
        rows = Q[part].astype(np.float64) + 0.0  # the sum turns −0.0 into 0.0
        skewed = xp.abs(rows - Q[:, part].T) > limit
        if skewed.any():
            i, j = np.argwhere(backend.to_host(skewed))[0] + (part.start, 0)
            name = "Q" if number is None else f"Q[{number}]"
            raise ValueError(
                f"Q must be symmetric, but {name}[{i}, {j}] is {float(Q[i, j]):.7g} and "
                f"{name}[{j}, {i}] is {float(Q[j, i]):.7g}. (Q + Q.T) / 2 has the same optimum."
            )
        keys.append(backend.to_host(fingerprint(xp, rows.view(np.uint64), axis=1)))
        nonzero.append(backend.to_host(rows.any(axis=1)))
    return np.concatenate(keys), np.concatenate(nonzero)
