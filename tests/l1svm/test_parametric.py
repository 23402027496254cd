"""The exact path. linprog is the oracle, and the certificate is recomputed from its definition."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import gpufs
from gpufs import L1SVC, backends, l1svm_bounds, l1svm_path
from gpufs.inputs.matrix import check_matrix
from gpufs.l1svm import walk
from gpufs.l1svm.design import Design, RescaledMatrix
from gpufs.l1svm.options import L1ModelOptions
from gpufs.l1svm.training import TrainingSet
from gpufs.l1svm.walk import price_segment
from tests import naive_l1, problems

pytestmark = pytest.mark.filterwarnings("ignore:C_min is infinite")
KINDS = ["binary", "three values", "repeats", "lone sample", "overlapping", "mixed scales"]


def degenerate(kind, seed):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    n, p = [(16, 40), (45, 6), (24, 24)][seed % 3]
    y = np.arange(n) % rng.choice([2, 3, 5]) == 0
    X = rng.normal(size=(n, p)) + y[:, None] * (rng.random(p) < 0.3)
    if kind == "binary":
        X = 1.0 * (X > 0.5)
    elif kind == "three values":
        X = X.round().clip(-1, 1)
    elif kind == "repeats":  # of rows, also with the other label, and of columns
        X = X.round(1)[rng.integers(n // 2, size=n)][:, rng.integers(p, size=p)]
    elif kind == "lone sample":
        y = np.arange(n) == 3
    elif kind == "overlapping":
        X = X[:, :3].round()
    else:
        X = X * 10.0 ** rng.integers(-3, 4, p) + 100
    return X, y, {"loss": ["hinge", "absolute"][seed % 4 == 1], "fit_intercept": seed % 5 != 2}


@pytest.fixture(params=["all features", "few features"])
def working_sets(request, monkeypatch):
    """Tiny working sets and segments take small problems through every check and retreat."""
    if request.param == "few features":
        monkeypatch.setattr(walk, "_CACHED_VALUES", 0)
        monkeypatch.setattr(walk, "_LEAST_ADDED", 2)
        monkeypatch.setattr(walk, "_LEAST_PIVOTS", 12)


def check_against_linprog(X, y, model):
    signs = 2.0 * y - 1
    path = l1svm_path(X, y, "breakpoints", **model)
    # Uncentred columns that vary only in their sixth digit are nearly equal, and may need HiGHS.
    assert not path.used_simplex.any() or (X.mean() > 50 and not model["fit_intercept"])
    assert naive_l1.gaps(X, y, path, **model).max() <= 1e-7
    coef, intercepts, Cs = path.coef.toarray()[0, 0], path.intercept[0, 0], path.Cs
    assert np.all(np.diff(np.abs(coef).sum(axis=1)) > 0)
    # A vertex that is still optimal at the next breakpoint leaves room for none between them.
    for k, C in enumerate(Cs[1:]):
        carried = naive_l1.objective(X, signs, C, coef[k], intercepts[k], model["loss"])
        assert carried == pytest.approx(path.objective[0, 0, k + 1], rel=1e-7)
    for C, w, b in [(0.99 * Cs[0], 0 * coef[0], None), (50 * Cs[-1], coef[-1], intercepts[-1])]:
        expected, _, its_b = naive_l1.solve(X, signs, C, **model)
        found = naive_l1.objective(X, signs, C, w, its_b if b is None else b, model["loss"])
        assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("seed", range(2, 12))  # the next test has the first two
@pytest.mark.parametrize("kind", KINDS)
def test_the_whole_path_is_exact_on_degenerate_data(kind, seed, working_sets):
    check_against_linprog(*degenerate(kind, seed))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_the_whole_path_is_exact_on_every_back_end(backend, kind, seed, working_sets):
    check_against_linprog(*degenerate(kind, seed))


def order_by_definition(X, y):
    """Find each interval's solution by linprog, and list the features as they first have weight."""
    Cs = l1svm_path(X, y, "breakpoints").Cs
    order = []
    for C in np.sqrt(Cs * np.r_[Cs[1:], 2 * Cs[-1]]):
        sizes = np.abs(naive_l1.solve(X, 2.0 * y - 1, C)[1])
        order += [j for j in np.argsort(-sizes) if sizes[j] > 1e-9 and j not in order]
    return order


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_entry_is_exact(seed, working_sets):
    X, y = problems.study(seed, 20, 50, 2)
    expected = order_by_definition(X, y)
    for solver in ("parametric", "simplex"):
        assert l1svm_path(X, y, 3, solver=solver).order[0, : len(expected)].tolist() == expected
    for k in (1, 6, len(expected)):
        assert L1SVC(n_features_to_select=k).fit(X, y).order_[:k].tolist() == expected[:k]


