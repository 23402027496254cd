"""Who competes at each job. gpufs starts from the raw values; peers are handed the levels."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.preprocessing import scale

import gpufs
from benchmarks import baselines, peers
from gpufs import backends
from gpufs.backends.host import to_host

THETAS = np.linspace(0.1, 0.9, 16)
_PICKS_COMPARED = 20  # later ones can differ by how ties and copies are treated


@dataclass(frozen=True)
class Answer:
    kind: str  # answers of one kind must agree
    values: Any
    seconds: float | None = None  # from a peer that times itself, in another process
    remark: str = ""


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


Contenders = Iterator[tuple[str, Callable[[], Answer]]]  # the first is the baseline


def _ours(name: str, job: Callable[..., Answer], study: Study, *names: str) -> Contenders:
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
        return Answer("order", gpufs.QPFS().fit(X, y).order_)

    def by_praznik() -> Answer:
        row, seconds = peers.praznik("matrix", study.levels, study.y)
        return Answer("matrix", row[1:], seconds)

    products = baselines.information_by_matrix_products
    yield "matrix, NumPy products", lambda: _first_row(products(study.levels))
    if _can_run("cupy"):
        cupy = backends.current().xp
        levels = cupy.asarray(study.levels)
        yield "matrix, CuPy products", lambda: _first_row(products(levels, cupy, 4096))
    if peers.praznik_version():
        yield "matrix, praznik", by_praznik
    for device in _fast_select_devices():
        job = partial(peers.fast_select_matrix, study.levels, study.y, device)
        yield f"matrix, fast-select {device}", partial(lambda job: _first_row(job()), job)
    yield from _ours("matrix", lambda X, _: _first_row(gpufs.mutual_info_matrix(X)), study)
    yield from _ours("whole fit", fit, study, "numpy", "numba", "cupy")


def _fast_select_devices() -> list[str]:
    return ["cpu"] + ["gpu"] * _can_run("cupy") if find_spec("fast_select") else []


def mrmr(study: Study) -> Contenders:
    def answer(picks: Any, seconds: float | None = None) -> Answer:
        return Answer("picks", picks[:_PICKS_COMPARED], seconds)

    if peers.praznik_version():
        yield "praznik", lambda: answer(*peers.praznik("mrmr", study.levels, study.y))
    for device in _fast_select_devices():
        job = partial(peers.fast_select_mrmr, study.levels, study.y, device)
        yield f"fast-select {device}", partial(lambda job: answer(job()), job)
    yield from _ours("MRMR(400)", lambda X, y: answer(gpufs.MRMR(400).fit(X, y).order_), study)


def sweep(study: Study) -> Contenders:
    def splits(n_folds: int) -> list[tuple[np.ndarray, np.ndarray]]:
        cv = StratifiedShuffleSplit(n_folds, test_size=max(14, len(study.y) // 10), random_state=0)
        return list(cv.split(study.y, study.y))

    def separate(X: Any, y: np.ndarray) -> Answer:
        folds = ((X[backends.current().to_device(train)], y[train]) for train, _ in ten)
        fits = (gpufs.QPFS(theta=theta).fit(*fold) for fold in folds for theta in THETAS)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*near-constant")  # common at a low θ
            return Answer("10", np.array([fit.order_[:400] for fit in fits]))

    def batched(cv: list[Any], X: Any, y: np.ndarray) -> Answer:
        path = gpufs.qpfs_path(X, y, THETAS, cv=cv, depth=400)
        return Answer(str(len(cv)), path.order.reshape(16 * len(cv), -1))

    ten = splits(10)
    yield from _ours("160 separate fits", separate, study)
    yield from _ours("10 folds x 16 thetas", partial(batched, ten), study)
    yield from _ours("100 folds x 16 thetas", partial(batched, splits(100)), study)


def _path(X: Any, y: np.ndarray, **options: Any) -> Answer:
    path = gpufs.l1svm_path(X, y, depth=1, **options)
    remark = f"gap {path.dual_gap.max():.0e}; {path.used_simplex.mean():.0%} by simplex"
    return Answer("objective", path.objective.ravel(), remark=remark)


def l1_path(study: Study) -> Contenders:
    """The commonest class against the rest, standardised, over the automatic grid of 30."""
    X, y = scale(study.X), study.y == np.bincount(study.y).argmax()
    Cs, study = gpufs.l1svm_path(X, y, solver="simplex").Cs, Study.of(X, y)
    by_linprog = partial(baselines.l1_objectives_by_linprog, X, 2.0 * y - 1, Cs)
    yield "linprog for each C", lambda: Answer("objective", by_linprog())
    yield "simplex", partial(_path, X, y, Cs=Cs, solver="simplex")
    yield "simplex, finding the grid too", partial(_path, X, y, solver="simplex")
    yield from _ours("admm", partial(_path, Cs=Cs, solver="admm"), study)
    yield from _ours("admm, no finish", partial(_path, Cs=Cs, solver="admm", finish=False), study)
    yield from _ours("subgradient", partial(_path, Cs=Cs, solver="subgradient"), study)


def l1_sweep(study: Study) -> Contenders:
    """Every class, 30 values of C and 10 folds: the job for which ADMM is meant."""
    cv = StratifiedShuffleSplit(10, test_size=max(14, len(study.y) // 10), random_state=0)
    job = partial(_path, Cs=np.geomspace(0.02, 1, 30), cv=cv, standardize=True)
    yield "simplex", partial(job, study.X, study.y, solver="simplex")
    yield from _ours("admm", partial(job, solver="admm"), study, "cupy")


JOBS = {"matrix": matrix_and_fit, "mrmr": mrmr, "sweep": sweep, "l1": l1_path, "l1-sweep": l1_sweep}
