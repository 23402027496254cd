import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from gpufs import L1SVC, L1SVCCV, MRMR, QPFS, QPFSCV, StabilitySelection, error_curve, qpfs_path
from gpufs._utils.threads import single_threaded
from gpufs.datasets import make_microarray
from tests import problems

SELECTORS = [
    QPFS(6),
    QPFS(6, theta=0.3, measure="correlation"),
    MRMR(6),
    L1SVC(n_features_to_select=6, standardize=True),
    QPFSCV(2, thetas=[0.2, 0.8], n_features=[3, 6]),
    L1SVCCV(2, Cs=[0.3, 1.0]),
    StabilitySelection(QPFS(4), n_subsamples=3, n_features_to_select=6),
]


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize("selector", SELECTORS, ids=lambda each: type(each).__name__)
def test_a_curve_equals_a_loop_of_fresh_fits(backend, selector):
    X, y = problems.study(0, 36, 16)
    curve = error_curve(selector, X, y, n_features=[6, 2], cv=2)
    for (train, test), errors in zip(curve.splits, curve.errors, strict=True):
        order = clone(selector).fit(X[train], y[train]).order_
        for size, error in zip([6, 2], errors, strict=True):
            Z = X[:, order[:size]]
            model = make_pipeline(
                StandardScaler(), LinearSVC(dual=True, tol=1e-8, max_iter=1_000_000)
            )
            assert error == pytest.approx(1 - model.fit(Z[train], y[train]).score(Z[test], y[test]))


def test_the_defaults_are_the_papers_protocol():
    X, y = make_microarray(40, 500, n_classes=2)
    curve = error_curve(QPFS(theta=0.9), X, y, n_features=[3])
    assert [np.bincount(y[test]).tolist() for _, test in curve.splits] == [[2, 2]] * 100
    sizes = error_curve(QPFS(), X, y, cv=2).n_features
    assert (sizes[0], sizes[-1]) == (1, 400)


# Per cent at 10, 20, 50, 100 and 400 features, from an independent prototype.
@pytest.mark.parametrize(
    ("name", "selector", "expected"),
    [
        ("colon", QPFS(), [17.3, 21.9, 21.4, 20.3, 19.0]),
        ("colon", MRMR(1), [17.1, 22.0, 22.4, 21.3, 19.3]),
        ("srbct", QPFS(), [4.6, 2.0, 2.0, 2.1, 2.1]),
        ("srbct", MRMR(1), [8.3, 5.1, 1.1, 2.0, 2.0]),
        ("gcm_desouto_1363", QPFS(), [37.9, 31.9, 29.8, 35.4, 36.8]),
        ("gcm_desouto_1363", MRMR(1), [45.3, 39.6, 36.8, 42.8, 40.0]),
    ],
)
def test_reference_errors_on_real_data(data_folder, name, selector, expected):
    stored = dict(np.load(data_folder / f"{name}.npz"))
    rows = stored["is_train"] if name == "srbct" else slice(None)
    cv = StratifiedShuffleSplit(15, test_size=0.1, random_state=0) if "gcm" in name else None
    X, y = stored["X"][rows], stored["y"][rows]
    # On GCM the prototype's classifier stops far from its optimum, and errs more than ours.
    rough = make_pipeline(StandardScaler(), LinearSVC(dual=False, tol=1e-2, max_iter=20_000))
    options = {"cv": cv, "estimator": rough} if "gcm" in name else {}
    curve = error_curve(selector, X, y, n_features=[10, 20, 50, 100, 400], **options)
    assert np.all(np.abs(curve.mean - np.array(expected) / 100) <= curve.standard_error)


# Per cent, from StandardScaler and LinearSVC(dual=True, tol=1e-8) on the same features.
@pytest.mark.parametrize(
    ("selector", "expected"),
    [(QPFS(), [37.9, 31.9, 28.1, 32.6, 27.7]), (MRMR(1), [44.6, 39.3, 33.7, 37.9, 29.1])],
)
def test_errors_on_gcm_are_those_of_the_optimum(load, selector, expected):
    cv = StratifiedShuffleSplit(15, test_size=0.1, random_state=0)
    X, y = load("gcm_desouto_1363")
    curve = error_curve(selector, X, y, n_features=[10, 20, 50, 100, 400], cv=cv)
    assert (100 * curve.mean).round(1).tolist() == expected


