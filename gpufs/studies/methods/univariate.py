"""`--method univariate`."""

from gpufs.estimators.univariate import Univariate
from gpufs.studies.methods.interface import SimilarityMethod


class UnivariateMethod(SimilarityMethod):
    title = "The univariate ranking"
    flags = ("keep", "adjust_for")
    default_measure = "signed_correlation"  # whose relevance it is

    def selector(self, k: int) -> Univariate:
        return Univariate(k, **self.settings())
