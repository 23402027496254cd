import json
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.class_weight import compute_sample_weight

import gpufs
from gpufs import l1svm_path
from gpufs.l1svm.solvers.admm import Admm
from tests import naive_l1, problems

SOLVERS = ["parametric", "simplex", "admm", "subgradient"]
solvers = pytest.mark.parametrize("solver", SOLVERS)
pytestmark = pytest.mark.filterwarnings("ignore:C_min is infinite")


@solvers
@pytest.mark.parametrize("name", ["colon", "golub", "arcene"])
def test_reference_values_on_real_data(load, data_folder, name, solver):
    expected = json.loads((data_folder / "expected.json").read_text())["l1svm"][name]
    X, y = load(name)
    X = naive_l1.standardized(X)
    path = l1svm_path(X, y, [each["C"] for each in expected], solver=solver)
    assert_allclose(path.objective[0, 0], [each["objective"] for each in expected], rtol=1e-6)
    counts = np.count_nonzero(path.coef.toarray()[0, 0], axis=1)
    assert counts.tolist() == [each["n_nonzero"] for each in expected]
    assert naive_l1.gaps(X, y, path).max() <= 1e-7


@pytest.mark.parametrize("name", ["colon", "golub"])
def test_admm_needs_no_simplex_on_real_data(backend, load, name):
    X, y = load(name)
    X = naive_l1.standardized(X)
    path = l1svm_path(X, y, solver="admm", finish=False)
    gaps = naive_l1.gaps(X, y, path)
    assert not path.used_simplex.any()
    assert gaps.max() <= 1e-4
    assert np.mean(gaps <= 1e-12) >= 0.8  # only a polished vertex is this exact


@solvers
def test_unscaled_real_data(load, solver):
    X, y = load("golub")
    X, signs = X.astype(float), np.where(y == np.unique(y)[1], 1.0, -1.0)
    path = l1svm_path(X, y, [1e-5, 1.0], solver=solver)
    assert naive_l1.gaps(X, y, path).max() <= 1e-7
    assert path.objective[0, 0, 0] == pytest.approx(naive_l1.solve(X, signs, 1e-5)[0], rel=1e-6)


@pytest.mark.parametrize("solver", ["parametric", "simplex", "admm"])
def test_tall_real_data_that_cannot_be_separated(load, solver):
    X, y = load("madelon")
    X = naive_l1.standardized(X)
    path = l1svm_path(X, y, [0.003, 0.012], solver=solver)
    assert path.coef.nnz > 0
    assert naive_l1.gaps(X, y, path).max() <= 1e-7


def awkward(seed):
    """Wide or tall, overlapping, up to 1 to 10, on mixed scales, with ties and copies."""
    rng = np.random.default_rng(seed)
    n, p = [(33, 80), (120, 8), (44, 40)][seed % 3]
    y = np.arange(n) % rng.choice([2, 3, 11]) == 0
    X = rng.normal(size=(n, p)) + y[:, None] * rng.normal(size=p) * (rng.random(p) < 0.4)
    X = X.round() if seed % 5 == 0 else X
    X = X * 10 ** rng.uniform(-1, 1, p) + rng.normal(size=p)
    X[:, 1], X[:, 2], X[:, 3] = X[:, 0], -X[:, 0], 2.0
    model = {"loss": ["hinge", "absolute"][seed % 4 == 1], "fit_intercept": bool(seed % 7 % 3)}
    return X, y, model, [None, "balanced", {True: 3.0}][rng.integers(3)]


@pytest.mark.slow_on_cupy
@solvers
@pytest.mark.parametrize("seed", range(12))
def test_every_model_matches_linprog(backend, solver, seed):
    X, y, model, class_weight = awkward(seed)
    signs, weights = 2.0 * y - 1, compute_sample_weight(class_weight, y)
    max_iter = None if solver in ("parametric", "simplex") else 300
    options = {"solver": solver, "class_weight": class_weight, "max_iter": max_iter}
    path = l1svm_path(X, y, [3.0, 1e-3, 0.03, 0.3], **options, **model)
    for k, C in enumerate(path.Cs):
        w, b = path.coef.toarray()[0, 0, k], path.intercept[0, 0, k]
        expected = naive_l1.solve(X, signs, C * weights, **model)[0]
        assert path.objective[0, 0, k] == pytest.approx(expected, rel=2e-7)
        assert naive_l1.gap(X, signs, C * weights, w, b, path.dual[0, 0, k], **model) <= 1e-7
        assert w[1] == w[2] == 0
        assert model["fit_intercept"] or b == 0