def first_Cs(X, is_member):
    path = l1svm_path(X, is_member, "breakpoints")
    coef = path.coef.toarray()[0, 0]
    return np.where(coef.any(axis=0), path.Cs[(coef != 0).argmax(axis=0)], np.inf)


def test_many_classes_pool_their_entries_or_take_turns(backend):
    X, y = problems.study(5, 32, 60, 4)
    with gpufs.use_backend("numba"):
        entries = np.array([first_Cs(X, y == label) for label in range(4)])
        queues = [l1svm_path(X, y == label).order[0].tolist() for label in range(4)]
    pooled = L1SVC(0.01, n_features_to_select=12).fit(X, y).order_[:12]
    assert_allclose(entries.min(axis=0)[pooled], np.sort(entries.min(axis=0))[:12])

    expected = []
    for turn in range(12):
        expected.append(next(j for j in queues[turn % 4] if j not in expected))
    by_class = L1SVC(0.01, n_features_to_select=12, rank_by="class").fit(X, y)
    assert by_class.order_[:12].tolist() == expected
    assert sorted(by_class.order_) == list(range(60))
    assert l1svm_path(X, y, 2, rank_by="class", depth=12).order[0].tolist() == expected


def test_taking_turns_still_selects_the_support():
    model = L1SVC(0.15, rank_by="class").fit(*problems.study(1))
    assert_array_equal(model.get_support(), model.coef_.any(axis=0))


def test_a_walk_stops_once_k_features_have_entered(monkeypatch):
    X, y = problems.study(0, 400, 60, 2)
    counts, record = [], walk._record

    def count(history, *arguments):
        record(history, *arguments)
        counts.append(history.n_pivots.sum())

    monkeypatch.setattr(walk, "_record", count)
    L1SVC(1e-6, n_features_to_select=2).fit(X, y)
    short = counts[-1]
    l1svm_bounds(X, y)
    assert short < counts[-1] / 4


def test_one_walk_serves_the_grid_the_solutions_and_the_order(monkeypatch):
    starts, start = [], walk._start
    monkeypatch.setattr(walk, "_start", lambda programs: starts.append(1) or start(programs))
    l1svm_path(*problems.study(0))
    L1SVC(np.inf, n_features_to_select=3).fit(*problems.study(0, 20, 50))
    L1SVC(1e-6).fit(*problems.study(0))
    assert len(starts) == 3


@pytest.mark.parametrize("limit", [None, 1])
def test_sparse_input_and_small_batches_walk_the_same_path(limit, working_sets):
    X, y = problems.study(3, 30, 50)
    X[X < 0.3] = 0
    expected = l1svm_path(X, y, 5, cv=2, standardize=True)
    found = l1svm_path(sparse.csr_array(X), y, 5, cv=2, standardize=True, memory_limit=limit)
    assert not found.used_simplex.any()
    assert_allclose(found.coef.toarray(), expected.coef.toarray(), atol=1e-9)
    assert_array_equal(found.order, expected.order)


def test_features_of_equal_priority_join_a_working_set_by_index(backend):
    module, rng = backends.current(), np.random.default_rng(0)
    priority = rng.integers(3, size=(2, 700)) / 2
    priority[1, :5] = np.nan
    is_free = rng.random(priority.shape) < 0.05
    found = walk._working_sets(module, module.to_device(is_free), module.to_device(priority), 100)
    best_first = np.argsort(np.where(is_free, -2, -priority), axis=1, kind="stable")
    assert_array_equal(module.to_host(found), np.sort(best_first[:, :100]))


