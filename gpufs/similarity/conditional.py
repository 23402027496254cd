"""What two features share about the target: I(i; j) − I(i; j | y), which JMI and CMIM are made of.

It is negative where two features tell more together than apart. I(i; j | y) is the information
within each class, weighted by its share. The classes of all folds are packed as so many folds of
their own, with their fold's cuts, so one call serves them all. The levels of a binned target are
its classes.

Lists of levels are not split by class. There I(i; j | y) = I(i, y; j) − I(y; j), by the chain rule.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from gpufs._utils import memory
from gpufs._utils.arrays import chunks
from gpufs.backends.interface import Array, Backend, FoldRows, Planes
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes, Target
from gpufs.resampling.folds import fold_rows
from gpufs.similarity import planes
from gpufs.similarity.binning import Binning
from gpufs.similarity.information import MutualInformation, RelabeledInformation
from gpufs.similarity.levels import ListedLevels, PackedLevels, is_listed
from gpufs.similarity.sparse import bytes_of_rows

_IN_CACHE = 32  # bytes charged for each level of a block, so that its temporaries stay in cache


def bytes_per_feature(matrix: Matrix, target: Target, binning: Binning) -> int:
    """Bound the size of a feature's planes, and of its entry in a row, for one fold's classes."""
    if is_listed(matrix):
        return 24 + bytes_of_rows(matrix)
    n_classes, largest = max(binning.n_bins, 3), matrix.n_samples
    if isinstance(target, Classes):
        n_classes, largest = len(target.classes), int(target.sizes.max())
    return n_classes * (planes.bytes_of_planes(largest, binning.most_levels(matrix)) + 24)


def shared_information(
    information: MutualInformation | RelabeledInformation,
) -> Callable[[Array, Array | None], Array]:
    """Return a function that gives I(i; j) − I(i; j | y) for one feature i of each fold and all j.

    It serves as the `rows` of a `gpufs.greedy.Criterion`.
    """
    backend, levels = information.backend, information.levels
    labels = planes.levels_of_planes(backend, information.target_planes)[:, :, 0]
    if isinstance(levels, ListedLevels):
        return partial(_by_chain_rule, information, levels, labels)
    assert isinstance(levels, PackedLevels)
    classes, shares = _split_by_class(information, labels)
    of_classes = _planes_of_classes(backend, levels.planes, classes)
    return backend.shared_information(levels.planes, of_classes, backend.to_device(shares))


def _by_chain_rule(
    information: MutualInformation | RelabeledInformation,
    levels: ListedLevels,
    labels: np.ndarray,
    features: Array,
    floors: Array | None,
) -> Array:
    """Return I(i; j) − I(i; j | y) from lists of levels, for i in `features` and all j.

    `labels` is (folds, samples). Under permutations, those folds all share one fold of `levels`.
    """
    n_binned, n_levels, _ = levels.counts.shape
    labels = labels.reshape(n_binned, -1, labels.shape[1]).mT
    pairs = labels * n_levels + levels.levels_of(features.reshape(n_binned, -1))
    with_pairs = levels.information_with_levels(pairs).reshape(len(features), 1, -1)
    rows = information.rows(features)
    rows -= with_pairs - information.relevance[:, None]
    return rows


def _planes_of_classes(backend: Backend, of_folds: Planes, classes: FoldRows) -> Planes:
    """Pack the levels of the folds again, class by class, which is quicker than binning X again."""
    xp = backend.xp
    n_binned, n_levels, n_words, n_features = of_folds.bits.shape
    fold, sample = classes.rows // of_folds.n_samples % n_binned, classes.rows % of_folds.n_samples
    place = fold * 8 * n_words + sample // 8  # among the bytes of all the folds' masks
    bit = (1 << sample % 8).astype(np.uint8)[:, :, None]

    n_parts, n_rows = classes.rows.shape
    n_bytes = n_parts * n_features * planes.bytes_of_planes(n_rows, n_levels)
    if n_bytes > backend.BATCH_BYTES:
        what = f"Holding {n_features:,} features at {n_levels} levels in each class"
        remedy = "Use a sample of the rows, or fewer levels."
        memory.require(n_bytes, backend.free_bytes(), what, remedy)
    bits = xp.empty((n_parts, n_levels, -(-n_rows // 64), n_features), np.uint64)
    counts = xp.empty((n_parts, n_levels, n_features), np.int32)
    entropy = xp.empty((n_parts, n_features), np.int64)
    table = planes.entropy_table(backend, classes)
    for part in chunks(n_features, _IN_CACHE * classes.rows.size, backend.TILE_BYTES):
        levels = xp.zeros((n_parts, n_rows, part.stop - part.start), np.uint8)
        for level in range(1, n_levels):
            words = xp.ascontiguousarray(of_folds.bits[:, level, :, part])
            octets = words.view(np.uint8).reshape(*words.shape, 8).mT.reshape(-1, words.shape[2])
            is_set = (octets.take(place, axis=0) & bit) != 0
            levels += is_set.view(np.uint8) * np.uint8(level)
        bits[..., part], its_counts = backend.pack(levels, classes.sizes, n_levels)
        counts[..., part] = its_counts
        entropy[:, part] = planes.entropy_of(backend, its_counts, table)
    return Planes(bits=bits, counts=counts, entropy=entropy, table=table)


def _split_by_class(
    information: MutualInformation | RelabeledInformation, labels: np.ndarray
) -> tuple[FoldRows, np.ndarray]:
    """Return each class's places among all folds' padded rows, and its share (folds, classes)."""
    backend = information.backend
    n_folds, n_rows = labels.shape
    is_member = labels[:, None] == np.unique(labels)[:, None]
    is_member &= np.arange(n_rows) < information.n_rows[:, None, None]
    is_member = is_member[:, is_member.any(axis=(0, 2))]
    sizes = is_member.sum(axis=2)
    places = [
        fold * n_rows + np.flatnonzero(rows) if rows.any() else np.zeros(1, np.intp)  # no share
        for fold in range(n_folds)
        for rows in is_member[fold]
    ]
    return fold_rows(backend, places), sizes / sizes.sum(axis=1, keepdims=True)
