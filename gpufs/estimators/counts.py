"""The transformer of read counts."""

from typing import Any, Self

from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from gpufs._utils.options import check_choice
from gpufs._utils.pickles import Versioned
from gpufs.estimators.base import check_columns
from gpufs.inputs.counts import TRANSFORMS, refuse_negative, transform_counts
from gpufs.inputs.lazy import LazyMatrix
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.rules import InputRules


class CountTransformer(Versioned, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Put read counts on a logarithmic scale. Sparse input stays sparse, and NaN stays NaN.

    Each sample is transformed by itself, so nothing leaks between folds, and it may be applied once
    to all of X. Inside a pipeline it becomes part of a `Signature`.

    Parameters
    ----------
    method : {"logcpm", "log2"}
        "log2" is log₂(1 + x). "logcpm" first scales each sample to a total of one million, which
        removes differences in sequencing depth.

    Examples
    --------
    >>> import gpufs
    >>> gpufs.CountTransformer("log2").fit_transform([[0, 1, 7]])
    array([[0., 1., 3.]])
    """

    def __init__(self, method: str = "logcpm") -> None:
        self.method = method

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check X, and record its columns."""
        self._check(X, reset=True)
        return self

    def transform(self, X: Any) -> Any:
        """Return X on the logarithmic scale: dense, CSR, on its device or lazy, as X is."""
        matrix = self._check(X, reset=False)
        if isinstance(X, LazyMatrix) and matrix.is_lazy:
            return transform_counts(matrix, self.method).values
        logs = transform_counts(matrix.loaded(), self.method)
        return logs.values.tocsr() if logs.is_sparse else logs.values

    def _check(self, X: Any, reset: bool) -> Matrix:
        check_choice("method", self.method, TRANSFORMS)
        matrix = InputRules(numbers_only=True).check_matrix(X)
        check_columns(self, X, reset)
        refuse_negative(matrix, self.method)
        return matrix
