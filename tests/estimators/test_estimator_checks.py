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
]
CHECKS = [
    pytest.param(estimator, check, id=f"{number}-{getattr(check, 'func', check).__name__}")
    for number, each in enumerate(ESTIMATORS)
    for estimator, check in estimator_checks_generator(each)
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_scikit_learns_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without it, one check skips itself
    check(estimator)
