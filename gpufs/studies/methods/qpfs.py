"""`--method qpfs` and `qpfs-signed`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from gpufs.estimators.qpfs import QPFS
from gpufs.estimators.qpfs_cv import QPFSCV
from gpufs.inputs.samples import Samples
from gpufs.qpfs.path import QPFSPath, qpfs_path
from gpufs.studies.data import StudyData
from gpufs.studies.methods.interface import Parameter, Selection, SimilarityMethod

_PATH_THETAS = np.linspace(0.1, 1, 19)


class QPFSMethod(SimilarityMethod):
    title = "QPFS"
    flags: ClassVar[tuple[str, ...]] = (
        *SimilarityMethod.flags,
        "measure",
        "adjust_for",
        "theta",
        "rank_by",
    )
    parameter: Parameter | None = Parameter(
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
        return QPFS(k, **self.given(theta="theta"), **self.settings())

    def select(self, data: StudyData, k: int) -> Selection:
        fitted = self.selector(k).fit(data.matrix, data.target, **self.adjusted)
        n_weighted = np.count_nonzero(fitted.weights_)
        remark = f"QPFS at theta = {fitted.theta_:.4f} gives weight to {n_weighted:,} features."
        if self.parameter is None:
            remark += " They are in order of entry as theta falls."
        return replace(self.describe(data, fitted, fitted.order_[:k]), remark=remark)

    def search(self, **settings: Any) -> QPFSCV:
        grid = self.given(thetas="theta", n_features="k")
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
            data.matrix, data.target, thetas, depth=1, **self.adjusted, **self.settings()
        )

    def settings(self) -> dict[str, Any]:
        given = self.given(rank_by="rank_by", random_state="seed")
        return {**super().settings(), "measure": self.measure, **given}


class SignedQPFSMethod(QPFSMethod):
    title = "QPFS by signed correlation"
    flags = ("keep", "adjust_for", "theta", "rank_by")
    default_measure = "signed_correlation"
