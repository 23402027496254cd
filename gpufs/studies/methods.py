"""The values of `--method`: all that the commands and the report know of each.

A new method is a subclass of `SelectionMethod` here, and an entry in `gpufs.studies.METHODS`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.preprocessing import StandardScaler

from gpufs._utils.arrays import scale_columns
from gpufs._utils.errors import Option, OptionError
from gpufs.estimators.conditional import CMIM, JMI
from gpufs.estimators.l1svc import L1SVC, first_entries
from gpufs.estimators.l1svc_cv import L1SVCCV
from gpufs.estimators.mrmr import MRMR
from gpufs.estimators.pipelines import split_steps
from gpufs.estimators.qpfs import QPFS
from gpufs.estimators.qpfs_cv import QPFSCV
from gpufs.estimators.univariate import Univariate
from gpufs.evaluation.adapter import fit_steps
from gpufs.evaluation.size_search import SizeSearch
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes
from gpufs.l1svm.path import L1SVMPath, l1svm_path
from gpufs.qpfs.path import QPFSPath, qpfs_path
from gpufs.scoring.metrics import is_balanced
from gpufs.similarity.functions import mutual_info
from gpufs.studies.data import StudyData
from gpufs.studies.evidence import Selection

_RELEVANCE_NOTES = {
    "correlation": "Relevance is the absolute correlation with the target.",
    "signed_correlation": "Relevance is the correlation ratio with the target, from 0 to 1.",
}

_PATH_THETAS = np.linspace(0.1, 1, 19)

_JUST_PAST = 1 + 1e-6  # a factor on C, since the support at a breakpoint is not unique


@dataclass(frozen=True)
class SearchedParameter:
    """What a method's search varies, besides or in place of the number of features."""

    name: str  # in `best_params_`
    symbol: str
    path_title: str
    effect: str  # a sentence on what a larger value does


class SelectionMethod(ABC):
    """A way to select features. A subclass needs only a `title` and a `selector`.

    Its search then chooses the number of features, and its report has no path.
    """

    title: ClassVar[str]  # as the subject of a sentence
    flags: ClassVar[tuple[str, ...]] = ()  # those of the methods' flags that apply to it
    parameter: SearchedParameter | None = None
    weights_note = ""
    relevance_note = "Relevance is the mutual information with the target, in nats."
    tested_with: ClassVar[str] = "a linear model on the standardised features"

    def __init__(self, options: Mapping[str, Any], samples: Samples, kept: Sequence[int]) -> None:
        """`options` are the command's flags, with None for any that is not given or not its own."""
        self.options = options
        self.samples = samples
        self.target = samples.target
        self.kept = list(kept)

    @abstractmethod
    def selector(self, k: int) -> Any:
        """Return an unfitted scikit-learn selector that keeps k features."""

    def notes(self, n_missing: int) -> list[str]:
        """Return sentences that tell the user how the method treats their values."""
        return []

    def select(self, data: StudyData, k: int) -> Selection:
        """Find the k best features of all the samples."""
        rows = np.arange(len(data.samples))
        steps = split_steps(self.selector(k))
        found = fit_steps(steps, data.matrix, rows, data.samples, np.array([k]))
        return self.describe(data, found.selector, found.order[:k])

    def describe(self, data: StudyData, fitted: Any, features: np.ndarray) -> Selection:
        """Return `features`, with what a fitted selector knows of them."""
        relevance = getattr(fitted, "relevance_", None)
        if relevance is None:
            relevance = mutual_info(data.matrix, data.target, target=self.target.kind)
        return Selection(
            features=features,
            relevance=relevance,
            weights=getattr(fitted, "weights_", None),
            copy_of=getattr(fitted, "copy_of_", None),
        )

    def search(self, **settings: Any) -> Any:
        """Return an unfitted search, with the `settings` that all of gpufs's searches take."""
        return SizeSearch(
            self.selector(1), n_features=self.options.get("k"), target=self.target.kind, **settings
        )

    def describe_choice(self, data: StudyData, search: Any) -> Selection:
        """Return the features that a fitted search chose."""
        fitted = getattr(search, "selector_", search)
        return self.describe(data, fitted, search.order_[: search.n_features_])

    def chosen_selector(self, search: Any) -> Any:
        """Return an unfitted selector with the values that a fitted search chose."""
        return self.selector(search.n_features_)

    def path(self, data: StudyData, search: Any) -> Any:
        """Return the path over `parameter` on all the samples, for `gpufs.plot.path`."""
        return None

    def given_flags(self, **flag_of_keyword: str) -> dict[str, Any]:
        """Return keyword arguments from the named flags, without those that the user left out."""
        values = {keyword: self.options.get(flag) for keyword, flag in flag_of_keyword.items()}
        return {keyword: value for keyword, value in values.items() if value is not None}

    @property
    def confounder_argument(self) -> dict[str, Any]:
        """The keyword argument that hands any confounders to a fit."""
        confounders = self.samples.confounders
        return {} if confounders is None else {"confounders": confounders}

    @property
    def binning(self) -> dict[str, Any]:
        """The keyword arguments that say how to cut values into levels."""
        return self.given_flags(binning="binning", n_bins="bins")


