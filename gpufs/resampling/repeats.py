"""Repeating a cross-validation: with other folds, or with permuted labels."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from gpufs._utils.errors import Option, OptionError
from gpufs.inputs.samples import Samples
from gpufs.resampling.folds import Resampling
from gpufs.resampling.splits import Split, as_splitter


def repeated_splitters(
    cv: Any, samples: Samples, n_repeats: int, rng: np.random.RandomState
) -> list[Any]:
    """Return a splitter for each repeat. The first is `cv`, and the others shuffle anew."""
    if isinstance(cv, Integral) and not isinstance(cv, bool) and int(cv) < 2:
        raise OptionError(Option("cv"), f" must be at least 2 folds; got {cv}.")
    first = as_splitter(cv, samples)
    if n_repeats > 1 and not hasattr(first, "random_state"):
        raise OptionError(
            Option("n_repeats"),
            " needs a cv that can shuffle: a number of folds, or a splitter with a random_state.",
        )
    splitters = [first]
    for _ in range(n_repeats - 1):
        splitter = copy(first)
        splitter.random_state = rng.randint(2**31 - 1)
        if hasattr(splitter, "shuffle"):
            splitter.shuffle = True
        splitters.append(splitter)
    return splitters


def fold_of_each_row(splits: Sequence[Split], n_samples: int) -> np.ndarray | None:
    """Return the fold that tests each row, or None unless every row is tested exactly once."""
    tested = np.concatenate([test for _, test in splits])
    if len(tested) != n_samples or len(np.unique(tested)) != n_samples:
        return None
    folds = np.empty(n_samples, np.intp)
    folds[tested] = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    return folds


def permuted(
    data: Resampling, splitter: Any, n_permutations: int, rng: np.random.RandomState
) -> tuple[Resampling, np.ndarray]:
    """Return the folds of all the permutations, and the number of the permutation of each.

    Stratified folds depend on the labels. So that the permuted studies are like the true one, labels
    move only within a fold's test rows, which leaves the same folds stratified. Where that leaves
    too little to move, as in leave-one-out, they move freely and `splitter` splits again.
    """
    samples = data.samples
    units = _Units(samples)
    one_block = np.zeros(len(samples), np.intp)
    is_stratified = samples.target.strata is not None
    blocks = fold_of_each_row(data.splits, len(samples)) if is_stratified else one_block
    if blocks is not None and units.can_move_within(blocks):
        permutations = [units.draw(blocks, rng) for _ in range(n_permutations)]
        # The permutations of one split are neighbours, since they share its bins.
        folds = [(split, k) for split in data.splits for k in range(n_permutations)]
    else:
        permutations = [units.draw(one_block, rng) for _ in range(n_permutations)]
        folds = []
        for k, rows in enumerate(permutations):
            relabeled = replace(samples, target=samples.target.take(rows))
            again = Resampling.split(splitter, data.matrix, relabeled).for_scoring()
            folds += [(split, k) for split in again.splits]
    numbers = np.array([k for _, k in folds])
    splits = tuple(split for split, _ in folds)
    return replace(
        data, splits=splits, permutations=tuple(permutations[k] for k in numbers)
    ), numbers


class _Units:
    """What a permutation moves: rows, or groups of rows.

    If every group has one label, groups exchange labels. Otherwise, as with a tumour and a normal
    sample of each patient, groups of one size exchange theirs, which are then shuffled within each.
    """

    def __init__(self, samples: Samples) -> None:
        groups = np.arange(len(samples)) if samples.groups is None else samples.groups
        _, self._first_rows, self._unit_of_row, self._sizes = np.unique(
            groups, return_index=True, return_inverse=True, return_counts=True
        )
        self._labels = np.unique(samples.target.labels, return_inverse=True)[1]
        of_first_row = self._labels[self._first_rows][self._unit_of_row]
        self._has_one_label_each = bool((of_first_row == self._labels).all())

    def can_move_within(self, blocks: np.ndarray) -> bool:
        """Tell whether each unit lies in one block, and most lie in a block of mixed labels."""
        if (blocks[self._first_rows][self._unit_of_row] != blocks).any():
            return False
        n_labels = np.bincount(np.unique([blocks, self._labels], axis=1)[0])
        return bool(np.mean(n_labels[blocks] > 1) > 0.5)

    def draw(self, blocks: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        """Return for each row the row whose label it takes, from the same block."""
        kinds = blocks[self._first_rows]
        if not self._has_one_label_each:
            kinds = kinds * (self._sizes.max() + 1) + self._sizes
        partner = np.empty(len(kinds), np.intp)
        partner[np.argsort(kinds, kind="stable")] = np.lexsort((rng.random(len(kinds)), kinds))
        partner_of_row = partner[self._unit_of_row]
        if self._has_one_label_each:
            return self._first_rows[partner_of_row]
        sources = np.empty(len(blocks), np.intp)
        sources[np.argsort(partner_of_row, kind="stable")] = np.lexsort(
            (rng.random(len(blocks)), self._unit_of_row)
        )
        return sources
