import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

import gpufs
from gpufs.qpfs import theta as theta_module
from tests import naive, problems

MEASURES = ["mutual_info", "correlation"]


def assert_same_solutions(found, expected):
    assert_allclose(found.thetas, expected.thetas, atol=1e-13)
    assert_allclose(found.weights.toarray(), expected.weights.toarray(), atol=1e-10)
    assert_array_equal(found.order, expected.order)


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("thetas", ["auto", [0.0, 0.15, 0.6, 1.0]], ids=str)
def test_a_batch_equals_fits_on_each_folds_rows(backend, measure, thetas):
    X, y = problems.messy(0, 67, 150)
    X[:, 14] = np.arange(67) == 3  # constant in one fold only
    path = gpufs.qpfs_path(X, y, thetas, cv=3, measure=measure)
    for (fold, k), theta in np.ndenumerate(path.thetas):
        train = path.splits[fold][0]
        alone = gpufs.qpfs_path(
            X[train], y[train], "auto" if thetas == "auto" else theta, measure=measure
        )
        assert alone.thetas.item() == pytest.approx(theta, abs=1e-13)
        assert_allclose(path.weights.toarray()[fold, k], alone.weights.toarray()[0, 0], atol=1e-10)
        assert_array_equal(path.order[fold, k], alone.order[0, 0])


@pytest.mark.parametrize("binning", ["quantile", "uniform", "discrete"])
def test_cuts_are_fitted_on_the_training_rows_even_when_they_repeat(backend, binning):
    X, y = problems.messy(1)
    rng = np.random.default_rng(0)
    splits = [(rng.integers(60, size=size), []) for size in (40, 70)]
    path = gpufs.qpfs_path(X.round(), y, cv=splits, binning=binning)
    for fold, (train, _) in enumerate(splits):
        alone = gpufs.qpfs_path(X.round()[train], y[train], binning=binning)
        assert_array_equal(path.order[fold], alone.order[0])


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("memory_limit", [1, "150 kB", "1MiB"])
def test_the_memory_budget_changes_no_result(backend, measure, memory_limit):
    X, y = problems.messy(2, 50, 200)
    run = {"thetas": [0.1, 0.4, 0.8], "cv": 3, "measure": measure}
    found = gpufs.qpfs_path(X, y, memory_limit=memory_limit, **run)
    assert_same_solutions(found, gpufs.qpfs_path(X, y, **run))


def test_results_keep_their_axes_and_cannot_be_rebound():
    X, y = problems.study(0)
    path = gpufs.qpfs_path(X, y, depth=7)
    for name in ["thetas", "objective", "kkt_violation", "n_iter", "converged"]:
        assert getattr(path, name).shape == (1, 1)
    assert isinstance(path.weights, sparse.sparray)
    assert path.weights.shape == (1, 1, 40)
    assert_array_equal(path.order, gpufs.qpfs_path(X, y).order[..., :7])
    assert [side.tolist() for side in path.splits[0]] == [list(range(60)), []]
    with pytest.raises(dataclasses.FrozenInstanceError):
        path.order = None


def test_cv_means_what_it_does_in_scikit_learn():
    X, y = problems.study(0)
    groups = np.arange(60) // 6
    for labels, cv, by, expected in [
        (y, 4, None, StratifiedKFold(4).split(X, y)),
        (X[:, 0], 4, None, KFold(4).split(X)),
        (y, GroupKFold(3), groups, GroupKFold(3).split(X, y, groups)),
        (y, [(groups > 1, groups <= 1)], None, [(np.arange(12, 60), np.arange(12))]),
    ]:
        splits = gpufs.qpfs_path(X, labels, 0.5, cv=cv, groups=by).splits
        assert [[s.tolist() for s in split] for split in splits] == [
            [s.tolist() for s in split] for split in expected
        ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": [([0, 60], [1])]}, "Fold 0 of cv does not index the rows of X"),
        ({"cv": [([], [1])]}, "Fold 0 of cv has no training rows"),
        ({"cv": [(range(9), [9]), ([0, 0], [1])]}, "fold 1.*one class"),
        ({"cv": iter([])}, "no splits"),
        ({"groups": np.arange(60)}, "groups has no effect without cv"),
        ({"depth": 0}, "depth must be a whole number"),
    ],
)
def test_bad_splits_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gpufs.qpfs_path(*problems.study(0), **options)


def test_a_fold_in_which_nothing_varies_is_named():
    with pytest.raises(ValueError, match="No column of X varies in the training rows of fold 1"):
        gpufs.qpfs_path([[0], [0], [1]], [0, 1, 1], cv=[([0, 2], [1]), ([0, 1], [2])])


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize(
    ("n_samples", "n_features"), [(20, 129), (64, 300), (255, 2100), (256, 70)]
)
def test_automatic_theta_is_the_ratio_of_the_means(backend, n_samples, n_features):
    X, y = problems.messy(0, n_samples, n_features)
    D = naive.discretize(X)
    D = D[:, np.ptp(D, axis=0) > 0]
    redundancy = naive.information_matrix(D).mean()
    relevance = naive.information_matrix(np.column_stack([y, D]))[0, 1:].mean()
    found = gpufs.qpfs_path(X, y, tol=1e3).thetas.item()
    assert found == pytest.approx(redundancy / (redundancy + relevance), abs=1e-9)


