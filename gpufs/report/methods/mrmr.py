"""`--method mrmr`."""

from gpufs.estimators.mrmr import MRMR
from gpufs.report.methods.interface import InformationMethod


class MRMRMethod(InformationMethod):
    title = "mRMR"

    def selector(self, k: int) -> MRMR:
        return MRMR(k, target=self.target.kind, **self.binning)
