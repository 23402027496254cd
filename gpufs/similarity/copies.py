"""Finding features that are copies of one another, from keys that copies share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpufs.backends.interface import Array

# Standardised columns with a correlation of ±1 have the same absolute projection on any direction.
# The tolerance admits a copy that was rescaled in float32; it corresponds to 1 − |r| near 1e-12.
N_PROJECTIONS = 6
PROJECTION_TOLERANCE = 2e-6


def random_directions(n_samples: int) -> np.ndarray:
    """Return the fixed directions that columns are projected on: (samples, N_PROJECTIONS)."""
    return np.random.default_rng(0).standard_normal((n_samples, N_PROJECTIONS))


def find_copies(keys: Iterable[np.ndarray], varies: np.ndarray, tolerance: float = 0) -> np.ndarray:
    """Return the lowest index of each feature's group, or −1 if it is that index or a constant.

    Features are in one group if they agree on every key (features,) to within `tolerance`.
    """
    members = np.flatnonzero(varies)
    group = np.zeros(len(members), np.intp)
    for key in keys:
        if len(members) == 0:
            break
        order = np.argsort(key[members])
        order = order[np.argsort(group[order], kind="stable")]
        members = members[order]
        starts_group = np.ones(len(members), bool)
        starts_group[1:] = (np.diff(group[order]) != 0) | (np.diff(key[members]) > tolerance)
        group = np.cumsum(starts_group)
        has_company = np.bincount(group)[group] > 1
        members = members[has_company]
        group = group[has_company]

    lowest = np.full(len(varies) + 1, len(varies))
    np.minimum.at(lowest, group, members)
    copy_of = np.full(len(varies), -1)
    copy_of[members] = np.where(lowest[group] < members, lowest[group], -1)
    return copy_of


def copies_of(features: tuple[int, ...], copy_of: np.ndarray) -> np.ndarray:
    """Mark `features` and all their copies in each fold: (folds, features)."""
    group = np.where(copy_of >= 0, copy_of, np.arange(copy_of.shape[1]))
    return np.array([np.isin(groups, groups[list(features)]) for groups in group])


def find_equal_keys(keys: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """Return the lowest index that has each feature's key, or −1: (folds, features).

    One sort of the keys alone finds the few features that share theirs, and most folds have none.
    """
    ascending = np.sort(keys, axis=1)
    repeats = ascending[:, 1:] == ascending[:, :-1]
    lowest = np.full(keys.shape, -1)
    for fold in np.flatnonzero(repeats.any(axis=1)):
        # NumPy 2.0's other method overflows on keys above 2⁶³.
        is_shared = np.isin(keys[fold], ascending[fold, 1:][repeats[fold]], kind="sort")
        lowest[fold] = find_copies([keys[fold]], varies[fold] & is_shared)
    return lowest


def fingerprint(xp: Any, words: Array, axis: int) -> Array:
    """Hash uint64 sequences along `axis` to 64 bits.

    Two different features among a million share a fingerprint about once in 30 million data sets.
    """
    position = xp.arange(1, words.shape[axis] + 1, dtype=np.uint64)
    n_later_axes = words.ndim - axis - 1
    salt = scramble(position).reshape(-1, *[1] * n_later_axes)
    return scramble(words ^ salt).sum(axis=axis)


def scramble(words: Array) -> Array:
    """Mix the bits of each uint64, one to one, with the constants of SplitMix64."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))