@pytest.mark.parametrize("measure", MEASURES)
def test_theta_is_estimated_closely_and_repeatably_for_very_wide_data(
    backend, measure, monkeypatch
):
    X, y = problems.study(0, 60, 3000)
    X[:, 5::7] = 0

    def theta(**options):
        return gpufs.qpfs_path(X, y, cv=2, measure=measure, tol=1e3, **options).thetas

    exact = theta()
    monkeypatch.setattr(theta_module, "EXACT_UP_TO", 1000)
    monkeypatch.setattr(theta_module, "_SAMPLED_ABOVE", 1000)
    assert_allclose(theta(), exact, atol=2e-3)
    assert_array_equal(theta(), theta())
    assert (theta() != theta(random_state=1)).all()


@pytest.mark.parametrize("measure", MEASURES)
def test_sampled_theta_is_close_and_is_the_theta_of_the_fit(backend, measure):
    X, y = problems.study(0, 60, 3000)
    exact = gpufs.QPFS(measure=measure, tol=1e3).fit(X, y).theta_
    sampled = gpufs.QPFS(5, theta="sampled", measure=measure).fit(X, y)
    assert 0 < abs(sampled.theta_ - exact) < 1e-3
    at_that_theta = gpufs.QPFS(5, theta=sampled.theta_, measure=measure).fit(X, y)
    assert_array_equal(sampled.order_, at_that_theta.order_)


def test_sampled_theta_is_exact_for_few_features_and_is_taken_wherever_auto_is():
    X, y = problems.study(0)
    expected = gpufs.qpfs_path(X, y, cv=2).thetas
    assert_array_equal(gpufs.qpfs_path(X, y, "sampled", cv=2).thetas, expected)
    assert gpufs.solve_qpfs(np.eye(2), [1, 2], "sampled").thetas.item() == 0.25
    search = gpufs.QPFSCV(2, thetas="sampled").fit(X, y)
    assert search.best_params_["theta"] == "sampled"
    assert search.theta_ == gpufs.QPFS().fit(X, y).theta_


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize("rank_by", ["weight", "contribution"])
@pytest.mark.parametrize("kind", ["plain", "tied", "copies"])
def test_a_depth_gives_the_start_of_the_whole_order(backend, kind, rank_by):
    X, y = problems.messy(3, 40, 500)
    if kind == "tied":  # at θ = 1, rare events share a few values of the gradient
        X = 1.0 * (X > 1.5)
    if kind == "copies":
        X[:, 50:] = X[:, np.arange(450) % 50]
    options = {"thetas": [0.05, 0.5, 1.0], "cv": 2, "rank_by": rank_by}
    whole = gpufs.qpfs_path(X, y, **options).order
    for depth in (1, 12, 45, 200):
        assert_array_equal(gpufs.qpfs_path(X, y, depth=depth, **options).order, whole[..., :depth])


def test_the_active_features_are_those_of_the_dense_array():
    X, y = problems.study(0)
    path = gpufs.qpfs_path(X, y, [0.3, 1.0], cv=3)
    for fold, dense in enumerate(path.weights.toarray()):
        features, values = path.active(fold)
        assert features.tolist() == np.flatnonzero(dense.reshape(-1, 40).any(axis=0)).tolist()
        assert np.array_equal(values, dense[..., features])
        assert path.n_active[fold].tolist() == (dense != 0).sum(axis=1).tolist()
    with pytest.raises(ValueError, match="fold must be a whole number from 0 to 2"):
        path.active(3)


@pytest.mark.parametrize(
    ("n_rows", "n_features", "is_exact"),
    [
        (190, 16_063, True),
        (190, 25_001, False),
        (1024, 12_500, True),
        (1024, 12_501, False),
        (3774, 16_791, False),
        (10**6, 2048, True),
    ],
)
def test_the_automatic_theta_is_exact_until_that_is_too_much_work(n_rows, n_features, is_exact):
    asked = []
    similarity = SimpleNamespace(
        backend=gpufs.backends.numpy_backend(),
        varies=np.ones((1, n_features), bool),
        relevance=np.ones((1, n_features)),
        diagonal=np.ones((1, n_features)),
        n_rows=np.array([n_rows]),
        block_sums=lambda groups: asked.append(groups.shape) or np.array([float(groups.size)]),
    )
    theta_module.automatic_theta(similarity, "auto", seed=0)
    assert (asked == [(1, 1, n_features)]) == is_exact
