"""θ: checking the user's values, and the automatic one, q̄ / (q̄ + s̄)."""

from typing import Any, TypeAlias

import numpy as np

from gpufs._utils.options import bad_value
from gpufs.backends.host import to_host
from gpufs.similarity.interface import Similarity

Thetas: TypeAlias = np.ndarray | str  # (folds, thetas), or "auto" or "sampled"

# The exact mean of Q costs features² × samples. Fewer samples than these save little, since a pair
# has a cost of its own.
EXACT_UP_TO = 25_000  # features, with up to so many samples
_FEW_SAMPLES = 256
_SAMPLED_ABOVE = 2_048  # features; with fewer, a sample would be rough and would save little
_BLOCK = 256


def check_thetas(name: str, thetas: Any, n_folds: int) -> Thetas:
    """Return (folds, thetas), or the name of a rule. A 2-D input gives each fold its own values."""
    if isinstance(thetas, str) and thetas in ("auto", "sampled"):
        return thetas
    values = np.asarray(to_host(thetas))
    if values.dtype.kind not in "iuf" or values.size == 0:
        raise bad_value(name, "'sampled', 'auto' or numbers from 0 to 1", thetas)
    is_allowed = (values >= 0) & (values <= 1)
    if not is_allowed.all():
        raise bad_value(name, "from 0 to 1", values[~is_allowed][0].item())
    values = np.atleast_2d(values).astype(np.float64)
    if values.ndim > 2 or len(values) not in (1, n_folds):
        raise ValueError(
            f"{name} must be a number, a list, or one row for each of the {n_folds} problems; "
            f"got shape {values.shape}."
        )
    return np.broadcast_to(values, (n_folds, values.shape[1]))


def automatic_theta(similarity: Similarity, rule: str, seed: int) -> np.ndarray:
    """Return q̄ / (q̄ + s̄) for each fold, with both means over the features that vary."""
    n_varying = similarity.varies.sum(axis=1)
    most_exact = EXACT_UP_TO * np.sqrt(np.minimum(_FEW_SAMPLES / similarity.n_rows, 1))
    exact = n_varying <= np.maximum(most_exact if rule == "auto" else 0, _SAMPLED_ABOVE)
    redundancy = np.zeros(len(exact))
    if exact.any():
        varying = np.argsort(~similarity.varies, axis=1, kind="stable")[:, : n_varying[exact].max()]
        sums = similarity.block_sums(similarity.backend.to_device(varying[:, None]))
        redundancy = sums / n_varying**2
    if not exact.all():
        redundancy = np.where(exact, redundancy, _estimate_mean(similarity, seed))
    relevance = similarity.backend.to_host(similarity.relevance).sum(axis=1) / n_varying
    if not ((redundancy >= 0) & (relevance >= 0) & (redundancy + relevance > 0)).all():
        raise ValueError(f"theta={rule!r} needs Q and s with positive means. Give theta a value.")
    return redundancy / (redundancy + relevance)


def _estimate_mean(similarity: Similarity, seed: int) -> np.ndarray:
    """Estimate each fold's q̄ from the diagonal blocks of Q, after shuffling the features."""
    varies = similarity.varies
    diagonal = similarity.backend.to_host(similarity.diagonal)
    n_folds, n_features = varies.shape
    shuffled = np.random.default_rng(seed).permutation(n_features)
    varying_first = shuffled[np.argsort(~varies[:, shuffled], axis=1, kind="stable")]
    sampled = varying_first[:, : n_features // _BLOCK * _BLOCK]

    groups = similarity.backend.to_device(sampled.reshape(n_folds, -1, _BLOCK))
    sums = similarity.block_sums(groups) - np.take_along_axis(diagonal, sampled, 1).sum(axis=1)
    sizes = np.take_along_axis(varies, sampled, 1).reshape(groups.shape).sum(axis=2)
    off_diagonal = sums / np.maximum((sizes * (sizes - 1)).sum(axis=1), 1)
    n_varying = varies.sum(axis=1)
    return (diagonal.sum(axis=1) + n_varying * (n_varying - 1) * off_diagonal) / n_varying**2
