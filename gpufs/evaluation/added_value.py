"""`added_value`: whether selected features say more of the target than some covariates do."""

from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.pickles import Versioned
from gpufs.estimators.arguments import takes_confounders
from gpufs.evaluation.task import EvaluationTask, RepeatedFolds
from gpufs.inference.added_value import p_of_selections, score_with_covariates
from gpufs.inputs.covariates import check_confounders
from gpufs.inputs.samples import warn_if_reordered
from gpufs.resampling.splits import Folds, seed_of
from gpufs.scoring.metrics import name_of_scoring


@dataclass(frozen=True)
class AddedValue(Versioned):
    """What features add to covariates.

    Attributes
    ----------
    p_value : float
        This decides. A large one means that a gain is not shown, and never that there is none.
    gain : float
        The scoring model's score with the features and the covariates, less that with the
        covariates alone. It is noisy, and may be negative where `p_value` is small.
    scoring : str
        The name of that score: accuracy, R² or concordance.

    Examples
    --------
    >>> import numpy as np, gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> list(gpufs.added_value(gpufs.QPFS(10), X, y, np.arange(83) % 2).to_frame())
    ['p_value', 'gain', 'scoring']
    """

    p_value: float
    gain: float
    scoring: str

    def to_frame(self) -> pd.DataFrame:
        """Return one row."""
        return pd.DataFrame([asdict(self)])


def added_value(
    selector: Any,
    X: Any,
    y: Any,
    covariates: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    random_state: Any = 0,
) -> AddedValue:
    """Test whether a selector's features predict y beyond what `covariates` do, straight or curved.

    Features also add to a covariate that is measured with much noise, by measuring it better.

    Parameters
    ----------
    selector : a feature selector or a pipeline, as in `evaluate`, or a `SignatureCV`
        It selects in each fold, with the covariates as confounders if it takes those.
    X, y, groups
        As in `evaluate`.
    covariates : array or frame with a row for each sample
        Clinical variables, read as `confounders` are.
    cv : int, splitter or iterable of splits
        A number of folds is shuffled by `random_state`.

    Examples
    --------
    >>> import numpy as np, gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> age = np.random.default_rng(0).uniform(1, 18, 83)  # synthetic
    >>> gpufs.added_value(gpufs.QPFS(10), X, y, age).p_value < 0.001
    True
    """
    if covariates is None:
        raise OptionError(Option("covariates"), " must have a row for each sample; got None.")
    task = EvaluationTask.check(selector, X, y, estimator=None, scoring=None, groups=groups)
    warn_if_reordered(X, covariates=covariates)
    columns = check_confounders(covariates, len(task.samples), "covariate")
    if takes_confounders(selector):
        task = replace(task, samples=replace(task.samples, confounders=columns))
    seed = seed_of(random_state)
    cv = Folds(int(cv), seed) if isinstance(cv, Integral) else cv
    data = RepeatedFolds.split(task, cv, 1, seed).joined()
    selected = [fold.selected[0] for fold in task.hold_out(data, n_jobs=None, progress=False).folds]

    scoring = name_of_scoring(None, data.target)
    alone, together = np.nanmean(score_with_covariates(data, columns, selected, scoring), axis=0)
    return AddedValue(p_of_selections(data, columns, selected), float(together - alone), scoring)
