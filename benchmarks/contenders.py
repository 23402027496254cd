"""Who competes at each job. gpufs starts from the raw values; peers are handed the levels."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import gpufs
from benchmarks import baselines, peers
from benchmarks.jobs import THETAS, paper_splits
from gpufs import backends
from gpufs.backends.host import to_host
from gpufs.evaluation.error_curve import SIZES
from gpufs.inputs.matrix import check_matrix
from gpufs.inputs.samples import Samples
from gpufs.inputs.target_checks import check_classes
from gpufs.resampling.folds import Resampling
from gpufs.scoring.subsets import SubsetScorer

_PICKS_COMPARED = 20  # later ones can differ by how ties and copies are treated
_TALL_FROM = 1_000  # samples
_LIBLINEAR = make_pipeline(StandardScaler(), LinearSVC(dual=False, tol=1e-2, max_iter=20_000))


@dataclass(frozen=True)
class Answer:
    kind: str  # answers of one kind must agree
    values: Any
    seconds: float | None = None  # from a peer that times itself, in another process
    remark: str = ""
    contest: str = ""  # its speed is set against the first contender of the same contest


@dataclass(frozen=True)
class Study:
    """Forms of one data set, made outside anyone's time."""

    X: np.ndarray
    y: np.ndarray
    levels: np.ndarray
    on_device: Any

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray) -> "Study":
        with gpufs.use_backend("numpy"):
            levels = gpufs.discretize(X)
        y = np.unique(y, return_inverse=True)[1]
        return cls(X, y, levels, backends.current().to_device(X))


Contenders = Iterator[tuple[str, Callable[[], Answer]]]  # each contest's first is its baseline


def ours(name: str, job: Callable[..., Answer], study: Study, *names: str) -> Contenders:
    """Yield `job(X, y)` on each of the named back ends that can run."""

    def run(backend: str) -> Answer:
        with gpufs.use_backend(backend):
            return job(study.on_device if backend == "cupy" else study.X, study.y)

    for backend in names or ("numba", "cupy"):
        if _can_run(backend):
            yield f"{name}, {backend}", partial(run, backend)


def _can_run(backend: str) -> bool:
    return backend != "cupy" or gpufs.get_backend() == "cupy"


def _first_row(matrix: Any) -> Answer:
    return Answer("matrix", to_host(matrix[0, 1:]).copy())


def matrix_and_fit(study: Study) -> Contenders:
    def fit(X: Any, y: np.ndarray) -> Answer:
        selector = gpufs.QPFS().fit(X, y)
        return Answer("order", selector.order_, remark=f"theta {selector.theta_:.5f}")

    def sampled(X: Any, y: np.ndarray) -> Answer:
        theta = gpufs.QPFS(theta="sampled").fit(X, y).theta_
        return Answer("theta", theta, remark=f"theta {theta:.5f}")

    def by_praznik() -> Answer:
        row, seconds = peers.praznik("matrix", study.levels, study.y)
        return Answer("matrix", row[1:], seconds)

    products = baselines.information_by_matrix_products
    yield "matrix, NumPy products", lambda: _first_row(products(study.levels))
    if _can_run("cupy"):
        cupy = backends.current().xp
        levels = cupy.asarray(study.levels)
        yield "matrix, CuPy products", lambda: _first_row(products(levels, cupy, 4096))
    if peers.r_package_version("praznik"):
        yield "matrix, praznik", by_praznik
    for device in _fast_select_devices():
        job = partial(peers.fast_select_matrix, study.levels, study.y, device)
        yield f"matrix, fast-select {device}", partial(lambda job: _first_row(job()), job)
    yield from ours("matrix", lambda X, _: _first_row(gpufs.mutual_info_matrix(X)), study)
    yield from ours("whole fit", fit, study, "numpy", "numba", "cupy")
    yield from ours("sampled theta", sampled, study)


def _fast_select_devices() -> list[str]:
    if find_spec("fast_select") is None:
        return []
    return ["cpu", "gpu"] if _can_run("cupy") else ["cpu"]


def mrmr(study: Study) -> Contenders:
    def answer(picks: Any, seconds: float | None = None) -> Answer:
        return Answer("picks", picks[:_PICKS_COMPARED], seconds)

    if peers.r_package_version("praznik"):
        yield "praznik", lambda: answer(*peers.praznik("mrmr", study.levels, study.y))
    for device in _fast_select_devices():
        job = partial(peers.fast_select_mrmr, study.levels, study.y, device)
        yield f"fast-select {device}", partial(lambda job: answer(job()), job)
    yield from ours("MRMR(400)", lambda X, y: answer(gpufs.MRMR(400).fit(X, y).order_), study)


def jmi_and_cmim(study: Study) -> Contenders:
    """All 100 picks are compared."""

    def by_praznik(name: str) -> Answer:
        return Answer(name, *peers.praznik(name.lower(), study.levels, study.y), contest=name)

    def fit(name: str, X: Any, y: np.ndarray) -> Answer:
        return Answer(name, getattr(gpufs, name)(100).fit(X, y).order_[:100], contest=name)

    for name in ("JMI", "CMIM"):
        if peers.r_package_version("praznik"):
            yield f"{name}, praznik", partial(by_praznik, name)
        yield from ours(f"{name}(100)", partial(fit, name), study)


