"""The folds and the labels of a permutation test.

Stratified folds depend on the labels. So that the permuted studies are like the true one, labels
move only within a fold's test rows, which leaves the same folds stratified. Where that leaves too
little to move, as in leave-one-out or a very small study, they move freely and are split again.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from gpufs._utils.warnings import muted
from gpufs.inputs.samples import Samples
from gpufs.resampling.folds import Resampling
from gpufs.resampling.splits import Split, fold_of_each_row

# The true labels come up once in so many arrangements, which sets a floor under the p-value.
_LEAST_ARRANGEMENTS = 1000
_ARRANGEMENTS_PER_PERMUTATION = 10
_MOST_DRAWS = 1000  # in search of one permutation that can be split


def permuted(
    data: Resampling,
    splitter: Any,
    n_permutations: int,
    rng: np.random.RandomState,
    within: np.ndarray | None = None,
) -> tuple[Resampling, np.ndarray]:
    """Return the folds of all the permutations as one batch, and each fold's permutation number.

    `within` gives each row a block that its label may not leave. The permuted labels are then
    always split afresh.
    """
    units = _PermutationUnits(data.samples)
    blocks = _blocks(data, units, n_permutations) if within is None else None
    within = np.zeros(len(data.samples), np.intp) if within is None else within
    if blocks is not None:
        permutations = [units.draw(blocks, rng) for _ in range(n_permutations)]
        # The permutations of one split are neighbours, since they share its bins.
        folds = [(split, k) for split in data.splits for k in range(n_permutations)]
    else:
        permutations = []
        folds = []
        for k in range(n_permutations):
            rows, splits = _draw_and_split(data, units, within, splitter, rng)
            permutations.append(rows)
            folds += [(split, k) for split in splits]
    numbers = np.array([k for _, k in folds])
    all_folds = replace(
        data,
        splits=tuple(split for split, _ in folds),
        permutations=tuple(permutations[k] for k in numbers),
    )
    return all_folds, numbers


def permute_once(samples: Samples, blocks: np.ndarray, rng: np.random.RandomState) -> Samples:
    """Return the samples with their labels permuted within `blocks`, and groups moved as one."""
    return replace(
        samples, target=samples.target.take(_PermutationUnits(samples).draw(blocks, rng))
    )


class _PermutationUnits:
    """What a permutation moves: rows, or groups of rows.

    Groups that have one label exchange it. The others, such as a tumour and a normal sample of one
    patient, exchange theirs with others of their size, and shuffle them among their own rows.
    """

    def __init__(self, samples: Samples) -> None:
        groups = np.arange(len(samples)) if samples.groups is None else samples.groups
        _, self._first_rows, self._unit_of_row, self._sizes = np.unique(
            groups, return_index=True, return_inverse=True, return_counts=True
        )
        self._labels = np.unique(samples.target.labels, return_inverse=True)[1]
        differs = self._labels != self._labels[self._first_rows][self._unit_of_row]
        self._is_mixed = np.bincount(self._unit_of_row, differs) > 0

    def can_move_within(self, blocks: np.ndarray, n_arrangements: int) -> bool:
        """Tell whether the blocks hold whole units, and let most labels move, in so many ways."""
        if (blocks[self._first_rows][self._unit_of_row] != blocks).any():
            return False
        # A pool is a set of labels that are shuffled together: a block's, or a mixed unit's own.
        in_mixed = self._is_mixed[self._unit_of_row]
        pools = np.where(in_mixed, blocks.max() + 1 + self._unit_of_row, blocks)
        is_counted = in_mixed.copy()
        is_counted[self._first_rows] = True
        pairs = np.array([pools, self._labels])[:, is_counted]
        distinct, n_alike = np.unique(pairs, axis=1, return_counts=True)
        log_ways = gammaln(np.bincount(pairs[0]) + 1).sum() - gammaln(n_alike + 1).sum()
        can_change = np.bincount(distinct[0])[pools] > 1
        return bool(can_change.mean() > 0.5 and log_ways >= np.log(n_arrangements))

    def draw(self, blocks: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        """Return for each row the row whose label it takes, from the same block."""
        kinds = blocks[self._first_rows] * (self._sizes.max() + 1) + self._sizes * self._is_mixed
        partner = np.empty(len(kinds), np.intp)
        partner[np.argsort(kinds, kind="stable")] = np.lexsort((rng.random(len(kinds)), kinds))
        partner_of_row = partner[self._unit_of_row]
        sources = self._first_rows[partner_of_row]

        mixed = np.flatnonzero(self._is_mixed[self._unit_of_row])
        takers = mixed[np.argsort(partner_of_row[mixed], kind="stable")]
        sources[takers] = mixed[np.lexsort((rng.random(len(mixed)), self._unit_of_row[mixed]))]
        return sources


def _blocks(data: Resampling, units: _PermutationUnits, n_permutations: int) -> np.ndarray | None:
    """Return the block within which each row's label moves, or None if the folds cannot stay."""
    n_samples = len(data.samples)
    if data.target.strata is None:
        return np.zeros(n_samples, np.intp)
    blocks = fold_of_each_row(data.splits, n_samples)
    n_arrangements = max(_LEAST_ARRANGEMENTS, _ARRANGEMENTS_PER_PERMUTATION * n_permutations)
    if blocks is not None and units.can_move_within(blocks, n_arrangements):
        return blocks
    return None


def _draw_and_split(
    data: Resampling,
    units: _PermutationUnits,
    blocks: np.ndarray,
    splitter: Any,
    rng: np.random.RandomState,
) -> tuple[np.ndarray, tuple[Split, ...]]:
    """Permute within blocks, until the labels can be cross-validated as the true ones could."""
    for _ in range(_MOST_DRAWS):
        rows = units.draw(blocks, rng)
        relabeled = replace(data.samples, target=data.target.take(rows))
        try:
            with muted():  # the warnings of the true labels suffice
                splits = Resampling.split(splitter, data.matrix, relabeled).for_scoring().splits
            for train, _ in splits:
                _check_varies_in_a_block(relabeled.target.values[train], blocks[train])
            return rows, splits
        except ValueError as error:
            cause = error
    raise ValueError(f"The labels cannot be split by cv once they are permuted. {cause}")


def _check_varies_in_a_block(values: np.ndarray, blocks: np.ndarray) -> None:
    """Raise if the blocks determine the labels of some training rows, so nothing can be selected.

    That happens when the few rows that go against their batch all land in one fold.
    """
    _, first_rows, codes = np.unique(blocks, return_index=True, return_inverse=True)
    if (values == values[first_rows[codes]]).all():
        raise ValueError("The confounders determine them in the training rows of a fold.")
