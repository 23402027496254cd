"""JMI and CMIM, the greedy selectors that see what two features tell of y only together."""

from typing import ClassVar

import numpy as np

from gpufs.backends.interface import GreedyRule
from gpufs.estimators.greedy_base import BaseGreedy
from gpufs.greedy import Criterion
from gpufs.resampling.folds import Resampling
from gpufs.similarity import conditional
from gpufs.similarity.information import MutualInformation, RelabeledInformation
from gpufs.similarity.interface import Similarity
from gpufs.similarity.measure import Measure


class _BaseConditional(BaseGreedy):
    """Both criteria are made of I(j; y | i) = I(j; y) − (I(i; j) − I(i; j | y)), for picks i."""

    _rule: ClassVar[GreedyRule]

    def _measure(self) -> Measure:
        return Measure("mutual_info", self._binning(), row_dtype=np.float64)

    def _criterion(self, similarity: Similarity) -> Criterion:
        assert isinstance(similarity, MutualInformation | RelabeledInformation)
        return Criterion(self._rule, conditional.shared_information(similarity))

    def _criterion_bytes(self, data: Resampling) -> int:
        return conditional.bytes_per_feature(data.matrix, data.target, self._binning())


class JMI(_BaseConditional):
    """Select features greedily by joint mutual information (Yang and Moody 1999).

    A feature j is scored by Σᵢ I(i, j; y) over the earlier picks i.

    Parameters
    ----------
    n_features_to_select : int
    keep, target, binning, n_bins, n_std, memory_limit
        As in `MRMR`.

    Attributes
    ----------
    scores_ : array of shape (n_features_,)
        That sum at each pick, in nats. For the first it is I(j; y).
    order_, ranking_, n_features_, relevance_, copy_of_
        As in `MRMR`.

    Examples
    --------
    y tells whether the first two columns differ, so each alone says nothing of it.

    >>> import numpy as np, gpufs
    >>> X = np.random.default_rng(0).integers(0, 2, (200, 30))
    >>> gpufs.JMI(2, keep=[0]).fit(X, X[:, 0] ^ X[:, 1]).order_[:2].tolist()
    [0, 1]
    """

    _rule = GreedyRule.MINUS_MEAN

    def _as_published(self, scores: np.ndarray) -> np.ndarray:
        """Return Σᵢ I(i, j; y) from the mean of I(j; y | i), by which the picks were made.

        The two differ by the picks' own relevance: I(i, j; y) = I(j; y | i) + I(i; y).
        """
        relevance = self.relevance_[self.order_[: len(scores)]]
        n_earlier = np.maximum(np.arange(len(scores)), 1)
        return n_earlier * scores + np.cumsum(relevance) - relevance


class CMIM(_BaseConditional):
    """Select features greedily by their least conditional mutual information (Fleuret 2004).

    A feature j is scored by the least of I(j; y), and of I(j; y | i) for each earlier pick i.

    Parameters
    ----------
    n_features_to_select : int
    keep, target, binning, n_bins, n_std, memory_limit
        As in `MRMR`.

    Attributes
    ----------
    scores_ : array of shape (n_features_,)
        That least at each pick, in nats.
    order_, ranking_, n_features_, relevance_, copy_of_
        As in `MRMR`.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> scores = gpufs.CMIM(10).fit(X, y).scores_
    >>> bool((scores[1:] <= scores[:-1]).all())
    True
    """

    _rule = GreedyRule.MINUS_GREATEST

    def _as_published(self, scores: np.ndarray) -> np.ndarray:
        return np.maximum(scores, 0.0)  # rounding can take information below 0