def signed(study: Study) -> Contenders:
    """Fifty features by signed correlation, against the default fit, which gives others."""

    def fit(kind: str, selector: gpufs.QPFS, X: Any, y: np.ndarray) -> Answer:
        remark = f"X is {study.X.nbytes / 1e6:.1f} MB"
        return Answer(kind, selector.fit(X, y).order_[:50], remark=remark)

    by_sign = partial(fit, "signed", gpufs.QPFS(50, measure="signed_correlation"))
    yield from ours("default fit", partial(fit, "default", gpufs.QPFS()), study)
    yield from ours("signed, 50 features", by_sign, study, "numba", "numpy", "cupy")


def sparse(study: Study) -> Contenders:
    """Fifty features by each correlation, from a dense X and from the same X as CSR."""

    def dense_fit(measure: str, X: Any, y: np.ndarray) -> Answer:
        picks = gpufs.QPFS(50, measure=measure).fit(X, y).order_[:50]
        return Answer(measure, picks, contest=measure)

    def sparse_fit(measure: str, _: Any, y: np.ndarray) -> Answer:
        return dense_fit(measure, compressed, y)

    compressed = csr_array(study.X)
    for name, measure in (("correlation", "correlation"), ("signed", "signed_correlation")):
        yield from ours(f"{name}, dense", partial(dense_fit, measure), study)
        yield from ours(f"{name}, sparse", partial(sparse_fit, measure), study)


def sweep(study: Study) -> Contenders:
    def separate(X: Any, y: np.ndarray) -> Answer:
        folds = ((X[backends.current().to_device(train)], y[train]) for train, _ in ten)
        fits = (gpufs.QPFS(theta=theta).fit(*fold) for fold in folds for theta in THETAS)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*near-constant")  # common at a low θ
            return Answer("10", np.array([fit.order_[:400] for fit in fits]))

    def batched(cv: list[Any], X: Any, y: np.ndarray) -> Answer:
        path = gpufs.qpfs_path(X, y, THETAS, cv=cv, depth=400)
        return Answer(str(len(cv)), path.order.reshape(16 * len(cv), -1))

    ten = paper_splits(study.y, 10)
    yield from ours("160 separate fits", separate, study)
    yield from ours("10 folds x 16 thetas", partial(batched, ten), study)
    yield from ours("100 folds x 16 thetas", partial(batched, paper_splits(study.y, 100)), study)


def _against_liblinear(job: Callable[..., np.ndarray], study: Study, *backends: str) -> Contenders:
    """Yield `job(estimator, X, y)`, which returns errors or accuracies.

    The baseline stops far short of the optimum. Our answers are checked against LIBLINEAR run to
    the end, in the form that converges on this shape of data.
    """

    def run(kind: str, estimator: Any, X: Any, y: np.ndarray) -> Answer:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Liblinear failed to converge")
            scores = job(estimator, X, y)
        return Answer(kind, scores.round(9), remark=f"mean {scores.mean():.4f}")

    exact = LinearSVC(dual=len(study.X) < _TALL_FROM, tol=1e-8, max_iter=1_000_000)
    converged = make_pipeline(StandardScaler(), exact)
    yield "LIBLINEAR", partial(run, "rough scores", _LIBLINEAR, study.X, study.y)
    yield "LIBLINEAR to 1e-8", partial(run, "scores", converged, study.X, study.y)
    yield from ours("batched", partial(run, "scores", None), study, *backends)


def curve(study: Study) -> Contenders:
    """Ten splits of the paper's protocol."""

    def job(estimator: Any, X: Any, y: np.ndarray) -> np.ndarray:
        return gpufs.error_curve(gpufs.QPFS(), X, y, cv=splits, estimator=estimator).errors

    splits = paper_splits(study.y, 10)
    return _against_liblinear(job, study)


def search(study: Study) -> Contenders:
    """QPFSCV with its defaults."""

    def job(estimator: Any, X: Any, y: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*near-constant")
            return gpufs.QPFSCV(estimator=estimator).fit(X, y).cv_results_["mean_test_score"]

    return _against_liblinear(job, study)


def scoring(study: Study) -> Contenders:
    """The scoring alone of four splits of the paper's protocol."""

    def job(estimator: Any, X: Any, y: np.ndarray) -> np.ndarray:
        data = Resampling.split(splits, check_matrix(X), Samples(check_classes(y, len(y))))
        return SubsetScorer(estimator, "accuracy").score_orders(
            data, range(4), orders, np.array(SIZES)
        )

    splits = paper_splits(study.y, 4)
    orders = gpufs.qpfs_path(study.X, study.y, "sampled", cv=splits, depth=max(SIZES)).order
    return _against_liblinear(job, study, "numpy", "numba", "cupy")