@pytest.mark.parametrize("solver", ["parametric", "admm", "subgradient"])
def test_no_routine_is_used_whose_ties_or_sums_depend_on_the_device(cupy, solver, monkeypatch):
    def refuse(*args, **kwargs):
        raise AssertionError("this routine's answer depends on the device")

    def stable_only(array, axis=-1, kind=None):
        assert kind == "stable", "NumPy's default sort breaks ties in no fixed order"
        return argsort(array, axis=axis, kind=kind)

    argsort = cupy.argsort
    monkeypatch.setattr(cupy, "argsort", stable_only)
    monkeypatch.setattr(cupy, "argpartition", refuse)
    monkeypatch.setattr(cupy, "bincount", refuse)
    monkeypatch.setattr(walk, "_CACHED_VALUES", 0)
    monkeypatch.setattr(walk, "_LEAST_ADDED", 2)
    X, y, _ = degenerate("binary", 0)
    with gpufs.use_backend("cupy"):
        assert l1svm_path(X, y, 2, solver=solver, max_iter=100).converged.all()


def wide_with_outliers():
    """Row 0 is far from the others, in a way that leaves float32 few of their digits, or none."""
    X, y = problems.study(0, 21, 700, n_classes=2)
    X[0] = -(10.0 ** np.random.default_rng(0).choice([0, 5, 8, 50], X.shape[1]))
    X[1:, ::2] += 1e6
    return X, y, np.arange(1, 21)


@pytest.mark.parametrize("center", [False, True])
def test_screening_in_float32_stays_within_its_bound(backend, center):
    X, _, train = wide_with_outliers()
    module = backends.current()
    design = Design(RescaledMatrix(module, check_matrix(X), center), [train], standardize=True)
    assert design.data.screening_dtype == np.float32
    duals = np.zeros((1, 8, len(X)))
    duals[:, :, train] = np.random.default_rng(1).normal(size=(8, len(train)))
    duals /= np.linalg.norm(duals, axis=2, keepdims=True)

    folds = module.to_device(np.zeros(1, np.intp))
    rough = module.to_device(duals.astype(np.float32))
    ((_, sizes),) = design.sizes_of_correlations(folds, rough, sums_to_zero=False)
    columns = X[train] - center * X[train].mean(axis=0)
    expected = np.abs(duals[0][:, train] @ columns) / np.sqrt((columns**2).mean(axis=0))
    errors = np.abs(module.to_host(sizes * design.stretch)[0] - expected)
    bound = module.to_host(design.screening_error(folds))
    assert np.all(errors <= bound)
    assert bound.min() < 1e-4


def test_pricing_sees_a_limit_passed_by_less_than_float32_can(backend):
    X, y = problems.study(0, 20, 700, n_classes=2)
    module, Z = backends.current(), naive_l1.standardized(X)
    model = L1ModelOptions(
        "hinge", fit_intercept=False, standardize=True, impute=False, class_weight=None
    )
    programs = TrainingSet.check(model, X, y).programs_of_all_rows(module)
    for dual in np.random.default_rng(1).normal(size=(10, 20)):
        ratios = np.abs(dual @ Z)
        duals = np.outer([1 - 1e-8, 1 + 1e-8], dual / ratios.max())
        seen = module.to_device(np.array([[ratios.argmin()]]))
        assert price_segment(programs, seen, module.to_device(duals[None])).n_feasible == [1]


def test_the_walk_is_exact_where_float32_cannot_tell_the_features_apart(backend, monkeypatch):
    monkeypatch.setattr(walk, "_CACHED_VALUES", 0)
    monkeypatch.setattr(walk, "_LEAST_ADDED", 8)
    X, y, train = wide_with_outliers()
    Cs = [0.1, 0.3, 3.0]
    path = l1svm_path(X, y, Cs, cv=[(train, [0])], standardize=True, solver="parametric")
    assert not path.used_simplex.any()
    Z, signs = naive_l1.standardized(X[train]), 2.0 * y[train] - 1
    assert_allclose(path.objective[0, 0], [naive_l1.solve(Z, signs, C)[0] for C in Cs], rtol=1e-6)


def test_a_point_that_fails_its_certificate_goes_to_highs(backend, monkeypatch):
    monkeypatch.setattr(walk, "_LEAST_RATE", 0.3)  # which makes the walk overlook pivots
    X, y = problems.study(0, 40, 60, 2)
    path = l1svm_path(X, y, [1e-4, 5.0], solver="parametric")
    assert path.used_simplex[0, 0].tolist() == [False, True]
    assert path.objective[0, 0, 1] == pytest.approx(naive_l1.solve(X, 2.0 * y - 1, 5.0)[0])


