"""`gpufs demo`."""

from argparse import Namespace
from time import perf_counter

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from gpufs import QPFS, backends
from gpufs.datasets import load_srbct

_N_SELECTED = 20


def run(options: Namespace) -> int:
    name = backends.get_backend()
    study = load_srbct()
    X, y = study.data[study.is_train], study.target[study.is_train]
    print(f"SRBCT (Khan et al. 2001): {X.shape[1]:,} genes, {len(X)} training samples, 4 tumours.")
    print("Genes are named by their position in the study.\n", flush=True)

    selector, seconds = QPFS(_N_SELECTED), []
    for _ in range(2):
        start = perf_counter()
        selector.fit(X, y)
        seconds.append(perf_counter() - start)
    print("rank  gene    weight  relevance (nats)")
    for rank, gene in enumerate(selector.order_[:_N_SELECTED], start=1):
        weight, relevance = selector.weights_[gene], selector.relevance_[gene]
        print(f"{rank:>4}  {study.feature_names[gene]:<6}  {weight:.4f}  {relevance:.4f}")

    classifier = make_pipeline(StandardScaler(), LinearSVC(dual=False))
    classifier.fit(selector.transform(X), y)
    X_test, y_test = study.data[~study.is_train], study.target[~study.is_train]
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
    return 0
