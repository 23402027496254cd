"""`gpufs demo`."""

from argparse import Namespace
from time import perf_counter

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from gpufs import QPFS, SignatureCV, backends, error_curve, study
from gpufs.datasets import load_srbct

_N_SELECTED = 20
_SIZES = (5, 10, 20, 50, 100)


def demo_command(options: Namespace) -> int:
    """Run the papers' method and a whole study on the SRBCT tumours."""
    name = backends.get_backend()
    srbct = load_srbct()
    X, y = srbct.data[srbct.is_train], srbct.target[srbct.is_train]
    print(f"SRBCT (Khan et al. 2001): {X.shape[1]:,} genes, {len(X)} training samples, 4 tumours.")
    print("Genes are named by their position in the study.\n", flush=True)

    selector = QPFS(_N_SELECTED)
    seconds = []
    for _ in range(2):
        start = perf_counter()
        selector.fit(X, y)
        seconds.append(perf_counter() - start)
    print("rank  gene    weight  relevance (nats)")
    for rank, gene in enumerate(selector.order_[:_N_SELECTED], start=1):
        weight, relevance = selector.weights_[gene], selector.relevance_[gene]
        print(f"{rank:>4}  {srbct.feature_names[gene]:<6}  {weight:.4f}  {relevance:.4f}")

    classifier = make_pipeline(StandardScaler(), LinearSVC(dual=False))
    classifier.fit(selector.transform(X), y)
    X_test, y_test = srbct.data[~srbct.is_train], srbct.target[~srbct.is_train]
    wrong = classifier.predict(selector.transform(X_test)) != y_test
    verdict = "converged" if selector.converged_ else "not converged"
    print(f"\ntheta        {selector.theta_:.4f}")
    print(f"back end     {name}: {backends.current().describe()}")
    print(f"time         {seconds[1]:.3f} s (first fit, with any compiling: {seconds[0]:.1f} s)")
    print(f"certificate  {selector.kkt_violation_:.1e} against tol {selector.tol:g}: {verdict}")
    print(
        f"test error   {wrong.sum()} of {len(wrong)} samples ({wrong.mean():.0%}), "
        f"by a linear SVM on these {_N_SELECTED} genes"
    )
    _run_the_papers_protocol(X, y)
    _run_a_study(X, y, X_test, y_test)
    return 0


def _run_the_papers_protocol(X: np.ndarray, y: np.ndarray) -> None:
    print(
        "\nThe paper's protocol: 100 splits of the training samples, selecting in each.", flush=True
    )
    error_curve(QPFS(), X, y, n_features=_SIZES, cv=2)  # so that compiling is not timed
    start = perf_counter()
    curve = error_curve(QPFS(), X, y, n_features=_SIZES)
    seconds = perf_counter() - start
    print("genes      " + "".join(f"{size:>7}" for size in curve.n_features))
    print("test error " + "".join(f"{error:>7.1%}" for error in curve.mean))
    print(f"time         {seconds:.2f} s")


def _run_a_study(X: np.ndarray, y: np.ndarray, X_test: np.ndarray, y_test: np.ndarray) -> None:
    print("\nA whole study of the training samples: gpufs.study(X, y).", flush=True)
    SignatureCV().fit(X, y)  # so that compiling is not timed
    start = perf_counter()
    result = study(X, y)
    seconds = perf_counter() - start
    print(result)
    wrong = result.signature.predict(X_test) != y_test
    print(f"test error   {wrong.sum()} of the {len(wrong)} other samples")
    print(f"time         {seconds:.2f} s")