@solvers
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_batch_equals_its_problems_one_at_a_time(backend, solver, form):
    X, y = problems.study(0, 45, 30)
    X[X < 0] = 0
    max_iter = None if solver in ("parametric", "simplex") else 300
    path = l1svm_path(
        form(X), y, [0.2, 2.0], cv=3, standardize=True, solver=solver, max_iter=max_iter
    )
    assert path.coef.shape == (3, 3, 2, 30)
    for fold, label, k in np.ndindex(path.objective.shape):
        train, test = path.splits[fold]
        signs = np.where(y[train] == label, 1.0, -1.0)
        objective, w, b = naive_l1.solve(naive_l1.standardized(X[train]), signs, path.Cs[k])
        coef, at = path.coef.toarray()[fold, label, k], (fold, label, k)
        assert path.objective[at] == pytest.approx(objective, rel=1e-7)
        assert_allclose(coef * X[train].std(axis=0), w, atol=1e-5)
        assert path.intercept[at] + X[train].mean(axis=0) @ coef == pytest.approx(b, abs=1e-5)
        assert not path.dual[at][test].any()


@solvers
def test_a_small_memory_limit_changes_nothing(solver):
    X, y = problems.study(1, 45, 30)
    whole, parts = (
        l1svm_path(X, y, [0.2, 2.0], cv=3, solver=solver, memory_limit=limit) for limit in (None, 1)
    )
    assert_allclose(parts.coef.toarray(), whole.coef.toarray(), atol=1e-6)


def test_repeated_training_rows_count_twice_and_a_class_may_be_absent():
    X, y = problems.study(2, 30, 20)
    train = np.r_[np.flatnonzero(y < 2), np.flatnonzero(y < 2)[:7]]
    path = l1svm_path(X, y, [0.3], cv=[(train, [])], standardize=True)
    signs = np.where(y[train] == 0, 1.0, -1.0)
    expected = naive_l1.solve(naive_l1.standardized(X[train]), signs, 0.3)[0]
    assert_allclose(path.objective[0, :, 0], [expected, expected, 0], rtol=1e-9)
    assert path.intercept[0, 2, 0] == -1


@solvers
@pytest.mark.parametrize("scale", [1e-150, 1e-9, 1e9, 1e150])
def test_units_only_move_C(solver, scale):
    X, y = problems.study(3, 30, 40, 2)
    expected = l1svm_path(X, y, [0.2, 2.0])
    found = l1svm_path((X + 1e4) * scale, y, np.array([0.2, 2.0]) / scale, solver=solver)
    assert_allclose(found.coef.toarray() * scale, expected.coef.toarray(), atol=1e-6)
    assert_array_equal(found.order, expected.order)


@pytest.mark.parametrize("solver", ["parametric", "simplex", "admm"])
@pytest.mark.parametrize("seed", range(3))
def test_row_and_column_order_change_nothing(solver, seed):
    X, y = problems.study(seed, 30, 50, 2)
    rows, columns = (np.random.default_rng(seed).permutation(n) for n in X.shape)
    expected = l1svm_path(X, y, 8)
    found = l1svm_path(X[rows][:, columns], y[rows], 8, solver=solver)
    assert_allclose(found.Cs, expected.Cs, rtol=1e-8)
    assert_array_equal(found.coef.toarray() != 0, expected.coef.toarray()[..., columns] != 0)
    assert_array_equal(columns[found.order], expected.order)


@solvers
def test_extreme_values_of_C_are_certified(solver):
    X, y = problems.study(0, 30, 50, 2)
    path = l1svm_path(X, y, [1e-15, 1e12, np.inf], solver=solver)
    assert path.converged.all()
    assert path.objective[0, 0, 0] == pytest.approx(30e-15)
    assert_allclose(path.objective[0, 0, 1:], naive_l1.solve(X, 2.0 * y - 1, 1e4)[0], rtol=1e-7)


