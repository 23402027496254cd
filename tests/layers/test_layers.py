import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

import gpufs
from tests import naive, problems

torch = pytest.importorskip("torch")
cvxpylayers = pytest.importorskip("cvxpylayers.torch")

from gpufs.layers import L1SVMLayer, QPFSLayer, cones  # noqa: E402

engines = pytest.mark.parametrize("engine", ["smo", "cvxpylayers"])


def leaves(*arrays, dtype=torch.float64):
    return [torch.tensor(np.array(array), dtype=dtype, requires_grad=True) for array in arrays]


def assert_gradients(layer, plain, *arrays):
    """Compare each gradient with central differences of `plain`, along random directions."""
    rng, inputs = np.random.default_rng(0), leaves(*arrays)
    output = layer(*inputs)
    probe = rng.normal(size=output.shape)
    output.backward(torch.tensor(probe))
    for k, tensor in enumerate(inputs):
        for direction in rng.normal(size=(2, *tensor.shape)):
            moved = (
                [*arrays[:k], arrays[k] + h * direction, *arrays[k + 1 :]] for h in (1e-6, -1e-6)
            )
            expected = np.sum(probe * np.subtract(*(plain(*each) for each in moved))) / 2e-6
            assert np.sum(tensor.grad.numpy() * direction) == pytest.approx(
                expected, rel=1e-4, abs=1e-8
            )


def solved(Q, s, theta):
    return gpufs.solve_qpfs((Q + Q.T) / 2, s, theta).weights.toarray()[0, 0]


@engines
@pytest.mark.parametrize("seed", range(4))
def test_qpfs_solutions_and_gradients(engine, seed):
    Q, s = problems.convex(seed, 25)
    theta = np.array(0.2 + 0.2 * seed)
    assert_allclose(
        QPFSLayer(engine)(*leaves(Q, s, theta)).detach(), solved(Q, s, theta), atol=1e-6
    )
    assert_gradients(QPFSLayer(engine), solved, Q, s, theta)


def test_smo_on_every_back_end_with_an_indefinite_Q(backend):
    X, y = problems.study(0, 30, 150)
    Q, s = naive.information_matrix(naive.discretize(X)), gpufs.mutual_info(X, y)
    assert np.linalg.eigvalsh(Q)[0] < 0
    assert_gradients(QPFSLayer(), solved, Q, s, np.array(0.4))


@engines
def test_a_singular_Q(engine):
    rng = np.random.default_rng(0)
    factor, s = rng.normal(size=(6, 30)), rng.random(30)
    assert_gradients(QPFSLayer(engine), solved, factor.T @ factor, s, np.array(0.7))


@engines
@pytest.mark.parametrize("shared", [True, False])
def test_batches_broadcast(engine, shared):
    (Q0, s0), (Q1, s1) = problems.convex(0, 8), problems.convex(1, 8)

    def each(Q, s, thetas):
        Q = np.broadcast_to(Q, (2, 8, 8))
        return np.array([[solved(Q[k], s[k], theta) for k in (0, 1)] for (theta,) in thetas])

    arrays = (
        Q0 if shared else np.array([Q0, Q1]),
        np.array([s0, s1]),
        np.array([[0.3], [0.6], [0.9]]),
    )
    assert_allclose(QPFSLayer(engine)(*leaves(*arrays)).detach(), each(*arrays), atol=1e-6)
    assert_gradients(QPFSLayer(engine), each, *arrays)


@engines
def test_repair_drops_negative_eigenvalues(engine):
    Q, s = problems.convex(0, 12)
    Q -= np.eye(12)
    with pytest.raises(ValueError, match=r"positive semidefinite.*repair=True"):
        QPFSLayer("cvxpylayers")(*leaves(Q, s, 0.5))

    def repaired(Q, s, theta):
        values, vectors = np.linalg.eigh((Q + Q.T) / 2)
        return solved(vectors * values.clip(0) @ vectors.T, s, theta)

    assert_gradients(QPFSLayer(engine, repair=True), repaired, Q, s, np.array(0.5))
    assert_gradients(QPFSLayer(engine, repair=True), repaired, np.eye(12), s, np.array(0.5))


