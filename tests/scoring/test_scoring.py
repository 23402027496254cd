"""The batched scoring model and its metrics, against scikit-learn's estimators and scorers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

import gpufs
from gpufs import backends
from gpufs.inputs.matrix import check_matrix
from gpufs.inputs.samples import Samples
from gpufs.inputs.target_checks import check_target
from gpufs.resampling.folds import Resampling
from gpufs.scoring.designs import Designs
from gpufs.scoring.linear import LinearModels
from gpufs.scoring.metrics import find_metric, predicted_classes
from gpufs.scoring.subsets import SubsetScorer
from tests import problems

EXACT_SVM = LinearSVC(dual=True, tol=1e-8, max_iter=1_000_000, random_state=0)


def resample(X, y, splits):
    return Resampling.split(splits, check_matrix(X), Samples(check_target(y, len(y), "auto")))


def uneven_splits(n_samples, seed):
    """Two folds of different sizes, of which the second draws its rows with replacement."""
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(n_samples)
    drawn = rng.choice(shuffled[n_samples // 3 :], n_samples // 2)
    return [(shuffled[12:], shuffled[:12]), (drawn, shuffled[: n_samples // 3])]


def fit_by_scikit_learn(X, y, split, features, balanced=False):
    """Return the fitted model, and the test rows as it sees them."""
    train, test = split
    X = (X.toarray() if sparse.issparse(X) else X)[:, features].astype(float)
    X[:, np.isnan(X[train]).all(axis=0)] = 0
    imputer = SimpleImputer(strategy="constant")
    scaling = make_pipeline(StandardScaler(), imputer).fit(X[train])
    model = Ridge() if y.dtype.kind == "f" else clone(EXACT_SVM)
    weights = compute_sample_weight("balanced", y[train]) if balanced else None
    return model.fit(scaling.transform(X[train]), y[train], weights), scaling.transform(X[test])


def assert_same_models(X, y, splits, sizes, seed=0, balanced=False):
    data, backend = resample(X, y, splits), backends.current()
    rng = np.random.default_rng(seed)
    orders = np.array([rng.permutation(X.shape[1])[: max(sizes)] for _ in splits])
    models = LinearModels(Designs(backend, data, range(len(splits)), orders), balanced)
    for size in models.fit_each(np.array(sizes)):
        decisions = backend.to_host(models.decisions())
        for found, order, split in zip(decisions, orders, data.splits, strict=True):
            model, X_test = fit_by_scikit_learn(X, y, split, order[:size], balanced)
            found = found[: len(X_test)]
            if y.dtype.kind == "f":
                assert_allclose(found[:, 0], model.predict(X_test), atol=1e-9)
                continue
            expected = model.decision_function(X_test).reshape(len(X_test), -1)
            columns = [0] if found.shape[1] == 1 else model.classes_[-expected.shape[1] :]
            assert_allclose(found[:, columns], expected, atol=1e-6)
            assert_array_equal(predicted_classes(found[None])[0], model.predict(X_test))
    assert models.solved.all()


@pytest.mark.parametrize("n_classes", [2, 5, "measurements"])
@pytest.mark.parametrize(
    ("n_samples", "sizes"), [(50, [1, 2, 9, 30, 120]), (330, [1, 4, 13])], ids=["wide", "tall"]
)
def test_decisions_equal_those_of_scikit_learn(backend, n_samples, sizes, n_classes):
    X, y = problems.study(0, n_samples, max(sizes), 2 if n_classes == "measurements" else n_classes)
    y = 100 + y + X[:, 1] if n_classes == "measurements" else y
    assert_same_models(X, y, uneven_splits(n_samples, 0), sizes)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.float32])
def test_sparse_input_gaps_copies_and_constants(backend, form, continuous):
    X, y = problems.messy(1, 60, 14)
    assert_same_models(form(X), y + X[:, 12] if continuous else y, uneven_splits(60, 1), [5, 14])


@pytest.mark.parametrize("n_classes", [3, 4])
@pytest.mark.parametrize("absent", [0, 2])
def test_a_class_that_a_fold_lacks_is_never_predicted(backend, n_classes, absent):
    X, y = problems.study(2, 60, 20, n_classes)
    lacking = np.flatnonzero(y[:45] != absent), np.arange(45, 60)
    assert_same_models(X, y, [lacking, (np.arange(40), np.arange(40, 60))], [3, 20])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_balanced_classes_weigh_the_same(backend, n_classes):
    X, y = problems.study(3, 70, 80, 6)
    assert_same_models(
        X, np.minimum(y, n_classes - 1), uneven_splits(70, 3), [4, 80], balanced=True
    )


def test_systems_too_large_for_a_thread_blocks_memory(backend):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(280, 330)), np.arange(280) % 2
    assert_same_models(X, y, [(np.arange(270), np.arange(270, 280))], [100, 330])


@pytest.mark.parametrize("n_classes", [3, "measurements"])
def test_samples_too_many_for_one_thread_block(backend, n_classes):
    """One fold leaves its last slice short, and the other has only padding there."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2300, 100))
    y = X[:, :60].sum(axis=1) + rng.normal(size=2300) * 8
    y = y if n_classes == "measurements" else np.digitize(y, [-4, 4])
    splits = uneven_splits(2300, 0)
    data, module = resample(X, y, splits), backends.current()
    models = LinearModels(Designs(module, data, [0, 1], np.tile(np.arange(100), (2, 1))), False)
    for size in models.fit_each(np.array([1, 7, 30, 100])):
        for weights, (train, _) in zip(module.to_host(models.weights), splits, strict=True):
            Z = StandardScaler().fit_transform(X[train, :size])
            if n_classes == "measurements":
                assert_allclose(weights[0, 1 : size + 1], Ridge().fit(Z, y[train]).coef_, atol=1e-9)
                continue
            Z, weights = np.column_stack([np.ones(len(Z)), Z]), weights[:, : size + 1]
            signs = np.where(y[train] == np.arange(3)[:, None], 1, -1)
            shortfall = np.maximum(1 - signs * (weights @ Z.T), 0)
            assert_allclose(weights, 2 * (signs * shortfall) @ Z, atol=1e-8)
    assert models.solved.all()