@pytest.mark.parametrize("finish", [False, True])
def test_max_iter_stops_a_walk_short_and_says_so(backend, finish):
    X, y = problems.study(0, 40, 60, 2)
    with pytest.warns(ConvergenceWarning, match="did not converge on 2 of 2.*Raise max_iter"):
        path = l1svm_path(X, y, [0.5, 5.0], solver="parametric", finish=finish, max_iter=3)
    assert_allclose(path.dual_gap[0, 0], naive_l1.gaps(X, y, path), atol=1e-10)


def test_a_walk_that_cannot_finish_is_reported(monkeypatch):
    monkeypatch.setattr(walk, "_PIVOTS_PER_COORDINATE", 0)
    monkeypatch.setattr(walk, "_MOST_PIVOTS", 30)
    with pytest.warns(ConvergenceWarning, match="stopped 1 of 1 exact L1 paths early"):
        l1svm_bounds(*problems.study(0, 60, 40, 2))


def test_very_tall_data_goes_to_simplex_unless_its_path_is_walked_anyway():
    X, y = problems.study(0, 5001, 2, 2)
    walked = l1svm_path(X, y, 2)
    direct = l1svm_path(X, y, walked.Cs)
    assert (walked.used_simplex.any(), direct.used_simplex.all()) == (False, True)
    assert_allclose(walked.objective, direct.objective, rtol=1e-9)


def test_breakpoints_need_two_classes_and_one_fold():
    with pytest.raises(ValueError, match="Cs='breakpoints' needs two classes"):
        l1svm_path(*problems.study(0), "breakpoints")
    with pytest.raises(ValueError, match="Cs='breakpoints' takes no cv"):
        l1svm_path(*problems.study(0, n_classes=2), "breakpoints", cv=2)
    with pytest.raises(ValueError, match="Cs='breakpoints' needs solver='parametric'"):
        l1svm_path(*problems.study(0, n_classes=2), "breakpoints", solver="simplex")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_grid_stops_short_of_fitting_rounding():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(60, 3)) @ rng.normal(size=(3, 300))).astype(np.float32)
    Cs = l1svm_path(X, rng.permutation(60) % 2, 3, standardize=True).Cs
    assert Cs[-1] <= 1.000001e9 * Cs[0]


def test_one_value_of_C_without_weights_can_be_drawn():
    ax = gpufs.plot.path(l1svm_path(*problems.study(0), [1e-5]), ax=Figure().subplots())
    ax.axvline(1e-5)
    assert ax.get_xlim()[0] < 1e-5 < ax.get_xlim()[1]


def test_the_exact_path_is_drawn_in_steps_from_zero():
    path = l1svm_path(*problems.study(0, 20, 8, 2), "breakpoints")
    coef = path.coef.toarray()[0, 0]
    line = gpufs.plot.path(path, ax=Figure().subplots()).get_lines()[0]
    assert line.get_drawstyle() == "steps-post"
    assert_array_equal(line.get_xdata()[1:-1], path.Cs)
    assert_array_equal(line.get_ydata()[:-1], [0, *coef[:, np.abs(coef).max(axis=0).argmax()]])


@pytest.mark.parametrize("name", ["colon", "golub", "srbct", "colon_discrete", "gcm_desouto_1363"])
@pytest.mark.parametrize("standardize", [False, True])
def test_real_studies_need_no_highs(load, name, standardize):
    path = l1svm_path(*load(name), standardize=standardize, depth=1)
    assert path.converged.all()
    assert path.used_simplex.mean() < 0.01


@pytest.mark.slow
def test_a_long_walk_shows_progress_and_ctrl_c_stops_it(tmp_path):
    rng = np.random.default_rng(0)
    np.savez(tmp_path / "noise.npz", X=rng.normal(size=(6000, 1200)), y=rng.integers(2, size=6000))
    script = (
        "import signal, sys; from gpufs.cli import main; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); sys.exit(main())"
    )
    arguments = ["select", tmp_path / "noise.npz", "--method", "l1svm", "--C", "100"]
    with subprocess.Popen(
        [sys.executable, "-c", script, *arguments], stderr=subprocess.PIPE
    ) as child:
        try:
            said = b""
            while b"pivots" not in said and child.poll() is None:
                said += child.stderr.read1()
            child.send_signal(signal.SIGINT)
            child.communicate(timeout=60)
        finally:
            child.kill()
    assert (b"pivots" in said, child.returncode) == (True, 130)