def test_the_order_is_by_entry_then_size_then_dual_correlation():
    X, y = problems.study(4, 36, 60)
    path = l1svm_path(X, y, np.geomspace(0.05, 1, 6))
    sizes = np.abs(path.coef.toarray()[0]).max(axis=0)
    signs = np.where(y == np.arange(3)[:, None], 1, -1)
    pull = np.abs((path.dual[0, :, -1] * signs) @ X).max(axis=0)

    def key(j):
        return next(((k, -size) for k, size in enumerate(sizes[:, j]) if size), (6, -pull[j]))

    assert path.order[0].tolist() == sorted(range(60), key=key)
    assert_array_equal(l1svm_path(X, y, path.Cs[::-1], depth=9).order, path.order[:, :9])


@pytest.mark.parametrize("solver", SOLVERS[1:])
def test_stopping_early_warns_and_reports_the_true_gap(backend, solver):
    X, y = problems.study(0, 40, 60, 2)
    with pytest.warns(ConvergenceWarning, match="did not converge on 2 of 2"):
        path = l1svm_path(X, y, [0.5, 5.0], solver=solver, finish=False, max_iter=3)
    assert not path.converged.any()
    assert_array_equal(path.n_iter, 3)
    assert_allclose(path.dual_gap[0, 0], naive_l1.gaps(X, y, path), atol=1e-10)


@pytest.mark.parametrize("solver", ["admm", "subgradient"])
def test_the_result_says_which_problems_needed_the_finish(solver):
    X, y = problems.study(0, 40, 60, 2)
    path = l1svm_path(X, y, [1e-4, 5.0], solver=solver, max_iter=3)
    assert path.converged.all()
    assert path.used_simplex[0, 0].tolist() == [False, True]


def test_subgradient_steps_approach_the_optimum_with_no_factorisation(backend, monkeypatch):
    for name in ("cholesky", "solve", "inv"):
        monkeypatch.delattr(np.linalg, name)
    X, y = problems.study(0, 40, 20, 2)
    with pytest.warns(ConvergenceWarning):
        path = l1svm_path(X, y, [0.1, 0.3], solver="subgradient", finish=False, max_iter=5000)
    assert naive_l1.gaps(X, y, path).max() < 0.03


def test_admm_factors_once_a_working_set_and_on_the_smaller_side(monkeypatch):
    prepare, made = Admm.prepare, []
    monkeypatch.setattr(Admm, "prepare", lambda *args: made.append(prepare(*args)) or made[-1])
    l1svm_path(*problems.study(0, 300, 9), np.geomspace(0.01, 10, 12), solver="admm")
    assert [each.basis.shape for each in made] == [(3, 10, 310)]


def test_auto_is_the_parametric_simplex_where_that_is_compiled(backend):
    path = l1svm_path(*problems.study(0, 20, 10, 2), [1.0])
    assert path.used_simplex.item() == (backend == "numpy")


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["parametric", "simplex", "admm"])
def test_memory_does_not_follow_features_times_problems(solver):
    X, y = gpufs.datasets.make_microarray(24, 60_000, n_classes=2)
    Cs = np.geomspace(0.1, 10, 300)
    l1svm_path(X[:, :50], y, Cs, solver=solver)
    tracemalloc.start()
    l1svm_path(X, y, Cs, solver=solver)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 60_000 * 300 / 2


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_impute_equals_an_imputer_fitted_in_each_fold(backend, form):
    X, y = problems.study(0, 36, 12)
    X[np.random.default_rng(0).random(X.shape) < 0.15] = X[:, 3] = np.nan
    pipeline = make_pipeline(SimpleImputer(keep_empty_features=True), gpufs.L1SVC(standardize=True))
    search = gpufs.L1SVCCV(3, Cs=[1.0], standardize=True, impute=True).fit(form(X), y)
    assert search.best_score_ == pytest.approx(cross_val_score(pipeline, X, y, cv=3).mean())
    expected = pipeline.fit(X, y).decision_function(X[:5])
    assert_allclose(search.decision_function(form(X[:5])), expected, atol=1e-7)


def test_the_active_features_are_those_of_the_dense_array():
    X, y = problems.study(0)
    path = l1svm_path(X, y, [1e-4, 0.1, 0.5], cv=3)
    for fold, dense in enumerate(path.coef.toarray()):
        features, values = path.active(fold)
        assert features.tolist() == np.flatnonzero(dense.reshape(-1, 40).any(axis=0)).tolist()
        assert np.array_equal(values, dense[..., features])
        assert path.n_active[fold].tolist() == (dense.any(axis=0)).sum(axis=1).tolist()
    with pytest.raises(ValueError, match="fold must be a whole number from 0 to 2"):
        path.active(3)
