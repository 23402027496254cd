"""`--method mrmr`, `jmi` and `cmim`."""

from gpufs.estimators.conditional import CMIM, JMI
from gpufs.estimators.mrmr import MRMR
from gpufs.studies.methods.interface import SimilarityMethod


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