@pytest.mark.parametrize("seed", range(12))
def test_random_problems_meet_the_conditions_of_an_optimum(backend, seed):
    """Few-valued data repeats rows, and leaves samples exactly on the margin."""
    rng = np.random.default_rng(seed)
    n_samples, n_features = rng.integers(4, 60), rng.integers(1, 50)
    X = rng.integers(rng.integers(2, 4), size=(n_samples, n_features)).astype(float)
    y = rng.permutation(np.arange(n_samples) % rng.integers(2, 5))
    rows, module = np.arange(n_samples), backends.current()
    data = resample(X, y, [(rows, rows)])
    orders = np.arange(n_features)[None]
    models = LinearModels(Designs(module, data, [0], orders), False)
    Z = np.column_stack([np.ones(n_samples), StandardScaler().fit_transform(X)])
    signs = np.where(y == np.unique(y)[:, None], 1, -1)[1 if y.max() == 1 else 0 :]
    for size in models.fit_each(np.unique(rng.integers(1, n_features + 1, size=4))):
        weights, used = module.to_host(models.weights)[0, :, : size + 1], Z[:, : size + 1]
        shortfall = np.maximum(1 - signs * (weights @ used.T), 0)
        assert_allclose(weights, 2 * (signs * shortfall) @ used, atol=1e-8)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_units_change_no_score(backend, scale):
    X, y = problems.study(0)
    curves = (
        gpufs.error_curve(gpufs.MRMR(1), X * s, y, n_features=[2, 9], cv=2) for s in (1, scale)
    )
    assert_array_equal(*(curve.errors for curve in curves))


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize(
    ("n_classes", "scoring"),
    [
        *((2, name) for name in ("accuracy", "balanced_accuracy", "roc_auc", "average_precision")),
        *((4, name) for name in (None, "balanced_accuracy", "f1_macro")),
        *((None, name) for name in (None, "r2", "neg_root_mean_squared_error")),
        *((None, name) for name in ("neg_mean_squared_error", "neg_mean_absolute_error")),
    ],
)
def test_scores_equal_scikit_learns(backend, n_classes, scoring):
    X, y = problems.study(4, 60, 12, n_classes or 2)
    X, y = X.round(), y if n_classes else y + X[:, 1]  # rounding ties many decisions
    splits, sizes = uneven_splits(60, 4), np.array([5, 1, 5, 2])
    splits.append((np.flatnonzero(y != 3)[10:], np.flatnonzero(y != 2)[:15]))
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(12), (3, 2, 1)), axis=2)
    found = SubsetScorer(None, scoring).score_orders(
        resample(X, y, splits), range(3), orders, sizes
    )
    for (fold, k, place), score in np.ndenumerate(found):
        balanced = scoring in ("balanced_accuracy", "roc_auc", "f1_macro")
        columns = orders[fold, k, : sizes[place]]
        model, X_test = fit_by_scikit_learn(X, y, splits[fold], columns, balanced)
        expected = metrics.check_scoring(model, scoring)(model, X_test, y[splits[fold][1]])
        assert score == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("scoring", "truth", "expected"),
    [
        ("roc_auc", [1, 1, 1], np.nan),
        ("r2", [0.5], np.nan),
        ("r2", [0.1, 0.1, 0.1], 0.0),
        ("r2", [0.5, 0.5, 0.5], 1.0),
    ],
)
def test_degenerate_test_rows_score_as_in_scikit_learn(scoring, truth, expected):
    target = check_target([0, 1] if scoring == "roc_auc" else [0.5, 1.5], 2, "auto")
    truth = np.array([truth])
    decisions, counted = np.full((*truth.shape, 1), 0.5), np.ones(truth.shape, bool)
    assert_array_equal(find_metric(scoring, target)(np, decisions, truth, counted), [expected])


