"""The default scoring models, as scikit-learn and scikit-survival fit them."""

from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC


def svm(class_weight=None):
    model = LinearSVC(dual=True, tol=1e-9, max_iter=1_000_000, class_weight=class_weight)
    return make_pipeline(StandardScaler(), model.set_params(random_state=0))


def ridge():
    return make_pipeline(StandardScaler(), Ridge())


def cox():
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    return make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis(alpha=1, tol=1e-14))
