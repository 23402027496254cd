"""`--method qpfs`."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpufs.estimators.qpfs import QPFS
from gpufs.estimators.qpfs_cv import QPFSCV
from gpufs.io import Dataset
from gpufs.qpfs.path import QPFSPath, qpfs_path
from gpufs.report.methods.interface import InformationMethod, Parameter, Selection

_PATH_THETAS = np.linspace(0.1, 1, 19)


class QPFSMethod(InformationMethod):
    title = "QPFS"
    flags = (*InformationMethod.flags, "theta", "rank_by")
    parameter = Parameter(
        name="theta",
        symbol="θ",
        path_title="Weight path",
        effect="A larger θ favours relevance over low redundancy.",
    )
    weights_note = (
        "Weights sum to one; a feature without weight is ranked by how near it is to gaining some."
    )

    def selector(self, k: int) -> QPFS:
        return QPFS(k, **self.given(theta="theta"), **self._settings())

    def select(self, dataset: Dataset, k: int) -> Selection:
        fitted = self.selector(k).fit(dataset.X, dataset.y)
        n_weighted = np.count_nonzero(fitted.weights_)
        remark = f"QPFS at theta = {fitted.theta_:.4f} gives weight to {n_weighted:,} features."
        return replace(self.describe(dataset, fitted, fitted.order_[:k]), remark=remark)

    def search(self, **settings: Any) -> QPFSCV:
        return QPFSCV(**self.given(thetas="theta", n_features="k"), **self._settings(), **settings)

    def chosen_selector(self, search: QPFSCV) -> QPFS:
        return QPFS(search.n_features_, theta=search.theta_, **self._settings())

    def path(self, dataset: Dataset, search: QPFSCV) -> QPFSPath:
        thetas = np.union1d(_PATH_THETAS, search.theta_)
        return qpfs_path(dataset.X, dataset.y, thetas, depth=1, **self._settings())

    def _settings(self) -> dict[str, Any]:
        given = self.given(rank_by="rank_by", random_state="seed")
        return {"target": self.target.kind, **self.binning, **given}
