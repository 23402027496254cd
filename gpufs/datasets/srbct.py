"""The SRBCT study. srbct.LICENSE gives the file's source, format and licence."""

from importlib.resources import files
from typing import Any

import numpy as np
from sklearn.utils import Bunch

_DIAGNOSES = np.array(["BL", "EWS", "NB", "RMS"])
_STORED_PER_UNIT = 10_000  # the ratios have four decimals, and are stored as integers


def load_srbct(*, return_X_y: bool = False) -> Any:
    """Load 2,308 genes measured on 83 small round blue cell tumours (Khan et al. 2001).

    Returns
    -------
    data : Bunch
        `data` (83, 2308) holds log expression ratios, and `target` the diagnoses: "BL", "EWS",
        "NB" or "RMS". `is_train` marks the study's 63 training samples. `feature_names` are "V1"
        to "V2308", the genes' positions in the study. With `return_X_y`, just (data, target).

    Examples
    --------
    >>> from gpufs.datasets import load_srbct
    >>> X, y = load_srbct(return_X_y=True)
    >>> X.shape, sorted(set(y.tolist()))
    ((83, 2308), ['BL', 'EWS', 'NB', 'RMS'])
    """
    with (files("gpufs.datasets") / "srbct.npz").open("rb") as file, np.load(file) as stored:
        X = np.log(stored["ratios"] / _STORED_PER_UNIT)
        y = _DIAGNOSES[stored["labels"] - 1]
        is_train = stored["is_train"]
    if return_X_y:
        return X, y
    names = np.array([f"V{number}" for number in range(1, X.shape[1] + 1)])
    return Bunch(data=X, target=y, is_train=is_train, feature_names=names)
