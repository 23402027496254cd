"""Finding features that are copies of one another, from keys that copies share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gpufs.backends.interface import Array


def find_copies(keys: Iterable[np.ndarray], varies: np.ndarray, tolerance: float = 0) -> np.ndarray:
    """Return the lowest index of each feature's group, or −1 if it is that index or a constant.

    Features are in one group if they agree on every key (features,) to within `tolerance`.
    """
    members = np.flatnonzero(varies)
    group = np.zeros(len(members), np.intp)
    for key in keys:
        order = np.argsort(key[members])
        order = order[np.argsort(group[order], kind="stable")]
        members, group = members[order], group[order]
        starts = np.ones(len(members), bool)
        starts[1:] = (np.diff(group) != 0) | (np.diff(key[members]) > tolerance)
        group = np.cumsum(starts)
        shared = np.bincount(group)[group] > 1
        members, group = members[shared], group[shared]

    lowest = np.full(len(varies) + 1, len(varies))
    np.minimum.at(lowest, group, members)
    copy_of = np.full(len(varies), -1)
    copy_of[members] = np.where(lowest[group] < members, lowest[group], -1)
    return copy_of


def fingerprint(xp: Any, words: Array, axis: int) -> Array:
    """Hash uint64 sequences along `axis` to 64 bits.

    Two different features among a million share a fingerprint about once in 30 million data sets.
    """
    position = xp.arange(1, words.shape[axis] + 1, dtype=np.uint64)
    salt = scramble(position).reshape(-1, *(1,) * (words.ndim - axis - 1))
    return scramble(words ^ salt).sum(axis=axis)


def scramble(words: Array) -> Array:
    """Mix the bits of each uint64, one to one, with the constants of SplitMix64."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))
