from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.feature_selection import f_classif

from gpufs import QPFS
from gpufs.datasets import load_srbct, make_microarray


def test_srbct_has_the_published_design_and_values():
    study = load_srbct()
    assert study.data.shape == (83, 2308)
    assert Counter(study.target[study.is_train]) == {"BL": 8, "EWS": 23, "NB": 12, "RMS": 20}
    assert Counter(study.target[~study.is_train]) == {"BL": 3, "EWS": 6, "NB": 6, "RMS": 5}
    # The first and last values of ISLP's Khan files.
    assert_allclose(study.data[0, :3], [0.7733437, -2.438405, -0.4825622], atol=5e-7)
    assert study.data[-1, -1] == pytest.approx(-1.273322882, abs=5e-7)
    assert_array_equal(load_srbct(return_X_y=True)[1], study.target)


def test_srbct_matches_an_independent_copy(load):
    ours, (theirs, _) = np.exp(load_srbct().data), load("srbct")
    nearest = cdist(ours, theirs).argmin(axis=1)
    assert sorted(nearest) == list(range(83))
    # The two public copies themselves disagree in a handful of their 191,564 values.
    assert np.sum(~np.isclose(ours, theirs[nearest], rtol=1e-9, atol=0)) < 10


def test_the_synthetic_default_is_seeded_and_has_gcms_shape():
    X, y = make_microarray()
    assert X.shape == (190, 16_063)
    assert len(set(y)) == 14
    assert_array_equal(X, make_microarray()[0])
    assert (make_microarray(random_state=1)[0] != X).all()


def test_the_synthetic_truth_is_true():
    X, y, truth = make_microarray(200, 2000, n_classes=8, return_truth=True)
    planted = np.r_[truth.informative, truth.redundant]
    assert len(set(planted)) == 20 + 40
    p_values = f_classif(X, y)[1]
    assert p_values[planted].max() < 1e-3
    assert np.mean(np.delete(p_values, planted) < 0.05) == pytest.approx(0.05, abs=0.025)
    assert np.corrcoef(X.T)[truth.redundant, truth.source].min() > 0.85
    assert set(QPFS(10).fit(X, y).order_[:10]) <= set(planted)


def test_more_planted_features_than_columns_is_an_error():
    with pytest.raises(ValueError, match="n_redundant must be a whole number from 0 to 2"):
        make_microarray(20, 10, n_informative=8, n_redundant=3)