def test_shuffled_labels_give_chance(load):
    X, y = load("colon")
    options = {"n_features": [50], "cv": 5, "shuffle_labels": True}
    errors = [error_curve(QPFS(), X, y, random_state=seed, **options).mean for seed in range(10)]
    assert 0.40 < np.mean(errors) < 0.52  # guessing at the classes' rates errs 45.8% of the time


@pytest.mark.slow_on_cupy
@pytest.mark.parametrize(
    "selector", [*SELECTORS[:5], QPFS(), L1SVC(0.5)], ids=lambda each: type(each).__name__
)
def test_stability_counts_fresh_fits(backend, selector):
    X, y = problems.study(1, 48, 16)
    found = StabilitySelection(selector, n_subsamples=4).fit(X, y)
    Z = np.array([clone(selector).fit(X[rows], y[rows]).get_support() for rows, _ in found.splits_])
    assert_array_equal(found.frequencies_, Z.mean(axis=0))
    assert_array_equal(found.get_support(), Z.mean(axis=0) >= 0.6)
    assert np.all(np.diff(found.frequencies_[found.order_]) <= 0)

    # The index's other published form, from the mean overlap of two subsamples.
    overlap = (Z.astype(int) @ Z.T)[~np.eye(4, dtype=bool)].mean()
    size = Z.sum(axis=1).mean()
    assert found.stability_ == pytest.approx((overlap - size**2 / 16) / (size - size**2 / 16))


def test_stability_is_one_for_a_clear_signal_and_low_for_noise():
    X, y = np.random.default_rng(0).normal(size=(60, 500)), np.arange(60) % 2
    assert StabilitySelection(QPFS(5), n_subsamples=30).fit(X, y).stability_ < 0.15
    X[:, 7] = y
    assert StabilitySelection(QPFS(1), n_subsamples=30).fit(X, y).stability_ == 1


def test_subsamples_are_seeded_stratified_and_keep_groups_whole():
    X, y = problems.study(0)

    def draws(seed, groups=None):
        found = StabilitySelection(QPFS(2), n_subsamples=3, random_state=seed).fit(X, y, groups)
        return [rows.tolist() for rows, _ in found.splits_]

    assert draws(0) == draws(0) != draws(1)
    assert [np.bincount(y[rows]).tolist() for rows in draws(0)] == [[10, 10, 10]] * 3
    groups = np.arange(60) // 3
    assert all(set(np.bincount(groups[rows])) == {0, 3} for rows in draws(0, groups))


def test_a_fold_that_stops_early_is_reported():
    X, y = problems.study(0)
    with pytest.warns(ConvergenceWarning):
        error_curve(QPFS(max_iter=1), X, y, cv=2)
    with pytest.warns(ConvergenceWarning):
        StabilitySelection(QPFS(max_iter=1), n_subsamples=2).fit(X, y)


@pytest.mark.parametrize("other", [StandardScaler(), make_pipeline(LinearSVC()), QPFS, "qpfs"])
def test_what_is_no_selector_is_refused(other):
    with pytest.raises(TypeError, match="must be a feature selector"):
        error_curve(other, *problems.study(0))


@pytest.mark.slow
@pytest.mark.parametrize("work", ["path", "stability", "curve"])
def test_peak_memory_does_not_grow_with_the_folds(work):
    X, y = make_microarray(30, 12_000, n_classes=2)

    def peak(n_folds):
        tracemalloc.start()
        if work == "path":
            qpfs_path(X, y, [0.6, 0.9], cv=ShuffleSplit(n_folds, random_state=0), depth=5)
        elif work == "curve":
            error_curve(QPFS(theta=0.8), X, y, cv=ShuffleSplit(n_folds, random_state=0))
        else:
            StabilitySelection(QPFS(5, theta=0.8), n_subsamples=n_folds).fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    with single_threaded():  # with more threads, the peak depends on how their work overlaps
        peak(6)  # compiling is not the subject
        assert peak(6) * 1.25 > peak(60)


def test_every_subsample_of_mixed_groups_has_the_rare_class():
    X, y, groups = problems.study(0)[0], np.arange(60) < 6, np.arange(60) // 4
    found = StabilitySelection(QPFS(3), n_subsamples=20).fit(X, y, groups)
    assert all(y[rows].any() for rows, _ in found.splits_)