@engines
@pytest.mark.parametrize("theta", [0.0, 0.5, 1.0])
def test_the_ends_of_theta_and_copies_have_finite_gradients(engine, theta):
    Q, s = problems.convex(2, 6)
    twice = np.r_[np.arange(6), s.argmax()]
    inputs = leaves(Q[np.ix_(twice, twice)], s[twice], theta)
    weights = QPFSLayer(engine)(*inputs)
    assert_allclose(weights.detach(), [*solved(Q, s, theta), 0], atol=1e-6)
    (weights @ torch.arange(7.0).double()).backward()
    assert all(tensor.grad.abs().max() < 1e3 for tensor in inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("layer", [QPFSLayer(), QPFSLayer("cvxpylayers"), L1SVMLayer()], ids=repr)
def test_dtypes_are_kept_and_a_used_layer_can_be_copied(layer, dtype):
    is_qpfs = isinstance(layer, QPFSLayer)
    first, second = problems.convex(0, 5) if is_qpfs else problems.study(0, 12, 5, 2)
    (first,) = leaves(first, dtype=dtype)
    outputs = [layer(first, second, 0.5)]
    outputs += [
        twin(first, second, 0.5)
        for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer)))
    ]
    outputs = [output if is_qpfs else output[0] for output in outputs]
    outputs[0].square().sum().backward()
    assert outputs[0].dtype == first.grad.dtype == dtype
    assert all(torch.equal(output, outputs[0]) for output in outputs)


def discriminant(layer, y):
    def call(X, C):
        w, b = layer(X, y, C)
        return torch.cat([w, b[..., None]], dim=-1)

    return call


