"""The folds of repeats, and the labels of permutations."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn.model_selection import KFold, LeaveOneGroupOut, LeaveOneOut, StratifiedKFold

from gpufs.inputs.matrix import Matrix
from gpufs.inputs.samples import Samples
from gpufs.inputs.target_checks import check_target
from gpufs.resampling.folds import Resampling
from gpufs.resampling.permutations import permuted
from gpufs.resampling.splits import as_splitter, fold_of_each_row, repeated_splitters
from tests import problems


def samples_of(y, groups=None):
    return Samples(check_target(y, len(y), "auto"), groups)


def studies(y, groups=None, cv=4, n_permutations=20):
    """Return each permutation's source rows and splits, and the true splits."""
    samples = samples_of(y, groups)
    splitter = as_splitter(cv)
    data = Resampling.split(splitter, Matrix(np.zeros((len(y), 1))), samples)
    drawn, numbers = permuted(data, splitter, n_permutations, np.random.RandomState(0))
    found = []
    for number in range(n_permutations):
        folds = np.flatnonzero(numbers == number)
        assert all((drawn.permutations[f] == drawn.permutations[folds[0]]).all() for f in folds)
        found.append((drawn.permutations[folds[0]], [drawn.splits[fold] for fold in folds]))
    return found, data.splits


def test_the_first_repeat_is_the_users_splitter_and_it_is_left_alone():
    cv = StratifiedKFold(3)
    first, *others = repeated_splitters(cv, 3, np.random.RandomState(0))
    assert first is cv
    assert (cv.shuffle, cv.random_state) == (False, None)
    assert all(each.shuffle and each.n_splits == 3 for each in others)
    assert others[0].random_state != others[1].random_state


def test_rows_have_a_fold_only_if_each_is_tested_once():
    splits = list(KFold(3).split(np.arange(6)))
    assert fold_of_each_row(splits, 6).tolist() == [0, 0, 1, 1, 2, 2]
    assert fold_of_each_row(splits[:2], 6) is None
    assert fold_of_each_row([*splits[:2], splits[0]], 6) is None


def test_labels_move_within_stratified_folds():
    found, true_splits = studies(np.arange(40) % 3)
    assert len({tuple(rows) for rows, _ in found}) == 20
    for rows, splits in found:
        for (_, test), (_, true_test) in zip(splits, true_splits, strict=True):
            assert_array_equal(test, true_test)
            assert_array_equal(np.sort(rows[test]), test)


@pytest.mark.parametrize("cv", [3, LeaveOneOut()], ids=["a small study", "leave-one-out"])
def test_where_little_could_move_every_arrangement_is_as_likely(cv):
    y = np.arange(6) % 2
    found, _ = studies(y, cv=cv, n_permutations=300)
    counts = Counter(tuple(y[rows]) for rows, _ in found)
    assert len(counts) == 20
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


def test_labels_that_move_freely_are_stratified_again():
    y = np.arange(8) % 2
    for rows, splits in studies(y)[0]:
        assert [sorted(y[rows][test]) for _, test in splits] == [[0, 1]] * 4


def test_a_permutation_never_leaves_one_class_to_train_on():
    y = np.array([1, 0, 0, 0, 1, 0, 0, 0])
    for rows, splits in studies(y, cv=list(KFold(2).split(y)))[0]:
        assert [y[rows][train].sum() for train, _ in splits] == [1, 1]


@pytest.mark.parametrize("n_patients", [8, 32])
def test_patients_of_any_size_exchange_their_one_label(n_patients):
    sizes = 1 + np.arange(n_patients) % 5
    _, y, groups = problems.patients(0, sizes)
    first_rows = np.cumsum(sizes) - sizes
    found, _ = studies(y, groups)
    for rows, splits in found:
        assert_array_equal(y[rows], y[rows][first_rows][groups])
        assert sorted(groups[rows][first_rows]) == list(range(n_patients))
        assert not any(set(groups[train]) & set(groups[test]) for train, test in splits)
    assert any((sizes[groups[rows]] != sizes[groups]).any() for rows, _ in found)


def test_pairs_keep_one_sample_of_each_class_and_lone_samples_exchange_theirs():
    groups = np.concatenate([np.arange(24) // 2, np.arange(12, 20)])
    y = np.arange(32) % 2
    labels = np.array([y[rows] for rows, _ in studies(y, groups)[0]])
    assert (labels[:, :24].reshape(-1, 2).sum(axis=1) == 1).all()
    assert (labels[:, 24:].sum(axis=1) == 4).all()
    assert (labels.std(axis=0) > 0).all()


def test_sites_keep_their_own_labels():
    sites = np.repeat([0, 1, 2], [8, 10, 12])
    for rows, _ in studies(np.arange(30) % 2, sites, LeaveOneGroupOut())[0]:
        assert_array_equal(sites[rows], sites)
        assert sorted(rows) == list(range(30))


def test_measurements_move_across_folds():
    found, true_splits = studies(np.arange(20) / 7)
    fold = fold_of_each_row(true_splits, 20)
    for rows, _ in found:
        assert sorted(rows) == list(range(20))
        assert (fold[rows] != fold).any()