def test_a_users_scorer_sees_a_scikit_learn_model_and_columns_in_their_own_order():
    X, y = problems.study(0)
    y, split, seen = np.array(["a", "b", "c"])[y], (np.arange(40), np.arange(40, 60)), []
    scorer = SubsetScorer(None, lambda *arguments: seen.append(arguments) or 0.0)
    scorer.score_orders(resample(X, y, [split]), range(1), np.array([[[8, 0, 5]]]), np.array([3]))
    ((model, X_test, y_test),) = seen
    expected, expected_X = fit_by_scikit_learn(X, y, split, [0, 5, 8])
    assert isinstance(model, LinearSVC)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert_allclose(X_test, expected_X)
    assert_array_equal(model.predict(X_test), expected.predict(expected_X))
    assert_array_equal(y_test, y[40:])


def test_the_memory_budget_changes_no_score(backend):
    X, y = problems.study(0)
    found, expected = (
        gpufs.QPFSCV(3, n_features=[2, 30], thetas=[0.3, 0.9], memory_limit=limit).fit(X, y)
        for limit in (1, None)
    )
    assert_array_equal(*(each.cv_results_["mean_test_score"] for each in (found, expected)))


def test_a_model_that_stops_short_is_reported(monkeypatch):
    monkeypatch.setattr("gpufs.backends.numba.linear.MAX_NEWTON_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="scoring model"):
        gpufs.error_curve(gpufs.MRMR(1), *problems.study(0), n_features=[20], cv=2)


def test_errors_on_real_tumours_equal_those_of_liblinear_at_its_optimum(backend, load):
    X, y = load("gcm_desouto_1363")
    options = {"n_features": [3, 20, 100], "cv": ShuffleSplit(1, test_size=0.2, random_state=0)}
    exact = make_pipeline(StandardScaler(), EXACT_SVM)
    expected = gpufs.error_curve(gpufs.MRMR(1), X.astype(float), y, estimator=exact, **options)
    assert_allclose(gpufs.error_curve(gpufs.MRMR(1), X, y, **options).errors, expected.errors)