@pytest.mark.parametrize("model", [{}, {"loss": "absolute"}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize(
    ("shape", "C", "scale"), [((21, 300), 1.0, 1), ((41, 6), 0.4, 1), ((21, 9), 1e-3, 1e3)]
)
def test_the_linear_program_equals_l1svc_with_no_gradient_to_C(model, shape, C, scale):
    X, y = problems.study(1, *shape, 2)

    def plain(X, C):
        fitted = gpufs.L1SVC(float(C), **model).fit(X, y)
        return np.r_[fitted.coef_[0], fitted.intercept_]

    layer, arrays = discriminant(L1SVMLayer(**model), y), (X * scale, np.array(C))
    assert_allclose(layer(*leaves(*arrays)).detach(), plain(*arrays), rtol=1e-6, atol=0)
    assert_gradients(layer, plain, *arrays)


def test_a_batch_of_C_values_may_include_an_empty_support():
    X, y = problems.study(0, 15, 8, 2)
    X, Cs = leaves(X, [1e-3, 1.0])
    w, b = L1SVMLayer()(X, y, Cs)
    (w[0].sum() + b[0]).backward()
    assert (w.shape, b[0].item(), w[0].any().item(), w[1].any().item()) == ((2, 8), -1, False, True)
    assert not X.grad.any()


@pytest.mark.parametrize("model", [{}, {"loss": "absolute", "fit_intercept": False}], ids=str)
def test_the_smoothed_model_has_a_gradient_to_C(model):
    X, y = problems.study(2, 21, 40, 2)
    signs, has_b = 2.0 * y - 1, model.get("fit_intercept", True)

    def plain(X, C):
        """Find the signs and the active rows by a general solver, then solve exactly for them."""

        def objective(z):
            w, shortfall = z[:40] - z[40:80], 1 - signs * (X @ (z[:40] - z[40:80]) + has_b * z[80])
            return (
                z[:80].sum()
                + w @ w / 4
                + C * np.sum((shortfall if model else shortfall.clip(0)) ** 2)
            )

        z = minimize(objective, np.zeros(81), bounds=[(0, None)] * 80 + [(None, None)], tol=1e-14).x
        rough = np.r_[z[:40] - z[40:80], has_b * z[80]]
        used, A = np.flatnonzero(np.abs(rough) > 1e-6), np.c_[X, np.ones(21)]
        rows = (signs * (A @ rough) < 1) | bool(model)
        A, is_w, exact = A[np.ix_(rows, used)], used < 40, np.zeros(41)
        right = 2 * C * A.T @ signs[rows] - np.sign(rough[used]) * is_w
        exact[used] = np.linalg.solve(2 * C * A.T @ A + np.diag(is_w / 2), right)
        return exact

    layer = discriminant(L1SVMLayer(smoothing=0.5, **model), y)
    assert_allclose(layer(*leaves(X, 0.3)).detach(), plain(X, 0.3), atol=1e-6)
    assert np.abs(plain(X, 0.3) - plain(X, 0.31)).max() > 1e-3
    assert_gradients(layer, plain, X, np.array(0.3))


def test_the_solver_and_the_derivative_are_always_named(monkeypatch):
    real, calls = cvxpylayers.CvxpyLayer, []
    monkeypatch.setattr(cvxpylayers, "CvxpyLayer", lambda *a, **k: calls.append(k) or real(*a, **k))
    QPFSLayer("cvxpylayers")(*leaves(*problems.convex(0, 4), 0.5))
    L1SVMLayer()(*leaves(*problems.study(0, 12, 5, 2)))
    found = [
        (k["solver"], k["solver_args"]["solve_method"], k["solver_args"]["mode"]) for k in calls
    ]
    assert found == [("DIFFCP", "Clarabel", "dense")] * 2


def test_a_solver_that_drops_the_inequalities_is_caught(monkeypatch):
    real = cones.solve

    def careless(problem, *rest):
        return real(type(problem)(problem.objective, problem.constraints[1:]), *rest)

    monkeypatch.setattr(cones, "solve", careless)
    with pytest.raises(RuntimeError, match="negative or do not sum to 1"):
        QPFSLayer("cvxpylayers")(*leaves(*problems.convex(0, 20), 0.9))


def test_the_iteration_limit_is_never_silent():
    qp, lp = leaves(*problems.convex(0, 20), 0.5), leaves(*problems.study(0, 20, 9, 2))
    for layer, inputs in [
        (QPFSLayer("cvxpylayers", max_iter=2), qp),
        (L1SVMLayer(max_iter=2), lp),
        (L1SVMLayer(max_iter=2, smoothing=1.0), lp),
    ]:
        with pytest.raises(RuntimeError, match="Raise max_iter"):
            layer(*inputs)
    with pytest.warns(ConvergenceWarning):
        QPFSLayer(max_iter=1)(*qp)


def test_smo_takes_ten_thousand_features():
    X, y = gpufs.datasets.make_microarray(60, 10_000, n_classes=3)
    Q, s = torch.from_numpy(gpufs.mutual_info_matrix(X)).requires_grad_(), gpufs.mutual_info(X, y)
    weights = QPFSLayer()(Q, s, 0.5)
    weights.square().sum().backward()
    assert_allclose(weights.detach(), gpufs.QPFS(theta=0.5).fit(X, y).weights_, atol=1e-6)
    assert torch.equal(Q.grad.any(dim=0), weights > 0)


@pytest.mark.parametrize(
    ("layer", "arrays", "message"),
    [
        (QPFSLayer(), (np.eye(2), [1, 2], 1.5), "theta must be from 0 to 1"),
        (QPFSLayer(), (np.eye(2), [1, 2, 3], 0.5), "Q must be 3 × 3"),
        (QPFSLayer(), (np.eye(2), [1, np.nan], 0.5), r"s\[1\] is NaN"),
        (QPFSLayer(), (np.eye(2), np.ones((2, 2)), [0.1, 0.2, 0.3]), "do not broadcast"),
        (L1SVMLayer(), (np.eye(3), [0, 1, 2]), "two classes"),
        (L1SVMLayer(), (np.eye(3), [0, 1]), "3 rows, but y has 2"),
        (L1SVMLayer(), (np.eye(2), [0, 1], 0), "C must be positive"),
    ],
)
def test_bad_input_is_explained(layer, arrays, message):
    with pytest.raises(ValueError, match=message):
        layer(*leaves(*arrays))


def test_the_rest_of_gpufs_imports_neither_torch_nor_cvxpy():
    code = "import sys; from gpufs import *; print({'torch', 'cvxpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.gpu
def test_cuda_tensors_stay_on_their_device():
    device = "cuda" if torch.cuda.is_available() else pytest.skip("this torch has no CUDA")
    Q, s = problems.convex(0, 30)

    def on_the_gpu(*inputs):
        weights = QPFSLayer()(*(tensor.to(device) for tensor in inputs))
        assert weights.is_cuda
        return weights.cpu()

    with gpufs.use_backend("cupy"):
        assert_gradients(on_the_gpu, solved, Q, s, np.array(0.5))
