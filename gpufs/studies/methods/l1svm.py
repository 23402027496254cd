"""`--method l1svm`. Its weights are shown for standardised features, so that they compare."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from gpufs._utils.arrays import scale_columns
from gpufs._utils.errors import Option, OptionError
from gpufs.estimators.l1svc import L1SVC, first_entries
from gpufs.estimators.l1svc_cv import L1SVCCV
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes
from gpufs.l1svm.path import L1SVMPath, l1svm_path
from gpufs.scoring.metrics import is_balanced
from gpufs.studies.data import StudyData
from gpufs.studies.methods.interface import Method, Parameter, Selection

_JUST_PAST = 1 + 1e-6  # the support at a breakpoint is not unique


class L1SVMMethod(Method):
    title = "The L1 discriminant"
    flags = ("C", "class_weight", "rank_by")
    parameter = Parameter(
        name="C",
        symbol="C",
        path_title="Coefficient path",
        effect="A larger C admits more features.",
    )
    weights_note = "The weight is the standardised coefficient, in the class where it is largest."
    tested_with = "the discriminant itself"

    def __init__(self, options: Mapping[str, Any], samples: Samples, kept: Sequence[int]) -> None:
        if not isinstance(samples.target, Classes):
            raise OptionError(
                f"The target is {samples.target.kind}, but l1svm needs classes. Use ",
                Option("method", "qpfs"),
                ".",
            )
        super().__init__(options, samples, kept)

    def selector(self, k: int) -> L1SVC:
        return L1SVC(n_features_to_select=k, **self._settings())

    def notes(self, n_missing: int) -> list[str]:
        return [
            "Features are standardised, and missing values filled with the mean, from the "
            "training rows."
        ]

    def select(self, data: StudyData, k: int) -> Selection:
        C = self.options["C"]
        if C is None:
            return self._select_by_entry(data, k)
        model = L1SVC(C, **self._settings()).fit(data.matrix, data.target)
        remark = f"{model.n_features_:,} features have weight at C = {C:g}."
        return replace(self.describe(data, model, model.order_[:k]), remark=remark)

    def describe(self, data: StudyData, fitted: Any, features: np.ndarray) -> Selection:
        strongest_class = np.abs(fitted.coef_).argmax(axis=0)
        largest = np.take_along_axis(fitted.coef_, strongest_class[None], axis=0)[0]
        selection = super().describe(data, fitted, features)
        return replace(selection, weights=largest * _deviations(data))

    def search(self, **settings: Any) -> L1SVCCV:
        if self.options["k"]:
            raise ValueError("With l1svm, C sets the number of features: give --C in place of -k.")
        return L1SVCCV(**self.given(Cs="C"), **self._settings(), **settings)

    def chosen_selector(self, search: L1SVCCV) -> L1SVC:
        return L1SVC(search.C_, **self._settings())

    def path(self, data: StudyData, search: Any) -> L1SVMPath:
        Cs = search.cv_results_["param_C"]
        path = l1svm_path(data.matrix, data.target, Cs, depth=1, **self._settings())
        return replace(path, coef=scale_columns(path.coef, _deviations(data)))

    def _select_by_entry(self, data: StudyData, k: int) -> Selection:
        """Take the first k features to enter the path, at the least C by which they all have."""
        order, entry = first_entries(self.selector(k), data.matrix, data.target)
        entered = entry[entry < np.inf]
        C = _JUST_PAST * entered.max() if len(entered) else 1.0
        model = L1SVC(C, **self._settings()).fit(data.matrix, data.target)
        rule = "take turns by class" if self.options["rank_by"] == "class" else "are"
        remark = f"Features {rule} in order of entry as C grows. Weights are those at C = {C:.4g}."
        return replace(self.describe(data, model, order), remark=remark)

    def _settings(self) -> dict[str, Any]:
        given = self.given(class_weight="class_weight", rank_by="rank_by")
        if is_balanced(self.options.get("scoring")):  # as the scoring model then does
            given["class_weight"] = "balanced"
        return {"standardize": True, "impute": True, **given}


def _deviations(data: StudyData) -> np.ndarray:
    """Return the factors that turn coefficients into standardised ones."""
    matrix = data.matrix
    matrix = matrix.loaded()
    filled = matrix.filled(matrix.means(np.arange(matrix.n_samples))).values
    return np.sqrt(StandardScaler(with_mean=False).fit(filled).var_)
