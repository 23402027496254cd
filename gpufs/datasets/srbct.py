"""The SRBCT study. srbct.LICENSE gives the file's source, format and licence."""

from importlib.resources import files
from typing import Any

import numpy as np
from sklearn.utils import Bunch

_DIAGNOSES = np.array(["BL", "EWS", "NB", "RMS"])


def load_srbct(*, return_X_y: bool = False) -> Any:
    """Load 2,308 genes measured on 83 small round blue cell tumours (Khan et al. 2001).

    Returns
    -------
    data : Bunch
        `data` (83, 2308) holds log expression ratios, and `target` the diagnoses: "BL", "EWS",
        "NB" or "RMS". `is_train` marks the study's 63 training samples. `feature_names` are "V1"
        to "V2308", the genes' positions in the study. With `return_X_y`, just (data, target).
    """
    with (files("gpufs.datasets") / "srbct.npz").open("rb") as file, np.load(file) as stored:
        X, y = np.log(stored["ratios"] / 10_000), _DIAGNOSES[stored["labels"] - 1]
        is_train = stored["is_train"]
    if return_X_y:
        return X, y
    names = np.array([f"V{number}" for number in range(1, X.shape[1] + 1)])
    return Bunch(data=X, target=y, is_train=is_train, feature_names=names)
