"""What the command line and the report ask of a method."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gpufs.estimators.pipelines import split_steps
from gpufs.evaluation.adapter import fit_steps
from gpufs.evaluation.size_search import SizeSearch
from gpufs.inputs.samples import Samples
from gpufs.similarity.functions import mutual_info
from gpufs.studies.data import StudyData

_RELEVANCE_NOTES = {
    "correlation": "Relevance is the absolute correlation with the target.",
    "signed_correlation": "Relevance is the correlation ratio with the target, from 0 to 1.",
}


@dataclass(frozen=True)
class Parameter:
    """What a method's search varies, besides or in place of the number of features."""

    name: str  # in `best_params_`
    symbol: str
    path_title: str
    effect: str  # a sentence on what a larger value does


@dataclass(frozen=True)
class Selection:
    """The best features of a data set, and what a method knows of all of them."""

    features: np.ndarray  # column indices, best first
    relevance: np.ndarray | None = None  # this and the next two have an entry for every column
    weights: np.ndarray | None = None
    copy_of: np.ndarray | None = None
    remark: str | None = None  # for the user, on how they were chosen


class Method(ABC):
    """A way to select features. A subclass needs only a `title` and a `selector`.

    Its search then chooses the number of features, and its report has no path.
    """

    title: ClassVar[str]  # as the subject of a sentence
    flags: ClassVar[tuple[str, ...]] = ()  # those of the methods' flags that apply to it
    parameter: Parameter | None = None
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
        """Tell the user what it does with their values."""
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

    def given(self, **flag_of_keyword: str) -> dict[str, Any]:
        """Return keyword arguments for those of some flags that the user gave."""
        values = {keyword: self.options.get(flag) for keyword, flag in flag_of_keyword.items()}
        return {keyword: value for keyword, value in values.items() if value is not None}

    @property
    def adjusted(self) -> dict[str, Any]:
        """The keyword argument that hands any confounders to a fit."""
        confounders = self.samples.confounders
        return {} if confounders is None else {"confounders": confounders}

    @property
    def binning(self) -> dict[str, Any]:
        """The keyword arguments that say how to cut values into levels."""
        return self.given(binning="binning", n_bins="bins")


class SimilarityMethod(Method):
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
