"""One small synthetic study, as clean tables."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

X = np.random.default_rng(0).normal(5, 2, (6, 4)).round(4)
X[2, 1] = np.nan
GENES, SAMPLES = ["ID1", "Gène", "NA", "MYC"], [f"s{k}" for k in range(6)]
Y = ["ill", "well", "ill", "ill", "well", "well"]
WIDE = pd.DataFrame(X, pd.Index(SAMPLES, name="sample"), GENES).assign(Diagnosis=Y)
TALL = pd.DataFrame(X.T, pd.Index(GENES, name="gene"), SAMPLES)
LABELS = "id,status\ns5,well\ns4,well\ns3,ill\ns2,ill\ns1,well\ns0,ill\n"


def assert_clean(study):
    assert_allclose(study.X, X, rtol=1e-14)
    assert (list(study.y), list(study.feature_names)) == (Y, GENES)
