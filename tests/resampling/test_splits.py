"""The folds that a number stands for."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import StratifiedKFold

from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes
from gpufs.resampling.splits import Folds


@pytest.mark.parametrize("seed", [None, *range(10)])
def test_they_are_scikit_learns_stratified_folds(seed):
    rng = np.random.default_rng(seed or 0)
    y = rng.permutation(np.repeat(range(4), [12, *rng.integers(1, 9, 3)]))
    n_folds = int(rng.integers(2, 8))
    found = Folds(n_folds, seed, is_lenient=True).split(Samples(Classes(y, np.arange(4))))
    expected = StratifiedKFold(n_folds, shuffle=seed is not None, random_state=seed).split(y, y)
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours[0], theirs[0])
        assert_array_equal(ours[1], theirs[1])