class SimilarityMethod(SelectionMethod):
    """A method that weighs relevance against redundancy, by information unless told otherwise."""

    flags: ClassVar[tuple[str, ...]] = ("binning", "bins", "keep")
    default_measure: ClassVar[str] = "mutual_info"

    def __init__(self, options: Mapping[str, Any], samples: Samples, kept: Sequence[int]) -> None:
        super().__init__(options, samples, kept)
        self.measure = options.get("measure") or self.default_measure
        if self.measure != "mutual_info":
            self.relevance_note = _RELEVANCE_NOTES[self.measure]

    def notes(self, n_missing: int) -> list[str]:
        if n_missing == 0:
            return []
        if self.measure == "mutual_info":
            return ["A missing value joins its feature's commonest level."]
        return ["A missing value takes its feature's mean."]

    def settings(self) -> dict[str, Any]:
        """Return the keyword arguments that all such selectors take."""
        return {"target": self.target.kind, "keep": self.kept or None, **self.binning}


class QPFSMethod(SimilarityMethod):
    title = "QPFS"
    flags: ClassVar[tuple[str, ...]] = (
        *SimilarityMethod.flags,
        "measure",
        "adjust_for",
        "theta",
        "rank_by",
    )
    parameter: SearchedParameter | None = SearchedParameter(
        name="theta",
        symbol="θ",
        path_title="Weight path",
        effect="A larger θ favours relevance over low redundancy.",
    )
    weights_note = (
        "Weights sum to one; a feature without weight is ranked by how near it is to gaining some."
    )

    def __init__(self, options: Mapping[str, Any], samples: Samples, kept: Sequence[int]) -> None:
        super().__init__(options, samples, kept)
        is_automatic = options.get("theta") in (None, "auto", "sampled")
        if self.measure == "signed_correlation" and is_automatic:
            self.parameter = None  # the number of features sets θ
            self.weights_note = "Features are in order of entry. One that has left has no weight."

    def selector(self, k: int) -> QPFS:
        return QPFS(k, **self.given_flags(theta="theta"), **self.settings())

    def select(self, data: StudyData, k: int) -> Selection:
        fitted = self.selector(k).fit(data.matrix, data.target, **self.confounder_argument)
        n_weighted = np.count_nonzero(fitted.weights_)
        remark = f"QPFS at theta = {fitted.theta_:.4f} gives weight to {n_weighted:,} features."
        if self.parameter is None:
            remark += " They are in order of entry as theta falls."
        return replace(self.describe(data, fitted, fitted.order_[:k]), remark=remark)

    def search(self, **settings: Any) -> QPFSCV:
        grid = self.given_flags(thetas="theta", n_features="k")
        if self.parameter is None:
            grid["thetas"] = "auto"
        return QPFSCV(**grid, **self.settings(), **settings)

    def chosen_selector(self, search: QPFSCV) -> QPFS:
        return QPFS(search.n_features_, theta=search.best_params_["theta"], **self.settings())

    def path(self, data: StudyData, search: QPFSCV) -> QPFSPath | None:
        if self.parameter is None:
            return None
        thetas = np.union1d(_PATH_THETAS, search.theta_)
        return qpfs_path(
            data.matrix, data.target, thetas, depth=1, **self.confounder_argument, **self.settings()
        )

    def settings(self) -> dict[str, Any]:
        given = self.given_flags(rank_by="rank_by", random_state="seed")
        return {**super().settings(), "measure": self.measure, **given}


class SignedQPFSMethod(QPFSMethod):
    title = "QPFS by signed correlation"
    flags = ("keep", "adjust_for", "theta", "rank_by")
    default_measure = "signed_correlation"


class L1SVMMethod(SelectionMethod):
    """The L1 discriminant. Weights are shown for standardised features, so that they compare."""

    title = "The L1 discriminant"
    flags = ("C", "class_weight", "rank_by")
    parameter = SearchedParameter(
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
        return L1SVCCV(**self.given_flags(Cs="C"), **self._settings(), **settings)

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
        given = self.given_flags(class_weight="class_weight", rank_by="rank_by")
        if is_balanced(self.options.get("scoring")):  # as the scoring model then does
            given["class_weight"] = "balanced"
        return {"standardize": True, "impute": True, **given}


def _deviations(data: StudyData) -> np.ndarray:
    """Return the factors that turn coefficients into standardised ones."""
    matrix = data.matrix.loaded()
    filled = matrix.filled(matrix.means(np.arange(matrix.n_samples))).values
    return np.sqrt(StandardScaler(with_mean=False).fit(filled).var_)


class MRMRMethod(SimilarityMethod):
    title = "mRMR"
    flags = (*SimilarityMethod.flags, "measure", "adjust_for")

    def selector(self, k: int) -> MRMR:
        return MRMR(k, measure=self.measure, **self.settings())


class JMIMethod(SimilarityMethod):
    title = "JMI"

    def selector(self, k: int) -> JMI:
        return JMI(k, **self.settings())


class CMIMMethod(SimilarityMethod):
    title = "CMIM"

    def selector(self, k: int) -> CMIM:
        return CMIM(k, **self.settings())


class UnivariateMethod(SimilarityMethod):
    title = "The univariate ranking"
    flags = ("keep", "adjust_for")
    default_measure = "signed_correlation"  # whose relevance it is

    def selector(self, k: int) -> Univariate:
        return Univariate(k, **self.settings())
