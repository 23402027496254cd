"""The MRMR selector."""

from typing import Any

import numpy as np

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import check_choice
from gpufs.backends.interface import GreedyRule
from gpufs.estimators.greedy_base import BaseGreedy
from gpufs.greedy import Criterion
from gpufs.similarity.interface import Similarity
from gpufs.similarity.measure import Measure

_RULES = {"difference": GreedyRule.MINUS_MEAN, "quotient": GreedyRule.OVER_MEAN}


class MRMR(BaseGreedy):
    """Select features greedily, by relevance against mean redundancy with the earlier picks.

    Parameters
    ----------
    n_features_to_select : int
        Only this many rows of the similarity matrix are computed.
    criterion : {"difference", "quotient"}
        Relevance minus redundancy (MID), or relevance over redundancy (MIQ). Signed correlation
        takes only the first, since its redundancy can be zero or negative.
    keep : column positions or names, or None
        The first picks, which count toward `n_features_to_select`. An int is always a position.
        Signed correlation takes a categorical column among them as a confounder.
    measure, target, binning, n_bins, n_std, memory_limit
        As in `QPFS`.

    Attributes
    ----------
    order_ : array of shape (n_features,)
        The picks in turn; then the others by their score against all the picks; then copies; then
        constants.
    scores_ : array of shape (n_features_,)
        The criterion at each pick, which for the first is its relevance. NaN for a copy or a
        constant that only makes up the number.
    ranking_, n_features_, relevance_, copy_of_
        As in `QPFS`.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> selector = gpufs.MRMR(10).fit(X, y)
    >>> bool(selector.order_[0] == selector.relevance_.argmax())
    True
    """

    def __init__(
        self,
        n_features_to_select: int,
        *,
        criterion: str = "difference",
        keep: Any = None,
        measure: str = "mutual_info",
        target: str = "auto",
        binning: str = "std",
        n_bins: int = 3,
        n_std: float = 1.0,
        memory_limit: int | str | None = None,
    ) -> None:
        self.criterion = criterion
        self.measure = measure
        super().__init__(
            n_features_to_select,
            keep=keep,
            target=target,
            binning=binning,
            n_bins=n_bins,
            n_std=n_std,
            memory_limit=memory_limit,
        )

    def _measure(self) -> Measure:
        check_choice("criterion", self.criterion, _RULES)
        if self.criterion == "quotient" and self.measure == "signed_correlation":
            raise OptionError(
                Option("criterion", "quotient"),
                " divides by the redundancy, which under ",
                Option("measure", "signed_correlation"),
                " can be zero or negative. Use ",
                Option("criterion", "difference"),
                ".",
            )
        return Measure(self.measure, self._binning(), row_dtype=np.float64)

    def _criterion(self, similarity: Similarity) -> Criterion:
        return Criterion(_RULES[self.criterion], lambda picks, _: similarity.rows(picks))
