import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

from gpufs import (
    CMIM,
    JMI,
    L1SVC,
    L1SVCCV,
    MRMR,
    QPFS,
    QPFSCV,
    CountTransformer,
    Signature,
    SignatureCV,
    StabilitySelection,
)

ESTIMATORS = [
    QPFS(),
    QPFS(2, measure="correlation"),
    L1SVC(),
    L1SVC(n_features_to_select=1, standardize=True, solver="admm", max_iter=100),
    QPFS(2, solver="qp", nystrom=0.5),
    MRMR(2),
    QPFSCV(2, thetas=[0.3, 0.7], n_features=[1, 2]),
    L1SVCCV(2, Cs=3, impute=True),
    StabilitySelection(QPFS(1), n_subsamples=3, sample_fraction=0.9, threshold=0.3),
    QPFS(measure="signed_correlation"),
    MRMR(2, measure="signed_correlation", keep=[0]),
    JMI(2),
    CMIM(2),
    CountTransformer(),
    CountTransformer("log2"),
    Signature(QPFS(10, target="classes")),
    SignatureCV(cv=2, penalties=[0.1]),
    SignatureCV(QPFS(measure="signed_correlation", target="continuous"), cv=2, penalties=[0.01]),
]
# What a signature does otherwise on purpose, by the number of the estimator.
EXCUSED = {
    (15, "check_class_weight_classifiers"): "Signature takes only 'balanced'",
    (16, "check_classifiers_regression_target"): "fitted, it follows y",
    (17, "check_regressors_no_decision_function"): "every signature has decision values",
    (17, "check_fit2d_1feature"): "that y is constant in a fold, and the error says so",
}


def checks():
    for number, each in enumerate(ESTIMATORS):
        for estimator, check in estimator_checks_generator(each):
            name = getattr(check, "func", check).__name__
            if (number, name) in EXCUSED:
                continue
            # Numba compiles its kernels again for read-only arrays.
            options = getattr(check, "keywords", {})
            is_read_only = "readonly" in name or options.get("readonly_memmap")
            marks = [pytest.mark.slow] if is_read_only else []
            yield pytest.param(estimator, check, id=f"{number}-{name}", marks=marks)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("estimator", "check"), list(checks()))
def test_scikit_learns_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips itself
    check(estimator)
